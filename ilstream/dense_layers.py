"""Dense layers for numba kernels.

Unlike BLAS they use no threads, and sum every row in the same order, so a row's result does not
depend on the other rows, or on how a stream is cut into chunks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ilstream.compiled import copy_aligned, kernel
from ilstream.vectors import WIDTH, load, rectify, store, zeros

PANEL = 64  # outputs that are summed at once for one row. A layer is padded to a multiple of it.
_TILE = PANEL if WIDTH == 16 else 16  # the same for four rows, whose sums must fit in registers

# The weights, [each panel's inputs in turn, PANEL]; the scale and the bias, [panels, 2, PANEL]; and
# a record for each layer. A live meter reads every weight for each block, so they are int16 and in
# the order of use. Three arrays also cost less to pass to a kernel than two for each layer.
PackedLayers = tuple[np.ndarray, np.ndarray, np.ndarray]

# Kernels pass constants as numpy integers: numba would compile again for each literal value.
Index = int | np.integer

_COUNT_FIELDS = "input_count", "output_count", "panel_count", "first_row", "first_panel"
_LAYER_RECORD = np.dtype(
    [(name, np.intp) for name in (*_COUNT_FIELDS, "is_rectified", "has_sparse_input")]
)


class DenseLayer(NamedTuple):
    """`inputs @ matrix[:-1] + matrix[-1]`."""

    matrix: np.ndarray
    is_rectified: bool = False
    has_sparse_input: bool = False  # over half of the inputs are 0, so skipping them is quicker


def pack_layers(layers: Sequence[DenseLayer], dtype: type = np.int16) -> PackedLayers:
    """Arrange `layers` for `apply_layer`, with weights of int16 or float32."""
    weights, affine, records, first_row, first_panel = [], [], [], 0, 0
    for matrix, *options in layers:
        input_count, output_count = len(matrix) - 1, matrix.shape[1]
        padded = np.pad(matrix, ((0, 0), (0, -output_count % PANEL)))
        panels = padded.reshape(len(matrix), -1, PANEL).swapaxes(0, 1)
        scales = abs(panels[:, :-1]).max(axis=1, initial=1e-30) / np.iinfo(np.int16).max
        weights.append((panels[:, :-1] / scales[:, None]).reshape(-1, PANEL))
        affine.append(np.stack([scales, panels[:, -1]], axis=1))
        records.append((input_count, output_count, len(panels), first_row, first_panel, *options))
        first_row, first_panel = first_row + len(weights[-1]), first_panel + len(panels)
    scaled = np.concatenate(weights)
    return (
        copy_aligned(np.rint(scaled) if dtype is np.int16 else scaled, dtype),
        copy_aligned(np.concatenate(affine)),
        np.array(records, _LAYER_RECORD),
    )


@kernel
def apply_layer(
    layers: PackedLayers,
    index: Index,
    source: np.ndarray,
    source_column: Index,
    target: np.ndarray,
    target_column: Index,
) -> None:
    """Apply one layer to each row of `source`, from and to these columns of float32 in C order.

    It also writes the layer's padding, so `target` needs up to `PANEL` columns to spare.
    """
    weights, affine, records = layers
    layer = records[index]
    tiled_count = 0 if layer.has_sparse_input else len(source) // 4 * 4
    for output in range(0, layer.panel_count * PANEL if tiled_count else 0, _TILE):
        first, lane = layer.first_row + output // PANEL * layer.input_count, output % PANEL
        for row in range(0, tiled_count, 4):  # four rows share each load of weights
            a = b = c = d = zeros(_TILE)
            for n in range(layer.input_count):
                weight, column = (
                    load(weights, (first + n, lane), _TILE),
                    np.uintp(source_column + n),
                )
                a += weight * source[np.uintp(row), column]
                b += weight * source[np.uintp(row + 1), column]
                c += weight * source[np.uintp(row + 2), column]
                d += weight * source[np.uintp(row + 3), column]
            store(target, (row, target_column + output), a)
            store(target, (row + 1, target_column + output), b)
            store(target, (row + 2, target_column + output), c)
            store(target, (row + 3, target_column + output), d)
    indices = np.empty(layer.input_count, np.uintp)
    for row in range(tiled_count, len(source)):
        inputs, count = source[row, source_column:], np.uintp(0)
        for n in range(layer.input_count):
            indices[count] = n
            count += np.uintp(inputs[np.uintp(n)] != 0)
        for panel in range(layer.panel_count):
            panel_weights, total = (
                weights[layer.first_row + panel * layer.input_count :],
                zeros(PANEL),
            )
            for k in range(count):
                total += load(panel_weights, (indices[k], 0), PANEL) * inputs[indices[k]]
            store(target, (row, target_column + panel * PANEL), total)
    for row in range(len(source)):
        for panel in range(layer.panel_count):
            position, affine_row = (row, target_column + panel * PANEL), layer.first_panel + panel
            values = load(target, position, PANEL) * load(affine, (affine_row, 0, 0), PANEL)
            values += load(affine, (affine_row, 1, 0), PANEL)
            store(target, position, rectify(values) if layer.is_rectified else values)


class Affine:
    """`rows @ weights + bias` with float32 weights, for callers outside a kernel."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray | float = 0.0) -> None:
        self._output_count = weights.shape[1]
        matrix = np.vstack([weights, np.broadcast_to(bias, self._output_count)])
        self._layers = pack_layers([DenseLayer(matrix)], np.float32)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(rows), self._output_count + PANEL), np.float32)
        apply_layer(self._layers, 0, np.ascontiguousarray(rows, np.float32), 0, outputs, 0)
        return outputs[:, : self._output_count]
