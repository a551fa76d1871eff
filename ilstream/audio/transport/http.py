"""HTTP downloads and broadcasts. The protocol's framing tells whether a body was complete."""

import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain

import httpx2

from ilstream.audio.devices.boot_clock import get_boot_time_s
from ilstream.audio.transport.link import Discontinuity, Link
from ilstream.errors import InputError

_HISTORY_SIZE, _MAX_BURST_SIZE, _MATCH_SIZE = 2**20, 2**22, 2**10  # in bytes
_MIN_PLACEHOLDER_SIZE = 2**30  # some broadcast servers declare such a length
_BINARY_BYTE = re.compile(rb"[\0-\x08\x0e-\x1f\xf8-\xff]")  # those that UTF-8 text lacks

REQUEST_ERRORS = httpx2.HTTPError, httpx2.InvalidURL, UnicodeError


def describe_error(error: Exception) -> str:
    """Return the cause of a failed request, without its URL."""
    if isinstance(error, httpx2.HTTPStatusError):
        return f"HTTP status {error.response.status_code}"
    if isinstance(error, httpx2.TimeoutException):
        return "timed out"
    if isinstance(error, httpx2.RemoteProtocolError):
        return "the response was cut short, or is not HTTP"
    return (
        str(error) if isinstance(error, httpx2.NetworkError | InputError) else type(error).__name__
    )


def reject_text(data: bytes) -> bytes:
    """Return `data`, unless it is text: some servers send an error page with status 200."""
    if data and not _BINARY_BYTE.search(data):
        raise InputError("the server sent text in place of audio")
    return data


def send_request(client: httpx2.Client, url: str, byte_range: str = "") -> httpx2.Response:
    """Return a successful response to a GET, with its body unread."""
    headers = {"Range": f"bytes={byte_range}"} if byte_range else {}
    request = client.build_request("GET", url, headers=headers)
    response = client.send(request, stream=True)
    if response.headers.get("WWW-Authenticate", "").lower().startswith("digest"):
        response.close()
        auth = httpx2.DigestAuth(request.url.username, request.url.password)
        response = client.send(request, stream=True, auth=auth)
    if not response.is_success:
        response.close()
    return response.raise_for_status()


def get_body_range(response: httpx2.Response) -> tuple[int, int | None]:
    """Return the offset of the body in the resource, and the resource's size if it is declared."""
    if match := re.fullmatch(
        r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", "")
    ):
        return int(match[1]), int(match[2]) if match[2] != "*" else None
    is_encoded = response.headers.get("Content-Encoding", "identity") != "identity"
    length = response.headers.get("Content-Length", "")
    return 0, int(length) if length.isdecimal() and not is_encoded else None


def iter_http_chunks(url: str, link: Link, track: int | None) -> Generator[bytes | Discontinuity]:
    """Yield each byte of the resource or the HLS playlist at `url` once."""
    from ilstream.audio.transport.hls import HlsReader

    try:  # httpx2 verifies certificates against the system's store, or SSL_CERT_FILE
        headers, timeout_s = {"Accept-Encoding": "identity"}, link.params.http_timeout_s
        with (
            httpx2.Client(headers=headers, timeout=timeout_s, follow_redirects=True) as client,
            closing(send_request(client, url)) as response,
        ):
            body, head = response.iter_bytes(), b""
            while len(head) < 10 and (chunk := next(body, b"")):
                head += chunk
            reader_type = HlsReader if b"#EXTM3U" in head[:10] else _BodyReader
            yield from reader_type(client, url, link, track).iter_chunks(
                response, chain([head], body)
            )
    except REQUEST_ERRORS as error:
        raise InputError(f"cannot be opened ({describe_error(error)})") from None


class _BodyReader:
    """Requests a resource again after a disconnection, and skips the bytes already received."""

    def __init__(self, client: httpx2.Client, url: str, link: Link, _track: int | None) -> None:
        self._client, self._url, self._link = client, url, link
        self._offset, self._head, self._history = 0, b"", bytearray()
        self._is_broadcast = False  # if so, a new response never restarts from the first byte

    def iter_chunks(
        self, response: httpx2.Response, body: Iterator[bytes]
    ) -> Iterator[bytes | Discontinuity]:
        """Yield `body`, and its continuations until the resource ends or reconnecting fails."""
        size = get_body_range(response)[1]
        is_icecast = any(name.startswith(("icy-", "ice-")) for name in response.headers)
        self._is_broadcast = is_icecast and not 0 < (size or 0) < _MIN_PLACEHOLDER_SIZE
        size = None if self._is_broadcast else size
        has_ranges = bool(size) or response.headers.get("Accept-Ranges") == "bytes"
        self._link.is_real_time, is_first, is_broken = size is None, True, False
        while True:
            start_offset, skip_count, is_repeat = self._offset, 0, False
            try:
                if not is_first:
                    is_ranged = has_ranges and not self._is_broadcast
                    byte_range = f"{max(0, self._offset - _MATCH_SIZE)}-" if is_ranged else ""
                    response = send_request(self._client, self._url, byte_range)
                    body, (start, new_size) = response.iter_bytes(), get_body_range(response)
                    if not self._is_broadcast and new_size is not None and new_size < self._offset:
                        raise httpx2.ReadError("the content changed between requests")
                    size = size or (None if self._is_broadcast else new_size)
                    skip_count, is_repeat = self._offset - start, True
                    if not (size or start):
                        body = self._coalesce_burst(body)
                        body = chain([burst := reject_text(next(body))], body)
                        skip_count, is_repeat = yield from self._find_overlap(burst)
                with closing(response):
                    has_caught_up = yield from self._read_new_bytes(body, skip_count)
                has_end_mark = "chunked" in response.headers.get("Transfer-Encoding", "").lower()
                has_end_mark |= "Content-Length" in response.headers and not self._is_broadcast
                # Without an end mark, only a second identical body shows that the first was whole.
                is_whole = has_end_mark or (is_repeat and self._offset == start_offset)
                if has_caught_up and (self._offset >= size if size else is_whole):
                    return
                reason, has_failed = "the server closed the connection", False
            except (*REQUEST_ERRORS, InputError) as error:
                response.close()
                reason, has_failed = describe_error(error), True
            is_first, is_broken = False, has_failed if self._offset > start_offset else is_broken
            if not self._link.wait_to_retry(reason):
                break
        if size or is_broken:
            self._link.missing_ratio = size / self._offset - 1 if size and self._offset else None

    def _coalesce_burst(self, body: Iterator[bytes]) -> Iterator[bytes]:
        """Yield what arrives within the burst window as one chunk, and then the other chunks."""
        burst, deadline_s = b"", get_boot_time_s() + self._link.params.burst_window_s
        try:
            for chunk in body:
                burst += chunk
                if get_boot_time_s() > deadline_s or len(burst) > _MAX_BURST_SIZE:
                    break
        except httpx2.HTTPError:
            yield burst
            raise
        yield from chain([burst], body)

    def _find_overlap(self, burst: bytes) -> Generator[Discontinuity, None, tuple[int, bool]]:
        """Return how many bytes of a new body are old, and whether it restarts the resource."""
        tail = self._history[-_MATCH_SIZE:]
        is_muted = len(zlib.compress(burst, 1)) < len(burst) / 10  # would match at any offset
        may_restart = not self._is_broadcast and not (is_muted and self._link.is_live_run)
        if not burst or (may_restart and self._head.startswith(burst[: len(self._head)])):
            return self._offset, bool(burst)
        if burst.count(tail) == 1 and not is_muted:
            return burst.index(tail) + len(tail), False
        yield Discontinuity(
            may_overlap=is_muted or tail in burst or burst[-_MATCH_SIZE:] in self._history
        )
        return 0, False

    def _read_new_bytes(
        self, body: Iterator[bytes], skip_count: int
    ) -> Generator[bytes, None, bool]:
        """Yield `body` after `skip_count` bytes; return whether it was at least that long."""
        skipped = b""
        for chunk in body:
            if skip_count > 0:
                skipped = (skipped + chunk[:skip_count])[-_MATCH_SIZE:]
                chunk, skip_count = chunk[skip_count:], max(0, skip_count - len(chunk))
                if not skip_count and not self._history.endswith(skipped):
                    self._is_broadcast = self._link.is_real_time
                    raise httpx2.ReadError("the content changed between requests")
            if chunk and not skip_count:
                self._offset, self._link.failed_at_s = self._offset + len(chunk), None
                self._head += chunk[: _HISTORY_SIZE - len(self._head)]
                self._history += chunk
                del self._history[:-_HISTORY_SIZE]
                yield chunk
        return not skip_count
