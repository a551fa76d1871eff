"""Opens the window on a session, and closes both in order."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.resources import files

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QIcon
from PyQt6.QtWidgets import QApplication, QMessageBox

from ilstream.live.session import WINDOW_HOURS, Session
from ilstream.text.dialogs import RETRY_HINT
from ilstream.ui.window import theme
from ilstream.ui.window.dialogs.progress import show_compilation_progress
from ilstream.ui.window.main_window import MainWindow
from ilstream.ui.window.settings import SettingsStore


def run_window(session: Session, *, restore_meter: bool, restore_device: bool) -> None:
    """Start `session` and display it until the window closes."""
    with open_window(session, restore_meter=restore_meter, restore_device=restore_device):
        QApplication.exec()


@contextmanager
def open_window(
    session: Session, *, restore_meter: bool = False, restore_device: bool = False
) -> Iterator[MainWindow]:
    """Start `session` and yield its window.

    `restore_meter` replaces the session's model, threshold and listener with the stored ones,
    and `restore_device` its microphone.
    """
    _application = get_application()  # the reference keeps it alive
    session.options = replace(session.options, keep_spectrogram=True)
    session.retention_hours = max(session.retention_hours, WINDOW_HOURS)
    window = MainWindow(session)
    settings = SettingsStore(window, with_meter=restore_meter, with_device=restore_device)
    settings.restore()
    with show_compilation_progress():
        session.start()
    with ExitStack() as cleanup:
        cleanup.callback(setattr, sys, "excepthook", sys.excepthook)
        for step in (window.close, settings.save, session.close, window.detach_session):
            cleanup.callback(step)
        # PyQt passes an exception in a slot to this hook, and aborts the process if there is none.
        sys.excepthook = lambda _type, error, _traceback: window.show_error(error)
        window.attach_session()
        window.show()
        yield window


def ask_to_retry(message: str) -> bool:
    """Show the error `message` without a main window, and return whether to try again."""
    button = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Warning, "ilstream", message, button.Retry | button.Close)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setInformativeText(RETRY_HINT)
    return box.exec() == button.Retry


def get_application() -> QApplication:
    """Return the themed QApplication, creating it on the first call."""
    application = QApplication.instance()
    if not isinstance(application, QApplication):
        # Qt would split each image among threads, and waking them costs more than it saves.
        os.environ.setdefault("QT_NO_GUI_THREADPOOL", "1")
        application = QApplication(["ilstream"])
        application.setWindowIcon(QIcon(str(files("ilstream.ui") / "icon.png")))
    theme.apply_theme(application)
    return application
