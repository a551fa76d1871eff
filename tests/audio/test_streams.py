"""Protocols that FFmpeg receives, from servers on loopback, and the redaction of URLs."""

import base64
import itertools
import socket
import ssl
import struct
import subprocess
import threading
from contextlib import suppress

import numpy as np
import pytest
import trustme

from ilstream import IlstreamError
from ilstream.audio.files import open_audio
from ilstream.audio.transport import stream_audio
from ilstream.audio.transport.link import TransportParameters
from ilstream.audio.urls import redact_url
from tests.support.media import decode_all, encode_audio
from tests.support.recordings import SAMPLE_RATE, run_tool

pytestmark = pytest.mark.filterwarnings("error:The demuxer did not use")


@pytest.fixture(scope="module")
def transport_stream(speech):
    return encode_audio(speech[: 8 * SAMPLE_RATE], "ts")


def find_free_port(socket_type):
    with socket.socket(type=socket_type) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("rtmp://live.example.org/app/key", "rtmp://live.example.org"),
        ("rtmp://live.example.org:1935/app/key@more", "rtmp://***"),
        ("rtsp://ann:p@ss@camera:554/one", "rtsp://camera:554"),
        ("rtsp://[::1]:554/one", "rtsp://[::1]:554"),
        ("rtsp://ann:p@ss/w#rd@camera:554/one", "rtsp://***"),
        ("rtsp://ann:p@s.s/w#rd@camera:554/one", "rtsp://***"),
        ("rtsp://ann:what?@camera/one", "rtsp://***"),
        ("rtsp://ann:1234/pw@camera/one", "rtsp://***"),
        ("rtsp://ann.lee:1234?pw@camera/one", "rtsp://***"),
        (" rtsp://ann:pw@camera/one", " rtsp://camera"),
        ("http:/ann:pw@host/a.wav", "http:/host"),
        ("http:\\ann:pw@host\\a.wav", "http:\\host"),
        ("srt://host:9000?passphrase=ab", "srt://host:9000"),
        ("https://host/@ann/a.mp3", "https://host"),
        ("talks/ann@home?.wav", "talks/ann@home?.wav"),
    ],
)
def test_redacted_url_has_only_scheme_and_host(url, expected):
    assert redact_url(url) == expected


def measure_first_second_rms(url):
    with open_audio(url) as audio:
        frame_count = 0
        while frame_count < audio.sample_rate:
            frame_count += len(block := audio.read())
            assert len(block)
    return np.std(block)


def test_udp_stream_is_decoded(transport_stream):
    address, done = ("127.0.0.1", find_free_port(socket.SOCK_DGRAM)), threading.Event()

    def send_datagrams():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for start in itertools.cycle(range(0, len(transport_stream), 1316)):
                sender.sendto(transport_stream[start : start + 1316], address)
                if done.wait(0.01):
                    return

    threading.Thread(target=send_datagrams, daemon=True).start()
    try:
        assert measure_first_second_rms("udp://{}:{}".format(*address)) > 0
    finally:
        done.set()


def test_srt_stream_is_decoded(transport_stream, save_bytes):
    run_tool("ffmpeg", "-version")
    url = f"srt://127.0.0.1:{find_free_port(socket.SOCK_DGRAM)}?passphrase=hunter2hunter2"
    source = ["-readrate", "4", "-stream_loop", "-1", "-i", save_bytes(transport_stream)]
    command = ["ffmpeg", "-nostdin", "-v", "quiet", *source, "-c", "copy", "-f", "mpegts"]
    with subprocess.Popen([*command, f"{url}&mode=listener"]) as server:
        try:
            assert measure_first_second_rms(url) > 0
        finally:
            server.kill()


def test_rtsp_authenticates_and_reports_lost_packets(speech):
    """The server implements the minimum of RFC 2326, with RTP interleaved over TCP."""
    samples = (speech[: 3 * SAMPLE_RATE] * 2**15).astype(">i2")
    description = "v=0\r\nm=audio 0 RTP/AVP 96\r\na=rtpmap:96 L16/16000/1\r\na=control:one\r\n"
    extras = {
        "DESCRIBE": f"Content-Length: {len(description)}\r\n\r\n{description}",
        "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    }

    def serve_requests():
        with (
            suppress(OSError),
            server.accept()[0] as connection,
            connection.makefile("rb") as requests,
        ):
            method = ""
            while method != "PLAY":
                request = b"".join(itertools.takewhile(bytes.strip, requests)).decode()
                method, number = request.split()[0], request.split("CSeq:")[1].split()[0]
                status, rest = "200 OK", extras.get(method, "\r\n")
                if base64.b64encode(b"ann:hunter2").decode() not in request:
                    status, rest = "401 Unauthorized", 'WWW-Authenticate: Basic realm="a"\r\n\r\n'
                elif method == "SETUP" and "TCP" not in request:
                    status, rest = "461 Unsupported Transport", "\r\n"
                connection.sendall(f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n{rest}".encode())
            for index, packet in enumerate(samples.reshape(-1, 320)):
                if not 50 <= index < 75:
                    header = struct.pack(
                        ">cBHBBHII", b"$", 0, 652, 128, 96, index, 320 * index + 99, 1
                    )
                    connection.sendall(header + packet.tobytes())
            connection.shutdown(socket.SHUT_WR)
            requests.read()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve_requests, daemon=True).start()
        with open_audio(f"rtsp://ann:hunter2@127.0.0.1:{server.getsockname()[1]}/a") as audio:
            decoded = np.zeros(0)
            while len(decoded) < 2 * SAMPLE_RATE:
                decoded = np.append(decoded, audio.read())
    assert audio.missing_s == pytest.approx(0.5)
    np.testing.assert_array_equal(decoded[24_000:32_000], samples[24_000:32_000] / 2**15)


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
@pytest.mark.parametrize("is_trusted", [True, False])
def test_tls_sends_data_only_to_a_verified_server(authority, monkeypatch, scheme, is_trusted):
    ca, ca_path, _ = authority
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_path))
    context, received = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    (ca if is_trusted else trustme.CA()).issue_cert("127.0.0.1").configure_cert(context)

    def receive_request():
        with suppress(OSError), context.wrap_socket(server.accept()[0], True) as connection:
            received.append(connection.recv(100))

    with socket.create_server(("127.0.0.1", 0)) as server:
        (thread := threading.Thread(target=receive_request, daemon=True)).start()
        with pytest.raises(IlstreamError):
            open_audio(f"{scheme}://127.0.0.1:{server.getsockname()[1]}/app/key")
        thread.join()
    assert any(received) == is_trusted


@pytest.mark.parametrize("is_resumed", [True, False])
def test_declared_duration_is_reached_or_reported(speech, monkeypatch, is_resumed):
    params = TransportParameters(retry_delay_s=0.01, reconnect_timeout_s=5 if is_resumed else 0.1)
    monkeypatch.setattr(stream_audio, "DEFAULT_PARAMS", params)
    samples = speech[: 6 * SAMPLE_RATE]
    content = encode_audio(samples, "flac")

    def send_bodies():
        with server:
            for body in [content[: len(content) // 2], *[content] * is_resumed]:
                with server.accept()[0] as connection:
                    connection.sendall(body)

    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=send_bodies, daemon=True).start()
    decoded = decode_all(f"tcp://127.0.0.1:{server.getsockname()[1]}")
    assert (decoded.audio.is_incomplete, decoded.audio.missing_s > 2) == (not is_resumed,) * 2
    assert decoded.audio.total_s == pytest.approx(6, abs=0.01)
    np.testing.assert_allclose(decoded.samples, samples[: len(decoded.samples)], atol=1e-4)
