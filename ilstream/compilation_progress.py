"""Reports progress while numba compiles kernels, which happens on the first run."""

import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event
from numba.core.dispatcher import Dispatcher


class _CompilationListener(event.Listener):
    def __init__(self, on_progress: Callable[[float], object], on_idle: Callable[[], object]):
        self._on_progress, self._on_idle = on_progress, on_idle
        self._thread = threading.current_thread()
        self._depth = 0  # a kernel's callees are compiled within its own compilation

    def on_start(self, _event: event.Event) -> None:
        if threading.current_thread() is self._thread:
            self._depth += 1
            self._on_progress(_get_compiled_share())

    def on_end(self, _event: event.Event) -> None:
        if threading.current_thread() is self._thread:
            self._depth -= 1
            if not self._depth:
                self._on_idle()


def watch_compilation(
    on_progress: Callable[[float], object], on_idle: Callable[[], object] = lambda: None
) -> AbstractContextManager[object]:
    """Return a context that reports compilation on this thread, but not loading from the cache.

    `on_progress` receives the share, from 0 to 1, of the imported kernels that are compiled.
    A run needs only some of them, so it ends below 1. `on_idle` is called after each kernel.
    """
    return event.install_listener("numba:compile", _CompilationListener(on_progress, on_idle))


def _get_compiled_share() -> float:
    kernels = {
        value
        for name, module in sys.modules.copy().items()
        if name.startswith("ilstream.")
        for value in vars(module).copy().values()
        if isinstance(value, Dispatcher)
    }
    return sum(bool(kernel.overloads) for kernel in kernels) / max(len(kernels), 1)
