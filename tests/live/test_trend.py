"""The trend of the simple view."""

import numpy as np
import pytest

from ilstream.live.trend import TrendEstimator
from ilstream.pipeline.readings import Flag, Reading, State


def create_readings(start_s, duration_s, il, state=State.SPEECH):
    times_s = start_s + np.arange(10 * duration_s) / 10
    values = il + 0.15 * np.sin(3 * times_s)  # as the reading varies from word to word
    return [Reading(*pair, 0, -26, state, Flag.NONE) for pair in zip(times_s, values, strict=True)]


@pytest.mark.parametrize(("later_il", "expected"), [(0.75, 1), (0.65, 0), (0.55, 0), (0.45, -1)])
def test_the_last_5_s_of_speech_are_compared_with_the_speech_before(later_il, expected):
    trend = TrendEstimator()
    trend.add_readings(create_readings(0, 9, 0.6))
    assert trend.get_direction() is None
    trend.add_readings(create_readings(9, 20, 0.2, State.MASKED))
    trend.add_readings(create_readings(29, 5, later_il))
    assert trend.get_direction() == expected


def test_speech_from_before_a_long_pause_is_not_compared():
    trend = TrendEstimator()
    trend.add_readings(create_readings(0, 20, 0.3) + create_readings(600, 5, 0.8))
    assert trend.get_direction() is None
