"""Any format is read whole and at its true times, or says how much is missing."""

import io
import os
import signal
import socket
import struct
import subprocess
import sys
from fractions import Fraction
from functools import cache
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
import soxr

import ilstream
from ilstream import IlstreamError
from ilstream.audio.decoding.byte_ranges import PipeBytes
from ilstream.audio.decoding.joins import decode_parts
from ilstream.audio.decoding.part import Samples
from ilstream.audio.dsp import resample
from ilstream.audio.files import open_audio
from ilstream.audio.sources.replay import Replay
from ilstream.cli import main
from ilstream.offline.file_discovery import find_recordings
from tests.support.media import (
    FORMATS,
    decode_all,
    encode_audio,
    encode_video,
    encode_with_soundfile,
    retime_packets,
)
from tests.support.recordings import (
    SAMPLE_RATE,
    add_noise,
    parse_json_lines,
    posix_only,
    set_wav_data_size,
)

MARKER_S = 5.0


@cache
def encode_marked(kind):
    """Return 6 s of steady noise, which has a steady bit rate, with a tone burst at `MARKER_S`."""
    samples = np.random.default_rng(0).uniform(-0.05, 0.05, 6 * SAMPLE_RATE)
    samples[round(MARKER_S * SAMPLE_RATE) :][:320] = 0.9 * np.sin(np.arange(320) * 0.4)
    clusters = {"cluster_time_limit": "200"}  # a hole costs the rest of its page or cluster
    options = {"opus": {"page_duration": "100000"}, "mka": clusters, "webm": clusters}
    return encode_audio(samples, kind, options=options.get(kind))


def decode_markers(source, **options):
    """Return `decode_all(source)`, with the time of each marker as `markers_s`."""
    decoded = decode_all(source, **options)
    first_channel = decoded.samples.reshape(len(decoded.samples), -1)[:, 0]
    loud_s = np.flatnonzero(np.abs(first_channel) > 0.5) / decoded.audio.sample_rate
    decoded.markers_s = loud_s[np.diff(loud_s, prepend=-1) > 0.5].tolist()
    return decoded


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_format_is_detected_from_content(save_bytes, kind):
    result = decode_markers(save_bytes(encode_marked(kind), "talk.mp3"))
    assert result.duration_s == pytest.approx(6, abs=0.15)
    assert result.markers_s == pytest.approx([MARKER_S], abs=0.07)
    assert result.audio.notes == []


def test_m4a_scores_like_its_samples(clip, save_bytes):
    result = ilstream.analyze(save_bytes(encode_audio(clip, "m4a"), "memo.qta"))
    assert result.score == pytest.approx(ilstream.analyze(clip, SAMPLE_RATE).score, abs=0.03)
    assert (result.missing_s, result.track) == (0, None)


@pytest.mark.parametrize("kind", ["MAT5", "HTK"])
def test_formats_that_only_libsndfile_decodes(clip, save_bytes, kind):
    samples = decode_markers(save_bytes(encode_with_soundfile(clip, kind, "PCM_16"))).samples
    np.testing.assert_allclose(samples, clip, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "subtype", "endian"),
    [
        *[("WAV", subtype, "BIG") for subtype in ("PCM_16", "PCM_24", "FLOAT")],
        *[("WAV", subtype, "FILE") for subtype in ("G721_32", "NMS_ADPCM_32")],
        *[("AU", subtype, "FILE") for subtype in ("G721_32", "G723_40")],
    ],
)
def test_encodings_that_ffmpeg_misdecodes_use_libsndfile(clip, kind, subtype, endian):
    content = io.BytesIO()
    soundfile.write(content, clip[:SAMPLE_RATE], SAMPLE_RATE, subtype, endian, kind)
    expected, _ = soundfile.read(
        io.BytesIO(content.getvalue()), frames=SAMPLE_RATE, dtype="float32"
    )
    np.testing.assert_array_equal(decode_markers(content).samples[:SAMPLE_RATE], expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "input_fixture"),
    [(kind, "save_bytes") for kind in FORMATS]
    + [(kind, "pipe_bytes") for kind in ("wav", "adpcm", "flac", "opus", "mp3", "ts", "webm")]
    + [(kind, "pipe_bytes") for kind in ("fragments", "avi", "flv", "wv", "tta")],
)
def test_concatenated_files_are_all_read(request, kind, input_fixture):
    result = decode_markers(request.getfixturevalue(input_fixture)(encode_marked(kind) * 3))
    assert result.markers_s == pytest.approx([5, 11, 17], abs=0.3)
    assert result.audio.notes == []


@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
def test_concatenated_wavs_with_placeholder_sizes_lose_no_sample(request, clip, input_fixture):
    wav = set_wav_data_size(encode_with_soundfile(clip, subtype="PCM_24"), 0xFFFF_FFFF)
    result = decode_markers(request.getfixturevalue(input_fixture)(wav * 2))
    np.testing.assert_allclose(result.samples, np.tile(clip, 2), atol=1e-6)


@pytest.mark.parametrize("piece_bytes", [1, 2, 5, 7, 13, 100])
def test_join_is_found_at_any_pipe_read_size(piece_bytes):
    signals = [np.full(length, 0x4952, np.int16) for length in (3, 0, 11)]  # bytes "RI"
    content = io.BytesIO(
        b"".join(set_wav_data_size(encode_with_soundfile(each), 0) for each in signals)
    )
    pieces = decode_parts(PipeBytes(lambda: content.read(piece_bytes)), None)
    arrays = [piece.array[:, 0] for piece in pieces if isinstance(piece, Samples)]
    np.testing.assert_array_equal(np.concatenate(arrays) * 2**15, np.concatenate(signals))


def test_concatenated_files_may_differ_in_rate_and_channels(save_bytes):
    first = decode_markers(save_bytes(encode_marked("wav"))).samples
    second = encode_with_soundfile(
        soxr.resample(np.column_stack([first, first]), 16, 48), "MP3", rate=48_000
    )
    result = decode_markers(save_bytes(encode_marked("mp3") + second))
    assert result.markers_s == pytest.approx([5, 11], abs=0.2)  # with the encoders' padding
    assert "change" in result.audio.notes[0]


def test_cover_art_between_and_after_mp3s_is_no_gap(save_bytes):
    cover_tag = b"ID3\4\0\0\0\4\0\0" + np.random.default_rng(0).bytes(2**16)
    result = decode_markers(
        save_bytes(encode_marked("mp3") + cover_tag + encode_marked("mp3") + cover_tag)
    )
    assert result.markers_s == pytest.approx([5, 11], abs=0.1)
    assert result.audio.missing_s == 0


@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
def test_compressed_wav_is_read_past_a_stale_size(request, input_fixture):
    result = decode_markers(
        request.getfixturevalue(input_fixture)(set_wav_data_size(encode_marked("adpcm"), 8192))
    )
    assert result.markers_s == pytest.approx([MARKER_S], abs=0.01)


@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
def test_large_trailing_chunk_is_not_audio(request, clip, input_fixture):
    size = 2**24 + 2
    wav = encode_with_soundfile(clip) + b"JUNK" + struct.pack("<I", size) + bytes(size)
    wav = wav[:4] + struct.pack("<I", len(wav) - 8) + wav[8:]
    source = request.getfixturevalue(input_fixture)
    assert (
        decode_markers(
            source(wav, 2**20) if input_fixture == "pipe_bytes" else source(wav)
        ).duration_s
        == 6
    )


@pytest.mark.slow
@pytest.mark.parametrize("fill", ["zeros", "noise"])
@pytest.mark.parametrize("kind", ["flac", "opus", "mp3", "aac", "ac3", "m4a", "mka", "webm", "ts"])
def test_corrupt_range_is_a_gap_and_later_times_stay_true(save_bytes, kind, fill):
    content = bytearray(encode_marked(kind))
    start, size = len(content) // 3, len(content) // 12
    content[start : start + size] = (bytes if fill == "zeros" else np.random.default_rng(1).bytes)(
        size
    )
    result = decode_markers(save_bytes(content))
    assert result.markers_s[-1] == pytest.approx(
        decode_markers(save_bytes(encode_marked(kind))).markers_s[0], abs=0.05
    )
    assert 0.4 < result.audio.missing_s < 1.2


def test_gap_is_flagged_and_excluded_from_the_score(speech, save_bytes):
    content = bytearray(encode_audio(speech[: 8 * SAMPLE_RATE], "flac"))
    content[len(content) // 2 : len(content) // 2 + 6000] = bytes(6000)
    result = ilstream.analyze(save_bytes(content))
    assert result.duration_s == pytest.approx(8)
    assert result.flagged_s["lost_samples"] == pytest.approx(result.missing_s, abs=0.3)
    assert result.missing_share == pytest.approx(result.missing_s / 8)
    assert result.score > 0.85


@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
@pytest.mark.parametrize(
    "kind", ["wav", "adpcm", "aiff", "caf", "w64", "flac", "mp3", "mka", "wma", "avi"]
)
def test_truncated_file_reports_missing_time(request, kind, input_fixture):
    result = decode_markers(
        request.getfixturevalue(input_fixture)(encode_marked(kind)[: len(encode_marked(kind)) // 2])
    )
    assert result.duration_s + result.audio.missing_s == pytest.approx(6, abs=0.4)
    assert result.audio.missing_share == pytest.approx(0.5, abs=0.1)
    assert f"{result.audio.missing_s:.2f} s" in result.audio.notes[0]


def test_truncated_video_without_track_duration_reports_missing_time(save_bytes):
    whole = encode_video(
        {"eng": decode_markers(save_bytes(encode_marked("wav"))).samples}, container="matroska"
    )
    half = whole.replace(b"DURATION", b"DURATIOM")[: len(whole) // 2]
    assert decode_markers(save_bytes(half)).audio.missing_share == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
def test_truncated_ogg_counts_its_last_page_and_notes_unknown_length(request, input_fixture):
    whole = encode_audio(
        decode_markers(io.BytesIO(encode_marked("wav"))).samples, "opus"
    )  # a page a second
    result = decode_markers(
        request.getfixturevalue(input_fixture)(whole[: round(len(whole) * 4.5 / 6)])
    )
    assert (result.duration_s, result.audio.missing_s) == pytest.approx((4, 1), abs=0.05)
    assert "how much more" in result.audio.notes[1]


@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
@pytest.mark.parametrize(("container", "codec"), [("avi", "libmp3lame"), ("asf", "wmav2")])
def test_video_without_audio_is_not_missing_audio(request, input_fixture, container, codec):
    samples = decode_markers(io.BytesIO(encode_marked("wav"))).samples
    content = encode_video({"eng": samples}, delay_s=2, container=container, codec=codec)
    source = request.getfixturevalue(input_fixture)
    assert decode_markers(source(content)).audio.notes == []
    assert decode_markers(source(content[: len(content) // 2])).audio.missing_share > 0.3
    zero_filled = content[: len(content) // 2].ljust(len(content), b"\0")
    assert decode_markers(source(zero_filled)).audio.missing_share > 0.3


@pytest.mark.slow
@pytest.mark.parametrize(("kept_share", "code"), [(0.95, 0), (0.85, 3)])
def test_over_a_tenth_missing_fails_the_pass_mark(speech, save_bytes, capsys, kept_share, code):
    wav = encode_with_soundfile(speech[: 4 * SAMPLE_RATE])
    path = save_bytes(wav[: round(kept_share * len(wav))])
    assert main(["analyze", str(path), "--json", "--fail-under", "0.5"]) == code
    assert parse_json_lines(capsys.readouterr().out)[0]["missing_share"] == pytest.approx(
        1 - kept_share, 0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_random_corruption_gives_audio_or_a_clear_error(save_bytes, kind):
    rng = np.random.default_rng(0)
    for max_offset in (64, 64, 1000, 1000, 20_000):
        content = np.frombuffer(encode_marked(kind)[:40_000], np.uint8).copy()
        content[rng.integers(max_offset, size=6)] = rng.integers(256, size=6)
        try:
            with open_audio(save_bytes(content.tobytes())) as audio:
                assert all(
                    block.samples.dtype == np.float32 for block in audio.iter_blocks_with_gaps()
                )
        except IlstreamError as error:
            assert "talk.wav" in str(error)


@pytest.mark.parametrize("kind", FORMATS)
def test_seek_matches_sequential_decoding(save_bytes, kind):
    path = save_bytes(encode_marked(kind))
    with open_audio(path) as audio:
        assert audio.frame_count / audio.sample_rate == pytest.approx(6, abs=0.15)
        audio.seek(4 * audio.sample_rate)
        found_s = 4 + np.argmax(np.abs(audio.read()) > 0.5) / audio.sample_rate
    assert found_s == pytest.approx(decode_markers(path).markers_s[0], abs=0.07)


def test_replay_seeks_in_mp3_without_length_header(save_bytes):
    samples = np.tile(decode_markers(save_bytes(encode_marked("wav"))).samples, 5)
    replay = Replay(
        save_bytes(encode_audio(samples, "mp3", options={"write_xing": "0"})), muted=True
    )
    assert replay.duration_s == pytest.approx(30, abs=0.15)
    replay.seek(29.5)
    chunk = replay.read(1)
    replay.close()
    last_loud = chunk.jump_to_frame + np.flatnonzero(np.abs(chunk.frames) > 0.5)[-1]
    assert last_loud / SAMPLE_RATE == pytest.approx(29.05, abs=0.07)


def test_ctrl_c_in_a_read_callback_is_not_damage():
    class InterruptingFile(io.BytesIO):
        def read(self, size):
            if self.tell() > 60_000 and size == 32_768:  # FFmpeg's buffer
                raise_signal()
            return super().read(size)

    raise_signal = cache(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        decode_markers(InterruptingFile(encode_marked("aiff")))


@pytest.mark.parametrize("container", ["mov", "matroska"])
def test_video_gives_times_frame_rate_and_timecode(save_bytes, container):
    samples = decode_markers(save_bytes(encode_marked("wav"))).samples
    result = decode_markers(
        save_bytes(encode_video({"eng": samples}, delay_s=2, container=container))
    )
    assert result.markers_s == pytest.approx([MARKER_S + 2], abs=0.01)
    assert result.audio.video == (Fraction(30_000, 1001), "01:00:00;00")
    assert result.audio.notes == []


def test_tags_in_a_legacy_code_page(save_bytes):
    samples = decode_markers(save_bytes(encode_marked("wav"))).samples
    content = encode_video({"eng": samples, "fra": samples}, container="matroska")
    result = decode_markers(
        save_bytes(content.replace(b"Lavf", b"caf\xe9").replace(b"eng", b"\xe9ng"))
    )
    assert result.duration_s == 6
    assert result.audio.notes[0].encode()


def test_language_track_is_named_and_can_be_selected(speech, save_bytes, capsys):
    clean = speech[: 3 * SAMPLE_RATE]
    path = save_bytes(encode_video({"eng": clean, "fra": add_noise(clean, -5)}), "film.mov")
    first = ilstream.analyze(path)
    assert (first.track, first.score > 0.8) == (1, True)
    assert "track 1 of 2 (eng)" in first.notes[-1]
    assert main(["analyze", str(path), "--track", "2", "--json"]) == 0
    (second,) = parse_json_lines(capsys.readouterr().out)
    assert (second["track"], second["score"] < 0.7) == (2, True)
    with pytest.raises(IlstreamError, match="no track 3: it has 2"):
        ilstream.analyze(path, track=3)
    with pytest.raises(IlstreamError, match="no audio track"):
        ilstream.analyze(save_bytes(encode_video({})))


@pytest.mark.parametrize("kind", ["wav", "flac", "opus", "ac3"])
def test_surround_downmix_has_bs775_gains(save_bytes, kind):
    tones = 0.2 * np.sin(2 * np.pi * 100 * np.arange(SAMPLE_RATE) / SAMPLE_RATE)
    solo_channels = np.kron(np.eye(6), tones[:, None])  # L, R, C, LFE, Ls, Rs
    result = decode_markers(save_bytes(encode_audio(solo_channels, kind, layout="5.1")))
    rate = result.audio.sample_rate
    levels = np.array(
        [result.samples[round((n + 0.3) * rate) :][: rate // 2].std(0) for n in range(6)]
    )
    expected = [[1, 0], [0, 1], [0.707, 0.707], [0, 0], [0.707, 0], [0, 0.707]]
    np.testing.assert_allclose(levels / tones.std(), expected, atol=0.05)


@pytest.mark.parametrize(
    ("kind", "layout", "channels"),
    [
        *[("wav", layout, 2) for layout in ("3.0", "3.1", "4.0")],
        *[("ac3", layout, 2) for layout in ("3.0", "quad(side)")],
        *[("wav", "2.1", 3), ("wav", "quad", 4), ("flac", "3.0", 3), ("flac", "quad", 4)],
    ],
)
def test_small_mix_is_distinguished_from_labelled_microphones(kind, layout, channels):
    samples = np.zeros((SAMPLE_RATE, av.AudioLayout(layout).nb_channels))
    assert (
        decode_markers(io.BytesIO(encode_audio(samples, kind, layout=layout))).audio.channels
        == channels
    )


def test_only_a_declared_mix_is_downmixed(speech, save_bytes):
    mix = np.random.default_rng(0).normal(0, 0.06, (3 * SAMPLE_RATE, 6))
    mix[:, 2] = speech[: 3 * SAMPLE_RATE]
    path = save_bytes(encode_audio(mix, "wav", layout="5.1"))
    assert ilstream.analyze(path).score < 0.7
    assert ilstream.analyze(path, channel=3).score > 0.8
    assert ilstream.analyze(save_bytes(encode_with_soundfile(mix))).channel == 3


def test_256_channels_open_with_a_last_block_of_one_frame(speech, save_bytes):
    samples = np.zeros((2**14 + 1, 256), np.float32)
    samples[:, 199] = speech[: len(samples)]
    for result in (
        ilstream.analyze(save_bytes(encode_with_soundfile(samples))),
        ilstream.analyze(samples, SAMPLE_RATE),
    ):
        assert (result.channel, result.duration_s) == (200, len(samples) / SAMPLE_RATE)
    with pytest.raises(IlstreamError, match="257 channels"):
        ilstream.analyze(save_bytes(encode_with_soundfile(np.zeros((300, 257)))))
    with pytest.raises(IlstreamError, match="ambiguous"):
        ilstream.Meter(SAMPLE_RATE).process(np.zeros((2, 160)))


def test_low_sample_rate_is_scored_and_flagged(speech, save_bytes):
    downsampled = soxr.resample(speech[: 4 * SAMPLE_RATE], SAMPLE_RATE, 6000)
    result = ilstream.analyze(save_bytes(encode_with_soundfile(downsampled, rate=6000)))
    assert result.score > 0.5
    assert result.flagged_s["narrow_band"] > 2


@pytest.mark.parametrize("rate", [8001, 44_101, 383_999])
def test_odd_sample_rate_is_resampled_accurately_with_a_small_table(rate):
    resampler = resample.Resampler(rate, SAMPLE_RATE)
    tone = resampler.process(np.sin(2 * np.pi * 3000 * np.arange(rate) / rate).astype("f4"))[200:]
    phase = 2 * np.pi * 3000 * np.arange(len(tone)) / SAMPLE_RATE
    _, (residual,), *_ = np.linalg.lstsq(
        np.column_stack([np.sin(phase), np.cos(phase)]), tone, None
    )
    assert (residual / len(tone)) ** 0.5 < 1e-3
    assert resampler._phases.nbytes < 2**20


def test_initial_time_stamp_jump_without_lost_bytes_is_no_gap():
    content = retime_packets(
        encode_marked("opus"), "opus", lambda time_s: time_s + 5000 * (time_s > 0.01)
    )
    decoded = decode_all(io.BytesIO(content))
    assert (decoded.duration_s, decoded.audio.notes) == (pytest.approx(6, abs=0.1), [])


class UnseekableFile(io.BytesIO):
    def seekable(self):
        return False


def test_avi_with_placeholder_sizes_has_no_note(pipe_bytes):
    assert (
        decode_markers(
            pipe_bytes(encode_audio(np.zeros(SAMPLE_RATE), "avi", out=UnseekableFile()))
        ).audio.notes
        == []
    )


def test_aiff_with_placeholder_size_has_no_note(save_bytes):
    content, size = bytearray(encode_marked("aiff")), 0x7F00_0000
    struct.pack_into(">I", content, 4, size + 46)
    struct.pack_into(">I", content, content.index(b"COMM") + 10, size // 2)
    struct.pack_into(">I", content, content.index(b"SSND") + 4, size + 8)
    result = decode_markers(save_bytes(content))
    assert (result.duration_s, result.audio.notes) == (6, [])


def test_ogg_that_starts_mid_broadcast_has_no_note(save_bytes):
    whole = encode_marked("opus")
    pages = whole.split(b"OggS")
    result = decode_markers(save_bytes(b"OggS".join(pages[:3] + pages[33:])))
    assert (result.duration_s, result.audio.notes) == (pytest.approx(3, abs=0.1), [])


def test_wave64_with_placeholder_size_has_no_note(save_bytes):
    content = encode_audio(np.zeros(SAMPLE_RATE), "w64", out=UnseekableFile())
    result = decode_markers(save_bytes(content))
    assert (result.duration_s, result.audio.notes) == (1, [])


def test_headerless_file_is_refused(save_bytes):
    with pytest.raises(IlstreamError, match="sample rate is unknown"):
        open_audio(save_bytes(b"\xfe\x7e" * 8000, "voicemail.ul"))


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile talk.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nhttp://127.0.0.1:{port}/a.ts\n#EXT-X-ENDLIST",
        "\nv=0\nc=IN IP4 127.0.0.1\nm=audio {port} RTP/AVP 0\n",
    ],
)
@pytest.mark.parametrize("start", [b"", b"ID3\4\0\0\0\0\0\0"], ids=["bare", "behind a tag"])
def test_local_file_opens_no_other_file_or_url(save_bytes, monkeypatch, text, start):
    monkeypatch.chdir(save_bytes(encode_marked("wav")).parent)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(IlstreamError):
            open_audio(
                save_bytes(start + text.format(port=server.getsockname()[1]).encode(), "a.m3u8")
            )
        with pytest.raises(BlockingIOError):
            server.accept()


def test_directory_is_searched_by_content(save_bytes, tmp_path):
    for name, kind in (("a.ts", "ts"), ("b", "m4a"), ("c.dat", "wav")):
        save_bytes(encode_marked(kind), name)
    save_bytes(b"export const talk = 1;\n" * 99, "code.ts")
    save_bytes(np.random.default_rng(0).bytes(50_000), "model.bin")
    save_bytes(b"", "damaged.wav")
    found = [os.path.basename(name) for name in find_recordings([tmp_path])]  # noqa: PTH119
    assert found == ["a.ts", "b", "c.dat", "damaged.wav"]
    assert find_recordings([tmp_path / "*.ts"]) == [
        str(tmp_path / "a.ts"),
        str(tmp_path / "code.ts"),
    ]


@posix_only
def test_named_pipe_is_read_if_named_and_skipped_in_a_directory(save_bytes, tmp_path):
    path = save_bytes(encode_marked("wav"))
    os.mkfifo(tmp_path / "pipe.wav")
    assert find_recordings([tmp_path]) == [str(path)]
    with subprocess.Popen(["cp", path, tmp_path / "pipe.wav"]):
        assert decode_markers(tmp_path / "pipe.wav").duration_s == 6


@pytest.mark.slow
def test_wav_is_read_without_importing_pyav(save_bytes):
    script = "import sys, ilstream.audio.files as f; f.open_audio(sys.argv[1]).read()"
    script += "; print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", script, save_bytes(encode_marked("wav"))]
    ).split()
    assert b"soundfile" in modules
    assert b"av" not in modules


def test_open_files_and_home_paths(save_bytes, monkeypatch):
    path = save_bytes(encode_marked("m4a"))
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(path.parent))
    expected = decode_markers(path).samples
    with path.open("rb") as file:
        rewritten_file = io.BytesIO()
        rewritten_file.write(encode_marked("m4a"))
        for source in (file, file, rewritten_file, rewritten_file, "~/talk.wav"):
            np.testing.assert_array_equal(decode_markers(source).samples, expected)
        assert not file.closed
    assert ilstream.rank("~")[0].duration_s == pytest.approx(6, abs=0.1)
    with path.open(encoding="utf-8") as text, pytest.raises(IlstreamError, match='"rb"'):
        open_audio(text)


def test_dataset_item_types(clip, save_bytes):
    stereo, wav = (
        np.stack([clip, clip / 2]),
        encode_with_soundfile(np.column_stack([clip, clip / 2]), subtype="FLOAT"),
    )
    decoded = {"array": stereo, "sampling_rate": SAMPLE_RATE, "path": None}
    samples = SimpleNamespace(data=stereo, sample_rate=SAMPLE_RATE)
    for item in (
        decoded,
        {"audio": decoded, "text": "words"},
        {"bytes": wav, "path": "a.wav"},
        {"bytes": None, "path": str(save_bytes(wav))},
        SimpleNamespace(get_all_samples=lambda: samples),
    ):
        np.testing.assert_array_equal(decode_markers(item).samples, stereo.T)
    with pytest.raises(IlstreamError, match='"array"'):
        open_audio({"text": "words"})


def test_tensors(clip):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(clip, requires_grad=True)
    for source in (tensor, tensor[None], tensor.bfloat16()):
        np.testing.assert_allclose(
            decode_markers(source, sample_rate=SAMPLE_RATE).samples, clip, rtol=0.01
        )


def test_memoryview_of_bytes_is_refused_and_of_samples_is_read(clip):
    with pytest.raises(IlstreamError, match="bytes do not say"):
        ilstream.analyze(memoryview(clip.tobytes()), SAMPLE_RATE)
    np.testing.assert_array_equal(
        decode_markers(memoryview(clip), sample_rate=SAMPLE_RATE).samples, clip
    )
