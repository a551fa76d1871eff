"""HLS: every segment is decoded once, or is a gap of its listed duration."""

import re

import numpy as np
import pytest
from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ilstream import IlstreamError
from tests.support.media import decode_all, encode_audio
from tests.support.recordings import run_tool
from tests.support.servers import (
    create_time_code,
    format_playlist,
    measure_time_errors_s,
    split_segments,
)

SEGMENT_COUNT = 10
PLAYLIST = format_playlist(range(SEGMENT_COUNT), 1)


@pytest.fixture(scope="module")
def segments():
    return split_segments(create_time_code(SEGMENT_COUNT), 1)


def create_responder(segments, playlist=PLAYLIST, failures=(), files=()):
    """`failures` maps a segment's index to a status, or to None for a disconnection."""

    def respond(handler):
        if not (match := re.search(r"(\d+)\.ts$", handler.path)):
            return handler.send_body(dict(files).get(handler.path, playlist), ranges=True)
        if (index := int(match[1])) not in failures:
            return handler.send_body(segments[index])
        status = failures[index]
        handler.send_error(status) if status else handler.send_body(segments[index], end=500)

    return respond


def assert_times_are_true(decoded, missing_s=0):
    errors_s = measure_time_errors_s(decoded.samples, decoded.audio.sample_rate)
    assert len(errors_s) >= 2 * (SEGMENT_COUNT - missing_s)
    assert np.abs(errors_s).max() < 0.2
    assert decoded.audio.missing_s == pytest.approx(missing_s, abs=0.15 * bool(missing_s))
    assert decoded.audio.total_s == pytest.approx(SEGMENT_COUNT, abs=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ts", "aac"])
@pytest.mark.parametrize(
    "failures",
    [{}, {4: 404}, {4: 503}, {4: None}, dict.fromkeys(range(5), 404), {2: 404, 8: 503, 9: 404}],
    ids=str,
)
def test_failed_segment_is_a_gap(serve, kind, failures):
    tag = b"ID3\4\0\0\0\0\0\1\0" * (kind == "aac")  # packed audio has one in each segment
    segments = [tag + each for each in split_segments(create_time_code(SEGMENT_COUNT), 1, kind)]
    decoded = decode_all(serve(create_responder(segments, failures=failures)))
    assert_times_are_true(decoded, len(failures))


def test_segment_that_fails_once_is_retried(serve, segments):
    respond = create_responder(segments)
    url = serve(lambda h: h.send_error(503) if h.request_index in (3, 6) else respond(h))
    assert_times_are_true(decode_all(url))


def test_segments_that_are_not_audio_are_missing(serve, segments):
    decoded = decode_all(serve(create_responder([*segments[:7], *[b"<html>Sorry</html>"] * 3])))
    assert_times_are_true(decoded, 3)


def test_encrypted_segments(serve, segments):
    def encrypt(index):
        padder = padding.PKCS7(128).padder()
        encryptor = Cipher(algorithms.AES(key), modes.CBC(index.to_bytes(16))).encryptor()
        return encryptor.update(padder.update(segments[index]) + padder.finalize())

    key, header = bytes(range(16)), '#EXT-X-KEY:METHOD=AES-128,URI="key"'
    playlist = format_playlist(range(SEGMENT_COUNT), 1, header=header)
    encrypted = list(map(encrypt, range(SEGMENT_COUNT)))
    url = serve(create_responder(encrypted, playlist, files={"/key": key}))
    assert_times_are_true(decode_all(url))


@pytest.mark.parametrize("flags", [["-hls_flags", "single_file"], []], ids=["byte ranges", "gap"])
def test_fragmented_mp4_segments(serve, save_bytes, tmp_path, flags):
    source = save_bytes(encode_audio(create_time_code(SEGMENT_COUNT), "wav"))
    options = ["-hls_time", "1", "-hls_list_size", "0", "-hls_segment_type", "fmp4", *flags]
    run_tool("ffmpeg", "-v", "error", "-i", source, *options, tmp_path / "list.m3u8")

    def respond(handler):
        if handler.path == "/list4.m4s":
            return handler.send_error(404)
        name = handler.path[1:].replace("talk", "list.m3u8")
        handler.send_body((tmp_path / name).read_bytes(), ranges=True)

    assert_times_are_true(decode_all(serve(respond)), 0 if flags else 1)


def test_default_audio_rendition_is_named_and_another_can_be_chosen(serve, segments):
    master = b"""#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="French",URI="fra"
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="English",DEFAULT=YES,URI="eng"
#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="a"
video"""
    files = {"/eng": PLAYLIST, "/fra": format_playlist(range(2), 1)}
    url = serve(create_responder(segments, master, files=files))
    assert_times_are_true(decoded := decode_all(url))
    assert "track 2 of 2 (English)" in decoded.audio.notes[0]
    assert decode_all(url, track=1).duration_s == pytest.approx(2, abs=0.1)
    with pytest.raises(IlstreamError, match="no track 3"):
        decode_all(url, track=3)


def test_error_page_in_place_of_a_segment_is_a_failed_segment(serve, segments):
    decoded = decode_all(serve(create_responder([*segments[:-1], b"<html>Not found</html>"])))
    assert_times_are_true(decoded, missing_s=1)


def test_playlist_that_stops_without_an_end_tag_is_incomplete(serve, segments):
    respond = create_responder(segments, format_playlist(range(2), 0.1, has_ended=False))
    url = serve(
        lambda handler: handler.send_error(503) if handler.request_index > 2 else respond(handler)
    )
    audio = decode_all(url).audio
    assert (audio.is_incomplete, audio.missing_s > 0) == (True, True)


@pytest.mark.parametrize(
    ("playlist", "message"),
    [
        (b"#EXTM3U\n#EXTINF:nan,\n0.ts", "not a valid HLS playlist"),
        (b"#EXTM3U\n#EXT-X-ENDLIST", "no segments"),
        (b"#EXTM3U\n#EXTINF:-1,Radio\nstream.mp3", "not a valid HLS playlist"),
        (b'#EXTM3U\n#EXT-X-KEY:METHOD=SAMPLE-AES,URI="k"\n#EXTINF:1,\n0.ts', "encryption"),
    ],
)
def test_unusable_playlist_is_a_clear_error(serve, playlist, message):
    with pytest.raises(IlstreamError, match=message):
        decode_all(serve(create_responder([], playlist)))


def test_playlist_opens_no_local_file(serve, segments, save_bytes):
    playlist = f"#EXTM3U\n#EXTINF:1,\n{save_bytes(segments[0], 'own.ts').as_uri()}\n#EXT-X-ENDLIST"
    with pytest.raises(IlstreamError, match="cannot be opened"):
        decode_all(serve(create_responder([], playlist.encode())))
