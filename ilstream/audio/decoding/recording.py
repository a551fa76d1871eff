"""Decoded parts as one recording, with one sample rate, one set of channels and one timeline."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import BinaryIO

import numpy as np

from ilstream.audio import notes
from ilstream.audio.decoding.byte_ranges import FileBytes
from ilstream.audio.decoding.joins import decode_parts
from ilstream.audio.decoding.part import Gap, Part, Samples, Span, SpanQueue, Truncation
from ilstream.audio.decoding.surround import get_downmix_gains
from ilstream.audio.dsp.resample import Resampler
from ilstream.audio.dsp.samples import validate_sample_rate
from ilstream.audio.reader import Audio, Block
from ilstream.errors import InputError

# A pause becomes zeros up to these limits, and beyond them a jump in time, which costs no work.
_MAX_PAUSE_S, _MAX_PAUSE_RATIO = 30, 30  # for one pause; for all, relative to the decoded audio
_MAX_GAP_S = 1e9

type Piece = Part | Samples | Gap | Truncation


class Recording(Audio):
    """Reads `pieces`, and converts them to the format of the first samples."""

    def __init__(self, name: str, pieces: Iterator[Piece], *, downmix: bool) -> None:
        super().__init__(name)
        self._downmix, leading = downmix, list[Piece]()
        self._truncated_s: dict[int, float] = {}  # by offset, since a seek can repeat one
        self._lost_count = self._furthest_frame = self._zero_count = self._decoded_count = 0
        for piece in pieces:
            leading.append(piece)
            if isinstance(piece, Part):
                self._first_part = self._part = piece
            elif isinstance(piece, Samples):
                self._set_format(piece.sample_rate, self._apply_downmix(piece).shape[1])
                break
        else:
            raise InputError("no audio in it can be decoded")
        self.video, numbers = self._part.video, self._part.track_numbers
        if len(self._part.track_descriptions) > 1:
            self.track = numbers[0] if len(numbers) == 1 else None
            self.add_note(notes.format_tracks(numbers, self._part.track_descriptions))
        self._restart(chain(leading, pieces), 0)
        for _ in leading:
            self._queue_next_piece()

    def _restart(self, pieces: Iterator[Piece], frame: int) -> None:
        self._pieces, self._position, self._spans = pieces, frame, SpanQueue()
        self._resamplers: dict[int, list[Resampler]] = {}

    def _read(self, max_frame_count: int, fill_gaps: bool) -> Block:
        arrays: list[np.ndarray] = []
        lost_count = silent_count = 0
        while max_frame_count > 0 and self._has_span(may_block=not arrays):
            is_skipped = self._spans[0].array is None and not fill_gaps
            if is_skipped and arrays:
                break
            count, array, is_lost = self._spans.pop_frames(2**63 if is_skipped else max_frame_count)
            self._count_frames(count, is_lost)
            if is_skipped:
                lost_count += count * is_lost
                silent_count += count * (not is_lost)
            else:
                arrays.append(np.zeros((count, self.channels), "f4") if array is None else array)
                max_frame_count -= count
        self._count_frames(0, is_lost=False)
        samples = np.concatenate(arrays or [np.zeros((0, self.channels), np.float32)])
        return Block(samples[:, 0] if self.channels == 1 else samples, lost_count, silent_count)

    def _count_frames(self, count: int, is_lost: bool) -> None:
        self._position += count
        self._lost_count += max(0, self._position - self._furthest_frame) * is_lost
        self._furthest_frame = max(self._furthest_frame, self._position)
        truncated_s = sum(self._truncated_s.values())
        self.total_s = self._furthest_frame / self.sample_rate + truncated_s
        self.missing_s = self._lost_count / self.sample_rate + truncated_s

    def _has_span(self, may_block: bool) -> bool:
        while not self._spans and (may_block or self.is_ready(0)):
            # `is_ready` can queue a span itself, and a further piece may be long in coming.
            if self._spans or not self._queue_next_piece():
                break
        return bool(self._spans)

    def _queue_next_piece(self) -> bool:
        """Return False at the end of the input."""
        try:
            piece = next(self._pieces, None)
        except OSError as error:
            raise InputError(f"{self.name}: cannot be read ({error.strerror or error})") from None
        if isinstance(piece, Samples):
            self._spans.push(Span(len(array := self._convert_samples(piece)), array))
            self._decoded_count += len(array)
        elif isinstance(piece, Gap):
            count = round(min(piece.duration_s, _MAX_GAP_S) * self.sample_rate)
            if count > 0 and not piece.is_lost:
                limit = _MAX_PAUSE_S * self.sample_rate
                budget = limit + _MAX_PAUSE_RATIO * self._decoded_count - self._zero_count
                shape = min(count, limit, budget), self.channels
                self._spans.push(Span(shape[0], np.broadcast_to(np.float32(0), shape)))
                count, self._zero_count = count - shape[0], self._zero_count + shape[0]
            self._spans.push(Span(count, None, piece.is_lost))
        elif isinstance(piece, Truncation):
            if piece.duration_s:
                self._truncated_s[piece.offset] = min(piece.duration_s, _MAX_GAP_S)
            for note in self._part.notes:
                self.add_note(note)
        elif piece:
            self._part = piece
        return piece is not None

    def _apply_downmix(self, samples: Samples) -> np.ndarray:
        gains = get_downmix_gains(samples.speakers, self._part.codec) if self._downmix else None
        if gains is None:
            return samples.array
        self.add_note(notes.DOWNMIXED)
        with np.errstate(invalid="ignore", over="ignore"):  # the meter flags non-finite samples
            return samples.array @ gains

    def _convert_samples(self, samples: Samples) -> np.ndarray:
        array, rate, count = self._apply_downmix(samples), samples.sample_rate, self.channels
        if (rate, array.shape[1]) == (self.sample_rate, count):
            return array
        self.add_note(notes.FORMAT_CHANGED)
        # Missing channels are repeated; extra ones are averaged in, so that no talker is dropped.
        columns = [array[:, index % array.shape[1] :: count].mean(axis=1) for index in range(count)]
        if rate not in self._resamplers:
            rates = validate_sample_rate(rate), self.sample_rate
            self._resamplers = {rate: [Resampler(*rates) for _ in columns]}
        return np.column_stack(
            list(map(Resampler.process, self._resamplers[rate], columns, strict=True))
        )


class FileAudio(Recording):
    """A seekable file."""

    def __init__(self, name: str, file: BinaryIO, *, track: int | None, downmix: bool) -> None:
        self.on_close: Callable[[], object] = lambda: None
        self._store, self._requested_track = FileBytes(file, name), track
        if not self._store.size:
            raise InputError("the file is empty")
        self._generator = decode_parts(self._store, track)
        super().__init__(name, self._generator, downmix=downmix)
        if self._first_part.is_float:
            self._detect_integer_scale()

    @cached_property
    def _durations_s(self) -> dict[int, float]:
        """The duration of each part, by its offset."""
        durations_s, offset = {}, 0
        for piece in decode_parts(self._store, self._requested_track, start_s=None):
            if isinstance(piece, Part):
                offset = piece.offset
            elif isinstance(piece, Gap):
                durations_s[offset] = min(max(piece.duration_s, 0), _MAX_GAP_S)
        return durations_s

    @property
    def frame_count(self) -> int:
        return round(sum(self._durations_s.values()) * self.sample_rate)

    def seek(self, frame: int) -> None:
        offset, start_s, remaining_s = 0, 0.0, frame / self.sample_rate
        for part_offset, duration_s in self._durations_s.items():
            if remaining_s > 0:
                offset, start_s, remaining_s = part_offset, remaining_s, remaining_s - duration_s
        self._generator.close()
        self._generator = decode_parts(self._store, self._requested_track, offset, start_s)
        self._restart(self._generator, frame)
        if frame == 0:
            self._lost_count = self._furthest_frame = 0

    def close(self) -> None:
        self._generator.close()
        self.on_close()
