"""The repeatability of a score, and of a change in it."""

from math import hypot, sqrt
from typing import NamedTuple

import numpy as np

from ilstream.pipeline.readings import HOP_S
from ilstream.results.result import Result


class UncertaintyParameters(NamedTuple):
    """The constants of the uncertainties."""

    segment_s: float = 2.0  # readings this far apart are nearly independent
    # Errors in the margin that the readings' scatter does not show: from other words, and from
    # another stretch of the same noise.
    other_words_db: float = 1.25
    same_words_db: float = 0.75
    min_uncertainty: float = 0.005
    # Two recordings hold the same speech if their levels correlate this much, and significantly.
    min_overlap: float = 0.8
    min_correlation: float = 0.3
    min_correlation_standard_errors: float = 3.5
    # A change's interval is widened by coverage_factor + short_clip_s / duration, since few
    # segments underestimate the scatter. About 1% of unchanged pairs then lie outside it.
    coverage_factor: float = 1.2
    short_clip_s: float = 1.6


PARAMETERS = UncertaintyParameters()


def compute_score_uncertainty(result: Result) -> float:
    """Return half the width of the interval around the score of `result`, which must have one."""
    systematic_error = PARAMETERS.other_words_db * _compute_il_per_db(result)
    return _combine_errors(result.il[result.is_scored], systematic_error)


def compute_change_uncertainty(before: Result, after: Result) -> float:
    """Return the same for the difference of two scores. It is less for the same speech, in step."""
    uncertainty = hypot(compute_score_uncertainty(before), compute_score_uncertainty(after))
    scored_counts = [int(result.is_scored.sum()) for result in (before, after)]
    block_count = min(len(before.il), len(after.il))
    shared = np.flatnonzero(before.is_scored[:block_count] & after.is_scored[:block_count])
    has_overlap = len(shared) >= PARAMETERS.min_overlap * max(scored_counts)
    if has_overlap and _are_levels_correlated(before.level_dbfs[shared], after.level_dbfs[shared]):
        il_per_db = max(_compute_il_per_db(before), _compute_il_per_db(after))
        differences = after.il[shared] - before.il[shared]
        paired = _combine_errors(differences, PARAMETERS.same_words_db * il_per_db)
        uncertainty = min(uncertainty, paired)
    duration_s = max(min(scored_counts) * HOP_S, PARAMETERS.segment_s)
    return uncertainty * (PARAMETERS.coverage_factor + PARAMETERS.short_clip_s / duration_s)


def _combine_errors(values: np.ndarray, systematic_error: float) -> float:
    """Return twice the standard error of the mean of `values`, with `systematic_error` added."""
    segment_count = max(2, len(values) // round(PARAMETERS.segment_s / HOP_S))
    means = [segment.mean() for segment in np.array_split(values, segment_count)]
    standard_error = float(np.std(means, ddof=1)) / sqrt(segment_count)
    return max(hypot(2 * standard_error, systematic_error), PARAMETERS.min_uncertainty)


def _compute_il_per_db(result: Result) -> float:
    il = result.il[result.is_scored]
    return result.slope_per_db * float(np.mean(il * (1 - il)))


def _are_levels_correlated(first_db: np.ndarray, second_db: np.ndarray) -> bool:
    """Return whether two levels rise and fall at the same moments."""
    first, second = (np.diff(10 ** (level_db / 20)) for level_db in (first_db, second_db))
    significant = PARAMETERS.min_correlation_standard_errors / sqrt(len(first))
    threshold = max(PARAMETERS.min_correlation, significant)
    return bool(first @ second > threshold * np.linalg.norm(first) * np.linalg.norm(second))
