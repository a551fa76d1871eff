"""Summarises each onset from the readings that follow it: its depth, duration and cause."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ilstream.pipeline.readings import HOP_S, BlockColumns
from ilstream.results.cause_totals import CauseTotals


class Onset(NamedTuple):
    """A fall under the threshold."""

    time_s: float  # when the fall began
    detected_s: float  # the time of the reading that detected it
    depth: float  # how far `il` fell, at its lowest
    duration_s: float  # until the recovery or, with none, the last reading of the talker
    cause: str | None


@dataclass
class _OpenOnset:
    """An onset that awaits its recovery."""

    onset: Onset
    cause_totals: CauseTotals = field(default_factory=CauseTotals)


class OnsetTracker:
    """Takes readings in chunks of any size. An onset that a replay passes again is listed once."""

    def __init__(self) -> None:
        self.onsets: dict[float, Onset] = {}  # by `detected_s`
        self._open: _OpenOnset | None = None

    def interrupt(self) -> None:
        """Declare that the next readings do not follow the previous ones."""
        self._open = None

    def add(self, columns: BlockColumns, threshold: float) -> None:
        """Update `onsets` from consecutive readings. Those under `threshold` decide the cause."""
        time_s = columns["time_s"]
        if not len(time_s):
            return
        first_s, last_s = float(time_s[0]) - HOP_S / 2, float(time_s[-1]) + HOP_S / 2
        for detected_s in [key for key in self.onsets if first_s < key < last_s]:
            del self.onsets[detected_s]
        onset_indices = np.flatnonzero(np.isfinite(columns["onset_s"])).tolist()
        for start, end in pairwise(sorted({0, *onset_indices, len(time_s)})):
            if np.isfinite(onset_s := float(columns["onset_s"][start])):
                self._open = _OpenOnset(Onset(onset_s, float(time_s[start]), 0.0, 0.0, None))
            if self._open:
                part = {name: values[start:end] for name, values in columns.items()}
                self._extend_open_onset(self._open, part, threshold)

    def _extend_open_onset(self, state: _OpenOnset, part: BlockColumns, threshold: float) -> None:
        onset, has_depth = state.onset, np.isfinite(part["onset_depth"])
        in_noise = has_depth | np.isfinite(part["onset_s"])
        end_s = float(part["time_s"][in_noise].max(initial=onset.time_s + onset.duration_s))
        if len(recoveries_s := part["recovery_s"][np.isfinite(part["recovery_s"])]):
            end_s, self._open = min(end_s, float(recoveries_s[0])), None
        state.cause_totals = state.cause_totals.add(part, in_noise & (part["il"] < threshold))
        state.onset = self.onsets[onset.detected_s] = onset._replace(
            depth=float(part["onset_depth"][has_depth].max(initial=onset.depth)),
            duration_s=end_s - onset.time_s,
            cause=state.cause_totals.find_cause(),
        )
