"""The standard maskers of listening tests, each at an RMS of 1."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import fft, signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.filters import Response
from ilstream.research.augmentation.signals import (
    Rng,
    compute_rms,
    compute_stft,
    draw_choice,
    draw_excerpt,
    normalize_rms,
)

_ENVELOPE_FILTER = signal.butter(2, 40, fs=SAMPLE_RATE_HZ, output="sos")


class HasSamples(Protocol):
    """A corpus clip, or any other object with mono `samples` at 16 kHz."""

    @property
    def samples(self) -> np.ndarray: ...


Source = HasSamples | np.ndarray


def _get_samples(source: Source) -> np.ndarray:
    return source if isinstance(source, np.ndarray) else source.samples


def generate_shaped_noise(
    rng: Rng, length: int, frequencies_hz: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """Generate Gaussian noise whose amplitude spectrum has `gains` at `frequencies_hz`."""
    size = fft.next_fast_len(length, real=True)
    bins_hz = fft.rfftfreq(size, 1 / SAMPLE_RATE_HZ)
    spectrum = rng.standard_normal(2 * len(bins_hz), np.float32).view(np.complex64)
    spectrum *= np.interp(bins_hz, frequencies_hz, gains).astype(np.float32)
    return normalize_rms(fft.irfft(spectrum, size)[:length])


def generate_white_noise(rng: Rng, length: int) -> np.ndarray:
    """Generate noise with equal power in every hertz."""
    return rng.standard_normal(length, np.float32)


def generate_pink_noise(rng: Rng, length: int) -> np.ndarray:
    """Generate noise with equal power in every octave from 20 Hz up."""
    frequencies_hz = np.geomspace(19, SAMPLE_RATE_HZ / 2, 200)
    gains = (frequencies_hz >= 20) / np.sqrt(frequencies_hz)
    return generate_shaped_noise(rng, length, frequencies_hz, gains)


def compute_long_term_spectrum(speech: Sequence[Source]) -> Response:
    """Return the talkers' mean amplitude spectrum, for `generate_shaped_noise`."""
    powers = [(abs(compute_stft(_get_samples(clip), 512)) ** 2).mean(axis=0) for clip in speech]
    return fft.rfftfreq(512, 1 / SAMPLE_RATE_HZ), np.sqrt(np.mean(powers, axis=0))


def generate_matched_noise(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Generate steady noise with the exact spectrum of `speech`, by randomizing its phases."""
    spectrum = fft.rfft(speech)
    phases = np.exp(2j * np.pi * rng.random(len(spectrum), np.float32))
    return normalize_rms(fft.irfft(spectrum * phases, len(speech)))


def draw_recording(rng: Rng, length: int, clips: Sequence[Source]) -> np.ndarray:
    """Draw `length` samples from one of `clips`."""
    return normalize_rms(draw_excerpt(rng, _get_samples(draw_choice(rng, clips)), length))


def modulate_by_speech(rng: Rng, noise: np.ndarray, talkers: Sequence[Source]) -> np.ndarray:
    """Multiply `noise` by the broadband envelope of one of `talkers`."""
    envelope = signal.sosfilt(_ENVELOPE_FILTER, np.abs(draw_recording(rng, len(noise), talkers)))
    return normalize_rms(noise * np.maximum(envelope, 0))


def modulate_periodically(
    rng: Rng, noise: np.ndarray, rate_hz: float, *, is_square: bool = False
) -> np.ndarray:
    """Modulate `noise` fully by a sine or, if `is_square`, switch it on and off."""
    cycles = rate_hz / SAMPLE_RATE_HZ * np.arange(len(noise), dtype=np.float32) + rng.random()
    wave = np.sin(2 * np.pi * cycles)
    return normalize_rms(noise * (1 + (np.clip(20 * wave, -1, 1) if is_square else wave)))


def generate_babble(rng: Rng, length: int, talkers: Sequence[Source], count: int = 8) -> np.ndarray:
    """Sum excerpts of `count` talkers at equal RMS."""
    total = np.zeros(length, np.float32)
    for _ in range(count):
        total += draw_recording(rng, length, talkers)
    return normalize_rms(total)


def scale_to_snr(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Return `noise`, scaled to lie `snr_db` under `speech`."""
    return noise * np.float32(compute_rms(speech) / compute_rms(noise) * 10 ** (-snr_db / 20))
