"""A download is read whole, or its result says that it was not."""

import gzip
import io
import time
from dataclasses import replace

import numpy as np
import pytest
import trustme

import ilstream
from ilstream import IlstreamError
from ilstream.audio.transport import stream_audio
from ilstream.cli import main
from tests.support.media import FORMATS, decode_all, encode_audio
from tests.support.recordings import SAMPLE_RATE, parse_json_lines
from tests.support.servers import create_time_code

DURATION_S = 6
NO_LENGTH_HEADER = {"write_xing": "0"}


@pytest.fixture(scope="module")
def mp3(speech):
    return encode_audio(speech[: DURATION_S * SAMPLE_RATE], "mp3", options=NO_LENGTH_HEADER)


def respond_once(content, framing="length", **options):
    """Return a responder for a one-time link."""

    def respond(handler):
        if handler.request_index:
            return handler.send_error(403)
        handler.send_body(content, framing, **options)

    return respond


def assert_is_whole(url, content):
    decoded = decode_all(url)
    np.testing.assert_array_equal(decoded.samples, decode_all(io.BytesIO(content)).samples)
    assert (decoded.audio.notes, decoded.audio.is_incomplete) == ([], False)


def test_https_is_verified_against_ssl_cert_file(serve, authority, mp3):
    assert_is_whole(serve(respond_once(mp3)), mp3)
    for certificate in trustme.CA().issue_cert("127.0.0.1"), authority[0].issue_cert("other.test"):
        with pytest.raises(IlstreamError, match="certificate verify failed"):
            decode_all(serve(respond_once(mp3), certificate))


def test_https_uses_the_system_certificates_by_default(serve, mp3, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(IlstreamError, match="certificate verify failed"):
        decode_all(serve(respond_once(mp3)))


@pytest.mark.parametrize("ranges", [False, True])
@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_dropped_download_is_resumed(serve, mp3, framing, ranges):
    ends = [len(mp3) // 3, len(mp3) // 2, *[None] * 3]
    url = serve(lambda h: h.send_body(mp3, framing, end=ends[h.request_index], ranges=ranges))
    assert_is_whole(url, mp3)


@pytest.mark.parametrize(("kind", "framing"), [("mp3", "chunked"), ("ts", "length")])
def test_download_that_cannot_resume_fails_the_pass_mark(serve, speech, capsys, kind, framing):
    content = encode_audio(speech[: DURATION_S * SAMPLE_RATE], kind, options=NO_LENGTH_HEADER)
    url = serve(respond_once(content, framing, end=len(content) // 2))
    assert main(["analyze", url, "--json", "--fail-under", "0.5"]) == 3
    summary = parse_json_lines(capsys.readouterr().out)[-1]
    assert (summary["incomplete"], summary["missing_s"] > 0) == (True, True)
    if framing == "length":
        assert summary["missing_share"] == pytest.approx(0.5, abs=0.05)


def test_content_that_changed_is_not_spliced(serve, mp3):
    def respond(handler):
        content, end = (mp3[::-1], None) if handler.request_index else (mp3, len(mp3) // 2)
        handler.send_body(content, end=end, ranges=True)

    assert decode_all(serve(respond)).audio.missing_share == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("command", ["analyze", "live"])
def test_last_chunk_ends_a_slow_download(serve, mp3, capsys, command):
    requests = []

    def respond(handler):
        requests.append(handler.path)
        handler.send_head(200, {"Transfer-Encoding": "chunked"})
        for start in range(0, len(mp3), 8000):
            handler.write_chunk(mp3[start : start + 8000])
            time.sleep(0.02)
        handler.write_chunk(b"")

    assert main([command, serve(respond), "--json"]) == 0
    summary = parse_json_lines(capsys.readouterr().out)[-1]
    assert (len(requests), summary["duration_s"]) == (1, pytest.approx(DURATION_S, abs=0.2))


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_one_time_link_without_ranges_is_read_whole(serve, kind):
    content = encode_audio(create_time_code(DURATION_S), kind)
    decoded = decode_all(serve(respond_once(content)))
    assert (decoded.duration_s, decoded.audio.notes) == (pytest.approx(DURATION_S, abs=0.15), [])


@pytest.mark.slow
@pytest.mark.parametrize("timeout_s", [0.3, 10], ids=["retried", "waited for"])
def test_stall_loses_nothing(serve, mp3, monkeypatch, timeout_s):
    def respond(handler):
        handler.send_head(200, {"Content-Length": len(mp3)})
        handler.wfile.write(mp3[:20_000])
        time.sleep(0.5 * (handler.request_index == 0))
        handler.wfile.write(mp3[20_000:])

    params = replace(stream_audio.DEFAULT_PARAMS, http_timeout_s=timeout_s, reconnect_timeout_s=9)
    monkeypatch.setattr(stream_audio, "DEFAULT_PARAMS", params)
    assert_is_whole(serve(respond), mp3)


def test_redirect_digest_authentication_and_compression(serve, mp3):
    def respond(handler):
        if handler.path == "/talk":
            return handler.send_head(302, {"Location": "/file", "Content-Length": 0})
        if not (handler.headers["Authorization"] or "").startswith('Digest username="ann"'):
            challenge = 'Digest realm="a", nonce="b"'
            return handler.send_head(401, {"WWW-Authenticate": challenge, "Content-Length": 0})
        body = bodies.pop()  # only once
        headers = {"Content-Encoding": "gzip", "Content-Length": len(body)}
        handler.send_head(200, headers)
        handler.wfile.write(body)

    bodies = [gzip.compress(mp3)]
    assert_is_whole(serve(respond).replace("//", "//ann:hunter2@"), mp3)


def test_concatenated_files_on_a_server_are_read_as_on_disk(serve):
    whole = encode_audio(create_time_code(2), "wav")
    decoded = decode_all(serve(respond_once(whole + whole[: len(whole) * 3 // 4])))
    assert (decoded.duration_s, decoded.audio.missing_s) == pytest.approx((3.5, 0.5), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("page_framing", ["length", "chunked"])
def test_error_page_does_not_complete_a_dropped_download(serve, mp3, page_framing):
    def respond(handler):
        if handler.request_index:
            return handler.send_body(b"<html>This link has expired</html>", page_framing)
        handler.send_body(mp3, "chunked", end=len(mp3) // 2)

    audio = decode_all(serve(respond)).audio
    assert (audio.is_incomplete, audio.missing_s > 0) == (True, True)


@pytest.mark.parametrize("url", ["rtmpe://ann:hunter2@host/hunter2", "http:/host/hunter2"])
def test_unsupported_url_is_redacted(url, tmp_path, capsys):
    assert main(["analyze", url, f"--table={tmp_path}/table.csv"]) == 1
    assert main(["compare", url]) == 1
    text = (tmp_path / "table.csv").read_text("utf-8") + "".join(capsys.readouterr())
    assert ("host" in text, "hunter2" in text) == (True, False)


@pytest.mark.slow
def test_secrets_reach_the_server_and_no_output(serve, mp3, tmp_path, capsys):
    paths = []

    def respond(handler):
        paths.append(handler.path)
        handler.send_error(404) if "missing" in handler.path else handler.send_body(mp3)

    url = serve(respond).replace("//", "//ann:hunter2@") + "/hunter2.mp3?key=hunter2"
    records = [
        f"--{name}={tmp_path}/{{name}}{suffix}"
        for name, suffix in (("report", ".html"), ("markers", ".edl"), ("csv", ".csv"))
    ]
    records += [f"--table={tmp_path}/table.csv", f"--resume={tmp_path}/journal"]
    assert main(["analyze", url, url + "2", url + "missing", "--json", *records]) == 1
    assert main(["replay", url, "--no-window", "--mute", "--duration", "0.2"]) == 0
    assert main(["live", url + "missing", "--no-window"]) == 1
    ranking = ilstream.rank([url, url + "2", url + "missing", url + "missing2"])
    assert (len({result.file for result in ranking}), len(ranking.errors)) == (2, 2)
    outputs = [path.name + path.read_text("utf-8") for path in tmp_path.iterdir()]
    assert (len(outputs), paths[0]) == (8, "/talk/hunter2.mp3?key=hunter2")
    assert "hunter2" not in "".join([*capsys.readouterr(), *outputs, repr(ranking)])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_random_disconnections_give_all_audio_or_missing_time(serve, seed):
    rng = np.random.default_rng(seed)
    content = encode_audio(create_time_code(DURATION_S), rng.choice(list(FORMATS)))
    framing, ranges = rng.choice(["length", "chunked"]), rng.random() < 0.5
    ends, recovers = rng.integers(1000, len(content), rng.integers(1, 4)), rng.random() < 0.5

    def respond(handler):
        if handler.request_index < len(ends):
            handler.send_body(content, framing, end=ends[handler.request_index], ranges=ranges)
        elif recovers:
            handler.send_body(content, framing, ranges=ranges)
        else:
            handler.send_error(503)

    try:
        decoded = decode_all(serve(respond))
    except IlstreamError:
        assert not recovers
        return
    if recovers:
        assert (decoded.duration_s, decoded.audio.notes) == (pytest.approx(6, abs=0.15), [])
    else:
        assert decoded.audio.is_incomplete
        assert decoded.audio.missing_s > 0
        assert decoded.duration_s < DURATION_S + 0.15
