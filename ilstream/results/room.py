"""Pools the per-block estimates of the STI, the reverberation time and the SNR."""

from math import exp
from typing import NamedTuple

import numpy as np

from ilstream.models.outputs import SNR_RANGE_DB
from ilstream.pipeline import room_estimates
from ilstream.pipeline.readings import HOP_S, BlockColumns
from ilstream.results.smoothing import compute_moving_mean
from ilstream.text.result_notes import format_sti_too_short


class RoomPoolingParameters(NamedTuple):
    """How the per-block estimates are weighted."""

    min_speech_s: float = 5.0
    settled_block_count: int = 120  # the model converges until then, so earlier blocks weigh less
    min_snr_block_count: int = 3  # for an SNR from speech that is too short for an STI
    range_block_count: int = 20  # estimates are smoothed over this many before their range is taken
    range_percentiles: tuple[int, int] = (5, 95)
    # A narrower range is the estimate's own scatter, and is not reported.
    min_sti_range: float = 0.2
    min_snr_range_db: float = 12.0
    min_rt60_range_s: float = 0.6
    min_rt60_ratio: float = 2.0


PARAMETERS = RoomPoolingParameters()
STI_DECIMALS = 3  # rounded once, here, so that every view derives the same digits and rating


class RoomSummary(NamedTuple):
    """Estimates over some speech. Where `sti` is None, `sti_reason` says why."""

    sti: float | None = None
    sti_uncertainty: float | None = None
    sti_reason: str | None = None
    rt60_s: float | None = None
    rt60_uncertainty_s: float | None = None
    snr_db: float | None = None
    band_snr_db: list[float] | None = None
    # Each is (low, high) where the conditions change, and else None.
    sti_range: tuple[float, float] | None = None
    rt60_range_s: tuple[float, float] | None = None
    snr_range_db: tuple[float, float] | None = None


def pool_room_estimates(columns: BlockColumns, selection: np.ndarray) -> RoomSummary:
    """Return the inverse-variance weighted mean over `selection`, a mask or indices."""
    settling_count = room_estimates.PARAMETERS.settling_block_count
    has_sti = np.isfinite(columns["sti"][selection])
    if np.count_nonzero(has_sti) < round(PARAMETERS.min_speech_s / HOP_S) - settling_count:
        return _pool_short_speech(columns, selection)
    sti, uncertainty, rt60_s, rt60_uncertainty_s, snr_db, band_snr_db = (
        columns[name][selection][has_sti].astype(float)
        for name in (
            "sti",
            "sti_uncertainty",
            "rt60_s",
            "rt60_uncertainty_s",
            "snr_db",
            "band_snr_db",
        )
    )
    # Variance beyond the expected errors means that the conditions changed. Adding it evens out
    # the weights, which would otherwise favour the clean blocks, and widens the uncertainty.
    errors = uncertainty / room_estimates.PARAMETERS.uncertainty_per_error
    excess_variance = max(sti.var() - np.mean(errors**2), 0)
    block_numbers = settling_count + np.arange(len(sti))
    convergence = np.minimum(block_numbers / PARAMETERS.settled_block_count, 1)
    weights = 1 / ((errors / convergence) ** 2 + excess_variance)
    weights /= weights.sum()
    has_rt60, pooled_rt60_s, pooled_uncertainty_s = np.isfinite(rt60_s), None, None
    if weights[has_rt60].sum() > 0.5:
        pooled_rt60_s, pooled_uncertainty_s = _pool_rt60(
            rt60_s[has_rt60], rt60_uncertainty_s[has_rt60], weights[has_rt60]
        )
    rt60_range_s = _find_range(rt60_s[has_rt60], PARAMETERS.min_rt60_range_s)
    if rt60_range_s and rt60_range_s[1] < PARAMETERS.min_rt60_ratio * rt60_range_s[0]:
        rt60_range_s = None
    return RoomSummary(
        sti=round(float(weights @ sti), STI_DECIMALS),
        sti_uncertainty=float(np.sqrt((weights @ uncertainty) ** 2 + excess_variance)),
        rt60_s=pooled_rt60_s,
        rt60_uncertainty_s=pooled_uncertainty_s,
        snr_db=float((weights @ snr_db).clip(*SNR_RANGE_DB)),
        band_snr_db=(weights @ band_snr_db).clip(*SNR_RANGE_DB).tolist(),
        sti_range=_find_range(sti, PARAMETERS.min_sti_range),
        rt60_range_s=rt60_range_s if pooled_rt60_s else None,
        snr_range_db=_find_range(snr_db.clip(*SNR_RANGE_DB), PARAMETERS.min_snr_range_db),
    )


def _pool_rt60(
    rt60_s: np.ndarray, uncertainty_s: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Return the geometric mean, and its uncertainty, which includes any change of room."""
    log_rt60 = np.log(rt60_s)
    mean = np.average(log_rt60, weights=weights)
    relative_uncertainty = np.average(uncertainty_s / rt60_s, weights=weights)
    error = relative_uncertainty / room_estimates.PARAMETERS.rt60_uncertainty_per_error
    excess_variance = max(np.average((log_rt60 - mean) ** 2, weights=weights) - error**2, 0)
    return exp(mean), exp(mean) * float(np.sqrt(relative_uncertainty**2 + excess_variance))


def _pool_short_speech(columns: BlockColumns, selection: np.ndarray) -> RoomSummary:
    """Return the SNR alone, if there is enough speech for that."""
    room = RoomSummary(sti_reason=format_sti_too_short(PARAMETERS.min_speech_s))
    snr_db, band_snr_db = columns["snr_db"][selection], columns["band_snr_db"][selection]
    has_snr = np.isfinite(snr_db)
    if np.count_nonzero(has_snr) < PARAMETERS.min_snr_block_count:
        return room
    return room._replace(
        snr_db=float(snr_db[has_snr].mean().clip(*SNR_RANGE_DB)),
        band_snr_db=band_snr_db[has_snr].mean(axis=0).clip(*SNR_RANGE_DB).tolist(),
    )


def _find_range(values: np.ndarray, min_width: float) -> tuple[float, float] | None:
    """Return the range of the smoothed `values`, or None if it is under `min_width`."""
    if not len(values) or np.ptp(values) < min_width:
        return None
    ranked = np.sort(compute_moving_mean(values, PARAMETERS.range_block_count))
    low, high = (
        round(float(ranked[percent * len(ranked) // 100]), STI_DECIMALS)
        for percent in PARAMETERS.range_percentiles
    )
    return (low, high) if high - low >= min_width else None
