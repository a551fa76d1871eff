"""Turns a source's recordings into clips: resamples, trims, and screens voices for noise."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import ndimage, signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ

_FRAME_SAMPLES = 320
_FADE_SAMPLES = 80
_PRE_ONSET_SAMPLES = 8
_HIGH_PASS = signal.butter(2, 120, "highpass", fs=SAMPLE_RATE_HZ, output="sos")
_TREBLE_PASS = signal.butter(4, 2000, "highpass", fs=SAMPLE_RATE_HZ, output="sos")


@dataclass(frozen=True)
class ConditioningParameters:
    """The limits of trimming and screening.

    Attributes:
        active_range_db: A voice's frame is active if it is this near to the loud frames.
        margin_frames: The 20 ms frames kept before the first active frame and after the last.
        digital_silence_db: Frames under this level, re full scale, are padding or a closed gate.
        max_clipped_share: Of a voice's samples, within 1% of its peak.
        min_treble_db: A voice's power above 2 kHz, re its total. Less is muffled.
        min_duration_s: Of a voice or a background, after trimming.
        background_range_db: A background's ends are trimmed while this far under its peak.
        onset_range_db: An impulse response starts where it first comes this near to its peak.
        decay_range_db: It ends when it has decayed this far, or meets its noise floor.
        max_response_s: Or at this length.
    """

    active_range_db: float = 28.0
    margin_frames: int = 12
    digital_silence_db: float = -110.0
    max_clipped_share: float = 0.001
    min_treble_db: float = -32.0
    min_duration_s: float = 0.15
    background_range_db: float = 70.0
    onset_range_db: float = 20.0
    decay_range_db: float = 65.0
    max_response_s: float = 7.0


PARAMETERS = ConditioningParameters()


def convert_to_mono(frames: np.ndarray, rate_hz: float) -> np.ndarray:
    """Return the strongest channel of `frames`, [samples, channels], at 16 kHz."""
    channel = max(frames.T, key=np.std) if frames.shape[1] > 1 else frames[:, 0]
    return soxr.resample(np.ascontiguousarray(channel, np.float32), rate_hz, SAMPLE_RATE_HZ)


def screen_voice(samples: np.ndarray, min_range_db: float) -> tuple[np.ndarray, float] | None:
    """Return the trimmed voice and its dynamic range, or None if it is noisy, clipped or muffled.

    The dynamic range is the 95th over the 5th percentile of the frames' levels. It is measured
    after trimming and without digital silence, so that padding cannot hide noise.
    """
    if len(samples) < PARAMETERS.min_duration_s * SAMPLE_RATE_HZ:
        return None
    filtered = signal.sosfilt(_HIGH_PASS, samples - samples.mean())
    levels_db = _compute_levels_db(filtered)
    sustained_db = ndimage.median_filter(levels_db, 5)  # a click does not start the speech
    active = np.flatnonzero(sustained_db > sustained_db.max() - PARAMETERS.active_range_db)
    first = max(active[0] - PARAMETERS.margin_frames, 0)
    stop = active[-1] + 1 + PARAMETERS.margin_frames
    levels_db = levels_db[first:stop]
    levels_db = levels_db[levels_db > PARAMETERS.digital_silence_db]
    if len(levels_db) * _FRAME_SAMPLES < PARAMETERS.min_duration_s * SAMPLE_RATE_HZ:
        return None
    range_db = float(np.ptp(np.percentile(levels_db, [5, 95])))
    trimmed = samples[first * _FRAME_SAMPLES : stop * _FRAME_SAMPLES]
    clipped_share = np.mean(abs(trimmed) > 0.99 * abs(trimmed).max())
    treble_db = 10 * np.log10(signal.sosfilt(_TREBLE_PASS, filtered).var() / filtered.var())
    if (
        range_db < min_range_db
        or clipped_share > PARAMETERS.max_clipped_share
        or treble_db < PARAMETERS.min_treble_db
    ):
        return None
    return _fade_ends(trimmed - trimmed.mean()), range_db


def trim_background(samples: np.ndarray) -> np.ndarray | None:
    """Return `samples` without DC or silence at the ends, or None if too little is left."""
    threshold = abs(samples).max(initial=0) * 10 ** (-PARAMETERS.background_range_db / 20)
    audible = np.flatnonzero(abs(samples) > threshold)
    if not len(audible) or np.ptp(audible) < PARAMETERS.min_duration_s * SAMPLE_RATE_HZ:
        return None
    trimmed = samples[max(audible[0] - _FADE_SAMPLES, 0) : audible[-1] + 1]
    return _fade_ends(trimmed - trimmed.mean()) if np.ptp(trimmed) > threshold else None


def trim_response(samples: np.ndarray) -> np.ndarray:
    """Return an impulse response from 0.5 ms before its direct sound to the end of its decay."""
    threshold = abs(samples).max() * 10 ** (-PARAMETERS.onset_range_db / 20)
    onset = int(np.argmax(abs(samples) >= threshold))
    response = np.trim_zeros(samples[max(onset - _PRE_ONSET_SAMPLES, 0) :], "b")
    levels_db = _compute_levels_db(response)
    if len(levels_db) < 3:
        return response
    floor_db = np.median(levels_db[-len(levels_db) // 10 :])
    end_db = max(floor_db + 3, levels_db[1:].max() - PARAMETERS.decay_range_db)
    has_ended = np.append(ndimage.median_filter(levels_db, 3)[2:] < end_db, True)
    sample_count = (2 + int(has_ended.argmax())) * _FRAME_SAMPLES
    response = response[: min(sample_count, int(PARAMETERS.max_response_s * SAMPLE_RATE_HZ))].copy()
    response[-_FADE_SAMPLES:] *= np.linspace(1, 0, _FADE_SAMPLES)
    return response


def _compute_levels_db(samples: np.ndarray) -> np.ndarray:
    frames = samples[: len(samples) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    return 10 * np.log10(np.mean(np.square(frames), axis=1) + 1e-20)


def _fade_ends(samples: np.ndarray) -> np.ndarray:
    ramp = np.linspace(0, 1, _FADE_SAMPLES)
    samples[:_FADE_SAMPLES] *= ramp
    samples[-_FADE_SAMPLES:] *= ramp[::-1]
    return samples
