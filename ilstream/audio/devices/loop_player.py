"""Plays a test signal on repeat."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ilstream.audio.devices import portaudio

# Long buffers, since an underrun would shift the signal's phase and spoil a measurement.
_CALLBACK_S, _DEVICE_BUFFER_S = 0.1, 0.3


class LoopPlayer:
    """Loops the mono result of `generate(sample_rate)` on the default output.

    `generate` runs on a worker thread, and the output is silent until it returns.
    Raises DeviceError if there is no output to open.
    """

    def __init__(self, generate: Callable[[int], np.ndarray], min_sample_rate: int = 0) -> None:
        sample_rate = max(portaudio.get_output_sample_rate(), min_sample_rate)
        self._samples = np.zeros(1, np.float32)  # replaced once, by the worker thread
        self._position = 0
        self.error: Exception | None = None  # raised by `generate`
        self._stream = portaudio.start_stream(
            "OutputStream",
            "the loudspeaker",
            samplerate=sample_rate,
            channels=1,
            blocksize=round(_CALLBACK_S * sample_rate),
            latency=_DEVICE_BUFFER_S,
            callback=self._fill_output,
        )
        portaudio.before_restart.add(self.close)
        threading.Thread(target=self._load, args=(generate, sample_rate), daemon=True).start()

    @property
    def is_open(self) -> bool:
        """False after `close`, which a restart of PortAudio also calls."""
        return self.close in portaudio.before_restart

    @property
    def is_ready(self) -> bool:
        """Whether `generate` has returned."""
        return len(self._samples) > 1

    def close(self) -> None:
        """Stop playing."""
        if self.is_open:
            portaudio.before_restart.discard(self.close)
            portaudio.close_stream(self._stream)

    def _load(self, generate: Callable[[int], np.ndarray], sample_rate: int) -> None:
        try:
            self._samples = generate(sample_rate)
        except Exception as error:  # for the owner to report
            self.error = error

    def _fill_output(self, out: np.ndarray, frame_count: int, _time: object, _status: Any) -> None:
        samples = self._samples
        out[:, 0] = samples[(self._position + np.arange(frame_count)) % len(samples)]
        self._position = (self._position + frame_count) % len(samples)
