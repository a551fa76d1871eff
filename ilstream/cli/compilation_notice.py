"""Shows on standard error that kernels are being compiled."""

import sys
from contextlib import AbstractContextManager
from typing import Any

from ilstream.cli.output import print_message

_NOTICE = "compiling for this computer, on the first run only"


class _CompilationNotice:
    """A progress bar in a terminal, and otherwise one line."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._has_printed = False

    def show_progress(self, share: float) -> None:
        if sys.stderr.isatty() and self._bar is None:
            from tqdm import tqdm

            bar_format = f"ilstream: {_NOTICE} |{{bar:20}}| {{percentage:.0f}}%"
            self._bar = tqdm(total=1, initial=share, bar_format=bar_format, leave=False)
        elif not (sys.stderr.isatty() or self._has_printed):
            self._has_printed = True
            print_message(f"{_NOTICE}...")

    def erase(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def show_compilation_notice() -> AbstractContextManager[object]:
    """Return a context in which any compilation is shown."""
    from ilstream.compilation_progress import watch_compilation

    notice = _CompilationNotice()
    return watch_compilation(notice.show_progress, notice.erase)
