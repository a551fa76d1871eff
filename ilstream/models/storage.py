"""The model file: an `.npz` of plain arrays with its format version and front end."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from ilstream.errors import ModelError
from ilstream.hearing.front_end import FRONT_END

FORMAT_VERSION = 3
_MAX_MAGNITUDE = 1e30  # of any number in a file: the kernels work in float32
MAX_BYTES = 200_000_000  # unpacked; the shipped models are under 5 MB


@dataclass(frozen=True)
class ModelFile:
    """The contents of an undamaged file, made for this front end."""

    path: Path
    kind: str
    digest: str
    arrays: Mapping[str, np.ndarray]

    @classmethod
    def create(cls, kind: str, arrays: Mapping[str, Any]) -> ModelFile:
        """Return what `read_model` would, for a model that is still being trained."""
        arrays = {"format_version": FORMAT_VERSION, **arrays}
        return cls(Path(kind), kind, "", {name: np.asarray(v) for name, v in arrays.items()})

    @property
    def format_version(self) -> int:
        """From 1 to `FORMAT_VERSION`."""
        return int(self.arrays["format_version"])

    def get_array(self, name: str, *shape: int | None) -> np.ndarray:
        """Return the finite numbers stored under `name`. None in `shape` matches any size."""
        array = self.arrays.get(name)
        if array is None:
            raise ModelError(f"{self.path} is damaged: it has no array {name!r}")
        prefix = f"{self.path} is damaged: array {name!r}"
        if array.ndim != len(shape) or not all(
            size == expected or (expected is None and size > 0)
            for size, expected in zip(array.shape, shape, strict=True)
        ):
            raise ModelError(f"{prefix}: expected shape {shape}, got {array.shape}")
        if array.dtype.kind not in "fiu" or not (abs(array) < _MAX_MAGNITUDE).all():
            raise ModelError(f"{prefix}: expected finite numbers under {_MAX_MAGNITUDE:g}")
        return array

    def get_positive_array(self, name: str, *shape: int | None) -> np.ndarray:
        """Return `get_array`, after checking that every value is above zero."""
        array = self.get_array(name, *shape)
        if not (array > 0).all():
            raise ModelError(f"{self.path} is damaged: array {name!r} is not positive")
        return array


def serialize_model(kind: str, arrays: Mapping[str, Any]) -> bytes:
    """Return the contents of a model file of this `kind`, for the current front end."""
    file = io.BytesIO()
    np.savez(file, format_version=FORMAT_VERSION, front_end=FRONT_END, kind=kind, **arrays)
    return file.getvalue()


def read_model(path: Path) -> ModelFile:
    """Read a model file, or raise `ModelError` to say why it cannot be used."""
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ModelError(f"{path} is too large for a model: over {MAX_BYTES // 10**6} MB")
        content = path.read_bytes()
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            arrays = {name: np.asarray(stored[name]) for name in stored}
        version = int(arrays["format_version"])
        if version > FORMAT_VERSION:
            raise ModelError(
                f"{path} has model format {version}, newer than the {FORMAT_VERSION} that this "
                "ilstream reads: upgrade ilstream"
            )
        front_end, kind = str(arrays["front_end"]), str(arrays["kind"])
    except ModelError:
        raise
    except FileNotFoundError:
        raise ModelError(f"no model {path}: use 'default', 'paper' or a model file") from None
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from None
    except Exception as error:  # zipfile and numpy raise a dozen kinds on a damaged file
        raise ModelError(f"{path} is damaged, or is not an ilstream model") from error
    if front_end != FRONT_END:
        raise ModelError(
            f"{path} was made for the front end {front_end!r}, not {FRONT_END!r}: train it again"
        )
    return ModelFile(path, kind, hashlib.sha256(content).hexdigest()[:8], arrays)
