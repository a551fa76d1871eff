"""Agreement with the teacher, which is given the speech and the noise separately."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import interpolate, optimize, special

from ilstream.research.augmentation import maskers
from ilstream.research.augmentation.rooms import apply_room, generate_diffuse_room
from ilstream.research.augmentation.signals import Rng, normalize_rms
from ilstream.research.data.corpus import Clip
from ilstream.research.evaluation.material import (
    NOISES,
    Material,
    add_noise,
    count_samples,
    sample_by_source,
)
from ilstream.research.evaluation.sections import (
    DECIBELS,
    PERCENT,
    Row,
    Section,
    Stimulus,
    Trials,
    create_stimulus,
)
from ilstream.research.training.room_acoustics import compute_rt60_s
from ilstream.research.training.teacher import Teacher

type NoiseGenerator = Callable[[Rng, int], np.ndarray]
type Scene = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # speech, noise, room

TOLERANCE_DB = 1.5

_OFFSETS_DB = (-3, 0, 3)  # from the SNR at which the teacher reads 0.5
_SPARSE_SNRS_DB = (-10, -5, 0)
_IMPACT_DURATION_S = 0.5


def find_midpoint_db(snrs_db: np.ndarray, scores: np.ndarray) -> float:
    """Return the SNR at which `scores` reach 0.5, by linear interpolation of their logits.

    It is extrapolated beyond `snrs_db`, and NaN if the scores do not rise.
    """
    logits = special.logit(np.clip(scores, 1e-3, 1 - 1e-3))
    if (np.diff(logits) <= 0).any():
        return np.nan
    return float(interpolate.make_interp_spline(logits, snrs_db, k=1)(0))


def _list_cases(material: Material) -> Iterator[tuple[str, NoiseGenerator, list[np.ndarray]]]:
    """Yield each case's label, masker and rooms."""

    def generate_named(name: str, rng: Rng, sample_count: int) -> np.ndarray:
        return material.generate_noise(rng, name, sample_count)

    generate_steady = partial(generate_named, "speech-shaped")

    def generate_modulated(rng: Rng, sample_count: int) -> np.ndarray:
        noise = generate_steady(rng, sample_count)
        return maskers.modulate_by_speech(rng, noise, material.stand_ins.talkers)

    def generate_periodic(rate_hz: int, is_square: bool, rng: Rng, count: int) -> np.ndarray:
        noise = generate_steady(rng, count)
        return maskers.modulate_periodically(rng, noise, rate_hz, is_square=is_square)

    for name in ("speech-shaped", *NOISES, "dense babble"):
        yield name.capitalize(), partial(generate_named, name), []
    yield "Speech-modulated", generate_modulated, []
    for shape, is_square in ("Sine-modulated", False), ("Gated", True):
        for rate_hz in (4, 16):
            yield f"{shape} at {rate_hz} Hz", partial(generate_periodic, rate_hz, is_square), []
    rng = np.random.default_rng(0)
    for rt60_s in (0.4, 0.7, 1.3, 2.3):
        rooms = [generate_diffuse_room(rng, rt60_s, -15) for _ in range(8)]
        yield f"Diffuse room of {rt60_s} s", generate_steady, rooms
    measured = [clip.samples for clip in sample_by_source(material.corpus.select("room"), 60)]
    for low_s, high_s in (0.3, 0.7), (0.7, 2.5):
        if rooms := [room for room in measured if low_s <= compute_rt60_s(room) < high_s]:
            yield f"Measured rooms of {low_s} to {high_s} s", generate_steady, rooms


def _find_teacher_midpoint_db(scenes: list[Scene]) -> float:
    teacher = Teacher()

    def compute_excess(snr_db: float) -> float:
        scores = [teacher.score(s, maskers.scale_to_snr(s, n, snr_db), r) for s, n, r in scenes]
        return float(np.mean(scores)) - 0.5

    return optimize.brentq(compute_excess, -40, 40, xtol=0.1)


def build_midpoint_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield each case at three SNRs around the one at which the teacher's mean score is 0.5."""
    for label, generate_noise, rooms in _list_cases(material):
        scenes: list[Scene] = []
        for index, (rng, dry) in enumerate(material.generate_passages(12, 5, seed=2)):
            room = rooms[index % len(rooms)] if rooms else None
            speech = dry if room is None else normalize_rms(apply_room(dry, room))
            scenes.append((speech, generate_noise(rng, len(speech)), room))
        midpoint_db = _find_teacher_midpoint_db(scenes)
        for offset_db in _OFFSETS_DB:
            for speech, noise, _ in scenes:
                mixture = add_noise(speech, noise, midpoint_db + offset_db)
                yield create_stimulus(label, mixture, midpoint_db=midpoint_db)


def compute_midpoint_rows(trials: Trials) -> Iterator[Row]:
    """Report the meter's SNR at 0.5 minus the teacher's; positive means that it reads lower."""
    for label, stimuli in trials.stimuli.items():
        scores = trials.get_scores(label).reshape(len(_OFFSETS_DB), -1).mean(axis=1)
        yield Row(
            f"{label}: SNR at 0.5 minus the teacher's {stimuli[0].truth['midpoint_db']:.1f} dB",
            find_midpoint_db(np.array(_OFFSETS_DB), scores),
            DECIBELS,
            -TOLERANCE_DB,
            TOLERANCE_DB,
        )


def _extract_impacts(clips: list[Clip]) -> list[np.ndarray]:
    """Return 0.5 s from the peak of each clip in which half that energy is in the first 0.1 s."""
    impacts = []
    for samples in (clip.samples for clip in clips):
        start = max(0, int(np.abs(samples).argmax()) - count_samples(0.02))
        impact = samples[start : start + count_samples(_IMPACT_DURATION_S)]
        if np.sum(impact[: count_samples(0.1)] ** 2) > 0.5 * np.sum(impact**2):
            impacts.append(impact / np.abs(impact).max() * np.linspace(1, 0, len(impact)) ** 0.5)
    return impacts


def _scatter_impacts(
    rng: Rng, impacts: list[np.ndarray], sample_count: int, rate_hz: float
) -> np.ndarray:
    """Return three of `impacts`, repeated at random times and levels `rate_hz` times a second."""
    selected = [impacts[index] for index in rng.integers(len(impacts), size=3)]
    track = np.zeros(sample_count + count_samples(_IMPACT_DURATION_S), np.float32)
    for start in rng.integers(sample_count, size=round(sample_count / count_samples(1 / rate_hz))):
        impact = selected[rng.integers(len(selected))]
        track[start : start + len(impact)] += rng.uniform(0.3, 1) * impact
    return track[:sample_count]


def build_sparse_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield speech at -10 to 0 dB in recorded impacts, in clatter made of them, and in music."""
    impacts = _extract_impacts(sample_by_source(material.corpus.select("event"), 400))
    generators: dict[str, NoiseGenerator] = {
        "Impacts": lambda rng, count: _scatter_impacts(rng, impacts, count, 1.5),
        "Clatter": lambda rng, count: _scatter_impacts(rng, impacts, count, 8),
        "Accompaniment": lambda rng, count: material.generate_noise(rng, "accompaniment", count),
    }
    for label, generate_noise in generators.items():
        for index, (rng, speech) in enumerate(material.generate_passages(36, 6, seed=3)):
            snr_db = _SPARSE_SNRS_DB[index % len(_SPARSE_SNRS_DB)]
            noise = maskers.scale_to_snr(speech, generate_noise(rng, len(speech)), snr_db)
            yield create_stimulus(label, speech + noise, score=Teacher().score(speech, noise))


def compute_sparse_rows(trials: Trials) -> Iterator[Row]:
    """Compare margins at fixed SNRs, since sparse noise may never bring the score to 0.5."""
    for label in trials.stimuli:
        scores, expected = trials.get_scores(label), trials.get_truth(label, "score")
        logits = special.logit([scores.mean(), expected.mean()])
        yield Row(
            f"{label}: margin minus the teacher's, whose mean score is {expected.mean():.2f}",
            (logits[0] - logits[1]) / trials.model.slope_per_db,
            DECIBELS,
            -TOLERANCE_DB,
            TOLERANCE_DB,
        )
        yield Row(
            f"{label}: clips 0.2 under the teacher", np.mean(scores < expected - 0.2), PERCENT
        )


SECTIONS = (
    Section("teacher", build_midpoint_stimuli, compute_midpoint_rows, uses_teacher=True),
    Section("impacts", build_sparse_stimuli, compute_sparse_rows, uses_teacher=True),
)
