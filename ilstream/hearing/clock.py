"""Splits a stream at block boundaries, for any chunk sizes, and tracks time through gaps."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ilstream.audio.dsp.repair import replace_bad_samples
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.hearing.front_end import BLOCK_SAMPLES, HOP_SAMPLES

_MAX_BATCH_S = 4  # the size in which files are read; small enough for the CPU cache
_MAX_FILLED_GAP_S = 10


def get_block_end_frame(block: int, sample_rate: int) -> int:
    """Return the number of input frames that complete the zero-based `block`."""
    return -(-(BLOCK_SAMPLES + block * HOP_SAMPLES) * sample_rate // SAMPLE_RATE_HZ)


class Batch(NamedTuple):
    """The new input samples of consecutive blocks, with invalid samples set to 0."""

    first_block: int
    samples: np.ndarray  # [channels, frames]
    edges: list[int]  # block n's new samples (its hop) are samples[:, edges[n] : edges[n + 1]]
    time_s: list[float]  # the end of each block
    lost_share: list[float]  # the fraction of each block that is in a gap
    repaired: list[list[bool]]  # [channels, blocks]: whether the hop had invalid samples

    @property
    def end_block(self) -> int:
        """The index after the last block."""
        return self.first_block + len(self.time_s)

    def select_blocks(self, first_block: int, end_block: int) -> Batch:
        """Return the blocks in [first_block, end_block). The range must include at least one."""
        first_block = max(first_block, self.first_block)
        blocks = slice(first_block - self.first_block, end_block - self.first_block)
        edges = self.edges[blocks.start : blocks.stop + 1]
        return Batch(
            first_block,
            self.samples[:, edges[0] : edges[-1]],
            [edge - edges[0] for edge in edges],
            self.time_s[blocks],
            self.lost_share[blocks],
            [channel[blocks] for channel in self.repaired],
        )


class BlockClock:
    """Emits each block's samples as soon as its last sample arrives."""

    def __init__(self, sample_rate: int, start_s: float = 0.0) -> None:
        self._sample_rate = sample_rate
        self._offset_s = start_s  # plus the parts of long gaps that were not filled
        self._channel_count = 1
        self._pending_bytes = bytearray()  # the float32 frames since the last block ended
        self._queued_chunks: deque[np.ndarray] = deque()  # the later frames, not yet copied
        self._block_count = 0
        self._received_frames = self._emitted_frames = 0
        self._block_frames = self._next_end_frame = get_block_end_frame(0, sample_rate)
        self._gaps: list[tuple[int, int]] = []

    @property
    def time_s(self) -> float:
        """The time at the end of the input received."""
        return self._offset_s + self._received_frames / self._sample_rate

    @property
    def missing_frames(self) -> int:
        """The number of frames needed to complete the next block."""
        return max(1, self._next_end_frame - self._received_frames)

    def process(self, frames: np.ndarray) -> Iterable[Batch]:
        """Return the batches that float32 [frames] or [frames, channels] completes.

        `frames` must not be modified until the last batch has been consumed.
        """
        channel_count = frames.shape[1] if frames.ndim == 2 else 1
        if channel_count != self._channel_count and len(frames):
            self._broadcast_first_channel(channel_count)
        self._received_frames += len(frames)
        if self._received_frames < self._next_end_frame and not self._queued_chunks:
            self._pending_bytes += frames.tobytes()
            return ()
        if len(frames):
            self._queued_chunks.append(frames)
        return self._emit_batches()

    def skip(self, frame_count: int, *, is_lost: bool = True) -> None:
        """Insert up to 10 s of silence (1 s unless `is_lost`), and add the rest to the time."""
        jump_s = max(0, frame_count // self._sample_rate - _MAX_FILLED_GAP_S * is_lost)
        filled_frames = frame_count - jump_s * self._sample_rate
        self._offset_s += jump_s
        if filled_frames > 0 and is_lost:
            affected_frames = self._block_frames if jump_s else 0  # their time is after the jump
            self._gaps.append(
                (self._received_frames - affected_frames, self._received_frames + filled_frames)
            )
        if filled_frames > 0:
            self._queued_chunks.append(
                np.broadcast_to(np.float32(0), (filled_frames, self._channel_count))
            )
            self._received_frames += filled_frames

    def _broadcast_first_channel(self, channel_count: int) -> None:
        """Give the buffered frames `channel_count` copies of their first channel."""
        first = np.frombuffer(self._pending_bytes, np.float32)[:: self._channel_count]
        self._pending_bytes = bytearray(first.repeat(channel_count))
        self._channel_count = channel_count
        first_channels = [
            part[:, :1] if part.ndim == 2 else part[:, None] for part in self._queued_chunks
        ]
        self._queued_chunks = deque(
            np.broadcast_to(part, (len(part), channel_count)) for part in first_channels
        )

    def _emit_batches(self) -> Iterator[Batch]:
        max_batch_frames = _MAX_BATCH_S * self._sample_rate
        while self._queued_chunks:
            frames = self._queued_chunks[0]
            self._pending_bytes += frames[:max_batch_frames].tobytes()
            if len(frames) > max_batch_frames:
                self._queued_chunks[0] = frames[max_batch_frames:]
            else:
                self._queued_chunks.popleft()
            end = self._emitted_frames + len(self._pending_bytes) // (4 * self._channel_count)
            if end >= self._next_end_frame:
                yield self._create_batch(end)

    def _create_batch(self, end: int) -> Batch:
        first, start, next_end = self._block_count, self._emitted_frames, self._next_end_frame
        block, edges, time_s = first, [0], []
        while next_end <= end:
            edges.append(next_end - start)
            time_s.append((BLOCK_SAMPLES + block * HOP_SAMPLES) / SAMPLE_RATE_HZ + self._offset_s)
            block += 1
            next_end = get_block_end_frame(block, self._sample_rate)
        lost_share = [0.0] * len(time_s)
        if self._gaps:
            lost_share = [self._compute_lost_share(start + edge) for edge in edges[1:]]
        samples, repaired = self._read_hops(edges)
        # No call separates these two lines, so Ctrl-C cannot desynchronize samples and time.
        self._pending_bytes = self._pending_bytes[samples.nbytes :]
        self._block_count = block
        self._emitted_frames = start + edges[-1]
        self._next_end_frame = next_end
        return Batch(first, samples, edges, time_s, lost_share, repaired)

    def _read_hops(self, edges: list[int]) -> tuple[np.ndarray, list[list[bool]]]:
        """Return the samples to `edges[-1]`, [channels, frames], and which hops were repaired."""
        strides = 4, 4 * self._channel_count
        raw: np.ndarray = np.ndarray(
            (self._channel_count, edges[-1]), np.float32, self._pending_bytes, 0, strides
        )
        samples = raw.copy()
        if replace_bad_samples(samples.reshape(-1)):
            return samples, np.logical_or.reduceat(samples != raw, edges[:-1], axis=1).tolist()
        return samples, [[False] * (len(edges) - 1)] * self._channel_count

    def _compute_lost_share(self, end: int) -> float:
        start = end - self._block_frames
        self._gaps = [gap for gap in self._gaps if gap[1] > start]
        lost = sum(max(0, min(last, end) - max(first, start)) for first, last in self._gaps)
        return lost / self._block_frames
