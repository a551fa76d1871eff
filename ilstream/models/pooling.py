"""Pools a block into the log levels that the default model reads.

Every level is relative to the recent amplitude, so the features do not depend on the input gain.
"""

import numpy as np

from ilstream.compiled import inner_kernel, kernel
from ilstream.hearing.bass import BASS_BAND_COUNT
from ilstream.hearing.cochlea import CHANNEL_COUNT
from ilstream.hearing.cortex import HOP_FRAMES, POSITIONS_PER_SCALE, RATES_HZ
from ilstream.hearing.front_end import Blocks
from ilstream.models.similarity import (
    BAND_COUNT,
    SIMILARITY_FEATURE_COUNT,
    compute_similarity,
    create_similarity_state,
)
from ilstream.vectors import load, store, sum_lanes, zeros

SPECTRUM_COUNT = 4  # of 25 ms each

# A feature vector starts with full spectra, which show the harmonics and the floor between them.
# Each index below is where the next part starts.
SPECTRUM_FEATURE_COUNT = SPECTRUM_COUNT * CHANNEL_COUNT
_ENVELOPE_INDEX = SPECTRUM_FEATURE_COUNT  # band levels every 5 ms, which show gaps in the noise
_CORTEX_INDEX = _ENVELOPE_INDEX + HOP_FRAMES * BAND_COUNT  # modulation strength in each band
STEP_INDEX = _CORTEX_INDEX + len(RATES_HZ) * len(POSITIONS_PER_SCALE) * BAND_COUNT
BASS_INDEX = STEP_INDEX + 1  # after one value, the recent amplitude's step: levels under 195 Hz
SIMILARITY_INDEX = BASS_INDEX + BASS_BAND_COUNT
FEATURE_COUNT = SIMILARITY_INDEX + SIMILARITY_FEATURE_COUNT

_FLOOR = np.float32(1e-3)  # 60 dB under the recent amplitude
_CEILING = np.float32(20)
_SPECTRUM_FRAMES = HOP_FRAMES // SPECTRUM_COUNT
_BAND_CHANNELS = CHANNEL_COUNT // BAND_COUNT

# A band has from 1 to `_BAND_CHANNELS` cortical columns. So that all can be read as one size of
# vector, each has weights that average its own columns and leave out those that follow.
_BAND_SIZES = np.repeat(np.array(POSITIONS_PER_SCALE) // BAND_COUNT, BAND_COUNT)
_BAND_STARTS = np.cumsum(_BAND_SIZES) - _BAND_SIZES
_BAND_WEIGHTS = (np.arange(_BAND_CHANNELS) < _BAND_SIZES[:, None]) / _BAND_SIZES[:, None]
_BAND_WEIGHTS = _BAND_WEIGHTS.astype(np.float32)


@inner_kernel
def _pool_block(
    columns: np.ndarray, frames: np.ndarray, reference: np.float32, output: np.ndarray
) -> None:
    """Write one block's levels, as multiples of `reference`, to `output`."""
    gain, root_gain = np.float32(1 / reference), np.float32(1 / np.sqrt(reference))
    for spectrum in range(SPECTRUM_COUNT):
        for band in range(BAND_COUNT):
            total = zeros(_BAND_CHANNELS)
            for frame in range(spectrum * _SPECTRUM_FRAMES, (spectrum + 1) * _SPECTRUM_FRAMES):
                levels = load(frames, (frame, band * _BAND_CHANNELS), _BAND_CHANNELS) * gain
                mean = sum_lanes(levels) / np.float32(_BAND_CHANNELS)
                output[_ENVELOPE_INDEX + frame * BAND_COUNT + band] = mean + _FLOOR
                total += levels
            index = spectrum * CHANNEL_COUNT + band * _BAND_CHANNELS
            store(output, (index,), total * (1 / _SPECTRUM_FRAMES) + _FLOOR)
    for band, start in enumerate(_BAND_STARTS):
        weights = load(_BAND_WEIGHTS, (band, 0), _BAND_CHANNELS) * root_gain
        for rate in range(len(RATES_HZ)):
            strength = sum_lanes(load(columns, (rate, start), _BAND_CHANNELS) * weights)
            output[_CORTEX_INDEX + rate * len(_BAND_STARTS) + band] = strength + _FLOOR


@kernel
def _pool_blocks(
    columns: np.ndarray,
    frames: np.ndarray,
    references: np.ndarray,
    bass: np.ndarray,
    last_reference: np.ndarray,
    similarity_state: np.ndarray,
) -> np.ndarray:
    features = np.empty((len(columns), FEATURE_COUNT), np.float32)
    for block in range(len(features)):
        output, reference = features[block], references[block]
        _pool_block(columns[block], frames[block], reference, output)
        for band in range(BASS_BAND_COUNT):
            output[BASS_INDEX + band] = min(bass[block, band] / reference + _FLOOR, _CEILING)
        step = reference / last_reference[0] if last_reference[0] else 1.0
        output[STEP_INDEX] = min(max(step, 0.01), _CEILING)
        last_reference[0] = reference
        compute_similarity(
            output[_ENVELOPE_INDEX:], reference, similarity_state, output[SIMILARITY_INDEX:]
        )
    return features


class Pooler:
    """Returns one stream's feature vectors, [blocks, FEATURE_COUNT], in nepers."""

    def __init__(self) -> None:
        self._state = np.zeros(1, np.float32), create_similarity_state()

    def __call__(self, blocks: Blocks) -> np.ndarray:
        levels = _pool_blocks(
            blocks.columns, blocks.spectrogram, blocks.reference, blocks.bass, *self._state
        )
        return np.log(levels, out=levels)
