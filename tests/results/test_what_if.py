"""Predictions and sized advice, against making the change and against acoustics."""

import numpy as np
import pytest
from scipy.signal import fftconvolve

import ilstream
from ilstream.errors import InputError
from ilstream.text.summary import format_summary
from tests.support.recordings import SAMPLE_RATE, add_noise
from tests.support.scripted_model import CLEAN, HALL, NOISY, analyze_scenes, create_scene


def analyze_in_room(speech, rt60_s):
    """The direct sound is fixed, so the tail's energy is proportional to `rt60_s`."""
    time_s = np.arange(round(rt60_s * SAMPLE_RATE)) / SAMPLE_RATE
    room = 0.05 * np.random.default_rng(0).standard_normal(len(time_s))
    room *= 10 ** (-3 * time_s / rt60_s)
    room[0] += 1
    return ilstream.analyze(fftconvolve(speech, room)[: len(speech)] / 4, SAMPLE_RATE)


@pytest.mark.parametrize("snr_db", [-7, -4])
def test_a_noise_change_predicts_the_remixed_score_and_sti(speech, snr_db):
    result = ilstream.analyze(add_noise(speech, snr_db), SAMPLE_RATE)
    predicted = result.what_if(noise_db=-5)
    actual = ilstream.analyze(add_noise(speech, snr_db + 5), SAMPLE_RATE)
    assert predicted.score == pytest.approx(actual.score, abs=0.12)
    assert predicted.sti == pytest.approx(actual.sti, abs=0.05)
    ducked = ilstream.analyze(add_noise(speech, snr_db + result.noise_reduction_db), SAMPLE_RATE)
    assert ducked.score == pytest.approx(0.9, abs=0.08)
    assert result.advice.startswith(f"Lower the background by {result.noise_reduction_db:.0f} dB")


def test_a_shorter_reverberation_time_predicts_the_treated_room(speech):
    hall, treated = analyze_in_room(speech, 2.6), analyze_in_room(speech, 1.2)
    predicted = hall.what_if(rt60_s=1.2)
    assert predicted.score == pytest.approx(treated.score, abs=0.08)
    assert predicted.sti == pytest.approx(treated.sti, abs=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_predictions_are_monotonic_bounded_and_exact_for_no_change(seed):
    rng = np.random.default_rng(seed)
    margin_db = rng.uniform(-6, 6)
    outputs = {"sti": 0.4, "log_rt60_s": np.log(1.5), "band_snr_db": rng.uniform(0, 10, 7)}
    scene = create_scene(margin_db, noise=margin_db + 6, reverberation=12, outputs=outputs)
    result = analyze_scenes((6, scene), listener=rng.choice(["normal", "non-native", "N2"]))
    assert result.what_if() == pytest.approx((result.score, result.sti))
    assert result.what_if(rt60_s=result.rt60_s) == pytest.approx((result.score, result.sti))
    by_noise = np.array([result.what_if(noise_db=db) for db in (100, 10, 0, -3, -10, -100)])
    by_room = np.array([result.what_if(rt60_s=rt60_s) for rt60_s in (100, 3, 1.5, 0.7, 0)])
    for predictions in by_noise, by_room:
        assert (np.diff(predictions, axis=0) >= 0).all()
        assert predictions.min() >= 0 and predictions.max() <= 1
    assert by_noise[-1, 0] == pytest.approx(result.score_without["noise"], abs=1e-3)


def test_the_noise_reduction_is_the_smallest_that_reaches_a_good_score():
    result = analyze_scenes((6, NOISY))
    reduction_db = result.noise_reduction_db
    assert result.what_if(noise_db=-reduction_db).score >= 0.9
    assert result.what_if(noise_db=1 - reduction_db).score < 0.9
    assert result.advice.startswith(
        f"Lower the background by {reduction_db:.0f} dB, or halve the distance to the talker, to "
    )


def test_there_is_no_reduction_if_none_is_needed_or_none_is_enough():
    assert analyze_scenes((6, CLEAN)).noise_reduction_db is None
    assert analyze_scenes((6, HALL)).noise_reduction_db is None
    result = analyze_scenes((6, create_scene(-4, noise=1, dropouts=-1)))
    assert result.noise_reduction_db is None
    assert "No single change reaches 90%: removing one cause gives 60% at most" in result.advice


def test_noise_and_reverberation_are_advised_together_if_neither_is_enough():
    outputs = {"sti": 0.25, "log_rt60_s": np.log(2), "snr_db": 0, "band_snr_db": [0] * 7}
    result = analyze_scenes((8, create_scene(-3, noise=2, reverberation=1, outputs=outputs)))
    reduction_db, rt60_s = result.diagnosis.remedy
    assert result.what_if(noise_db=-reduction_db, rt60_s=rt60_s).score >= 0.9
    assert (
        f"{reduction_db:.0f} dB and shorten the reverberation time to {rt60_s} s" in result.advice
    )


def test_advice_names_a_stretch_that_the_mean_hides():
    needed_db = analyze_scenes((6, NOISY)).noise_reduction_db
    mostly_good = analyze_scenes((40, CLEAN), (4, NOISY), (10, CLEAN))
    assert (mostly_good.rating, mostly_good.noise_reduction_db) == ("good", None)
    assert mostly_good.advice.startswith(f"Lower the background by {needed_db:.0f} dB from 0:40.0")
    uneven = analyze_scenes((12, create_scene(4, noise=25)), (4, create_scene(-5, noise=25)))
    worst_db = uneven.stretches[-1].noise_reduction_db
    assert worst_db > uneven.noise_reduction_db + 1
    assert uneven.advice.endswith(f"to 0:15.9 needs {worst_db:.0f} dB.")


def test_missing_inputs_give_no_prediction(speech):
    assert analyze_scenes((3, NOISY)).what_if(rt60_s=1) == (None, None)
    assert analyze_scenes((3, NOISY)).what_if(noise_db=-5).score > 0.9
    assert ilstream.analyze(np.zeros(SAMPLE_RATE), SAMPLE_RATE).what_if() == (None, None)
    paper = ilstream.analyze(speech[:SAMPLE_RATE], SAMPLE_RATE, model="paper")
    assert (paper.what_if(noise_db=-5), paper.noise_reduction_db) == ((None, None), None)


@pytest.mark.parametrize(
    "change", [{"noise_db": np.nan}, {"noise_db": "6"}, {"rt60_s": -1}, {"rt60_s": np.inf}]
)
def test_an_invalid_change_is_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        analyze_scenes((1, NOISY)).what_if(**change)


@pytest.mark.parametrize("snr_db", [-3, 5, 15])
def test_a_three_second_clip_has_an_snr(speech, snr_db):
    result = ilstream.analyze(add_noise(speech[: 3 * SAMPLE_RATE], snr_db), SAMPLE_RATE)
    assert (result.snr_db, result.sti) == (pytest.approx(snr_db, abs=3), None)


def test_changing_conditions_are_summarised_as_ranges():
    result = analyze_scenes((10, CLEAN), (10, NOISY), (10, HALL))
    assert result.sti_range == pytest.approx((0.4, 0.95))
    assert result.snr_range_db == pytest.approx((-2, 35))
    text = format_summary(result)
    assert "varies from 0.40 to 0.95, poor to excellent" in text
    assert "varies from -2 dB to over 30 dB" in text
    assert "varies from under 0.2 s to 2.4 s" in text


def test_steady_conditions_have_no_ranges(speech):
    result = ilstream.analyze(add_noise(speech, 3), SAMPLE_RATE)
    assert (result.sti_range, result.snr_range_db, result.rt60_range_s) == (None,) * 3
