"""The STI's inputs at the meter's 16 kHz, as fast approximations for labelling simulated scenes.

A user's impulse response goes through `acoustics/impulse_response.py`, which meets the standard.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from ilstream.acoustics.bands import BAND_EDGES_HZ
from ilstream.acoustics.sti import MODULATIONS_HZ, OCTAVES_HZ
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ

_ENVELOPE_SAMPLES = 32
_SPECTRUM_SAMPLES = 1024
_DIRECT_SAMPLES = 40


def compute_octave_powers(samples: np.ndarray) -> np.ndarray:
    """Return the mean square of 16 kHz `samples` in each octave."""
    window = np.hanning(_SPECTRUM_SAMPLES + 1)[:-1].astype(np.float32)
    padded = np.pad(samples, (0, max(0, _SPECTRUM_SAMPLES - len(samples))))
    frames = sliding_window_view(padded, _SPECTRUM_SAMPLES)[:: _SPECTRUM_SAMPLES // 2]
    spectra = fft.rfft(frames * window)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=0) * 2 / (window**2).sum() / len(window)
    bins_hz = fft.rfftfreq(_SPECTRUM_SAMPLES, 1 / SAMPLE_RATE_HZ)
    return np.histogram(bins_hz, BAND_EDGES_HZ, weights=power.astype(float))[0]


@cache
def _design_octave_filters() -> list[np.ndarray]:
    """Return second-order sections for each octave. The top one ends at the Nyquist frequency."""
    return [
        signal.butter(3, (low_hz, min(high_hz, 7990)), "band", fs=SAMPLE_RATE_HZ, output="sos")
        for low_hz, high_hz in pairwise(BAND_EDGES_HZ)
    ]


def compute_modulation_transfer(room: np.ndarray | None) -> np.ndarray:
    """Return [octaves, modulations] for the 16 kHz impulse response `room`; all 1 for None."""
    if room is None:
        return np.ones((len(OCTAVES_HZ), len(MODULATIONS_HZ)))
    padded = np.pad(room, (0, 1024 - len(room) % _ENVELOPE_SAMPLES))
    bands = np.array([signal.sosfilt(sos, padded) for sos in _design_octave_filters()])
    energy = (bands**2).reshape(len(bands), -1, _ENVELOPE_SAMPLES).sum(axis=2)
    time_s = np.arange(energy.shape[1]) * _ENVELOPE_SAMPLES / SAMPLE_RATE_HZ
    phasors = np.exp(-2j * np.pi * np.outer(time_s, MODULATIONS_HZ))
    return abs(energy @ phasors) / energy.sum(axis=1, keepdims=True)


def compute_rt60_s(room: np.ndarray) -> float:
    """Return the T20 of the 16 kHz impulse response `room`, excluding its direct sound."""
    tail = room[abs(room[: 2 * _DIRECT_SAMPLES]).argmax() + _DIRECT_SAMPLES :].astype(float)
    decay_db = 10 * np.log10(np.cumsum(tail[::-1] ** 2)[::-1] / (tail @ tail) + 1e-12)
    first, last = np.searchsorted(-decay_db, (5, 25))
    span = np.arange(first - 1, last + 1).clip(0, len(tail) - 1)
    return float(-60 / np.polyfit(span / SAMPLE_RATE_HZ, decay_db[span], 1)[0])
