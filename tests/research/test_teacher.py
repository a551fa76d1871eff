"""The teacher against what is well known of listeners."""

import numpy as np
import pytest
from scipy.optimize import brentq

from ilstream.acoustics import sti
from ilstream.research.augmentation import maskers
from ilstream.research.augmentation.activity import remove_pauses
from ilstream.research.augmentation.filters import apply_telephone_band, design_band_pass
from ilstream.research.augmentation.rooms import (
    apply_room,
    generate_diffuse_room,
)
from ilstream.research.augmentation.signals import (
    apply_filter,
    change_speed,
)
from ilstream.research.training import room_acoustics
from ilstream.research.training.teacher import Teacher


@pytest.fixture(scope="module")
def fluent_speech(speech):
    return remove_pauses(speech)[:96_000]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def score_at_snr(fluent_speech, noise, snr_db, room=None):
    return Teacher().score(fluent_speech, maskers.scale_to_snr(fluent_speech, noise, snr_db), room)


def test_half_the_words_are_lost_near_minus_3_db_in_steady_noise(fluent_speech, rng):
    low, middle, high = (
        score_at_snr(fluent_speech, maskers.generate_matched_noise(rng, fluent_speech), snr)
        for snr in (-12, -3, 9)
    )
    assert (low, middle, high) == pytest.approx((0.03, 0.5, 0.98), abs=0.1)


def test_gaps_in_the_noise_help(fluent_speech, rng):
    steady = maskers.generate_matched_noise(rng, fluent_speech)
    gated = maskers.modulate_periodically(rng, steady, 8, is_square=True)
    assert score_at_snr(fluent_speech, gated, -8) > score_at_snr(fluent_speech, steady, -8) + 0.25


def test_longer_reverberation_costs_more(fluent_speech, rng):
    rooms = [generate_diffuse_room(rng, rt60_s, -20) for rt60_s in (0.4, 1.2, 2.5)]
    reverberant = [apply_room(fluent_speech, room) for room in rooms]
    scores = [
        score_at_snr(s, maskers.generate_matched_noise(rng, s), 0, r)
        for s, r in zip(reverberant, rooms, strict=True)
    ]
    assert (np.diff(scores) < -0.1).all()


def test_a_telephone_band_costs_little_and_a_far_narrower_one_much(fluent_speech, rng):
    muffled = apply_filter(fluent_speech, *design_band_pass(10, 400, 30))
    assert (
        score_at_snr(
            apply_telephone_band(fluent_speech),
            maskers.generate_white_noise(rng, len(fluent_speech)),
            80,
        )
        > 0.95
    )
    assert score_at_snr(muffled, maskers.generate_white_noise(rng, len(fluent_speech)), 80) < 0.3


@pytest.mark.parametrize("rt60_s", [0.4, 0.7, 1.3])
def test_a_room_raises_the_threshold_in_noise_as_much_as_the_sti_does(fluent_speech, rng, rt60_s):
    def find_threshold_db(speech, room):
        noise = maskers.generate_matched_noise(rng, speech)
        return brentq(lambda db: score_at_snr(speech, noise, db, room) - 0.5, -10, 30, xtol=0.05)

    room = generate_diffuse_room(rng, rt60_s, -15)
    dry_sti = sti.compute_sti(
        room_acoustics.compute_modulation_transfer(None), find_threshold_db(fluent_speech, None)
    )
    transfer = room_acoustics.compute_modulation_transfer(room)
    expected_db = brentq(lambda db: sti.compute_sti(transfer, db) - dry_sti, -10, 30)
    assert find_threshold_db(apply_room(fluent_speech, room), room) == pytest.approx(
        expected_db, abs=0.5
    )


def test_dense_babble_masks_as_steady_noise_and_less_than_eight_talkers(fluent_speech, rng):
    voices = [change_speed(fluent_speech, speed) for speed in np.linspace(0.8, 1.25, 19)]
    few, many = (
        maskers.generate_babble(rng, len(fluent_speech), voices, count) for count in (8, 100)
    )
    steady = maskers.generate_matched_noise(rng, many)
    scores = [Teacher().score(fluent_speech, noise, is_voice=True) for noise in (few, many, steady)]
    assert scores[1] > scores[0] + 0.2
    assert scores[1] == pytest.approx(scores[2], abs=0.07)
