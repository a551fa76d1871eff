"""A fixed-size ring buffer between one writer thread and one reader thread."""

import numpy as np


class RingBuffer:
    """The writer never blocks. After an overrun, the reader skips ahead and gets the lost count."""

    def __init__(self, capacity_frames: int, channels: int) -> None:
        self._frames = np.zeros((capacity_frames, channels), np.float32)
        # Frame counts since the start. Each has one writer, so neither needs a lock.
        self._reserved_count = 0  # by write(), before it copies
        self.written = 0  # by write(), after it has copied
        self._read_count = 0  # by read()

    @property
    def unread(self) -> int:
        """The number of frames written but not yet read."""
        return self.written - self._read_count

    def write(self, frames: np.ndarray) -> None:
        """Copy in [frames, channels], overwriting the oldest if the buffer is full."""
        capacity = len(self._frames)
        self._reserved_count = self.written + len(frames)
        frames = frames[-capacity:]
        start = (self._reserved_count - len(frames)) % capacity
        head = min(len(frames), capacity - start)
        self._frames[start : start + head] = frames[:head]
        self._frames[: len(frames) - head] = frames[head:]
        self.written = self._reserved_count

    def read(self, max_frames: int | None = None) -> tuple[np.ndarray, int]:
        """Return a copy of the unread frames, and the number lost immediately before them."""
        capacity, first, end = len(self._frames), self._read_count, self.written
        start = first if end - first <= capacity else end - capacity // 4
        if max_frames is not None:
            end = min(end, start + max_frames)
        head = self._frames[start % capacity :][: end - start]
        frames = np.concatenate((head, self._frames[: end - start - len(head)]))
        # The writer may have overwritten the oldest frames during the copy.
        overwritten_count = min(max(0, self._reserved_count - capacity - start), len(frames))
        self._read_count = end
        return frames[overwritten_count:], start + overwritten_count - first
