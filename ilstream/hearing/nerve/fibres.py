"""Auditory nerve fibres: random spikes at the hair cell's probability, with a refractory period."""

import numpy as np

from ilstream.compiled import create_aligned_zeros, inner_kernel, kernel
from ilstream.hearing.nerve.gammatone import CHANNEL_COUNT, FRAME_S
from ilstream.hearing.nerve.hair_cells import FRAME_STEPS

BUNDLE_COUNT = 16  # a channel's spikes are counted in bundles, which are the choppers' inputs
FIBRES_PER_BUNDLE = 8  # with 16, the compiler does not vectorize `_draw_spikes`
FIBRE_COUNT = BUNDLE_COUNT * FIBRES_PER_BUNDLE
REFRACTORY_STEPS = 4  # 1 ms: the shortest interval between one fibre's spikes

# Each bundle has a multiplicative generator, because those vectorize. The multiplier's powers give
# all of a step's draws at once. The multiplier is from Steele and Vigna (2022).
_MULTIPLIERS = np.array(
    [pow(0x93D765DD, n + 1, 2**32) for n in range(FIBRES_PER_BUNDLE)], np.uint32
)
_DRAW_BITS = 24  # only the top bits of such a generator are random enough

# Offsets in a bundle's flat state: its last draw, and its spike counts in the last three steps.
_DRAW, _LAST, _SECOND_LAST, _THIRD_LAST = range(0, REFRACTORY_STEPS * CHANNEL_COUNT, CHANNEL_COUNT)


@inner_kernel
def _compute_draw_limits(probability: np.ndarray) -> np.ndarray:
    """Return the int32 values below which a draw falls with each `probability`."""
    limits = np.empty(probability.shape, np.int32)
    for step in range(len(probability)):
        for channel in range(probability.shape[1]):
            draws = min(
                probability[step, channel] * np.float32(2**_DRAW_BITS),
                np.float32(2**_DRAW_BITS - 1),
            )
            limits[step, channel] = (np.int32(draws) << (32 - _DRAW_BITS)) - 2**31
    return limits


@kernel
def _draw_spikes(probability: np.ndarray, state_rows: np.ndarray, spikes: np.ndarray) -> None:
    """Draw spike counts. A bundle's fibres are identical, so only counts are stored."""
    limits = _compute_draw_limits(probability)
    for step in range(len(probability)):
        for bundle in range(BUNDLE_COUNT):
            state = state_rows[bundle]
            for channel in range(probability.shape[1]):
                last, second_last = state[_LAST + channel], state[_SECOND_LAST + channel]
                refractory_count = np.int32(last + second_last + state[_THIRD_LAST + channel])
                seed, limit, count = state[_DRAW + channel], limits[step, channel], np.int32(0)
                for fibre in range(FIBRES_PER_BUNDLE):
                    draw = np.int32(seed * _MULTIPLIERS[fibre])
                    count = np.int32(count + ((fibre >= refractory_count) & (draw < limit)))
                state[_DRAW + channel], state[_LAST + channel] = draw, count
                state[_SECOND_LAST + channel], state[_THIRD_LAST + channel] = last, second_last
                spikes[step, bundle, channel] = count


@kernel
def _accumulate_rates(spikes: np.ndarray, rate_per_spike: np.float32, rates: np.ndarray) -> None:
    for step in range(len(spikes)):
        frame = step // FRAME_STEPS
        for channel in range(rates.shape[1]):
            total = rates[frame, channel]
            for bundle in range(BUNDLE_COUNT):
                total += rate_per_spike * spikes[step, bundle, channel]
            rates[frame, channel] = total


def compute_mean_rates(spikes: np.ndarray, units_per_bundle: int) -> np.ndarray:
    """Return a unit's spikes/s, [frames, channels], for [steps, bundles, channels] counts."""
    rates = np.zeros((len(spikes) // FRAME_STEPS, CHANNEL_COUNT), np.float32)
    _accumulate_rates(spikes, np.float32(1 / (BUNDLE_COUNT * units_per_bundle * FRAME_S)), rates)
    return rates


class Fibres:
    """`FIBRE_COUNT` independent fibres on each channel's hair cell."""

    def __init__(self, seed: tuple[int, ...]) -> None:
        self._state = create_aligned_zeros(
            BUNDLE_COUNT, REFRACTORY_STEPS * CHANNEL_COUNT, dtype=np.int32
        )
        draws = np.random.default_rng(seed).integers(-(2**31), 2**31, (BUNDLE_COUNT, CHANNEL_COUNT))
        self._state[:, :CHANNEL_COUNT] = draws | 1  # an even one would have a short period

    def process(self, probability: np.ndarray, spikes: np.ndarray) -> None:
        """Write each bundle's spike count, [steps, bundles, channels], to `spikes`."""
        _draw_spikes(probability, self._state, spikes)
