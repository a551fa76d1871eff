"""Agreement with listeners: published conditions through stand-ins, and sentences in babble."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, special

from ilstream.research.augmentation.maskers import scale_to_snr
from ilstream.research.evaluation.material import Material
from ilstream.research.evaluation.sections import (
    DECIBELS,
    PERCENT,
    SIGNED,
    THOUSANDTHS,
    Row,
    Section,
    Stimulus,
    Trials,
    compute_mean,
    create_stimulus,
)
from ilstream.research.training import scale
from ilstream.research.training.listeners import (
    LOOSE_STAND_INS,
    MASKERS,
    STEADY,
    Condition,
    read_conditions,
)
from ilstream.research.training.teacher import Teacher

STAND_IN_TRIAL_COUNT = 24

_BABBLE_SNRS_DB = (5, 0, -5)
_BABBLE_CONDITION = "sentences"


def load_conditions(material: Material) -> list[Condition]:
    """Return the noisy conditions of the corpus's table of listeners' scores."""
    return read_conditions(material.corpus.directory / "listeners.csv")


def compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return Pearson's r."""
    return float(np.corrcoef(first, second)[0, 1])


def compute_rmse(first: np.ndarray, second: np.ndarray) -> float:
    """Return the root mean square difference."""
    return float(np.sqrt(np.mean((first - second) ** 2)))


def predict_left_out(conditions: list[Condition], values: scale.Values) -> np.ndarray:
    """Map each condition's `values` to a score by a logistic fitted without its masker."""

    def fit_and_predict(indices: list[int]) -> np.ndarray:
        fit = scale.fit_scale([conditions[i] for i in indices], [values[i] for i in indices])
        return scale.predict_scores(values, *fit)

    return scale.cross_validate_by_masker(conditions, fit_and_predict)


def fit_steady_noise_curve(conditions: list[Condition], scores: np.ndarray) -> tuple[float, float]:
    """Return the SNR in dB at which `scores` in steady noise cross 0.5, and the slope per dB."""
    indices = [index for index, condition in enumerate(conditions) if condition.masker == STEADY]
    (slope, midpoint_db), _ = optimize.curve_fit(
        lambda snr_db, slope, midpoint_db: special.expit(slope * (snr_db - midpoint_db)),
        [conditions[index].snr_db for index in indices],
        scores[indices],
        p0=(0.3, -3),
    )
    return midpoint_db, slope / 4


def build_stand_ins(material: Material) -> Iterator[Stimulus]:
    """Yield trials of 4 s for each published condition."""
    trial_count = material.scale_count(STAND_IN_TRIAL_COUNT)
    for condition in load_conditions(material):
        for speech, noise in material.stand_ins.generate_trials(condition, trial_count):
            yield create_stimulus(repr(condition), speech + noise, published=condition)


def get_margins_db(trials: Trials) -> scale.Values:
    """Return the scored margins of each trial, by condition."""
    return [list(map(scale.get_scored_margins_db, trials.get_results(c))) for c in trials.stimuli]


def compute_stand_in_rows(trials: Trials) -> Iterator[Row]:
    """Compare each condition's mean score with its listeners'."""
    conditions = [stimuli[0].truth["published"] for stimuli in trials.stimuli.values()]
    expected = np.array([condition.score for condition in conditions])
    scores = np.array([trials.get_scores(name).mean() for name in trials.stimuli])
    left_out = predict_left_out(conditions, get_margins_db(trials))
    for label, predicted, minimum_r, maximum_rmse in (
        ("As shipped", scores, 0.96, 0.076),
        ("Masker left out", left_out, 0.95, 0.085),
    ):
        yield Row(f"{label}: r", compute_correlation(predicted, expected), THOUSANDTHS, minimum_r)
        rmse = compute_rmse(predicted, expected)
        yield Row(f"{label}: RMSE", rmse, THOUSANDTHS, maximum=maximum_rmse)
    is_close = np.array([condition.masker not in LOOSE_STAND_INS for condition in conditions])
    r = compute_correlation(scores[is_close], expected[is_close])
    yield Row("As shipped, without scenes and music: r", r, THOUSANDTHS, 0.97)
    for masker in MASKERS:
        errors = (scores - expected)[[condition.masker == masker for condition in conditions]]
        yield Row(f"Mean error in {masker.replace('_', ' ')}", errors.mean(), SIGNED)
    midpoint_db, slope = fit_steady_noise_curve(conditions, scores)
    expected_db, expected_slope = fit_steady_noise_curve(conditions, expected)
    yield Row("Steady noise: SNR at 0.5", midpoint_db, DECIBELS, expected_db - 1, expected_db + 1)
    yield Row(f"Steady noise: slope per dB (listeners {expected_slope:.3f})", slope, THOUSANDTHS)


def build_babble_sentences(material: Material) -> Iterator[Stimulus]:
    """Yield the sentences that listeners heard or, outside `test`, stand-ins that the teacher
    labels: 3 s in dense babble or a recorded crowd, at the same SNRs.
    """
    if material.is_test:
        for clip in material.corpus.select("listening_test"):
            snr_db, accuracy = clip.annotations["snr_db"], clip.annotations["word_accuracy"]
            yield create_stimulus(_BABBLE_CONDITION, clip.samples, snr_db=snr_db, score=accuracy)
        return
    for index, (rng, speech) in enumerate(material.generate_passages(240, 3, seed=1)):
        snr_db, name = _BABBLE_SNRS_DB[index % 3], ("dense babble", "crowd")[index % 2]
        noise = scale_to_snr(speech, material.generate_noise(rng, name, len(speech)), snr_db)
        score = Teacher().score(speech, noise, is_voice=True)
        yield create_stimulus(_BABBLE_CONDITION, speech + noise, snr_db=snr_db, score=score)


def compute_babble_rows(trials: Trials) -> Iterator[Row]:
    """Compare each sentence's score with the share of its words that were understood."""
    scores = trials.get_scores(_BABBLE_CONDITION)
    is_unscored = np.isnan(trials.get_estimates(_BABBLE_CONDITION, "score"))
    expected, snrs_db = (trials.get_truth(_BABBLE_CONDITION, key) for key in ("score", "snr_db"))
    unscored_share = compute_mean(is_unscored[expected > 0.5])
    yield Row(
        "Sentences mostly understood that get no score", unscored_share, PERCENT, maximum=0.03
    )
    yield Row("Mean error", np.mean(scores - expected), SIGNED, -0.15, 0.15)
    yield Row("r by sentence", compute_correlation(scores, expected), minimum=0.62)
    for snr_db in _BABBLE_SNRS_DB:
        is_selected = snrs_db == snr_db
        label = f"Score at {snr_db:+d} dB (reference {expected[is_selected].mean():.2f})"
        yield Row(label, scores[is_selected].mean())
    is_partial = (expected > 0.15) & (expected <= 0.5)
    yield Row("No score at a reference of 0.15 to 0.5", is_unscored[is_partial].mean(), PERCENT)


SECTIONS = (
    Section("listeners", build_stand_ins, compute_stand_in_rows),
    Section("babble", build_babble_sentences, compute_babble_rows, uses_teacher=True),
)
