"""The interface of an open recording."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from ilstream.audio import notes
from ilstream.audio.dsp.samples import (
    infer_full_scale,
    validate_channel_count,
    validate_sample_rate,
)
from ilstream.errors import InputError

_BLOCK_S = 4
_MAX_BLOCK_SAMPLE_COUNT = 2**22
_EXCERPT_COUNT, _EXCERPT_S = 8, 1
_MAX_FILLED_GAP_S = 3600


class Block(NamedTuple):
    """Consecutive samples, and the time without samples that precedes them."""

    samples: np.ndarray
    lost_frames: int = 0
    silent_frames: int = 0  # of a pause too long to be delivered as zeros


class Video(NamedTuple):
    """The video stream that a recording belongs to."""

    frame_rate: Fraction  # such as 30000/1001
    start_timecode: str | None  # "01:00:00:00", with ";" before the frames if it is drop-frame


class Audio(ABC):
    """An open recording. Samples are float32, [frames] if mono and else [frames, channels]."""

    is_pipe = False  # a pipe or a stream is read once, and cannot seek
    track: int | None = None  # from 1, if one of several is read
    video: Video | None = None
    missing_s = 0.0  # what could not be read so far: gaps, and a truncated end
    total_s = 0.0  # `missing_s` plus what was read
    is_incomplete = False  # whether a transfer was interrupted and could not be resumed

    def __init__(self, name: str) -> None:
        self.name = name  # the path as given, a redacted URL, or ""
        self._notes: list[str] = []
        self._gain = 1.0

    def _set_format(self, sample_rate: Any, channels: int) -> None:
        self.sample_rate = validate_sample_rate(sample_rate)
        self.channels = validate_channel_count(channels)

    @property
    def frame_count(self) -> int | None:
        """The length, or None for a pipe. Measuring it may take a pass through the file."""
        return None

    def seek(self, frame: int) -> None:
        """Make the next block start at `frame`."""
        raise InputError("a pipe cannot seek")

    @abstractmethod
    def _read(self, max_frame_count: int, fill_gaps: bool) -> Block: ...

    def is_ready(self, timeout_s: float) -> bool:
        """Return whether a read will not block, after waiting up to `timeout_s` for that."""
        return True

    def read_block(self, max_frame_count: int | None = None, *, fill_gaps: bool = False) -> Block:
        """Return up to `max_frame_count` frames: those that a pipe has ready; none at the end."""
        if max_frame_count is None:
            max_frame_count = min(
                _BLOCK_S * self.sample_rate, _MAX_BLOCK_SAMPLE_COUNT // self.channels
            )
        block = self._read(max_frame_count, fill_gaps)
        if self._gain == 1:
            return block
        with np.errstate(invalid="ignore"):  # the meter flags non-finite samples
            return block._replace(samples=block.samples * np.float32(self._gain))

    def read(self, max_frame_count: int | None = None) -> np.ndarray:
        """Return the samples of `read_block`, with zeros in the gaps."""
        return self.read_block(max_frame_count, fill_gaps=True).samples

    def iter_blocks_with_gaps(self, max_frame_count: int | None = None) -> Iterator[Block]:
        """Yield the rest of the recording, each block with the gap before it."""
        while len((block := self.read_block(max_frame_count)).samples):
            yield block

    def iter_blocks(self, max_frame_count: int | None = None) -> Iterator[np.ndarray]:
        """Yield the rest of the recording, with zeros in the gaps."""
        for samples, *gap_counts in self.iter_blocks_with_gaps(max_frame_count):
            gap_count, step = sum(gap_counts), max_frame_count or self.sample_rate
            if gap_count > _MAX_FILLED_GAP_S * self.sample_rate:
                gap_s = gap_count / self.sample_rate
                raise InputError(
                    f"{self.name}: it has a gap of {gap_s:.0f} s, "
                    f"and at most {_MAX_FILLED_GAP_S} s can be filled with silence"
                )
            for start in range(0, gap_count, step):
                yield np.zeros((min(step, gap_count - start), *samples.shape[1:]), np.float32)
            yield samples

    @property
    def missing_share(self) -> float:
        """`missing_s` as a share of `total_s`, from 0 to 1."""
        return self.missing_s and self.missing_s / self.total_s

    def get_result_metadata(self) -> dict[str, Any]:
        """Return the fields of a `Result` that describe the recording, except its notes."""
        names = ("track", "video", "missing_s", "missing_share")
        return {name: getattr(self, name) for name in names} | {"incomplete": self.is_incomplete}

    @property
    def notes(self) -> list[str]:
        """The irregularities found so far, as sentences for the user."""
        if not self.missing_s:
            return list(self._notes)
        return [notes.format_missing(self.missing_s, self.missing_share), *self._notes]

    def add_note(self, text: str) -> None:
        """Append `text` to `notes`, unless it is there."""
        if text not in self._notes:
            self._notes.append(text)

    def _detect_integer_scale(self) -> None:
        """Scale down floats that hold integer values, so that level and clipping are right."""
        frame_count, length = self.frame_count or 0, _EXCERPT_S * self.sample_rate
        full_scale = 1.0
        for start in range(0, frame_count, max(length, frame_count // _EXCERPT_COUNT + 1)):
            self.seek(start)
            full_scale = max(full_scale, infer_full_scale(self.read(length)))
        self.seek(0)
        if full_scale != 1:
            self._gain = 1 / full_scale
            self.add_note(notes.INTEGER_SCALE)

    def close(self) -> None:  # noqa: B027 (an array has nothing to close)
        """Release the input."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
