"""The default model's network in PyTorch.

`ilstream.models.network` runs the same network without PyTorch; a test holds the two equal.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from ilstream.hearing.cochlea import CHANNEL_COUNT
from ilstream.models.network import read_layer
from ilstream.models.outputs import COLUMN_COUNT, COLUMNS, OUTPUTS
from ilstream.models.pooling import (
    FEATURE_COUNT,
    SIMILARITY_INDEX,
    SPECTRUM_COUNT,
    SPECTRUM_FEATURE_COUNT,
)
from ilstream.models.similarity import SIMILARITY_FEATURE_COUNT
from ilstream.models.storage import ModelFile
from ilstream.research.training.examples import STEPS_PER_NEPER, ZERO_NEPERS

LSTM_UNITS = {"gates": 160, "slow_gates": 96}  # the second LSTM reads the first
_DENSE_SHAPES = {  # inputs and outputs
    "spectrum": (CHANNEL_COUNT, 128),
    "spectrum_code": (128, 64),
    "modulation": (FEATURE_COUNT - SPECTRUM_FEATURE_COUNT, 192),
    "merge": (SPECTRUM_COUNT * 64 + 192, 192),
    "head": (SIMILARITY_FEATURE_COUNT + sum(LSTM_UNITS.values()), 128),
    "output": (128, COLUMN_COUNT),
}
_INPUT_LAYERS = {  # the features that each one's first rows read
    "spectrum": slice(CHANNEL_COUNT),
    "modulation": slice(SPECTRUM_FEATURE_COUNT, None),
    "head": slice(SIMILARITY_INDEX, None),
}
_SIMILARITY_GAIN = 2  # speeds up learning from these few features

LstmStates = list[Tensor]  # for each LSTM: [output and cell, 1, rows, units]


def _build_output_transform() -> np.ndarray:
    """Map units of about 1 to the outputs' own. A margin without a cause builds on the margin."""
    scales = [10 if name.endswith("_db") else 0.3 if name == "sti" else 1 for name in OUTPUTS]
    transform = np.diag(np.repeat(scales, list(OUTPUTS.values())))
    transform[COLUMNS["overlapping"], COLUMNS["overlapping"]] = 4  # its log-odds are far from 0
    transform[COLUMNS["margin_db"], COLUMNS["margin_without_db"]] = 10
    return transform


class Network(nn.Module):
    """Maps stored features, [rows, blocks, FEATURE_COUNT], to the outputs side by side.

    Probabilities are log-odds, and expected errors are logarithms.
    """

    def __init__(self, sample_features: np.ndarray) -> None:
        """Standardize the input by the statistics of `sample_features`."""
        super().__init__()
        rows = sample_features.reshape(-1, FEATURE_COUNT).astype(np.float32)
        mean, deviation = rows.mean(axis=0), rows.std(axis=0) + STEPS_PER_NEPER / 10
        for values in mean, deviation:  # the spectra share their layers, and so their scaling
            values[:SPECTRUM_FEATURE_COUNT] = np.tile(values[:CHANNEL_COUNT], SPECTRUM_COUNT)
        deviation[SIMILARITY_INDEX:] /= _SIMILARITY_GAIN
        # Rounded, so that they are the same numbers in either precision.
        self.mean = nn.Buffer(torch.from_numpy(mean).bfloat16().float())
        self.scale = nn.Buffer(torch.from_numpy(1 / deviation).bfloat16().float())
        self.output_transform = nn.Buffer(torch.from_numpy(_build_output_transform()).float())
        self.dense = nn.ModuleDict({n: nn.Linear(*shape) for n, shape in _DENSE_SHAPES.items()})
        input_sizes = _DENSE_SHAPES["merge"][1], *LSTM_UNITS.values()
        self.recurrent = nn.ModuleDict(
            {
                name: nn.LSTM(size, units, batch_first=True)
                for (name, units), size in zip(LSTM_UNITS.items(), input_sizes, strict=False)
            }
        )

    def forward(self, stored: Tensor, states: LstmStates) -> tuple[Tensor, LstmStates]:
        """Return the outputs, and the states after the last block."""
        is_bfloat16 = stored.is_cpu and torch.is_autocast_enabled("cpu")
        dtype = torch.bfloat16 if is_bfloat16 else torch.float32
        features = stored.to(dtype).sub_(self.mean.to(dtype)).mul_(self.scale.to(dtype))
        dense = self.dense
        spectra = features[..., :SPECTRUM_FEATURE_COUNT].unflatten(
            -1, (SPECTRUM_COUNT, CHANNEL_COUNT)
        )
        codes = relu(dense["spectrum_code"](relu(dense["spectrum"](spectra)))).flatten(-2)
        modulation = relu(dense["modulation"](features[..., SPECTRUM_FEATURE_COUNT:]))
        sequences, final_states = [relu(dense["merge"](torch.cat([codes, modulation], -1)))], []
        for layer, state in zip(self.recurrent.values(), states, strict=True):
            sequence, final_state = layer(sequences[-1], tuple(state.contiguous()))
            sequences.append(sequence)
            final_states.append(torch.stack(final_state).detach().float())
        head = relu(
            dense["head"](torch.cat([features[..., SIMILARITY_INDEX:], *sequences[1:]], -1))
        )
        with torch.autocast("cpu", enabled=False):
            return dense["output"](head.float()) @ self.output_transform, final_states

    def _get_layers(self) -> dict[str, tuple[Tensor, Tensor]]:
        """Return each layer's weights and bias, under its name in a model file."""
        state = self.state_dict()
        keys = {name: f"dense.{name}.{{}}" for name in _DENSE_SHAPES}
        for name in LSTM_UNITS:
            keys[f"{name}_from_input"] = f"recurrent.{name}.{{}}_ih_l0"
            keys[f"{name}_from_memory"] = f"recurrent.{name}.{{}}_hh_l0"
        return {n: (state[k.format("weight")].T, state[k.format("bias")]) for n, k in keys.items()}

    def _get_input_scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gain and the offset from nepers to the standardized input."""
        scale, mean = self.scale.double().numpy(), self.mean.double().numpy()
        return scale * STEPS_PER_NEPER, -scale * (STEPS_PER_NEPER * ZERO_NEPERS + mean)

    def export_layers(self) -> dict[str, np.ndarray]:
        """Return the run-time layers, [inputs + 1, outputs], with both ends' scaling folded in."""
        layers = {name: np.vstack(pair, dtype=float) for name, pair in self._get_layers().items()}
        gain, offset = self._get_input_scaling()
        for name, part in _INPUT_LAYERS.items():
            rows = layers[name][: len(gain[part])]
            layers[name][-1] += offset[part] @ rows
            rows *= gain[part, None]
        layers["output"] = layers["output"] @ _build_output_transform()
        return {name: layer.astype(np.float32) for name, layer in layers.items()}

    def import_layers(self, file: ModelFile) -> None:
        """Copy a model's weights. If it is smaller, the extra units start without effect on it."""
        gain, offset = self._get_input_scaling()
        for name, (weights, bias) in self._get_layers().items():
            if name not in file.arrays:
                continue
            layer = read_layer(file, name)
            if part := _INPUT_LAYERS.get(name):
                rows = layer[: len(gain[part])]
                rows /= gain[part, None]
                layer[-1] -= offset[part] @ rows
            if name == "output":
                layer = layer @ np.linalg.inv(_build_output_transform())
            gate_count = 4 if "gates" in name else 1
            units_by_gate = np.arange(len(bias)).reshape(gate_count, -1)
            units = units_by_gate[:, : layer.shape[1] // gate_count].ravel()
            weights[:, units] = 0
            weights[: len(layer) - 1, units] = torch.from_numpy(layer[:-1]).float()
            bias[units] = torch.from_numpy(layer[-1]).float()
