"""Audio output for a replay."""

from typing import Any, NamedTuple

import numpy as np

from ilstream.audio.devices import portaudio
from ilstream.audio.devices.ring_buffer import RingBuffer
from ilstream.audio.dsp.repair import copy_without_bad_samples
from ilstream.audio.dsp.resample import Resampler


class _PlaybackParameters(NamedTuple):
    """The buffer sizes of `Speaker`."""

    callback_s: float = 0.02
    device_buffer_s: float = 0.04
    target_queue_s: float = 0.05  # prevents an underrun when the writer is late
    max_surplus_s: float = 0.3  # chunks are dropped above this, to stay in sync with the display


_PARAMETERS = _PlaybackParameters()
# The time from the last write until its last sample has been played.
TAIL_S = _PARAMETERS.target_queue_s + _PARAMETERS.device_buffer_s + 0.1


class Speaker:
    """Plays mono chunks on the default output, and silence between them. Never blocks.

    Raises DeviceError if there is no output to open.
    """

    def __init__(self, sample_rate: int) -> None:
        self._device_rate = portaudio.get_output_sample_rate()
        self._resampler = Resampler(sample_rate, self._device_rate)
        self._ring = RingBuffer(self._device_rate, 1)
        self._stream = portaudio.start_stream(
            "OutputStream",
            "the loudspeaker",
            samplerate=self._device_rate,
            channels=1,
            blocksize=round(_PARAMETERS.callback_s * self._device_rate),
            latency=_PARAMETERS.device_buffer_s,
            callback=self._fill_output,
        )

    @property
    def surplus_s(self) -> float:
        """How far the writer has run ahead of the device's clock; negative if behind."""
        return self._ring.unread / self._device_rate - _PARAMETERS.target_queue_s

    def play(self, samples: np.ndarray) -> None:
        """Queue the next samples."""
        if self._ring.unread == 0:
            self._ring.write(
                np.zeros((round(_PARAMETERS.target_queue_s * self._device_rate), 1), np.float32)
            )
        if self.surplus_s < _PARAMETERS.max_surplus_s:
            valid_samples = copy_without_bad_samples(samples).clip(-1, 1)
            self._ring.write(self._resampler.process(valid_samples)[:, None])

    def close(self) -> None:
        """Stop immediately, without blocking on a frozen sound server."""
        portaudio.close_stream(self._stream)

    def _fill_output(self, out: np.ndarray, frame_count: int, _time: object, _status: Any) -> None:
        frames, _ = self._ring.read(frame_count)
        out[: len(frames)] = frames
        out[len(frames) :] = 0
