"""How closely the recent band envelopes repeat earlier ones, at lags up to 640 ms.

An echo, a repeated buffer and a loop each give a peak at one lag, and a second talker gives none.
"""

import numpy as np

from ilstream.compiled import inner_kernel
from ilstream.hearing.cortex import HOP_FRAMES
from ilstream.vectors import load, store, zeros

BAND_COUNT = 8
_LAG_COUNT = 128  # in 5 ms frames
_VECTOR_WIDTH = 32
_LAG_EDGES = (3, 6, 12, 20, 32, 48, 72, 100, _LAG_COUNT + 1)  # each range gives its peak
_DECAYS = (0.6, 0.95)  # for each block: time constants of 0.2 s and 2 s
SIMILARITY_FEATURE_COUNT = len(_DECAYS) * (len(_LAG_EDGES) - 1)

# The rows of the state. The first `BAND_COUNT` hold the slopes of the square-root envelopes,
# oldest first, and the next holds their energy. Then come two running sums for each decay: the
# products and the energies, at each lag from the longest down to 0. Last are the latest levels.
_ENERGY_ROW, _FIRST_SUM_ROW = BAND_COUNT, BAND_COUNT + 1
_LEVEL_ROW = _FIRST_SUM_ROW + 2 * len(_DECAYS)


def create_similarity_state() -> np.ndarray:
    """Return the state of a new stream."""
    return np.zeros((_LEVEL_ROW + 1, _LAG_COUNT + _VECTOR_WIDTH), np.float32)


@inner_kernel
def _append_slopes(envelopes: np.ndarray, gain: np.float32, state: np.ndarray) -> None:
    for row in range(_FIRST_SUM_ROW):
        for start in range(0, _LAG_COUNT, _VECTOR_WIDTH):
            store(state, (row, start), load(state, (row, start + HOP_FRAMES), _VECTOR_WIDTH))
    for frame in range(HOP_FRAMES):
        energy = np.float32(0)
        for band in range(BAND_COUNT):
            level = np.sqrt(envelopes[frame * BAND_COUNT + band] * gain)
            slope = level - state[_LEVEL_ROW, band]
            state[_LEVEL_ROW, band], state[band, _LAG_COUNT + frame] = level, slope
            energy += slope * slope
        state[_ENERGY_ROW, _LAG_COUNT + frame] = energy


@inner_kernel
def _update_sums(state: np.ndarray) -> None:
    for start in range(0, _LAG_COUNT + 1, _VECTOR_WIDTH):
        products, energies = zeros(_VECTOR_WIDTH), zeros(_VECTOR_WIDTH)
        for frame in range(HOP_FRAMES):
            if start == _LAG_COUNT:  # only the energy at lag 0 is needed of this vector
                energies += zeros(_VECTOR_WIDTH) + state[_ENERGY_ROW, start + frame]
                continue
            energies += load(state, (_ENERGY_ROW, start + frame), _VECTOR_WIDTH)
            for band in range(BAND_COUNT):
                earlier = load(state, (band, start + frame), _VECTOR_WIDTH)
                products += earlier * state[band, _LAG_COUNT + frame]
        for index, decay in enumerate(_DECAYS):
            row = _FIRST_SUM_ROW + 2 * index
            # The offset keeps the sums out of the slow subnormal range in digital silence.
            old_products = load(state, (row, start), _VECTOR_WIDTH) * decay + 1e-24
            old_energies = load(state, (row + 1, start), _VECTOR_WIDTH) * decay + 1e-18
            store(state, (row, start), old_products + products)
            store(state, (row + 1, start), old_energies + energies)


@inner_kernel
def compute_similarity(
    envelopes: np.ndarray, gain: np.float32, state: np.ndarray, output: np.ndarray
) -> None:
    """Write one block's features, which are positive and rise with the correlation, to `output`.

    `envelopes * gain` are the block's band levels, frame after frame.
    """
    _append_slopes(envelopes, gain, state)
    _update_sums(state)
    for index in range(len(_DECAYS)):
        products, energies = (
            state[_FIRST_SUM_ROW + 2 * index],
            state[_FIRST_SUM_ROW + 2 * index + 1],
        )
        energy = energies[_LAG_COUNT]
        for group in range(len(_LAG_EDGES) - 1):
            peak = np.float32(0)
            for lag in range(_LAG_EDGES[group], _LAG_EDGES[group + 1]):
                column = _LAG_COUNT - lag
                peak = max(peak, np.float32(2) * products[column] / (energy + energies[column]))
            output[index * (len(_LAG_EDGES) - 1) + group] = (0.1 + 0.1 * peak) / (1.05 - peak)
