"""From the packets of FFmpeg's audio tracks to samples and gaps."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from ilstream.audio.decoding.part import Gap, Samples, Span, SpanQueue
from ilstream.audio.decoding.timelines import BitRateTimeline, TimestampTimeline
from ilstream.audio.dsp.samples import to_float_frames

_CHECKSUMMED_CODECS = {"flac", "wavpack", "tta"}
_MAX_PACKET_OVERHEAD = 2048  # bytes beyond the size of the packet's samples as PCM
_MAX_INTERLEAVE_S = 60  # after this, a track without packets is padded with silence


class TrackDecoder:
    """Decodes one track. Converting a frame costs as much as decoding it, so they are batched."""

    def __init__(
        self, stream: av.AudioStream, timeline: TimestampTimeline | BitRateTimeline, batch_size: int
    ) -> None:
        self.timeline, self._codec, self._batch_size = timeline, stream.codec_context, batch_size
        if self._codec.name in _CHECKSUMMED_CODECS:  # otherwise a flipped bit decodes as noise
            self._codec.options = {"err_detect": "crccheck+explode"}
        self._tick_s, self._fifo = float(stream.time_base), av.AudioFifo()
        self.first_timestamp_s: float | None = None
        self.rejected_count = 0  # packets since the last decoded frame
        self.frame_duration_s = 0.0
        self.is_packet_oversized = False  # whether the last packet also held foreign bytes

    def decode(self, packet: av.Packet) -> list[Samples | Gap]:
        """Return the pieces that `packet` completes. An empty packet flushes the decoder."""
        try:
            frames = self._codec.decode(packet if packet.size else None)
        except av.FFmpegError:
            self.timeline.report_loss(packet)
            frames, self.rejected_count = [], self.rejected_count + bool(packet.size)
        pieces: list[Samples | Gap] = []
        for frame in (frames := [frame for frame in frames if frame.sample_rate > 0]):
            if self.first_timestamp_s is None:
                self.first_timestamp_s = (frame.pts or 0) * self._tick_s
            self.rejected_count, self.frame_duration_s = 0, frame.samples / frame.sample_rate
            pieces += self._batch_frames(self.timeline.add_frame(frame, packet))
        if not packet.size:
            return [*pieces, *self._batch_frames(self.timeline.release_frames()), *self._drain()]
        self.is_packet_oversized = (
            packet.size > _MAX_PACKET_OVERHEAD
            and 0
            < sum(frame.samples * frame.layout.nb_channels * frame.format.bytes for frame in frames)
            < packet.size - _MAX_PACKET_OVERHEAD
        )
        if packet.is_corrupt or self.is_packet_oversized:
            self.timeline.report_loss()
        return pieces

    def _batch_frames(self, items: Iterable[av.AudioFrame | Gap]) -> Iterator[Samples | Gap]:
        for item in items:
            if isinstance(item, Gap):
                yield from self._drain()
                yield item
                continue
            item.pts = None
            try:
                self._fifo.write(item)
            except ValueError:  # the sample rate or the layout changed
                yield from self._drain()
                self._fifo = av.AudioFifo()
                self._fifo.write(item)
            if self._fifo.samples * self._codec.channels >= self._batch_size:
                yield from self._drain()

    def _drain(self) -> Iterator[Samples]:
        if frame := self._fifo.read():
            array, count = frame.to_ndarray(), frame.layout.nb_channels
            array = array.T if frame.format.is_planar else array.reshape(-1, count)
            speakers = tuple(channel.name for channel in frame.layout.channels) if count > 2 else ()
            yield Samples(to_float_frames(array, count), frame.sample_rate, speakers)


def merge_tracks(
    pieces: Iterable[tuple[int, Samples | Gap]], indices: Iterable[int], sample_rate: int
) -> Iterator[Samples | Gap]:
    """Combine mono tracks into channels. Each piece comes with its stream's index."""

    def pop_ready_frames(max_backlog: int) -> Iterator[Samples | Gap]:
        while all(queues.values()) or max(map(_count_samples, queues.values())) > max_backlog:
            count = min(queue[0].frame_count for queue in queues.values() if queue)
            spans = [queue.pop_frames(count) if queue else Span(count) for queue in queues.values()]
            is_lost = any(span.is_lost for span in spans)
            if is_lost or all(span.array is None for span in spans):
                yield Gap(count / sample_rate, is_lost)
            else:
                silence = np.zeros((count, 1), np.float32)
                columns = [silence if span.array is None else span.array[:, :1] for span in spans]
                yield Samples(np.hstack(columns), sample_rate)

    queues = {index: SpanQueue() for index in indices}
    for index, piece in pieces:
        if isinstance(piece, Gap):
            queues[index].push(Span(round(piece.duration_s * sample_rate), None, piece.is_lost))
        else:
            queues[index].push(Span(len(piece.array), piece.array))
        yield from pop_ready_frames(_MAX_INTERLEAVE_S * sample_rate)
    yield from pop_ready_frames(0)


def _count_samples(queue: SpanQueue) -> int:
    return sum(span.frame_count for span in queue if span.array is not None)
