"""Parts that FFmpeg demuxes and decodes, through PyAV."""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from math import inf

import av
from av.container import InputContainer
from av.stream import Discard

from ilstream.audio import notes
from ilstream.audio.decoding import headers, tracks
from ilstream.audio.decoding.byte_ranges import ByteRange
from ilstream.audio.decoding.part import LENGTH_TOLERANCE_S, Gap, Part, Samples, UndecodableError
from ilstream.audio.decoding.sndfile import SampleTest
from ilstream.audio.decoding.timelines import BitRateTimeline, TimelineParameters, TimestampTimeline
from ilstream.audio.decoding.track_decoder import TrackDecoder, merge_tracks
from ilstream.errors import InputError

_RAW_FRAME_FORMATS = {"mp3", "aac", "loas", "ac3", "eac3", "dts", "amr"}
_BYTE_ORDER_BY_PCM_FORMAT = {"wav": "<", "w64": "<", "aiff": ">", "caf": ">", "au": ">"}
_LOOSE_DURATION_FORMATS = {"avi", "asf"}  # a track's duration includes video without audio
_INDEXED_FORMATS = {"mov", "mxf", "avi"}  # other tracks can be skipped without reading them
_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"[playlist]", b"v=0")
_MIN_CERTAIN_PROBE_SCORE = 26  # FFmpeg warns that a lower one may be a misdetection
_MAX_FRAMING_SIZE, _MAX_TRAILER_SIZE = 300, 4096  # container bytes between and after packets
_MAX_CHECKED_SIZE = 2**23  # of the bytes searched for a gap in sequence numbers
_MAX_STEP_S = TimelineParameters.max_forward_step_s
_MAX_ERROR_COUNT, _CODEC_CHANGE_PACKET_COUNT = 100, 10  # both consecutive
_PRE_ROLL_S = 1.0  # decoded before the target of a seek
_MAX_EARLY_AUDIO_S = 60.0  # of audio before the video, for times to count from the video
_MAX_OGG_PAGE_S = 31.0  # 255 packets of 120 ms
_FILE_BATCH_SIZE, _STREAM_BATCH_SIZE = 2**19, 2**9  # in samples


def _call_off_main_thread[T](function: Callable[[], T]) -> T:
    """Call `function` where no Ctrl-C arrives: PyAV takes one in a callback for a read error."""
    if threading.current_thread() is not threading.main_thread():
        return function()
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(function).result()


def open_bytes(
    source: ByteRange, track: int | None, declared_size: int | None, has_samples: SampleTest
) -> FfmpegPart:
    """Open `source` with no protocol allowed, so that it cannot open another file or a URL."""
    head = source.read_at(0, 10)
    if head.startswith(_PLAYLISTS):
        raise InputError("a playlist, which is not followed: name the file or the URL in it")
    options = {"protocol_whitelist": "none"}
    first_frame = source.read_at(headers.get_id3_size(head), 64)
    if first_frame[:2] in (b"\xff\xf0", b"\xff\xf1", b"\xff\xf8", b"\xff\xf9"):  # ADTS
        options["fflags"] = "+noparse+nofillin"  # the parser would hide skipped bytes
    if not source.seekable():
        options["analyzeduration"] = "500000"  # microseconds; the default delays a reading by 5 s
        options["formatprobesize"] = "32768"  # an MP3 that starts mid-frame is never certain
        if head.lower().startswith(b"riff") and head[8:] != b"AV":
            source.read_limit = declared_size  # FFmpeg would skip later samples as unknown chunks
    try:
        container = _call_off_main_thread(lambda: av.open(source, "r", container_options=options))
    except av.FFmpegError:
        if head[4:8] == b"ftyp":
            raise UndecodableError("its index is missing: it is unfinished or cut short") from None
        raise UndecodableError("not audio, or too damaged to read") from None
    part = FfmpegPart(container, track, source)
    part.declared_size, part.has_samples = declared_size, has_samples
    codec = container.streams.audio[0].codec_context
    if (frame_count := headers.get_mp3_frame_count(first_frame)) and not part.declared_s:
        part.declared_s = frame_count * codec.frame_size / (codec.sample_rate or inf)
    return part


class FfmpegPart(Part):
    """The selected audio tracks of `container`, which it closes. A stream has no `source`."""

    _previous_packet = 0, 0  # its position, and the time stamp at its end
    declared_size: int | None = None
    has_samples: SampleTest

    def __init__(
        self, container: InputContainer, track: int | None, source: ByteRange | None = None
    ) -> None:
        self._container, self._source = container, source
        self._format = container.format.name.partition(",")[0]
        try:
            self.track_numbers = tracks.select_tracks(container, track)
        except InputError:
            container.close()
            raise
        self._streams = [container.streams.audio[number - 1] for number in self.track_numbers]
        self._stream = stream = self._streams[0]
        self.track_descriptions = tuple(map(tracks.describe_track, container.streams.audio))
        self.codec = stream.codec_context.codec.canonical_name
        self.is_float = self.codec.startswith("pcm_f")
        self.is_format_certain = container.probe_score >= _MIN_CERTAIN_PROBE_SCORE
        self._is_seekable = bool(source and source.seekable())
        self._allows_restarts = not source or bool(
            container.format.flags & av.format.Flags.ts_discont.value
        )
        self._has_unreported_losses = not source and self._format != "flv"  # lost datagrams
        self._decoders: dict[int, TrackDecoder] = {}  # by stream index
        self._start_s = self._origin_s = min(map(tracks.get_start_s, self._streams))
        self.first_timestamp_s = None if self._format in _RAW_FRAME_FORMATS else self._start_s
        self.declared_s = tracks.get_declared_duration_s(container, stream)
        if self._format == "ogg":  # its last time stamp need not count from 0
            self.declared_s = None
        self.video, video_start_s = tracks.find_video(container, self._start_s)
        if self.video and source:
            early_s = video_start_s - self._start_s
            is_trimmed = early_s < min(_MAX_EARLY_AUDIO_S, self.declared_s or _MAX_EARLY_AUDIO_S)
            self._origin_s = video_start_s if is_trimmed else self._start_s
            if early_s > LENGTH_TOLERANCE_S:
                self.notes = (notes.format_early_audio(early_s, is_trimmed),)

    def measure_duration_s(self) -> float:
        self.consumed_size, duration_s = self.declared_size, self.declared_s
        if self._format in _BYTE_ORDER_BY_PCM_FORMAT:
            return sum(piece.duration_s for piece in self.decode())
        if not duration_s or self._format in _LOOSE_DURATION_FORMATS:
            duration_s = _call_off_main_thread(self._scan_duration_s)
        return self._start_s - self._origin_s + duration_s

    def _scan_duration_s(self) -> float:
        """Sum the steps between time stamps; a packet's duration replaces an implausible one."""
        codec, tick_s = self._stream.codec_context, float(self._stream.time_base)
        packet_s, total_s, previous_s = codec.frame_size / (codec.sample_rate or 1), 0.0, inf
        for index, packet in self._iter_packets():
            if index == self._stream.index:
                step_s = (timestamp_s := (packet.pts or 0) * tick_s) - previous_s
                packet_s = (packet.duration or 0) * tick_s or packet_s
                is_plausible = 0 < step_s < (_MAX_STEP_S if self._allows_restarts else inf)
                total_s, previous_s = total_s + (step_s if is_plausible else packet_s), timestamp_s
        return total_s

    def decode(self, start_s: float = 0.0) -> Generator[Samples | Gap]:
        with closing(self._decode_tracks(start_s)) as pieces:
            while piece := _call_off_main_thread(lambda: next(pieces, None)):
                yield piece

    def _decode_tracks(self, start_s: float) -> Generator[Samples | Gap]:
        end_s = self._start_s + self.declared_s if self.declared_s else None
        batch_size = _FILE_BATCH_SIZE if self._is_seekable else _STREAM_BATCH_SIZE
        rules = end_s, self._allows_restarts, self._has_unreported_losses
        for stream in self._streams:
            is_raw, tick_s = self._format in _RAW_FRAME_FORMATS, float(stream.time_base)
            timeline = BitRateTimeline() if is_raw else TimestampTimeline(tick_s, *rules)
            self._decoders[stream.index] = TrackDecoder(stream, timeline, batch_size)
        if self._is_seekable and self._format in _INDEXED_FORMATS:
            self.consumed_size = self.declared_size or 2**63
            for other in self._container.streams:
                other.discard = Discard.default if other.index in self._decoders else Discard.all
        pieces = self._decode_packets(start_s, has_sought=self._seek(start_s - _PRE_ROLL_S))
        if len(self._streams) > 1:
            yield from merge_tracks(pieces, self._decoders, self._stream.codec_context.sample_rate)
        else:
            yield from (piece for _, piece in pieces)
        if all(each.first_timestamp_s is None for each in self._decoders.values()) and not start_s:
            raise UndecodableError("no audio in it can be decoded")
        decoder = max(self._decoders.values(), key=lambda each: each.timeline.end_s)
        self.last_timestamp_s = max(decoder.timeline.end_s, self._start_s - 2**20)
        if self._source and decoder.first_timestamp_s is not None:
            is_raw = self._format in _RAW_FRAME_FORMATS  # then rejected packets may be tags
            rejected_s = 0 if is_raw else decoder.rejected_count * decoder.frame_duration_s
            missing_s = max(self._measure_missing_end_s(self._source), rejected_s)
            is_reported = missing_s > LENGTH_TOLERANCE_S or notes.UNKNOWN_LENGTH in self.notes
            self.missing_end_s = missing_s if is_reported else 0.0

    def _seek(self, time_s: float) -> bool:
        """Return whether the demuxer moved; otherwise decoding begins at the start."""
        end_s = (self.declared_s or 0) - 1 if self._format in _BYTE_ORDER_BY_PCM_FORMAT else inf
        if 0 < time_s < end_s and self._format != "aac":
            with suppress(av.FFmpegError, OverflowError):
                timestamp = round((self._origin_s + time_s) / self._stream.time_base)
                self._container.seek(timestamp, stream=self._stream)
                return True
        return False

    def _decode_packets(
        self, start_s: float, has_sought: bool
    ) -> Iterator[tuple[int, Samples | Gap]]:
        end, decoded_end, previous_indices, indices = 0, 0, set[int](), set[int]()
        for index, packet in self._iter_packets():
            if self._has_lost_input(packet, end):
                self._report_loss()
            end = max(end, packet.pos or 0) + packet.size
            indices.add(index)
            if (decoder := self._decoders.get(index)) is None:
                decoded_end = end if index in previous_indices else decoded_end
                continue
            is_first, has_rejected = decoder.first_timestamp_s is None, decoder.rejected_count > 0
            pieces = decoder.decode(packet)
            if is_first and decoder.first_timestamp_s is not None:
                lead_s = decoder.first_timestamp_s - self._origin_s
                may_be_late = has_rejected or len(self._streams) > 1
                is_delayed = may_be_late and lead_s > LENGTH_TOLERANCE_S
                is_timed = has_sought or (self._source and (self.video or is_delayed))
                yield index, Gap((lead_s if is_timed else 0) - start_s, is_delayed and has_rejected)
            yield from ((index, piece) for piece in pieces)
            if not decoder.rejected_count:
                decoded_end = end - packet.size * decoder.is_packet_oversized
                previous_indices |= indices
            elif self._source and self._format == "mpegts" and not is_first:
                if decoder.rejected_count == _CODEC_CHANGE_PACKET_COUNT:  # reopen as a new part
                    decoder.rejected_count = 0
                    break
                previous_indices.clear()
        for index, decoder in self._decoders.items():
            yield from ((index, piece) for piece in decoder.decode(av.Packet()))
        size = max(decoded_end, self.declared_size or 0, self.consumed_size or 0)
        max_size = size + _MAX_TRAILER_SIZE * (self._format not in _RAW_FRAME_FORMATS)
        self.consumed_size = size if size == self.declared_size else None
        if not self.consumed_size and (source := self._source):
            has_remainder = source.find_size(max_size + 1) > max_size
            self.consumed_size = source.find_next_header(size) if has_remainder else None

    def _has_lost_input(self, packet: av.Packet, previous_end: int) -> bool:
        """Return whether skipped bytes or sequence numbers show a loss before `packet`."""
        if self._source is None:
            return False
        if self._format in ("ogg", "mpegts") and packet.stream_index == self._stream.index:
            start, next_timestamp = self._previous_packet
            timestamp = packet.pts or next_timestamp
            self._previous_packet = packet.pos or start, timestamp + (packet.duration or 0)
            is_new_page = self._format == "ogg" and (packet.pos or 0) > start
            if start and (is_new_page or timestamp > next_timestamp + 1):
                size = min(self._previous_packet[0] - start, _MAX_CHECKED_SIZE)
                if headers.has_sequence_gap(self._source.read_at(start, max(size, 0) + 27)):
                    return True
        is_contiguous = self._format not in {*_INDEXED_FORMATS, "mpegts"}
        return is_contiguous and 0 < previous_end < (packet.pos or 0) - _MAX_FRAMING_SIZE

    def _report_loss(self) -> None:
        for decoder in self._decoders.values():
            decoder.timeline.report_loss()

    def _iter_packets(self) -> Iterator[tuple[int, av.Packet]]:
        """Yield stream indices and packets, resuming after errors and after a stale size."""
        error_count, packet_size, end = 0, 0, 0
        while error_count < (_MAX_ERROR_COUNT if self._source else 1):
            try:
                for packet in self._container.demux():
                    if packet.size:
                        error_count, end = 0, (packet.pos or 0) + packet.size
                        packet_size = packet_size or packet.size
                        yield packet.stream_index, packet
                break
            except av.FFmpegError:
                error_count += 1
                self._report_loss()
        source, byte_order = self._source, _BYTE_ORDER_BY_PCM_FORMAT.get(self._format)
        if source and byte_order and end and self.has_samples(source, end, byte_order):
            source.read_limit = None
            while (size := min(packet_size, source.find_size(end + packet_size) - end)) > 0:
                yield self._stream.index, av.Packet(source.read_at(end, size))
                end += size

    def _measure_missing_end_s(self, source: ByteRange) -> float:
        """Return the duration that the container declares beyond the last decoded frame."""
        decoded_s = self.last_timestamp_s - self._start_s
        size = source.find_size(self.consumed_size or 2**63)
        size = min(size, self.consumed_size or size)
        tail = source.read_at(max(0, size - 2**16), min(size, 2**16))
        if self._format == "ogg":
            if (granule := headers.get_unfinished_ogg_granule(tail)) is None or self.consumed_size:
                return 0.0
            self.notes += (notes.UNKNOWN_LENGTH,)
            page_s = granule * float(self._stream.time_base) - self.last_timestamp_s
            is_valid = len(self._container.streams) == 1 and 0.02 < page_s < _MAX_OGG_PAGE_S
            return page_s if is_valid else 0.0
        # An interrupted download may have its full size, with zeros at the end.
        is_loose = self._format in _LOOSE_DURATION_FORMATS and any(tail[-(2**14) :])
        if self.declared_s and not is_loose and self._format not in _BYTE_ORDER_BY_PCM_FORMAT:
            return self.declared_s - decoded_s
        return decoded_s * ((self.declared_size or size) / size - 1)

    def close(self) -> None:
        self._container.close()
