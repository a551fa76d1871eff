"""Jitter, restarts and pauses are not damage, and every byte is decoded or counted as missing."""

import io
from itertools import count

import numpy as np
import pytest

import ilstream
from ilstream import IlstreamError
from tests.support.media import FORMATS, decode_all, encode_audio, encode_video, retime_packets
from tests.support.recordings import SAMPLE_RATE
from tests.support.servers import create_time_code, measure_time_errors_s, split_segments

TIME_CODE = create_time_code(6)


def decode_bytes(content, **options):
    return decode_all(io.BytesIO(content), **options)


def get_max_time_error_s(decoded):
    return np.abs(measure_time_errors_s(decoded.samples, decoded.audio.sample_rate)).max()


@pytest.mark.parametrize("kind", ["webm", "mka", "flv", "ts", "m4a"])
@pytest.mark.parametrize("period", [21, 10**6], ids=["DTX", "no packets"])
def test_pause_without_packets_is_silence(kind, period):
    indices = count()
    content = retime_packets(
        encode_audio(TIME_CODE, kind),
        kind,
        lambda time_s: time_s if next(indices) % period == 0 or not 1 < time_s < 4 else None,
    )
    decoded = decode_bytes(content)
    assert (decoded.duration_s, decoded.audio.notes) == (pytest.approx(6, abs=0.15), [])
    assert get_max_time_error_s(decoded) < 0.15


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["flv", "ts", "m4a", "webm"])
@pytest.mark.parametrize("seed", range(3))
def test_arrival_times_as_time_stamps_change_no_sample(kind, seed):
    content = encode_audio(np.tile(TIME_CODE, 2), kind)
    arrivals_s = np.cumsum(np.random.default_rng(seed).uniform(0.1, 1.5, 99))
    retimed = retime_packets(content, kind, lambda t: arrivals_s[arrivals_s > t][0] + t / 25)
    decoded = decode_bytes(retimed)
    assert decoded.audio.notes == []
    assert decoded.duration_s == pytest.approx(12, abs=0.15)
    assert np.count_nonzero(decoded.samples == 0) < 0.1 * decoded.audio.sample_rate


@pytest.mark.parametrize("offsets_s", [(1000, 0, 1016), (0, 0, 0), (0, 3600, 100)])
def test_time_stamp_restart_loses_nothing(offsets_s):
    content = encode_audio(TIME_CODE, "ts")
    parts = [
        retime_packets(content, "ts", lambda t, s=offset_s: t + s + 1) for offset_s in offsets_s
    ]
    decoded = decode_bytes(b"".join(parts))
    assert (decoded.duration_s, decoded.audio.notes) == (pytest.approx(18, abs=0.15), [])


def test_removed_transport_packets_and_ogg_pages_are_losses():
    segments = split_segments(TIME_CODE, 1)
    pages = encode_audio(TIME_CODE, "opus").split(b"OggS")
    for content in b"".join(segments[:2] + segments[3:]), b"OggS".join(pages[:5] + pages[6:]):
        decoded = decode_bytes(content)
        assert (decoded.duration_s, decoded.audio.missing_s) == pytest.approx((6, 1), abs=0.1)


@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
def test_intact_fragmented_mp4_has_no_note(request, input_fixture):
    options = {"movflags": "frag_keyframe+empty_moov", "frag_duration": "1000000"}
    decoded = decode_all(
        request.getfixturevalue(input_fixture)(encode_audio(TIME_CODE, "m4a", options=options))
    )
    assert (decoded.duration_s, decoded.audio.notes) == (pytest.approx(6, abs=0.15), [])


@pytest.mark.slow
@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
@pytest.mark.parametrize("kind", ["wav", "adpcm", "aiff", "flac", "opus", "m4a", "webm", "ts"])
def test_appended_mp3_is_read(request, input_fixture, kind):
    mp3 = encode_audio(TIME_CODE, "mp3", options={"id3v2_version": "0"} if kind == "wav" else None)
    decoded = decode_all(
        request.getfixturevalue(input_fixture)(encode_audio(TIME_CODE, kind) + mp3)
    )
    assert decoded.duration_s == pytest.approx(12, abs=0.3)
    assert decoded.audio.missing_s == 0


@pytest.mark.parametrize(("first", "second"), [("flac", "wav"), ("opus", "flac"), ("m4a", "opus")])
def test_other_appended_formats_are_read(first, second):
    decoded = decode_bytes(encode_audio(TIME_CODE, first) + encode_audio(TIME_CODE, second))
    assert (decoded.duration_s, decoded.audio.missing_s) == (pytest.approx(12, abs=0.1), 0)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["flac", "opus", "m4a", "webm", "mp3", "aac", "wv", "wma"])
def test_undecodable_bytes_are_missing_and_tags_are_not(kind):
    content = encode_audio(TIME_CODE, kind)
    noise = np.random.default_rng(0).bytes(len(content))
    assert decode_bytes(content + noise).audio.missing_share == pytest.approx(0.5, abs=0.1)
    ape_footer = b"APETAGEX\xd0\7\0\0" + (len(noise) + 32).to_bytes(4, "little") + bytes(16)
    for tag in b"TAG" + bytes(125), noise + ape_footer:
        assert decode_bytes(content + tag).audio.missing_s == 0


@pytest.mark.slow
@pytest.mark.parametrize("input_fixture", ["save_bytes", "pipe_bytes"])
@pytest.mark.parametrize(
    "options", [None, {"mpegts_start_pid": "300"}], ids=["same PID", "new PID"]
)
def test_transport_stream_that_changes_codec_is_read(request, monkeypatch, input_fixture, options):
    monkeypatch.setitem(FORMATS, "ts_aac", ("mpegts", "aac", 48_000))
    content = encode_audio(np.tile(TIME_CODE, 2), "ts") + encode_audio(
        TIME_CODE, "ts_aac", options=options
    )
    decoded = decode_all(request.getfixturevalue(input_fixture)(content))
    assert (decoded.duration_s, decoded.audio.missing_s) == (pytest.approx(18, abs=0.3), 0)


def test_times_count_from_a_picture_that_starts_after_the_sound():
    decoded = decode_bytes(encode_video([TIME_CODE], video_delay_s=2, container="matroska"))
    errors_s = measure_time_errors_s(decoded.samples, SAMPLE_RATE)
    np.testing.assert_allclose(errors_s, -2, atol=0.05)
    assert "2.00 s before the picture" in decoded.audio.notes[0]


def test_picture_that_probing_misses_adds_no_leading_silence(speech, pipe_bytes):
    options = {"container": "mpegts", "codec": "mp2", "delay_s": 100, "video_delay_s": 105}
    decoded = decode_all(pipe_bytes(encode_video([speech[: 8 * SAMPLE_RATE]], **options)))
    assert decoded.audio.total_s == pytest.approx(8, abs=0.2)


def test_sound_1000_hours_after_the_picture_costs_no_work(speech, save_bytes):
    path = save_bytes(
        encode_video([speech[: 3 * SAMPLE_RATE]], delay_s=3_600_000, container="matroska")
    )
    result = ilstream.analyze(path)
    assert result.duration_s == pytest.approx(3_600_003, abs=0.1)
    assert result.time_s[-1] == pytest.approx(3_600_003, abs=0.2)
    assert (result.score > 0.8, result.missing_s, len(result.time_s) < 1000) == (True, 0, True)
    assert "lost_samples" not in result.flagged_s
    with pytest.raises(IlstreamError, match="at most 3600 s can be filled"):
        ilstream.features(path)


@pytest.mark.parametrize("container", ["mxf", "mov", "matroska"])
def test_mono_tracks_are_channels(speech, save_bytes, container):
    tracks = np.zeros((6, 3 * SAMPLE_RATE))
    tracks[2] = speech[: tracks.shape[1]]
    path = save_bytes(encode_video(tracks, container=container, sample_rate=48_000))
    result = ilstream.analyze(path)
    assert (result.score > 0.8, result.channel, result.channels) == (True, 3, 6)
    assert (result.duration_s, result.missing_s) == (pytest.approx(3, abs=0.1), 0)
    assert ilstream.analyze(path, track=3).score == pytest.approx(result.score, abs=0.01)
    assert ilstream.analyze(path, track=1).score is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_random_cut_is_reported_by_every_format_that_declares_its_end(seed, pipe_bytes):
    rng = np.random.default_rng(seed)
    kind = rng.choice(sorted(FORMATS.keys() - {"aac", "ac3", "ts", "fragments"}))
    content = encode_audio(TIME_CODE, kind)
    content = content[: rng.integers(100, len(content))]
    try:
        decoded = decode_all(pipe_bytes(content) if rng.random() < 0.5 else io.BytesIO(content))
    except IlstreamError:
        return
    assert decoded.duration_s > 5.65 or decoded.audio.missing_s > 0, kind
