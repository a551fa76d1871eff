"""The accumulator: exact statistics in bounded memory, and one result for files and live runs."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import ilstream
from ilstream.audio.sources.replay import Replay
from ilstream.models.catalogue import load_model
from ilstream.pipeline.readings import COLUMNS, Flag, State, convert_readings_to_columns
from ilstream.results.accumulator import ResultAccumulator
from ilstream.results.attributes.block_arrays import BlockArrays
from ilstream.results.attributes.summary_keys import SUMMARY_DECIMALS
from ilstream.text.ratings import get_sti_rating
from tests.support.live import create_session, wait_until
from tests.support.recordings import SAMPLE_RATE, add_noise, create_readings, create_result

METADATA = {"file": "", "duration_s": 1.0, **ilstream.Meter(SAMPLE_RATE).get_result_metadata(1)}


def add_readings(accumulator, readings, chunk_length=100):
    for start in range(0, len(readings), chunk_length):
        accumulator.add(convert_readings_to_columns(readings[start : start + chunk_length]))


def test_statistics_match_numpy():
    il = np.random.default_rng(0).beta(5, 1, 1001)
    noise = create_readings([0.01] * 1200, State.NO_SPEECH)[1100:]
    result = create_result(create_readings([*il, np.nan]) + noise, threshold=0.8)
    assert result.score == pytest.approx(il.mean())
    assert result.share_under_threshold == pytest.approx(np.mean(il < 0.8))
    assert result.share_good == pytest.approx(np.mean(il.round(2) >= 0.9))
    for percent, value in result.percentiles.items():
        assert value == pytest.approx(np.percentile(il, percent), abs=1e-4)
    assert (result.speech_s, result.masked_s) == (100.1, 10)


@pytest.mark.parametrize(
    ("speech_count", "noise_count", "expected_score"),
    [(0, 0, None), (4, 0, 0.9), (0, 5, 0.1), (4, 4, 0.5), (5, 50, 0.9)],
)
def test_noise_is_scored_only_without_enough_speech(speech_count, noise_count, expected_score):
    noise = create_readings([0.1] * (speech_count + noise_count), State.NO_SPEECH)[speech_count:]
    result = create_result(create_readings([0.9] * speech_count) + noise)
    assert result.score == pytest.approx(expected_score)
    assert result.masked_s == pytest.approx(np.count_nonzero(result.is_masked) / 10)


@pytest.mark.slow
def test_a_long_run_has_bounded_memory_and_exact_statistics():
    il = np.random.default_rng(0).uniform(0, 1, 24_000) * np.linspace(0.2, 1, 24_000)
    readings = create_readings(il.tolist(), flags=Flag.CLIPPING)
    accumulator = ResultAccumulator(limit_s=120)
    tracemalloc.start()
    add_readings(accumulator, readings)
    result = accumulator.create_result(**METADATA)
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert allocated_bytes < 1_200_000  # all the readings would take 4 MB
    assert len(result.il) <= 1800
    assert (result.score, result.speech_s) == (pytest.approx(il.mean()), 2400)
    assert result.il_p50 == pytest.approx(np.median(il), abs=2e-4)
    assert result.flagged_s == {"clipping": 2400}
    assert "30 s in every" in result.notes[0]


def test_an_instant_that_is_replayed_counts_once_with_its_latest_reading():
    accumulator = ResultAccumulator()
    add_readings(accumulator, create_readings([0.2] * 1000))
    add_readings(accumulator, create_readings([0.9] * 1000)[250:650])
    result = accumulator.create_result(**METADATA)
    expected_il = np.repeat([0.2, 0.9, 0.2], [250, 400, 350])
    np.testing.assert_allclose(result.il, expected_il)
    assert (result.score, result.speech_s) == (pytest.approx(expected_il.mean()), 100)


def test_a_forward_seek_keeps_the_earlier_readings_that_it_skips():
    accumulator, replayed = ResultAccumulator(), create_readings([0.9] * 250)
    for readings in create_readings([0.2] * 250), replayed[10:20], replayed[200:210]:
        add_readings(accumulator, readings)
    result = accumulator.create_result(**METADATA)
    expected_il = np.repeat([0.2, 0.9, 0.2, 0.9, 0.2], [10, 10, 180, 10, 40])
    assert result.il == pytest.approx(expected_il)
    assert result.score == pytest.approx(expected_il.mean())


def create_random_scene(rng, speech):
    """Return 15 s of one or two channels, with noise, clipping and silence in random spans."""
    channels = []
    for _ in range(rng.integers(1, 3)):
        samples = np.resize(np.roll(speech, rng.integers(len(speech))), 15 * SAMPLE_RATE)
        impairments = [add_noise(samples, snr_db) for snr_db in (-25, -5, 2)]
        impairments += [(60 * samples).clip(-1, 1), 0 * samples]
        for start_s in (2, 6, 10):
            span = slice(start_s * SAMPLE_RATE, round((start_s + rng.uniform(1, 4)) * SAMPLE_RATE))
            samples[span] = impairments[rng.integers(len(impairments))][span]
        channels.append(samples)
    return np.stack(channels, axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "model"), [*((seed, "default") for seed in range(6)), (0, "paper"), (3, "paper")]
)
def test_a_live_run_and_a_file_agree_on_every_summary_field(
    seed, model, speech, tmp_path, monkeypatch
):
    monkeypatch.setattr(Replay, "_wait_until_due", lambda *_: None)
    path = tmp_path / "scene.wav"
    scene = create_random_scene(np.random.default_rng(seed), speech)
    soundfile.write(path, scene, SAMPLE_RATE, "FLOAT")
    session = create_session(Replay(path, muted=True))
    loaded_model = load_model(model)
    session.options = replace(session.options, model=loaded_model, threshold=loaded_model.threshold)
    session.start()
    wait_until(lambda: session.has_ended)
    session.close()

    expected, history = ilstream.analyze(path, model=model), session.history
    actual_summary = history.create_result().summary()
    for key, expected_value in (expected.summary() | {"file": path.name}).items():
        assert actual_summary[key] == expected_value, key
    for name, value in vars(history.compute_statistics()).items():
        assert value == pytest.approx(getattr(expected, name)), name
    listed = [(onset.detected_s, onset.cause) for onset in history.get_onsets()]
    assert listed == list(zip(expected.onsets_s, expected.onset_causes, strict=True))


def test_every_summary_key_and_log_field_is_a_declared_attribute():
    declared = {*dir(ilstream.Result), *ilstream.Result.__dataclass_fields__}
    assert set(SUMMARY_DECIMALS) <= declared
    assert {f"block_{name}" for name in COLUMNS} <= set(dir(BlockArrays))
    assert not hasattr(ilstream.Result, "__getattr__")


@pytest.mark.parametrize("sti", [0.4446, 0.4449, 0.445, 0.4451, 0.5946, 0.595])
def test_the_sti_rating_follows_the_digits_in_every_view(sti):
    estimates = {"sti": sti, "sti_uncertainty": 0.03, "snr_db": 9.0, "band_snr_db": (9.0,) * 7}
    readings = create_readings([0.9] * 99)
    result = create_result([r._replace(il_without=(0.9,) * 5, **estimates) for r in readings])
    shown = {f"{value:.2f}" for value in (result.sti, result.summary()["sti"])}
    assert {get_sti_rating(float(text)) for text in shown} == {result.sti_rating}
