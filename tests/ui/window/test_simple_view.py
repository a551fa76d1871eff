"""The simple view, and the warning on masked time in both views."""

import re

import numpy as np
import pytest

from tests.support.recordings import add_noise
from tests.support.window import (
    Key,
    feed,
    get_panel,
    get_status,
    press_key,
    process_events_until,
)

# isort: split


pytestmark = pytest.mark.slow


def get_displayed_text(view):
    return view.readout.format_value(), view.readout.get_rating()[0], view.readout.trend


def test_the_simple_view_shows_a_percentage_a_trend_and_one_action(queue_window, speech):
    window, view = queue_window, queue_window.dashboard.simple_view
    press_key(window, Key.Key_V)
    feed(window, speech[:240_000])
    percentage, rating, trend = get_displayed_text(view)
    assert (int(percentage.removesuffix("%")) >= 97, rating, trend) == (True, "Good", "→ Steady")
    assert view.action.text == "No change is needed"

    feed(window, add_noise(speech, -7)[240_000:320_000])
    percentage, rating, trend = get_displayed_text(view)
    assert percentage == f"{window.session.history.compute_diagnosis().score:.0%}"
    assert (rating in ("Poor", "Bad"), trend) == (True, "↓ Getting worse")
    assert re.fullmatch(r"Lower the background by \d+ dB", view.action.text)
    process_events_until(lambda: window.source_bar.details.text == "")  # no sample rate

    feed(window, np.r_[add_noise(speech, -7)[:160_000], speech[:96_000]])
    assert view.readout.trend == "↑ Improving"


def test_excess_masking_is_the_headline_of_both_views(queue_window, speech):
    window, warning = queue_window, queue_window.dashboard.masking_warning
    feed(window, speech[:80_000])
    assert not warning.isVisible()
    feed(window, np.r_[np.random.default_rng(0).normal(0, 0.3, 160_000), speech[:160_000]])
    assert get_status(window).il > 0.9
    assert (warning.isVisible(), warning.text.startswith("Masked for")) == (True, True)
    assert get_panel(window, "statistics").mean.text.endswith("masked")
    press_key(window, Key.Key_V)
    assert warning.isVisible()
    window.resize(1024, 600)
    for _ in range(3):
        press_key(window, Key.Key_V)
    assert (window.width(), window.height()) == (1024, 600)
