"""Decoder selection, and byte accounting: what one part leaves is the next part, or is missing."""

import re
from contextlib import closing, suppress

from ilstream.audio.decoding import headers, sndfile
from ilstream.audio.decoding.byte_ranges import ByteRange, FileBytes, PipeBytes
from ilstream.audio.decoding.part import (
    LENGTH_TOLERANCE_S,
    Gap,
    Part,
    Pieces,
    Truncation,
    UndecodableError,
)
from ilstream.errors import InputError

_MISDECODED_BY_FFMPEG = ("G72", "NMS")  # telephony ADPCM, in WAV and AU files
_TAG_START = re.compile(rb"\0?(?:ID3|TAG|APETAG)")


def open_part(source: ByteRange, track: int | None = None) -> Part:
    """Return the decoder for the content of `source`."""
    header = sndfile.read_header(source)
    declared_size = header.declared_size if header else headers.read_declared_size(source)
    if source.seekable() and source.start + (declared_size or 0) <= source.store.size:
        source.searched_size = max(source.searched_size, declared_size or 0)  # no join before it
    if header and header.subtype:
        if track not in (None, 1):
            raise InputError(f"there is no track {track}: it has 1")
        return sndfile.WavPart(source, header, has_undeclared_samples)
    if source.seekable() and (header or source.read_at(0, 4) == b".snd"):
        with suppress(UndecodableError):
            if (part := sndfile.SndfilePart(source)).codec.startswith(_MISDECODED_BY_FFMPEG):
                return part
            part.close()

    from ilstream.audio.decoding.ffmpeg import open_bytes  # importing PyAV takes 28 ms

    try:
        return open_bytes(source, track, declared_size, has_undeclared_samples)
    except UndecodableError as error:
        if source.seekable() and not source.read_at(0, 3).startswith((b"ID3", b"\xff")):
            with suppress(UndecodableError):
                return sndfile.SndfilePart(source)
        raise error from None


def has_undeclared_samples(source: ByteRange, position: int, byte_order: str) -> bool:
    """Return whether samples, not tags or another file, follow a declared end at `position`."""
    if source.find_size(position + 9) < position + 9:
        return False
    is_tag = _TAG_START.match(source.read_at(position, 9))
    if is_tag or headers.skip_tags(source, position, byte_order) > position:
        return False
    with suppress(InputError):
        remainder = ByteRange(source.store, source.start + position)
        remainder.read_limit = 2**15  # bounds the delay on a pipe
        with closing(open_part(remainder)) as part:
            return not part.is_format_certain
    return True


def decode_parts(
    store: FileBytes | PipeBytes, track: int | None, offset: int = 0, start_s: float | None = 0.0
) -> Pieces:
    """Yield each part from byte `offset` on, followed by its audio and by what it lacks.

    The first part is decoded from `start_s`. If that is None, a part's audio is one silent gap.
    """
    signatures: set[bytes] = set()
    first_error: InputError | None = None
    undecoded_size, seconds_per_byte, reported_s = 0, 0.0, 0.0
    while store.read_at(offset, 1):
        source = ByteRange(store, offset, signatures)
        try:
            with closing(open_part(source, track)) as part:
                if offset and not (part.is_format_certain or part.codec in ("mp3", "aac")):
                    raise UndecodableError("not audio, or too damaged to read")
                part.offset, duration_s = offset, start_s or 0.0
                yield part
                if start_s is None:
                    yield Gap(duration_s := part.measure_duration_s(), is_lost=False)
                else:
                    for piece in part.decode(start_s):
                        duration_s += piece.duration_s
                        yield piece
        except InputError as error:
            first_error, size = first_error or error, headers.skip_tags(source)
            if not (size or seconds_per_byte or (source.signatures and source.seekable())):
                raise first_error from None
            if not size:
                size = source.find_size()
                trailer_size = headers.get_trailing_tag_size(source.read_tail(160))
                undecoded_size += max(0, size - trailer_size)
        else:
            size = part.consumed_size or source.find_size()
            seconds_per_byte = max(duration_s, 1e-9) / size
            signatures, start_s = source.signatures, start_s and 0.0
            reported_s += part.missing_end_s
            yield Truncation(part.missing_end_s, offset)
        offset += min(size, source.find_size(size))
        undecoded_size += max(0, store.first_offset - offset)
        offset = max(offset, store.first_offset)
    if not seconds_per_byte:
        raise first_error or InputError("the input is empty")
    if (unreported_s := undecoded_size * seconds_per_byte - reported_s) > LENGTH_TOLERANCE_S:
        yield Truncation(unreported_s, offset)
