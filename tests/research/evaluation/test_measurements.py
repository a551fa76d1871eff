"""The scorecard's statistics and fault generators, on cases with known answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from ilstream.research.evaluation.measurements import listener_agreement
from ilstream.research.evaluation.measurements.degradations import zero_segments
from ilstream.research.evaluation.measurements.onsets import summarize_onsets
from ilstream.research.evaluation.measurements.playback_faults import add_echo, add_mains_buzz
from ilstream.research.evaluation.measurements.teacher_agreement import find_midpoint_db
from ilstream.research.training.listeners import MASKERS, STEADY, Condition

# Listeners who cross 0.5 at -3 dB in every masker, at 0.1 per dB.
CONDITIONS = [
    Condition("study", masker, snr_db, special.expit(0.4 * (snr_db + 3)))
    for masker in MASKERS
    for snr_db in range(-9, 7, 3)
]
SCORES = np.array([condition.score for condition in CONDITIONS])


def test_a_left_out_masker_does_not_affect_its_own_prediction():
    values = [[np.array([float(condition.snr_db)])] for condition in CONDITIONS]
    assert listener_agreement.predict_left_out(CONDITIONS, values) == pytest.approx(
        SCORES, abs=1e-3
    )
    is_steady = np.array([condition.masker == STEADY for condition in CONDITIONS])
    altered = [replace(c, score=1.0) if c.masker == STEADY else c for c in CONDITIONS]
    predicted = listener_agreement.predict_left_out(altered, values)
    assert predicted[is_steady] == pytest.approx(SCORES[is_steady], abs=1e-3)
    assert predicted[~is_steady].mean() > SCORES[~is_steady].mean() + 0.1


def test_the_steady_noise_fit_recovers_the_midpoint_and_slope():
    assert listener_agreement.fit_steady_noise_curve(CONDITIONS, SCORES) == pytest.approx((-3, 0.1))


@pytest.mark.parametrize("midpoint_db", [-5, 0.7, 4])
def test_a_midpoint_is_found_inside_and_outside_the_measured_snrs(midpoint_db):
    snrs_db = np.array([-3, 0, 3])
    scores = special.expit(0.4 * (snrs_db - midpoint_db))
    assert find_midpoint_db(snrs_db, scores) == pytest.approx(midpoint_db)


def test_scores_that_do_not_rise_have_no_midpoint():
    assert np.isnan(find_midpoint_db(np.array([-3, 0, 3]), np.zeros(3)))


def test_a_missed_onset_and_an_early_report_count_as_failures():
    true_s = np.array([1.0, 2.0, 3.0, 4.0])
    onsets_s = true_s + np.array([0.1, 0.2, -1.0, np.nan])
    values = {row.label: row.value for row in summarize_onsets(true_s, onsets_s, onsets_s + 0.1)}
    assert values["Found, of 4"] == 0.75
    assert values["Placed within 0.3 s"] == values["Reported within 0.5 s"] == 0.5


def test_an_echo_has_its_delay_and_loop_gain():
    response = add_echo(np.r_[1.0, np.zeros(15_999)], 0.25, 0.5, 2)
    assert response[::4000] == pytest.approx([1, 0.5, 0.25, 0], abs=1e-9)
    assert np.sum(response**2) == pytest.approx(1.3125)


@pytest.mark.slow
def test_mains_buzz_has_its_period_and_snr(speech):
    buzz = add_mains_buzz(speech, 50, -15) - speech
    assert buzz[320:] == pytest.approx(buzz[:-320], abs=1e-5)
    assert 20 * np.log10(speech.std() / buzz.std()) == pytest.approx(-15, abs=0.05)


def test_the_requested_share_of_segments_is_zeroed():
    assert zero_segments(np.random.default_rng(0), np.ones(160_000), 0.3, 0.5).mean() == 0.7
