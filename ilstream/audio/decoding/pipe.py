"""Recordings that are decoded once, as they arrive."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from ilstream.audio.decoding.byte_ranges import ByteRange, FileBytes, PipeBytes
from ilstream.audio.decoding.headers import iter_mp4_boxes
from ilstream.audio.decoding.joins import decode_parts
from ilstream.audio.decoding.part import Pieces
from ilstream.audio.decoding.recording import Piece, Recording
from ilstream.errors import InputError

_POLL_S = 0.1  # Windows delivers no Ctrl-C during a wait
_MAX_SPOOL_MEMORY = 2**28  # in bytes


def decode_sequential(fetch: Callable[[], bytes], name: str, track: int | None) -> Pieces:
    """Decode the bytes from `fetch`. A file with its index at the end is buffered first."""
    store = PipeBytes(fetch, name)
    if not (head := store.read_at(0, 8)):
        raise InputError("no data was received")
    boxes = iter_mp4_boxes(ByteRange(store)) if head[4:] == b"ftyp" else ()
    is_compressed_caf = head.startswith(b"caff") and b"lpcm" not in store.read_at(0, 32)
    first_box = next((box for box, _ in boxes if box in (b"moov", b"mdat")), None)
    if first_box != b"mdat" and not is_compressed_caf:
        yield from decode_parts(store, track)
        return
    with SpooledTemporaryFile(_MAX_SPOOL_MEMORY) as file:
        while data := store.read_at(file.tell(), 2**20):
            file.write(data)
        yield from decode_parts(FileBytes(cast(BinaryIO, file), name), track)


class SequentialAudio(Recording):
    """Runs `pieces` on a thread, where waiting blocks neither Ctrl-C nor a display."""

    is_pipe = True

    def __init__(
        self, name: str, pieces: Pieces, stop: threading.Event, downmix: bool, queue_size: int = 64
    ) -> None:
        self._stop, self._queue = stop, queue.Queue[Piece | Exception](queue_size)
        self._next_item: Piece | Exception | None = None
        threading.Thread(target=self._run, args=[pieces], name="ilstream-pipe", daemon=True).start()
        try:
            super().__init__(name, self._iter_items(), downmix=downmix)
        except BaseException:
            stop.set()
            raise

    def _run(self, pieces: Pieces) -> None:
        try:
            with closing(pieces):
                while self._put_item(next(pieces)):
                    pass
        except Exception as error:  # StopIteration too
            self._put_item(error)

    def _put_item(self, item: Piece | Exception) -> bool:
        while not self._stop.is_set():
            with suppress(queue.Full):
                self._queue.put(item, timeout=_POLL_S)
                return True
        return False

    def _wait_for_item(self, timeout_s: float) -> bool:
        if self._next_item is None:
            with suppress(queue.Empty):
                self._next_item = self._queue.get(timeout=timeout_s)
        return self._next_item is not None

    def _iter_items(self) -> Iterator[Piece]:
        while not isinstance(self._next_item, StopIteration) and not self._stop.is_set():
            if isinstance(item := self._next_item, Exception):
                raise item
            if item is not None:
                self._next_item = None
                yield item
            self._wait_for_item(_POLL_S)

    def is_ready(self, timeout_s: float) -> bool:
        while not (self._spans and self._spans[-1].array is not None):
            if not self._wait_for_item(timeout_s):
                return False
            if not self._queue_next_piece():
                break
        return True

    def close(self) -> None:
        self._stop.set()


def open_pipe(
    name: str, file: BinaryIO, on_close: Callable[[], object], track: int | None, downmix: bool
) -> SequentialAudio:
    """Open a pipe. Its thread calls `on_close` once `file` is no longer needed."""

    def decode_file() -> Pieces:
        read = getattr(file, "read1", file.read)  # `read` of a buffered file waits for all bytes
        try:
            yield from decode_sequential(lambda: read(2**20) or b"", name, track)
        finally:
            on_close()

    return SequentialAudio(name, decode_file(), threading.Event(), downmix)
