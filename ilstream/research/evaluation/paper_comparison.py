"""Repeats Nemala and Elhilali's experiments with both models and with other measures."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ilstream.models.interface import Model
from ilstream.pipeline.readings import HOP_S
from ilstream.research.augmentation.filters import apply_telephone_band
from ilstream.research.augmentation.maskers import scale_to_snr
from ilstream.research.evaluation import figures
from ilstream.research.evaluation.material import NOISES, Material
from ilstream.research.evaluation.measurements import onsets
from ilstream.research.evaluation.measurements.listener_agreement import (
    STAND_IN_TRIAL_COUNT,
    compute_correlation,
    compute_rmse,
    load_conditions,
    predict_left_out,
)
from ilstream.research.evaluation.peers import PEERS, Measure, Pairs
from ilstream.research.evaluation.scorecard import format_table
from ilstream.research.evaluation.sections import Row, get_score
from ilstream.research.training import scale, teacher
from ilstream.research.training.listeners import Condition
from ilstream.research.training.scale import analyze_at_level
from ilstream.results.result import Result

_OTHER_SOURCE_COUNT = 3
_PLOTTED_PEERS = ("STOI", "ESTOI")  # those on a scale of 0 to 1


def _score_pairs(model: Model, pairs: Pairs) -> np.ndarray:
    return np.array([get_score(analyze_at_level(s + noise, model)) for s, noise in pairs])


def predict_listeners(
    material: Material, conditions: list[Condition], models: dict[str, Model]
) -> dict[str, np.ndarray]:
    """Return each measure's prediction for each condition, fitted without its masker."""
    trial_count = material.scale_count(STAND_IN_TRIAL_COUNT)
    values: dict[str, scale.Values] = {name: [] for name in (*models, *PEERS)}
    for condition in conditions:
        pairs = list(material.stand_ins.generate_trials(condition, trial_count))
        for name, model in models.items():
            results = (analyze_at_level(speech + noise, model) for speech, noise in pairs)
            values[name].append(list(map(scale.get_scored_margins_db, results)))
        for name, measure in PEERS.items():
            values[name].append(list(measure(pairs)[:, None]))
    predictions = {name: predict_left_out(conditions, each) for name, each in values.items()}
    trials = [teacher.describe_trials(material.stand_ins, each, 12) for each in conditions]

    def fit_and_predict(indices: list[int]) -> np.ndarray:
        fit = teacher.fit_teacher([conditions[i] for i in indices], [trials[i] for i in indices])
        return teacher.predict_scores(fit, trials)

    return predictions | {"teacher": scale.cross_validate_by_masker(conditions, fit_and_predict)}


def compute_snr_curves(
    material: Material, measure: Measure, source: str, *, is_telephone: bool = False
) -> np.ndarray:
    """Return mean scores as [NOISES, SNRS_DB]. The telephone band applies to the speech only."""
    curves = np.zeros((len(NOISES), len(figures.SNRS_DB)))
    for curve, name in zip(curves, NOISES, strict=True):
        pairs = [
            (
                apply_telephone_band(s) if is_telephone else s,
                material.generate_noise(r, name, len(s)),
            )
            for r, s in material.generate_passages(5, 4, source=source)
        ]
        for index, snr_db in enumerate(figures.SNRS_DB):
            curve[index] = measure([(s, scale_to_snr(s, n, snr_db)) for s, n in pairs]).mean()
    return curves


def correlate_curves(
    material: Material, measure: Measure, curves: np.ndarray, sources: list[str]
) -> np.ndarray:
    """Return the paper's Table 1: r between `curves`, from `sources[0]`, and other speech's."""
    others = [compute_snr_curves(material, measure, sources[0], is_telephone=True)]
    others += [compute_snr_curves(material, measure, source) for source in sources[1:]]
    return np.array([np.diag(np.corrcoef(curves, other), len(NOISES)) for other in others])


def apply_paper_rule(material: Material, model: Model) -> list[Row]:
    """Detect onsets with the mean score of other sentences in the same noise as the threshold.

    The onset is the first of two readings under that threshold.
    """
    times_s = []
    for seed, (name, snr_db) in enumerate(onsets.ONSET_CONDITIONS):
        others = material.generate_passages(12, 3, seed=100 + seed)
        mixtures = [material.mix_noise(rng, speech, name, snr_db) for rng, speech in others]
        threshold = float(np.mean([get_score(analyze_at_level(m, model)) for m in mixtures]))
        for rng, speech in material.generate_passages(12, 6, seed=seed):
            start_s = rng.uniform(1, 4.5)
            mixture = onsets.start_noise(material, rng, speech, name, snr_db, start_s)
            _, report_s = onsets.get_first_onset(analyze_at_level(mixture, model, threshold))
            times_s.append((start_s, report_s - HOP_S, report_s))
    return onsets.summarize_onsets(*np.transpose(times_s))


def _start_babble(material: Material, model: Model, snr_db: int) -> list[Result]:
    return [
        analyze_at_level(
            onsets.start_noise(material, rng, speech, "babble", snr_db, figures.NOISE_START_S),
            model,
        )
        for rng, speech in material.generate_passages(12, 3)
    ]


def generate_comparison(
    material: Material, models: dict[str, Model], image_directory: Path
) -> Iterator[str]:
    """Yield Markdown tables, and write figure-2.png and figure-3.png to `image_directory`."""
    conditions = load_conditions(material)
    expected = np.array([condition.score for condition in conditions])
    predictions = predict_listeners(material, conditions, models)
    yield format_table(
        ("Masker left out", "r", "RMSE"),
        (
            (name, f"{compute_correlation(p, expected):.3f}", f"{compute_rmse(p, expected):.3f}")
            for name, p in predictions.items()
        ),
    )
    source_counts = Counter(clip.source for clip in material.wideband_speech)
    sources = [source for source, _ in source_counts.most_common(1 + _OTHER_SOURCE_COUNT)]
    measures: dict[str, Measure] = {n: partial(_score_pairs, m) for n, m in models.items()}
    plotted = measures | {name: PEERS[name] for name in _PLOTTED_PEERS}
    curves = {n: compute_snr_curves(material, m, sources[0]) for n, m in plotted.items()}
    figures.draw_figure_2(image_directory / "figure-2.png", curves, conditions, predictions)
    rows = []
    for name, measure in measures.items():
        r = correlate_curves(material, measure, curves[name], sources)
        babble_score = curves[name][NOISES.index("babble"), 0]
        rows.append((name, f"{r.mean():.3f}", f"{r.min():.3f}", f"{babble_score:.2f}"))
    yield format_table(("Score against SNR", "Mean r", "Lowest r", "Babble at -15 dB"), rows)
    columns = [apply_paper_rule(material, model) for model in models.values()]
    yield format_table(
        ("The paper's onset rule", *models),
        (
            (each[0].label, *(row.number_format.format(row.value) for row in each))
            for each in zip(*columns, strict=True)
        ),
    )
    results_by_model = {
        name: {snr_db: _start_babble(material, model, snr_db) for snr_db in (15, 10, 5, 0, -5)}
        for name, model in models.items()
    }
    figures.draw_figure_3(image_directory / "figure-3.png", results_by_model)
