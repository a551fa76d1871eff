"""Weight files of the pretrained designs' shapes, with random values.

With `is_transparent`, the last layer ignores its input and gives a constant gain.
"""

import numpy as np
import onnx
import torch
from torch import nn


def _create_convolution(names, inputs, outputs, size=1, groups=1, is_transposed=False):
    """Return a convolution and its batch normalisation, under `names`."""
    convolution = nn.ConvTranspose2d if is_transposed else nn.Conv2d
    layers = convolution(inputs, outputs, size, groups=groups), nn.BatchNorm2d(outputs)
    return dict(zip(names, layers, strict=True))


def _create_frame_attention(gru_name, output_name, channels):
    return {
        gru_name: nn.GRU(channels, 2 * channels),
        output_name: nn.Linear(2 * channels, channels),
    }


def _flatten(layers, prefix=""):
    state = {}
    for name, layer in layers.items():
        if isinstance(layer, torch.Tensor):
            state[f"{prefix}{name}"] = layer
        else:
            children = layer if isinstance(layer, dict) else layer.state_dict()
            state |= _flatten(children, f"{prefix}{name}.")
    return state


def _create_unet(create_block, middle_names):
    layers = {
        "erb.erb_fc.weight": torch.eye(64).repeat_interleave(3, 1) / 3,
        "erb.ierb_fc.weight": torch.eye(64).repeat_interleave(3, 0),
    }
    for depth in range(5):
        layers[f"encoder.en_convs.{depth}"] = create_block(depth, False)
        layers[f"decoder.de_convs.{4 - depth}"] = create_block(depth, True)
    for name in middle_names:
        for path, units in ("intra", 4), ("inter", 8):
            grus = {f"rnn{n}": nn.GRU(8, units, bidirectional=path == "intra") for n in (1, 2)}
            layers[f"{name}.{path}_rnn"] = grus
            layers[f"{name}.{path}_fc"] = nn.Linear(16, 16)
            layers[f"{name}.{path}_ln"] = nn.LayerNorm((33, 16))
    return _flatten(layers)


def _create_gtcrn_block(depth, is_decoder):
    if depth == 0 and is_decoder:
        return _create_convolution(("conv", "bn"), 16, 2, (1, 5), 1, True)
    if depth < 2:
        sizes = (16 if depth else 9), 16, (1, 5), depth + 1, is_decoder
        return _create_convolution(("conv", "bn"), *sizes) | {"act": nn.PReLU()}
    return (
        _create_convolution(("point_conv1", "point_bn1"), 24, 16, 1, 1, is_decoder)
        | _create_convolution(("depth_conv", "depth_bn"), 16, 16, 3, 16, is_decoder)
        | _create_convolution(("point_conv2", "point_bn2"), 16, 8, 1, 1, is_decoder)
        | _create_frame_attention("tra.att_gru", "tra.att_fc", 8)
        | {"point_act": nn.PReLU(), "depth_act": nn.PReLU()}
    )


def _create_ulunas_block(depth, is_decoder):
    """Every block has 16 channels here, which the runner reads from the shapes."""

    def create_activation(band_count):
        affine = {name: torch.rand(16, band_count) for name in ("affine_weight", "affine_bias")}
        return affine | {"slope_weight": torch.rand(16)}

    def create_attention(channels):
        along_bands = {"fa.gru": nn.GRU(4, 4, bidirectional=True), "fa.fc": nn.Linear(8, 4)}
        return _create_frame_attention("ta_gru", "ta_fc", channels) | along_bands

    if depth == 0 and is_decoder:
        return {"ops": _create_convolution((1, 2), 16, 1, 3, 1, True) | {4: create_attention(1)}}
    if depth == 0:
        rest = {3: create_activation(65), 4: create_attention(16)}
        return {"ops": _create_convolution((1, 2), 1, 16, 3) | rest}
    input_bands = 65 if depth == 1 and not is_decoder else 33
    output_bands = 65 if depth == 1 and is_decoder else 33
    first = _create_convolution((0, 1), 16, 16, 1, 2) | {2: create_activation(input_bands)}
    second = _create_convolution((1, 2), 16, 16, (2, 3), 16, is_decoder)
    second[3] = create_activation(output_bands)
    if depth % 2 == 0:
        return {"pconv": first, "dconv": second | {4: create_attention(16)}}
    third = _create_convolution((0, 1), 16, 16, 1, 2) | {2: create_attention(16)}
    return {"pconv1": first, "dconv": second, "pconv2": third}


def write_gtcrn(directory, is_transparent):
    state = _create_unet(_create_gtcrn_block, ["dpgrnn1", "dpgrnn2"])
    if is_transparent:
        state["decoder.de_convs.4.bn.weight"] = torch.zeros(2)
        state["decoder.de_convs.4.bn.bias"] = torch.tensor([0.5, 0]).atanh()
    torch.save({"model": state}, directory / "model.tar")


def write_ulunas(directory, is_transparent):
    state = _create_unet(_create_ulunas_block, ["dpgrnn.0", "dpgrnn.1"])
    if is_transparent:
        state["decoder.de_convs.4.ops.2.weight"] = torch.zeros(1)
    torch.save({"model": state}, directory / "model.tar")


def write_spiking_fullsubnet(directory, is_transparent):
    def create_network(input_count, output):
        cells = {
            f"sequence_model.layers.{index}.cell": {
                "weight_ih": torch.randn(8, size),
                "weight_hh": torch.randn(8, 8),
                "bias_ih": torch.randn(16),
                "batchnorm": nn.BatchNorm1d(8),
            }
            for index, size in enumerate([input_count, 8])
        }
        return cells | {"fc_output_layer": output}

    networks = {"fb_model": create_network(64, nn.Linear(8, 64))}
    for index, (size, tap_count) in enumerate([(4, 5), (32, 3), (64, 1)]):
        bias = torch.zeros(2, size, tap_count)
        bias[0, :, -1] = 0.5  # the real part of the current frame's tap
        weight = torch.randn(bias.numel(), 8) * (not is_transparent)
        output = {"weight": weight, "bias": bias.flatten()}
        networks[f"sb_model.sb_models.{index}"] = create_network(2 * size + 30, output)
    torch.save(_flatten(networks), directory / "model.bin")


def write_dtln(directory, is_transparent):
    """Both masks are 0.5 if transparent, and the learnt features are then the samples."""
    rng, resource = np.random.default_rng(0), "model_2/{}/ReadVariableOp/resource:0".format
    shapes = {"dense_2/kernel:0": (4, 257), "dense_2/bias:0": 257}
    shapes |= {"model_2/dense_3/Tensordot/Reshape_1:0": (4, 512), resource("dense_3/BiasAdd"): 512}
    for node in ("mul", "add_1"):
        shapes[resource(f"instant_layer_normalization_1/{node}")] = 512
    for name, size in ("lstm_4", 257), ("lstm_5", 4):
        shapes |= {f"{name}_W": (1, 16, size), f"{name}_R": (1, 16, 4), f"{name}_B": (1, 32)}
    for name, size in ("lstm_6", 512), ("lstm_7", 4):
        nodes = {"MatMul": (size, 16), "MatMul_1": (4, 16), "BiasAdd": 16}
        shapes |= {resource(f"{name}/{node}"): shape for node, shape in nodes.items()}
    arrays = {name: rng.normal(0, 1 - is_transparent, shape) for name, shape in shapes.items()} | {
        "conv1d_2/kernel:0": np.eye(512)[..., None],
        "conv1d_3/kernel:0": np.eye(512)[..., None] / 2,
        "model_2/instant_layer_normalization_1/add/y:0": np.array(1e-7),
    }
    tensors = [onnx.numpy_helper.from_array(a.astype("f4"), name) for name, a in arrays.items()]
    for number, initializers in enumerate([tensors[:5], tensors[5:]], 1):
        graph = onnx.helper.make_graph([], "mock", [], [], initializers)
        onnx.save(onnx.helper.make_model(graph), directory / f"model_{number}.onnx")


def write_arnndn(directory, is_transparent):
    """Every weight is 0, so every band's gain is 0.5."""
    lines = ["rnnoise-nu model file version 1"]
    layers = [(42, 24, 0), (24, 24, 1), (90, 48, 1), (114, 96, 1), (96, 22, 0), (24, 1, 0)]
    for inputs, units, is_gru in layers:
        counts = (
            [3 * inputs * units, 3 * units**2, 3 * units] if is_gru else [inputs * units, units]
        )
        lines += [f"{inputs} {units} 1", *(" ".join("0" * count) for count in counts)]
    (directory / "model.rnnn").write_text("\n".join(lines) + "\n")
