"""Parts that libsndfile decodes: uncompressed WAV, without loading FFmpeg, and rare formats."""

import io
import struct
from collections.abc import Callable, Generator
from typing import NamedTuple

import soundfile

from ilstream.audio.decoding.byte_ranges import ByteRange
from ilstream.audio.decoding.part import Gap, Part, Samples, UndecodableError
from ilstream.audio.dsp.samples import validate_channel_count, validate_sample_rate

# By format tag and bytes per sample.
_SUBTYPES = {(1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32"}
_SUBTYPES |= {(3, 4): "FLOAT", (3, 8): "DOUBLE", (6, 1): "ALAW", (7, 1): "ULAW"}
_EXTENSIBLE_TAG = 0xFFFE
_SPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR"  # by bit of the mask
_MAX_HEADER_SIZE, _MAX_HEADER_CHUNK_COUNT = 2**26, 100  # FFmpeg gets any larger header
_FILE_READ_SIZE, _PIPE_READ_SIZE = 2**19, 2**15

type SampleTest = Callable[[ByteRange, int, str], bool]


class WavHeader(NamedTuple):
    """The fields that precede the samples. Sizes and positions are in bytes."""

    sample_rate: int
    channel_count: int
    speakers: tuple[str, ...]
    subtype: str | None  # libsndfile's name for the encoding; None if it is compressed
    frame_size: int
    data_start: int
    declared_size: int | None  # the end of the samples; None if the header has a placeholder
    riff_size: int
    byte_order: str  # in the notation of `struct`


def read_header(source: ByteRange) -> WavHeader | None:
    """Return the header of `source`, or None if it is not a WAV."""
    head = source.read_at(0, 12)
    if head[:4] not in (b"RIFF", b"RIFX", b"RF64", b"BW64") or head[8:] != b"WAVE":
        return None
    chunks, position, order = {}, 12, ">" if head.startswith(b"RIFX") else "<"
    for _ in range(_MAX_HEADER_CHUNK_COUNT):
        if position > _MAX_HEADER_SIZE or len(chunk := source.read_at(position, 8)) < 8:
            return None
        name, size = struct.unpack(f"{order}4sI", chunk)
        position += 8
        if name == b"data":
            break
        chunks[name] = source.read_at(position, min(size, 26)).ljust(26, b"\0")
        position += size + size % 2
    else:
        return None
    fields = struct.unpack(f"{order}HHI4xH6xIH", chunks.get(b"fmt ", bytes(26)))
    tag, channel_count, sample_rate, frame_size, mask, inner_tag = fields
    tag, mask = (inner_tag, mask) if tag == _EXTENSIBLE_TAG else (tag, 0)
    (riff_size,) = struct.unpack(f"{order}I", head[4:8])
    if b"ds64" in chunks:
        riff_size, size = struct.unpack_from("<QQ", chunks[b"ds64"])
    speakers = tuple(name for bit, name in enumerate(_SPEAKERS.split()) if mask >> bit & 1)
    is_placeholder = any(abs(size - limit) <= 2**16 for limit in (2**31, 2**32))
    return WavHeader(
        sample_rate=sample_rate,
        channel_count=channel_count,
        speakers=speakers if len(speakers) == channel_count else (),
        subtype=_SUBTYPES.get((tag, frame_size / channel_count)) if channel_count else None,
        frame_size=frame_size,
        data_start=position,
        declared_size=position + size if 0 < size < 2**48 and not is_placeholder else None,
        riff_size=riff_size + 8,
        byte_order=order,
    )


class WavPart(Part):
    """The samples after a header: up to its declared size, or to the end if that is stale."""

    def __init__(self, source: ByteRange, header: WavHeader, has_samples: SampleTest) -> None:
        validate_sample_rate(header.sample_rate)
        validate_channel_count(header.channel_count)
        self._source, self._header, self._has_samples = source, header, has_samples
        self._bytes_per_s = header.frame_size * header.sample_rate
        self.is_float = header.subtype in ("FLOAT", "DOUBLE")

    def _is_size_stale(self, end: int) -> bool:
        """Return whether samples continue after `end`. If not, set `consumed_size`."""
        source, header = self._source, self._header
        name, size = struct.unpack("<4sI", source.read_at(end + end % 2, 8).ljust(8))
        is_chunk = name.strip().isalnum() and end + size < header.riff_size < 2**31 - 2**16
        if not is_chunk and self._has_samples(source, end, header.byte_order):
            return True
        self.consumed_size = header.riff_size if is_chunk else end
        return False

    def measure_duration_s(self) -> float:
        end, size = self._header.declared_size, self._source.find_size()
        end = min(end, size) if end and not self._is_size_stale(end) else size
        return max(0, end - self._header.data_start) / self._bytes_per_s

    def decode(self, start_s: float = 0.0) -> Generator[Samples | Gap]:
        source, header, end = self._source, self._header, self._header.declared_size
        yield self._convert_bytes(data := b"")  # an empty file also has a format
        start_frame = start_s and min(start_s, self.measure_duration_s()) * header.sample_rate
        source.seek(header.data_start + round(start_frame) * header.frame_size)
        read_size = _FILE_READ_SIZE if source.seekable() else _PIPE_READ_SIZE
        while True:
            if end and source.tell() >= end:
                if not self._is_size_stale(end):
                    return
                end = None
            if not (chunk := source.read(min(read_size, end - source.tell() if end else 2**31))):
                break
            data += chunk
            whole_size = len(data) - len(data) % header.frame_size
            yield self._convert_bytes(data[:whole_size])
            data = data[whole_size:]
        self.missing_end_s = (end - source.tell()) / self._bytes_per_s if end else 0.0

    def _convert_bytes(self, data: bytes) -> Samples:
        header = self._header
        endian = "LITTLE" if header.byte_order == "<" else "BIG"
        layout = header.sample_rate, header.channel_count, header.subtype, endian, "RAW"
        with soundfile.SoundFile(io.BytesIO(data), "r", *layout) as file:
            array = file.read(dtype="float32", always_2d=True)
        return Samples(array, header.sample_rate, header.speakers)


class SndfilePart(Part):
    """A seekable file in a format that FFmpeg lacks or misdecodes, such as MAT5, HTK or G.721."""

    def __init__(self, source: ByteRange) -> None:
        unnamed = ByteRange(source.store, source.start)
        unnamed.name = ""  # soundfile would trust a ".raw" suffix
        try:
            self._file = soundfile.SoundFile(unnamed)
        except soundfile.LibsndfileError:
            raise UndecodableError("not audio, or too damaged to read") from None
        self.codec, self.is_float = self._file.subtype, self._file.subtype in ("FLOAT", "DOUBLE")

    def measure_duration_s(self) -> float:
        return self._file.frames / self._file.samplerate

    def decode(self, start_s: float = 0.0) -> Generator[Samples | Gap]:
        yield Gap(-start_s)  # some of these formats cannot seek
        sample_rate, frame_count = self._file.samplerate, 0
        try:
            while len(array := self._file.read(2**14, "float32", always_2d=True)):
                frame_count += len(array)
                yield Samples(array, sample_rate)
            yield Samples(array, sample_rate)
        except soundfile.LibsndfileError:
            self.missing_end_s = (self._file.frames - frame_count) / sample_rate

    def close(self) -> None:
        self._file.close()
