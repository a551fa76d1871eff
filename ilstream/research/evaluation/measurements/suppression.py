"""Speech and noise behind noise suppressors, which must not raise the score."""

from collections.abc import Iterator

import numpy as np

from ilstream.research.augmentation.suppressors import (
    HELD_OUT_SUPPRESSORS,
    TRAINING_SUPPRESSORS,
    load_suppressors,
)
from ilstream.research.evaluation.material import NOISES, Material, scale_to_level
from ilstream.research.evaluation.sections import (
    SIGNED,
    Row,
    Section,
    Stimulus,
    Trials,
    create_stimulus,
)

_SNR_DB_BY_NOISE = dict(zip(NOISES, (-5, -3, -2, -4, -6, -8), strict=True))
_UNSUPPRESSED = "none"


def build_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield heavy noise, light noise and noise alone, through each suppressor of the split.

    Each output is brought back to the standard level, which amplifies any residual noise.
    """
    mixtures = []
    for level, count in ("heavy", 24), ("light", 6), ("alone", 6):
        for index, (rng, speech) in enumerate(material.generate_passages(count, 6, seed=4)):
            name = NOISES[index % len(NOISES)]
            snr_db = {"heavy": _SNR_DB_BY_NOISE[name], "light": 12, "alone": -200}[level]
            mixtures.append((level, scale_to_level(material.mix_noise(rng, speech, name, snr_db))))
    for level, mixture in mixtures:
        yield create_stimulus(f"{_UNSUPPRESSED}/{level}", mixture)
    names = (*TRAINING_SUPPRESSORS, *(HELD_OUT_SUPPRESSORS if material.is_test else ()))
    for name, suppress_noise in load_suppressors(material.corpus.directory, names).items():
        rng = np.random.default_rng(0)
        for level, mixture in mixtures:
            yield create_stimulus(f"{name}/{level}", suppress_noise(rng, mixture))


def compute_rows(trials: Trials) -> Iterator[Row]:
    """Report each suppressor's false gain, and its scores for noise alone and at +12 dB."""
    names = list(dict.fromkeys(condition.split("/")[0] for condition in trials.stimuli))
    reference = trials.get_scores(f"{_UNSUPPRESSED}/heavy").mean()
    yield Row("Speech at -8 to -2 dB, unsuppressed", reference)
    for name in names[1:]:
        gain = trials.get_scores(f"{name}/heavy").mean() - reference
        limit = 0.15 if name in HELD_OUT_SUPPRESSORS else 0.1
        yield Row(f"False gain: {name}", gain, SIGNED, -limit, limit)
    for name in names:
        yield Row(f"Noise alone: {name}", trials.get_scores(f"{name}/alone").mean(), maximum=0.2)
    for name in names:
        score = trials.get_scores(f"{name}/light").mean()
        yield Row(f"Speech at +12 dB: {name}", score, minimum=0.93)


SECTIONS = (Section("suppressors", build_stimuli, compute_rows),)
