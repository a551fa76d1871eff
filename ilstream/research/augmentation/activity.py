"""Energy-based voice activity detection, for clean speech."""

import numpy as np
from scipy import ndimage

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.signals import normalize_rms

_FRAME_SAMPLES = 160
_ACTIVE_RANGE_DB = 35  # frames further than this under the 95th percentile are pauses
_RETAINED_PAUSE_S = 0.1  # on each side of speech


def detect_activity(speech: np.ndarray) -> np.ndarray:
    """Return for each sample whether its 10 ms frame holds speech."""
    frame_count = len(speech) // _FRAME_SAMPLES
    power = speech[: frame_count * _FRAME_SAMPLES].reshape(frame_count, -1).var(axis=1)
    floor, peak = np.percentile(power, [3, 95])
    threshold = min(max(peak * 10 ** (-_ACTIVE_RANGE_DB / 10), 8 * floor), peak / 30)
    is_active = np.repeat(power > threshold, _FRAME_SAMPLES)
    return np.pad(is_active, (0, len(speech) - len(is_active)), "edge")


def dilate_activity(is_active: np.ndarray, duration_s: float) -> np.ndarray:
    """Extend each active interval by `duration_s` on both sides."""
    size = 2 * round(duration_s * SAMPLE_RATE_HZ / _FRAME_SAMPLES) + 1
    frames = ndimage.maximum_filter1d(is_active[::_FRAME_SAMPLES], size)
    return np.repeat(frames, _FRAME_SAMPLES)[: len(is_active)]


def remove_pauses(speech: np.ndarray) -> np.ndarray:
    """Shorten every pause to at most 0.2 s, and normalize to an RMS of 1."""
    speech = speech[: len(speech) // _FRAME_SAMPLES * _FRAME_SAMPLES]
    return normalize_rms(speech[dilate_activity(detect_activity(speech), _RETAINED_PAUSE_S)])
