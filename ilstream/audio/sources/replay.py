"""A recording played at its own pace, with pause, seek and loop."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ilstream.audio.arrays import ArrayAudio
from ilstream.audio.devices import portaudio
from ilstream.audio.devices.playback import TAIL_S, Speaker
from ilstream.audio.files import open_audio
from ilstream.audio.notes import format_partial_replay
from ilstream.audio.sources.source import Chunk, Source
from ilstream.errors import DeviceError
from ilstream.paths import expand_home

LEAD_IN_S = 20  # metered at once before a seek's target, to initialise the meter's state

HOP_S = 0.1
_CHUNK_S = 0.025
_IDLE_S = 0.03
_MAX_CATCH_UP_S = 0.25  # after a longer stall, resume without catching up
_MAX_RATE_ADJUSTMENT = 0.01  # to follow a loudspeaker's clock
_NO_FRAMES = np.zeros(0, np.float32)


class Replay(Source):
    """One thread reads; any other may set `paused`, `loop` and `muted`, and call `seek`."""

    activity = "Playing"
    silence_hint = "the recording is silent here"
    is_real_time = False

    def __init__(
        self,
        path: str | os.PathLike[str] | ArrayAudio,
        *,
        name: str | None = None,
        loop: bool = False,
        muted: bool = False,
        track: int | None = None,
        downmix: bool = True,
    ) -> None:
        self._create_copy = partial(Replay, path, name=name, track=track, downmix=downmix)
        self.audio = open_audio(path, track=track, downmix=downmix)
        self.path: str = expand_home(self.audio.name)
        self.name = name or Path(self.path).name
        self.sample_rate, self.channels = self.audio.sample_rate, self.audio.channels
        frame_count = self.audio.frame_count  # None for a pipe
        self.duration_s = None if frame_count is None else frame_count / self.sample_rate
        self.loop, self.muted, self.paused = loop, muted, False
        self.has_ended = False
        self.playback_error: str | None = None
        self._speaker: Speaker | None = None
        self._pending_seeks_s: deque[float] = deque(maxlen=1)
        self._position = 0
        self._due_s = -np.inf

    @property
    def position_s(self) -> float:
        """The playback position, or the target of a pending seek."""
        return next(iter(self._pending_seeks_s.copy()), self._position / self.sample_rate)

    def reopen(self) -> Replay:
        """Return the same recording at its start."""
        return self._create_copy(loop=self.loop, muted=self.muted)

    def is_continuation_of(self, earlier: Source) -> bool:
        """Return whether `earlier` read the same file, under any path."""
        with suppress(OSError):
            if earlier.path and not self.audio.is_pipe:
                return Path(self.path).samefile(earlier.path)
        return False

    def get_notes(self, metered_s: float) -> list[str]:
        """Return the file's notes, and another if only part of it was played."""
        if self.duration_s is None or metered_s >= self.duration_s - 1:
            return self.audio.notes
        return [*self.audio.notes, format_partial_replay(metered_s, self.duration_s)]

    def get_result_metadata(self) -> dict[str, Any]:
        """Return its track, and how much of the played audio is missing."""
        return self.audio.get_result_metadata()

    def read_preview(self, duration_s: int) -> Iterator[np.ndarray]:
        """Yield the first `duration_s` and rewind. A pipe yields nothing."""
        if not self.audio.is_pipe:
            blocks = self.audio.iter_blocks_with_gaps(self.sample_rate)
            yield from (block.samples for block in islice(blocks, duration_s))
            self.audio.seek(0)

    def open(self) -> None:
        """Open the loudspeaker, or set `playback_error`."""
        try:
            self._speaker, self.playback_error = Speaker(self.sample_rate), None
        except DeviceError as error:
            self.playback_error = str(error)

    def rescan_devices(self) -> bool:
        """Restart PortAudio, with the loudspeaker closed meanwhile."""
        speaker, self._speaker = self._speaker, None
        if speaker:
            speaker.close()
        try:
            portaudio.restart_portaudio()
        finally:
            self.open()
        return True

    def close(self) -> None:
        """Close the file, and the loudspeaker once it has played the end of the recording."""
        self.audio.close()
        if self._speaker:
            time.sleep(max(0.0, self._due_s + TAIL_S - time.monotonic()) * self.has_ended)
            self._speaker.close()

    def seek(self, time_s: float) -> None:
        """Continue from `time_s`. A pipe ignores this."""
        if self.duration_s is not None:
            self._pending_seeks_s.append(min(max(time_s, 0.0), self.duration_s))

    def repeat_if_paused(self) -> None:
        """Seek to the current position, if it is paused or has ended."""
        if self.paused or self.has_ended:
            self.seek(self.position_s)

    def play(self, samples: np.ndarray) -> None:
        """Play `samples`, unless muted."""
        if (speaker := self._speaker) and not self.muted:
            speaker.play(samples)

    def read(self, requested_frame_count: int) -> Chunk:
        """Return the next frames, when they are due."""
        if self._pending_seeks_s:
            return self._apply_seek()
        if self.has_ended or self.paused:
            time.sleep(_IDLE_S)
            return Chunk(_NO_FRAMES)
        if not self.audio.is_ready(_IDLE_S):
            return Chunk(_NO_FRAMES)
        frames, lost_frames, silent_frames = self.audio.read_block(
            round(_CHUNK_S * self.sample_rate)
        )
        self._position += lost_frames + silent_frames + len(frames)
        if len(frames):
            self._wait_until_due(len(frames) / self.sample_rate)
        elif self.loop and self.duration_s:
            self.seek(0)
        else:
            self.has_ended = True
        return Chunk(frames, lost_frames, silent_frames=silent_frames)

    def _apply_seek(self) -> Chunk:
        target_s = self._pending_seeks_s.pop()
        self._position, self.has_ended = round(target_s * self.sample_rate), False
        # Starting on a whole hop puts the readings at the instants of a straight run.
        hop_count = max(0, int((target_s - LEAD_IN_S) / HOP_S))
        start = round(hop_count * HOP_S * self.sample_rate)
        self.audio.seek(start)
        return Chunk(self.audio.read(self._position - start), jump_to_frame=start)

    def _wait_until_due(self, length_s: float) -> None:
        now_s = time.monotonic()
        if now_s > self._due_s + _MAX_CATCH_UP_S:
            self._due_s = now_s
        time.sleep(max(0.0, self._due_s - now_s))
        surplus_s = speaker.surplus_s if (speaker := self._speaker) and not self.muted else 0.0
        self._due_s += length_s * (
            1 + min(max(surplus_s, -_MAX_RATE_ADJUSTMENT), _MAX_RATE_ADJUSTMENT)
        )
