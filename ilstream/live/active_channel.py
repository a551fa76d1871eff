"""Detects that the user has fixed a silent channel while another one has a signal."""

import numpy as np

from ilstream.audio.dsp.repair import copy_without_bad_samples
from ilstream.pipeline.readings import Reading, State

_MIN_POWER = 1e-6  # -60 dBFS
_MIN_POWER_RATIO = 300  # 25 dB over the fixed channel
_PEAK_DECAY = 0.8  # per call


class ActiveChannelDetector:
    """Follows each channel's peak power while the fixed channel has no talker."""

    def __init__(self) -> None:
        self._peak_powers: np.ndarray | float = 0.0

    def process(self, frames: np.ndarray, reading: Reading, channel: int | None) -> int | None:
        """Return a channel, from 1, that is far louder than the fixed `channel`, or None."""
        if reading.state is State.SPEECH or frames.ndim == 1 or not channel:
            self._peak_powers = 0.0
            return None
        powers = copy_without_bad_samples(frames).var(axis=0, dtype=float)
        self._peak_powers = peaks = np.maximum(powers, self._peak_powers * _PEAK_DECAY)
        is_active = peaks.max() > max(_MIN_POWER, _MIN_POWER_RATIO * peaks[channel - 1])
        return int(peaks.argmax()) + 1 if is_active else None
