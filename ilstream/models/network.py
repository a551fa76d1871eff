"""The default model: dense layers that reduce a block's features, LSTMs, and the named outputs.

`ilstream.research.training.network` defines the same network in PyTorch, and trains it.
"""

from typing import cast

import numpy as np

from ilstream.compiled import inner_kernel, kernel
from ilstream.dense_layers import PANEL, DenseLayer, Index, PackedLayers, apply_layer, pack_layers
from ilstream.errors import ModelError
from ilstream.hearing.cochlea import CHANNEL_COUNT
from ilstream.hearing.front_end import REFERENCE_BLOCK_COUNT, Blocks
from ilstream.models.interface import Model, Scorer
from ilstream.models.outputs import COLUMN_COUNT, COLUMNS, ERRORS, OUTPUT, OUTPUTS, PROBABILITIES
from ilstream.models.pooling import (
    BASS_INDEX,
    FEATURE_COUNT,
    SIMILARITY_INDEX,
    SPECTRUM_COUNT,
    SPECTRUM_FEATURE_COUNT,
    STEP_INDEX,
    Pooler,
)
from ilstream.models.similarity import SIMILARITY_FEATURE_COUNT
from ilstream.models.storage import ModelFile

_PROBABILITY_COLUMNS = cast(tuple[int, ...], tuple(COLUMNS[name] for name in PROBABILITIES))
_LOG_COLUMNS = cast(tuple[int, ...], tuple(COLUMNS[name] for name in ERRORS))
# Version 2 weights were trained on no pause over 4 s, and take one for a dropout. Their state is
# reset when the recent amplitude steps up this far, as it does only after such a pause.
_RESET_STEP_NEPERS = float(np.log(4))
_NEVER = 2**62

# The indices of the packed layers. Each LSTM's two layers follow these.
_SPECTRUM, _SPECTRUM_CODE, _MODULATION, _MERGE, _HEAD, _OUTPUT, _FIRST_LSTM = np.arange(7)


def _read_output_names(file: ModelFile) -> tuple[str, ...]:
    """Return the names of the last layer's outputs, in order. Only version 3 stores them."""
    if file.format_version < 3:
        last_name = "talker" if file.format_version == 1 else "log_rt60_error"
        return tuple(OUTPUTS)[: list(OUTPUTS).index(last_name) + 1]
    names = tuple(np.ravel(file.arrays.get("output_names", ())).tolist())
    if not set(Model.outputs) <= set(names) <= set(OUTPUTS) or len(set(names)) < len(names):
        raise ModelError(
            f"{file.path} is damaged: 'output_names' is {names}, expected {Model.outputs} and "
            f"others of {tuple(OUTPUTS)}, each once"
        )
    return names


def _get_columns(names: tuple[str, ...]) -> np.ndarray:
    return np.r_[*(COLUMNS[name] for name in names)]


def read_layer(file: ModelFile, name: str, *shape: int | None) -> np.ndarray:
    """Return [inputs + 1, outputs], with the bias last, and zeros for what `file` predates."""
    input_count, output_count = shape or (None, None)
    if name == "modulation" and file.format_version < 3:
        layer = file.get_array(name, SIMILARITY_INDEX - SPECTRUM_FEATURE_COUNT + 1, None)
        # Version 1 was trained with zeros in place of the bass.
        end = (
            BASS_INDEX if file.format_version == 1 else SIMILARITY_INDEX
        ) - SPECTRUM_FEATURE_COUNT
        padding = np.zeros((FEATURE_COUNT - SPECTRUM_FEATURE_COUNT - end, layer.shape[1]))
        return np.vstack([layer[:end], padding, layer[-1]])
    row_count = None if input_count is None else input_count + 1
    if name == "head" and file.format_version < 3:
        layer = file.get_array(name, row_count and row_count - SIMILARITY_FEATURE_COUNT, None)
        return np.pad(layer.astype(float), ((SIMILARITY_FEATURE_COUNT, 0), (0, 0)))
    if name != "output":
        return file.get_array(name, row_count, output_count).astype(float)
    columns = _get_columns(_read_output_names(file))
    stored = file.get_array(name, row_count, len(columns))
    layer = np.zeros((len(stored), COLUMN_COUNT))
    layer[:, columns] = stored
    return layer


@inner_kernel
def _tanh(x: np.float32) -> np.float32:
    """Return tanh within 1e-6, by a half-angle Padé approximant. Unlike `exp`, it vectorises."""
    f = np.float32
    half = min(max(f(0.5) * x, f(-4.5)), f(4.5))
    square = half * half
    numerator = half * (f(135135) + square * (f(17325) + square * (f(378) + square)))
    denominator = f(135135) + square * (f(62370) + square * (f(3150) + square * f(28)))
    return f(2) * numerator * denominator / (numerator * numerator + denominator * denominator)


@inner_kernel
def _logistic(x: np.float32) -> np.float32:
    return np.float32(0.5) + np.float32(0.5) * _tanh(np.float32(0.5) * x)


@inner_kernel
def _create_rows(count: Index, width: Index) -> np.ndarray:
    return np.empty((count, width + PANEL), np.float32)


@inner_kernel
def _reduce_features(features: np.ndarray, layers: PackedLayers) -> np.ndarray:
    """A block's spectra share two layers, its other features have one, and a fourth merges them."""
    records, count, zero = layers[2], len(features), np.intp(0)
    hidden = _create_rows(count, records[_SPECTRUM].output_count)
    codes, code_size = (
        _create_rows(count, records[_MERGE].input_count),
        records[_SPECTRUM_CODE].output_count,
    )
    for n in range(SPECTRUM_COUNT):
        apply_layer(layers, _SPECTRUM, features, n * CHANNEL_COUNT, hidden, zero)
        apply_layer(layers, _SPECTRUM_CODE, hidden, zero, codes, n * code_size)
    apply_layer(
        layers,
        _MODULATION,
        features,
        np.intp(SPECTRUM_FEATURE_COUNT),
        codes,
        SPECTRUM_COUNT * code_size,
    )
    merged = _create_rows(count, records[_MERGE].output_count)
    apply_layer(layers, _MERGE, codes, zero, merged, zero)
    return merged


@inner_kernel
def _update_lstm(
    gates: np.ndarray, input_terms: np.ndarray, output: np.ndarray, cell: np.ndarray
) -> None:
    """Update `output` and `cell`, from the two terms of the gates, which are in PyTorch's order."""
    unit_count = len(cell)
    for n in range(4 * unit_count):
        gates[n] += input_terms[n]
    input_gate, forget_gate = gates, gates[unit_count:]
    cell_candidate, output_gate = gates[2 * unit_count :], gates[3 * unit_count :]
    for n in range(unit_count):
        update = _logistic(input_gate[n]) * _tanh(cell_candidate[n])
        cell[n] = _logistic(forget_gate[n]) * cell[n] + update
    for n in range(unit_count):
        output[n] = _logistic(output_gate[n]) * _tanh(cell[n])


@inner_kernel
def _copy_values(source: np.ndarray, target: np.ndarray) -> None:
    """Copy in a loop: a slice assignment takes seconds to compile, and runs slowly."""
    for n in range(len(source)):
        target[n] = source[n]


@kernel
def _run_network(
    features: np.ndarray,
    layers: PackedLayers,
    states: np.ndarray,
    first_reset_block: int,
    outputs: np.ndarray,
) -> None:
    """Each LSTM reads the one before it, and the head reads the similarity and them all."""
    records, count, zero = layers[2], len(features), np.intp(0)
    sequences = _create_rows(count, records[_HEAD].input_count)
    source, source_column, first_unit = _reduce_features(features, layers), zero, zero
    for index in range(_FIRST_LSTM, len(records), 2):
        unit_count, column = records[index + 1].input_count, SIMILARITY_FEATURE_COUNT + first_unit
        input_terms, gates = (
            _create_rows(count, 4 * unit_count),
            _create_rows(np.intp(1), 4 * unit_count),
        )
        apply_layer(layers, index, source, source_column, input_terms, zero)
        output = states[0, first_unit : first_unit + unit_count]
        cell = states[1, first_unit : first_unit + unit_count]
        for block in range(count):
            if block >= first_reset_block and features[block, STEP_INDEX] > _RESET_STEP_NEPERS:
                for n in range(unit_count):
                    output[n] = cell[n] = 0
            apply_layer(layers, index + 1, states[:1], first_unit, gates, zero)
            _update_lstm(gates[0], input_terms[block], output, cell)
            _copy_values(output, sequences[block, column:])
        source, source_column, first_unit = sequences, column, first_unit + unit_count
    for block in range(count):
        _copy_values(features[block, SIMILARITY_INDEX:], sequences[block])
    head, raw = (
        _create_rows(count, records[_HEAD].output_count),
        _create_rows(count, np.intp(COLUMN_COUNT)),
    )
    apply_layer(layers, _HEAD, sequences, zero, head, zero)
    apply_layer(layers, _OUTPUT, head, zero, raw, zero)
    for block in range(count):
        for n in _PROBABILITY_COLUMNS:
            raw[block, n] = _logistic(raw[block, n])
        for n in _LOG_COLUMNS:
            raw[block, n] = np.exp(raw[block, n])
        for n in range(COLUMN_COUNT):
            outputs[block * COLUMN_COUNT + n] += raw[block, n]


class NetworkModel(Model):
    """Evaluates the layers on numba alone. A version 1 file has one LSTM and two outputs."""

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)

        def get_size(name: str) -> int:
            return file.get_array(name, None, None).shape[1]

        def read_hidden_layer(name: str, input_count: int, *, is_sparse: bool) -> DenseLayer:
            return DenseLayer(read_layer(file, name, input_count, None), True, is_sparse)

        lstm_layers: list[DenseLayer] = []
        input_count, self._unit_count = get_size("merge"), 0
        for name in ("gates",) if file.format_version == 1 else ("gates", "slow_gates"):
            unit_count = len(file.get_array(f"{name}_from_memory", None, None)) - 1
            from_input = read_layer(file, f"{name}_from_input", input_count, 4 * unit_count)
            lstm_layers += [
                DenseLayer(from_input, has_sparse_input=not lstm_layers),
                DenseLayer(read_layer(file, f"{name}_from_memory", unit_count, 4 * unit_count)),
            ]
            input_count, self._unit_count = unit_count, self._unit_count + unit_count
        code_count = SPECTRUM_COUNT * get_size("spectrum_code") + get_size("modulation")
        self._layers = pack_layers(
            [
                read_hidden_layer("spectrum", CHANNEL_COUNT, is_sparse=False),
                read_hidden_layer("spectrum_code", get_size("spectrum"), is_sparse=True),
                read_hidden_layer(
                    "modulation", FEATURE_COUNT - SPECTRUM_FEATURE_COUNT, is_sparse=False
                ),
                read_hidden_layer("merge", code_count, is_sparse=True),
                read_hidden_layer(
                    "head", SIMILARITY_FEATURE_COUNT + self._unit_count, is_sparse=False
                ),
                DenseLayer(
                    read_layer(file, "output", get_size("head"), None), has_sparse_input=True
                ),
                *lstm_layers,
            ]
        )
        self.outputs = _read_output_names(file)
        blank = np.full(COLUMN_COUNT, np.nan, np.float32)  # the network's outputs are added to it
        blank[_get_columns(self.outputs)] = 0
        self._blank_output = bytearray(blank)

    def create_states(self) -> np.ndarray:
        """Return the LSTMs' outputs and cells at the start of a stream, [2, units of all]."""
        return np.zeros((2, self._unit_count), np.float32)

    def run(
        self, features: np.ndarray, states: np.ndarray, first_reset_block: int = _NEVER
    ) -> np.ndarray:
        """Return the outputs for consecutive feature vectors, and update `states`."""
        buffer = self._blank_output * len(features)
        values = np.frombuffer(buffer, np.float32)
        _run_network(features, self._layers, states, first_reset_block, values)
        return np.frombuffer(buffer, OUTPUT)

    def start(self) -> Scorer:
        """Return a scorer for a new stream."""
        return _StreamScorer(
            self, REFERENCE_BLOCK_COUNT if self.file.format_version == 2 else _NEVER
        )


class _StreamScorer:
    def __init__(self, model: NetworkModel, first_reset_block: int) -> None:
        self._model, self._first_reset_block = model, first_reset_block
        self._pooler, self._states = Pooler(), model.create_states()

    def __call__(self, blocks: Blocks) -> np.ndarray:
        outputs = self._model.run(self._pooler(blocks), self._states, self._first_reset_block)
        self._first_reset_block -= len(outputs)
        return outputs
