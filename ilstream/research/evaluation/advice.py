"""Fits the constants behind `Result.what_if(noise_db=...)` to real remixes.

The scorecard's what-if section measures the outcome.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import least_squares

import ilstream
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.models.interface import Model
from ilstream.research.augmentation.maskers import scale_to_snr
from ilstream.research.augmentation.signals import db_to_gain
from ilstream.research.evaluation.material import Material, scale_to_level
from ilstream.research.evaluation.sections import get_score
from ilstream.results.result import Result
from ilstream.results.room import RoomSummary
from ilstream.results.what_if import PARAMETERS, Predictor, WhatIfParameters

FITTED_FIELDS = ("margin_db_per_decade", "margin_db_per_noise_db", "fluctuation_weight")

# Each noise with the range of SNRs in which it costs words. Music varies most, so it counts twice.
_CONDITIONS = (
    *(("music", -10, 2), ("speech-shaped", -7, 2), ("babble", -3, 5)),
    *(("music", -10, 2), ("environment", -7, 2), ("crowd", -3, 5)),
)
_CHANGES_DB = (-5, -10, -20)


def fit_what_if_parameters(material: Material, model: Model, scene_count: int) -> WhatIfParameters:
    """Return the parameters whose predictions are closest to `model`'s scores of the remixes."""
    scenes = list(_score_remixes(material, model, scene_count))

    def create_parameters(values: np.ndarray) -> WhatIfParameters:
        return PARAMETERS._replace(**dict(zip(FITTED_FIELDS, values.tolist(), strict=True)))

    def compute_errors(values: np.ndarray) -> np.ndarray:
        parameters, errors = create_parameters(values), []
        for result, scores in scenes:
            predictor = Predictor(result.arrays, result.is_scored, RoomSummary(), parameters)
            predicted = np.array(list(map(predictor.predict_score, _CHANGES_DB)), float)
            errors.append(predicted - scores)
        return np.concatenate(errors)

    initial = [getattr(PARAMETERS, name) for name in FITTED_FIELDS]
    fit = least_squares(compute_errors, initial, loss="soft_l1", f_scale=0.03, ftol=1e-4)
    return create_parameters(fit.x)


def _score_remixes(
    material: Material, model: Model, scene_count: int
) -> Iterator[tuple[Result, list[float]]]:
    """Yield each scene's result, and its scores after `_CHANGES_DB`."""
    for index, (rng, speech) in enumerate(material.generate_passages(scene_count, 9, seed=22)):
        name, low_db, high_db = _CONDITIONS[index % len(_CONDITIONS)]
        noise = material.generate_noise(rng, name, len(speech))
        noise = scale_to_snr(speech, noise, rng.uniform(low_db, high_db))
        result, *remixes = (
            ilstream.analyze(
                scale_to_level(speech + noise * db_to_gain(change_db)), SAMPLE_RATE_HZ, model=model
            )
            for change_db in (0, *_CHANGES_DB)
        )
        if result.score_without:
            yield result, list(map(get_score, remixes))
