"""Draws the paper's Figures 2 and 3."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ilstream.research.evaluation.material import NOISES
from ilstream.research.training.listeners import MASKERS, Condition
from ilstream.results.result import Result

SNRS_DB = tuple(range(-15, 21, 5))  # of Figure 2
NOISE_START_S = 1.1  # in Figure 3

_COLOURS = ("#0072B2", "#CC79A7", "#D55E00", "#009E73", "#E69F00", "#555555")
_MARKERS = "os^Dvx"


def _create_grid(row_count: int, column_count: int, width_in: float) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(width_in, 3.1 * row_count), dpi=100, layout="constrained")
    grid = figure.subplots(row_count, column_count, squeeze=False)
    for axes in grid.flat:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_prop_cycle(color=_COLOURS)
    return figure, grid


def draw_figure_2(
    path: Path,
    curves: dict[str, np.ndarray],
    conditions: list[Condition],
    predictions: dict[str, np.ndarray],
) -> None:
    """For each measure, plot its score against SNR, and its predictions against the listeners."""
    figure, grid = _create_grid(2, len(curves), 13)
    scores = np.array([condition.score for condition in conditions])
    for (top, bottom), name in zip(grid.T, curves, strict=True):
        for noise, curve, marker in zip(NOISES, curves[name], _MARKERS, strict=True):
            top.plot(SNRS_DB, curve, marker=marker, markersize=4, label=noise)
        top.set(title=name, xlabel="SNR (dB)", ylim=(0, 1.02))
        for masker, marker in zip(MASKERS, _MARKERS, strict=False):
            is_selected = [condition.masker == masker for condition in conditions]
            label = masker.replace("_", " ")
            bottom.plot(scores[is_selected], predictions[name][is_selected], marker, label=label)
        bottom.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        bottom.set(xlabel="listeners", xlim=(0, 1), ylim=(0, 1))
    grid[0, 0].set_ylabel("score")
    grid[1, 0].set_ylabel("predicted, masker left out")
    for axes in grid[:, -1]:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path)


def draw_figure_3(path: Path, results_by_model: dict[str, dict[int, list[Result]]]) -> None:
    """For each model, plot one sentence with babble at 0 dB, and the mean curve at each SNR."""
    figure, grid = _create_grid(len(results_by_model), 2, 10)
    for (left, right), (name, by_snr) in zip(grid, results_by_model.items(), strict=True):
        left.plot(by_snr[0][0].time_s, by_snr[0][0].il, marker=".")
        left.set_title(f"{name}: one sentence, 0 dB")
        for snr_db, results in by_snr.items():
            mean = np.ma.masked_invalid([result.il for result in results]).mean(axis=0)
            right.plot(results[0].time_s, mean, label=f"{snr_db} dB")
        right.set_title(f"{name}: mean of {len(by_snr[0])} sentences")
        right.legend(loc="lower left", frameon=False)
        for axes in (left, right):
            axes.axvline(NOISE_START_S, color="grey", linestyle="--")
            axes.set(xlabel="time (s)", ylabel="il", xlim=(0, 3), ylim=(0, 1.02))
    figure.savefig(path)
