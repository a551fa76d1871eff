"""Fits the model of hearing loss to adults' thresholds for sentences in noise.

The test is taken to be unaided, in steady speech-shaped noise at 65 dB SPL.
"""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ilstream.acoustics import sii
from ilstream.hearing.audiogram import interpolate_loss_db, select_better_ear
from ilstream.listeners.hearing_loss import TYPICAL_LEVEL_DB, HearingLossModel, apply_hearing_loss

NOISE_DB_SPL = 65.0
FOLD_COUNT = 10

_SNRS_DB = np.arange(-20.0, 61.0)[:, None]
_NORMAL_THRESHOLD_DB = -6.0  # where each fit starts


class ListenerData(NamedTuple):
    """One row for each listener."""

    loss_db: np.ndarray  # the better ear, in the SII's bands
    sentences_db: np.ndarray  # the SNR for half the words
    digits_db: np.ndarray  # the same for digit triplets, which are not used in fitting


class Method(NamedTuple):
    """A function that predicts thresholds from `ListenerData.loss_db` and its parameters."""

    predict: Callable[..., np.ndarray]
    initial_parameters: tuple[float, ...]


def load_listener_data(path: Path) -> ListenerData:
    """Read a CSV file with columns such as left_500, goesa_srt_db and dtt_srt_db."""
    with path.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))

    def read_loss_db(row: dict[str, str]) -> np.ndarray:
        ears = [
            {float(k.removeprefix(side)): float(v) for k, v in row.items() if v and side in k}
            for side in ("left_", "right_")
        ]
        return interpolate_loss_db(select_better_ear([ear for ear in ears if ear]), sii.BAND_HZ)

    tests = ([float(row[name]) for row in rows] for name in ("goesa_srt_db", "dtt_srt_db"))
    return ListenerData(np.array([read_loss_db(row) for row in rows]), *map(np.array, tests))


def _find_crossings_db(excess: np.ndarray) -> np.ndarray:
    """Return the SNR at which each column of `excess`, [SNRs, listeners], first reaches 0."""
    running_maximum = np.maximum.accumulate(excess, axis=0)
    return np.array([np.interp(0, column, _SNRS_DB[:, 0]) for column in running_maximum.T])


def predict_thresholds_db(loss_db: np.ndarray, normal_db: float, *parameters: float) -> np.ndarray:
    """Apply `HearingLossModel(*parameters)` to a test whose normal threshold is `normal_db`."""
    snr_db = np.repeat(_SNRS_DB, len(loss_db))
    overall = np.array([snr_db - normal_db, NOISE_DB_SPL + snr_db], float)
    bands = np.empty((3, len(snr_db), len(sii.BAND_HZ)))
    bands[0], bands[1], bands[2] = np.tile(loss_db, (len(_SNRS_DB), 1)), np.inf, TYPICAL_LEVEL_DB
    apply_hearing_loss(overall, bands, *HearingLossModel(*parameters))
    return _find_crossings_db(overall[0].reshape(len(_SNRS_DB), -1))


def _predict_from_sii(loss_db: np.ndarray, required_sii: float, allowance_db: float) -> np.ndarray:
    noise_db = sii.STANDARD_SPEECH_DB + NOISE_DB_SPL - sii.STANDARD_SPEECH_DB_SPL
    speech_db = noise_db + _SNRS_DB[..., None]
    index = sii.compute_sii(speech_db, noise_db, loss_db - allowance_db)
    return _find_crossings_db(index - required_sii)


def _predict_from_pure_tone_average(
    loss_db: np.ndarray, normal_db: float, slope: float
) -> np.ndarray:
    return normal_db + slope * loss_db[:, 1:5].mean(axis=1)


METHODS = {
    "ilstream": Method(predict_thresholds_db, (_NORMAL_THRESHOLD_DB, *HearingLossModel())),
    "A line on the pure-tone average": Method(
        _predict_from_pure_tone_average, (_NORMAL_THRESHOLD_DB, 0.1)
    ),
    "A fixed SII": Method(_predict_from_sii, (0.3, 10.0)),
}


def fit_parameters(method: Method, loss_db: np.ndarray, thresholds_db: np.ndarray) -> np.ndarray:
    """Return the method's least-squares parameters."""
    return optimize.least_squares(
        lambda parameters: method.predict(loss_db, *parameters) - thresholds_db,
        method.initial_parameters,
        diff_step=1e-2,
        ftol=1e-4,
    ).x


def cross_validate_method(
    method: Method, listeners: ListenerData, rng: np.random.Generator
) -> np.ndarray:
    """Predict each listener's threshold for sentences from a fit to the other folds."""
    folds = rng.permutation(len(listeners.loss_db)) % FOLD_COUNT
    predicted_db = np.zeros(len(folds))
    for fold in range(FOLD_COUNT):
        is_held_out = folds == fold
        parameters = fit_parameters(
            method, listeners.loss_db[~is_held_out], listeners.sentences_db[~is_held_out]
        )
        predicted_db[is_held_out] = method.predict(listeners.loss_db[is_held_out], *parameters)
    return predicted_db
