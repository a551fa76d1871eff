"""Scores each distinct channel once, so that silent, identical and inverted ones cost nothing."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from ilstream.hearing.clock import Batch
from ilstream.pipeline.rows import ChannelResults

ChannelScorer = Callable[[Batch, int], ChannelResults]  # takes one channel's batches, in order

_PREROLL_BLOCK_COUNT = 50


class ChannelDeduplicator:
    """A channel gets its own scorer at the first block in which it is neither silent nor a copy.

    That scorer first processes the last 5 s, so its readings match those of a continuous run.
    Channels count from 0 here.
    """

    def __init__(self) -> None:
        self._recent_batches: deque[Batch] = deque()
        self._channel_count = 0

    def restart(
        self, create_scorer: Callable[[], ChannelScorer], fixed_channel: int | None
    ) -> None:
        """Continue with scorers from `create_scorer`, for all channels or `fixed_channel` alone."""
        self._create_scorer, self._fixed_channel = create_scorer, fixed_channel
        self._scorers: dict[int, ChannelScorer] = {}
        # For each channel that has no scorer: the one that it copies, times 1, -1 or 0.
        self._copies: dict[int, tuple[int, int]] = {}

    def process(self, batch: Batch) -> Iterator[dict[int, ChannelResults]]:
        """Yield the results of every active channel, for each run of blocks with the same groups.

        A copy shares its original's results. While all are silent, channel 0 represents them.
        """
        if len(batch.samples) != self._channel_count:
            self._channel_count = len(batch.samples)
            self._recent_batches.clear()
            self.restart(self._create_scorer, self._fixed_channel)
        if self._fixed_channel is None and not (self._scorers or self._copies):
            self._copies = {channel: (channel, 0) for channel in range(self._channel_count)}
        while (block := self._find_first_difference(batch)) is not None:
            if block > batch.first_block:
                yield self._score_channels(batch.select_blocks(0, block))
                batch = batch.select_blocks(block, batch.end_block)
            self._regroup_channels(batch)
        yield self._score_channels(batch)

    def _score_channels(self, batch: Batch) -> dict[int, ChannelResults]:
        if not self._scorers:
            first = self._fixed_channel or 0
            self._scorers[first] = self._create_prerolled_scorer(first, batch.first_block)
        results = {channel: scorer(batch, channel) for channel, scorer in self._scorers.items()}
        for channel, (original, factor) in self._copies.items():
            if factor:
                results[channel] = results[original]
        self._recent_batches.append(batch)
        while self._recent_batches[0].end_block <= batch.end_block - _PREROLL_BLOCK_COUNT:
            self._recent_batches.popleft()
        return results

    def _find_first_difference(self, batch: Batch) -> int | None:
        """Return the first block in which a channel stops being a copy, if there is one."""
        frame_indices = []
        for channel, (original, factor) in self._copies.items():
            samples = batch.samples[original]
            differs = batch.samples[channel] != (samples if factor > 0 else factor and -samples)
            if differs.any():
                frame_indices.append(int(differs.argmax()))
        if not frame_indices:
            return None
        return batch.first_block + bisect_right(batch.edges, min(frame_indices)) - 1

    def _regroup_channels(self, batch: Batch) -> None:
        """Group the channels by the first block. Channels that have differed stay separate."""
        originals: dict[tuple[int | None, bytes], tuple[int, int]] = {}
        copies, self._copies = self._copies, {}
        # The scorer of channel 0 has processed only silence, so the first active channel reuses it.
        unused_scorer = self._scorers.pop(0, None) if 0 in copies else None
        for channel, hop in enumerate(batch.samples[:, : batch.edges[1]]):
            original, factor = copies.get(channel, (channel, 1))
            sign = int(np.sign(hop[(hop != 0).argmax()]))
            if not (factor or sign):
                self._copies[channel] = (channel, 0)
                continue
            key = (original if factor else None, (sign * hop + 0).tobytes())  # + 0 turns -0 to 0
            original, original_sign = originals.setdefault(key, (channel, sign))
            if original != channel:
                self._copies[channel] = (original, sign * original_sign or 1)
            elif channel not in self._scorers:
                self._scorers[channel] = unused_scorer or self._create_prerolled_scorer(
                    channel, batch.first_block
                )
                unused_scorer = None

    def _create_prerolled_scorer(self, channel: int, block: int) -> ChannelScorer:
        scorer = self._create_scorer()
        for batch in self._recent_batches:
            scorer(batch.select_blocks(block - _PREROLL_BLOCK_COUNT, block), channel)
        return scorer
