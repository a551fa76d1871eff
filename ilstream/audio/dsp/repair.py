"""Replaces samples that would corrupt the state of recursive filters."""

import numpy as np

from ilstream.compiled import kernel

_MAX_SAMPLE = np.float32(1e10)  # above any integer scale; larger values are corrupt


@kernel
def replace_bad_samples(samples: np.ndarray) -> bool:
    """Set NaN, infinite and out-of-range samples to 0, in place. Return whether there were any."""
    bad_count = 0
    for n in range(len(samples)):
        is_valid = abs(samples[n]) < _MAX_SAMPLE
        bad_count += not is_valid
        samples[n] = samples[n] if is_valid else np.float32(0)
    return bad_count > 0


def copy_without_bad_samples(samples: np.ndarray) -> np.ndarray:
    """Return a float32 copy of `samples`, of any shape, with bad samples set to 0."""
    copy = np.array(samples, np.float32, order="C")
    replace_bad_samples(copy.reshape(-1))
    return copy


def fade_in_offset(samples: np.ndarray, length: int) -> np.ndarray:
    """Return a stream's first samples, with a DC offset above their RMS faded in over `length`.

    The cochlea rejects a constant offset, but responds to the initial step as to an impulse.
    """
    offset = samples[:length].mean()
    if abs(offset) <= samples[:length].std():
        return samples
    faded = samples.copy()
    faded[:length] -= offset * np.cos(np.linspace(0, np.pi / 2, length)) ** 2
    return faded
