"""`ilstream.analyze` on arrays, and what its Result says."""

import ast
import json
import pickle
import tracemalloc

import numpy as np
import pytest
import soundfile

import ilstream
from ilstream import Flag, IlstreamError, State
from tests.support.recordings import SAMPLE_RATE, add_noise, create_readings, create_result


def test_analyze_equals_the_streaming_meter(clip, reference):
    readings = ilstream.Meter(SAMPLE_RATE).process(clip)
    np.testing.assert_allclose(reference.time_s, [r.time_s for r in readings])
    np.testing.assert_allclose(reference.il, [r.il for r in readings], atol=1e-4)
    np.testing.assert_allclose(
        reference.block_margin_db, [r.margin_db for r in readings], atol=0.01
    )
    np.testing.assert_allclose(reference.level_dbfs, [r.level_dbfs for r in readings])
    assert list(reference.state) == [r.state for r in readings]
    assert reference.onsets_s == pytest.approx([r.onset_s for r in readings if r.onset])
    assert len(reference.onsets_s) == 1
    assert 0.2 < reference.score < 0.8
    assert (reference.reason, reference.duration_s) == (None, 6)


def to_int16(clip):
    return np.round(clip * 2**15).astype(np.int16)


FORMS = {
    "float64": lambda x: x.astype(np.float64),
    "float16": lambda x: x.astype(np.float16),
    "big-endian": lambda x: x.astype(">f4"),
    "list of floats": lambda x: x.tolist(),
    "int16": to_int16,
    "uint16": lambda x: (to_int16(x).astype(int) + 2**15).astype(np.uint16),
    "int32": lambda x: to_int16(x).astype(np.int32) << 16,
    "16 bits in int32": lambda x: to_int16(x).astype(np.int32),
    "32 bits in int64": lambda x: to_int16(x).astype(np.int64) << 16,
    "list of ints": lambda x: to_int16(x).tolist(),
    "floats on the int16 scale": lambda x: x * 2**15,
    "DC offset": lambda x: x + 0.2,
    "column": lambda x: x[:, None],
    "row": lambda x: x[None],
    "strided": lambda x: np.repeat(x, 2)[::2],
    "transposed stereo": lambda x: np.stack([x, x]).T,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_scores_alike_and_is_not_modified(clip, reference, form):
    samples = FORMS[form](clip)
    before = np.array(samples)
    result = ilstream.analyze(samples, SAMPLE_RATE)
    assert result.score == pytest.approx(reference.score, abs=0.01)
    assert result.level_dbfs.max() == pytest.approx(reference.level_dbfs.max(), abs=0.1)
    np.testing.assert_array_equal(samples, before)


def test_unsigned_bytes_are_centred(clip):
    signed = np.clip(np.round(clip * 128), -128, 127)
    result = ilstream.analyze((signed + 128).astype(np.uint8), SAMPLE_RATE)
    np.testing.assert_array_equal(result.il, ilstream.analyze(signed / 128, SAMPLE_RATE).il)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_an_invalid_sample_is_flagged_and_changes_little(clip, reference, value):
    samples = clip.astype(np.float64)
    samples[SAMPLE_RATE] = value
    result = ilstream.analyze(samples, SAMPLE_RATE)
    assert result.score == pytest.approx(reference.score, abs=0.03)
    assert list(result.flagged_s) == ["bad_samples"]
    assert not np.isclose(samples[SAMPLE_RATE], 0)


@pytest.mark.parametrize(
    ("samples", "sample_rate", "message"),
    [
        (np.zeros((2, SAMPLE_RATE)), SAMPLE_RATE, r"samples\.T"),
        (np.zeros((4, 4, 4)), SAMPLE_RATE, "shape"),
        (np.zeros((SAMPLE_RATE, 0)), SAMPLE_RATE, "shape"),
        (0.5, SAMPLE_RATE, "shape"),
        ([[0.0], [0.0, 1.0]], SAMPLE_RATE, "array"),
        (np.zeros(SAMPLE_RATE, complex), SAMPLE_RATE, "complex"),
        (b"RIFF", SAMPLE_RATE, "bytes"),
        (None, SAMPLE_RATE, "NoneType"),
        (np.zeros(SAMPLE_RATE), None, "sample_rate"),
        (np.zeros(SAMPLE_RATE), 16, "1000 to"),
        (np.zeros(SAMPLE_RATE), float("nan"), "1000 to"),
        (np.zeros(SAMPLE_RATE), "16k", "hertz"),
    ],
)
def test_unusable_arguments_are_explained(samples, sample_rate, message):
    with pytest.raises(IlstreamError, match=message):
        ilstream.analyze(samples, sample_rate)


@pytest.mark.parametrize(
    ("create_samples", "reason"),
    [
        (lambda speech: [], "empty"),
        (lambda speech: speech[:1], "too short"),
        (
            lambda speech: speech[SAMPLE_RATE : SAMPLE_RATE + 3200],
            "too short: 0.2 s, and a score needs 0.225 s",
        ),
        (lambda speech: np.zeros(2 * SAMPLE_RATE), "silent"),
        (lambda speech: np.full(2 * SAMPLE_RATE, 0.3), "silent"),
        (
            lambda speech: np.random.default_rng(0).integers(-1, 2, 3 * SAMPLE_RATE, np.int16),
            "no speech",
        ),
    ],
)
def test_without_a_score_there_is_a_reason(speech, create_samples, reason):
    result = ilstream.analyze(create_samples(speech), SAMPLE_RATE)
    assert (result.score, result.margin_db, result.percentiles) == (None, None, {})
    assert result.reason.startswith(reason)
    assert result.reason in repr(result)
    json.dumps(result.summary(), allow_nan=False)


def test_a_level_that_is_no_number_is_explained():
    with pytest.raises(IlstreamError, match="dB SPL, not '90'"):
        ilstream.analyze(np.zeros(SAMPLE_RATE), SAMPLE_RATE, full_scale_db_spl="90")


def test_statistics_cover_the_speech_alone():
    speech = create_readings(np.linspace(0, 1, 101), flags=Flag.CLIPPING)
    result = create_result(create_readings([0.01] * 50, State.NO_SPEECH) + speech, threshold=0.245)
    assert (result.score, result.margin_db) == pytest.approx((0.5, 0))
    assert result.percentiles == pytest.approx({10: 0.1, 50: 0.5, 90: 0.9})
    assert result.share_under_threshold == pytest.approx(25 / 101)
    assert (result.flagged_s, result.speech_s, result.notes) == ({"clipping": 10.1}, 10.1, [])


def test_with_a_version_1_model_noise_alone_scores_near_zero_with_a_note():
    result = create_result(create_readings([np.nan] * 8 + [0.02] * 20, State.NO_SPEECH))
    assert result.score == pytest.approx(0.02)
    assert "no talker" in result.notes[0]


def test_masked_time_is_counted_apart_from_the_score():
    masked = create_readings([0.01] * 300, State.MASKED)
    result = create_result(masked + create_readings([1] * 30))
    assert (result.score, result.masked_s, result.cut_off_s) == (1, 30, 0)
    stretch = {"start_s": 0.025, "end_s": 30.025, "cuts_off": False}
    assert result.summary()["masked_stretches"] == [stretch]
    assert (create_result(masked).score, create_result(masked).reason[:6]) == (None, "masked")


def test_brief_false_speech_in_long_masking_has_no_score():
    masked = create_readings([0.01] * 100, State.MASKED)
    assert create_result(masked + create_readings([0.5] * 10)).reason.startswith("masked")
    assert create_result(masked + create_readings([0.5] * 20)).score == 0.5


def test_a_summary_has_only_json_values():
    summary = create_result(create_readings([1] * 30, flags=Flag.CLIPPING)).summary()
    assert ast.literal_eval(repr(summary)) == summary


@pytest.mark.parametrize("kind", [bytes, bytearray])
def test_raw_bytes_are_not_guessed_at(speech, kind):
    with pytest.raises(IlstreamError, match="frombuffer"):
        ilstream.analyze(kind((speech * 2**15).astype(np.int16).tobytes()), SAMPLE_RATE)


def test_a_recording_of_one_short_word_is_scored(speech):
    word = speech[SAMPLE_RATE : SAMPLE_RATE + 4000]
    assert ilstream.analyze(word, SAMPLE_RATE).score > 0.9
    in_noise = ilstream.analyze(add_noise(word, -8), SAMPLE_RATE)
    assert (
        in_noise.reason.startswith("too short") if in_noise.score is None else in_noise.score < 0.6
    )


def test_two_spoken_blocks_in_a_longer_recording_have_no_score():
    pause = [reading._replace(is_speaking=False) for reading in create_readings([1] * 20)]
    result = create_result(create_readings([1, 1]) + pause)
    assert result.score is None
    assert result.reason == "too little speech: a score needs 0.3 s of words"


def test_a_result_survives_pickling(reference):
    assert pickle.loads(pickle.dumps(reference)).summary() == reference.summary()


@pytest.mark.slow
def test_a_long_file_is_never_held_in_memory(speech, tmp_path, reference):
    def measure_peak_bytes(duration_s):
        soundfile.write(
            tmp_path / "long.wav", np.resize(speech, duration_s * SAMPLE_RATE), SAMPLE_RATE
        )
        tracemalloc.start()
        ilstream.analyze(tmp_path / "long.wav")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    # Only the readings are kept. The samples would take 64 kB a second.
    retained_bytes_per_s = (
        sum(array.nbytes for array in reference.arrays.values()) / reference.duration_s
    )
    assert retained_bytes_per_s < 2000
    # Both durations fill the 28 s of input that the search for a test signal retains.
    assert measure_peak_bytes(240) - measure_peak_bytes(40) < 200 * 1.6 * retained_bytes_per_s
