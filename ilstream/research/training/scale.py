"""Maps a measure to the listeners' scores by one logistic curve, which has two parameters."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.models.interface import Model
from ilstream.offline.analysis import analyze
from ilstream.research.augmentation.signals import db_to_gain, normalize_rms
from ilstream.research.training.listeners import Condition, get_fitting_weights
from ilstream.results.result import Result

LEVEL_DBFS = -26

Values = list[list[np.ndarray]]  # for each condition, for each trial, the values along the trial


def analyze_at_level(samples: np.ndarray, model: Model, threshold: float | None = None) -> Result:
    """Run the meter on `samples` scaled to `LEVEL_DBFS`."""
    scaled = normalize_rms(samples) * db_to_gain(LEVEL_DBFS)
    return analyze(scaled, SAMPLE_RATE_HZ, model=model, threshold=threshold)


def get_scored_margins_db(result: Result) -> np.ndarray:
    """Return the margins behind `result.score`. No score counts as no word understood."""
    return np.array([-100.0]) if result.score is None else result.block_margin_db[result.is_scored]


def predict_scores(values: Values, slope: float, shift: float) -> np.ndarray:
    """Return the mean score in each condition."""
    return np.array(
        [np.mean([special.expit(slope * (v + shift)).mean() for v in trials]) for trials in values]
    )


def fit_scale(conditions: list[Condition], values: Values) -> tuple[float, float]:
    """Return the slope and shift that bring `predict_scores` closest to the listeners."""
    scores, weights = np.array([row.score for row in conditions]), get_fitting_weights(conditions)
    low, median, high = np.percentile([v.mean() for trials in values for v in trials], [25, 50, 75])
    start = np.array([2 / (high - low + 1e-6), -median])
    fit = optimize.least_squares(lambda x: weights * (predict_scores(values, *x) - scores), start)
    return float(fit.x[0]), float(fit.x[1])


def cross_validate_by_masker(
    conditions: list[Condition], fit_and_predict: Callable[[list[int]], np.ndarray]
) -> np.ndarray:
    """Predict every condition from a fit to the rows of the other maskers."""
    maskers = np.array([row.masker for row in conditions])
    predictions = np.zeros(len(conditions))
    for masker in np.unique(maskers):
        is_held_out = maskers == masker
        fitted_rows = np.flatnonzero(~is_held_out).tolist()
        predictions[is_held_out] = fit_and_predict(fitted_rows)[is_held_out]
    return predictions
