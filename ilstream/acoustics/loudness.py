"""Loudness in LUFS (ITU-R BS.1770), of audio that arrives in blocks.

`phonometry` supplies the K-weighting. Its gated loudness needs a whole programme in memory and
cannot select the time in which someone speaks, so the gate is applied here.
"""

from functools import cache

import numpy as np

from ilstream.audio.dsp.repair import copy_without_bad_samples

MIN_SAMPLE_RATE_HZ = 16_000  # the K-weighting is out of tolerance at lower rates

_STEPS_PER_S = 10
_GATING_STEP_COUNT = 4  # a gating block lasts 400 ms
_OFFSET_LU, _ABSOLUTE_GATE_LUFS, _RELATIVE_GATE_LU = -0.691, -70, -10


@cache
def _design_weighting(sample_rate: int) -> np.ndarray:
    from phonometry.broadcast import k_weighting_coefficients  # takes a second

    if sample_rate < MIN_SAMPLE_RATE_HZ:
        return np.array([[1.0, 0, 0, 1, 0, 0]])
    return np.array(k_weighting_coefficients(sample_rate)).reshape(-1, 6)


class LoudnessMeter:
    """Accumulates the K-weighted power of each 100 ms step, summed over channels.

    Under MIN_SAMPLE_RATE_HZ the power is unweighted: good for ratios, but not for LUFS.
    """

    def __init__(self, sample_rate: int, channel_count: int) -> None:
        self._sample_rate, self._sections = sample_rate, _design_weighting(sample_rate)
        self._state = np.zeros((len(self._sections), 2, channel_count))
        self._frame_count = 0
        self._energies: list[tuple[int, np.ndarray]] = []  # each block's first step, and its sums

    def add(self, samples: np.ndarray, first_frame: int) -> None:
        """Add samples, [frames] or [frames, channels], from `first_frame`. Gaps are silence."""
        from scipy import signal

        frames = copy_without_bad_samples(samples).reshape(len(samples), -1)
        weighted, self._state = signal.sosfilt(self._sections, frames, axis=0, zi=self._state)
        self._frame_count = first_frame + len(frames)
        first_step, last_step = (
            frame * _STEPS_PER_S // self._sample_rate
            for frame in (first_frame, self._frame_count - 1)
        )
        step_frames = -(-np.arange(first_step, last_step + 1) * self._sample_rate // _STEPS_PER_S)
        energies = np.add.reduceat(
            np.square(weighted, out=weighted), (step_frames - first_frame).clip(0)
        )
        self._energies.append((first_step, energies.sum(axis=1)))

    def get_powers(self) -> np.ndarray:
        """Return the power of each complete step."""
        energy = np.zeros(self._frame_count * _STEPS_PER_S // self._sample_rate + 1)
        for first_step, sums in self._energies:
            energy[first_step : first_step + len(sums)] += sums
        return energy[:-1] * _STEPS_PER_S / self._sample_rate


def compute_lufs(powers: np.ndarray) -> float | None:
    """Return the gated loudness of these steps' powers; None if they are silent or too few."""
    if len(powers) < _GATING_STEP_COUNT:
        return None
    blocks = np.convolve(powers, np.ones(_GATING_STEP_COUNT), "valid") / _GATING_STEP_COUNT
    blocks = blocks[blocks > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_LU) / 10)]
    if not len(blocks):
        return None
    blocks = blocks[blocks > blocks.mean() * 10 ** (_RELATIVE_GATE_LU / 10)]
    return _OFFSET_LU + 10 * float(np.log10(blocks.mean()))
