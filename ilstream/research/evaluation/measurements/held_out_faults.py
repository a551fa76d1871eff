"""Kinds of fault that destroy words and that training must never generate."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.signals import (
    Rng,
    compute_spectral_envelopes,
    compute_stft,
    invert_stft,
)
from ilstream.research.evaluation.material import Material

type Fault = Callable[[Rng, np.ndarray], np.ndarray]

_FRAME_LENGTH = 512
_FRAME_RATE_HZ = 2 * SAMPLE_RATE_HZ / _FRAME_LENGTH
_BINS_HZ = fft.rfftfreq(_FRAME_LENGTH, 1 / SAMPLE_RATE_HZ)
_CEPSTRUM_ORDER = 30  # retains the formants and removes the harmonics


def _apply_checkerboard(_: Rng, speech: np.ndarray) -> np.ndarray:
    """Alternate two of four bands every 160 ms. Listeners get 0.35 to 0.40 (Ueda et al. 2021)."""
    spectra = compute_stft(speech, _FRAME_LENGTH)
    band_indices = np.searchsorted((570, 1600, 3400), _BINS_HZ)
    segment_indices = (np.arange(len(spectra)) / (0.16 * _FRAME_RATE_HZ)).astype(int)
    return invert_stft(spectra * ((segment_indices[:, None] + band_indices) % 2), len(speech))


def _permute_bands(_: Rng, speech: np.ndarray) -> np.ndarray:
    """Reorder five 750 Hz bands, as a split-band scrambler does."""
    spectra = compute_stft(speech, _FRAME_LENGTH)
    bands = spectra[:, 4:124].reshape(len(spectra), 5, 24)
    spectra[:, 4:124] = bands[:, [3, 4, 0, 2, 1]].reshape(len(spectra), -1)
    return invert_stft(spectra, len(speech))


def _delay_bands(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Delay each third-octave band by a random time of up to 0.8 s."""
    frequencies_hz = fft.rfftfreq(len(speech), 1 / SAMPLE_RATE_HZ)
    band_indices = (3 * np.log2(np.maximum(frequencies_hz, 100) / 100)).astype(int)
    delays_s = rng.permutation(np.linspace(0, 0.8, band_indices[-1] + 1))[band_indices]
    return fft.irfft(fft.rfft(speech) * np.exp(-2j * np.pi * frequencies_hz * delays_s))


def _randomize_phases(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Randomize the phases of 1 s frames."""
    spectra = compute_stft(speech, SAMPLE_RATE_HZ)
    return invert_stft(spectra * np.exp(2j * np.pi * rng.random(spectra.shape)), len(speech))


def _hold_samples(_: Rng, speech: np.ndarray) -> np.ndarray:
    """Sample at 500 Hz without an anti-aliasing filter, and hold each sample."""
    return np.repeat(speech[::32], 32)[: len(speech)]


def _hop_frequencies(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Rotate the spectrum under 4 kHz by a new random amount every 100 ms, as a scrambler does."""
    spectra = compute_stft(speech, _FRAME_LENGTH)
    segment_indices = (np.arange(len(spectra)) / (0.1 * _FRAME_RATE_HZ)).astype(int)
    shifts = rng.integers(128, size=segment_indices[-1] + 1)[segment_indices]
    spectra[:, :128] = np.take_along_axis(spectra, (np.arange(128) + shifts[:, None]) % 128, 1)
    return invert_stft(spectra, len(speech))


def _sort_frames(_: Rng, speech: np.ndarray) -> np.ndarray:
    """Sort the frames of each half second by their level."""
    spectra, group_length = compute_stft(speech, _FRAME_LENGTH), round(0.5 * _FRAME_RATE_HZ)
    order = np.lexsort((np.linalg.norm(spectra, axis=1), np.arange(len(spectra)) // group_length))
    return invert_stft(spectra[order], len(speech))


def _invert_formants(_: Rng, speech: np.ndarray) -> np.ndarray:
    """Retain the pitch and the level, and turn each formant into a trough."""
    spectra = compute_stft(speech, _FRAME_LENGTH)
    envelopes = compute_spectral_envelopes(spectra, _CEPSTRUM_ORDER)
    inverted = spectra * np.exp(2 * (compute_spectral_envelopes(spectra, 3) - envelopes))
    levels = [np.linalg.norm(each, axis=1, keepdims=True) + 1e-6 for each in (spectra, inverted)]
    return invert_stft(inverted * levels[0] / levels[1], len(speech))


_TEST_FAULTS: dict[str, Fault] = {
    "Checkerboard of four bands and 160 ms": _apply_checkerboard,
    "Five bands permuted": _permute_bands,
    "Bands delayed by up to 0.8 s": _delay_bands,
    "Phases randomized in 1 s frames": _randomize_phases,
    "Sample and hold at 500 Hz": _hold_samples,
}
_VALIDATION_FAULTS: dict[str, Fault] = {
    "Spectrum rotated every 100 ms": _hop_frequencies,
    "Frames sorted by level in each 0.5 s": _sort_frames,
    "Formants inverted": _invert_formants,
}


def get_held_out_faults(material: Material) -> dict[str, Fault]:
    """Return the split's own kinds, so that no model is chosen on those of `test`."""
    return _TEST_FAULTS if material.is_test else _VALIDATION_FAULTS
