"""The Speech Intelligibility Index of ANSI S3.5-1997, by its octave-band procedure.

Levels are spectrum levels (dB SPL in one hertz), with the six bands on the last axis.
"""

import numpy as np

from ilstream.compiled import inner_kernel, kernel

BAND_HZ = np.array([250, 500, 1000, 2000, 4000, 8000])
IMPORTANCE = np.array([0.0617, 0.1671, 0.2373, 0.2648, 0.2142, 0.0549])
BANDWIDTH_DB = 10 * np.log10(BAND_HZ / np.sqrt(2))
STANDARD_SPEECH_DB = np.array([34.75, 34.27, 25.01, 17.32, 9.33, 1.13])  # at normal vocal effort
STANDARD_SPEECH_DB_SPL = 62.35  # its overall level

_INTERNAL_NOISE_DB = np.array([-3.9, -9.7, -12.5, -17.7, -25.9, -7.1])


@kernel
def compute_clearance_db(band: int, speech_db: float, snr_db: float, loss_db: float) -> float:
    """Return the speech level above the noise or the hearing threshold, whichever is higher."""
    return min(snr_db, speech_db - (_INTERNAL_NOISE_DB[band] + loss_db))


@inner_kernel
def compute_band_audibility[Level: (float, np.ndarray)](clearance_db: Level) -> Level:
    """Return the audible share of a band's 30 dB range of speech levels."""
    return np.minimum(np.maximum((clearance_db + 15) / 30, 0.0), 1.0)


def compute_sii(
    speech_db: np.ndarray,
    noise_db: np.ndarray,
    loss_db: np.ndarray,
    importance: np.ndarray = IMPORTANCE,
) -> np.ndarray:
    """Return the SII, from 0 to 1, for spectrum levels and a hearing loss in dB HL."""
    levels_db = speech_db, speech_db - noise_db, loss_db
    clearance_db = np.vectorize(compute_clearance_db)(np.arange(len(BAND_HZ)), *levels_db)
    level_distortion_factor = np.minimum(1 - (speech_db - STANDARD_SPEECH_DB - 10) / 160, 1)
    return (compute_band_audibility(clearance_db) * level_distortion_factor) @ importance
