"""Evaluates standard layers straight from a PyTorch checkpoint, on a whole recording at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ilstream.research.augmentation.suppressors.recurrence import run_gru

FRAME_SAMPLES = 512


@dataclass(frozen=True)
class Layer:
    """The tensors of a checkpoint whose names start with `prefix`. `layer / name` is a child."""

    tensors: dict[str, Tensor]
    prefix: str = ""

    def __truediv__(self, name: str | int) -> Layer:
        return Layer(self.tensors, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.tensors


@cache
def load_checkpoint(path: Path) -> Layer:
    """Read tensors only, so that the file cannot run code."""
    content = torch.load(path, map_location="cpu", weights_only=True)
    return Layer(content.get("model", content))


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Run PyTorch on one thread and without gradients, then restore its thread count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad():
            yield
    finally:
        torch.set_num_threads(thread_count)


def filter_spectra(
    samples: np.ndarray, window: Tensor, hop_samples: int, apply: Callable[[Tensor], Tensor]
) -> np.ndarray:
    """Return `samples` after `apply` has changed their STFT, [frames, bins]."""
    with use_single_thread():
        padded = torch.from_numpy(np.pad(samples, (0, FRAME_SAMPLES)))
        spectra = torch.stft(padded, FRAME_SAMPLES, hop_samples, window=window, return_complex=True)
        output = torch.istft(apply(spectra.T).T, FRAME_SAMPLES, hop_samples, window=window)
    return output[: len(samples)].numpy()


def apply_linear(layer: Layer, inputs: Tensor) -> Tensor:
    """Transform the last axis."""
    return functional.linear(inputs, layer["weight"], layer["bias"])


def fold_batch_norm(layer: Layer) -> tuple[Tensor, Tensor]:
    """Return the scale and offset that a trained batch normalisation applies to each channel."""
    scale = layer["weight"] / (layer["running_var"] + 1e-5).sqrt()
    return scale, layer["bias"] - scale * layer["running_mean"]


def apply_convolution(
    layer: Layer,
    norm: Layer,
    inputs: Tensor,
    is_transposed: bool = False,
    stride: int = 1,
    dilation: int = 1,
) -> Tensor:
    """Apply a causal convolution and its batch normalisation to [1, channels, frames, bands].

    `stride` is along the bands and `dilation` along the frames.
    """
    scale, offset = fold_batch_norm(norm)
    weight, bias = layer["weight"], layer["bias"] * scale + offset
    _, group_size, frame_taps, band_taps = weight.shape
    history = (frame_taps - 1) * dilation
    inputs = inputs.contiguous(memory_format=torch.channels_last)
    if is_transposed:
        group_count = len(bias) // group_size
        grouped = weight.unflatten(0, (group_count, -1)) * scale.view(group_count, 1, -1, 1, 1)
        outputs = functional.conv_transpose2d(
            inputs, grouped.flatten(0, 1), bias, (1, stride), (0, band_taps // 2), 0, group_count,
            (dilation, 1),
        )  # fmt: skip
    else:
        outputs = functional.conv2d(
            inputs, weight * scale.view(-1, 1, 1, 1), bias, (1, stride), (history, band_taps // 2),
            (dilation, 1), inputs.shape[1] // group_size,
        )  # fmt: skip
    return outputs[:, :, : inputs.shape[2]]


def apply_gru(layer: Layer, inputs: Tensor) -> Tensor:
    """Run a GRU over [steps, batch, features], in both directions if it has weights for both."""
    columns = inputs.mT
    states = [_run_direction(layer, columns, "l0")]
    if "weight_ih_l0_reverse" in layer:
        states.append(_run_direction(layer, columns.flip(0), "l0_reverse").flip(0))
    return torch.cat(states, 1).mT


def _run_direction(layer: Layer, columns: Tensor, suffix: str) -> Tensor:
    drives = (layer[f"weight_ih_{suffix}"] @ columns).add_(layer[f"bias_ih_{suffix}"][:, None])
    arguments = drives, layer[f"weight_hh_{suffix}"], layer[f"bias_hh_{suffix}"]
    return torch.from_numpy(run_gru(*(tensor.contiguous().numpy() for tensor in arguments)))
