"""Suppressors that need no library: textbook gain rules, and an ideal mask with errors."""

import numpy as np
from scipy import ndimage, signal

from ilstream.research.augmentation.signals import (
    Rng,
    compute_stft,
    db_to_gain,
    draw_choice,
    draw_log_uniform,
    invert_stft,
)


def _smooth_spectrogram(rng: Rng, values: np.ndarray) -> np.ndarray:
    """Average `values`, [frames, bins], over a random number of frames and of bins."""
    pole = np.float32(draw_choice(rng, [0, rng.uniform(0.3, 0.85)]))
    values = ndimage.uniform_filter1d(values, int(draw_log_uniform(rng, 1, 12)), axis=1)
    return abs(signal.lfilter(np.r_[1 - pole], np.array([1, -pole], "f4"), values, axis=0))


def apply_spectral(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Apply spectral subtraction, a Wiener filter or a spectral gate."""
    spectra = compute_stft(samples, draw_choice(rng, [256, 512, 1024]))
    power = abs(spectra) ** 2 + 1e-12
    noise_power = ndimage.uniform_filter1d(np.median(power[::4], axis=0), 3)
    ratio = _smooth_spectrogram(rng, power / (noise_power * draw_log_uniform(rng, 1, 5))) + 1e-6
    match rng.integers(3):
        case 0:
            gains = np.sqrt(np.maximum(1 - 1 / ratio, 0))
        case 1:
            gains = np.maximum(1 - 1 / ratio, 0) ** rng.uniform(1, 2)
        case _:
            gains = _smooth_spectrogram(rng, (ratio > 1.5).astype(np.float32))
    return invert_stft(spectra * np.maximum(gains, db_to_gain(rng.uniform(-45, -10))), len(samples))


def apply_flawed_oracle(rng: Rng, speech: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Mask `speech + noise` as a large network would: ideally, with errors that grow at low SNR."""
    size = draw_choice(rng, [320, 512, 640])
    speech_spectra, noise_spectra = compute_stft(speech, size), compute_stft(noise, size)
    noise_power = ndimage.uniform_filter(abs(noise_spectra) ** 2, 3) + 1e-6
    speech_power = _smooth_spectrogram(rng, abs(speech_spectra) ** 2)
    snr_db = 10 * np.log10(abs(speech_power / noise_power) + 0.05)
    error_size = rng.integers(2, 10), rng.integers(3, 40)
    errors = ndimage.uniform_filter(rng.standard_normal(snr_db.shape, np.float32), error_size)
    snr_db += errors / errors.std() * rng.uniform(2, 7) * np.clip(1 - snr_db / 20, 0.2, 1)
    gains = (1 + 10 ** ((rng.uniform(-3, 5) - snr_db) / 10)) ** -rng.uniform(0.5, 2)
    gains = np.maximum(gains, db_to_gain(rng.uniform(-60, -18)))
    return invert_stft((speech_spectra + noise_spectra) * gains, len(speech))
