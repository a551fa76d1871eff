"""HTTP Live Streaming. The playlist gives the duration of each missing segment, and the end."""

from collections.abc import Iterator
from contextlib import closing
from itertools import count
from typing import NamedTuple
from urllib.parse import urljoin

import httpx2
import m3u8
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ilstream.audio.decoding.headers import get_id3_size
from ilstream.audio.devices.boot_clock import get_boot_time_s
from ilstream.audio.transport.http import REQUEST_ERRORS, describe_error, reject_text, send_request
from ilstream.audio.transport.link import Discontinuity, Link
from ilstream.errors import InputError

_MAX_PLAYLIST_SIZE, _MAX_SEGMENT_SIZE = 2**24, 2**28  # in bytes
_MAX_SEGMENT_S, _MIN_POLL_S, _MAX_POLL_S = 86_400, 0.05, 5.0
_OUTAGE_ERRORS = httpx2.NetworkError, httpx2.TimeoutException, httpx2.ProtocolError
_STALL_SEGMENT_COUNT = 3  # target durations without a new segment; also timed-out segments


class _Segment(NamedTuple):
    sequence: int
    duration_s: float
    location: tuple[str, slice | None]  # the URL and the byte range
    init_location: tuple[str, slice | None] | None
    key: tuple[str, bytes] | None  # the URL and the initialisation vector
    is_discontinuous: bool


def _read_body(body: Iterator[bytes], max_size: int) -> bytes:
    data = bytearray()
    for chunk in body:
        data += chunk
        if len(data) > max_size:
            raise InputError(f"an HLS playlist or segment is larger than {max_size >> 20} MiB")
    return bytes(data)


def parse_playlist(data: bytes, url: str) -> tuple[m3u8.M3U8, list[_Segment]]:
    """Return the playlist in `data`, and its segments with absolute locations."""

    def resolve_location(entry: m3u8.Segment, default_start: int) -> tuple[str, slice | None]:
        size, _, offset = (entry.byterange or "0").partition("@")
        start = int(offset or default_start)
        return urljoin(url, entry.uri), slice(start, start + int(size)) if int(size) else None

    segments, end = [], 0
    try:
        playlist = m3u8.loads(data.decode("utf-8-sig", "replace"), url)
        entries = (entry for entry in playlist.segments if entry.uri)
        for sequence, entry in enumerate(entries, playlist.media_sequence or 0):
            key = None
            if entry.key and entry.key.method != "NONE":
                if entry.key.method != "AES-128":
                    raise InputError("its HLS encryption is not AES-128, and is not supported")
                vector = int(entry.key.iv, 16) if entry.key.iv else sequence
                key = urljoin(url, entry.key.uri), vector.to_bytes(16)
            if not (0 <= entry.duration <= _MAX_SEGMENT_S and abs(sequence) < 2**64):
                raise ValueError
            location, init = (
                resolve_location(entry, end),
                entry.init_section and resolve_location(entry.init_section, 0),
            )
            end = location[1].stop if location[1] else 0
            segments.append(
                _Segment(sequence, entry.duration, location, init, key, entry.discontinuity)
            )
    except InputError:
        raise
    except ValueError, TypeError, LookupError, AttributeError, OverflowError:
        raise InputError("not a valid HLS playlist") from None
    return playlist, segments


class HlsReader:
    """Yields the segments of one rendition in order, each once."""

    def __init__(self, client: httpx2.Client, url: str, link: Link, track: int | None) -> None:
        self._client, self._url, self._link, self._track = client, url, link, track
        self._key_by_url: dict[str, bytes] = {}

    def iter_chunks(
        self, response: httpx2.Response, body: Iterator[bytes]
    ) -> Iterator[bytes | Discontinuity]:
        """Start from the playlist in `body`, and end at its end tag."""
        playlist, segments = parse_playlist(_read_body(body, _MAX_PLAYLIST_SIZE), str(response.url))
        if playlist.playlists:
            self._url = urljoin(str(response.url), self._select_rendition(playlist))
            playlist, segments = self._load_playlist()
        self._link.is_real_time = not playlist.is_endlist
        init, expected_s, timeout_count = None, 0.0, 0
        gap_s: float | None = 0.0
        for segment, expired_s in self._iter_segments(playlist, segments):
            is_new_run = gap_s != 0 or expired_s != 0 or segment.is_discontinuous
            is_new_run |= segment.init_location != init or not expected_s
            gap_s = None if gap_s is None or expired_s is None else gap_s + expired_s
            is_abandoned = timeout_count >= _STALL_SEGMENT_COUNT and not self._link.is_real_time
            if is_abandoned or not (data := self._download_segment(segment, is_new_run)):
                gap_s = None if gap_s is None else gap_s + segment.duration_s
                timeout_count += self._link.has_timed_out()
                continue
            if is_new_run and (expected_s or gap_s):
                yield Discontinuity(gap_s, expected_s=expected_s)
                expected_s = 0.0
            yield data
            init, gap_s, timeout_count = segment.init_location, 0.0, 0
            expected_s += segment.duration_s or _MIN_POLL_S
        if not expected_s:
            reason = self._link.faults[-1] if self._link.faults else "the playlist has no segments"
            raise InputError(f"cannot be opened ({reason})")
        self._link.missing_ratio = None if self._link.has_stopped else 0.0
        yield Discontinuity(gap_s or 0.0, expected_s=expected_s)

    def _select_rendition(self, playlist: m3u8.M3U8) -> str:
        variant = playlist.playlists[0]
        renditions = [media for media in variant.media if media.type == "AUDIO"]
        defaults = (number for number, media in enumerate(renditions, 1) if media.default == "YES")
        if not renditions:
            return variant.uri
        if (number := self._track or next(defaults, 1)) > len(renditions):
            raise InputError(f"there is no track {number}: it has {len(renditions)}")
        names = tuple("".join(filter(str.isprintable, each.name or ""))[:80] for each in renditions)
        self._link.track_selection = (number,), names
        return renditions[number - 1].uri or variant.uri

    def _load_playlist(self) -> tuple[m3u8.M3U8, list[_Segment]]:
        with closing(send_request(self._client, self._url)) as response:
            data = _read_body(response.iter_bytes(), _MAX_PLAYLIST_SIZE)
        return parse_playlist(data, str(response.url))

    def _iter_segments(
        self, playlist: m3u8.M3U8, segments: list[_Segment]
    ) -> Iterator[tuple[_Segment, float | None]]:
        """Yield each new segment, and the duration of those that expired before it, if known."""
        link, previous, updated_at_s, first_sequence = self._link, None, get_boot_time_s(), 0
        if link.is_live_run and not playlist.is_endlist:
            segments = segments[-link.params.live_segment_count :]
        while not link.stop.is_set():
            target_s = min(max(playlist.target_duration or 1, 0), _MAX_SEGMENT_S)
            is_restart = bool(previous and segments) and segments[-1].sequence < first_sequence
            mean_s = sum(segment.duration_s for segment in segments) / max(len(segments), 1)
            for segment in segments:
                skipped_count = segment.sequence - previous.sequence - 1 if previous else 0
                if skipped_count >= 0 or is_restart:
                    max_expired_s = (
                        get_boot_time_s() - updated_at_s + _STALL_SEGMENT_COUNT * target_s
                    )
                    is_known = 0 <= skipped_count * mean_s <= max_expired_s
                    yield segment, skipped_count * mean_s if is_known else None
                    previous, is_restart, first_sequence = segment, False, segments[0].sequence
                    updated_at_s = get_boot_time_s()
            if playlist.is_endlist:
                return
            is_stalled = get_boot_time_s() > updated_at_s + _STALL_SEGMENT_COUNT * target_s
            if is_stalled and not link.wait_to_retry("the playlist has no new segment"):
                return
            link.stop.wait(min(max(mean_s / 2 or target_s / 2, _MIN_POLL_S), _MAX_POLL_S))
            while True:
                try:
                    playlist, segments = self._load_playlist()
                    break
                except (*REQUEST_ERRORS, InputError) as error:
                    if not link.wait_to_retry(describe_error(error)):
                        return

    def _download_segment(self, segment: _Segment, with_init: bool) -> bytes:
        """Return the decrypted segment, or b"" once it has failed too often or for too long."""
        link = self._link
        for attempt in count(1):
            try:
                init_location = segment.init_location if with_init else None
                init = self._download(*init_location) if init_location else b""
                if init and not init.startswith((b"\0\0\0", b"G")):  # neither MP4 nor MPEG-TS
                    init = self._decrypt(init, segment)
                data = self._decrypt(reject_text(self._download(*segment.location)), segment)
            except (*REQUEST_ERRORS, ValueError) as error:
                link.record_failure(f"a segment failed: {describe_error(error)}")
                if isinstance(error, _OUTAGE_ERRORS):
                    if link.has_timed_out():
                        break
                elif attempt >= link.params.segment_attempt_count:
                    link.failed_at_s = None  # the server answers, so this is no outage
                    break
                if link.stop.wait(link.params.retry_delay_s):
                    break
            else:
                link.failed_at_s = None
                return init + data[get_id3_size(data) :]
        return b""

    def _download(self, url: str, byte_range: slice | None = None) -> bytes:
        header = f"{byte_range.start}-{byte_range.stop - 1}" if byte_range else ""
        with closing(send_request(self._client, url, header)) as response:
            data = _read_body(response.iter_bytes(), _MAX_SEGMENT_SIZE)
        return data[byte_range] if byte_range and response.status_code != 206 else data

    def _decrypt(self, data: bytes, segment: _Segment) -> bytes:
        if not segment.key or not data:
            return data
        url, vector = segment.key
        self._key_by_url = {url: self._key_by_url.get(url) or self._download(url)}
        decryptor = Cipher(algorithms.AES128(self._key_by_url[url]), modes.CBC(vector)).decryptor()
        padded = decryptor.update(data) + decryptor.finalize()
        return padded[: -padded[-1]]
