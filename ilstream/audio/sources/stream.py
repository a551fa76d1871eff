"""A stream at a URL as the source of a live run."""

import time
from typing import Any

import numpy as np

from ilstream.audio.devices import portaudio
from ilstream.audio.devices.boot_clock import get_boot_time_s
from ilstream.audio.files import prefix_errors
from ilstream.audio.sources.source import Chunk, Source
from ilstream.audio.transport.link import TransportParameters
from ilstream.audio.transport.stream_audio import StreamAudio
from ilstream.audio.urls import redact_url

_POLL_S = 0.1
_MAX_BUFFERED_S = 30.0


class Stream(Source):
    """Metered as it arrives, without playback. It reconnects until its source ends it."""

    silence_hint = "the stream is silent, or is disconnected and being reconnected"

    def __init__(
        self,
        url: str,
        *,
        track: int | None = None,
        downmix: bool = True,
        params: TransportParameters | None = None,
    ) -> None:
        self._url = url
        self._keywords: dict[str, Any] = {"track": track, "downmix": downmix, "params": params}
        with prefix_errors(redact_url(url)):
            self.audio = StreamAudio(url, is_live_run=True, **self._keywords)
        self.name = self.audio.name
        self.sample_rate, self.channels = self.audio.sample_rate, self.audio.channels
        # When a player would run out of audio. Until then, a reconnection can still recover it all.
        self._underrun_at_s = get_boot_time_s()

    def open(self) -> None:
        """Do nothing: the constructor connects, since only the audio shows its sample rate."""

    def close(self) -> None:
        """Disconnect."""
        self.audio.close()

    def reopen(self) -> Stream:
        """Return a new connection."""
        return Stream(self._url, **self._keywords)

    def rescan_devices(self) -> bool:
        """Restart PortAudio, which a stream does not use."""
        portaudio.restart_portaudio()
        return True

    def get_notes(self, metered_s: float) -> list[str]:
        """Return the irregularities found so far."""
        return self.audio.notes

    def get_result_metadata(self) -> dict[str, Any]:
        """Return its track and how much is missing, including a current outage."""
        return self.audio.get_result_metadata()

    def pop_faults(self) -> list[str]:
        """Return a message for each outage since the last call."""
        faults = self.audio.link.faults
        return [f"{self.name}: {faults.popleft()}; retrying" for _ in range(len(faults))]

    def read(self, requested_frame_count: int) -> Chunk:
        """Return what has arrived. In an outage time advances as a gap, so no reading is stale."""
        if not self.has_ended and self.audio.is_ready(_POLL_S):
            block, now_s = self.audio.read_block(self.sample_rate // 4), get_boot_time_s()
            duration_s = (len(block.samples) + sum(block[1:])) / self.sample_rate
            self._underrun_at_s = min(self._underrun_at_s + duration_s, now_s + _MAX_BUFFERED_S)
            self.has_ended = not len(block.samples)
            return Chunk(block.samples, block.lost_frames, silent_frames=block.silent_frames)
        time.sleep(_POLL_S * self.has_ended)
        link, now_s = self.audio.link, get_boot_time_s()
        if self.has_ended or not (link.failed_at_s and link.is_real_time):
            self._underrun_at_s = max(self._underrun_at_s, now_s)  # late, but not lost
        if (lost_count := int((now_s - self._underrun_at_s) * self.sample_rate)) < 1:
            return Chunk(np.zeros(0, np.float32))
        self._underrun_at_s += lost_count / self.sample_rate
        self.audio.skip_frames(lost_count)
        # The meter processes a gap when a frame follows it.
        silence = np.zeros(1 if self.channels == 1 else (1, self.channels), np.float32)
        return Chunk(silence, lost_count - 1)
