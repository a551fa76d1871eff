"""Separates one band's decay from its noise floor, and evaluates the decay.

The method is Lundeby's truncation with the noise power subtracted. Truncation alone, as in
phonometry, lengthens T20 by a tenth at the least range that ISO 3382 allows.
Energies are in cells of 1 ms.
"""

from typing import NamedTuple

import numpy as np

CELL_RATE_HZ = 1000

_NOISE_FRACTION = 0.1  # at least this final part of the response estimates the noise
_FIT_RANGE_DB = (28.0, 4.0)  # over the noise: the late decay, which is extrapolated
_MIN_PEAK_DB = 6.0  # over the end of that range, for a window to be no fluctuation of the noise
_ECHO_RANGE_DB = 25.0  # under the peak
_ITERATION_COUNT = 3


class Decay(NamedTuple):
    """A band's energy without its noise."""

    energy: np.ndarray  # sums to 1; extrapolated past `noise_index`
    noise_index: int  # where the decay meets the noise

    def integrate_db(self) -> np.ndarray:
        """Return the backward integral up to `noise_index`. Its last value gives the range."""
        remaining = np.cumsum(self.energy[::-1])[::-1][: self.noise_index + 1]
        return 10 * np.log10(np.maximum(remaining, 1e-15))


def remove_noise(energy: np.ndarray) -> Decay:
    """Return the decay in `energy`, which starts at the direct sound."""
    energy = energy / energy.max() + 1e-15
    length = len(energy)
    noise_start = last_noise_start = int(length * (1 - _NOISE_FRACTION))
    window = 30
    for _ in range(_ITERATION_COUNT):
        floor_db = 10 * np.log10(energy[noise_start:].mean())
        starts = np.arange(0, length, window)
        level_db = 10 * np.log10(np.add.reduceat(energy, starts) / window) - floor_db
        fitted = _select_late_decay(level_db)
        slope, intercept = np.polyfit(starts[fitted] + window / 2, level_db[fitted], 1)
        if slope > -1e-4:  # an echo at the end, or no decay at all: truncate with no extrapolation
            line, noise_index = np.zeros(length), min(fitted.stop * window, length - 1)
            break
        noise_index = int(np.clip(-intercept / slope, starts[fitted][-1], length - 1))
        indices = np.arange(max(length, noise_index + min(int(-30 / slope), 2 * length)))
        line = 10 ** (np.minimum(floor_db + intercept + slope * indices, 0) / 10)
        noise_start = min(noise_index + int(-10 / slope), last_noise_start)
        window = int(np.clip(-3 / slope, 5, max(5, length // 8)))
    # A response that ends before it reaches any noise has none to subtract.
    noise = max(0.0, np.mean((energy - line[:length])[noise_start:]))
    energy = np.concatenate([energy[:noise_index] - noise, line[noise_index:]])
    if level_db.max() < _FIT_RANGE_DB[1] + _MIN_PEAK_DB or energy.sum() <= 0:
        return Decay(np.ones(1), 0)
    if not line.any():  # the noise in one window then limits the range
        energy[noise_index] = noise * window
    return Decay(energy / energy.sum(), noise_index)


def _select_late_decay(level_db: np.ndarray) -> slice:
    """Return the windows in `_FIT_RANGE_DB`, given their levels over the noise; at least two."""
    upper_db, lower_db = _FIT_RANGE_DB
    peak_db = level_db.max()
    # The decay continues through any gap that a strong echo follows.
    strong_db = min(peak_db, max(peak_db - _ECHO_RANGE_DB, lower_db + _MIN_PEAK_DB))
    last_strong = np.flatnonzero(level_db >= strong_db)[-1]
    end = last_strong + np.argmax(np.append(level_db[last_strong:], -np.inf) < lower_db)
    end = max(end, last_strong + 1, 2)
    last_above = np.flatnonzero(level_db[:end] >= min(peak_db, upper_db))[-1]
    return slice(max(0, min(last_above + 1, end - 3)), end)


def fit_decay_time_s(decay_db: np.ndarray, upper_db: float, lower_db: float) -> float:
    """Return the time for 60 dB at the slope between two levels; NaN if the span is too short."""
    first, end = (int(np.argmax(decay_db <= level_db)) for level_db in (upper_db, lower_db))
    if end - first < 3:
        return np.nan
    # Levels at the middle of each cell, so that the direct sound has no more than its own weight.
    middle_db = (decay_db[first:end] + decay_db[first + 1 : end + 1]) / 2
    return float(-60 / np.polyfit(np.arange(first, end) / CELL_RATE_HZ, middle_db, 1)[0])
