"""The panels of the full view."""

from datetime import timedelta

import numpy as np
import pytest

from ilstream.audio.sources.added_noise import NoisePlan
from tests.support.recordings import add_noise
from tests.support.window import (
    Key,
    click,
    drag,
    feed,
    get_brightness,
    get_panel,
    get_status,
    press_key,
    process_events_until,
    select_item,
    show_paused_demo,
)

# isort: split
from PyQt6.QtCore import QPoint
from PyQt6.QtGui import QColor

from ilstream.ui.window import theme

pytestmark = pytest.mark.slow


def test_the_demo_shows_three_causes(show):
    window = show_paused_demo(show, 3)
    panel = get_panel(window, "cause")
    assert ("too little speech" in panel.reason.text, panel.cause.text) == (True, "Clear")
    for time_s, cause in ((18, "noise"), (39, "reverberation"), (52, "dropouts")):
        window.session.replay.seek(time_s)
        process_events_until(lambda cause=cause: panel.cause.text == cause.capitalize())
        assert panel.advice.text == window.session.history.compute_diagnosis().advice
        if cause != "dropouts":
            assert panel.room.isVisible()
            assert 0.1 < float(panel.room.sti_text) < 0.7
            assert len(panel.room.bars) == 7


def test_room_estimates_from_before_an_onset_are_not_shown_after_it(show):
    panel = get_panel(show_paused_demo(show, 10), "cause")
    assert panel.cause.text == "Noise"
    assert not panel.room.isVisible()


def test_the_rate_maps_follow_the_selector_and_stop_when_hidden(show):
    window = show_paused_demo(show, 25, NoisePlan("white", 0, (0.0,)))
    panel, session = get_panel(window, "maps"), window.session
    assert get_brightness(panel.unadapted) > 1.2 * get_brightness(panel.adapted) > 40
    assert int(panel.shift_label.text.split()[2]) > 15
    assert "uncalibrated" in panel.calibration_label.text
    session.replay.seek(2)
    select_item(panel.selector, "Sustained")
    process_events_until(lambda: panel.population == "sustained" and panel.shift_label.text)
    press_key(window, Key.Key_P)
    assert session.monitor.options.population == "transient"
    window.view_menu.panel_actions["maps"].trigger()
    process_events_until(panel.isHidden)
    assert session.monitor.options.population is None
    press_key(window, Key.Key_M)
    process_events_until(lambda: panel.isVisible() and panel.shift_label.text)
    assert panel.population == "transient"


def test_the_whole_run_has_clock_times_and_supports_zoom_pan_and_click(queue_window, speech):
    feed(queue_window, np.concatenate((speech, add_noise(speech, -3), speech)))
    panel = get_panel(queue_window, "run")
    strip = panel.strip
    assert strip.time_range_s == pytest.approx((0, 84), abs=1)
    time_s, label = strip.get_time_ticks()[-1]
    expected = queue_window.session.history.get_clock_time(0) + timedelta(seconds=time_s + 0.5)
    assert label == f"{expected:%H:%M:%S}"

    def get_point(time_s):
        return QPoint(round(strip.convert_time_to_x(time_s)), strip.plot_area.top() + 1)

    image = strip.grab().toImage()
    assert image.pixelColor(get_point(15)) == theme.GOOD
    assert image.pixelColor(get_point(45)) == QColor(theme.BACKGROUND)
    click(strip, get_point(45))
    assert "noise" in panel.caption.text
    for _ in range(2):
        press_key(queue_window, Key.Key_Plus)
    start_s, end_s = strip.time_range_s
    assert start_s < 45 < end_s < start_s + 20
    drag(strip, get_point(45), get_point(40))
    assert strip.time_range_s[0] == pytest.approx(start_s + 5, abs=0.2)
    click(panel.show_all_button)
    assert strip.time_range_s[0] == 0


def test_masked_time_is_shown_separately_from_the_score(queue_window, speech):
    feed(queue_window, np.r_[speech[:64_000], np.random.default_rng(0).normal(0, 0.2, 160_000)])
    assert get_panel(queue_window, "statistics").masked_duration.text > "0:04"
    assert get_status(queue_window).is_masked
    assert queue_window.session.history.overview.compute_columns(12, 14, 2).is_masked.all()


def test_reset_clears_the_statistics_and_the_onset_list(queue_window, speech):
    feed(queue_window, np.r_[speech[:96_000], add_noise(speech, -5)[96_000:160_000]])
    statistics, table = (
        get_panel(queue_window, "statistics"),
        get_panel(queue_window, "onsets").table,
    )
    assert (0.5 < float(statistics.mean.text[:4]) < 1, table.topLevelItemCount()) == (True, 1)
    click(statistics.reset_button)
    process_events_until(lambda: statistics.mean.text == "\N{EN DASH}")
    assert table.topLevelItemCount() == 0
