"""The interface of a live run's input: a microphone, a stream or a replay."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ilstream.audio.sources.added_noise import AddedImpairment


class Chunk(NamedTuple):
    """The next frames of a source; possibly none."""

    frames: np.ndarray  # float32, [frames] or [frames, channels]
    lost_frames: int = 0  # missing just before `frames`
    # After a seek: the index of the first frame. `frames` precede the target, and are not played.
    jump_to_frame: int | None = None
    silent_frames: int = 0  # of a long pause just before `frames`


class Source(ABC):
    """Audio that arrives at its own pace. The defaults suit a real-time source."""

    name: str
    sample_rate: int
    channels: int
    activity = "Listening to"
    silence_hint = "the input is silent"  # shown when there is no signal
    # Whether its time advances while it is not read. If not, it starts at 0 and can seek.
    is_real_time = True
    has_ended = False
    path: str | None = None  # the file that it reads
    additions: tuple[AddedImpairment, ...] = ()  # impairments added on purpose

    @abstractmethod
    def open(self) -> None:
        """Start delivering audio."""

    @abstractmethod
    def read(self, requested_frame_count: int) -> Chunk:
        """Return the frames that are due, blocking for at most a fraction of a second."""

    @abstractmethod
    def close(self) -> None:
        """Stop delivering audio, and release the input."""

    @abstractmethod
    def reopen(self) -> Source:
        """Return a new source for the same input, after this one was closed or lost."""

    def is_continuation_of(self, earlier: Source) -> bool:
        """Return whether its readings belong on the timeline of `earlier`."""
        return self.is_real_time and earlier.is_real_time

    def include_channel(self, channel: int) -> Source | None:
        """Return an unopened source that includes `channel`, or None if that is impossible."""
        return self if channel <= self.channels else None

    def rescan_devices(self) -> bool:
        """Refresh the device list and continue; return False if that requires `reopen`."""
        return False

    def load_full_scale_db_spl(self) -> float | None:
        """Return its stored calibration, if any."""
        return None

    def read_preview(self, duration_s: int) -> Iterator[np.ndarray]:
        """Yield up to `duration_s` of its start, if that can be read in advance."""
        return iter(())

    def get_notes(self, metered_s: float) -> list[str]:
        """Return the notes for a result that covers `metered_s` of it."""
        return []

    def get_result_metadata(self) -> dict[str, Any]:
        """Return the fields of a `Result` that describe it."""
        return {}

    def pop_faults(self) -> list[str]:
        """Return a message for each recoverable fault since the last call. Any thread may call."""
        return []

    def play(self, samples: np.ndarray) -> None:  # noqa: B027 (most sources have no playback)
        """Play `samples`, the mono signal that the meter took from the last chunk."""

    def repeat_if_paused(self) -> None:  # noqa: B027 (most sources cannot pause)
        """Deliver the audio before a pause again, so that changed options show at once."""
