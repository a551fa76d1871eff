"""Frequency weightings, and A-weighted and octave-band levels of a stream."""

from functools import lru_cache

import numpy as np

from ilstream.acoustics.bands import BAND_EDGES_HZ

FLOOR_POWER = 1e-20
FULL_SCALE_SINE_DBFS = 10 * np.log10(0.5)
_WINDOW_S = 0.2  # two blocks: overlapping sine windows then weight every sample equally
# The corner frequencies of IEC 61672's weightings: first-order high-passes, then low-passes.
_CORNERS_HZ = {
    "A": ((20.6, 20.6, 107.7, 737.9), (12_194, 12_194)),
    "C": ((20.6, 20.6), (12_194, 12_194)),
    "Z": ((), ()),
}


def compute_weighting(frequency_hz: np.ndarray, weighting: str) -> np.ndarray:
    """Return the power gain of the "A", "C" or "Z" `weighting` at positive frequencies."""
    hz = np.append(frequency_hz, 1000.0)
    high_passes, low_passes = _CORNERS_HZ[weighting]
    ratios = [*(corner / hz for corner in high_passes), *(hz / corner for corner in low_passes)]
    gains = np.ones_like(hz) / np.prod(1 + np.square(ratios), axis=0)
    return gains[:-1] / gains[-1]


def convert_power_to_db(power: np.ndarray, full_scale_db_spl: float | None = None) -> np.ndarray:
    """Return mean squares in dB SPL; without a calibration, in dB re a full-scale sine."""
    return 10 * np.log10(2 * np.maximum(power, FLOOR_POWER)) + (full_scale_db_spl or 0.0)


@lru_cache(maxsize=4)
def _design_analysis(sample_rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the window, and [bins, 8] that sums a power spectrum without its DC bin."""
    length = round(_WINDOW_S * sample_rate)
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length)
    hz = np.fft.rfftfreq(length, 1 / sample_rate)[1:]
    is_in_band = (hz[:, None] >= BAND_EDGES_HZ[:-1]) & (hz[:, None] < BAND_EDGES_HZ[1:])
    weights = np.c_[compute_weighting(hz, "A"), is_in_band] * 2 / (length * window @ window)
    return window.astype(np.float32), weights


class LevelMeter:
    """Measures one channel in blocks of 100 ms, whose powers average to the equivalent level."""

    def __init__(self, sample_rate: int) -> None:
        self._window, self._weights = _design_analysis(sample_rate)
        self._history = np.zeros(0, np.float32)

    def process(self, samples: np.ndarray, block_ends: list[int]) -> np.ndarray:
        """Return mean squares, [blocks, 8]: A-weighted, then each octave.

        `block_ends` are indices into `samples`, and the last one is its length.
        """
        length = len(self._window)
        if not len(self._history):  # mirrored, so that the first block does not read low
            self._history = np.pad(samples[: block_ends[0]], (length, 0), "reflect")[:length]
        joined = np.concatenate((self._history, samples))
        self._history = joined[-length:]
        frames = np.array([joined[end : end + length] for end in block_ends])
        frames -= frames.mean(axis=1, keepdims=True)
        spectra = np.fft.rfft(frames * self._window)[:, 1:]
        return (np.square(np.abs(spectra), dtype=float)[:, None] @ self._weights)[:, 0]
