"""Locates lost input by comparing the count of received frames with the clock.

A block's lag is its arrival time minus its time in the stream. A loss raises the lag of every
later block, but so does a backlog, until it has drained. Late blocks are therefore held until the
two can be told apart. Every decision uses only arrival times that the callback recorded, so it
does not depend on when the blocks are read.
"""

from collections import deque
from itertools import accumulate, batched
from math import inf
from typing import NamedTuple

import numpy as np


class GapParameters(NamedTuple):
    """The tolerances of `GapLocator`."""

    max_drift: float = 0.01  # of the device's clock, relative to the computer's
    min_loss_s: float = 0.08  # a smaller excess lag is jitter
    # The lag is steady if its minima in so many consecutive windows are within the tolerance.
    steady_window_count: int = 4
    steady_window_s: float = 0.25
    steady_tolerance_s: float = 0.02
    max_hold_s: float = 3.0  # of audio
    min_backlog_s: float = 0.25  # a fall in the lag of this size shows that a backlog is draining


PARAMETERS = GapParameters()


class InputBlock(NamedTuple):
    """The frames of one PortAudio callback."""

    frames: np.ndarray
    start_frame: int  # the number of frames in all earlier callbacks
    arrival_s: float
    has_overflowed: bool  # the device reports a loss before this block


class GapLocator:
    """Appends (lost frame count, frames) pairs to `output`, with each gap at its true position."""

    def __init__(self, sample_rate: int) -> None:
        self.output: deque[tuple[int, np.ndarray]] = deque()
        self._sample_rate = sample_rate
        self._held: deque[InputBlock] = deque()
        self._base_lag_s = inf  # of a punctual block, after the losses so far
        self._lost_frame_count = 0  # never delivered by the device
        self._inferred_frame_count = 0  # the part of that which the device did not report
        self._next_frame = 0  # the end of the output, with gaps counted
        self._is_after_gap = False  # until the first punctual block after a gap

    def add_block(self, block: InputBlock) -> None:
        """Take in the next block. Blocks that the caller has dropped become a gap."""
        drift_s = PARAMETERS.max_drift * len(block.frames) / self._sample_rate
        self._base_lag_s += drift_s
        if self._get_excess_lag_s(block) < 0:
            self._handle_early_block(block, drift_s)
        if block.has_overflowed:
            self.flush()
            self._add_loss(self._get_excess_lag_s(block))
        self._held.append(block)
        if self._get_excess_lag_s(block) < PARAMETERS.min_loss_s or self._is_lag_steady():
            self._release(len(self._held))
        elif self._get_held_duration_s() > PARAMETERS.max_hold_s:
            if self._is_backlog_draining():
                self._held.popleft()  # its time is still unknown, so it becomes part of a gap
            else:
                self._release(1)

    def flush(self) -> None:
        """Output the held blocks as contiguous."""
        while self._held:
            self._emit(self._held.popleft())

    def _get_lag_s(self, block: InputBlock) -> float:
        end_frame = block.start_frame + len(block.frames) + self._lost_frame_count
        return block.arrival_s - end_frame / self._sample_rate

    def _get_excess_lag_s(self, block: InputBlock) -> float:
        return self._get_lag_s(block) - self._base_lag_s

    def _get_held_duration_s(self) -> float:
        return sum(len(block.frames) for block in self._held) / self._sample_rate

    def _handle_early_block(self, block: InputBlock, drift_s: float) -> None:
        """Lower the base lag, or retract an inferred loss whose frames have arrived after all."""
        lead_s = -self._get_excess_lag_s(block)
        if not self._inferred_frame_count:
            self._base_lag_s = self._get_lag_s(block)
        elif lead_s < PARAMETERS.min_loss_s:
            self._base_lag_s -= min(lead_s, 2 * drift_s)
        else:
            frame_count = min(round(lead_s * self._sample_rate), self._inferred_frame_count)
            self._inferred_frame_count -= frame_count
            self._lost_frame_count -= frame_count

    def _is_lag_steady(self) -> bool:
        """Return whether the device paces the callbacks again, so that no backlog remains."""
        block_s = len(self._held[-1].frames) / self._sample_rate
        window_length = max(1, round(PARAMETERS.steady_window_s / block_s))
        count = window_length * PARAMETERS.steady_window_count
        if len(self._held) < count:
            return False
        lags_s = map(self._get_lag_s, list(self._held)[-count:])
        minima_s = list(map(min, batched(lags_s, window_length, strict=True)))
        return max(minima_s) - min(minima_s) <= PARAMETERS.steady_tolerance_s

    def _is_backlog_draining(self) -> bool:
        lags_s = np.array([self._get_lag_s(block) for block in self._held])
        return bool((np.maximum.accumulate(lags_s) - lags_s).max() >= PARAMETERS.min_backlog_s)

    def _release(self, count: int) -> None:
        """Output `count` held blocks. The loss before each is the least excess lag from it on."""
        least_lagging = accumulate(
            reversed(self._held), lambda *pair: min(pair, key=self._get_lag_s)
        )
        for reference in list(least_lagging)[::-1][:count]:
            block = self._held.popleft()
            if (loss_s := self._get_excess_lag_s(reference)) >= PARAMETERS.min_loss_s:
                self._inferred_frame_count += self._add_loss(loss_s)
            # A late block next to a loss may be from either side of it, so it is dropped.
            if not self._is_after_gap or self._get_excess_lag_s(block) < PARAMETERS.min_loss_s:
                self._emit(block)

    def _add_loss(self, loss_s: float) -> int:
        frame_count = max(1, round(loss_s * self._sample_rate))
        self._lost_frame_count += frame_count
        self._is_after_gap = True
        return frame_count

    def _emit(self, block: InputBlock) -> None:
        start_frame = block.start_frame + self._lost_frame_count
        gap_frame_count = start_frame - self._next_frame
        if gap_frame_count < self._is_after_gap:  # a retracted loss has used this block's time
            self._is_after_gap = True
            return
        self.output.append((gap_frame_count, block.frames))
        self._next_frame, self._is_after_gap = start_frame + len(block.frames), False
