"""Each rule of the speech state, on synthetic model outputs."""

from math import isnan
from types import SimpleNamespace

import pytest

from ilstream.models.outputs import create_outputs
from ilstream.models.thresholds import Thresholds
from ilstream.pipeline.readings import State
from ilstream.pipeline.rows import create_rows
from ilstream.pipeline.speech_state import ABSENT, DETECTED, HIDDEN, PAUSING, SpeechStateTracker

# The probabilities of a talker and of a word, the margin in dB, and the level in dBFS.
WORDS = (0.99, 0.99, 20.0, -30.0)
SHORT_PAUSE = (0.99, 0.0, 20.0, -50.0)
ROOM = (0.0, 0.0, 20.0, -50.0)
NOISE = (0.0, 0.0, -12.0, -25.0)
NOISY_WORDS = (0.99, 0.99, 2.0, -27.0)
NOISY_PAUSE = (0.0, 0.0, 2.0, -30.0)


def process_blocks(tracker, block, count=1, dropouts=0.0):
    """Process `count` copies of `block`; return the last state, margin and two flags."""
    talker, speaking, margin_db, level_dbfs = block
    outputs = create_outputs(
        count, talker=talker, speaking=speaking, margin_db=margin_db, dropouts=dropouts
    )
    rows = create_rows(count)
    rows["level_dbfs"] = level_dbfs
    tracker.process(outputs, rows)
    state, *rest = rows[["state", "normal_margin_db", "is_speaking", "cuts_off"]][-1].item()
    return list(State)[state], *rest


def get_state_after(tracker, block, count=1):
    process_blocks(tracker, block, count)
    return tracker.state["talker"].item()


def create_tracker(needs_corrections=False, **thresholds):
    model = SimpleNamespace(
        slope_per_db=0.5, thresholds=Thresholds(**thresholds), needs_corrections=needs_corrections
    )
    return SpeechStateTracker(model)


@pytest.fixture
def tracker():
    return create_tracker(needs_corrections=True)


@pytest.fixture
def tracker_with_talker(tracker):
    assert process_blocks(tracker, WORDS, 100) == (State.SPEECH, 20.0, True, False)
    return tracker


def test_a_new_talker_needs_two_consecutive_confident_blocks(tracker):
    assert get_state_after(tracker, (0.6, 0.6, 20.0, -50.0), 20) == ABSENT
    likely = (0.8, *WORDS[1:])
    states = [get_state_after(tracker, block) for block in (likely, ROOM, likely, likely)]
    assert states == [ABSENT] * 3 + [DETECTED]


def test_one_certain_block_is_enough(tracker):
    assert get_state_after(tracker, WORDS) == DETECTED


def test_a_quiet_block_is_no_word_and_its_margin_can_only_fall(tracker_with_talker):
    process_blocks(tracker_with_talker, WORDS, 2, dropouts=0.9)
    assert process_blocks(tracker_with_talker, (0.99, 0.99, 30.0, -70.0), 3) == (
        State.SPEECH,
        20.0,
        False,
        False,
    )
    assert process_blocks(tracker_with_talker, (0.99, 0.99, 5.0, -70.0))[1] == 5


def test_a_quiet_block_is_a_pause_unless_dropouts_precede_it(tracker_with_talker):
    process_blocks(tracker_with_talker, WORDS, dropouts=0.9)  # the cut itself
    assert process_blocks(tracker_with_talker, (0.99, 0.99, 5.0, -70.0), 5, dropouts=0.9)[1] == 20


def test_a_margin_rise_is_limited_for_one_block(tracker_with_talker):
    assert [
        process_blocks(tracker_with_talker, (0.99, 0.99, 30.0, -30.0))[1] for _ in range(2)
    ] == [23, 30]


def test_a_detected_talker_stays_at_a_lower_probability(tracker_with_talker):
    assert get_state_after(tracker_with_talker, (0.6, 0.6, 20.0, -30.0), 50) == DETECTED
    assert get_state_after(tracker_with_talker, (0.2, 0.2, 20.0, -30.0)) == PAUSING


@pytest.mark.parametrize(("dbfs", "state"), [(-111.0, State.NO_SPEECH), (-140.0, State.NO_SIGNAL)])
def test_faint_sound_is_never_a_new_talker(tracker, dbfs, state):
    assert process_blocks(tracker, (0.99, 0.99, 20.0, dbfs), 50)[0] is state


def test_a_dropout_is_scored_but_lasting_silence_is_not(tracker_with_talker):
    process_blocks(tracker_with_talker, WORDS, 2, dropouts=0.9)
    assert process_blocks(tracker_with_talker, (0.99, 0.9, 0.0, -140.0), 10)[:2] == (
        State.SPEECH,
        0.0,
    )
    assert process_blocks(tracker_with_talker, (0.99, 0.9, 0.0, -140.0), 40)[0] is State.NO_SIGNAL


@pytest.mark.parametrize("margin_db", [-10.0, 30.0])
def test_a_pause_holds_the_last_words_reading(tracker_with_talker, margin_db):
    assert process_blocks(tracker_with_talker, (0.9, 0.1, margin_db, -50.0), 5) == (
        State.SPEECH,
        20.0,
        False,
        False,
    )


def test_a_reading_is_held_for_18_blocks(tracker_with_talker):
    assert process_blocks(tracker_with_talker, ROOM, 18)[:2] == (State.SPEECH, 20.0)
    state, margin_db, *_ = process_blocks(tracker_with_talker, ROOM)
    assert (state, isnan(margin_db)) == (State.NO_SPEECH, True)


def test_sustained_loud_sound_is_masked_until_it_ends(tracker):
    assert get_state_after(tracker, (0.0, 0.0, -12.0, -40.0), 30) == ABSENT
    assert get_state_after(tracker, NOISE, 7) == ABSENT
    assert process_blocks(tracker, NOISE) == (State.MASKED, -12.0, False, False)
    assert get_state_after(tracker, ROOM, 10) == HIDDEN
    assert get_state_after(tracker, ROOM, 10) == ABSENT


def test_a_masked_reading_is_near_zero_for_any_model_output(tracker):
    assert process_blocks(tracker, (0.0, 0.0, 10.0, -25.0), 20)[1] == pytest.approx(-9.2, abs=0.1)


@pytest.mark.parametrize(("dbfs", "talker"), [(-62.0, HIDDEN), (-70.0, ABSENT)])
def test_loudness_is_relative_to_the_last_talker(tracker, dbfs, talker):
    process_blocks(tracker, (*WORDS[:3], -60.0), 50)
    assert get_state_after(tracker, (*NOISE[:3], dbfs), 50) == talker


def test_sound_that_arrives_in_mid_speech_cuts_the_talker_off_at_once(tracker_with_talker):
    process_blocks(
        tracker_with_talker, (0.6, 0.2, -12.0, -25.0), 5
    )  # the model detects the talker a little longer
    assert process_blocks(tracker_with_talker, NOISE) == (State.MASKED, -12.0, False, True)
    assert process_blocks(tracker_with_talker, NOISE, 1000)[3]


def test_sound_that_starts_in_a_pause_does_not_set_cuts_off(tracker_with_talker):
    process_blocks(tracker_with_talker, SHORT_PAUSE, 3)
    process_blocks(tracker_with_talker, (0.9, 0.9, 0.0, -25.0))  # its start is taken for a word
    assert process_blocks(tracker_with_talker, NOISE, 20) == (State.MASKED, -12.0, False, False)


def test_a_quiet_block_is_a_pause_at_any_margin(tracker_with_talker):
    process_blocks(tracker_with_talker, (0.9, 0.1, 2.0, -70.0), 10)
    assert process_blocks(tracker_with_talker, NOISE, 20) == (State.MASKED, -12.0, False, False)


@pytest.mark.parametrize(("blocks", "cuts_off"), [(2, False), (3, True)])
def test_a_confirmed_pause_ends_after_three_word_blocks(tracker_with_talker, blocks, cuts_off):
    process_blocks(tracker_with_talker, SHORT_PAUSE, 10)
    process_blocks(tracker_with_talker, WORDS, blocks)
    assert process_blocks(tracker_with_talker, NOISE, 20)[3] == cuts_off


def test_a_talker_who_stops_in_steady_noise_pauses_and_is_not_cut_off(tracker):
    process_blocks(tracker, NOISY_WORDS, 50)
    assert process_blocks(tracker, NOISY_PAUSE, 18)[:2] == (State.SPEECH, 2.0)
    state, _, _, cuts_off = process_blocks(tracker, NOISY_PAUSE)
    assert (state, cuts_off) == (State.MASKED, False)


def test_a_masked_talker_returns_only_above_the_return_margin(tracker_with_talker):
    process_blocks(tracker_with_talker, NOISE, 20)
    assert get_state_after(tracker_with_talker, (0.99, 0.99, -7.0, -25.0), 20) == HIDDEN
    assert get_state_after(tracker_with_talker, (0.99, 0.99, -4.0, -25.0), 20) == DETECTED
    assert process_blocks(tracker_with_talker, (0.99, 0.99, -7.0, -25.0))[::3] == (
        State.MASKED,
        True,
    )
    process_blocks(tracker_with_talker, NOISY_WORDS)
    assert get_state_after(tracker_with_talker, (0.99, 0.99, -7.0, -25.0), 20) == DETECTED


def test_a_talker_who_fades_into_rising_noise_is_cut_off(tracker):
    for margin_db in range(10, -12, -1):
        process_blocks(tracker, (0.9, 0.9, margin_db, -25.0), 20)
    assert process_blocks(tracker, NOISE, 30)[3]


def test_noise_after_a_silence_does_not_set_cuts_off(tracker_with_talker):
    process_blocks(tracker_with_talker, NOISE, 20)
    process_blocks(tracker_with_talker, ROOM, 30)
    assert process_blocks(tracker_with_talker, NOISE, 20) == (State.MASKED, -12.0, False, False)


def test_the_thresholds_are_the_models():
    likely = (0.8, *WORDS[1:])
    assert get_state_after(create_tracker(), likely, 5) == DETECTED
    assert get_state_after(create_tracker(enter_probability=0.85), likely, 5) == ABSENT


def test_without_corrections_the_models_margin_is_taken_as_it_is():
    tracker = create_tracker()
    process_blocks(tracker, WORDS, 100)
    assert process_blocks(tracker, (0.99, 0.99, 30.0, -30.0))[1] == 30
    assert process_blocks(tracker, (0.99, 0.99, 5.0, -70.0))[1] == 5
    assert get_state_after(tracker, NOISE, 20) == HIDDEN
    assert get_state_after(tracker, (0.99, 0.99, -7.0, -25.0)) == DETECTED
