"""Builds `listeners.csv`, the mean word scores that set the model's scale, from studies' data."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from math import inf
from pathlib import Path
from statistics import fmean

from ilstream.research.data.directories import open_table

LISTENERS_NAME = "listeners.csv"
STUDY_NAMES = {"saddler2024", "mccloy2018"}  # the manifest's sources that the table is built from

Row = tuple[str, str, float, float, float | None]
_COLUMNS = "study", "masker", "snr_db", "score", "ceiling"
_SADDLER_MASKERS = {  # by the column background_condition
    "3": "speech_shaped_noise",
    "4": "speech_modulated_noise",
    "1": "babble_8_talkers",
    "0": "auditory_scenes",
    "2": "instrumental_music",
}
# McCloy, Wright and Souza (2015), doi:10.1177/0023830914559234, figure 3.
_MCCLOY_2015_ROWS: list[Row] = [
    ("mccloy2015", "speech_shaped_noise", 2, 0.81, 0.99),
    ("mccloy2015", "speech_shaped_noise", 6, 0.93, 0.99),
]


def write_listener_table(corpus_directory: Path) -> None:
    """Write a row for each study, masker and SNR. `ceiling` is the score in quiet, if known."""
    rows = [*_list_rows(corpus_directory / "files"), *_MCCLOY_2015_ROWS]
    with (corpus_directory / LISTENERS_NAME).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_COLUMNS, *rows])


def _list_rows(directory: Path) -> Iterator[Row]:
    scores = _average_scores(directory / "saddler2024", "correct_word")
    for condition, masker in _SADDLER_MASKERS.items():
        for snr_db, score in scores[condition].items():
            if snr_db != inf:
                yield "saddler2024", masker, snr_db, score, scores[condition][inf]
    for snr_db, score in _average_scores(directory / "mccloy2018", "score")[""].items():
        yield "mccloy2018", "speech_shaped_noise", snr_db, score, None


def _average_scores(directory: Path, column: str) -> dict[str, dict[float, float]]:
    """Return the mean of `column` by background condition and rising SNR."""
    trials = defaultdict(list)
    for path in directory.glob("*.csv"):
        with open_table(path, "the listeners' scores") as rows:
            for row in rows:
                key = row.get("background_condition", ""), float(row["snr"])
                trials[key].append(float(row[column]))
    means: dict[str, dict[float, float]] = defaultdict(dict)
    for (condition, snr_db), scores in sorted(trials.items()):
        means[condition][snr_db] = round(fmean(scores), 3)
    return means
