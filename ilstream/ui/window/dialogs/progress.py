"""A progress dialog for the compilation of kernels, which blocks the main thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PyQt6.QtCore import QEventLoop
from PyQt6.QtWidgets import QApplication, QProgressDialog, QWidget

from ilstream.compilation_progress import watch_compilation
from ilstream.live.session import Session
from ilstream.text.dialogs import COMPILING


@contextmanager
def show_compilation_progress(parent: QWidget | None = None) -> Iterator[None]:
    """Show a dialog if any kernel is compiled in this context, and keep the windows repainted."""
    dialog: QProgressDialog | None = None

    def show_progress(share: float) -> None:
        nonlocal dialog
        if dialog is None:
            dialog = QProgressDialog(COMPILING, None, 0, 100, parent)
            dialog.setWindowTitle("ilstream")
            dialog.setAutoClose(False)
            dialog.show()
        dialog.setValue(max(dialog.value(), min(round(100 * share), 99)))
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    try:
        with watch_compilation(show_progress):
            yield
    finally:
        if dialog is not None:
            dialog.hide()
            dialog.deleteLater()


def apply_options(parent: QWidget, session: Session, **changes: Any) -> None:
    """Change options of `session` that may need other kernels."""
    with show_compilation_progress(parent):
        session.update_options(**changes)
