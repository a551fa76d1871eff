"""HTTP servers on loopback: files that break off, HLS playlists and Icecast-style broadcasts."""

import re
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.support.media import encode_audio
from tests.support.recordings import SAMPLE_RATE

_TIME_CODE_BASE_HZ, _TIME_CODE_HZ_PER_S, _TIME_CODE_PERIOD_S = 300, 50, 60


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.request_count += 1
        self.request_index = self.server.request_count - 1
        with suppress(OSError):
            self.server.respond(self)

    def log_message(self, *_):
        pass

    def send_head(self, status=200, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_body(self, content, framing="length", *, end=None, ranges=False):
        """Send `content` with a "length", "chunked" or "close" framing; disconnect at `end`."""
        status, start, stop = 200, 0, len(content)
        headers = {"Accept-Ranges": "bytes"} if ranges else {}
        if ranges and (match := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")):
            status, start, stop = 206, int(match[1]), int(match[2] or stop - 1) + 1
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(content)}"
        headers |= {
            "length": {"Content-Length": stop - start},
            "chunked": {"Transfer-Encoding": "chunked"},
            "close": {"Connection": "close"},
        }[framing]
        self.send_head(status, headers)
        body = content[start : stop if end is None else end]
        if framing == "chunked":
            self.write_chunk(body) if body else None
            self.write_chunk(b"") if end is None else None
        else:
            self.wfile.write(body)
        self.close_connection |= end is not None

    def write_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


@contextmanager
def run_server(respond, certificate=None):
    """Yield the URL of a server that calls `respond(handler)`; with TLS if given `certificate`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        server.respond, server.request_count = respond, 0
        server.handle_error = lambda *_: None  # clients disconnect on purpose
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def create_time_code(duration_s):
    """Return a sweep whose frequency gives the time, in weak noise so that no bytes repeat."""
    time_s = np.arange(round(duration_s * SAMPLE_RATE)) / SAMPLE_RATE % _TIME_CODE_PERIOD_S
    phase = 2 * np.pi * time_s * (_TIME_CODE_BASE_HZ + _TIME_CODE_HZ_PER_S * time_s / 2)
    return 0.3 * np.sin(phase) + np.random.default_rng(0).normal(0, 0.003, len(time_s))


def measure_time_errors_s(samples, sample_rate, window_s=0.25):
    """Return position minus coded time for each window of `samples` that has no silence."""
    length, errors_s = round(window_s * sample_rate), []
    for index in range(len(samples) // length):
        window = samples[index * length : (index + 1) * length]
        if window.reshape(10, -1).std(axis=1).min() > 0.1:
            spectrum = np.abs(np.fft.rfft(window * np.hanning(length), 2 * sample_rate))
            coded_s = (spectrum.argmax() / 2 - _TIME_CODE_BASE_HZ) / _TIME_CODE_HZ_PER_S
            half_period_s = _TIME_CODE_PERIOD_S / 2
            error_s = (index + 0.5) * window_s - coded_s + half_period_s
            errors_s.append(error_s % _TIME_CODE_PERIOD_S - half_period_s)
    return np.array(errors_s)


def split_segments(samples, segment_s, kind="ts"):
    """Return the segments of one MPEG-TS or ADTS stream, cut at packet boundaries."""
    content = encode_audio(
        samples, kind, options={"pes_payload_size": "0"} if kind == "ts" else None
    )
    if kind == "ts":  # each audio packet's first TS packet
        starts = [at for at in range(0, len(content), 188) if content[at + 1 : at + 3] == b"A\0"]
    else:
        starts = [0]
        while (
            end := starts[-1] + (int.from_bytes(content[starts[-1] + 3 :][:3]) >> 5 & 8191)
        ) < len(content):
            starts.append(end)
    count = round(len(samples) / SAMPLE_RATE / segment_s)
    edges = [0, *(starts[len(starts) * index // count] for index in range(1, count)), len(content)]
    return [content[edges[index] : edges[index + 1]] for index in range(count)]


def format_playlist(indices, segment_s, *, has_ended=True, header=""):
    lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{max(1, round(segment_s))}", header]
    lines.append(f"#EXT-X-MEDIA-SEQUENCE:{indices[0]}")
    lines += [f"#EXTINF:{segment_s},\n{index}.ts" for index in indices]
    return "\n".join([*lines, "#EXT-X-ENDLIST" * has_ended]).encode()


class Broadcast:
    """A real-time source that starts at its first request, `buffer_s` into its content."""

    def __init__(self, buffer_s, outages_s=()):
        self.buffer_s, self.outages_s, self._started_at_s = buffer_s, outages_s, None

    def get_time_s(self):
        self._started_at_s = self._started_at_s or time.monotonic()
        return time.monotonic() - self._started_at_s + self.buffer_s

    def is_down(self):
        return any(start_s <= self.get_time_s() < end_s for start_s, end_s in self.outages_s)


class IcecastServer(Broadcast):
    """Sends constant-bit-rate `content`, starting each connection with a burst of `buffer_s`."""

    def __init__(self, content, bytes_per_s, buffer_s, outages_s, headers=(("icy-name", "test"),)):
        super().__init__(buffer_s, outages_s)
        self.content, self.bytes_per_s, self.headers = content, bytes_per_s, dict(headers)

    def __call__(self, handler):
        if self.is_down():
            return handler.send_error(503)
        handler.send_head(200, {"Connection": "close", **self.headers})
        connected_s = self.get_time_s()
        position = max(0, int((connected_s - self.buffer_s - 0.05) * self.bytes_per_s))
        while position < len(self.content):
            end = int(self.get_time_s() * self.bytes_per_s)
            handler.wfile.write(self.content[position:end])
            position = end
            time.sleep(0.05)
            if any(connected_s < start_s < self.get_time_s() for start_s, _ in self.outages_s):
                break


class LiveHlsServer(Broadcast):
    """Lists the latest `window_count` of `segments`, and ends the playlist after the last."""

    def __init__(self, segments, segment_s, window_count, outages_s=()):
        super().__init__(min(3, window_count) * segment_s, outages_s)
        self.segments, self.segment_s, self.window_count = segments, segment_s, window_count

    def __call__(self, handler):
        if self.is_down():
            return handler.send_error(503)
        if match := re.search(r"(\d+)\.ts$", handler.path):
            return handler.send_body(self.segments[int(match[1])])
        end = min(int(self.get_time_s() / self.segment_s), len(self.segments))
        indices = range(max(0, end - self.window_count), end)
        has_ended = end == len(self.segments)
        handler.send_body(format_playlist(indices, self.segment_s, has_ended=has_ended))
