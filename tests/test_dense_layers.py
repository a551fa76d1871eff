"""The packed layers against numpy's matrix product."""

import numpy as np
import pytest

from ilstream.dense_layers import PANEL, Affine, DenseLayer, apply_layer, pack_layers

SHAPES = [(0, 8, 64), (1, 128, 512), (7, 13, 2), (33, 648, 200)]


@pytest.mark.parametrize(("row_count", "input_count", "output_count"), SHAPES)
def test_a_layer_is_a_matrix_product_with_independent_rows(row_count, input_count, output_count):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((row_count, input_count), "f4")
    weights = rng.standard_normal((input_count, output_count)) / np.sqrt(input_count)
    bias = rng.standard_normal(output_count)
    layer = Affine(weights, bias)
    together = layer(rows)
    np.testing.assert_allclose(together, rows @ weights + bias, atol=2e-4)
    for index, row in enumerate(rows):
        np.testing.assert_array_equal(layer(row[None])[0], together[index])


@pytest.mark.parametrize("has_sparse_input", [False, True])
def test_a_rectified_layer_reads_and_writes_only_its_own_columns(has_sparse_input):
    rng = np.random.default_rng(0)
    source, matrix = rng.standard_normal((9, 30), "f4").clip(0), rng.standard_normal((21, 70))
    layers = pack_layers([DenseLayer(np.ones((4, 3))), DenseLayer(matrix, True, has_sparse_input)])
    target = np.full((9, 3 * PANEL), np.nan, "f4")
    apply_layer(layers, 1, source, 5, target, 3)
    expected = (source[:, 5:25] @ matrix[:-1] + matrix[-1]).clip(0)
    np.testing.assert_allclose(target[:, 3:73], expected, atol=1e-3)
    assert np.isnan(np.delete(target, slice(3, 3 + 2 * PANEL), axis=1)).all()
