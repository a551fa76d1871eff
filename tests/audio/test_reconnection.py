"""A live stream reconnects, repeats no audio, keeps true time and reports each outage."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import ilstream
from ilstream.audio.sources.stream import Stream
from ilstream.audio.transport import stream_audio
from ilstream.cli import main
from tests.support.live import TIMEOUT_S
from tests.support.media import encode_audio
from tests.support.recordings import SAMPLE_RATE, parse_json_lines
from tests.support.servers import (
    IcecastServer,
    LiveHlsServer,
    create_time_code,
    format_playlist,
    measure_time_errors_s,
    split_segments,
)

pytestmark = pytest.mark.slow

MP3_BYTES_PER_S = 8000


def encode_broadcast(samples):
    return encode_audio(samples, "mp3", options={"write_xing": "0", "id3v2_version": "0"})


def read_stream(url, duration_s):
    """Return the stream, and its first `duration_s` with zeros in the gaps."""
    samples, deadline_s = np.zeros(0, np.float32), time.monotonic() + TIMEOUT_S
    with closing(Stream(url)) as stream:
        while len(samples) < duration_s * stream.sample_rate and not stream.has_ended:
            assert time.monotonic() < deadline_s, f"only {len(samples)} frames in {TIMEOUT_S} s"
            chunk = stream.read(1)
            samples = np.concatenate([samples, np.zeros(chunk.lost_frames), chunk.frames])
    return stream, samples


def test_icecast_burst_is_scored_once(serve):
    server = IcecastServer(encode_broadcast(create_time_code(30)), MP3_BYTES_PER_S, 8, [(8.3, 8.4)])
    stream, samples = read_stream(serve(server), 9.5)
    errors_s = measure_time_errors_s(samples, SAMPLE_RATE)
    assert len(errors_s) >= 37
    assert np.ptp(errors_s) < 0.05
    assert (stream.audio.missing_s, stream.has_ended) == (0, False)
    assert "retrying" in stream.pop_faults()[0]


def test_icecast_outage_longer_than_the_burst_is_a_gap_of_the_true_length(serve):
    server = IcecastServer(encode_broadcast(create_time_code(30)), MP3_BYTES_PER_S, 1, [(1.5, 3.5)])
    stream, samples = read_stream(serve(server), 5.5)
    errors_s = measure_time_errors_s(samples, SAMPLE_RATE)
    assert len(errors_s) >= 4
    assert np.abs(errors_s).max() < 1
    assert stream.audio.missing_s > 0.7


@pytest.mark.parametrize("headers", [{"icy-name": "test"}, {}])
def test_muted_icecast_stream_runs_on_at_its_true_time(serve, headers):
    samples = create_time_code(30)
    samples[: 10 * SAMPLE_RATE] = 0
    server = IcecastServer(encode_broadcast(samples), MP3_BYTES_PER_S, 8, [(8.3, 8.4)], headers)
    stream, samples = read_stream(serve(server), 11.5)
    errors_s = measure_time_errors_s(samples, SAMPLE_RATE)
    assert (len(errors_s) > 0, stream.has_ended) == (True, False)
    assert np.abs(errors_s).max() < 1


def test_time_stamps_give_the_length_of_an_outage(serve, speech):
    segments = split_segments(speech[: 8 * SAMPLE_RATE], 1)
    bodies = [b"".join(segments[:3]), b"".join(segments[4:])]
    url = serve(lambda h: h.send_body(bodies.pop(0), "close") if bodies else h.send_error(404))
    result = ilstream.analyze(url)
    assert (result.duration_s, result.missing_s) == pytest.approx((8, 1), abs=0.15)
    assert "lost_samples" in result.flagged_s


def test_disconnected_stream_leaves_a_growing_gap(serve):
    server = IcecastServer(encode_broadcast(create_time_code(9)), MP3_BYTES_PER_S, 1, [(2, 99)])
    stream, _ = read_stream(serve(server), 2.6)
    assert not stream.has_ended
    assert stream.get_result_metadata()["missing_s"] > 0


def test_live_hls_waits_for_segments_longer_than_the_timeouts(serve, monkeypatch):
    params = replace(stream_audio.DEFAULT_PARAMS, read_timeout_s=0.1, reconnect_timeout_s=0.1)
    monkeypatch.setattr(stream_audio, "DEFAULT_PARAMS", params)
    stream, samples = read_stream(
        serve(LiveHlsServer(split_segments(create_time_code(4), 1), 1, 9)), 9
    )
    assert len(samples) / stream.sample_rate == pytest.approx(4, abs=0.1)
    assert (stream.has_ended, stream.audio.notes, stream.pop_faults()) == (True, [], [])


def test_live_hls_runs_on_after_its_playlist_fails(serve, capsys):
    segments = split_segments(create_time_code(12), 1)
    windows = [range(3), None, None, range(1, 4), None, range(7, 10), range(9, 12)]

    def respond(handler):
        if handler.path.endswith(".ts"):
            return handler.send_body(segments[int(handler.path[1:-3])])
        if (indices := windows.pop(0)) is None:
            return handler.send_error(503)
        handler.send_body(format_playlist(indices, 1, has_ended=not windows))

    assert main(["live", serve(respond), "--json"]) == 0
    *events, summary = parse_json_lines(capsys.readouterr().out)
    faults = [event for event in events if "503" in event.get("message", "")]
    assert [(fault["type"], fault["fatal"]) for fault in faults] == [("fault", False)] * 2
    assert (summary["duration_s"], summary["missing_s"]) == pytest.approx((12, 3), abs=0.2)


def test_live_hls_follows_an_encoder_restart_and_ignores_a_stale_playlist(serve):
    segments = split_segments(create_time_code(1), 0.25)
    windows = [range(100, 103), range(99, 102), range(101, 104), range(2)]

    def respond(handler):
        if handler.path.endswith(".ts"):
            requested.append(index := int(handler.path[1:-3]))
            return handler.send_body(segments[index % 100])
        handler.send_body(format_playlist(windows.pop(0), 0.25, has_ended=not windows))

    requested = []
    stream, _ = read_stream(serve(respond), 99)
    assert (requested, stream.has_ended) == ([100, 101, 102, 103, 0, 1], True)
