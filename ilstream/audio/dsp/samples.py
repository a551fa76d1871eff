"""Converts users' arrays to float32 samples, and validates their shape and sample rate."""

from numbers import Real
from typing import Any

import numpy as np

from ilstream.errors import InputError

MAX_CHANNELS = 256
MIN_SAMPLE_RATE_HZ = 1_000
MAX_SAMPLE_RATE_HZ = 384_000

_MAX_UNAMBIGUOUS_CHANNELS = 64  # more are accepted only if there are at least as many frames
_INTEGER_SCALES = (2.0**15, 2.0**23, 2.0**31)
_HEADROOM = 8  # the largest plausible float sample, relative to full scale


def to_float_frames(samples: Any, channels: int | None = None) -> np.ndarray:
    """Return float32 [frames] or [frames, channels] at a full scale of 1; possibly `samples`.

    The scale depends only on the dtype, so it is the same for every chunk of a stream.
    """
    is_mono_float = type(samples) is np.ndarray and samples.ndim == 1 and samples.dtype.kind == "f"
    array = samples if is_mono_float else to_frames(samples, channels)  # fast path for streams
    if array.dtype == np.float32:
        return array
    with np.errstate(over="ignore"):  # too large for float32 becomes infinite, and is flagged
        floats = array.astype(np.float32)
    if array.dtype.kind != "f":
        full_scale = get_integer_full_scale(array.dtype)
        if array.dtype.kind == "u":
            floats -= full_scale
        floats *= 1 / full_scale
    return floats


def get_integer_full_scale(dtype: np.dtype) -> float:
    """Return the full scale of `dtype`. No audio format uses int64, so it counts as 16-bit."""
    return 2.0 ** (15 if dtype.itemsize == 8 else 8 * dtype.itemsize - 1)


def to_array(samples: Any) -> np.ndarray:
    """Return a list, buffer or tensor as a numeric array, copied only if necessary."""
    is_raw_view = isinstance(samples, memoryview) and samples.format in ("B", "c")
    if is_raw_view or isinstance(samples, bytes | bytearray):  # numpy would see 8-bit samples
        raise InputError(
            "bytes do not say how they hold samples: pass np.frombuffer(data, dtype), "
            "or io.BytesIO(data) if they are a whole file"
        )
    try:
        if hasattr(samples, "detach"):  # torch's, perhaps on a GPU or of a type that numpy lacks
            samples = samples.detach().cpu()
            samples = samples.float() if samples.is_floating_point() else samples
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the samples do not form an array: {error}") from None
    if array.dtype.kind not in "fiu":
        found = type(samples).__name__ if array.ndim == 0 else f"values of type {array.dtype}"
        raise InputError(f"samples must be an array of integers or floats, not {found}")
    return array


def to_frames(samples: Any, channels: int | None = None) -> np.ndarray:
    """Return [frames] or [frames, channels]. A known `channels` resolves an ambiguous shape."""
    array = to_array(samples)
    if array.ndim == 1:
        return array
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(
            f"samples must have the shape [frames] or [frames, channels], not {array.shape}"
        )
    max_plausible_channels = max(_MAX_UNAMBIGUOUS_CHANNELS, min(len(array), MAX_CHANNELS))
    if array.shape[1] <= max_plausible_channels or array.shape[1] == channels:
        return array
    if len(array) == 1:
        return array[0]
    raise InputError(
        f"the shape {array.shape} is ambiguous: as [frames, channels] it has {array.shape[1]} "
        "channels. If the rows are channels, pass samples.T; if they are clips, pass one at a time"
    )


def validate_channel_count(channels: int) -> int:
    """Return `channels`. Raise InputError if it exceeds `MAX_CHANNELS`."""
    if channels > MAX_CHANNELS:
        raise InputError(f"it has {channels} channels, and at most {MAX_CHANNELS} can be scored")
    return channels


def validate_sample_rate(sample_rate: Any) -> int:
    """Return `sample_rate` in whole hertz. Raise InputError if it is out of range."""
    if not isinstance(sample_rate, Real):
        raise InputError(f"sample_rate must be a number of hertz, not {sample_rate!r}")
    if not MIN_SAMPLE_RATE_HZ <= float(sample_rate) <= MAX_SAMPLE_RATE_HZ:
        raise InputError(
            f"a sample rate of {sample_rate} Hz is outside the range that can be scored, "
            f"{MIN_SAMPLE_RATE_HZ} to {MAX_SAMPLE_RATE_HZ} Hz"
        )
    return round(float(sample_rate))


def infer_full_scale(samples: np.ndarray) -> float:
    """Return 1, or the full scale of the integers that float `samples` were converted from.

    Up to 1% of the samples may be outliers.
    """
    if -_HEADROOM <= samples.min(initial=0) <= samples.max(initial=0) <= _HEADROOM:
        return 1.0
    magnitudes = np.abs(samples)
    full_scale = 1.0
    for candidate in _INTEGER_SCALES:
        if np.count_nonzero(magnitudes > _HEADROOM * full_scale) <= len(samples) / 100:
            break
        full_scale = candidate
    return full_scale
