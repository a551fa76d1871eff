"""The decoder interface. An input is one part, or several concatenated files."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ilstream.audio.reader import Video
from ilstream.errors import InputError

LENGTH_TOLERANCE_S = 0.3  # declared lengths include the encoder's padding


class UndecodableError(InputError):
    """No decoder accepts the bytes."""


class Samples(NamedTuple):
    """Decoded audio in the format of its file."""

    array: np.ndarray  # float32, [frames, channels]
    sample_rate: int
    speakers: tuple[str, ...] = ()  # FFmpeg's name for each channel, if the file declares them

    @property
    def duration_s(self) -> float:
        return len(self.array) / self.sample_rate


class Gap(NamedTuple):
    """Time without samples: lost, or a pause. A negative duration discards what follows."""

    duration_s: float
    is_lost: bool = True


class Truncation(NamedTuple):
    """Missing audio that occupies no time, such as a cut end. `offset` identifies it."""

    duration_s: float
    offset: int


type Pieces = Generator[Part | Samples | Gap | Truncation]


class Part(ABC):
    """A header and the audio that it describes. Call `decode` or `measure_duration_s`, once."""

    offset = 0  # in the input
    is_format_certain = True
    is_float = False  # floats may be on an integer scale
    codec = "pcm"
    track_numbers: tuple[int, ...] = (1,)  # those decoded, from 1
    track_descriptions: tuple[str, ...] = ("",)
    video: Video | None = None
    first_timestamp_s: float | None = None  # None if the container has no time stamps
    notes: tuple[str, ...] = ()
    # Valid at the end of the part:
    last_timestamp_s = 0.0
    consumed_size: int | None = None  # in bytes; None is the whole range
    missing_end_s = 0.0

    @abstractmethod
    def decode(self, start_s: float = 0.0) -> Generator[Samples | Gap]:
        """Yield the audio from `start_s` on."""

    @abstractmethod
    def measure_duration_s(self) -> float:
        """Return the duration of a part of a seekable file."""

    def close(self) -> None:  # noqa: B027 (optional)
        """Release the decoder, but not its input."""


class Span(NamedTuple):
    """Samples, or a gap if `array` is None."""

    frame_count: int
    array: np.ndarray | None = None
    is_lost: bool = False


class SpanQueue(deque[Span]):
    """A FIFO of spans. A span with a negative `frame_count` discards that many later frames."""

    discard_count = 0

    def push(self, span: Span) -> None:
        """Append `span`, less the frames that are still to be discarded."""
        discarded_count = min(self.discard_count, span.frame_count)
        self.discard_count -= discarded_count
        if count := span.frame_count - discarded_count:
            self.append(Span(count, None if span.array is None else span.array[-count:], span[2]))

    def pop_frames(self, max_count: int) -> Span:
        """Remove and return up to `max_count` frames of the first span."""
        count, array, is_lost = self.popleft()
        if count > max_count:
            rest = None if array is None else array[max_count:]
            self.appendleft(Span(count - max_count, rest, is_lost))
        return Span(min(count, max_count), None if array is None else array[:max_count], is_lost)
