"""The meter as a stream: chunks, causality, states and flags."""

import copy
import tracemalloc

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import ilstream
from ilstream import Flag, IlstreamError, Meter, State
from ilstream.pipeline.options import Options
from ilstream.pipeline.readings import convert_readings_to_columns
from tests.support.recordings import add_noise, create_result

MODELS = ["default", "paper"]


def create_noise(length, level_dbfs, seed=0):
    return np.random.default_rng(seed).normal(0, 10 ** (level_dbfs / 20), length).astype("f4")


def get_numeric_fields(readings):
    return np.array([reading[:4] for reading in readings])


@pytest.fixture(scope="module")
def samples_with_onset(speech):
    """Noise arrives at 2 s."""
    return speech[:64_000] + np.pad(create_noise(32_000, -22), (32_000, 0))


@pytest.mark.slow
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    rate_hz=st.sampled_from([8000, 11_025, 16_000, 22_050, 44_100, 48_000, 96_001, 192_000]),
    model=st.sampled_from(MODELS),
    cuts=st.lists(st.floats(0, 1), max_size=60),
)
def test_any_chunking_gives_the_same_readings(samples_with_onset, rate_hz, model, cuts):
    samples = soxr.resample(samples_with_onset, 16_000, rate_hz)
    whole = Meter(rate_hz, model=model).process(samples)
    meter = Meter(rate_hz, model=model)
    chunks = np.split(samples, sorted(int(cut * len(samples)) for cut in cuts))
    pieces = [reading for chunk in chunks for reading in meter.process(chunk)]
    np.testing.assert_allclose(get_numeric_fields(pieces), get_numeric_fields(whole), atol=1e-4)
    assert [reading[4:8] for reading in pieces] == [reading[4:8] for reading in whole]


@pytest.mark.parametrize("model", MODELS)
def test_later_audio_never_changes_an_earlier_reading(samples_with_onset, model):
    samples = soxr.resample(samples_with_onset, 16_000, 44_100)
    early = Meter(44_100, model=model).process(samples[:93_713])  # just past the block at 2.125 s
    samples[93_713:] = 0.9
    assert early[-1].time_s == pytest.approx(2.125)
    later = Meter(44_100, model=model).process(samples)
    np.testing.assert_array_equal(
        get_numeric_fields(early), get_numeric_fields(later[: len(early)])
    )


@pytest.mark.parametrize("rate_hz", [8000, 11_025, 48_000])
def test_a_reading_comes_with_its_blocks_last_sample(rate_hz):
    meter = Meter(rate_hz)
    arrivals = [(n, r.time_s) for n in range(1, rate_hz // 2) for r in meter.process([0.0])]
    assert [time_s for _, time_s in arrivals] == pytest.approx([0.125, 0.225, 0.325, 0.425])
    assert all(0 <= n - time_s * rate_hz + 1e-6 < 1 for n, time_s in arrivals)


def test_the_caller_may_reuse_its_buffer_and_reset_the_meter(samples_with_onset):
    meter, buffer = Meter(16_000), np.zeros(320, "f4")
    expected = get_numeric_fields(meter.process(samples_with_onset))
    meter.reset()
    readings = []
    for chunk in samples_with_onset.reshape(-1, 320):
        buffer[:] = chunk
        readings += meter.process(buffer)
    np.testing.assert_array_equal(get_numeric_fields(readings), expected)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("samples", "state"),
    [
        (np.zeros(48_000), State.NO_SIGNAL),
        (np.full(48_000, 0.3), State.NO_SIGNAL),
        (np.rint(create_noise(48_000, -96) * 2**15).astype("i2"), State.NO_SPEECH),
        (create_noise(48_000, -55), State.NO_SPEECH),
    ],
    ids=["zeros", "dc", "dither", "quiet room"],
)
def test_input_without_speech_gives_no_reading(samples, state, model):
    readings = Meter(16_000, model=model).process(samples)
    assert {reading.state for reading in readings} == {state}
    assert np.isnan([(reading.il, reading.margin_db) for reading in readings]).all()


def test_the_level_ignores_dc():
    sine = 0.1 * np.sin(np.arange(16_000) * 0.3) + 0.5
    assert [r.level_dbfs for r in Meter(16_000).process(sine)] == pytest.approx([-23] * 9, abs=0.1)


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        (lambda x: x, Flag.NONE),
        (lambda x: (20 * x).clip(-1, 1), Flag.CLIPPING),
        (lambda x: x.clip(*np.quantile(x, [0.005, 0.995])) / 3, Flag.CLIPPING),
        (lambda x: x.clip(None, np.quantile(x, 0.99)), Flag.CLIPPING),
        (lambda x: np.rint(x * 256) / 256 + 0.2, Flag.NONE),  # coarse steps are flat too
        (lambda x: x / 200, Flag.WEAK_INPUT),
        (lambda x: signal.resample_poly(signal.resample_poly(x, 1, 2), 2, 1), Flag.NARROW_BAND),
    ],
)
def test_each_fault_of_the_input_raises_its_own_flag(speech, change, flag):
    assert np.bitwise_or.reduce([r.flags for r in Meter(16_000).process(change(speech))]) == flag


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_a_bad_sample_is_flagged_and_has_no_lasting_effect(speech, bad):
    samples = speech[:64_000].copy()
    samples[20_000] = bad
    readings = Meter(16_000).process(samples)
    assert [r.time_s for r in readings if r.flags & Flag.BAD_SAMPLES] == [1.325]
    assert min(reading.il for reading in readings[10:]) > 0.95


@pytest.mark.parametrize("rate_hz", [16_000, 44_100])
def test_a_dc_offset_causes_no_initial_transient(speech, rate_hz):
    samples = soxr.resample(speech[:48_000] + create_noise(48_000, -24), 16_000, rate_hz)
    without_offset, offset = (
        [r.il for r in Meter(rate_hz).process(samples + dc)] for dc in (0, 0.5)
    )
    np.testing.assert_allclose(offset, without_offset, atol=0.01)


@pytest.mark.parametrize("lost_s", [0.05, 1, 3600])
def test_lost_samples_keep_the_clock_and_flag_what_they_touch(speech, lost_s):
    meter = Meter(16_000)
    before = meter.process(speech[:32_000])
    meter.skip(int(lost_s * 16_000))
    after = meter.process(speech[32_000:64_000])
    assert 0 <= 4 + lost_s - after[-1].time_s < 0.1
    assert not any(reading.flags for reading in before)
    for reading in after:
        assert bool(reading.flags & Flag.LOST_SAMPLES) == (reading.time_s - 0.125 < 2 + lost_s)
        assert np.isnan(reading.il) or not 2.125 < reading.time_s < 2 + lost_s
    assert create_result(before + after).flagged_s == {
        "lost_samples": pytest.approx(lost_s, abs=0.21)
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample_rate": 400}, "400 Hz"),
        ({"sample_rate": 16_000, "threshold": 50}, "threshold"),
        ({"sample_rate": 16_000, "threshold": float("nan")}, "threshold"),
        ({"sample_rate": 16_000, "model": "best"}, "no model best"),
    ],
)
def test_invalid_options_name_their_cause(options, cause):
    with pytest.raises(IlstreamError, match=cause):
        ilstream.Meter(**options)


def test_keywords_override_an_options_object():
    meter = Meter(16_000, Options(threshold=0.3), model="paper")
    assert (meter.model.name, meter.threshold) == ("paper", 0.3)


@pytest.mark.parametrize("model", MODELS)
def test_readings_equal_the_arrays_of_a_result(speech, model):
    samples = np.r_[speech[:96_000], add_noise(speech[96_000:160_000], -3), np.zeros(64_000, "f4")]
    options = {"model": model, "listener": "N2", "full_scale_db_spl": 95}
    readings = Meter(16_000, **options).process(samples)
    result = ilstream.analyze(samples, 16_000, **options)
    for name, values in convert_readings_to_columns(readings).items():
        np.testing.assert_array_equal(result.arrays[name], values, name, strict=True)
    assert any(reading.onset for reading in readings)
    assert (readings[-1].state, readings[-1].sti, readings[-1].channel_il) == (
        "no signal",
        None,
        (None,),
    )


def test_ctrl_c_in_a_chunk_leaves_later_sound_at_its_true_time(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    meter = Meter(16_000)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ilstream.hearing.clock.replace_bad_samples", interrupt)
        meter.process(np.zeros(160_000))
    loud = [r.time_s for r in meter.process(create_noise(96_000, -20)) if r.level_dbfs > -40]
    assert (loud[0], loud[-1]) == pytest.approx((10.025, 15.925))


def test_a_gap_takes_no_memory_until_it_is_metered_and_may_end_in_more_channels():
    meter = Meter(48_000)
    tracemalloc.start()
    for _ in range(3):
        meter.skip(480_000)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 100_000
    assert meter.process(np.zeros((48_000, 2)))[-1].time_s == pytest.approx(30.925)


def test_a_deep_copy_of_a_meter_is_independent(speech):
    meter = Meter(16_000)
    meter.process(speech[:32_000])
    duplicate, other = copy.deepcopy(meter), copy.deepcopy(meter)
    other.process(create_noise(32_000, -10))
    np.testing.assert_array_equal(
        *([r.margin_db for r in m.process(speech[32_000:48_000])] for m in (meter, duplicate))
    )


def test_two_ears_can_be_selected_while_the_talker_is_on_a_later_channel(speech):
    frames = np.zeros((32_000, 4), np.float32)
    frames[:, 2] = speech[:32_000]
    meter = Meter(16_000)
    meter.process(frames)
    assert meter.channel == 3
    meter.options = Options(binaural=True)
    assert len(meter.select_samples(frames[:100, :2], meter.process(frames[:100, :2]))) == 100
