"""Random access to a file or a pipe, and the byte range of one of the files concatenated in it."""

import io
import re
from collections.abc import Callable
from typing import BinaryIO

_READ_SIZE, _PIPE_HISTORY_SIZE, _MAX_PACKET_SIZE = 2**20, 2**23, 2**14
_SIGNATURE_SIZE = 32  # upper bound
_OGG_HEADERS_SIZE = 512  # the first pages of simultaneous Ogg tracks are adjacent
_ID3 = rb"ID3[\x02-\x04]\0[\0\x10\x40\x80][\0-\x7f]{4}"
_FIXED_HEADERS = b"RIF", b"RF64", b"riff", b"FORM", b"caff", b"FLV", b"TTA1", b"Crea", b"0&\xb2u"
# For formats whose first 12 bytes vary between files, or recur within one file.
_SIGNATURES = {
    (b"ID3", b"\xff"): _ID3,
    (b"\0\0\0",): rb"\0\0\0[\x10-\xff]ftyp[\w ]{4}",
    (b"fLaC",): rb"fLaC[\0\x80]\0\0\x22",
    (b"OggS",): rb"OggS\0\x02\0{4}",
    (b"#!AMR",): rb"#!AMR(?:-WB)?\n",
    (b"wvpk",): rb"wvpk....[\x02-\x10]\x04\0.{5}\0{4}.{5}[\x08-\x0f\x18-\x1f]",  # sample index 0
    (b"\x1aE\xdf\xa3",): rb"\x1aE\xdf\xa3.{1,8}B\x86\x81\x01",  # Matroska
}
_ANY_HEADER = re.compile(b"|".join([*_SIGNATURES.values(), rb"RIFF....WAVE"]), re.DOTALL)


def _derive_signatures(head: bytes) -> set[bytes]:
    """Return the pattern, if any, that matches the start of another file in the same format."""
    if patterns := {pattern for magic, pattern in _SIGNATURES.items() if head.startswith(magic)}:
        return patterns
    if head.startswith(_FIXED_HEADERS):  # a magic number, four bytes that vary, and a subtype
        return {re.escape(head[:4]) + b"...." + re.escape(head[8:11])}
    return set()


class FileBytes:
    """A seekable file from its position, or from its start if it is positioned at its end."""

    first_offset = 0

    def __init__(self, file: BinaryIO, name: str = "") -> None:
        start, end = file.tell(), file.seek(0, io.SEEK_END)
        self._file, self._start, self.name = file, start if start < end else 0, name
        self.size = end - self._start

    def read_at(self, offset: int, size: int, max_size: int = 0) -> bytes:
        """Return `size` bytes (fewer at the end), or up to `max_size` if they need no waiting."""
        self._file.seek(self._start + min(offset, self.size))
        return self._file.read(max(0, min(max(size, max_size), self.size - offset)))


class PipeBytes:
    """Sequential input from `fetch`, which returns b"" at the end. Recent bytes stay readable."""

    def __init__(self, fetch: Callable[[], bytes], name: str = "") -> None:
        self._fetch, self.name = fetch, name
        self._buffer, self._has_ended = bytearray(), False
        self.first_offset = self.size = 0  # of the retained bytes, and of all those received

    def read_at(self, offset: int, size: int, max_size: int = 0) -> bytes:
        """See `FileBytes.read_at`."""
        while self.size < offset + size and not self._has_ended:
            if len(self._buffer) > 2 * _PIPE_HISTORY_SIZE:
                del self._buffer[:-_PIPE_HISTORY_SIZE]
            self._buffer += (data := self._fetch())
            self.size, self._has_ended = self.size + len(data), not data
            self.first_offset = self.size - len(self._buffer)
        start = offset - self.first_offset
        return bytes(self._buffer[start : start + max(size, max_size)]) if start >= 0 else b""


class ByteRange:
    """A file object for the bytes from `start` up to the next signature of a concatenated file."""

    def __init__(
        self, store: FileBytes | PipeBytes, start: int = 0, signatures: set[bytes] | None = None
    ) -> None:
        self.store, self.start, self._position = store, start, 0
        self.name = "" if start else store.name  # FFmpeg uses the suffix for ambiguous content
        self.read_limit: int | None = None  # `read` reports the end of the file at this position
        head = self.read_at(0, _SIGNATURE_SIZE)
        self.signatures = _derive_signatures(head)
        patterns = self.signatures | (signatures or set())
        self._pattern = re.compile(b"|".join(patterns) or b"(?!)", re.DOTALL)
        self.searched_size = _OGG_HEADERS_SIZE if head.startswith(b"OggS\0\2") else 1
        self._size = store.size - start if self.seekable() and not patterns else None

    def seekable(self) -> bool:
        """Return whether a decoder may seek."""
        return isinstance(self.store, FileBytes)

    def read_at(self, position: int, size: int) -> bytes:
        """Return `size` bytes at `position`, even beyond the end of this range."""
        return self.store.read_at(self.start + position, size)

    def find_size(self, limit: int = 2**63) -> int:
        """Search at least `limit` bytes for the end; return the size known to be in this range."""
        while self._size is None and self.searched_size < limit:
            data = self.store.read_at(self.start + self.searched_size, _SIGNATURE_SIZE, _READ_SIZE)
            if match := self._pattern.search(data):
                self._size = self.searched_size + match.start()
            elif len(data) < _SIGNATURE_SIZE:
                self._size = self.store.size - self.start
            else:
                self.searched_size += len(data) - _SIGNATURE_SIZE + 1
        return self.searched_size if self._size is None else self._size

    def find_next_header(self, position: int) -> int:
        """Return `position`, or that of a header of any format within one packet after it."""
        match = _ANY_HEADER.search(self.read_at(position, _MAX_PACKET_SIZE))
        return position + (match.start() if match else 0)

    def read_tail(self, size: int) -> bytes:
        """Return the last `size` bytes."""
        end = self.find_size()
        return self.read_at(max(0, end - size), min(end, size))

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes. A pipe blocks only for the first."""
        end = self.find_size(self._position + (size if self.seekable() else 1))
        size = min(size, min(end, self.read_limit or end) - self._position)
        data = self.read_at(self._position, size) if size > 0 else b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Set the position, unless it would be negative (a placeholder size can overflow)."""
        position = offset + (self.find_size() if whence == io.SEEK_END else whence * self._position)
        self._position = position if position >= 0 else self._position
        return self._position

    def tell(self) -> int:
        """Return the position."""
        return self._position
