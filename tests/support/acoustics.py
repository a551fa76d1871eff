"""Test signals and rooms for the tests of the measured STI."""

from functools import cache

import numpy as np
from scipy.signal import fftconvolve

from ilstream.acoustics.bands import BAND_HZ

SAMPLE_RATE = 24_000  # the lowest usual rate that holds the top octave
# From the standard, and not from the package, so that an error there is noticed.
MODULATION_PAIRS_HZ = [(1.6, 8), (1, 5), (0.63, 3.15), (2, 10), (1.25, 6.25), (0.8, 4), (2.5, 12.5)]


@cache
def create_stipa(duration_s=18, sample_rate=SAMPLE_RATE, seed=1):
    """Return phonometry's STIPA signal at -26 dBFS, read-only."""
    from phonometry.speech import stipa_signal

    samples = (stipa_signal(sample_rate, duration_s=duration_s, seed=seed) / 2).astype(np.float32)
    samples.flags.writeable = False
    return samples


def create_sine_carrier(frequency_hz, band_index, transfer, duration_s=6):
    """Return a sine with the modulation of one STIPA octave, reduced by `transfer`."""
    phase = 2 * np.pi * np.arange(duration_s * SAMPLE_RATE) / SAMPLE_RATE
    slow_hz, fast_hz = MODULATION_PAIRS_HZ[band_index]
    intensity = 1 + 0.55 * transfer * (np.sin(slow_hz * phase) - np.sin(fast_hz * phase))
    return 0.002 * np.sqrt(intensity) * np.sin(frequency_hz * phase)


def create_sine_stipa(transfers, ratios=(1,)):
    """Return sines at `ratios` times each octave's centre, with that octave's transfer."""
    bands = enumerate(zip(BAND_HZ, np.broadcast_to(transfers, len(BAND_HZ)), strict=True))
    return sum(create_sine_carrier(hz * r, index, m) for index, (hz, m) in bands for r in ratios)


def create_room(rt60_s, sample_rate=SAMPLE_RATE, duration_s=None, seed=0):
    """Return exponentially decaying noise with an energy of 1."""
    time_s = np.arange(round((duration_s or rt60_s) * sample_rate)) / sample_rate
    room = np.random.default_rng(seed).standard_normal(len(time_s)) * 10 ** (-3 * time_s / rt60_s)
    return room / np.linalg.norm(room)


def play_in_room(samples, room):
    return fftconvolve(samples, room)[: len(samples)].astype(np.float32)


def create_noise(length, rms, seed=0):
    return (rms * np.random.default_rng(seed).standard_normal(length)).astype(np.float32)
