"""The curve: its threshold, colours, markers and gaps."""

import os
import subprocess
import sys

import numpy as np
import pytest

from ilstream.audio.sources.added_noise import AddedImpairment
from ilstream.pipeline.readings import Flag, Reading, State
from ilstream.text.ratings import get_score_band
from tests.support.recordings import add_noise
from tests.support.window import (
    Key,
    click,
    drag,
    feed,
    get_curve,
    get_native_position,
    get_panel,
    get_pixel_y,
    press_key,
    process_events_until,
    show_paused_demo,
)

# isort: split
from PyQt6.QtCore import QEvent, QPoint
from PyQt6.QtGui import QColor, QHelpEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication, QToolTip

from ilstream.ui.window import theme

pytestmark = pytest.mark.slow


def create_reading(time_s, il=1.0, flags=Flag.NONE, **fields):
    return Reading(time_s, il, 0.0, -26.0, State.SPEECH, flags, **fields)


def test_the_threshold_can_be_dragged_stepped_and_reset(show):
    window = show_paused_demo(show, 3)
    curve, meter = get_curve(window), window.session.monitor.meter
    default = curve.threshold
    start, end = (QPoint(300, get_pixel_y(curve, il)) for il in (default, 0.3))
    drag(curve, start, end)
    process_events_until(lambda: meter.threshold == 0.3)
    press_key(window, Key.Key_Up)
    process_events_until(lambda: meter.threshold == curve.threshold == 0.31)
    QTest.mouseDClick(*get_native_position(curve, end))
    process_events_until(lambda: meter.threshold == default)


def test_a_threshold_near_one_has_fine_steps_and_a_label_below_it(show):
    window = show_paused_demo(show, 3)
    curve = get_curve(window)
    window.resize(1024, 640)
    get_panel(window, "curve").set_threshold(0.98)
    process_events_until(lambda: window.width() == 1024)
    window.grab()
    assert get_pixel_y(curve, 0.98) - get_pixel_y(curve, 1) >= 10
    assert curve.plot_area.contains(curve.threshold_label_rect)
    assert curve.threshold_label_rect.top() > get_pixel_y(curve, 0.98)

    click(curve, QPoint(300, get_pixel_y(curve, 0.5)))  # must not take the keyboard focus
    thresholds = []
    for key in (Key.Key_Up, Key.Key_Up, Key.Key_Up, Key.Key_Down):
        press_key(window, key)
        thresholds.append(curve.threshold)
    assert thresholds == [0.985, 0.99, 0.991, 0.99]
    drag(curve, QPoint(300, get_pixel_y(curve, 0.99) + 8), QPoint(300, -20))
    press_key(window, Key.Key_Up)
    assert window.session.options.threshold == 1


def test_the_curve_has_the_colour_of_its_rating_over_the_whole_scale(queue_window):
    curve = get_curve(queue_window)
    for il in (1, 0.96, 0.897, 0.89, 0.6, 0.3, 0):
        curve.clear()
        curve.set_overlays(0.98, [])
        curve.add_readings([create_reading(index / 10, il) for index in range(201)], 20)
        image, x, y = curve.grab().toImage(), curve.plot_area.center().x(), get_pixel_y(curve, il)
        expected = np.array(QColor(get_score_band(il).colour).getRgb())
        column = np.array([image.pixelColor(x, y + offset).getRgb() for offset in range(-2, 3)])
        assert np.abs(column - expected).max(axis=1).min() < 12, il


def test_markers_are_discarded_once_they_scroll_out(show):
    curve = get_curve(show_paused_demo(show, 1))
    curve.set_overlays(0.98, [AddedImpairment("noise", 5, 6)])
    curve.add_readings([create_reading(7, onset_s=5.1)], 7)
    assert [marker.label for marker in curve.get_markers()] == [
        "noise added 0:05.0",
        "onset 0:05.1",
    ]
    curve.add_readings([], 30)
    assert (curve.get_markers(), len(curve.points)) == ([], 0)


def test_a_long_gap_is_marked_over_its_whole_duration(queue_window):
    curve = get_curve(queue_window)
    curve.add_readings([create_reading(1), create_reading(16, flags=Flag.LOST_SAMPLES)], 16)
    image, x, y = curve.grab().toImage(), curve.plot_area.center().x(), get_pixel_y(curve, 0)
    assert theme.FAULT in [image.pixelColor(x, y - offset) for offset in range(4)]


def test_the_curve_shows_its_tooltip(queue_window):
    curve = get_curve(queue_window)
    point = curve.rect().center()
    QApplication.sendEvent(
        curve.viewport(), QHelpEvent(QEvent.Type.ToolTip, point, curve.mapToGlobal(point))
    )
    assert "dashed line" in QToolTip.text()
    QToolTip.hideText()


def test_pyqtgraph_binds_to_pyqt6_whatever_else_is_installed_or_preferred(tmp_path):
    (tmp_path / "PySide6.py").touch()
    code = "import PySide6, ilstream.ui.window.plots.time_plot as m; print(m.pg.Qt.QT_LIB)"
    environment = os.environ | {"PYQTGRAPH_QT_LIB": "PySide6"}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert output.strip() == b"PyQt6"


def test_an_onset_of_a_live_source_has_the_same_time_in_the_list_and_on_the_plot(
    queue_window, speech
):
    feed(queue_window, np.r_[speech[:96_000], add_noise(speech, -5)[96_000:160_000]])
    (marker,) = get_curve(queue_window).get_markers()
    listed_time = get_panel(queue_window, "onsets").table.topLevelItem(0).text(0)
    assert marker.label == f"onset {listed_time}"
    assert listed_time.count(":") == 2
