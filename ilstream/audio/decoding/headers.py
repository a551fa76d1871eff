"""Sizes and lengths that headers and tags declare, and that FFmpeg does not expose."""

import re
import struct
from collections.abc import Iterator
from itertools import pairwise

from ilstream.audio.decoding.byte_ranges import ByteRange

_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c0")
_MIN_PLACEHOLDER_SIZE = 0x7F00_0000  # SoX writes this size to a piped AIFF
_MAX_TAG_SIZE = 2**24
_XING = re.compile(rb"\xff[\xe0-\xff].{11,36}?(?:Xing|Info)\0\0\0[\x01-\x0f](....)", re.DOTALL)
_CHUNK = re.compile(rb"\0?[A-Za-z_][\w ]{3}(....)", re.DOTALL)  # after an optional pad byte


def iter_mp4_boxes(source: ByteRange) -> Iterator[tuple[bytes, int]]:
    """Yield the type and end position of each top-level box of an MP4."""
    end = 0
    while len(head := source.read_at(end, 16)) >= 8:
        size, box_type, large_size = struct.unpack(">I4sQ", head.ljust(16))
        size = large_size if size == 1 else size
        if size < 8 or not re.fullmatch(rb"[\w ]{4}", box_type) or (end and box_type == b"ftyp"):
            return
        yield box_type, (end := end + size)


def read_declared_size(source: ByteRange) -> int | None:
    """Return the file size in a RIFF, AIFF, Wave64, ASF, Matroska, CAF or seekable MP4 header."""
    head, size = source.read_at(0, 24), 0
    if head.startswith((b"RIFF", b"FORM")):
        while not size or head[8:12] == b"AVIX":  # an AVI has one chunk per gigabyte
            chunk_size = int.from_bytes(head[4:8], "little" if head.startswith(b"R") else "big")
            if not 36 < chunk_size < _MIN_PLACEHOLDER_SIZE:
                return None
            size += 8 + chunk_size
            head = source.read_at(size, 12) if source.seekable() else b""
    elif head.startswith(b"riff"):
        size = int.from_bytes(head[16:], "little")
    elif head.startswith(b"0&\xb2u"):
        header = source.read_at(0, min(int.from_bytes(head[16:], "little"), 2**22))
        size = int.from_bytes(header.partition(_ASF_PROPERTIES)[2][28:36], "little")
    elif head.startswith(b"\x1aE\xdf\xa3"):  # muxers write the segment size in 8 bytes
        before, marker, after = source.read_at(0, 128).partition(b"\x18S\x80g\x01")
        size = len(before) + 12 + int.from_bytes(after[:7]) if marker else 0
    elif head.startswith(b"caff"):
        size, chunk = 8, b""
        while chunk[:4] != b"data" and size < 2**20 and (chunk := source.read_at(size, 12)):
            size += 12 + int.from_bytes(chunk[4:])
    elif head[4:8] == b"ftyp" and source.seekable():
        size = max((end for _, end in iter_mp4_boxes(source)), default=0)
    return size if 64 < size < 2**48 else None


def get_id3_size(head: bytes) -> int:
    """Return the size of the ID3v2 tag at the start of `head`, or 0."""
    if not head.startswith(b"ID3"):
        return 0
    return 10 + sum((byte & 127) << (21 - 7 * index) for index, byte in enumerate(head[6:10]))


def skip_tags(source: ByteRange, position: int = 0, byte_order: str = "<") -> int:
    """Return the position after the ID3v2 tags and metadata chunks that start at `position`."""
    while True:
        size = get_id3_size(head := source.read_at(position, 10))
        if not size and (chunk := _CHUNK.match(head)):
            size = chunk.end() + struct.unpack(f"{byte_order}I", chunk[1])[0]
        if not 0 < size <= _MAX_TAG_SIZE or position >= source.find_size(position + 1):
            return position
        position += size


def get_trailing_tag_size(tail: bytes) -> int:
    """Return the total size of the APE, Lyrics3 and ID3v1 tags that end with `tail`."""
    size = 128 * tail[-128:].startswith(b"TAG")
    footer = tail[: len(tail) - size][-32:]
    if footer.startswith(b"APETAGEX"):
        return size + 32 + int.from_bytes(footer[12:16], "little")
    lyrics = re.search(rb"(\d{6})LYRICS200$", footer)
    return size + (15 + int(lyrics[1]) if lyrics else 0)


def get_mp3_frame_count(first_frame: bytes) -> int:
    """Return the count in a Xing header, which FFmpeg uses only for seekable input; or 0."""
    return int.from_bytes(match[1]) if (match := _XING.match(first_frame)) else 0


def get_unfinished_ogg_granule(tail: bytes) -> int | None:
    """Return the last page's end sample, or None if that page is whole and ends the stream."""
    page = tail[tail.rfind(b"OggS\0") :].ljust(27, b"\0")
    body_start = 27 + page[26]
    is_finished = page[5] & 4 and len(page) >= body_start + sum(page[27:body_start])
    return None if is_finished else int.from_bytes(page[6:14], "little", signed=True)


def has_sequence_gap(data: bytes) -> bool:
    """Return whether the first track in these Ogg pages or MPEG-TS packets skips a number."""
    if data.startswith(b"OggS"):
        pattern = b"OggS.{10}" + re.escape(data[14:18]) + b"(.)"  # serial and sequence number
        numbers, modulus = b"".join(re.findall(pattern, data, re.DOTALL)), 256
    else:
        start, size = (0, 188) if data[:189:188] == b"GG" else (4, 192)  # M2TS has a prefix
        heads = [data[index : index + 4].ljust(4) for index in range(start, len(data), size)]
        if any(head[0] != 0x47 for head in heads):
            return True
        ids = [(head[1] & 31, head[2]) for head in heads]
        numbers = bytes(head[3] for head, id_ in zip(heads, ids, strict=True) if id_ == ids[0])
        modulus = 16
    return any((later - earlier) % modulus > 1 for earlier, later in pairwise(numbers))
