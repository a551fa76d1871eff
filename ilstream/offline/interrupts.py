"""Ctrl-C, `kill` and a closed terminal interrupt a command only where no result is lost."""

import atexit
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import inf

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
# A second signal within this time would interrupt the cleanup after the first.
_MIN_REPEAT_INTERVAL_S = 1.0


def get_stop_signals() -> list[signal.Signals]:
    """Return the signals that stop a command: SIGINT, and the others unless they are ignored."""
    return [
        number
        for number in signal.Signals
        if number.name in _SIGNALS
        and (number is signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN)
    ]


@contextmanager
def override_signal_handlers(
    numbers: Iterable[int], handler: Callable[[int, object], None] | signal.Handlers
) -> Iterator[None]:
    """Install `handler` for the signals in `numbers`, temporarily. Main thread only."""
    previous_handlers = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


class _InterruptGuard:
    """Used only by a command's main thread and its signal handler."""

    def __init__(self) -> None:
        self.signal: int | None = None  # the first one received
        self._is_interruptible = False
        self._raised_at_s = -inf

    def catch_signals(self) -> None:
        """For the rest of the process, defer the stop signals outside `interruptible`."""
        for number in get_stop_signals():
            signal.signal(number, self._handle_signal)
            atexit.register(signal.signal, number, signal.SIG_IGN)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """In this context a stop signal raises KeyboardInterrupt, as does a deferred one."""
        try:
            self._is_interruptible = True
            if self.signal:
                self._raise_interrupt()
            yield
        finally:
            self._is_interruptible = False

    def _handle_signal(self, number: int, _frame: object) -> None:
        self.signal = self.signal or number
        if self._is_interruptible and time.monotonic() > self._raised_at_s + _MIN_REPEAT_INTERVAL_S:
            self._raise_interrupt()

    def _raise_interrupt(self) -> None:
        self._raised_at_s = time.monotonic()
        raise KeyboardInterrupt


interrupt_guard = _InterruptGuard()
