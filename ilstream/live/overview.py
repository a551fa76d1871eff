"""The curve of a whole run in constant memory, for drawing at any zoom."""

from collections.abc import Iterable
from math import isfinite
from typing import NamedTuple

import numpy as np

from ilstream.pipeline.readings import HOP_S, Flag, Reading, State

_SLOT_COUNT = 2**19  # 14 hours of readings; whenever they are full, the slots' duration doubles
_EMPTY, _SPEECH, _MASKED, _LOST = range(4)


class Columns(NamedTuple):
    """One value for each of several equal intervals."""

    mean_il: np.ndarray  # of the speech; NaN where there is none
    is_masked: np.ndarray  # there is more masked time than speech
    is_lost: np.ndarray  # any input was lost


class Overview:
    """Written on one thread and read on another without a lock; a reader may miss the last slot."""

    def __init__(self) -> None:
        self._slots: tuple[float, np.ndarray, np.ndarray]  # their duration, `il` and kinds
        self._slots = HOP_S, np.zeros(_SLOT_COUNT, np.float32), np.zeros(_SLOT_COUNT, np.uint8)
        self._last_time_s = 0.0

    def add_readings(self, readings: Iterable[Reading]) -> None:
        """Store `readings` at their times, replacing any earlier ones."""
        for reading in readings:
            while reading.time_s >= self._slots[0] * _SLOT_COUNT:
                slot_s, il, kinds = self._slots
                il, kinds = (np.pad(row[::2], (0, _SLOT_COUNT // 2)) for row in (il, kinds))
                self._slots = 2 * slot_s, il, kinds
            slot_s, il, kinds = self._slots
            index = int(reading.time_s / slot_s)
            if isfinite(reading.il):
                il[index] = reading.il
                kinds[index] = _SPEECH if reading.state is State.SPEECH else _MASKED
            elif reading.flags & Flag.LOST_SAMPLES:
                kinds[min(int(self._last_time_s / slot_s) + 1, index) : index + 1] = _LOST
            else:
                kinds[index] = _EMPTY
            self._last_time_s = reading.time_s

    def compute_columns(self, start_s: float, end_s: float, max_count: int) -> Columns:
        """Return the interval from `start_s` to `end_s` in at most `max_count` columns."""
        slot_s, il, kinds = self._slots
        start = min(int(start_s / slot_s), _SLOT_COUNT - 1)
        end = min(max(round(end_s / slot_s), start + 1), _SLOT_COUNT)
        il, kinds = il[start:end], kinds[start:end]
        edges = np.linspace(0, len(il), min(max_count, len(il)), endpoint=False).astype(int)
        is_speech = kinds == _SPEECH
        speech_counts, masked_counts, lost_counts = (
            np.add.reduceat(mask, edges, dtype=np.int32)
            for mask in (is_speech, kinds == _MASKED, kinds == _LOST)
        )
        return Columns(
            np.add.reduceat(il * is_speech, edges) / np.where(speech_counts, speech_counts, np.nan),
            masked_counts > speech_counts,
            lost_counts > 0,
        )
