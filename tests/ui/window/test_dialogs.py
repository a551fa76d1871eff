"""Help, the pass mark, calibration and the progress of compilation."""

import numba
import numpy as np
import pytest

from ilstream.audio.devices.calibration import load_calibration
from ilstream.audio.sources.added_noise import NoisePlan
from ilstream.audio.sources.microphone import Microphone
from ilstream.text.window_help import KEYS
from tests.support.fake_portaudio import create_device
from tests.support.live import QueueSource
from tests.support.recordings import add_noise
from tests.support.window import (
    CONTROL,
    Key,
    answer_dialogs,
    click,
    feed,
    get_panel,
    press_key,
    process_events_until,
    select_item,
)

# isort: split
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QShortcut
from PyQt6.QtWidgets import (
    QApplication,
    QProgressDialog,
)

from ilstream.ui.window.dialogs.calibration import CalibrationDialog
from ilstream.ui.window.dialogs.progress import show_compilation_progress

pytestmark = pytest.mark.slow


def test_help_explains_the_ratings_and_lists_every_shortcut(queue_window):
    window = queue_window
    assert window.help_button.isVisible()
    click(window.help_button)
    process_events_until(window.help_dialog.isVisible)
    text = window.help_dialog.browser.toPlainText()
    assert all(word in text for word in ("share of words", "Good", "from 90%", "under 50%"))
    bound_keys = {shortcut.key().toString() for shortcut in window.findChildren(QShortcut)}
    bound_keys |= {action.shortcut().toString() for action in window.findChildren(QAction)}
    aliases = {"", "=", "Ctrl+W"}
    assert bound_keys - aliases <= {key for keys in KEYS for key in keys}
    window.help_dialog.close()


def test_the_pass_mark_applies_to_the_run_and_the_survey_and_is_restored(show, speech, tmp_path):
    window = show(QueueSource())
    window.dashboard.set_panel_visible("maps", False)
    verdict, table = get_panel(window, "statistics").verdict, get_panel(window, "positions").table
    feed(window, add_noise(speech, 0)[:160_000])
    answer_dialogs("Back")
    press_key(window, Key.Key_K)
    assert verdict.text == ""
    for percent, expected in ((99, "fail"), (20, "pass")):
        answer_dialogs(percent)
        window.settings_menu.pass_mark_action.trigger()
        window.dashboard.refresh()
        assert verdict.text == f"{expected}, mark {percent}%"
        assert table.topLevelItem(0).text(3) == expected
    answer_dialogs(tmp_path / "hall")
    press_key(window, Key.Key_S, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert "1 of 1 pass" in (tmp_path / "hall.html").read_text("utf-8")
    press_key(window, Key.Key_V)
    assert window.dashboard.simple_view.pass_mark.text == "Meets the pass mark of 20%"
    assert show(QueueSource()).dashboard.context.pass_mark == 0.2


def measure(dialog, stream, frames):
    dialog.measure_button.click()
    stream.deliver(frames[:40_000])
    process_events_until(lambda: dialog.progress_bar.value() > 32_000)
    stream.deliver(frames[40_000:])
    process_events_until(dialog.measure_button.isEnabled)


def test_a_microphone_is_calibrated_from_the_window(show, portaudio, monkeypatch):
    monkeypatch.setattr("ilstream.audio.sources.microphone._STALL_TIMEOUT_S", 10**6)
    monkeypatch.setattr("ilstream.audio.sources.microphone._START_TIMEOUT_S", 10**6)
    portaudio.devices.append(create_device("Lectern"))
    window = show(Microphone(), noise=NoisePlan(switches_s=(0.0,)))  # which must not be measured
    window.settings_menu.calibrate_action.trigger()
    dialog = window.findChild(CalibrationDialog)
    select_item(dialog.method_selector, "Calibrator")
    measure(dialog, portaudio.streams[-1], np.zeros((70_000, 2)))
    assert ("silent" in dialog.message.text(), load_calibration("Lectern")) == (True, None)

    tone = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(80_000) / 16_000)  # -20 dB on channel 2
    measure(dialog, portaudio.streams[-1], np.stack((0 * tone, tone), axis=1))
    assert load_calibration("Lectern") == pytest.approx(114, abs=0.1)
    assert window.session.options.full_scale_db_spl == load_calibration("Lectern")
    assert "114.0 dB SPL" in dialog.message.text()
    dialog.forget_button.click()
    assert load_calibration("Lectern") is window.session.options.full_scale_db_spl is None
    dialog.reject()


def test_calibration_asks_for_a_microphone(queue_window):
    queue_window.settings_menu.calibrate_action.trigger()
    assert "Select a microphone" in queue_window.banner.label.text()


def test_a_progress_dialog_is_shown_only_while_a_kernel_compiles(application):
    def count_dialogs():
        windows = QApplication.topLevelWidgets()
        return sum(isinstance(each, QProgressDialog) and each.isVisible() for each in windows)

    with show_compilation_progress():
        assert count_dialogs() == 0
        numba.njit(lambda: 1)()
        assert count_dialogs() == 1
    assert count_dialogs() == 0
