"""The layers give what PyTorch's own modules give."""

import pytest

torch = pytest.importorskip("torch", reason='needs PyTorch: pip install ".[train]"')

from ilstream.research.augmentation.suppressors.layers import (  # noqa: E402
    Layer,
    apply_convolution,
    apply_gru,
)

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def seed_and_disable_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize(("batch_size", "is_bidirectional"), [(1, False), (37, True)])
@pytest.mark.parametrize("input_scale", [1, 100])
def test_the_gru_matches_pytorch(batch_size, is_bidirectional, input_scale):
    gru = torch.nn.GRU(5, 6, bidirectional=is_bidirectional)
    inputs = input_scale * torch.randn(50, batch_size, 5)
    outputs = apply_gru(Layer(gru.state_dict()), inputs)
    torch.testing.assert_close(outputs, gru(inputs)[0], atol=1e-3, rtol=0)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(("groups", "stride", "dilation"), [(1, 1, 1), (2, 2, 1), (4, 1, 5)])
def test_the_convolution_matches_pytorch(is_transposed, groups, stride, dilation):
    history = 2 * dilation
    module = torch.nn.ConvTranspose2d if is_transposed else torch.nn.Conv2d
    padding = history if is_transposed else 0, 1
    convolution = module(4, 8, 3, (1, stride), padding, groups=groups, dilation=(dilation, 1))
    norm = torch.nn.BatchNorm2d(8).eval()
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        tensor.uniform_(0.5, 2)
    inputs = torch.randn(1, 4, 20, 9)
    expected = norm(convolution(torch.nn.functional.pad(inputs, (0, 0, history, 0))))
    layers = Layer(convolution.state_dict()), Layer(norm.state_dict())
    outputs = apply_convolution(*layers, inputs, is_transposed, stride, dilation)
    torch.testing.assert_close(outputs, expected, atol=1e-5, rtol=0)
