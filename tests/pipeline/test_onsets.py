"""Threshold crossings, on curves given as lists."""

import numpy as np
import pytest
from scipy.special import expit, logit

from ilstream.pipeline.onsets import OnsetDetector
from ilstream.pipeline.rows import create_rows


def detect_events(curve, threshold=0.8, unheld_db=np.nan):
    """Return the onsets and the recoveries, each as {reading index: reported time}."""
    rows = create_rows(len(curve))
    rows["time_s"], rows["il"], rows["margin_db"] = (
        np.arange(len(curve)) / 10,
        curve,
        logit(curve) / 0.4,
    )
    rows["unheld_margin_db"] = unheld_db
    OnsetDetector().process(rows, threshold)
    instants = rows["onset_s"], rows["recovery_s"]
    return [{n: each[n] for n in np.flatnonzero(np.isfinite(each))} for each in instants]


def test_one_low_reading_is_no_onset_and_two_are():
    assert detect_events([0.99] * 20 + [0.3] + [0.99] * 20) == [{}, {}]
    assert list(detect_events([0.99] * 20 + [0.3] * 30)[0]) == [21]


def test_readings_either_side_of_a_gap_are_not_consecutive():
    assert detect_events([0.99] * 20 + [0.3, np.nan, 0.3] + [0.99] * 20) == [{}, {}]


def test_a_curve_that_oscillates_around_the_threshold_has_one_onset():
    onsets, recoveries = detect_events(
        [0.99] * 20 + [0.7, 0.7, 0.9, 0.9, 0.82, 0.82, 0.82, 0.82] * 10
    )
    assert (len(onsets), recoveries) == (1, {})


def test_a_recovery_enables_the_next_onset():
    onsets, recoveries = detect_events(([0.99] * 20 + [0.3] * 20) * 2)
    assert list(onsets.values()) == pytest.approx([1.9, 5.9], abs=0.11)
    assert list(recoveries.values()) == pytest.approx([3.9], abs=0.11)


def test_an_onset_is_dated_at_the_start_of_the_fall():
    ((detected_index, began_s),) = detect_events([0.9999] * 20 + [0.99, 0.95, 0.9, 0.85, 0.7, 0.6])[
        0
    ].items()
    assert detected_index == 25
    assert began_s == pytest.approx(1.9, abs=0.1)


def test_noise_that_starts_in_a_short_pause_is_dated_there():
    assert detect_events([0.9999] * 26 + [0.3] * 9, unheld_db=[23] * 20 + [-2] * 15)[0] == {27: 1.9}


def test_a_low_start_is_no_onset_but_an_early_fall_is():
    assert detect_events([0.7] * 8 + [0.99] * 20) == [{}, {}]
    assert detect_events([0.7] * 300) == [{}, {}]
    assert detect_events([0.9999] * 4 + [0.3] * 20)[0] == {5: 0.3}


def test_a_steady_il_near_the_threshold_raises_no_onset_until_it_falls():
    steady = list(expit(logit(0.8) + 0.6 * np.sin(np.arange(3000) / 5)))
    assert detect_events(steady) == [{}, {}]
    assert list(detect_events(steady + [0.1] * 9)[0]) == [3001]


def test_noise_that_rises_over_a_minute_is_flagged():
    assert len(detect_events([0.999] * 50 + list(expit(np.linspace(7, -3, 600))))[0]) == 1


def test_noise_that_starts_in_a_pause_raises_an_onset_when_speech_resumes():
    assert detect_events([0.999] * 20 + [np.nan] * 50 + [0.3] * 12)[0] == {79: 7.0}
    assert detect_events([0.999] * 20 + [np.nan] * 50 + [0.7] * 5 + [0.999] * 9) == [{}, {}]


def test_noise_that_keeps_the_curve_just_over_the_threshold_is_traced_back():
    assert detect_events([0.9999] * 20 + [0.85] * 25 + [0.7] * 5)[0] == {46: 1.9}
