"""One rule for channels: read the one whose talker is best understood."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import ilstream
from ilstream.hearing.front_end import FrontEnd
from ilstream.pipeline.channel_selection import ChannelSelector
from ilstream.pipeline.rows import MASKED, NO_SPEECH, SPEECH, ChannelResults, create_rows
from ilstream.text.summary import format_summary
from tests.support.recordings import (
    SAMPLE_RATE,
    add_noise,
    create_half_masked_clip,
    create_stereo_call,
)

FRAME_COUNT = 6 * SAMPLE_RATE
TIME_S = np.arange(FRAME_COUNT) / SAMPLE_RATE


def create_noise(rms, seed):
    return np.random.default_rng(seed).normal(0, rms, FRAME_COUNT)


OTHERS = {
    "silence": lambda talker, seed: np.zeros(FRAME_COUNT),
    "offset": lambda talker, seed: np.full(FRAME_COUNT, 0.5),
    "hiss": lambda talker, seed: create_noise(0.003, seed),
    "louder noise": lambda talker, seed: create_noise(0.2, seed),
    "hum": lambda talker, seed: sum(np.sin(120 * np.pi * k * TIME_S) / k for k in range(1, 9)) / 5,
    "crosstalk": lambda talker, seed: talker / 100 + create_noise(1e-5, seed),
    "knocks": lambda talker, seed: create_noise(0.5, seed) * np.exp(-(TIME_S % 0.43) / 0.02),
    "NaN": lambda talker, seed: np.full(FRAME_COUNT, np.nan),
}
TALKERS = {
    "clean": lambda speech: speech[:FRAME_COUNT],
    "in noise": lambda speech: add_noise(speech[:FRAME_COUNT], 3),
    "late": lambda speech: np.pad(speech, (2 * SAMPLE_RATE, 0))[:FRAME_COUNT],
}


def create_four_channels(talker, others):
    """Return four channels with `talker` on the third."""
    columns = [OTHERS[others](talker, seed) for seed in (1, 2, 3)]
    return np.stack([*columns[:2], talker, columns[2]], axis=1).astype(np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("others", OTHERS)
@pytest.mark.parametrize("kind", TALKERS)
def test_a_recording_scores_as_its_talkers_channel(speech, kind, others):
    talker = TALKERS[kind](speech)
    result = ilstream.analyze(create_four_channels(talker, others), SAMPLE_RATE)
    assert (result.channel, result.channels) == (3, 4)
    alone = ilstream.analyze(talker, SAMPLE_RATE)
    assert result.score == pytest.approx(alone.score, abs=0.005)
    assert result.channel_scores[2] == pytest.approx(alone.score)


def analyze_mono(samples):
    return ilstream.analyze(samples, SAMPLE_RATE)


def count_switches(result):
    return np.count_nonzero(np.diff(result.block_channel[result.is_speech]))


def test_both_parties_to_a_call_count(speech):
    stereo = create_stereo_call(speech)
    result, (left, right) = (
        ilstream.analyze(stereo, SAMPLE_RATE),
        [analyze_mono(x) for x in stereo.T],
    )
    assert result.channel_scores == pytest.approx([left.score, right.score], abs=0.01)
    assert result.score == pytest.approx((left.score + 2 * right.score) / 3, abs=0.08)
    assert (result.channel, count_switches(result), len(result.onsets_s)) == (2, 1, 1)
    assert f"{right.score:.2f} on channel 2" in format_summary(result)


def test_a_pause_ends_with_the_other_partys_turn(speech):
    turn = np.arange(18 * SAMPLE_RATE) // (3 * SAMPLE_RATE) % 2
    stereo = np.stack(
        [speech[: 18 * SAMPLE_RATE], add_noise(speech[-18 * SAMPLE_RATE :], 3)], axis=1
    )
    readings = ilstream.Meter(SAMPLE_RATE).process(stereo * (turn[:, None] == (0, 1)))
    in_hangover = 0
    for start in range(30, 180, 30):
        party = start // 30 % 2
        found = [r for r in readings[start : start + 29] if r.channel_il[party] is not None]
        assert {reading.channel for reading in found[2:]} == {party + 1}
        in_hangover += sum(reading.channel_il[1 - party] is not None for reading in found[2:])
    assert in_hangover > 5


def create_channel_results(*runs):
    """A channel's rows, from runs of (blocks, content, margin in dB, level in dBFS)."""
    states = {"word": SPEECH, "pause": SPEECH, "masked": MASKED}
    values = [
        (states.get(content, NO_SPEECH), content == "word", margin_db, margin_db, level_dbfs)
        for blocks, content, margin_db, level_dbfs in runs
        for _ in range(blocks)
    ]
    rows = create_rows(len(values))
    rows[["state", "is_speaking", "normal_margin_db", "il", "level_dbfs"]] = values
    return ChannelResults(rows, np.zeros(len(rows)))


def select_channels(*channels):
    return ChannelSelector().process(dict(enumerate(channels))).rows["channel"].tolist()


@pytest.mark.parametrize(("level_dbfs", "expected"), [(-26, 2), (-31, 1)])
def test_despite_crosstalk_a_voice_that_makes_its_channel_louder_takes_its_turn(
    level_dbfs, expected
):
    clean = create_channel_results((50, "word", 20, -26), (15, "pause", 20, -50))
    noisy = create_channel_results((50, "word", -5, -30), (15, "word", 0, level_dbfs))
    assert set(select_channels(clean, noisy)[53:]) == {expected}


@pytest.mark.parametrize(("before", "expected"), [("nothing", 2), ("masked", 1)])
def test_a_masked_party_is_selected_and_constant_clatter_is_not(before, expected):
    talker = create_channel_results(
        (50, "word", 20, -26), (30, "nothing", np.nan, -70), (9, "word", 20, -26)
    )
    other = create_channel_results((50, before, np.nan, -70), (39, "masked", -9, -20))
    assert select_channels(talker, other) == [1] * 50 + [expected] * 30 + [1] * 9


@pytest.mark.parametrize("better", [0, 1])
def test_the_better_microphone_is_selected_during_its_pauses_too(speech, better):
    fading = signal.windows.tukey(3 * SAMPLE_RATE, 0.1)  # hard cuts would read as dropouts
    talk = speech[: 16 * SAMPLE_RATE] * np.tile(np.pad(fading, (0, SAMPLE_RATE)), 4)
    stereo = np.roll(np.stack([add_noise(talk, 40) / 4, add_noise(talk, -3)], 1), better, axis=1)
    result = ilstream.analyze(stereo, SAMPLE_RATE)
    assert set(result.block_channel[15:]) == {better + 1}
    assert result.onsets_s == []


def test_noise_on_one_microphone_moves_the_reading_to_the_other(speech):
    result = ilstream.analyze(
        np.stack([create_half_masked_clip(speech), speech[:FRAME_COUNT]], axis=1), SAMPLE_RATE
    )
    assert set(result.block_channel[:29]) == {1}
    assert set(result.block_channel[40:]) == {2}


@pytest.mark.parametrize("snr_db", [15, -3])
def test_the_selection_does_not_alternate_between_equal_channels(speech, snr_db):
    microphones = [add_noise(speech, snr_db, 1), 1.2 * add_noise(np.roll(speech, 9), snr_db, 2)]
    assert count_switches(ilstream.analyze(np.stack(microphones, axis=1), SAMPLE_RATE)) <= 1


def test_noise_that_may_hide_a_talker_outranks_a_quiet_channel():
    result = ilstream.analyze(
        np.stack([create_noise(1e-4, 1), create_noise(0.1, 2)], axis=1), SAMPLE_RATE
    )
    assert (result.channel, result.channel_scores) == (2, [None, None])


def test_silent_identical_and_inverted_channels_cost_nothing(speech, monkeypatch):
    instances = []
    monkeypatch.setattr(
        "ilstream.hearing.channel.FrontEnd", lambda: instances.append(1) or FrontEnd()
    )
    clip = np.pad(create_half_masked_clip(speech), (SAMPLE_RATE, 0))
    result = ilstream.analyze(clip[:, None] * np.float32([0, 0, -1, 1, -1, 0]), SAMPLE_RATE)
    assert len(instances) == 1
    alone = analyze_mono(-clip)
    np.testing.assert_array_equal(result.il, alone.il)
    assert result.channel_scores == pytest.approx([None, None, *[alone.score] * 3, None])
    assert "Channels" not in format_summary(result)


@pytest.fixture(scope="module")
def diverging_channels(speech):
    """Copies that diverge at 2.3 and 7.7 s, a channel that starts at 8.2 s, and a silent one."""
    talk, time_s = (
        add_noise(speech[: 14 * SAMPLE_RATE], -3),
        np.arange(14 * SAMPLE_RATE) / SAMPLE_RATE,
    )
    clean = speech[: 14 * SAMPLE_RATE]
    early, late = np.where(time_s < 2.3, talk, talk / 2), np.where(time_s < 7.7, -talk, clean)
    return np.stack([talk, early, late, talk[::-1] * (time_s > 8.2), 0 * talk], axis=1)


def test_channels_that_diverge_or_start_late_score_as_they_would_alone(diverging_channels):
    result = ilstream.analyze(diverging_channels, SAMPLE_RATE)
    assert result.channel_scores == pytest.approx(
        [analyze_mono(x).score for x in diverging_channels.T], abs=0.03
    )
    assert result.block_channel[-1] == 3


@pytest.mark.slow
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(cuts=st.lists(st.floats(0, 1), max_size=30), rate_hz=st.sampled_from([11_025, 16_000]))
def test_the_readings_do_not_depend_on_chunking(diverging_channels, cuts, rate_hz):
    frames, meter = soxr.resample(diverging_channels, SAMPLE_RATE, rate_hz), ilstream.Meter(rate_hz)
    chunks = np.split(frames, sorted(int(cut * len(frames)) for cut in cuts))
    pieces = [reading for chunk in chunks for reading in meter.process(chunk)]
    whole = ilstream.Meter(rate_hz).process(frames)
    assert [r.channel for r in pieces] == [r.channel for r in whole]
    own_il = [np.array([r.channel_il for r in readings], float) for readings in (pieces, whole)]
    np.testing.assert_allclose(*own_il, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("rate_hz", [8000, 11_025, 44_100, 96_001])
def test_the_channel_and_their_number_may_change_at_any_time(speech, rate_hz):
    meter, readings = ilstream.Meter(rate_hz), []
    for n, chunk in enumerate(np.array_split(soxr.resample(speech, SAMPLE_RATE, rate_hz), 23)):
        meter.options = replace(meter.options, channel=[None, 1][n % 2])
        readings += meter.process(np.tile(chunk[:, None], 1 + n // 8))
    np.testing.assert_allclose(np.diff([reading.time_s for reading in readings]), 0.1)
    assert readings[-1].il > 0.8


def test_a_named_channel_is_used_even_if_silent(speech):
    frames = create_four_channels(speech[:FRAME_COUNT], "silence")
    assert (
        ilstream.analyze(frames, SAMPLE_RATE, channel=2).reason == "silent: no signal on channel 2"
    )
    for invalid, message in ((5, "no channel 5: it has 4"), (0, "from 1"), ("left", "from 1")):
        with pytest.raises(ilstream.IlstreamError, match=message):
            ilstream.analyze(frames, SAMPLE_RATE, channel=invalid)
