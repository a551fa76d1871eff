"""Model files: what opens, and what is refused and why."""

from pathlib import Path

import numpy as np
import pytest

import ilstream
from ilstream.errors import ModelError
from ilstream.hearing.front_end import FrontEnd
from ilstream.models.catalogue import load_model
from ilstream.models.network import read_layer
from ilstream.models.outputs import COLUMNS
from ilstream.models.thresholds import Thresholds

MODELS = Path(__file__).parents[2] / "models"


def write_altered_model(directory, name, **changes):
    arrays = {**np.load(MODELS / f"{name}.npz", allow_pickle=False), **changes}
    np.savez(directory / "mine.npz", **{key: v for key, v in arrays.items() if v is not None})
    return directory / "mine.npz"


@pytest.mark.parametrize("name", ["default", "paper"])
def test_a_model_file_scores_like_its_name(name, speech, tmp_path):
    assert (MODELS / f"{name}.npz").stat().st_size < 5e6
    by_name, by_path = (
        ilstream.analyze(speech[:48_000], 16_000, model=model)
        for model in (name, write_altered_model(tmp_path, name))
    )
    np.testing.assert_array_equal(by_name.il, by_path.il)
    assert (by_name.model, by_path.model) == (name, "mine")


def test_the_version_follows_the_contents(tmp_path):
    changed = load_model(write_altered_model(tmp_path, "default", threshold=0.5))
    assert changed.version != load_model("default").version


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("default", {"format_version": 4}, "format 4, newer"),
        ("default", {"front_end": "other"}, "made for the front end 'other'"),
        ("default", {"kind": "forest"}, "unknown kind"),
        ("default", {"merge": None}, "no array 'merge'"),
        ("default", {"merge": np.zeros((3, 3))}, "expected shape"),
        ("default", {"slope_per_db": 0.0}, "damaged"),
        ("default", {"format_version": np.inf}, "damaged"),
        ("paper", {"svm_gamma": -1.0}, "not positive"),
        ("paper", {"svm_gamma": np.nan}, "expected finite numbers"),
        ("paper", {"svm_gamma": 1e300}, "expected finite numbers"),
        ("paper", {"offset": np.array([print], object)}, "not an ilstream model"),
        ("paper", {"format_version": None}, "not an ilstream model"),
    ],
)
def test_an_unusable_model_is_refused_with_the_cause(name, changes, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        load_model(write_altered_model(tmp_path, name, **changes))


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-999], lambda b: b[:9999] + b"\1\2\3" + b[10_002:]]
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    (path := tmp_path / "mine.npz").write_bytes(damage((MODELS / "default.npz").read_bytes()))
    with pytest.raises(ModelError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"output_names": ["margin_db", "loudness"]}, "output_names"),
        ({"output_names": None}, "output_names"),
        ({"threshold_stay_probability": 1.5}, "not under 1"),
        ({"threshold_stay_probability": None}, "no array 'threshold_stay_probability'"),
    ],
)
def test_a_version_3_file_needs_its_output_names_and_thresholds(changes, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        load_model(write_version_3_model(tmp_path, ["margin_db", "talker"], **changes))


def write_version_3_model(directory, names, **changes):
    """Write the default model with only the outputs of `names`, in that order."""
    file = load_model("default").file
    arrays = {
        **Thresholds().to_arrays(),
        "format_version": 3,
        "modulation": read_layer(file, "modulation"),
        "head": read_layer(file, "head"),
        "output": read_layer(file, "output")[:, [COLUMNS[name] for name in names]],
        "output_names": names,
    }
    return write_altered_model(directory, "default", **(arrays | changes))


def test_a_version_3_file_gives_its_outputs_by_name_and_its_own_thresholds(speech, tmp_path):
    names = ["snr_db", "talker", "speaking", "margin_db"]
    model = load_model(write_version_3_model(tmp_path, names, threshold_stay_probability=0.25))
    assert (model.outputs, model.thresholds.stay_probability) == (tuple(names), 0.25)
    blocks = FrontEnd().process(speech[:32_000])
    actual, expected = model.start()(blocks), load_model("default").start()(blocks)
    for name in names:
        np.testing.assert_allclose(actual[name], expected[name], atol=1e-4)
    assert np.isnan(actual["sti"]).all()
