"""Finds and loads models, by name or by path."""

import os
from functools import lru_cache
from pathlib import Path

from ilstream.errors import ModelError
from ilstream.models.interface import Model
from ilstream.models.network import NetworkModel
from ilstream.models.paper import PaperModel
from ilstream.models.storage import read_model
from ilstream.paths import expand_home

SHIPPED = ("default", "paper")

_PACKAGE = Path(__file__).parents[1]
# The models are inside the package in a wheel, and beside it in a checkout.
_WEIGHTS_DIRECTORY = (
    _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "models"
)
_KINDS: dict[str, type[NetworkModel | PaperModel]] = {"network": NetworkModel, "paper": PaperModel}


def load_model(model: str | os.PathLike[str] | Model) -> Model:
    """Return the model for "default", "paper" or a path. A loaded model is returned as it is."""
    if isinstance(model, Model):
        return model
    if model in SHIPPED:
        return _load_shipped(model)
    if not isinstance(model, str | os.PathLike):
        raise ModelError(f"a model is 'default', 'paper' or a model file, not {model!r}")
    return _load_file(Path(expand_home(model)))


@lru_cache
def _load_shipped(name: str) -> Model:
    return _load_file(_WEIGHTS_DIRECTORY / f"{name}.npz")


def _load_file(path: Path) -> Model:
    file = read_model(path)
    if file.kind not in _KINDS:
        raise ModelError(f"{path} holds an unknown kind of model, {file.kind!r}: upgrade ilstream")
    return _KINDS[file.kind](file)
