"""The single thread that calls PortAudio.

WASAPI works only on the thread that initialized PortAudio. A frozen sound server blocks a call
indefinitely, so the caller must be able to time out.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any

from ilstream.errors import DeviceError

_POLL_INTERVAL_S = 0.1  # Windows delivers no Ctrl-C during a wait


class PortAudioThread:
    """Executes calls sequentially."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._start_time_s: float | None = None  # of the current call; only the thread writes it
        threading.Thread(target=self._run_calls, name="ilstream-portaudio", daemon=True).start()

    @property
    def busy_s(self) -> float:
        """The elapsed time of the current call; 0 if there is none."""
        start_time_s = self._start_time_s
        return 0.0 if start_time_s is None else max(time.monotonic() - start_time_s, 1e-9)

    def submit[T](self, call: Callable[[], T]) -> Future[T]:
        """Queue a call."""
        future: Future[T] = Future()
        self._calls.put((call, future))
        return future

    def call[T](
        self, call: Callable[[], T], timeout_s: float, undo: Callable[[T], object] | None = None
    ) -> T:
        """Return `call()`. Raise DeviceError after `timeout_s`; a late result goes to `undo`."""
        future = self.submit(call)
        try:
            for _ in range(round(timeout_s / _POLL_INTERVAL_S)):
                if wait([future], _POLL_INTERVAL_S).done:
                    return future.result()
                if self.busy_s > timeout_s:
                    break
            raise DeviceError("the sound system does not answer")
        except DeviceError, KeyboardInterrupt:
            if not future.cancel() and undo:
                self.submit(lambda: undo(future.result()))
            raise

    def _run_calls(self) -> None:
        while True:
            call, future = self._calls.get()
            if future.set_running_or_notify_cancel():
                self._start_time_s = time.monotonic()
                try:
                    future.set_result(call())
                except Exception as error:
                    future.set_exception(error)
                self._start_time_s = None
