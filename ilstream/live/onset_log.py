"""The onsets that a live view lists, with the true time of any that was added on purpose."""

from collections.abc import Callable
from typing import NamedTuple

from ilstream.pipeline.readings import BlockColumns
from ilstream.results.onsets import OnsetTracker

_MAX_LISTED_COUNT = 500


class Onset(NamedTuple):
    """One row of the list."""

    detected_s: float  # the estimated start of the fall
    true_s: float | None  # the start of the impairment, if one was added on purpose
    depth: float | None = None  # how far `il` has fallen, at its lowest
    cause: str | None = None


class OnsetLog:
    """The latest 500 onsets, summarised exactly as `Result.onsets` are."""

    def __init__(self) -> None:
        self.listed: list[Onset] = []  # in order of time; replaced on every change, never mutated
        self._tracker = OnsetTracker()
        self._true_times_s: dict[float, float | None] = {}  # by the tracker's keys

    def interrupt(self) -> None:
        """Declare that the next readings do not follow the previous ones."""
        self._tracker.interrupt()

    def add(
        self,
        columns: BlockColumns,
        threshold: float,
        find_true_onset_s: Callable[[float], float | None],
    ) -> None:
        """Update `listed` from consecutive readings."""
        onsets = self._tracker.onsets
        previous_onsets = onsets.copy()
        self._tracker.add(columns, threshold)
        if onsets == previous_onsets:
            return
        while len(onsets) > _MAX_LISTED_COUNT:
            del onsets[next(iter(onsets))]
        self._true_times_s = {
            key: self._true_times_s[key] if key < columns["time_s"][0] else find_true_onset_s(key)
            for key in onsets
        }
        listed = [
            Onset(onset.time_s, self._true_times_s[key], round(onset.depth, 2), onset.cause)
            for key, onset in sorted(onsets.items())
        ]
        if listed != self.listed:
            self.listed = listed
