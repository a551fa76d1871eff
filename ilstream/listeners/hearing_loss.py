"""Converts a normal listener's margin to that of an unaided listener with a hearing loss.

The margin is distributed over the SII's octaves. In each, the SNR is reduced in proportion to the
loss, and limited to the speech level above the threshold. The octaves are then pooled again.
The SII's own pooling saturates at +15 dB, which overestimates the effect of a sloping loss. Here a
band's contribution keeps growing, so good bands compensate for lost ones.
"""

from typing import NamedTuple

import numpy as np

from ilstream.acoustics import sii
from ilstream.acoustics.sii import BANDWIDTH_DB, IMPORTANCE, compute_clearance_db
from ilstream.compiled import inner_kernel, kernel

ASSUMED_TALKER_DB_SPL = 65.0
# Each octave's level in the standard's speech, relative to its overall level.
TYPICAL_LEVEL_DB = sii.STANDARD_SPEECH_DB + BANDWIDTH_DB - sii.STANDARD_SPEECH_DB_SPL

_BAND_COUNT = len(IMPORTANCE)


class _PoolingParameters(NamedTuple):
    """How band SNRs are pooled into a margin."""

    threshold_snr_db: float = -5.0  # the band SNR at a margin of 0
    scale_db: float = 7.0  # a band's contribution is proportional to exp(SNR / scale_db)
    # Reverberation and distortion affect every band, so none may exceed the pooled SNR by more.
    max_band_advantage_db: float = 10.0


_POOLING = _PoolingParameters()


class HearingLossModel(NamedTuple):
    """The two parameters that `scripts/fit_hearing_loss.py` fits to listeners."""

    noise_loss_per_db: float = 0.093  # dB of SNR lost in a band per dB HL, at any level
    allowance_db: float = 9.2  # of a loss has no effect on the audibility of speech


_ALLOWANCE_DB = HearingLossModel().allowance_db


@inner_kernel
def compute_audible_share(loss_db: np.ndarray, talker_db_spl: float) -> float:
    """Return the SII in quiet of an ear with `loss_db` by band, relative to a normal ear's."""
    impaired = normal = 0.0
    for band in range(_BAND_COUNT):
        speech_db = TYPICAL_LEVEL_DB[band] - BANDWIDTH_DB[band] + talker_db_spl
        clearance_db = compute_clearance_db(band, speech_db, np.inf, 0.0)
        threshold_db = max(loss_db[band] - _ALLOWANCE_DB, 0.0)
        normal += IMPORTANCE[band] * sii.compute_band_audibility(clearance_db)
        impaired += IMPORTANCE[band] * sii.compute_band_audibility(clearance_db - threshold_db)
    return impaired / normal if normal else 0.0


@kernel
def apply_hearing_loss(
    overall: np.ndarray, bands: np.ndarray, noise_loss_per_db: float, allowance_db: float
) -> None:
    """Replace each margin in `overall[0]` with the listener's. NaN is unchanged.

    `overall[1]` is the talker's level in dB SPL. `bands` is [3, margins, 6 SII bands]: the loss in
    dB HL, the SNR, and the level relative to the talker's overall level. Its SNRs are overwritten.
    """
    for index in range(overall.shape[1]):
        pooled_snr_db = overall[0, index] + _POOLING.threshold_snr_db
        talker_db_spl = overall[1, index]
        if np.isnan(pooled_snr_db):
            continue
        weighted_sum = 0.0
        for band in range(_BAND_COUNT):
            speech_db = bands[2, index, band] - BANDWIDTH_DB[band] + ASSUMED_TALKER_DB_SPL
            snr_db = min(bands[1, index, band], pooled_snr_db + _POOLING.max_band_advantage_db)
            bands[1, index, band] = compute_clearance_db(band, speech_db, snr_db, 0.0)
            weighted_sum += IMPORTANCE[band] * np.exp(bands[1, index, band] / _POOLING.scale_db)
        # With this offset, a normal ear's bands pool to the given margin.
        offset_db = pooled_snr_db - _POOLING.scale_db * np.log(weighted_sum)
        weighted_sum = 0.0
        for band in range(_BAND_COUNT):
            loss_db = max(bands[0, index, band], 0.0)
            speech_db = bands[2, index, band] - BANDWIDTH_DB[band] + talker_db_spl
            snr_db = bands[1, index, band] + offset_db - noise_loss_per_db * loss_db
            threshold_db = max(loss_db - allowance_db, 0.0)
            clearance_db = compute_clearance_db(band, speech_db, snr_db, threshold_db)
            weighted_sum += IMPORTANCE[band] * np.exp(clearance_db / _POOLING.scale_db)
        overall[0, index] = _POOLING.scale_db * np.log(weighted_sum) - _POOLING.threshold_snr_db
