"""Files and pipes as users save them."""

import io
import sys

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import ilstream
from ilstream import IlstreamError
from ilstream.audio.files import open_audio
from ilstream.offline.analysis import analyze_audio
from ilstream.pipeline.options import Options
from tests.support.media import encode_with_soundfile
from tests.support.recordings import SAMPLE_RATE, posix_only, run_tool, set_wav_data_size


def read_samples(path):
    with open_audio(path) as audio:
        return np.concatenate(list(audio.iter_blocks(5000)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "subtype", "rate"),
    [
        ("WAV", "PCM_16", 22_050),
        ("WAV", "PCM_24", 44_100),
        ("WAV", "PCM_32", 192_000),
        ("WAV", "DOUBLE", 16_000),
        ("WAVEX", "PCM_24", 96_000),
        ("RF64", "FLOAT", 48_000),
        ("FLAC", "PCM_16", 32_000),
        ("AIFF", "PCM_16", 44_100),
        ("OGG", "VORBIS", 44_100),
        ("OGG", "OPUS", 48_000),
        ("MP3", "MPEG_LAYER_III", 44_100),
    ],
)
def test_every_format_gives_the_same_score(clip, reference, save_bytes, kind, subtype, rate):
    result = ilstream.analyze(
        save_bytes(
            encode_with_soundfile(soxr.resample(clip, SAMPLE_RATE, rate), kind, subtype, rate)
        )
    )
    assert result.score == pytest.approx(reference.score, abs=0.03)
    assert (result.sample_rate, result.notes) == (rate, [])
    assert result.duration_s == pytest.approx(6, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
@pytest.mark.parametrize("size", [0, 0xFFFF_FFFF, 0x7FFF_F000, 6000])
@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("WAV", "PCM_16"), ("WAV", "PCM_U8"), ("WAV", "ULAW"), ("WAV", "FLOAT"), ("WAVEX", "PCM_24")],
)
def test_wrong_header_size_loses_no_sample(request, clip, input_fixture, size, kind, subtype):
    wav = encode_with_soundfile(np.stack([clip, clip / 2], axis=1), kind, subtype)
    path = request.getfixturevalue(input_fixture)(set_wav_data_size(wav, size))
    np.testing.assert_array_equal(
        read_samples(path), soundfile.read(io.BytesIO(wav), dtype="f4")[0]
    )


@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
@pytest.mark.parametrize("tag", [b"LIST\x00\x10\0\0", b"id3 \x00\x10\0\0", b"ID3\x04\0\0\0\0"])
def test_trailing_tags_are_not_audio(request, clip, input_fixture, tag):
    path = request.getfixturevalue(input_fixture)(
        encode_with_soundfile(clip) + tag + b"\x7f" * 4096
    )
    assert len(read_samples(path)) == len(clip)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "ffmpeg -v error -i {} -f wav -",
        "ffmpeg -v error -i {} -ac 2 -ar 48000 -c:a pcm_s24le -rf64 always -f wav -",
        "sox --ignore-length {} -e float -t wav -",
    ],
)
def test_output_piped_from_ffmpeg_and_sox(clip, reference, save_bytes, pipe_bytes, command):
    source = save_bytes(encode_with_soundfile(clip))
    result = ilstream.analyze(
        pipe_bytes(run_tool(*(word.format(source) for word in command.split())))
    )
    assert result.score == pytest.approx(reference.score, abs=0.03)
    assert result.duration_s == pytest.approx(6)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mp3", "flac"])
def test_compressed_file_without_length_is_read_to_its_end(speech, save_bytes, kind):
    noise_first = np.concatenate([np.random.default_rng(0).uniform(-0.5, 0.5, SAMPLE_RATE), speech])
    source = save_bytes(encode_with_soundfile(noise_first))
    content = run_tool("ffmpeg", "-v", "error", "-i", source, "-q:a", "4", "-f", kind, "-")
    result = ilstream.analyze(save_bytes(content, f"talk.{kind}"))
    assert result.duration_s == pytest.approx(len(noise_first) / SAMPLE_RATE, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["default", "paper"])
def test_piped_film_is_scored_on_its_dialogue_channel(speech, pipe_bytes, model):
    dialogue = np.pad(speech[: 16 * SAMPLE_RATE], (2 * SAMPLE_RATE, 0))
    rng = np.random.default_rng(0)
    envelope = np.exp(-(np.arange(len(dialogue)) % 7000) / 900)
    effects = 0.3 * envelope[:, None] * rng.standard_normal((len(dialogue), 2))
    film = encode_with_soundfile(np.column_stack([effects, dialogue]), subtype="FLOAT")
    readings = []
    with open_audio(pipe_bytes(film, 30_001)) as audio:
        result = analyze_audio(audio, Options(model=model), readings.extend)
    assert result.channel == 3
    dialogue_result = ilstream.analyze(dialogue, SAMPLE_RATE, model=model)
    assert result.channel_scores[2] == pytest.approx(dialogue_result.score)
    np.testing.assert_allclose(result.il[40:], dialogue_result.il[40:], atol=1e-4)
    np.testing.assert_array_equal([reading.time_s for reading in readings], result.time_s)
    np.testing.assert_array_equal([reading.il for reading in readings[60:]], result.il[60:])


def test_reading_mp3_in_blocks_adds_no_clicks(clip, save_bytes):
    path = save_bytes(encode_with_soundfile(clip, "MP3"), "talk.mp3")
    np.testing.assert_allclose(
        read_samples(path), soundfile.read(path)[0], atol=1e-5
    )  # two decoders


def test_mp3_that_starts_mid_frame(clip, save_bytes):
    result = ilstream.analyze(save_bytes(encode_with_soundfile(clip, "MP3")[1001:], "radio.mp3"))
    assert result.duration_s > 5


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
def test_truncated_file_is_scored_with_a_note(speech, save_bytes, kind):
    content = encode_with_soundfile(speech[: 6 * SAMPLE_RATE], kind)
    result = ilstream.analyze(save_bytes(content[: len(content) // 2 + 1]))
    assert result.duration_s == pytest.approx(3, abs=0.5)
    assert result.score > 0.8
    assert "cut short" in result.notes[0]


def test_float_file_on_the_int16_scale_has_its_true_level(clip, reference, save_bytes):
    result = ilstream.analyze(save_bytes(encode_with_soundfile(clip * 2**15, subtype="FLOAT")))
    np.testing.assert_allclose(result.level_dbfs, reference.level_dbfs, atol=0.01)
    assert result.score == pytest.approx(reference.score)


@pytest.mark.parametrize("size", [None, 0])
def test_seek_is_sample_exact(clip, save_bytes, size):
    wav = encode_with_soundfile(clip, subtype="FLOAT")
    with open_audio(save_bytes(wav if size is None else set_wav_data_size(wav, size))) as audio:
        assert audio.frame_count == len(clip)
        for frame in (50_000, 0, 123, len(clip) - 10, len(clip) + 10):
            audio.seek(frame)
            np.testing.assert_array_equal(audio.read(100), clip[frame : frame + 100])


LEGACY_NAME = "caf\udce9.wav" if sys.platform == "linux" else "café.wav"


@pytest.mark.parametrize("name", ["é 語.wav", LEGACY_NAME, "no suffix", "talk.raw"])
def test_any_file_name_opens(clip, save_bytes, name):
    assert len(read_samples(save_bytes(encode_with_soundfile(clip), name))) == len(clip)


def test_wav_without_samples_is_empty_not_an_error(save_bytes):
    assert ilstream.analyze(save_bytes(encode_with_soundfile(np.zeros(0)))).reason.startswith(
        "empty"
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nothing.wav", b"", "the file is empty"),
        ("notes.wav", b"These are my notes.", "not audio"),
        ("header.wav", encode_with_soundfile(np.zeros(10))[:30], "not audio"),
        ("slow.wav", encode_with_soundfile(np.zeros(10), rate=400), "400 Hz"),
        (
            "my talk.m4a",
            b"\0\0\0 ftypM4A " * 9,
            "its index is missing",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_file_and_the_cause(save_bytes, name, content, message):
    with pytest.raises(IlstreamError, match=f"{name}: .*{message}"):
        ilstream.analyze(save_bytes(content, name))


@posix_only
def test_path_errors_are_distinguished(tmp_path, save_bytes):
    (tmp_path / "loop").symlink_to("loop")
    for name, message in (
        ("missing.wav", "no such file"),
        ("", "a directory"),
        ("loop", "cannot be read"),
    ):
        with pytest.raises(IlstreamError, match=message):
            ilstream.analyze(tmp_path / name)
    with pytest.raises(IlstreamError, match="16000 Hz, not 48000"):
        ilstream.analyze(save_bytes(encode_with_soundfile(np.zeros(10))), 48_000)


def test_pipe_accepts_flac(clip, reference, pipe_bytes):
    result = ilstream.analyze(pipe_bytes(encode_with_soundfile(clip, "FLAC")))
    assert result.score == pytest.approx(reference.score, abs=0.01)


@pytest.mark.slow
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(damage=st.dictionaries(st.integers(0, 47), st.integers(0, 255), max_size=4))
def test_corrupt_header_gives_a_result_or_a_clear_error(tmp_path_factory, speech, damage):
    content = bytearray(set_wav_data_size(encode_with_soundfile(speech[:3000]), 0))
    for position, value in damage.items():
        content[position] = value
    path = tmp_path_factory.getbasetemp() / "damaged.wav"
    path.write_bytes(content)
    try:
        assert ilstream.analyze(path).duration_s < 2
    except IlstreamError as error:
        assert "damaged.wav" in str(error)
