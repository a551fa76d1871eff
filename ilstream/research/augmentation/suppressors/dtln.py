"""Inference for DTLN (Westhausen and Meyer, 2020) from the weights in its two ONNX files.

The files' graphs take one frame a call. Their LSTMs run several times faster over all frames.
"""

from functools import cache
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from ilstream.research.augmentation.suppressors.layers import FRAME_SAMPLES, use_single_thread

_HOP_SAMPLES = 128
_OVERLAP_SAMPLES = FRAME_SAMPLES - _HOP_SAMPLES
_RESOURCE = "model_2/{}/ReadVariableOp/resource:0"


def apply_dtln(path: Path, samples: np.ndarray) -> np.ndarray:
    """Mask each frame's spectrum, then its learnt features. `path` is that of model_1.onnx."""
    weights, spectrum_lstm, feature_lstm = _load_model(path)
    with use_single_thread():
        padded = torch.from_numpy(np.pad(samples, (_OVERLAP_SAMPLES, FRAME_SAMPLES)))
        spectra = torch.fft.rfft(padded.unfold(0, FRAME_SAMPLES, _HOP_SAMPLES))
        logits = spectrum_lstm(spectra.abs())[0] @ weights["dense_2/kernel:0"]
        frames = torch.fft.irfft(spectra * (logits + weights["dense_2/bias:0"]).sigmoid())
        features = frames @ weights["conv1d_2/kernel:0"][..., 0].T
        normalised = functional.layer_norm(
            features,
            features.shape[1:],
            weights[_RESOURCE.format("instant_layer_normalization_1/mul")],
            weights[_RESOURCE.format("instant_layer_normalization_1/add_1")],
            float(weights["model_2/instant_layer_normalization_1/add/y:0"]),
        )
        logits = feature_lstm(normalised)[0] @ weights["model_2/dense_3/Tensordot/Reshape_1:0"]
        features *= (logits + weights[_RESOURCE.format("dense_3/BiasAdd")]).sigmoid()
        frames = features @ weights["conv1d_3/kernel:0"][..., 0].T
        output = torch.zeros(len(frames) + _OVERLAP_SAMPLES // _HOP_SAMPLES, _HOP_SAMPLES)
        for index, hops in enumerate(frames.split(_HOP_SAMPLES, 1)):
            output[index : index + len(frames)] += hops
    return output.numpy().ravel()[_OVERLAP_SAMPLES:][: len(samples)]


@cache
def _load_model(path: Path) -> tuple[dict[str, Tensor], nn.LSTM, nn.LSTM]:
    weights = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for model_path in (path, path.with_name("model_2.onnx"))
        for tensor in onnx.load(model_path).graph.initializer
    }
    spectrum_layers, feature_layers = [], []
    for name in ("lstm_4", "lstm_5"):
        bias = weights[f"{name}_B"].view(2, -1).sum(0)
        tensors = weights[f"{name}_W"][0], weights[f"{name}_R"][0], bias
        spectrum_layers.append([_reorder_gates(tensor) for tensor in tensors])
    for name in ("lstm_6", "lstm_7"):
        keys = (_RESOURCE.format(f"{name}/{node}") for node in ("MatMul", "MatMul_1", "BiasAdd"))
        feature_layers.append([weights[key].t() for key in keys])
    return weights, _create_lstm(spectrum_layers), _create_lstm(feature_layers)


def _reorder_gates(tensor: Tensor) -> Tensor:
    """Convert from the order of ONNX to that of PyTorch."""
    input_gate, output_gate, forget_gate, cell_candidate = tensor.chunk(4)
    return torch.cat([input_gate, forget_gate, cell_candidate, output_gate])


def _create_lstm(layers: list[list[Tensor]]) -> nn.LSTM:
    """Each layer is its input weight, recurrent weight and bias."""
    lstm = nn.LSTM(layers[0][0].shape[1], layers[0][1].shape[1], len(layers), device="meta")
    state = {}
    for index, (input_weight, recurrent_weight, bias) in enumerate(layers):
        state[f"weight_ih_l{index}"] = input_weight.contiguous()
        state[f"weight_hh_l{index}"] = recurrent_weight.contiguous()
        state[f"bias_ih_l{index}"], state[f"bias_hh_l{index}"] = bias, torch.zeros_like(bias)
    lstm.load_state_dict(state, assign=True)
    return lstm.eval()
