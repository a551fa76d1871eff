"""The arithmetic of the STI (IEC 60268-16, edition 5)."""

import numpy as np

from ilstream.acoustics.bands import BAND_HZ

OCTAVES_HZ = np.array(BAND_HZ)
MODULATIONS_HZ = np.array([0.63, 0.8, 1, 1.25, 1.6, 2, 2.5, 3.15, 4, 5, 6.3, 8, 10, 12.5])
# The qualification bands of annex F, each with its lowest STI.
LETTERS = {
    "A+": 0.76, "A": 0.72, "B": 0.68, "C": 0.64, "D": 0.6, "E": 0.56,
    "F": 0.52, "G": 0.48, "H": 0.44, "I": 0.4, "J": 0.36, "U": 0.0,
}  # fmt: skip
_WEIGHTS = np.array([0.085, 0.127, 0.23, 0.233, 0.309, 0.224, 0.173])
_REDUNDANCIES = np.array([0.085, 0.078, 0.065, 0.011, 0.047, 0.095])
_RECEPTION_THRESHOLD_DB_SPL = np.array([46, 27, 12, 6.5, 7.5, 8, 12])
# The masking function's corners: the level of the octave below, and the masking relative to it.
_MASKER_DB_SPL, _MASKING_DB = (-100, 63, 67, 99.6), (-115, -33.5, -26.3, -10)


def compute_apparent_snr_db(transfer: np.ndarray) -> np.ndarray:
    """Return, for each octave, the SNR of steady noise with the same effect, within ±15 dB."""
    clipped = transfer.clip(1e-9, 1 - 1e-9)
    return (10 * np.log10(clipped / (1 - clipped))).clip(-15, 15).mean(axis=1)


def compute_sti(transfer: np.ndarray, band_snr_db: np.ndarray | float = np.inf) -> float:
    """Return the STI for `transfer`, [octaves, modulations], and the SNR in each octave."""
    speech_fraction = np.reshape(1 / (1 + 10 ** (-np.asarray(band_snr_db) / 10)), (-1, 1))
    index = (compute_apparent_snr_db(transfer * speech_fraction) + 15) / 30
    return min(float(_WEIGHTS @ index - _REDUNDANCIES @ np.sqrt(index[1:] * index[:-1])), 1.0)


def compute_level_factors(
    signal_db: np.ndarray, noise_db: np.ndarray | None = None, *, is_calibrated: bool = True
) -> np.ndarray:
    """Return the factor, [octaves, 1], by which added noise and hearing reduce each modulation.

    `signal_db` and `noise_db` are octave levels on one scale. If `is_calibrated`, the scale is
    dB SPL, and auditory masking and the reception threshold apply too.
    """
    signal = 10 ** (signal_db / 10)
    total = signal if noise_db is None else signal + 10 ** (noise_db / 10)
    if is_calibrated:
        masking_db = np.interp(10 * np.log10(total[:-1]), _MASKER_DB_SPL, _MASKING_DB)
        masking = np.r_[0, total[:-1] * 10 ** (masking_db / 10)]
        total = total + masking + 10 ** (_RECEPTION_THRESHOLD_DB_SPL / 10)
    return (signal / total)[:, None]


def get_sti_letter(sti: float) -> str:
    """Return the qualification band, "A+" to "U", of `sti` as displayed with two decimals."""
    return next(letter for letter, lowest in LETTERS.items() if float(f"{sti:.2f}") >= lowest)
