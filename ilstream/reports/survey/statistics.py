"""The statistics of one set of a comparison."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from ilstream.acoustics.sti import LETTERS, get_sti_letter
from ilstream.reports.survey.entries import Change, Entry
from ilstream.reports.survey.names import get_location_key


class MeanChange(NamedTuple):
    """The mean change over a set's pairs, with its 95% confidence interval."""

    mean: float
    low: float
    high: float
    pair_count: int


class StiStatistics(NamedTuple):
    """Over a set's positions, each with its measured STI if it has one."""

    mean: float
    standard_deviation: float | None  # None for one position
    minimum: float
    letters: dict[str, int]  # the number of positions in each band, best first
    position_count: int
    measured_count: int


def compute_mean_change(changes: Sequence[Change]) -> MeanChange:
    """Return the mean of `changes`, with Student's interval over the pairs.

    A few pairs can agree by chance, so their own uncertainties set a least width.
    """
    from scipy.special import stdtrit

    count, mean = len(changes), fmean(change.amount for change in changes)
    half_width = sqrt(sum(change.uncertainty**2 for change in changes)) / count
    if count > 1:
        spread = stdev(change.amount for change in changes)
        student_half_width = float(stdtrit(count - 1, 0.975)) * spread / sqrt(count)
        half_width = max(student_half_width, half_width if count < 10 else 0.0)
    return MeanChange(mean, max(mean - half_width, -1), min(mean + half_width, 1), count)


def find_estimates(entries: Sequence[Entry]) -> dict[Entry, Entry]:
    """Return, for each measured entry, any recording of speech at the same location."""
    estimates = {
        get_location_key(entry.position): entry
        for entry in entries
        if entry.sti is not None and not entry.is_measured
    }
    keys = {entry: get_location_key(entry.position) for entry in entries if entry.is_measured}
    return {entry: estimates[key] for entry, key in keys.items() if key in estimates}


def compute_sti_statistics(entries: Sequence[Entry]) -> StiStatistics | None:
    """Return the statistics of `entries`, or None if none has an STI."""
    superseded = set(find_estimates(entries).values())
    used = {e: e.sti for e in entries if e.sti is not None and e not in superseded}
    if not (values := list(used.values())):
        return None
    counts = Counter(map(get_sti_letter, values))
    return StiStatistics(
        mean=fmean(values),
        standard_deviation=stdev(values) if len(values) > 1 else None,
        minimum=min(values),
        letters={letter: counts[letter] for letter in LETTERS if letter in counts},
        position_count=len(values),
        measured_count=sum(entry.is_measured for entry in used),
    )
