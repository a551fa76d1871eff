"""The training code, and the run-time network against PyTorch's."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured

import ilstream
from ilstream.errors import InputError
from ilstream.models.catalogue import load_model
from ilstream.models.network import NetworkModel
from ilstream.models.outputs import COLUMN_COUNT, COLUMNS, ERRORS, PROBABILITIES
from ilstream.models.pooling import FEATURE_COUNT
from ilstream.models.storage import ModelFile
from ilstream.research.training.batches import Plan
from ilstream.research.training.examples import STEPS_PER_NEPER, ZERO_NEPERS, Examples
from ilstream.research.training.listeners import read_conditions
from ilstream.research.training.teacher import Teacher
from tests.research.toy_corpus import LISTENERS_TABLE, write_toy_corpus

ROOT = Path(__file__).parents[2]


@pytest.fixture
def torch():
    module = pytest.importorskip("torch", reason='needs PyTorch: pip install ".[train]"')
    module.manual_seed(0)
    return module


def run_network(file, stored):
    model = NetworkModel(file)
    nepers = (stored[0] / STEPS_PER_NEPER + ZERO_NEPERS).astype("f4")
    return structured_to_unstructured(model.run(nepers, model.create_states()))


def export_network(network):
    from ilstream.research.training.default import describe_model

    return ModelFile.create("network", describe_model(network.export_layers(), Teacher()))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_a_matrixs_step_is_as_large_in_every_direction(torch, shape):
    from ilstream.research.training.optimizer import Optimizer

    layer = torch.nn.Linear(*shape, bias=True)
    before, gradient = layer.weight.detach().clone(), torch.randn(shape[::-1])
    gradient[0] *= 20
    Optimizer(layer, 10, 1.0).step((layer.weight * gradient).sum())
    step = layer.weight.detach() - before
    singular_values = torch.linalg.svdvals(step)
    assert singular_values.max() < 2 * singular_values.min()
    assert (step * gradient).sum() < 0


def test_the_run_time_network_equals_pytorchs(torch):
    from ilstream.research.training.network import LSTM_UNITS, Network

    stored = np.random.default_rng(0).integers(-100, 100, (1, 50, FEATURE_COUNT), "i1")
    network, states = Network(stored), [torch.zeros(2, 1, 1, n) for n in LSTM_UNITS.values()]
    with torch.no_grad():
        for parameter in network.parameters():
            parameter *= 2  # so that the gates leave their linear range
        (expected,), _ = network(torch.from_numpy(stored), states)
    actual = run_network(export_network(network), stored)
    activations = dict.fromkeys(PROBABILITIES, torch.sigmoid) | dict.fromkeys(ERRORS, torch.exp)
    for name, column in COLUMNS.items():
        activated = activations.get(name, torch.clone)(expected[:, column])
        np.testing.assert_allclose(actual[:, column], activated, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("path", ["models", "tests/data/v2", "tests/data/v1"])
def test_training_can_start_from_any_version_without_changing_its_outputs(torch, path):
    from ilstream.research.training.network import Network

    stored = np.random.default_rng(0).integers(-30, 30, (1, 30, FEATURE_COUNT), "i1")
    network, file = Network(stored), load_model(ROOT / path / "default.npz").file
    network.import_layers(file)
    actual, expected = run_network(export_network(network), stored), run_network(file, stored)
    is_given = np.isfinite(expected[0])
    assert is_given[:2].all()
    np.testing.assert_allclose(actual[:, is_given], expected[:, is_given], atol=5e-3)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(torch, tmp_path, monkeypatch):
    from ilstream.research.training import fitting

    rng = np.random.default_rng(0)
    features = rng.integers(-50, 50, (4, 2, 25, FEATURE_COUNT), "i1")
    shards = [Examples(features, rng.random((4, 2, 25, COLUMN_COUNT)).astype("f2"))]

    def train(name):
        return fitting.fit_network(
            iter(shards), Plan(4, 4, 0), 0.45, tmp_path / name
        ).export_layers()

    monkeypatch.setattr(fitting, "_CHECKPOINT_INTERVAL_STEPS", 2)
    with monkeypatch.context() as interrupted:
        interrupted.setattr(fitting, "tqdm", lambda batches, *_, **__: batches[:3])
        train("resumed.pt")
    resumed, expected = train("resumed.pt"), train("whole.pt")
    for name, layer in expected.items():
        np.testing.assert_allclose(resumed[name], layer, atol=1e-6, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "effort"), [("paper", "0.03"), ("default", "0.0003")])
def test_the_command_trains_a_model_that_the_meter_runs(torch, model, effort, tmp_path, speech):
    write_toy_corpus(tmp_path, speech)
    output_path = tmp_path / "new" / "mine.npz"
    command = [sys.executable, ROOT / "scripts" / "train.py", model, "--seed=5"]
    command += [f"--{kind}={tmp_path / kind}" for kind in ("speech", "noise")]
    command += [f"--rooms={tmp_path / 'room'}", f"--listeners={tmp_path / 'listeners.csv'}"]
    command += [f"--output={output_path}", f"--effort={effort}"]
    subprocess.run(command, check=True, capture_output=True)
    result = ilstream.analyze(speech[:32_000], 16_000, model=output_path)
    assert (result.model, len(result.il)) == ("mine", 19)
    arrays = load_model(output_path).file.arrays
    assert (arrays["format_version"], arrays["seed"], len(str(arrays["data_hash"]))) == (3, 5, 16)
    repeated = subprocess.run(command, capture_output=True, text=True)
    assert repeated.returncode == 1
    assert "exists" in repeated.stderr


def test_the_listeners_table_is_read_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(LISTENERS_TABLE + ",,,,\n", "utf-8-sig", newline="\r\n")
    scores = [row.score for row in read_conditions(path)]
    assert scores == pytest.approx([0.05, 0.5, 0.9, 0.65, 0.5])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(",", ";", "column"), ("0.65", "65", "0..1"), ("babble_8_talkers", "cafe", "cafe")],
)
def test_an_invalid_table_names_the_cause(old, new, cause, tmp_path):
    (path := tmp_path / "table.csv").write_text(LISTENERS_TABLE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_conditions(path)
