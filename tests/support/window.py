"""Helpers that operate a window with clicks and keys."""

import numpy as np
import pytest

from ilstream.audio.sources.demo import DEMO_NOISE, Demo
from ilstream.reports.scale import convert_il_to_height
from ilstream.ui.display import QT_PACKAGES
from tests.support.live import wait_until

pytest.importorskip("PyQt6.QtTest", reason=f"sudo apt install {QT_PACKAGES}", exc_type=ImportError)

from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication, QDialogButtonBox, QInputDialog, QLineEdit, QMessageBox

Key, LEFT, NO_MODIFIER = Qt.Key, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
CONTROL = Qt.KeyboardModifier.ControlModifier


def process_events_until(condition):
    return wait_until(condition, idle=lambda: QTest.qWait(10))


def press_key(window, key, modifier=NO_MODIFIER):
    window.activateWindow()
    process_events_until(window.isActiveWindow)
    QTest.keyClick(window.windowHandle(), key, modifier)


def get_native_position(widget, point=None):
    """Return QTest's arguments for the native window, so that Qt does its own hit testing."""
    window = widget.window()
    return (
        window.windowHandle(),
        LEFT,
        NO_MODIFIER,
        widget.mapTo(window, point or widget.rect().center()),
    )


def click(widget, point=None):
    QTest.mouseClick(*get_native_position(widget, point))


def drag(widget, start, end):
    window = widget.window()
    QTest.mousePress(*get_native_position(widget, start))
    QTest.mouseMove(window.windowHandle(), widget.mapTo(window, end))
    QTest.mouseRelease(*get_native_position(widget, end))


def select_item(combo_box, text):
    row = combo_box.findText(text, Qt.MatchFlag.MatchContains)
    assert row >= 0
    assert combo_box.isVisible()
    # Use keys: Qt closes the list if a mouse release comes 0.4 s late, as it can under load.
    QTest.keyClick(combo_box, Key.Key_F4)
    view = combo_box.view()
    process_events_until(view.isVisible)
    for key in (Key.Key_Home, *[Key.Key_Down] * row, Key.Key_Return):
        QTest.keyClick(view, key)


def answer_dialogs(*answers):
    """Answer the next dialogs in order, each with a text to enter or a message box's button."""

    def answer_dialog():
        dialog = QApplication.activeModalWidget()
        if dialog is None:
            QTimer.singleShot(10, answer_dialog)
            return
        if answers[1:]:
            answer_dialogs(*answers[1:])
        if isinstance(dialog, QMessageBox):
            dialog.button(answers[0]).click()
        elif isinstance(dialog, QInputDialog):
            is_number = isinstance(answers[0], int)
            (dialog.setIntValue if is_number else dialog.setTextValue)(answers[0])
            dialog.accept()
        else:
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(answers[0]))
            QTest.mouseClick(dialog.findChild(QDialogButtonBox).buttons()[0], LEFT)
        if dialog.isVisible():  # the answer was refused; fail the test instead of hanging
            dialog.reject()

    QTimer.singleShot(0, answer_dialog)


def drop_file(window, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    details = (Qt.DropAction.CopyAction, data, LEFT, NO_MODIFIER)
    QApplication.sendEvent(window, QDragEnterEvent(QPoint(400, 200), *details))
    QApplication.sendEvent(window, QDropEvent(QPointF(400, 200), *details))


def get_status(window):
    return window.dashboard.status


def get_panel(window, key):
    return window.dashboard.panels[key]


def get_curve(window):
    return get_panel(window, "curve").plot


def get_pixel_y(curve, il):
    return round(curve.convert_height_to_y(float(convert_il_to_height(il))))


def get_brightness(plot):
    image = plot.grab(plot.plot_area).toImage().scaled(40, 10)
    return np.mean([image.pixelColor(x, y).value() for x in range(40) for y in range(10)])


def wait_for_value(window):
    process_events_until(lambda: get_status(window).has_value)


def feed(window, samples):
    """Meter `samples` from the window's QueueSource, and refresh every panel."""
    window.session.source.feed(samples)
    window.dashboard.context.summary_invalidated.emit()
    window.dashboard.refresh()


def show_paused_demo(show, time_s, noise=DEMO_NOISE, **options):
    """Open a window on the demo, paused at `time_s`, so that load cannot change the readings."""
    source = Demo()
    source.paused = True
    source.seek(time_s)
    window = show(source, noise=noise, **options)
    wait_for_value(window)
    return window
