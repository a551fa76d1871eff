"""The general label: the SNR of speech-shaped noise that gives the same ESTOI as a distortion.

ESTOI is Jensen and Taal's (2016) measure. It is computed here on band envelopes, so that one pair
of transforms serves every SNR.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.maskers import generate_matched_noise
from ilstream.research.augmentation.signals import normalize_rms

_WINDOW = np.hanning(412)[1:-1].astype(np.float32)  # 25.6 ms
_FFT_SIZE = 800
_EDGES_HZ = 150 * 2 ** ((np.arange(16) - 0.5) / 3)
_ACTIVE_RANGE_DB = 40
_SEGMENT_FRAMES, _SEGMENT_HOP_FRAMES = 30, 6
_SNRS_DB = np.array([-24, -15, -9, -3, 3, 9, 15, 24])
# A distortion that is milder than noise at 15 dB SNR costs no words even in other noise.
_SNR_EXPANSION_DB = ((-24, 10, 15, 22), (-24, 10, 20, 45))


def _get_bins(frequencies_hz: np.ndarray) -> np.ndarray:
    return np.rint(frequencies_hz * _FFT_SIZE / SAMPLE_RATE_HZ).astype(int)


def _compute_spectra(samples: np.ndarray) -> np.ndarray:
    frames = sliding_window_view(normalize_rms(samples), len(_WINDOW))[:: len(_WINDOW) // 2]
    return fft.rfft(frames * _WINDOW, _FFT_SIZE)[:, : _get_bins(_EDGES_HZ)[-1]]


def compute_band_powers(spectra: np.ndarray, edges_hz: np.ndarray) -> np.ndarray:
    """Return [frames, bands]. The last band extends to the last bin of `spectra`."""
    return np.add.reduceat(spectra.real**2 + spectra.imag**2, _get_bins(edges_hz[:-1]), axis=1)


def split_segments(envelopes: np.ndarray) -> np.ndarray:
    """Return overlapping segments of 384 ms, as [segments, bands, frames]."""
    frame_count = min(_SEGMENT_FRAMES, len(envelopes))
    return sliding_window_view(envelopes, frame_count, axis=0)[::_SEGMENT_HOP_FRAMES]


class EstoiReference:
    """Clean speech, against which time-aligned signals of the same length are measured."""

    def __init__(self, clean: np.ndarray) -> None:
        self._clean, spectra = clean, _compute_spectra(clean)
        power = (abs(spectra) ** 2).sum(axis=1)
        self._is_active = power >= power.max() * 10 ** (-_ACTIVE_RANGE_DB / 10)
        self._spectra = spectra[self._is_active]
        self._segments = self._compute_segments(self._spectra)

    def compute_similarity(self, processed: np.ndarray) -> float:
        """Return the measure of `processed`, which is 1 for the clean speech."""
        return self._compare(_compute_spectra(processed)[self._is_active])

    def compute_equivalent_snr_db(self, processed: np.ndarray) -> float:
        """Return the SNR, during speech, of matched noise as similar as `processed` is."""
        noise = generate_matched_noise(np.random.default_rng(0), self._clean)
        spectra = _compute_spectra(noise)[self._is_active]
        gains = np.sqrt(10 ** (-_SNRS_DB / 10) / self._is_active.mean()).astype(np.float32)
        curve = np.maximum.accumulate([self._compare(self._spectra + g * spectra) for g in gains])
        snr_db = np.interp(self.compute_similarity(processed), curve, _SNRS_DB)
        return float(np.interp(snr_db, *_SNR_EXPANSION_DB))

    @staticmethod
    def _compute_segments(spectra: np.ndarray) -> np.ndarray:
        """Return the envelopes' segments, normalized along time and then along frequency."""
        segments = split_segments(np.sqrt(compute_band_powers(spectra, _EDGES_HZ)))
        for axis in 2, 1:
            segments = segments - segments.mean(axis, keepdims=True)
            segments /= np.linalg.norm(segments, axis=axis, keepdims=True) + 1e-9
        return segments

    def _compare(self, spectra: np.ndarray) -> float:
        return float((self._segments * self._compute_segments(spectra)).sum(axis=1).mean())


def compute_equivalent_snr_db(clean: np.ndarray, processed: np.ndarray) -> float:
    """Return the general label of `processed`, which is time-aligned with `clean`."""
    return EstoiReference(clean).compute_equivalent_snr_db(processed)
