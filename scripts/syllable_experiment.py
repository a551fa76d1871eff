"""Rerun Ainsworth and Meyer's recognition experiment; needs the `experiment` extra.

    python scripts/syllable_experiment.py DATA/syllables docs/images/nerve-experiment.png

Prints the tables of docs/nerve.md.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from ilstream.hearing.nerve import POPULATIONS, TITLES
from ilstream.research import syllables
from ilstream.research.syllables import CLEAN, SCORES, SNRS_DB, Condition

Results = dict[Condition, dict[str, np.ndarray]]  # by population: percentages, [splits, SCORES]

PAIRS = (
    (syllables.BURST, syllables.CONTINUOUS),
    (syllables.RUNNING_UNADAPTED, syllables.RUNNING_ADAPTED),
)
CHANCE = (100 / 9, 100 / 3, 100 / 3)
# The paper's listeners on syllables; its text gives the continuous scores only roughly.
LISTENERS = {
    "listeners, burst": (84.0, 47.2, 27.0),
    "listeners, continuous (approx.)": (84, 67, 47),
}


def run_experiment(token_directory: Path, split_count: int, seed: int) -> Results:
    """Score every condition and population on the same splits."""
    rng = np.random.default_rng(seed)
    tokens = syllables.load_tokens(token_directory, rng)
    splits = [syllables.split_tokens(tokens, rng) for _ in range(split_count)]
    responses_by_condition = tqdm(
        syllables.generate_responses(tokens.samples, rng), total=1 + 4 * len(SNRS_DB), disable=None
    )
    return {
        condition: {
            name: np.array([syllables.compute_accuracy(rates, *split) for split in splits])
            for name, rates in populations.items()
        }
        for condition, populations in responses_by_condition
    }


def print_tables(results: Results) -> None:
    """Print the scores, and the gain from adaptation in each split, as Markdown."""

    def print_row(*cells: str) -> None:
        print("|", " | ".join(cells), "|")

    def format_gain(points: np.ndarray) -> str:
        return f"{points.mean():+.1f} ± {points.std(ddof=1):.1f} ({np.sum(points > 0)} up)"

    print_row("Syllable (plosive, vowel), %", *TITLES.values())
    print_row(*["---"] * (1 + len(TITLES)))
    for (name, snr_db), scores in results.items():
        label = name if snr_db is None else f"{snr_db} dB, {name}"
        cells = [
            "{:.0f} ± {sd:.0f} ({:.0f}, {:.0f})".format(*s.mean(axis=0), sd=s[:, 0].std(ddof=1))
            for s in scores.values()
        ]
        print_row(label, *cells)
    print()
    print_row("Gain from adaptation, points", *TITLES.values())
    print_row(*["---"] * (1 + len(TITLES)))
    for before, after in PAIRS:
        for snr_db in SNRS_DB:
            old, new = results[before, snr_db], results[after, snr_db]
            print_row(
                f"{snr_db} dB, {after}",
                *(format_gain(new[p][:, 0] - old[p][:, 0]) for p in POPULATIONS),
            )


def draw_results(results: Results) -> Figure:
    """Draw the paper's Figures 2 to 4: a column for each population, a row for each score."""
    figure = Figure(figsize=(12, 8), dpi=100, layout="constrained")
    grid = figure.subplots(len(SCORES), len(POPULATIONS), sharex=True, sharey=True)
    levels = ["clean", *(f"{snr_db} dB" for snr_db in SNRS_DB)]
    for (score, column), axes in np.ndenumerate(grid):
        population = POPULATIONS[column]
        for pair, style in zip(PAIRS, ("o-", ".:"), strict=True):
            for name, colour in zip(pair, ("#D55E00", "#0072B2"), strict=True):
                conditions = [CLEAN, *((name, snr_db) for snr_db in SNRS_DB)]
                values = np.array([results[c][population][:, score] for c in conditions])
                mean, spread = values.mean(axis=1), values.std(axis=1, ddof=1)
                axes.errorbar(levels, mean, spread, fmt=style, color=colour, capsize=2, label=name)
        if score == 0:
            axes.set_title(TITLES[population])
            for (name, listeners), marker in zip(LISTENERS.items(), "v^", strict=True):
                axes.plot(levels, listeners, marker, color="0.3", fillstyle="none", label=name)
        axes.axhline(CHANCE[score], color="0.6", linestyle="--", label="chance")
        axes.set(ylim=(0, 102), xlim=(-0.25, 2.25), xlabel="SNR")
        axes.set_ylabel(f"{SCORES[score].capitalize()}s correct (%)")
        axes.label_outer()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description="Rerun Ainsworth and Meyer's experiment.")
    parser.add_argument("syllables", type=Path, help="the tokens' directory, with manifest.csv")
    parser.add_argument("image", type=Path, help="the figure to write")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    results = run_experiment(arguments.syllables, arguments.splits, arguments.seed)
    print_tables(results)
    draw_results(results).savefig(arguments.image)


if __name__ == "__main__":
    main()
