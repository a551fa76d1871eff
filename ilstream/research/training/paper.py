"""Fits all_blocks stage of Nemala and Elhilali's model with scikit-learn."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
from scipy import linalg, optimize, special
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tqdm import tqdm

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.hearing.front_end import Blocks, FrontEnd
from ilstream.models.paper import CORE_SHAPE, REDUCED_FEATURE_COUNT, PaperModel, Reducer
from ilstream.models.storage import ModelFile
from ilstream.models.thresholds import Thresholds
from ilstream.research.augmentation.maskers import generate_white_noise, scale_to_snr
from ilstream.research.augmentation.signals import Rng, draw_choice
from ilstream.research.data.corpus import Clip
from ilstream.research.training.listeners import STEADY, Condition, StandIns

UNINTELLIGIBLE_SNR_DB = -20
THRESHOLD = 0.5
_CLASS_SECONDS = 3000  # for the classifiers; the HOSVD gets a tenth of it
_TRIALS = 25  # for each of the listeners' conditions
_COMPONENTS = 32
_BINS = 50
_SVM_BLOCKS = 6000  # of each class: the fit's time grows with the square of this
_FOLDS = 10


@dataclass
class PaperFit:
    """The model file's arrays, the estimators that they came from, and figures for the card."""

    arrays: dict[str, Any]
    mixtures: list[GaussianMixture]  # intelligible, then not
    svm: SVC
    network: Pipeline = field(init=False)
    figures: dict[str, float] = field(default_factory=dict)

    def create_model(self) -> PaperModel:
        """The run-time model as the arrays stand."""
        return PaperModel(ModelFile.create("paper", self.arrays))


def fit_paper(
    speech: list[Clip],
    noise: list[Clip],
    conditions: list[Condition],
    *,
    seed: int = 0,
    effort: float = 1.0,
) -> PaperFit:
    """The whole recipe. `effort` scales the amount of audio."""
    seconds, trials = effort * _CLASS_SECONDS, ceil(effort * _TRIALS)
    rng = np.random.default_rng(seed)
    tensors = [
        blocks.tensor / np.sqrt(blocks.reference)[:, None, None, None]
        for pair in _generate_class_pairs(rng, speech, seconds / 10, "HOSVD")
        for blocks in pair
    ]
    bases, variance_shares = compute_hosvd(np.concatenate(tensors))
    core_size = int(np.prod(CORE_SHAPE))
    to_core = Reducer(bases[0], bases[1], bases[2], np.eye(core_size), np.zeros(core_size))
    cores = [
        (to_core(clean)[_is_sound(clean)], to_core(noisy))
        for clean, noisy in _generate_class_pairs(rng, speech, seconds, "classes")
    ]
    clean, noisy = (np.concatenate(side).astype(float) for side in zip(*cores, strict=True))
    projection, offset = fit_mlda(clean, noisy)
    fit = _fit_classifiers(rng, clean @ projection + offset, noisy @ projection + offset)
    for mode, basis, share in zip(
        ("scale", "rate", "frequency"), bases, variance_shares, strict=True
    ):
        fit.arrays[f"{mode}_basis"] = basis
        fit.figures[f"variance kept in {mode}"] = share
    fit.arrays |= {"projection": projection, "offset": offset}
    _fit_network(fit, StandIns(speech, noise), conditions, trials, seed)
    return fit


def _is_sound(blocks: Blocks) -> np.ndarray:
    """Which blocks are not pauses: those within 20 dB of the recent amplitude."""
    return blocks.amplitude > 0.1 * blocks.reference


def _generate_class_pairs(
    rng: Rng, speech: list[Clip], seconds: float, label: str
) -> Iterator[tuple[Blocks, Blocks]]:
    """Utterances in quiet, each with the same in white noise, until there are `seconds`."""
    with tqdm(total=ceil(seconds), desc=label, unit="s") as progress:
        while progress.n < ceil(seconds):
            samples = draw_choice(rng, speech).samples
            noise = scale_to_snr(
                samples, generate_white_noise(rng, len(samples)), UNINTELLIGIBLE_SNR_DB
            )
            if len(samples) >= SAMPLE_RATE_HZ / 4:
                yield FrontEnd().process(samples), FrontEnd().process(samples + noise)
            progress.update(min(-(-len(samples) // SAMPLE_RATE_HZ), ceil(seconds) - progress.n))


def compute_hosvd(tensors: np.ndarray) -> tuple[list[np.ndarray], list[float]]:
    """Each mode's leading singular vectors, and the share of variance that they keep."""
    centred = tensors - tensors.mean(axis=0)
    bases, variance_shares = [], []
    for mode, count in enumerate(CORE_SHAPE, start=1):
        unfolded = np.moveaxis(centred, mode, 0).reshape(centred.shape[mode], -1)
        variances, vectors = linalg.eigh(unfolded @ unfolded.T)
        bases.append(vectors[:, ::-1][:, :count])
        variance_shares.append(float(variances[-count:].sum() / variances.sum()))
    return bases, variance_shares


def fit_mlda(clean: np.ndarray, noisy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's direction, then those along which the classes' covariances differ most.

    This stands in for Chen and Li's scatter matrix. Returns a projection and an offset.
    """
    pooled = (np.cov(clean.T) + np.cov(noisy.T)) / 2
    pooled += 1e-6 * np.trace(pooled) / len(pooled) * np.eye(len(pooled))
    whiten = linalg.inv(linalg.cholesky(pooled))
    fisher = (clean.mean(axis=0) - noisy.mean(axis=0)) @ whiten
    rest = whiten @ linalg.null_space(fisher[None])
    differences, vectors = linalg.eigh(rest.T @ (np.cov(clean.T) - np.cov(noisy.T)) @ rest)
    chosen = np.argsort(-np.abs(differences))[: REDUCED_FEATURE_COUNT - 1]
    projection = np.column_stack([whiten @ fisher / linalg.norm(fisher), rest @ vectors[:, chosen]])
    return projection, -(clean.mean(axis=0) + noisy.mean(axis=0)) / 2 @ projection


def compute_bin_posteriors(
    likelihoods: np.ndarray, is_member: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The edges of bins of equal size, and the share of each bin that is_member to the class."""
    edges = np.quantile(likelihoods, np.arange(1, _BINS) / _BINS)
    bins = np.searchsorted(edges, likelihoods)
    counts = np.bincount(bins, minlength=_BINS)
    return edges, np.bincount(bins, is_member, _BINS) / np.maximum(counts, 1)


def _fit_classifiers(rng: Rng, clean: np.ndarray, noisy: np.ndarray) -> PaperFit:
    both = np.vstack([clean, noisy])
    is_clean = np.arange(len(both)) < len(clean)
    mixtures, tables = [], []
    for is_member in tqdm((is_clean, ~is_clean), desc="GMMs"):
        mixture = GaussianMixture(
            _COMPONENTS, covariance_type="diag", reg_covar=1e-3, random_state=rng.integers(2**31)
        )
        mixtures.append(mixture.fit(both[is_member]))
        tables.append(compute_bin_posteriors(mixture.score_samples(both), is_member))
    subset = rng.permutation(len(both))[: 2 * _SVM_BLOCKS]
    gamma = 1 / (REDUCED_FEATURE_COUNT * both.var())
    svm = SVC(gamma=gamma).fit(both[subset], is_clean[subset])
    arrays = {
        "threshold": THRESHOLD,
        "slope_per_db": 1.0,
        **Thresholds().to_arrays(),
        "svm_vectors": svm.support_vectors_,
        "svm_dual": svm.dual_coef_[0],
        "svm_intercept": svm.intercept_[0],
        "svm_gamma": gamma,
        "gmm_weights": np.array([mixture.weights_ for mixture in mixtures]),
        "gmm_means": np.array([mixture.means_ for mixture in mixtures]),
        "gmm_variances": np.array([mixture.covariances_ for mixture in mixtures]),
        "bin_edges": np.array([edges for edges, _ in tables]),
        "bin_posteriors": np.array([posteriors for _, posteriors in tables]),
        "hidden_weights": np.zeros((2, 5)),
        "hidden_bias": np.zeros(5),
        "output_weights": np.zeros(5),
        "output_bias": 0.0,
    }
    return PaperFit(arrays, mixtures, svm)


def _collect_evidence(fit: PaperFit, mixtures: list[np.ndarray]) -> np.ndarray:
    """The network's inputs for all_blocks block of sound."""
    model, all_blocks = fit.create_model(), [FrontEnd().process(samples) for samples in mixtures]
    return np.vstack(
        [
            model.compute_evidence(model.reduce_blocks(blocks))[_is_sound(blocks)]
            for blocks in all_blocks
        ]
    )


def _fit_network(
    fit: PaperFit, stand_ins: StandIns, conditions: list[Condition], trials: int, seed: int
) -> None:
    """Fit block evidence to listeners' scores, with the two classes as the ends of the scale."""
    ends = [Condition("", STEADY, 100, 1.0), Condition("", STEADY, UNINTELLIGIBLE_SNR_DB, 0.0)]
    rows = conditions + ends
    evidence = [
        _collect_evidence(
            fit, [speech + noise for speech, noise in stand_ins.generate_trials(row, trials)]
        )
        for row in tqdm(rows, desc="listeners")
    ]
    # The table stops at +6 dB, so each end counts as much as all of it.
    groups = np.r_[: len(conditions), np.repeat([len(rows) - 2, len(rows) - 1], len(conditions))]
    inputs = np.array([blocks.mean(axis=0) for blocks in evidence])[groups]
    scores = np.array([row.score for row in rows])[groups]
    layers = MLPRegressor(
        hidden_layer_sizes=(5,),
        activation="tanh",
        solver="lbfgs",
        alpha=1.0,
        max_iter=2000,
        random_state=seed,
    )
    fit.network = make_pipeline(StandardScaler(), layers)
    folds = GroupKFold(min(_FOLDS, len(rows)))
    held_out_predictions = cross_val_predict(fit.network, inputs, scores, groups=groups, cv=folds)
    listener_rows = slice(len(conditions))
    fit.figures["cross-validated r"] = np.corrcoef(
        held_out_predictions[listener_rows], scores[listener_rows]
    )[0, 1]
    fit.figures["cross-validated RMSE"] = np.sqrt(
        np.mean((held_out_predictions - scores)[listener_rows] ** 2)
    )

    scaler = fit.network.fit(inputs, scores)[0]
    weights = layers.coefs_[0] / scaler.scale_[:, None]
    fit.arrays |= {
        "hidden_weights": weights,
        "hidden_bias": layers.intercepts_[0] - scaler.mean_ @ weights,
        "output_weights": layers.coefs_[1][:, 0],
        "output_bias": layers.intercepts_[1][0],
    }
    steady = [n for n, row in enumerate(rows) if row.masker == STEADY]
    (slope, _), _ = optimize.curve_fit(
        lambda snr_db, slope, middle_db: special.expit(slope * (snr_db - middle_db)),
        [rows[n].snr_db for n in steady],
        [fit.network.predict(evidence[n]).clip(0, 1).mean() for n in steady],
        p0=(0.2, 0),
        bounds=((0.02, -30), (2, 30)),
    )
    fit.arrays["slope_per_db"] = slope
