"""Meddis's inner hair cell: membrane displacement to spike probability.

Sound makes the cell permeable, and transmitter flows from a free pool into the synaptic cleft.
From there some is lost, and the rest returns to the pool through a reprocessing store. The pool
is depleted by a sustained sound, so the response decays from its onset, and saturates.
"""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import create_aligned_zeros, kernel
from ilstream.hearing.nerve.gammatone import CHANNEL_COUNT, FRAME_SAMPLES, SAMPLE_RATE_HZ

STEP_SAMPLES = 4  # spikes are timed in steps of 0.25 ms
STEP_S = STEP_SAMPLES / SAMPLE_RATE_HZ
FRAME_STEPS = FRAME_SAMPLES // STEP_SAMPLES


class TransmitterRates(NamedTuple):
    """Meddis's published rate constants, per second, with his symbols. Kernels compile them in."""

    release: float = 2000.0  # g
    replenishment: float = 5.05  # y
    loss: float = 2500.0  # l
    reuptake: float = 6580.0  # r
    reprocessing: float = 66.31  # x


_RELEASE, _REPLENISHMENT, _LOSS, _REUPTAKE, _REPROCESSING = (
    np.float32(rate_per_s / SAMPLE_RATE_HZ) for rate_per_s in TransmitterRates()
)

_ZERO, _ONE = np.float32(0), np.float32(1)
# The offsets of Meddis's q, c and w in the flat state array.
_POOL, _CLEFT, _STORE = range(0, 3 * CHANNEL_COUNT, CHANNEL_COUNT)


class HairCellParameters(NamedTuple):
    """The constants that set a fibre's spontaneous rate, threshold, range and saturated rate."""

    offset: float  # A
    half_saturation: float  # B
    firing_per_s: float  # h
    compression: float  # displacement above 1 / compression grows as its square root; 0 for none


# From scripts/fit_hair_cells.py.
LOW_THRESHOLD = HairCellParameters(0.6192, 136.2, 132800.0, 0.0)
HIGH_THRESHOLD = HairCellParameters(0.1539, 2234.0, 133000.0, 0.1118)


@kernel
def _integrate_transmitter(
    displacement: np.ndarray,
    gain: np.ndarray,
    parameters: np.ndarray,
    state: np.ndarray,
    probability: np.ndarray,
) -> None:
    offset, half_saturation, compression = parameters[0], parameters[1], parameters[3]
    firing = parameters[2] / np.float32(SAMPLE_RATE_HZ)
    for step in range(len(probability)):
        frame = step // FRAME_STEPS
        for channel in range(probability.shape[1]):
            pool, cleft = state[_POOL + channel], state[_CLEFT + channel]
            store, total = state[_STORE + channel], _ZERO
            for n in range(STEP_SAMPLES):
                drive = gain[frame, channel] * displacement[step * STEP_SAMPLES + n, channel]
                if compression:
                    drive /= np.sqrt(_ONE + compression * abs(drive))
                excitation = max(drive + offset, _ZERO)
                released = _RELEASE * excitation / (excitation + half_saturation) * pool
                returned = _REPROCESSING * store
                pool += _REPLENISHMENT * (_ONE - pool) + returned - released
                store += _REUPTAKE * cleft - returned
                cleft += released - (_LOSS + _REUPTAKE) * cleft
                total += cleft
            state[_POOL + channel], state[_CLEFT + channel] = pool, cleft
            state[_STORE + channel], probability[step, channel] = store, firing * total


class HairCells:
    """One cell for each channel, starting at rest."""

    def __init__(self, parameters: HairCellParameters) -> None:
        self._parameters = np.array(parameters, np.float32)
        release = _RELEASE * parameters.offset / (parameters.offset + parameters.half_saturation)
        cleft = release * _REPLENISHMENT / (_REPLENISHMENT * (_LOSS + _REUPTAKE) + release * _LOSS)
        resting_state = (
            cleft * (_LOSS + _REUPTAKE) / release,
            cleft,
            cleft * _REUPTAKE / _REPROCESSING,
        )
        self._state = create_aligned_zeros(3 * CHANNEL_COUNT)
        self._state[:] = np.repeat(resting_state, CHANNEL_COUNT)

    def process(self, displacement: np.ndarray, gain: np.ndarray, probability: np.ndarray) -> None:
        """Write [steps, channels] to `probability`, for `displacement` times a frame's `gain`."""
        _integrate_transmitter(displacement, gain, self._parameters, self._state, probability)
