"""The window's layout, and its response to faults."""

import numpy as np
import pytest

from ilstream.audio.sources.demo import Demo
from ilstream.audio.sources.microphone import Microphone
from tests.support.live import read_log
from tests.support.window import (
    Key,
    click,
    drag,
    feed,
    get_curve,
    get_panel,
    get_pixel_y,
    get_status,
    press_key,
    process_events_until,
    show_paused_demo,
    wait_for_value,
)

# isort: split
from PyQt6.QtCore import QPoint
from PyQt6.QtWidgets import QComboBox, QPushButton, QSlider

pytestmark = pytest.mark.slow


def test_the_window_fits_the_smallest_screen_and_every_control_has_a_tooltip(show):
    window = show_paused_demo(show, 18)
    window.banner.show_message("A long message. " * 6, is_fault=True)
    window.resize(1024, 600)
    process_events_until(lambda: window.width() == 1024)
    assert window.height() == 600
    assert window.minimumSizeHint().width() <= 1024
    process_events_until(lambda: 60 < window.transport.slider.width() < 300)
    assert all(each.toolTip() for each in window.findChildren((QPushButton, QComboBox, QSlider)))


def test_a_value_is_removed_when_no_update_arrives(queue_window, speech, monkeypatch):
    feed(queue_window, speech[:32_000])
    assert get_status(queue_window).has_value
    monkeypatch.setattr("ilstream.ui.window.dashboard.STALE_TIMEOUT_S", 0.1)
    process_events_until(lambda: get_status(queue_window).state == "waiting")
    assert not get_panel(queue_window, "reading").readout.status.has_value
    assert get_panel(queue_window, "cause").advice.text == ""


def test_a_lost_device_leaves_no_value_and_can_be_reconnected(show, inputs, tmp_path):
    window = show(Microphone(), csv=tmp_path / "log.csv")
    banner = window.banner
    wait_for_value(window)
    inputs.streams[-1].unplug()
    device = inputs.devices.pop(0)
    process_events_until(banner.reconnect_button.isVisible)
    assert "lost the input" in banner.label.text()
    assert not get_status(window).has_value
    assert get_panel(window, "level").level_label.text == ""
    click(banner.reconnect_button)
    process_events_until(lambda: "no input device matches" in banner.label.text())
    inputs.devices.append(device)
    click(banner.reconnect_button)
    process_events_until(banner.isHidden)
    wait_for_value(window)
    assert any("lost_samples" in row["flags"] for row in read_log(tmp_path / "log.csv"))


def test_a_reconnected_device_shows_no_earlier_value(show, inputs):
    window = show(Microphone())
    wait_for_value(window)
    inputs.streams[-1].unplug()
    process_events_until(window.banner.reconnect_button.isVisible)
    inputs.devices[0]["sound"] = np.zeros((1, 2))
    click(window.banner.reconnect_button)
    process_events_until(window.banner.isHidden)
    assert not get_status(window).has_value


def test_an_exception_in_a_refresh_stops_the_meter_and_is_shown(show, monkeypatch):
    window = show(Demo())
    wait_for_value(window)
    with monkeypatch.context() as patch:
        patch.setattr(get_curve(window), "add_readings", lambda *_: 1 / 0)
        process_events_until(window.banner.isVisible)
    assert "ZeroDivisionError" in window.banner.label.text()
    assert not get_panel(window, "reading").readout.status.has_value
    press_key(window, Key.Key_F5)
    wait_for_value(window)


def test_an_exception_in_a_mouse_handler_stops_the_meter_and_is_shown(show, monkeypatch):
    window = show(Demo())
    curve = get_curve(window)
    wait_for_value(window)
    with monkeypatch.context() as patch:
        patch.setattr(window.session, "update_options", lambda **_: 1 / 0)
        drag(curve, *(QPoint(300, get_pixel_y(curve, il)) for il in (curve.threshold, 0.3)))
    assert "ZeroDivisionError" in window.banner.label.text()
    process_events_until(lambda: not get_status(window).has_value)
    press_key(window, Key.Key_F5)
    wait_for_value(window)
