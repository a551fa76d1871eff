"""A non-blocking text stream, so that a slow or failed output cannot stop a live meter."""

import threading
from io import TextIOBase
from queue import SimpleQueue
from typing import TextIO

from ilstream.errors import OutputError

_MAX_QUEUED_WRITES = 10_000  # about 15 minutes of readings


class QueuedOutput(TextIOBase):
    """Writes to `stream` on a background thread. Unwritable text is dropped and sets `failure`."""

    def __init__(self, stream: TextIO | None) -> None:
        self.has_failed = stream is None  # permanent
        self.has_broken_pipe = False  # as in `| head`
        self.failure = _create_output_error("it is closed") if self.has_failed else None
        self._stream = stream
        self._queue: SimpleQueue[str | None] = SimpleQueue()
        self._thread = threading.Thread(
            target=self._drain_queue, name="ilstream-output", daemon=True
        )
        self._thread.start()

    def write(self, text: str) -> int:
        """Queue `text` without blocking or raising."""
        if self._queue.qsize() < _MAX_QUEUED_WRITES:
            self._queue.put(text)
        else:
            self.failure = self.failure or _create_output_error(
                "its reader fell behind, so lines are missing"
            )
        return len(text)

    def isatty(self) -> bool:
        """Return whether the underlying stream is a terminal."""
        return self._stream is not None and self._stream.isatty()

    def __exit__(self, *_: object) -> None:
        """Wait until the queue is drained."""
        self._queue.put(None)
        self._thread.join()
        self.close()

    def _drain_queue(self) -> None:
        while (text := self._queue.get()) is not None:
            try:
                if self._stream is not None and not self.has_failed:
                    self._stream.write(text)
                    self._stream.flush()
            except OSError as error:
                self.has_broken_pipe = isinstance(error, BrokenPipeError)
                self.failure, self.has_failed = (
                    _create_output_error(error.strerror or str(error)),
                    True,
                )


def _create_output_error(reason: str) -> OutputError:
    return OutputError(f"cannot write to the standard output: {reason}")
