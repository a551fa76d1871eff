"""Inference for Spiking-FullSubNet (Hao and colleagues, 2024), at its medium size.

A spiking network reads the lowest bins. Three more each read a range of bins, in groups, with the
first one's output, and give each bin a complex filter over the latest frames.
"""

from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from ilstream.research.augmentation.suppressors.layers import (
    FRAME_SAMPLES,
    Layer,
    apply_linear,
    filter_spectra,
    fold_batch_norm,
    load_checkpoint,
)

_HOP_SAMPLES = 128
_FULL_BAND_BIN_COUNT = 64
_NEIGHBOUR_BIN_COUNT = 15
_RANGES = ((0, 32, 4), (32, 128, 32), (128, 256, 64))  # first bin, stop bin, bins in a group
_LAYER_COUNT = 2


def apply_spiking_fullsubnet(path: Path, samples: np.ndarray) -> np.ndarray:
    """Apply the checkpoint at `path`. It normalises by the whole recording, so is not causal."""
    model = load_checkpoint(path)

    def apply_filters(spectra: Tensor) -> Tensor:
        magnitudes = spectra[:, :-1].abs().sqrt()
        context = _run_network(model / "fb_model", magnitudes[:, None, :_FULL_BAND_BIN_COUNT])
        context = context[:, 0].repeat(1, magnitudes.shape[1] // _FULL_BAND_BIN_COUNT)
        padded = functional.pad(magnitudes, (_NEIGHBOUR_BIN_COUNT, _NEIGHBOUR_BIN_COUNT), "reflect")
        output = spectra.clone()
        for index, (first, stop, size) in enumerate(_RANGES):
            margin = 2 * _NEIGHBOUR_BIN_COUNT
            groups = padded[:, first : stop + margin].unfold(1, size + margin, size)
            inputs = torch.cat([groups, context[:, first:stop].unfold(1, size, size)], 2)
            parts = _run_network(model / "sb_model.sb_models" / index, inputs).chunk(2, 2)
            taps = torch.complex(*parts).reshape(len(spectra), stop - first, -1)
            tap_count = taps.shape[2]
            history = functional.pad(spectra[:, first:stop], (0, 0, tap_count - 1, 0))
            output[:, first:stop] = (history.unfold(0, tap_count, 1) * taps).sum(2)
        return output

    return filter_spectra(samples, torch.hann_window(FRAME_SAMPLES), _HOP_SAMPLES, apply_filters)


def _run_network(network: Layer, inputs: Tensor) -> Tensor:
    """Map [frames, groups, features] to [frames, groups, outputs]."""
    hidden = inputs / (inputs.mean() + np.finfo(float).eps)
    for index in range(_LAYER_COUNT):
        hidden = _compute_spikes(network / "sequence_model.layers" / index / "cell", hidden)
    return apply_linear(network / "fc_output_layer", hidden)


def _compute_spikes(cell: Layer, inputs: Tensor) -> Tensor:
    """Run gated neurons whose leak and input current share one weight matrix."""
    drives = (inputs @ cell["weight_ih"].T).numpy()
    recurrent_weight = cell["weight_hh"].T.contiguous().numpy()
    leak_bias, current_bias = cell["bias_ih"].view(2, -1).numpy()
    scale, offset = (tensor.numpy() for tensor in fold_batch_norm(cell / "batchnorm"))
    spikes, potentials = np.zeros_like(drives), np.zeros_like(drives[0])
    for step, drive in enumerate(drives):
        total = drive + spikes[step - 1] @ recurrent_weight  # the last row is still zero at step 0
        current = total + current_bias
        potentials = (current + expit(total + leak_bias) * (potentials - current)) * scale + offset
        spikes[step] = potentials >= 0
    return torch.from_numpy(spikes)
