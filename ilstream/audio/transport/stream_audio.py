"""A recording at a URL: the connections of a transport, joined on one timeline."""

import re
import shutil
import ssl
import subprocess
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from math import inf, ulp

import av
from av.container import InputContainer

from ilstream.audio import notes
from ilstream.audio.decoding.ffmpeg import FfmpegPart
from ilstream.audio.decoding.part import Gap, Part, Pieces, Samples, Span, Truncation
from ilstream.audio.decoding.pipe import SequentialAudio, decode_sequential
from ilstream.audio.decoding.recording import Piece
from ilstream.audio.devices.boot_clock import get_boot_time_s
from ilstream.audio.reader import Block
from ilstream.audio.transport.link import Discontinuity, Link, TransportParameters
from ilstream.audio.urls import redact_url
from ilstream.errors import InputError

DEFAULT_PARAMS = TransportParameters()

_FFMPEG_OPTIONS = {
    "protocol_whitelist": "tcp,tls,crypto,udp,rtp,srt,rtmp,rtmps",
    "analyzeduration": "500000",  # microseconds; the default delays the first reading by 5 s
}
_FFMPEG_OPTIONS_BY_PROTOCOL = {
    "rtsp": {"rtsp_flags": "prefer_tcp"},  # UDP loses packets, and firewalls block it
    "udp": {"overrun_nonfatal": "1"},
}
_MAX_CLOCK_DRIFT = 2e-4
_MIN_LEAD_STEP_S, _MAX_BURST_S = 0.25, 120.0
_MAX_SHORTFALL_S, _MAX_SHORTFALL_SHARE = 0.5, 0.05  # playlists round their durations


class StreamAudio(SequentialAudio):
    """An outage is a gap. A live run reconnects without a timeout."""

    def __init__(
        self,
        url: str,
        *,
        track: int | None = None,
        downmix: bool = True,
        is_live_run: bool = False,
        params: TransportParameters | None = None,
    ) -> None:
        url = re.sub(r"^\w+", lambda scheme: scheme[0].lower(), url)
        self.link = link = Link(params or DEFAULT_PARAMS, is_live_run=is_live_run)
        items = (_decode_http if url.startswith("http") else _decode_with_ffmpeg)(url, link, track)
        pieces = _ConnectionJoiner(link).join_connections(items)
        super().__init__(redact_url(url), pieces, link.stop, downmix, 2048 if is_live_run else 64)
        link.has_timeout = not is_live_run

    def _read(self, max_frame_count: int, fill_gaps: bool) -> Block:
        block = super()._read(max_frame_count, fill_gaps)
        if not len(block.samples) and self.link.has_stopped:
            self.add_note(notes.STREAM_STOPPED)
            self.is_incomplete = self.link.missing_ratio != 0
        return block

    def skip_frames(self, count: int) -> None:
        """Count the next `count` frames as lost, and discard them if they arrive."""
        self._spans.push(Span(-count))
        self._count_frames(count, is_lost=True)


class _ConnectionJoiner:
    """Replaces each discontinuity with a gap, or with the discarding of repeated audio."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._position_s = self._run_start_s = 0.0
        self._lead_s = -inf  # the maximum of the position minus the clock: the live edge
        self._part: Part | None = None
        self._new_lead_s = -inf  # likewise for the latest connection, from its own start

    def join_connections(self, items: Generator[Piece | Discontinuity]) -> Pieces:
        truncations: list[Truncation] = []  # held back: a discontinuity supersedes them
        pending: list[Piece | Discontinuity] = []
        with closing(items):
            while (item := pending.pop(0) if pending else next(items, None)) is not None:
                if isinstance(item, Discontinuity):
                    truncations.clear()
                    if item.gap_s != 0 and not pending:
                        pending = self._read_ahead(items, is_timed=item.gap_s is None)
                    item = Gap(self._measure_gap_s(item, pending))
                    self._run_start_s = self._position_s + item.duration_s
                if isinstance(item, Truncation):
                    truncations = [*(each for each in truncations if each.duration_s), item]
                    continue
                if isinstance(item, Part):
                    self._part = item
                    if self._link.track_selection:
                        item.track_numbers, item.track_descriptions = self._link.track_selection
                else:
                    self._position_s += item.duration_s
                    lead_s = self._lead_s - _MAX_CLOCK_DRIFT * abs(item.duration_s)
                    self._lead_s = max(lead_s, self._position_s - get_boot_time_s())
                yield item
        yield from truncations
        if (ratio := self._link.missing_ratio) != 0 and not any(each[0] for each in truncations):
            timeout_s = self._link.params.reconnect_timeout_s
            yield Truncation(timeout_s if ratio is None else ratio * self._position_s, -1)
        elif ratio:
            yield Truncation(max(0, ratio * self._position_s - sum(t[0] for t in truncations)), -1)

    def _read_ahead(
        self, items: Iterator[Piece | Discontinuity], is_timed: bool
    ) -> list[Piece | Discontinuity]:
        """Return the first items of a connection, and record its live edge."""
        pending: list[Piece | Discontinuity] = []
        duration_s, deadline_s, burst_lead_s, self._new_lead_s = 0.0, inf, -inf, -inf
        for item in items:
            pending.append(item)
            if isinstance(item, Samples | Gap):
                now_s, duration_s = get_boot_time_s(), duration_s + item.duration_s
                if duration_s - now_s > burst_lead_s + _MIN_LEAD_STEP_S:  # still in the burst
                    burst_lead_s = duration_s - now_s
                    deadline_s = now_s + self._link.params.burst_window_s
                self._new_lead_s = max(self._new_lead_s, duration_s - now_s)
            if isinstance(item, Discontinuity) or (duration_s and not is_timed):
                break
            if get_boot_time_s() > deadline_s or duration_s > _MAX_BURST_S:
                break
        return pending

    def _measure_gap_s(self, item: Discontinuity, following: list[Piece | Discontinuity]) -> float:
        """Use time stamps where they ran on; otherwise the playlist, or else the clock."""
        old, new = self._part, next((each for each in following if isinstance(each, Part)), None)
        timed_s = None
        if old and new and (new.first_timestamp_s or -inf) > (old.first_timestamp_s or 0):
            timed_s = (new.first_timestamp_s or 0) - old.last_timestamp_s
        if item.gap_s is not None:
            shortfall_s = item.expected_s - (self._position_s - self._run_start_s)
            is_short = shortfall_s > _MAX_SHORTFALL_S + _MAX_SHORTFALL_SHARE * item.expected_s
            gap_s = item.gap_s + shortfall_s * (is_short and not (old and old.video))
            return timed_s if timed_s is not None and abs(timed_s - gap_s) < gap_s / 2 else gap_s
        if not new or self._new_lead_s == -inf:
            return 0.0
        gap_s = self._lead_s - self._position_s - self._new_lead_s
        outage_s = self._lead_s - self._position_s + get_boot_time_s()
        if (
            timed_s is not None
            and min(gap_s, 0) - 1 <= timed_s <= outage_s + self._link.params.read_timeout_s
        ):
            return timed_s
        return gap_s if item.may_overlap else max(gap_s, 0.0)


def _decode_http(url: str, link: Link, track: int | None) -> Generator[Piece | Discontinuity]:
    from ilstream.audio.transport.http import iter_http_chunks

    def fetch_chunk() -> bytes:
        if isinstance(chunk := next(chunks, None), bytes):
            return chunk
        boundaries.append(chunk)
        return b""

    boundaries: list[Discontinuity | None] = []  # None is the end
    name = "stream" + "".join(re.findall(r"\.\w+$", url.partition("?")[0]))  # a hint for FFmpeg
    with closing(iter_http_chunks(url, link, track)) as all_chunks:
        chunks, is_first = chain([next(all_chunks, b"")], all_chunks), True
        track = None if link.track_selection else track
        while True:
            try:
                yield from decode_sequential(fetch_chunk, name, track)
            except InputError:  # after the first part, resume with the bytes that follow
                if is_first and not any(boundaries):
                    raise
            is_first = False
            if boundaries:
                if (boundary := boundaries.pop()) is None:
                    return
                yield boundary


def _decode_with_ffmpeg(
    url: str, link: Link, track: int | None
) -> Generator[Piece | Discontinuity]:
    """These protocols have no end mark, so only a declared duration ends them."""
    declared_s: float | None = None
    connection_s = furthest_s = 0.0  # decoded on the latest connection, and on any
    while True:
        try:
            with ExitStack() as cleanup:
                part = FfmpegPart(_open_container(url, link.params, cleanup), track)
                if declared_s and part.declared_s == declared_s:  # it starts from 0 again
                    yield Gap(-connection_s)
                elif furthest_s:
                    yield Discontinuity()
                    furthest_s = ulp(0)  # not 0, which means that nothing was ever decoded
                yield part
                declared_s, connection_s = part.declared_s, 0.0
                link.is_real_time = not declared_s
                for piece in part.decode():
                    connection_s += piece.duration_s
                    if connection_s > furthest_s:
                        furthest_s, link.failed_at_s = connection_s, None
                    yield piece
            if declared_s and declared_s - furthest_s < _MAX_SHORTFALL_S:
                return
            reason = "the connection ended"
        except InputError as error:
            if not furthest_s:
                raise
            reason = str(error)
        if not link.wait_to_retry(reason):
            break
    if declared_s:
        link.missing_ratio = None
        yield Truncation(declared_s - furthest_s, 0)


def _open_container(url: str, params: TransportParameters, cleanup: ExitStack) -> InputContainer:
    scheme = url.partition(":")[0]
    options = _FFMPEG_OPTIONS | _FFMPEG_OPTIONS_BY_PROTOCOL.get(scheme.removesuffix("s"), {})
    if scheme.endswith("s"):
        ca_file = ssl.get_default_verify_paths().cafile  # PyAV's GnuTLS knows only Red Hat's path
        options |= {"tls_verify": "1"} | ({"ca_file": ca_file} if ca_file else {})
    open_input = partial(av.open, mode="r", container_options=options)
    try:
        try:
            container = open_input(url, timeout=(params.open_timeout_s, params.read_timeout_s))
        except av.error.ProtocolNotFoundError:  # PyAV's wheels lack SRT
            if scheme != "srt":  # the program would not get `options`, such as "tls_verify"
                raise
            if (program := shutil.which("ffmpeg")) is None:
                raise InputError("this protocol needs the ffmpeg program on the PATH") from None
            command = [program, "-nostdin", "-v", "quiet", "-analyzeduration", "500000"]
            command += ["-rw_timeout", f"{params.read_timeout_s * 1e6:.0f}", "-i", url]
            command += ["-map", "0:a", "-c", "copy", "-copyts"]
            command += ["-muxdelay", "0", "-f", "mpegts", "-"]
            relay = cleanup.enter_context(subprocess.Popen(command, 0, stdout=subprocess.PIPE))
            cleanup.callback(relay.kill)
            container = open_input(relay.stdout, format="mpegts")
    except av.error.ExitError:
        raise InputError(f"no data received within {params.open_timeout_s:g} s") from None
    except av.FFmpegError as error:  # its message contains the whole URL
        raise InputError(f"cannot be opened ({error.strerror})") from None
    return cleanup.enter_context(container)
