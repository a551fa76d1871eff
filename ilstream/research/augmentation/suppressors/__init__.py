"""Noise suppressors to train and evaluate through: pretrained networks and classical methods.

The pretrained weights come from the prepared corpus. Libraries load on a suppressor's first call,
and need the `train` extra.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from ilstream.errors import InputError
from ilstream.research.augmentation.signals import Rng, compute_rms, db_to_gain, draw_choice
from ilstream.research.augmentation.suppressors.classical import apply_flawed_oracle

__all__ = [
    "CLASSICAL_SUPPRESSORS",
    "HELD_OUT_SUPPRESSORS",
    "PRETRAINED_SUPPRESSORS",
    "TRAINING_SUPPRESSORS",
    "Suppressor",
    "apply_flawed_oracle",
    "load_suppressors",
]

# Returns float32 of the mixture's length and scale, without delay.
Suppressor = Callable[[Rng, np.ndarray], np.ndarray]

CLASSICAL_SUPPRESSORS = ("noisereduce", "webrtc", "spectral")
HELD_OUT_SUPPRESSORS = ("spiking_fullsubnet",)  # for the `test` split only
_TRAINING_NETWORKS = ("dtln", "gtcrn", "ulunas", "rnnoise", "arnndn")
PRETRAINED_SUPPRESSORS = (*_TRAINING_NETWORKS, *HELD_OUT_SUPPRESSORS)
TRAINING_SUPPRESSORS = (*_TRAINING_NETWORKS, *CLASSICAL_SUPPRESSORS)

_INPUT_LEVELS_DBFS = (-32, -20)
# The module that has `apply_NAME`, and the pattern of its weights in the corpus's files/NAME.
_IMPLEMENTATIONS = {
    "dtln": ("dtln", "model_1.onnx"),
    "gtcrn": ("grouped_networks", "*.tar"),
    "ulunas": ("grouped_networks", "*.tar"),
    "spiking_fullsubnet": ("spiking_fullsubnet", "*.bin"),
    "arnndn": ("libraries", "*.rnnn"),
    "rnnoise": ("libraries", None),
    "webrtc": ("libraries", None),
    "noisereduce": ("libraries", None),
    "spectral": ("classical", None),
}


@dataclass(frozen=True)
class _NamedSuppressor:
    """Presents the mixture at a random recording level, with one of the design's weight files."""

    name: str
    weight_paths: tuple[Path, ...]

    def __call__(self, rng: Rng, mixture: np.ndarray) -> np.ndarray:
        module = import_module(f"{__name__}.{_IMPLEMENTATIONS[self.name][0]}")
        apply = getattr(module, f"apply_{self.name}")
        gain = db_to_gain(rng.uniform(*_INPUT_LEVELS_DBFS)) / compute_rms(mixture)
        samples = (mixture * gain).astype(np.float32)
        if self.weight_paths:
            output = apply(draw_choice(rng, self.weight_paths), samples)
        else:
            output = apply(rng, samples)
        return (output / gain).astype(np.float32, copy=False)


def load_suppressors(
    corpus_directory: Path | None, names: Iterable[str] = TRAINING_SUPPRESSORS
) -> dict[str, Suppressor]:
    """Return the suppressors of `names`. They can be pickled, and each call uses one thread.

    `corpus_directory` may be None for "rnnoise" and the classical ones, which read no weights.
    """
    suppressors: dict[str, Suppressor] = {}
    for name in names:
        if name not in _IMPLEMENTATIONS:
            raise InputError(f"unknown suppressor {name!r}: expected one of {[*_IMPLEMENTATIONS]}")
        paths: list[Path] = []
        if pattern := _IMPLEMENTATIONS[name][1]:
            directory = Path(corpus_directory or "", "files", name)
            if not (paths := sorted(directory.resolve().glob(pattern))):
                raise InputError(f"no weights at {directory / pattern}: run prepare_data.py")
        suppressors[name] = _NamedSuppressor(name, tuple(paths))
    return suppressors
