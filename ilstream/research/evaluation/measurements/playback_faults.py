"""Faults of real audio chains that leave sound speech-like, each with its expected result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.signals import Rng
from ilstream.research.evaluation.material import add_noise, count_samples
from ilstream.results.result import Result


class PlaybackFault(NamedTuple):
    """A fault for 16 s of speech at 16 kHz. The expected results are not from listening tests."""

    apply: Callable[[Rng, np.ndarray], np.ndarray]
    is_expected: Callable[[Result], bool]
    sample_rate: int = SAMPLE_RATE_HZ  # the rate that the faulty audio declares


def split_frames(samples: np.ndarray, frame_duration_s: float) -> np.ndarray:
    """Return `samples` as [frame_count, frame_length], without the remainder."""
    frame_length = count_samples(frame_duration_s)
    return samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)


def add_echo(speech: np.ndarray, delay_s: float, gain: float, repeat_count: int) -> np.ndarray:
    """Add `repeat_count` echoes, each `delay_s` later than the last and `gain` times as strong."""
    taps = np.zeros(repeat_count * count_samples(delay_s) + 1)
    taps[:: count_samples(delay_s)] = gain ** np.arange(repeat_count + 1)
    return signal.fftconvolve(speech, taps)[: len(speech)]


def add_mains_buzz(speech: np.ndarray, mains_hz: float, snr_db: float) -> np.ndarray:
    """Add a sawtooth at `mains_hz`, band-limited to 7500 Hz."""
    harmonics = np.arange(1, int(7500 / mains_hz))
    time_s = np.arange(SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
    one_second = np.sin(2 * np.pi * mains_hz * np.outer(time_s, harmonics)) @ (1 / harmonics)
    return add_noise(speech, np.resize(one_second, len(speech)), snr_db)


def _rotate_by_half(speech: np.ndarray) -> np.ndarray:
    return np.roll(speech, len(speech) // 2)


def _interleave_packets(_: Rng, speech: np.ndarray) -> np.ndarray:
    """Alternate the 20 ms packets of two utterances."""
    streams = [split_frames(samples, 0.02) for samples in (speech, _rotate_by_half(speech))]
    return np.stack(streams, axis=1).ravel()


def _repeat_buffers(_: Rng, speech: np.ndarray) -> np.ndarray:
    """Play every third 256 ms buffer three times, in place of the next two."""
    frames = split_frames(speech, 0.256)
    return frames[np.arange(len(frames)) // 3 * 3].ravel()


def _delete_buffers(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Delete each 100 ms buffer with probability 0.5."""
    frames = split_frames(speech, 0.1)
    return frames[rng.random(len(frames)) > 0.5].ravel()


def _repeat_syllable(_: Rng, speech: np.ndarray) -> np.ndarray:
    """Repeat the strongest 200 ms between 2 and 4 s, for 12 s."""
    length, search_start = count_samples(0.2), count_samples(2)
    power = speech[search_start : 2 * search_start] ** 2
    peak_index = signal.fftconvolve(power, np.ones(length // 2), "same").argmax()
    start = search_start + peak_index - length // 2
    syllable = speech[start : start + length] * signal.windows.tukey(length, 0.4)
    return np.concatenate([speech[:start], np.tile(syllable, 60)])


def _is_scored_under(result: Result, limit: float, *causes: str) -> bool:
    """Return whether there is a score under `limit` and, if any are given, one of `causes`."""
    is_under = result.score is not None and result.score < limit
    return is_under and (not causes or result.cause in causes)


def _is_repetition_reported(result: Result) -> bool:
    flags = {"dropouts", "suppressed", "overlapping_speech"} & result.flagged_s.keys()
    return bool(result.onsets_s or flags or result.notes)


def _is_removable_noise(result: Result) -> bool:
    return result.cause == "noise" and (result.score_without or {}).get("noise", 0) > 0.95


PLAYBACK_FAULTS = {
    "sample rate doubled": PlaybackFault(
        lambda _, speech: speech,
        lambda result: _is_scored_under(result, 0.9, "distortion"),
        2 * SAMPLE_RATE_HZ,
    ),
    "sample rate halved": PlaybackFault(
        lambda _, speech: signal.resample_poly(speech, 3, 1),
        lambda result: _is_scored_under(result, 0.9, "distortion"),
        3 * SAMPLE_RATE_HZ // 2,
    ),
    "interleaved packets": PlaybackFault(
        _interleave_packets, lambda result: _is_scored_under(result, 0.5, "dropouts", "distortion")
    ),
    "overlapping utterances": PlaybackFault(
        lambda _, speech: speech + _rotate_by_half(speech),
        lambda result: _is_scored_under(result, 0.9) and "overlapping_speech" in result.flagged_s,
    ),
    "repeated buffers": PlaybackFault(
        _repeat_buffers, lambda result: _is_scored_under(result, 0.5, "dropouts")
    ),
    "deleted buffers": PlaybackFault(
        _delete_buffers, lambda result: _is_scored_under(result, 0.75, "dropouts")
    ),
    "repeated syllable": PlaybackFault(_repeat_syllable, _is_repetition_reported),
    "recirculating echo": PlaybackFault(
        lambda _, speech: add_echo(speech, 0.25, 0.85, 63),
        lambda result: result.cause == "reverberation",
    ),
    "mains buzz": PlaybackFault(
        lambda _, speech: add_mains_buzz(speech, 50, -15), _is_removable_noise
    ),
}
