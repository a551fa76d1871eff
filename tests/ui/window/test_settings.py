"""The settings that persist between runs."""

import shutil
from pathlib import Path

import pytest

from ilstream.audio.sources.added_noise import NoisePlan
from ilstream.audio.sources.demo import Demo
from ilstream.audio.sources.microphone import Microphone
from tests.support.window import (
    Key,
    get_panel,
    press_key,
    process_events_until,
    select_item,
    show_paused_demo,
)

# isort: split
from PyQt6.QtWidgets import QApplication

pytestmark = pytest.mark.slow


def get_visible_keys(window):
    return [key for key, panel in window.dashboard.panels.items() if panel.isVisible()]


def test_settings_are_restored_only_on_request(show):
    window = show(Demo(), restore=True)
    window.showNormal()
    window.resize(1100, 700)
    select_item(window.source_bar.model_selector, "Paper")
    window.noise_bar.options_button.click()
    select_item(window.noise_bar.kind_selector, "Pink")
    press_key(window, Key.Key_Down)
    press_key(window, Key.Key_M)
    options = window.session.options

    window = show(Demo(), restore=True)
    assert window.session.monitor.options == options
    assert (window.width(), window.session.noise.kind) == (1100, "pink")
    options = show(Demo()).session.options
    assert (options.model.name, options.threshold) == ("default", options.model.threshold)


def test_invalid_settings_are_ignored(show, tmp_path):
    (tmp_path / "config").mkdir()
    content = b"[General]\ngeometry=7\nmodel=missing\npopulation=a,b\nsnr_db=nan\n\xff\0[["
    (tmp_path / "config" / "window.ini").write_bytes(content)
    session = show(Demo(), restore=True).session
    assert (session.options.population, session.noise) == ("low", NoisePlan())


def test_the_view_and_the_hidden_panels_are_restored(show):
    window = show_paused_demo(show, 3)
    assert window.size() == QApplication.primaryScreen().availableSize()
    assert {"curve", "maps", "cause"} < set(get_visible_keys(window))
    for key in window.dashboard.panels.keys() - window.dashboard.hidden_keys - {"curve"}:
        window.view_menu.panel_actions[key].trigger()
    assert get_visible_keys(window) == ["curve"]
    press_key(window, Key.Key_V)

    window = show(Demo())
    assert (window.dashboard.simple_view.isVisible(), get_visible_keys(window)) == (True, [])
    assert window.session.options.population is None
    press_key(window, Key.Key_V)
    assert get_visible_keys(window) == ["curve"]


def test_the_device_and_the_listener_are_restored(show, inputs):
    window = show(Microphone(), restore=True)
    select_item(window.source_bar.source_selector, "Headset")
    select_item(window.source_bar.listener_selector, "child")
    session = show(Microphone(), restore=True).session
    assert (session.source.name, session.options.listener.name) == ("<b>Headset</b>", "child")
    session = show(Microphone()).session
    assert (session.source.name, session.options.listener.name) == ("Lectern", "normal")

    headset = inputs.devices.pop()
    inputs._terminate()
    window = show(Microphone(), restore=True)
    process_events_until(lambda: "not connected" in window.banner.label.text())
    inputs.devices.append(headset)
    inputs._terminate()
    assert show(Microphone(), restore=True).session.source.name == "<b>Headset</b>"


def test_every_version_1_setting_is_restored(show, tmp_path):
    (tmp_path / "config").mkdir()
    shutil.copy(Path(__file__).parents[2] / "data" / "v1" / "window.ini", tmp_path / "config")
    window = show(Demo(), restore=True)
    options = window.session.options
    assert (options.model.name, options.threshold, options.population) == ("paper", 0.61, None)
    assert (window.width(), window.height()) == (1100, 700)
    assert window.session.noise == NoisePlan("pink", 3)
    assert get_panel(window, "maps").population == "high"
    assert get_panel(window, "spectrogram").isVisible()
