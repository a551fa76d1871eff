"""Voice augmentation: changes that give a new talker who is as intelligible as the original."""

import numpy as np

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.distortions import change_tempo
from ilstream.research.augmentation.filters import design_band_pass
from ilstream.research.augmentation.signals import (
    Rng,
    change_speed,
    compute_rms,
    compute_spectral_envelopes,
    compute_stft,
    db_to_gain,
    draw_choice,
    draw_log_uniform,
    draw_random_curve,
    invert_stft,
    normalize_rms,
)

_STFT_SIZE = 512
_BINS_HZ = np.fft.rfftfreq(_STFT_SIZE, 1 / SAMPLE_RATE_HZ)
_KNOTS_HZ = (0, 400, 1000, 2200, 4000, 8000)
_SPEECH_RANGE_NEPERS = 3.0  # under a band's mean level; anything lower is the recording's floor


def _draw_spectral_curve(rng: Rng, offset_sd: float, knot_sd: float) -> np.ndarray:
    knots = rng.normal(0, offset_sd) + rng.normal(0, knot_sd, len(_KNOTS_HZ))
    return np.interp(_BINS_HZ, _KNOTS_HZ, knots).astype(np.float32)


def synthesize_whisper(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Excite the formants of `speech` with noise, with less bass and less dynamic range."""
    high_pass = design_band_pass(draw_log_uniform(rng, 200, 900), 20_000, 2)[1][::2]
    spectra = compute_stft(speech, _STFT_SIZE)
    formants = np.exp(compute_spectral_envelopes(spectra, int(rng.integers(24, 44)))) * high_pass
    formants *= (formants.mean(axis=1, keepdims=True) + 0.03) ** -rng.uniform(0, 0.3)
    excitation = compute_stft(rng.standard_normal(len(speech), np.float32), _STFT_SIZE)
    return invert_stft(excitation * formants, len(speech))


def _draw_formant_shift(rng: Rng, spectra: np.ndarray) -> np.ndarray:
    """Return log gains that give another vocal tract at the same pitch."""
    formants = compute_spectral_envelopes(spectra, 28)
    warped = np.arange(len(_BINS_HZ)) * np.exp(_draw_spectral_curve(rng, 0.07, 0.06))
    indices = np.rint(warped).astype(int).clip(max=len(_BINS_HZ) - 1)
    return (formants[:, indices] - formants).clip(-2, 2)


def _draw_contrast_change(rng: Rng, spectra: np.ndarray) -> np.ndarray:
    """Return log gains that raise or lower each band's modulation depth."""
    levels = compute_spectral_envelopes(spectra, 8)
    levels -= np.log(np.exp(levels).mean(axis=0))
    exponents = _draw_spectral_curve(rng, 0.13, 0.08).clip(-0.25, 0.4)
    return levels.clip(-_SPEECH_RANGE_NEPERS) * exponents


def _draw_stress_change(rng: Rng, frame_count: int) -> np.ndarray:
    """Return log gains that vary the level and the tilt from syllable to syllable."""
    level, tilt = (
        draw_random_curve(rng, frame_count, _STFT_SIZE // 2 * draw_log_uniform(rng, 1, 7))[:, None]
        for _ in range(2)
    )
    octaves = np.log2(_BINS_HZ / 1000 + 0.25).astype(np.float32)
    return rng.uniform(0, 0.4) * level + rng.uniform(0, 0.15) * tilt * octaves


def augment_voice(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Change the tempo, pitch, vocal tract, stress and breathiness of `speech` at random."""
    if rng.random() < 0.55:
        speech = change_speed(
            speech, draw_log_uniform(rng, 0.82, draw_choice(rng, [1.15, 1.15, 1.38]))
        )
    if rng.random() < 0.5:
        return speech
    if rng.random() < 0.25 and len(speech) > SAMPLE_RATE_HZ:
        speech = change_tempo(speech, draw_log_uniform(rng, 0.78, 1.3))
    spectra = compute_stft(speech, _STFT_SIZE)
    log_gains = _draw_stress_change(rng, len(spectra))
    log_gains += _draw_spectral_curve(rng, 0, rng.uniform(0, 0.6))
    for draw_change in _draw_formant_shift, _draw_contrast_change:
        if rng.random() < 0.6:
            log_gains += draw_change(rng, spectra)
    speech = invert_stft(spectra * np.exp(log_gains), len(speech))
    if rng.random() < 0.12:
        breath = normalize_rms(synthesize_whisper(rng, speech)) * np.float32(compute_rms(speech))
        speech = speech + breath * db_to_gain(rng.uniform(-22, -4))
    return speech
