"""A causal streaming resampler.

Whole signals use soxr instead. Its streaming mode buffers samples in
FFT-sized batches, which would make readings late and their number depend on the chunking.
"""

from functools import lru_cache
from math import gcd
from typing import NamedTuple

import numpy as np

from ilstream.compiled import copy_aligned, kernel


class _FilterParameters(NamedTuple):
    """The design of the windowed-sinc low-pass filter."""

    tap_count: int = 32  # at the lower rate, so the delay is 1 ms at 16 kHz
    kaiser_beta: float = 7.0  # gives 70 dB of stop-band attenuation
    cutoff: float = 0.485  # relative to the lower rate
    max_table_size: int = 2**17  # above this many coefficients, adjacent phases share a filter


_PARAMETERS = _FilterParameters()


@lru_cache(maxsize=8)
def _design_phases(up: int, down: int) -> np.ndarray:
    """Return a windowed sinc for each output phase, [phases, taps], oldest input sample first."""
    decimation = max(1.0, down / up)
    tap_count = 32 * int(np.ceil(_PARAMETERS.tap_count * decimation / 32))
    row_count = min(up, _PARAMETERS.max_table_size // tap_count)
    delay = (
        np.arange(tap_count - 1, -1, -1) + np.arange(row_count)[:, None] / row_count - tap_count / 2
    )
    window = np.i0(_PARAMETERS.kaiser_beta * np.sqrt(1 - (2 * delay / tap_count) ** 2))
    phases = np.sinc(2 * _PARAMETERS.cutoff * delay / decimation) * window
    return copy_aligned(phases / phases.sum(axis=1, keepdims=True))


@kernel
def _convolve(
    samples: np.ndarray, phases: np.ndarray, position: int, up: int, down: int, out: np.ndarray
) -> None:
    row_count, tap_count = phases.shape
    start, phase = position // up, position % up
    whole_step, phase_step = down // up, down % up
    for n in range(len(out)):
        total = np.float32(0)
        row = np.uint64(phase if row_count == up else phase * row_count // up)
        for tap in range(tap_count):
            total += phases[row, tap] * samples[np.uint64(start + tap)]
        out[n] = total
        start, phase = start + whole_step, phase + phase_step
        if phase >= up:
            start, phase = start + 1, phase - up


class Resampler:
    """Resamples mono float32 chunks. Each output sample is emitted as soon as it is due."""

    def __init__(self, from_hz: int, to_hz: int) -> None:
        divisor = gcd(from_hz, to_hz)
        self._up, self._down = to_hz // divisor, from_hz // divisor
        self._phases = _design_phases(self._up, self._down)
        self._history = np.zeros(self._phases.shape[1] - 1, np.float32)
        self._position = 0  # of the next output within the next chunk, in 1/up input samples

    def process(self, samples: np.ndarray) -> np.ndarray:
        """Return the output samples that `samples` completes."""
        if self._up == self._down:
            return samples
        span = len(samples) * self._up
        out = np.empty(max(0, -((self._position - span) // self._down)), np.float32)
        buffer = np.concatenate((self._history, samples))
        _convolve(buffer, self._phases, self._position, self._up, self._down, out)
        self._history = buffer[len(samples) :]
        self._position += len(out) * self._down - span
        return out
