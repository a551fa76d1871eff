"""What the default model says of real speech with one plain fault."""

from functools import cache

import numpy as np
import pytest
from scipy import signal

import ilstream
from tests.support.recordings import SAMPLE_RATE, add_noise


def apply_low_pass(samples, hz, order):
    return signal.sosfilt(signal.butter(order, hz, fs=SAMPLE_RATE, output="sos"), samples)


def apply_diffuse_room(speech, rt60_s):
    time_s = np.arange(round(rt60_s * SAMPLE_RATE)) / SAMPLE_RATE
    room = np.random.default_rng(0).standard_normal(len(time_s)) * 10 ** (-3 * time_s / rt60_s)
    return signal.fftconvolve(speech, room)[: len(speech)]


def add_rumble(speech):
    rumble = apply_low_pass(np.random.default_rng(0).standard_normal(len(speech)), 300, 2)
    return speech + 3 * speech.std() / rumble.std() * rumble


FAULTS = {
    "none": lambda speech: speech,
    "hiss": lambda speech: add_noise(speech, 0),
    "rumble": add_rumble,
    "hall": lambda speech: apply_diffuse_room(speech, 2.4),
    "room": lambda speech: apply_diffuse_room(speech, 0.8),
    "muffled": lambda speech: apply_low_pass(speech, 600, 12),
    "chopped": lambda speech: speech * (np.arange(len(speech)) // 4800 % 2),
    "clipped": np.sign,
}


@pytest.fixture(scope="module")
def get_result(speech):
    @cache
    def result(fault, listener="normal"):
        samples = FAULTS[fault](speech[: 15 * SAMPLE_RATE])
        return ilstream.analyze(0.05 * samples / samples.std(), SAMPLE_RATE, listener=listener)

    return result


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("hiss", "noise"),
        ("rumble", "noise"),
        ("hall", "reverberation"),
        ("muffled", "bandwidth"),
        ("chopped", "dropouts"),
        ("clipped", "distortion"),
    ],
)
def test_the_fault_is_named_and_its_removal_promises_clean_speech(get_result, fault, cause):
    result = get_result(fault)
    assert result.cause == cause
    assert result.score_without[cause] > 0.9
    assert f"main cause is {cause}" in result.advice


def test_clean_speech_has_nothing_to_mend(get_result):
    assert (get_result("none").cause, get_result("none").sti_rating) == (None, "excellent")


@pytest.mark.parametrize(("fault", "rt60_s", "sti"), [("room", 0.8, 0.64), ("hall", 2.4, 0.40)])
def test_a_diffuse_room_gets_its_reverberation_time_and_the_closed_forms_sti(
    get_result, fault, rt60_s, sti
):
    assert get_result(fault).rt60_s == pytest.approx(rt60_s, rel=0.3)
    assert get_result(fault).sti == pytest.approx(sti, abs=0.08)


def test_rumble_under_the_cochleas_range_is_in_the_snr_and_costs_no_words(speech):
    clean = speech[: 15 * SAMPLE_RATE]
    rumble = apply_low_pass(np.random.default_rng(0).standard_normal(len(clean)), 60, 6)
    result = ilstream.analyze(clean + clean.std() / rumble.std() * rumble, SAMPLE_RATE)
    assert result.snr_db == pytest.approx(0, abs=4)
    assert result.score > 0.98


def test_the_octaves_tell_rumble_from_hiss(get_result):
    assert get_result("hiss").snr_db == pytest.approx(0, abs=4)
    assert "hiss" in get_result("hiss").advice
    assert "rumble" in get_result("rumble").advice


def test_a_steep_loss_costs_most_where_only_the_treble_is_left(get_result):
    def compute_cost_db(fault):
        return get_result(fault).margin_db - get_result(fault, "S2").margin_db

    assert compute_cost_db("rumble") > compute_cost_db("hiss") + 2 > 3
