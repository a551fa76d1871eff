"""Band levels below the cochlea's lowest channel. Rumble masks little, but counts in the SNR."""

import numpy as np

from ilstream.compiled import kernel
from ilstream.dense_layers import DenseLayer, PackedLayers, apply_layer, pack_layers
from ilstream.hearing.cochlea import CILIA_POLE, DECIMATION_STAGE_COUNT, SAMPLE_RATE_HZ

BASS_BAND_COUNT = 7

_DECIMATED_RATE_HZ = SAMPLE_RATE_HZ >> DECIMATION_STAGE_COUNT
_HOP_SAMPLES = _DECIMATED_RATE_HZ // 10
_BIN_HZ = 6.0 * np.arange(1, 33)
_BAND_BY_COLUMN = np.searchsorted([22, 44, 66, 88, 118, 150], np.tile(_BIN_HZ, 2))
_GAIN = 0.05  # scales a voice's lowest harmonics to about the RMS of its auditory spectrogram


def _design_dft() -> PackedLayers:
    """Return windowed cosines and sines, [samples, 64], that invert the hair cell's high-pass.

    The inversion is limited below 20 Hz.
    """
    delay = np.exp(-2j * np.pi * np.maximum(_BIN_HZ, 20) / SAMPLE_RATE_HZ)
    window = np.hanning(_HOP_SAMPLES)[:, None]
    basis = np.exp(2j * np.pi * np.outer(np.arange(_HOP_SAMPLES), _BIN_HZ / _DECIMATED_RATE_HZ))
    basis *= _GAIN * window / window.sum() * abs((1 - CILIA_POLE * delay) / (1 - delay))
    return pack_layers([DenseLayer(np.pad(np.hstack([basis.real, basis.imag]), ((0, 1), (0, 0))))])


_DFT = _design_dft()


@kernel
def _sum_bands(samples: np.ndarray, dft: PackedLayers, levels: np.ndarray) -> None:
    hop_count = len(levels)
    components = np.empty((hop_count, len(_BAND_BY_COLUMN)), np.float32)
    zero = np.intp(0)
    apply_layer(dft, zero, samples, zero, components, zero)
    for hop in range(hop_count):
        for column, band in enumerate(_BAND_BY_COLUMN):
            levels[hop, band] += components[hop, column] ** 2
        for band in range(BASS_BAND_COUNT):
            levels[hop, band] = np.sqrt(levels[hop, band])


def compute_bass_levels(samples: np.ndarray) -> np.ndarray:
    """Return amplitudes, [hops, bands], for whole 100 ms hops of `Cochlea.decimated`."""
    levels = np.zeros((len(samples) // _HOP_SAMPLES, BASS_BAND_COUNT), np.float32)
    _sum_bands(samples.reshape(-1, _HOP_SAMPLES), _DFT, levels)
    return levels
