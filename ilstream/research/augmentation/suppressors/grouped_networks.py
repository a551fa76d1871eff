"""Inference for GTCRN and UL-UNAS (Rong and colleagues, 2024 and 2025).

Both are U-Nets over 129 bands, with two dual-path recurrent blocks between five encoder blocks and
five decoder blocks. Feature maps are [1, channels, frames, bands].
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ilstream.research.augmentation.suppressors.layers import (
    FRAME_SAMPLES,
    Layer,
    apply_convolution,
    apply_gru,
    apply_linear,
    filter_spectra,
    load_checkpoint,
)

# Takes the block's weights, its input, its depth in the U-Net and whether it is in the decoder.
Block = Callable[[Layer, Tensor, int, bool], Tensor]

_HOP_SAMPLES = 256
_LINEAR_BIN_COUNT = 65  # the bins above these are pooled into ERB bands
_DEPTH = 5
_STRIDED_DEPTH = 2  # shallower blocks halve or double the number of bands
_GTCRN_DILATIONS = {2: 1, 3: 2, 4: 5}  # by depth
_ATTENTION_BAND_COUNT = 4  # in each step of UL-UNAS's recurrence along frequency


def apply_gtcrn(path: Path, samples: np.ndarray) -> np.ndarray:
    """Apply the complex mask of the GTCRN checkpoint at `path`."""
    model = load_checkpoint(path)

    def apply_mask(spectra: Tensor) -> Tensor:
        features = torch.stack([spectra.abs(), spectra.real, spectra.imag])
        bands = _stack_neighbours(_map_high_bands(model / "erb.erb_fc", features)[None])
        outputs = _run_unet(model, bands, _run_gtcrn_block, ["dpgrnn1", "dpgrnn2"])
        return spectra * torch.complex(*_map_high_bands(model / "erb.ierb_fc", outputs[0].tanh()))

    window = torch.hann_window(FRAME_SAMPLES).sqrt()
    return filter_spectra(samples, window, _HOP_SAMPLES, apply_mask)


def apply_ulunas(path: Path, samples: np.ndarray) -> np.ndarray:
    """Apply the real mask of the UL-UNAS checkpoint at `path`."""
    model = load_checkpoint(path)

    def apply_mask(spectra: Tensor) -> Tensor:
        bands = _map_high_bands(model / "erb.erb_fc", spectra.abs().clamp(1e-12).log10())
        outputs = _run_unet(model, bands[None, None], _run_ulunas_block, ["dpgrnn.0", "dpgrnn.1"])
        return spectra * _map_high_bands(model / "erb.ierb_fc", outputs[0, 0].sigmoid())

    return filter_spectra(samples, torch.hann_window(FRAME_SAMPLES), _HOP_SAMPLES, apply_mask)


def _map_high_bands(layer: Layer, values: Tensor) -> Tensor:
    high = values[..., _LINEAR_BIN_COUNT:] @ layer["weight"].T
    return torch.cat([values[..., :_LINEAR_BIN_COUNT], high], -1)


def _run_unet(model: Layer, maps: Tensor, run_block: Block, middle_names: list[str]) -> Tensor:
    skips = []
    for depth in range(_DEPTH):
        maps = run_block(model / "encoder.en_convs" / depth, maps, depth, False)
        skips.append(maps)
    rows = maps[0].permute(1, 2, 0)  # [frames, bands, channels]
    for name in middle_names:
        rows = rows + _run_recurrent_path(model / name, "intra", rows, step_axis=1)
        rows = rows + _run_recurrent_path(model / name, "inter", rows, step_axis=0)
    maps = rows.permute(2, 0, 1)[None]
    for index, depth in enumerate(reversed(range(_DEPTH))):
        maps = run_block(model / "decoder.de_convs" / index, maps + skips[depth], depth, True)
    return maps


def _run_recurrent_path(block: Layer, name: str, rows: Tensor, step_axis: int) -> Tensor:
    """Run one GRU for each half of the channels along `step_axis`, then mix and normalise."""
    halves = rows.transpose(0, step_axis).chunk(2, -1)
    states = [apply_gru(block / f"{name}_rnn.rnn{n}", half) for n, half in enumerate(halves, 1)]
    mixed = apply_linear(block / f"{name}_fc", torch.cat(states, -1)).transpose(0, step_axis)
    norm = block / f"{name}_ln"
    return functional.layer_norm(mixed, mixed.shape[1:], norm["weight"], norm["bias"], 1e-8)


def _stack_neighbours(maps: Tensor) -> Tensor:
    """Replace each channel with three: the band below, the band itself and the band above."""
    return functional.pad(maps, (1, 1)).unfold(3, 3, 1).permute(0, 1, 4, 2, 3).flatten(1, 2)


def _interleave_channels(first: Tensor, second: Tensor) -> Tensor:
    pairs = torch.stack([first.permute(0, 2, 3, 1), second.permute(0, 2, 3, 1)], -1)
    return pairs.flatten(3).permute(0, 3, 1, 2)


def _compute_frame_gains(gru: Layer, output: Layer, power: Tensor) -> Tensor:
    """Return the attention over time, [channels, frames, 1]."""
    states = apply_gru(gru, power.mean(3).permute(2, 0, 1))
    return apply_linear(output, states).sigmoid().permute(2, 0, 1)


def _run_gtcrn_block(block: Layer, maps: Tensor, depth: int, is_decoder: bool) -> Tensor:
    convolve = partial(apply_convolution, is_transposed=is_decoder)
    if depth < _STRIDED_DEPTH:
        maps = convolve(block / "conv", block / "bn", maps, stride=2)
        return maps.prelu(block["act.weight"]) if "act.weight" in block else maps
    hidden, bypassed = maps.chunk(2, 1)
    hidden = convolve(block / "point_conv1", block / "point_bn1", _stack_neighbours(hidden))
    hidden = hidden.prelu(block["point_act.weight"])
    dilation = _GTCRN_DILATIONS[depth]
    hidden = convolve(block / "depth_conv", block / "depth_bn", hidden, dilation=dilation)
    hidden = hidden.prelu(block["depth_act.weight"])
    hidden = convolve(block / "point_conv2", block / "point_bn2", hidden)
    gains = _compute_frame_gains(block / "tra.att_gru", block / "tra.att_fc", hidden.square())
    return _interleave_channels(hidden * gains, bypassed)


def _run_ulunas_block(block: Layer, maps: Tensor, depth: int, is_decoder: bool) -> Tensor:
    """The outermost block is one convolution. The others are pointwise, then depthwise."""
    options = {"is_transposed": is_decoder, "stride": 2 if depth < _STRIDED_DEPTH else 1}
    if depth == 0:
        return _apply_attention(block / "ops.4", _run_stage(block / "ops", 1, maps, **options))
    is_bottleneck = "pconv2.0.weight" in block
    hidden = _run_stage(block / ("pconv1" if is_bottleneck else "pconv"), 0, maps)
    hidden = _run_stage(block / "dconv", 1, _interleave_channels(*hidden.chunk(2, 1)), **options)
    if not is_bottleneck:
        return _apply_attention(block / "dconv.4", hidden)
    hidden = _apply_attention(block / "pconv2.2", _run_stage(block / "pconv2", 0, hidden))
    if hidden.shape == maps.shape:
        hidden += maps
    return _interleave_channels(*hidden.chunk(2, 1))


def _run_stage(
    stage: Layer, index: int, maps: Tensor, is_transposed: int = False, stride: int = 1
) -> Tensor:
    """Apply the convolution at `index` of `stage`, its normalisation, and any activation."""
    maps = apply_convolution(stage / index, stage / (index + 1), maps, bool(is_transposed), stride)
    activation = stage / (index + 2)
    if "slope_weight" not in activation:
        return maps
    rows = maps.permute(0, 2, 3, 1)  # with the channels last, as they are in memory
    slope, bias = activation["affine_weight"].T, activation["affine_bias"].T.contiguous()
    negative_slope = (slope + activation["slope_weight"]).contiguous()
    excess_slope = (1 - activation["slope_weight"]).expand_as(slope).contiguous()
    outputs = torch.addcmul(bias, rows, negative_slope).addcmul_(rows.relu(), excess_slope)
    return outputs.permute(0, 3, 1, 2)


def _apply_attention(layer: Layer, maps: Tensor) -> Tensor:
    """Scale `maps` by gains over time and by gains over frequency."""
    power, band_count = maps.square(), maps.shape[3]
    profile = functional.pad(power[0].mean(0), (0, -band_count % _ATTENTION_BAND_COUNT))
    steps = profile.unflatten(1, (-1, _ATTENTION_BAND_COUNT)).transpose(0, 1)
    logits = apply_linear(layer / "fa.fc", apply_gru(layer / "fa.gru", steps))
    band_gains = logits.transpose(0, 1).flatten(1)[:, :band_count].sigmoid()
    frame_gains = _compute_frame_gains(layer / "ta_gru", layer / "ta_fc", power)
    return maps.mul_(frame_gains).mul_(band_gains)
