"""Timelines insert gaps between decoded frames, so that later times stay true."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

import av

from ilstream.audio.decoding.part import Gap

_TAG = re.compile(rb"ID3[\x02-\x04]\0|APETAGEX|LYRICSBEGIN|^TAG")


@dataclass(frozen=True)
class TimelineParameters:
    """How irregular time stamps are classified."""

    rounding_s: float = 0.002  # a smaller step is never a loss
    min_pause_s: float = 0.04  # added to the measured jitter
    lookahead_s: float = 1.0  # an offset that disappears within this is jitter
    max_held_frame_count: int = 1000
    loss_report_lifetime_s: float = 2.0  # Ogg may show a jump one page after the damage
    max_backward_step_s: float = 1.0  # a larger one is a restart
    max_forward_step_s: float = 60.0  # likewise, in formats that allow restarts
    min_bytes_per_s: float = 75.0  # of skipped input, for a larger step to be a loss
    format_change_frame_count: int = 3  # amid damage, fewer frames of a new format are noise


_PARAMS = TimelineParameters()


class TimestampTimeline:
    """A forward step is a loss if one was reported, and otherwise jitter, a pause or a restart."""

    def __init__(
        self, tick_s: float, end_s: float | None, allows_restarts: bool, is_lossy: bool
    ) -> None:
        """With `is_lossy` the transport cannot report losses, so a pause counts as one."""
        self._is_lossy = is_lossy
        self.end_s = -inf  # the time stamp at the end of the latest frame
        self._tick_s, self._allows_restarts = tick_s, allows_restarts
        self._max_timestamp_s = inf if end_s is None else end_s + 1
        self._offset_s = 0.0  # of the time stamps from the samples and gaps so far
        self._jitter_s = self._backward_s = self._loss_report_s = 0.0
        self._position = 0
        self._held: deque[tuple[av.AudioFrame, float, float]] = deque()  # time stamp, offset

    def report_loss(self, packet: av.Packet | None = None) -> None:
        """Record that the decoder, the demuxer or the transport dropped input."""
        self._loss_report_s = _PARAMS.loss_report_lifetime_s

    def add_frame(self, frame: av.AudioFrame, packet: av.Packet) -> Iterator[av.AudioFrame | Gap]:
        """Yield the frames and gaps that `frame` settles."""
        timestamp_s = max(self.end_s, 0.0) if frame.pts is None else frame.pts * self._tick_s
        step_s = timestamp_s - self.end_s if self.end_s > -inf else 0.0
        if abs(step_s) > _PARAMS.rounding_s:
            yield from self._classify_step(step_s, timestamp_s, packet)
        else:
            self._offset_s += step_s
        duration_s = frame.samples / frame.sample_rate
        self.end_s, self._position = timestamp_s + duration_s, packet.pos or self._position
        self._loss_report_s -= duration_s
        self._held.append((frame, timestamp_s, self._offset_s))
        if self._offset_s <= _PARAMS.min_pause_s + self._jitter_s:
            while self._held:
                yield self._held.popleft()[0]
        elif len(self._held) > _PARAMS.max_held_frame_count:
            yield from self.release_frames()
        else:
            yield from self.release_frames(timestamp_s - _PARAMS.lookahead_s)

    def _classify_step(
        self, step_s: float, timestamp_s: float, packet: av.Packet
    ) -> Iterator[av.AudioFrame | Gap]:
        is_loss = self._loss_report_s > 0 and step_s > self._jitter_s + _PARAMS.rounding_s
        is_restart = timestamp_s > self._max_timestamp_s and step_s > _PARAMS.lookahead_s
        if step_s > _PARAMS.max_forward_step_s and self._allows_restarts:
            skipped_size = (packet.pos or 0) - self._position
            is_restart = not is_loss or skipped_size < step_s * _PARAMS.min_bytes_per_s
        elif step_s < -_PARAMS.max_backward_step_s:  # unless it cancels a forward step
            is_restart = self._offset_s + step_s < -_PARAMS.max_backward_step_s
        if is_restart or is_loss:
            yield from self.release_frames()
            yield Gap(0.0 if is_restart else step_s)
            return
        self._offset_s += step_s
        self._backward_s = self._backward_s - step_s if -_PARAMS.lookahead_s < step_s < 0 else 0.0
        self._jitter_s = max(self._jitter_s, self._backward_s)

    def release_frames(self, until_s: float = inf) -> Iterator[av.AudioFrame | Gap]:
        """Yield held frames up to `until_s`. A pause is an offset that all later frames keep."""
        while self._held and self._held[0][1] <= until_s:
            pause_s = min(offset_s for *_, offset_s in self._held)
            if pause_s > _PARAMS.min_pause_s + self._jitter_s:
                self._held = deque((*entry[:2], entry[2] - pause_s) for entry in self._held)
                self._offset_s -= pause_s
                yield Gap(pause_s, self._is_lossy)
            yield self._held.popleft()[0]


class BitRateTimeline:
    """For raw frame sequences, which have no time stamps: skipped bytes at the mean bit rate."""

    def __init__(self) -> None:
        self.end_s = -inf
        self._decoded_size, self._decoded_s = 0, 0.0
        self._next_position: int | None = None
        self._format: tuple[int, int] | None = None
        self._is_in_tag, self._suspect_count = False, 0

    def report_loss(self, packet: av.Packet | None = None) -> None:
        """Record that the decoder rejected `packet`."""
        self._is_in_tag |= packet is not None and _TAG.search(bytes(packet)) is not None

    def add_frame(self, frame: av.AudioFrame, packet: av.Packet) -> Iterator[av.AudioFrame | Gap]:
        """Yield `frame`, after a gap for the bytes skipped before it."""
        frame_format = frame.sample_rate, frame.layout.nb_channels
        if self._format not in (None, frame_format) and packet.pos != self._next_position:
            self._suspect_count += 1
            if self._suspect_count < _PARAMS.format_change_frame_count:
                return
        self._format, self._suspect_count = frame_format, 0
        if self.end_s == -inf:
            self.end_s = (frame.pts or 0) * float(frame.time_base or 0)
        if packet.pos is not None and packet.size:
            size = len(bytes(packet).lstrip(b"\0"))  # the MP3 decoder skips leading zeros
            skipped_size = packet.pos + packet.size - size - (self._next_position or 0)
            if skipped_size > 0 and self._decoded_size and not self._is_in_tag:
                yield Gap(lost_s := skipped_size * self._decoded_s / self._decoded_size)
                self.end_s += lost_s
            self._next_position, self._is_in_tag = packet.pos + packet.size, False
            self._decoded_size += size
        self._decoded_s += (duration_s := frame.samples / frame.sample_rate)
        self.end_s += duration_s
        yield frame

    def release_frames(self) -> Iterator[av.AudioFrame | Gap]:
        """Yield nothing, since no frame is held."""
        return iter(())
