"""`Result.what_if` and `noise_reduction_db`, against the result of making the change."""

from collections.abc import Iterator

import numpy as np

import ilstream
from ilstream.errors import InputError
from ilstream.research.augmentation.maskers import scale_to_snr
from ilstream.research.augmentation.rooms import apply_room, generate_diffuse_room
from ilstream.research.augmentation.signals import db_to_gain, normalize_rms
from ilstream.research.evaluation.material import Material, scale_to_level
from ilstream.research.evaluation.measurements.room_estimates import compute_true_sti
from ilstream.research.evaluation.sections import (
    THOUSANDTHS,
    Row,
    Section,
    Stimulus,
    Trials,
    compute_mean,
    create_stimulus,
    get_score,
)
from ilstream.results.result import Result

_NOISES = ("speech-shaped", "babble", "music")
_NOISE_CHANGE_DB = -5
_NEW_RT60_S = 1.2
_ADVISED_SCORE = 0.9


def build_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield speech in noise with its two parts, and halls before and after added absorption."""
    for name in _NOISES:
        for rng, speech in material.generate_passages(30, 8, seed=20):
            snr_db = rng.uniform(-8, -1) if name == "music" else rng.uniform(-4, 3)
            noise = scale_to_snr(speech, material.generate_noise(rng, name, len(speech)), snr_db)
            yield create_stimulus(name, speech + noise, speech=speech, noise=noise)
    for index, (rng, dry) in enumerate(material.generate_passages(12, 12, seed=21)):
        rt60_s, direct_db = rng.uniform(1.8, 3.5), rng.uniform(-15, -5)
        noise = scale_to_snr(
            dry, material.generate_noise(rng, "pink", len(dry)), rng.uniform(5, 25)
        )
        for condition, time_s in ("hall", rt60_s), ("treated", _NEW_RT60_S):
            # The reverberant energy is proportional to the reverberation time.
            ratio_db = direct_db + 10 * np.log10(rt60_s / time_s)
            room = generate_diffuse_room(np.random.default_rng(index), time_s, ratio_db)
            speech = normalize_rms(apply_room(dry, room))
            yield create_stimulus(
                condition, speech + noise, sti=compute_true_sti(speech, noise, room)
            )


def _predict_values(results: list[Result], attribute: str, **change: float) -> np.ndarray:
    """Return `attribute` of each result's prediction; NaN where there is none."""
    predictions = [r.what_if(**change) if hasattr(r, "what_if") else None for r in results]
    return np.array([getattr(prediction, attribute, None) for prediction in predictions], float)


def _score_remix(trials: Trials, stimulus: Stimulus, noise_change_db: float) -> float:
    if np.isnan(noise_change_db):
        return np.nan
    mixture = stimulus.truth["speech"] + stimulus.truth["noise"] * db_to_gain(noise_change_db)
    return get_score(trials.analyze_samples(scale_to_level(mixture)))


def _score_stem_advice(trials: Trials, stimulus: Stimulus) -> float:
    """Return the score after the reduction that is advised with the speech as the stem."""
    try:
        result = ilstream.analyze(
            stimulus.samples,
            stimulus.sample_rate,
            model=trials.model,
            dialogue=scale_to_level(stimulus.truth["speech"]),
        )
    except InputError:  # a refused stem counts as the largest error
        return 0.0
    return _score_remix(trials, stimulus, -(result.noise_reduction_db or np.nan))


def compute_rows(trials: Trials) -> Iterator[Row]:
    """Report each prediction's mean absolute error."""

    def create_row(label: str, errors: np.ndarray, limit: float) -> Row:
        return Row(label, compute_mean(np.abs(errors)), THOUSANDTHS, maximum=limit)

    for name in _NOISES:
        stimuli = trials.stimuli[name]
        predicted = _predict_values(trials.get_results(name), "score", noise_db=_NOISE_CHANGE_DB)
        actual = [_score_remix(trials, stimulus, _NOISE_CHANGE_DB) for stimulus in stimuli]
        yield create_row(f"`noise_db={_NOISE_CHANGE_DB}` in {name}", predicted - actual, 0.05)
        reductions_db = trials.get_estimates(name, "noise_reduction_db")
        actual = [
            _score_remix(trials, s, -db) for s, db in zip(stimuli, reductions_db, strict=True)
        ]
        errors = np.subtract(actual, _ADVISED_SCORE)
        yield create_row(f"Score after `noise_reduction_db` in {name}", errors, 0.05)
    errors = np.array([_score_stem_advice(trials, s) for s in trials.stimuli["music"]])
    yield create_row("The same with a dialogue stem", errors - _ADVISED_SCORE, 0.05)
    for attribute, actual_values, limit in (
        ("score", trials.get_scores("treated"), 0.08),
        ("sti", trials.get_truth("treated", "sti"), 0.04),
    ):
        predicted = _predict_values(trials.get_results("hall"), attribute, rt60_s=_NEW_RT60_S)
        yield create_row(f"`rt60_s={_NEW_RT60_S}`: {attribute}", predicted - actual_values, limit)


SECTIONS = (Section("what-if", build_stimuli, compute_rows),)
