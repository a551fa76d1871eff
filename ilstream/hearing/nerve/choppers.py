"""Choppers of the cochlear nucleus: leaky integrate-and-fire units fed by both kinds of fibre."""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import create_aligned_zeros, kernel
from ilstream.hearing.nerve.fibres import BUNDLE_COUNT, FIBRES_PER_BUNDLE
from ilstream.hearing.nerve.gammatone import CHANNEL_COUNT
from ilstream.hearing.nerve.hair_cells import STEP_S

# In each channel. A unit's inputs are its own bundle of fibres and the next few.
UNIT_COUNT = BUNDLE_COUNT


class SharedChopperParameters(NamedTuple):
    """The constants of both kinds of chopper. Kernels compile them in."""

    dendrite_s: float = 0.001  # the time constant of the excitation
    inhibition_s: float = 0.012  # and of the inhibition that follows it
    refractory_s: float = 0.001
    high_threshold_weight: float = 2.0  # a low-threshold fibre has a weight of 1


PARAMETERS = SharedChopperParameters()
_HIGH_THRESHOLD_WEIGHT = np.float32(PARAMETERS.high_threshold_weight)
_TIMES_S = np.array([PARAMETERS.dendrite_s, PARAMETERS.inhibition_s], np.float32)
_DENDRITE_RATE, _INHIBITION_RATE = -np.expm1(-STEP_S / _TIMES_S)
_REFRACTORY_STEPS = np.float32(PARAMETERS.refractory_s / STEP_S)
_ZERO, _ONE = np.float32(0), np.float32(1)
_EXCITATION, _INHIBITION, _VOLTAGE, _REFRACTORY_LEFT = range(0, 4 * CHANNEL_COUNT, CHANNEL_COUNT)


class ChopperParameters(NamedTuple):
    """One kind of chopper. A unit fires when its voltage reaches 1, and is reset to 0."""

    bundle_count: int  # of each kind of fibre; more inputs make a smoother current
    max_voltage: float  # the voltage that the strongest input approaches
    half_rate: float  # the weighted input, in spikes/s per fibre, that gives half of that
    inhibition: float  # the strength of a slow copy of the input, which shunts it
    membrane_s: float


# Inhibition lowers the transient chopper's drive to its threshold, so it fires irregularly.
SUSTAINED = ChopperParameters(3, max_voltage=5, half_rate=600, inhibition=0, membrane_s=0.005)
TRANSIENT = ChopperParameters(2, max_voltage=4, half_rate=300, inhibition=2.1, membrane_s=0.0015)


@kernel
def _integrate_and_fire(
    low: np.ndarray,
    high: np.ndarray,
    parameters: np.ndarray,
    state_rows: np.ndarray,
    out: np.ndarray,
) -> None:
    bundle_count, max_voltage, half_rate = int(parameters[0]), parameters[1], parameters[2]
    shunt, leak = parameters[3], np.float32(STEP_S / parameters[4])
    rate_per_spike = np.float32(1 / (bundle_count * FIBRES_PER_BUNDLE * STEP_S))
    channel_count = out.shape[2]
    cumulative = np.empty((BUNDLE_COUNT + bundle_count, channel_count), np.float32)  # over bundles
    cumulative[0] = 0
    for step in range(len(out)):
        for n in range(len(cumulative) - 1):
            low_counts, high_counts = low[step, n % BUNDLE_COUNT], high[step, n % BUNDLE_COUNT]
            for channel in range(channel_count):
                weighted = low_counts[channel] + _HIGH_THRESHOLD_WEIGHT * high_counts[channel]
                cumulative[n + 1, channel] = cumulative[n, channel] + weighted
        for unit in range(UNIT_COUNT):
            state = state_rows[unit]
            for channel in range(channel_count):
                spikes = cumulative[unit + bundle_count, channel] - cumulative[unit, channel]
                excitation, inhibition = state[_EXCITATION + channel], state[_INHIBITION + channel]
                excitation += _DENDRITE_RATE * (rate_per_spike * spikes - excitation)
                inhibition += _INHIBITION_RATE * (excitation - inhibition)
                drive = max_voltage * excitation / (excitation + half_rate + shunt * inhibition)
                voltage = state[_VOLTAGE + channel] + leak * (drive - state[_VOLTAGE + channel])
                refractory_left = max(state[_REFRACTORY_LEFT + channel] - _ONE, _ZERO)
                is_firing = voltage >= _ONE
                state[_EXCITATION + channel], state[_INHIBITION + channel] = excitation, inhibition
                state[_VOLTAGE + channel] = (
                    _ZERO if is_firing | (refractory_left > _ZERO) else voltage
                )
                state[_REFRACTORY_LEFT + channel] = (
                    _REFRACTORY_STEPS if is_firing else refractory_left
                )
                out[step, unit, channel] = _ONE if is_firing else _ZERO


class Choppers:
    """`UNIT_COUNT` choppers of one kind in each channel."""

    def __init__(self, parameters: ChopperParameters) -> None:
        self._parameters = np.array(parameters, np.float32)
        self._state = create_aligned_zeros(UNIT_COUNT, _REFRACTORY_LEFT + CHANNEL_COUNT)

    def process(self, low: np.ndarray, high: np.ndarray, spikes: np.ndarray) -> None:
        """Write [steps, units, channels] to `spikes`, from the `low` and `high` fibres' spikes."""
        _integrate_and_fire(low, high, self._parameters, self._state, spikes)
