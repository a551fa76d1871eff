"""Each rule of the speech state for version 1 models, on synthetic model outputs."""

from math import isnan

import pytest

from ilstream.pipeline.level_based_speech_state import LevelBasedSpeechStateTracker, TalkerState
from ilstream.pipeline.readings import State

# The probability of a talker, the margin in dB, and the level in dBFS.
SPEECH = (0.99, 10.0, -30.0)
ROOM = (0.0, 10.0, -50.0)
NOISE = (0.0, -6.0, -20.0)


def process_blocks(tracker, block, count=1):
    """Process `count` copies of `block`; return the last state, margin and `is_speaking`."""
    state, *rest = [tracker.process_block(*block) for _ in range(count)][-1]
    return list(State)[state], *rest


def get_state_after(tracker, block, count=1):
    process_blocks(tracker, block, count)
    return tracker.talker


@pytest.fixture
def tracker():
    return LevelBasedSpeechStateTracker(slope_per_db=0.5)


@pytest.fixture
def tracker_with_talker(tracker):
    assert process_blocks(tracker, SPEECH, 100) == (State.SPEECH, 10.0, True)
    return tracker


def test_a_new_talker_needs_two_consecutive_confident_blocks(tracker):
    assert get_state_after(tracker, (0.9, 10.0, -50.0), 20) is TalkerState.ABSENT
    states = [get_state_after(tracker, block) for block in (SPEECH, ROOM, SPEECH, SPEECH)]
    assert states == [TalkerState.ABSENT] * 3 + [TalkerState.DETECTED]


def test_a_detected_talker_stays_at_a_lower_probability(tracker_with_talker):
    assert get_state_after(tracker_with_talker, (0.6, 10.0, -30.0), 50) is TalkerState.DETECTED
    assert get_state_after(tracker_with_talker, (0.4, 10.0, -30.0)) is TalkerState.PAUSING


def test_no_talker_is_detected_in_digital_silence(tracker):
    assert process_blocks(tracker, (0.99, 10.0, -140.0), 5)[0] is State.NO_SIGNAL


def test_a_reading_is_held_for_15_blocks(tracker_with_talker):
    assert process_blocks(tracker_with_talker, ROOM, 15) == (State.SPEECH, 10.0, False)
    state, margin_db, _ = process_blocks(tracker_with_talker, ROOM)
    assert (state, isnan(margin_db)) == (State.NO_SPEECH, True)


def test_masking_noise_is_scored_for_one_minute(tracker_with_talker):
    assert get_state_after(tracker_with_talker, NOISE, 599) is TalkerState.HIDDEN
    assert get_state_after(tracker_with_talker, NOISE, 15) is TalkerState.PAUSING
    assert get_state_after(tracker_with_talker, NOISE) is TalkerState.ABSENT


@pytest.mark.parametrize("block", [(0.0, -6.0, -34.0), (0.0, 0.0, -20.0)], ids=["faint", "benign"])
def test_weak_or_harmless_noise_masks_no_talker(tracker_with_talker, block):
    assert get_state_after(tracker_with_talker, block, 30) is TalkerState.ABSENT


def test_noise_in_a_long_pause_masks_the_talker_after_eight_blocks(tracker_with_talker):
    assert get_state_after(tracker_with_talker, ROOM, 50) is TalkerState.ABSENT
    assert get_state_after(tracker_with_talker, NOISE, 8) is TalkerState.ABSENT
    assert get_state_after(tracker_with_talker, NOISE) is TalkerState.HIDDEN


def test_only_noise_well_over_the_talkers_level_ends_a_long_pause(tracker_with_talker):
    process_blocks(tracker_with_talker, ROOM, 50)
    assert isnan(process_blocks(tracker_with_talker, (0.0, -6.0, -29.0), 30)[1])


def test_the_talkers_level_is_tracked(tracker_with_talker):
    process_blocks(tracker_with_talker, (0.99, 10.0, -50.0), 200)
    assert get_state_after(tracker_with_talker, (0.0, -6.0, -45.0), 30) is TalkerState.HIDDEN


def test_loud_noise_with_no_talker_reads_near_zero_once_it_has_lasted(tracker):
    assert isnan(process_blocks(tracker, (0.0, -6.0, -40.0), 30)[1])
    assert isnan(process_blocks(tracker, NOISE, 8)[1])
    assert process_blocks(tracker, NOISE) == (State.NO_SPEECH, pytest.approx(-9.2, abs=0.1), False)


def test_a_quiet_block_holds_the_median_of_recent_margins(tracker_with_talker):
    for margin_db in (-1.0, -4.0, -2.0):
        process_blocks(tracker_with_talker, (0.99, margin_db, -30.0))
    assert process_blocks(tracker_with_talker, (0.0, 30.0, -70.0), 5)[1] == -2
    assert process_blocks(tracker_with_talker, (0.0, -30.0, -70.0))[1] == -2


def test_a_quiet_block_with_a_talker_can_only_lower_the_margin(tracker_with_talker):
    assert process_blocks(tracker_with_talker, (0.99, 30.0, -70.0)) == (State.SPEECH, 10.0, False)
    assert process_blocks(tracker_with_talker, (0.99, -5.0, -70.0))[1] == -5


def test_a_margin_rise_is_limited_for_one_block(tracker_with_talker):
    assert [process_blocks(tracker_with_talker, (0.99, 25.0, -30.0))[1] for _ in range(2)] == [
        13,
        25,
    ]


def test_a_new_talker_is_independent_of_the_previous_one(tracker_with_talker):
    process_blocks(tracker_with_talker, ROOM, 20)
    assert process_blocks(tracker_with_talker, (0.99, 25.0, -30.0), 2)[1] == 25
