"""The one accumulator that turns readings into a `Result`, for files, live runs and the window."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ilstream.pipeline.readings import (
    HOP_S,
    BlockColumns,
    Flag,
    State,
    StipaBlock,
    convert_readings_to_columns,
)
from ilstream.results.measured_sti import (
    clear_speech_scores,
    is_test_signal_only,
    relabel_lead_in,
)
from ilstream.results.result import Result
from ilstream.results.totals import PARAMETERS, Statistics, Totals
from ilstream.text.result_notes import format_thinning_note

_SEGMENT_S = 30
_MAX_PENDING_COUNT = 30  # calls to `add` that are merged into the segments together


class _Contents(NamedTuple):
    """Replaced in one assignment, so that KeyboardInterrupt cannot leave it inconsistent."""

    segments: dict[int, BlockColumns]  # by `time_s // _SEGMENT_S`
    pending: list[BlockColumns]  # consecutive; not yet in `segments` or `totals`
    totals: Totals
    stride: int = 1  # only segments whose index is a multiple of this are retained
    speech_index: int | None = None  # and this one, so that a thinned run still has speech


class ResultAccumulator:
    """Retains the latest reading of each instant, since a replay can pass an instant twice.

    When more than `limit_s` of readings are retained, every other 30 s segment is discarded.
    The statistics still cover all readings. An instance is not thread-safe.
    """

    def __init__(self, limit_s: float = inf) -> None:
        self._limit_s = limit_s
        self._contents = _Contents({}, [], Totals())
        self._last_time_s = inf

    def add(self, columns: BlockColumns) -> None:
        """Accumulate consecutive readings."""
        time_s = columns["time_s"]
        if not len(time_s):
            return
        # Pending readings replace all those between their first and last, so they must be adjacent.
        is_adjacent = abs(time_s[0] - self._last_time_s - HOP_S) < HOP_S / 2
        if not is_adjacent or len(self._contents.pending) >= _MAX_PENDING_COUNT:
            self._merge_pending()
        skipped_s = columns["skipped_s"].copy()
        is_lost = columns["flags"] & Flag.LOST_SAMPLES.value > 0
        if is_lost.any():  # most of a long gap has no readings, and shows only as a jump in time
            jumps_s = np.diff(time_s, prepend=self._last_time_s) - HOP_S
            skipped_s[is_lost] = jumps_s[is_lost].clip(0)
        self._last_time_s = time_s[-1]
        self._contents.pending.append(columns | {"skipped_s": skipped_s})
        if any(blocks := columns["stipa"]):
            for block, block_s in zip(blocks, time_s, strict=True):
                if block and block.lead_in:
                    self._replace_lead_in(block, block_s)

    def _replace_lead_in(self, first: StipaBlock, first_s: float) -> None:
        """Remove the scores of the readings from before the test signal was recognised."""
        start_s = first_s - (len(first.lead_in or ()) + 0.5) * HOP_S
        columns = self.get_columns(start_s, first_s - HOP_S / 2)
        if len(columns["time_s"]):
            self._contents.pending.append(relabel_lead_in(columns, first, first_s))
            self._merge_pending()

    def get_covered_duration_s(self) -> float:
        """Return how much of the source's time has readings, discarded ones included."""
        return self._merge_pending().totals.counts[0] * HOP_S

    def get_columns(self, start_s: float = -inf, end_s: float = inf) -> BlockColumns:
        """Return the retained readings with `start_s < time_s <= end_s`, in order of time."""
        segments = self._merge_pending().segments
        indices = [i for i in sorted(segments) if start_s - _SEGMENT_S <= i * _SEGMENT_S <= end_s]
        columns = _concatenate([segments[index] for index in indices])
        first, last = columns["time_s"].searchsorted((start_s, end_s), side="right")
        return _select(columns, slice(first, last))

    def compute_statistics(self, threshold: float, channel_count: int) -> Statistics:
        """Return the statistics of `create_result`, in a time independent of the run's length."""
        return self._merge_pending().totals.compute_statistics(threshold, channel_count)

    def create_result(self, **metadata: Any) -> Result:
        """Return the result so far. `metadata` has the fields that the readings do not give."""
        columns = self.get_columns()
        if (stride := self._contents.stride) > 1:
            note = format_thinning_note(_SEGMENT_S, _SEGMENT_S * stride)
            metadata["source_notes"] = (*metadata.get("source_notes", ()), note)
        statistics = self.compute_statistics(metadata["threshold"], metadata["channels"])
        if is_test_signal_only(columns, statistics.speech_s):
            columns = clear_speech_scores(columns)
            totals = Totals().add(columns)
            statistics = totals.compute_statistics(metadata["threshold"], metadata["channels"])
        return Result(arrays=columns, **vars(statistics), **metadata)

    def _merge_pending(self) -> _Contents:
        """Move the pending readings into the segments and the totals, and return the contents."""
        segments, pending, totals, stride, speech_index = self._contents
        if not pending:
            return self._contents
        segments, columns = segments.copy(), _concatenate(pending)
        totals = totals.add(columns)
        indices = (columns["time_s"] // _SEGMENT_S).astype(int)
        for index in dict.fromkeys(indices.tolist()):
            part = _select(columns, indices == index)
            if old := segments.get(index):
                first, last = old["time_s"].searchsorted(
                    (part["time_s"][0] - HOP_S / 2, part["time_s"][-1] + HOP_S / 2)
                )
                if last > first:
                    totals = totals.add(_select(old, slice(first, last)), sign=-1)
                before, after = _select(old, slice(first)), _select(old, slice(last, None))
                part = _concatenate([before, part, after])
            segments[index] = part
            if self._limit_s == inf:
                continue
            speech_count = np.count_nonzero(part["state"] == State.SPEECH)
            if speech_index is None and speech_count >= PARAMETERS.min_reading_count:
                speech_index = index
            if not old:
                stride *= 2 if (len(segments) - 1) * _SEGMENT_S > self._limit_s else 1
                # The previous segment is retained for summaries of the last seconds.
                retained = index, index - 1, speech_index
                segments = {i: s for i, s in segments.items() if i % stride == 0 or i in retained}
        self._contents = _Contents(segments, [], totals, stride, speech_index)
        return self._contents


def create_result(columns: BlockColumns, **metadata: Any) -> Result:
    """Return the result of `columns` alone, with `metadata` as in `ResultAccumulator`."""
    accumulator = ResultAccumulator()
    accumulator.add(columns)
    return accumulator.create_result(**metadata)


def _select(columns: BlockColumns, selection: slice | np.ndarray) -> BlockColumns:
    return {name: values[selection] for name, values in columns.items()}


def _concatenate(parts: Sequence[BlockColumns]) -> BlockColumns:
    """Join `parts`, padding "channel_il" with NaN where the channel count changed."""
    if len(parts) <= 1:
        return parts[0] if parts else convert_readings_to_columns([])
    channel_count = max(part["channel_il"].shape[1] for part in parts)
    parts = [_pad_channels(part, channel_count) for part in parts]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _pad_channels(columns: BlockColumns, channel_count: int) -> BlockColumns:
    channel_il = columns["channel_il"]
    if not (missing_count := channel_count - channel_il.shape[1]):
        return columns
    padded = np.pad(channel_il, ((0, 0), (0, missing_count)), constant_values=np.nan)
    return columns | {"channel_il": padded}
