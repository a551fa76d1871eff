"""A live input. PortAudio's thread only copies samples; `read` does all validation."""

import threading
from collections import deque
from typing import Any, Self

import numpy as np

from ilstream.audio.devices import portaudio
from ilstream.audio.devices.boot_clock import get_boot_time_s
from ilstream.audio.devices.calibration import load_calibration
from ilstream.audio.devices.gap_locator import GapLocator, InputBlock
from ilstream.audio.sources.source import Chunk, Source
from ilstream.errors import DeviceError

_CALLBACK_S = 0.025  # every block ends on a multiple of this
_DEVICE_BUFFER_S = 0.08  # the longest delay of PortAudio's thread without loss
_QUEUE_S = 4.0  # the longest stall of the reader without loss
_MIN_READ_TIMEOUT_S, _MAX_READ_TIMEOUT_S = 0.125, 0.25
# The watchdog adds up the timeouts of empty reads instead of reading a clock, so that a process
# that resumes after being suspended does not report a device fault.
_STALL_TIMEOUT_S = 1.75
_START_TIMEOUT_S = 5.0  # a Bluetooth headset takes seconds to change its profile


class Microphone(Source):
    """An input device, opened at its own rate by `with` or `open`.

    `channel` (from 1) is the minimum number of channels to open; all are delivered.
    """

    silence_hint = "check the mute switch, and this terminal's or IDE's microphone permission"

    def __init__(
        self, device: str | int | portaudio.InputDevice | None = None, *, channel: int | None = None
    ) -> None:
        self.device = portaudio.find_input_device(device)
        self.name = self.device.name
        self.sample_rate = self.device.sample_rate
        if channel is not None and not 1 <= channel <= self.device.max_channels:
            raise DeviceError(
                f"{self.name} has no channel {channel}: it has {self.device.max_channels}"
            )
        self.channels = max(self.device.usual_channels, channel or 1)
        self._stream: Any = None
        # PortAudio's thread appends, which drops the oldest block if the reader has stalled.
        self._blocks: deque[InputBlock] = deque(maxlen=round(_QUEUE_S / _CALLBACK_S))
        self._ready = threading.Event()
        # Written by PortAudio's thread alone.
        self._received_frame_count = 0
        self._has_finished = False
        # Written by the reading thread alone.
        self._consumed_frame_count = self._wake_frame_count = 0
        self._stalled_s = 0.0
        self._gap_locator = GapLocator(self.sample_rate)

    def open(self) -> None:
        """Start recording."""
        self._stream = portaudio.start_stream(
            "InputStream",
            self.name,
            device=self.device.number,
            samplerate=self.sample_rate,
            channels=self.channels,
            blocksize=round(_CALLBACK_S * self.sample_rate),
            latency=_DEVICE_BUFFER_S,
            callback=self._handle_samples,
            finished_callback=self._handle_finish,
        )

    def close(self) -> None:
        """Stop recording. Returns even if the sound server is frozen."""
        if self._stream is not None:
            portaudio.close_stream(self._stream)
            self._stream = None

    def reopen(self) -> Microphone:
        """Restart PortAudio, and return the device with the same name."""
        portaudio.restart_portaudio()
        return Microphone(self.device)

    def include_channel(self, channel: int) -> Microphone:
        """Return a microphone that opens at least `channel` channels."""
        return self if channel <= self.channels else Microphone(self.device, channel=channel)

    def load_full_scale_db_spl(self) -> float | None:
        """Return the device's stored calibration."""
        return load_calibration(self.name)

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(self, requested_frame_count: int = 1) -> Chunk:
        """Return the unread frames up to the next gap, waiting briefly for the requested count.

        Raises DeviceError if the device is disconnected or frozen.
        """
        output = self._gap_locator.output
        if not output:
            self._collect_blocks(requested_frame_count)
        if not output:
            return Chunk(np.zeros((0, self.channels), np.float32))
        lost_frame_count, blocks = output[0][0], [output.popleft()[1]]
        while output and not output[0][0]:
            blocks.append(output.popleft()[1])
        return Chunk(np.concatenate(blocks), lost_frame_count)

    def record(self, duration_s: float) -> np.ndarray:
        """Return the next `duration_s` of input, [frames, channels]."""
        blocks, remaining_count = [], round(duration_s * self.sample_rate)
        while remaining_count > 0:
            blocks.append(self.read(remaining_count).frames[:remaining_count])
            remaining_count -= len(blocks[-1])
        return np.concatenate(blocks)

    def _handle_samples(self, frames: np.ndarray, count: int, _time: object, status: Any) -> None:
        start_frame, arrival_s = self._received_frame_count, get_boot_time_s()
        self._blocks.append(
            InputBlock(frames.copy(), start_frame, arrival_s, status.input_overflow)
        )
        self._received_frame_count += count
        if self._received_frame_count >= self._wake_frame_count:
            self._ready.set()

    def _handle_finish(self) -> None:
        self._has_finished = True
        self._ready.set()

    def _collect_blocks(self, requested_frame_count: int) -> None:
        self._wake_frame_count = self._consumed_frame_count + requested_frame_count
        timeout_s = requested_frame_count / self.sample_rate + _CALLBACK_S
        timeout_s = min(max(timeout_s, _MIN_READ_TIMEOUT_S), _MAX_READ_TIMEOUT_S)
        self._ready.clear()
        if self._received_frame_count < self._wake_frame_count and not self._has_finished:
            self._ready.wait(timeout_s)
        has_finished = self._has_finished  # read first, so that no block can follow it
        self._stalled_s += timeout_s
        for _ in range(len(self._blocks)):
            block = self._blocks.popleft()
            self._gap_locator.add_block(block)
            self._consumed_frame_count = block.start_frame + len(block.frames)
            self._stalled_s = 0.0
        max_stalled_s = _STALL_TIMEOUT_S if self._consumed_frame_count else _START_TIMEOUT_S
        if has_finished or self._stalled_s >= max_stalled_s:
            self._gap_locator.flush()
            if not self._gap_locator.output:
                reason = (
                    "it was unplugged, or the sound server died"
                    if has_finished
                    else "it has stopped sending sound"
                )
                raise DeviceError(f"lost the input {self.name!r}: {reason}")
