"""The controls around the dashboard: source, transport and added noise."""

import numpy as np
import pytest

from ilstream.audio.sources.added_noise import NoisePlan
from ilstream.audio.sources.demo import Demo
from ilstream.audio.sources.microphone import Microphone
from ilstream.pipeline.readings import Flag
from tests.support.fake_portaudio import create_device
from tests.support.window import (
    CONTROL,
    Key,
    answer_dialogs,
    click,
    drop_file,
    feed,
    get_curve,
    get_panel,
    get_status,
    press_key,
    process_events_until,
    select_item,
    show_paused_demo,
    wait_for_value,
)

# isort: split
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest

from ilstream.ui.window import theme

pytestmark = pytest.mark.slow


def get_colour_share(widget, colour):
    image = widget.grab().toImage().scaled(80, 80)
    return np.mean([image.pixelColor(x, y) == colour for x in range(80) for y in range(80)])


def test_a_replay_can_be_paused_seeked_and_looped(show):
    window = show(Demo())
    replay, curve, transport = window.session.replay, get_curve(window), window.transport
    wait_for_value(window)
    press_key(window, Key.Key_Space)
    process_events_until(lambda: get_status(window).state == "paused")
    click(transport.slider)
    process_events_until(lambda: abs(curve.end_s - replay.duration_s / 2) < 0.5)
    assert len(curve.points) > 130  # the lead-in is drawn
    middle_s = replay.position_s
    QTest.qWait(200)
    assert replay.position_s == middle_s
    press_key(window, Key.Key_Left)
    process_events_until(lambda: abs(curve.end_s - (middle_s - 5)) < 0.2)

    end = QPoint(transport.slider.width() - 2, transport.slider.height() // 2)
    click(transport.slider, end)
    click(transport.play_button)
    process_events_until(lambda: get_status(window).state == "finished")
    assert not get_status(window).has_value
    click(transport.loop_button)
    click(transport.slider, end)
    process_events_until(lambda: 0.3 < curve.end_s < 20 and get_status(window).has_value)


def test_added_noise_is_detected_and_listed_with_its_true_time(show):
    # The noise starts at a fixed time within a word: masking that starts in a pause is no onset.
    window = show_paused_demo(show, 8.86, NoisePlan())
    bar, table, session = window.noise_bar, get_panel(window, "onsets").table, window.session
    click(bar.options_button)
    process_events_until(lambda: bar.snr_slider.isVisible() and bar.snr_slider.x() > 0)
    select_item(bar.kind_selector, "Pink")
    click(bar.snr_slider, QPoint(2, bar.snr_slider.height() // 2))
    assert session.noise == NoisePlan("pink", -20)
    press_key(window, Key.Key_N)
    assert session.noise.switches_s == (8.86,)
    press_key(window, Key.Key_Space)
    process_events_until(lambda: table.topLevelItemCount())
    item = table.topLevelItem(0)
    process_events_until(lambda: item.text(2) == "noise" and float(item.text(1)) > 0.5)
    (onset,) = session.history.get_onsets()
    assert (onset.true_s, onset.detected_s) == (8.86, pytest.approx(8.86, abs=0.5))
    assert "0:08.9" in item.toolTip(3)

    click(bar.switch)
    assert len(session.noise.switches_s) == 2
    seek_times_s = []
    session.replay.seek = seek_times_s.append
    click(table.viewport(), table.visualItemRect(item).center())
    assert seek_times_s == [onset.detected_s - 2]


def test_the_noise_level_is_hidden_until_it_is_requested_or_in_use(queue_window):
    bar = queue_window.noise_bar
    assert not bar.snr_label.isVisible() and not bar.snr_slider.isVisible()
    press_key(queue_window, Key.Key_N)
    process_events_until(bar.snr_label.isVisible)
    assert bar.snr_label.text == "add at \N{MINUS SIGN}5 dB SNR"


def test_added_noise_is_conspicuous_in_both_views(queue_window, speech):
    window, readout = queue_window, get_panel(queue_window, "reading").readout
    feed(window, speech[:16_000])
    assert get_colour_share(readout, theme.ADDED_NOISE) == 0
    press_key(window, Key.Key_N)
    process_events_until(lambda: "NOISE ADDED" in readout.warning)
    assert get_colour_share(readout, theme.ADDED_NOISE) > 0.05
    press_key(window, Key.Key_V)
    readout = window.dashboard.simple_view.readout
    assert get_colour_share(readout, theme.ADDED_NOISE) > 0.03
    feed(window, speech[:16_000])
    press_key(window, Key.Key_N)
    process_events_until(lambda: not readout.warning and window.noise_bar.isHidden())
    press_key(window, Key.Key_N)  # has no effect in the simple view
    assert len(window.session.noise.switches_s) == 2


def test_the_device_channel_and_model_change_without_a_restart(show, inputs):
    window = show(Microphone())
    bar, indicators = window.source_bar, get_panel(window, "level").indicators
    process_events_until(lambda: bar.channel_selector.currentText() == "Auto: ch. 2")
    wait_for_value(window)
    assert window.transport.isHidden()
    assert not indicators[Flag.CLIPPING].is_highlighted
    select_item(bar.channel_selector, "Channel 1")
    process_events_until(lambda: "channel 2" in get_status(window).detail)
    assert not get_status(window).has_value
    select_item(bar.source_selector, "<b>Headset")
    process_events_until(
        lambda: (
            indicators[Flag.CLIPPING].is_highlighted and indicators[Flag.NARROW_BAND].is_highlighted
        )
    )
    assert bar.details.text == "8 kHz"
    select_item(bar.model_selector, "Paper")
    process_events_until(lambda: window.session.monitor.meter.model.name == "paper")
    inputs.devices.append(create_device("New device"))
    select_item(bar.source_selector, "Look for new inputs")
    process_events_until(lambda: bar.source_selector.findText("Input: New device") >= 0)


def test_the_listener_is_selected_from_the_list(show, tmp_path):
    window = show_paused_demo(show, 15)
    normal_il, selector = get_status(window).il, window.source_bar.listener_selector
    select_item(selector, "child")
    process_events_until(lambda: get_status(window).il < normal_il - 0.05)
    (tmp_path / "mine.csv").write_text("Hz,dB HL\n500,30\n4000,60\n")
    answer_dialogs(tmp_path / "mine.csv")
    select_item(selector, "An audiogram")
    process_events_until(lambda: selector.currentText() == "For mine.csv")
    assert "65 dB SPL" in window.source_bar.details.text


def test_files_are_opened_or_dropped_and_an_invalid_one_changes_nothing(queue_window, speech, wav):
    window, invalid_path = queue_window, wav(speech, "<i>notes.wav")
    invalid_path.write_text("not a sound")
    drop_file(window, invalid_path)
    assert "<i>notes.wav: not audio" in window.banner.label.text()
    assert window.banner.label.textFormat() == Qt.TextFormat.PlainText
    assert window.session.replay is None
    press_key(window, Key.Key_Escape)
    assert window.banner.isHidden()
    drop_file(window, wav(speech, "первый.wav"))
    process_events_until(
        lambda: "первый.wav" in window.windowTitle() and window.transport.isVisible()
    )
    answer_dialogs(wav(speech, "second.wav"))
    press_key(window, Key.Key_O, CONTROL)
    process_events_until(lambda: "second.wav" in window.source_bar.source_selector.currentText())
    wait_for_value(window)
