"""A recording that is already in memory."""

from numbers import Real
from typing import Any

from ilstream.audio.dsp.samples import get_integer_full_scale, to_float_frames, to_frames
from ilstream.audio.reader import Audio, Block
from ilstream.errors import InputError


class ArrayAudio(Audio):
    """Samples, converted a block at a time to avoid a full copy."""

    def __init__(self, samples: Any, sample_rate: Any, name: str = "") -> None:
        array = to_frames(samples)
        if sample_rate is None:
            raise InputError("an array of samples needs its sample_rate")
        channels = 1 if array.ndim == 1 else array.shape[1]
        super().__init__(name)
        self._set_format(sample_rate, channels)
        self._samples = array.reshape(-1) if channels == 1 else array
        self._position = 0
        if array.dtype.kind == "f":
            self._detect_integer_scale()
        elif array.dtype.kind == "i" and array.itemsize > 2:  # they often hold 16-bit values
            peak = max(-int(array.min(initial=0)), int(array.max(initial=0)))
            self._gain = get_integer_full_scale(array.dtype) / (2**15 if peak <= 2**15 else 2**31)

    @property
    def frame_count(self) -> int:
        return len(self._samples)

    def seek(self, frame: int) -> None:
        self._position = frame

    def _read(self, max_frame_count: int, fill_gaps: bool) -> Block:
        samples = self._samples[self._position : self._position + max_frame_count]
        self._position += len(samples)
        return Block(to_float_frames(samples, self.channels))


def is_samples(source: Any) -> bool:
    """Return whether `source` is an array, a tensor or a sequence, which has no sample rate."""
    return isinstance(source, list | tuple) or hasattr(source, "__array__")


def is_samples_and_rate(source: Any) -> bool:
    """Return whether `source` is a pair such as `soundfile.read` returns."""
    is_pair = isinstance(source, tuple) and len(source) == 2
    return is_pair and isinstance(source[1], Real) and not isinstance(source[0], Real)
