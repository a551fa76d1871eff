"""The binaural advantage that the published formulas predict from the separate signals.

The method is that of Jelfs, Culling and Lavandier (2011). In each auditory band, the better ear's
SNR is added to the binaural masking level difference (BMLD). The bands are weighted as in the SII.
This module shares no code with the meter's beamformer, which it is used to check.
"""

import numpy as np
from scipy import signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ

_SEGMENT_SAMPLES = 1024
_LEVEL_ERROR, _DELAY_ERROR_S = 0.25, 105e-6  # Durlach's equalization errors
_ERB_CORNER_HZ = 1000 / 4.37
# Two gammatone filters per equivalent rectangular bandwidth (ERB).
_CENTRES_HZ = np.geomspace(100 + _ERB_CORNER_HZ, 7500 + _ERB_CORNER_HZ, 59) - _ERB_CORNER_HZ
# The SII's critical bands (ANSI S3.5-1997): band edges, and the importance of each band.
_SII_EDGES_HZ = (100, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720, 2000, 2320, 2700,
                 3150, 3700, 4400, 5300, 6400, 7700)  # fmt: skip
_SII_IMPORTANCE = (0.0103, 0.0261, 0.0419, *[0.0577] * 14, 0.0460, 0.0343, 0.0226)


def _compute_band_weights() -> np.ndarray:
    """Return the SII importance between each filter's neighbours, normalized to a sum of 1."""
    cumulative = np.interp(_CENTRES_HZ, _SII_EDGES_HZ, np.cumsum([0, *_SII_IMPORTANCE]))
    weights = np.gradient(cumulative)
    return weights / weights.sum()


def _measure_bands(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the power, [2 ears, bands], and the cross-spectrum, [bands], of [frames, 2]."""
    transform = signal.ShortTimeFFT.from_window(
        "hann", SAMPLE_RATE_HZ, _SEGMENT_SAMPLES, _SEGMENT_SAMPLES // 2
    )
    left, right = spectra = transform.stft(frames.T)
    bandwidths_hz = 1.019 * 24.7 * (1 + _CENTRES_HZ / _ERB_CORNER_HZ)
    responses = (1 + ((transform.f[:, None] - _CENTRES_HZ) / bandwidths_hz) ** 2) ** -4
    power = np.mean(abs(spectra) ** 2, axis=-1) @ responses
    cross_spectrum = np.mean(left * right.conj(), axis=-1)[:, None] * responses
    # Coherence is the peak of the cross-correlation, so remove each band's best delay first.
    delays_s = np.linspace(-1e-3, 1e-3, 41)
    aligned = np.exp(2j * np.pi * np.outer(delays_s, transform.f)) @ cross_spectrum
    return power, abs(aligned).max(axis=0) * np.exp(1j * np.angle(cross_spectrum.sum(axis=0)))


def predict_effective_snr_db(speech: np.ndarray, noise: np.ndarray) -> float:
    """Return the better-ear SNR plus the BMLD, for [frames, 2] signals at 16 kHz."""
    speech_power, speech_cross = _measure_bands(speech)
    noise_power, noise_cross = _measure_bands(noise)
    better_ear_db = 10 * np.log10(speech_power / noise_power).max(axis=0)
    coherence = abs(noise_cross) / np.sqrt(noise_power.prod(axis=0))
    k = (1 + _LEVEL_ERROR**2) * np.exp((2 * np.pi * _CENTRES_HZ * _DELAY_ERROR_S) ** 2)
    unmasking = (k - np.cos(np.angle(speech_cross / noise_cross))) / (k - coherence)
    return float((better_ear_db + 10 * np.log10(unmasking.clip(1))) @ _compute_band_weights())
