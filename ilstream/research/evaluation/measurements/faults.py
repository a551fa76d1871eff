"""Faults that sound like speech: those of playback chains, held-out kinds and a second talker."""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from ilstream.research.augmentation.rooms import apply_room
from ilstream.research.augmentation.signals import draw_choice
from ilstream.research.evaluation.material import Material, add_noise, scale_to_level
from ilstream.research.evaluation.measurements.held_out_faults import get_held_out_faults
from ilstream.research.evaluation.measurements.playback_faults import PLAYBACK_FAULTS
from ilstream.research.evaluation.sections import (
    COUNT,
    PERCENT,
    Row,
    Section,
    Stimulus,
    Trials,
    compute_mean,
    create_stimulus,
)

LOW_SCORE = 0.5

_SINGLE_CONDITIONS = ("clean", "in a room", "in noise", "in music")


def build_playback_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield each of `PLAYBACK_FAULTS` for several talkers."""
    for name, fault in PLAYBACK_FAULTS.items():
        for rng, speech in material.generate_passages(8, 16, seed=5):
            yield Stimulus(name, scale_to_level(fault.apply(rng, speech)), {}, fault.sample_rate)


def compute_playback_rows(trials: Trials) -> Iterator[Row]:
    """Report the share of talkers for whom each fault gets its expected result."""
    for name, fault in PLAYBACK_FAULTS.items():
        share = compute_mean([fault.is_expected(result) for result in trials.get_results(name)])
        yield Row(f"{name.capitalize()}: expected result", share, "{:.0%}", minimum=1)
        yield Row(f"{name.capitalize()}: score", trials.get_scores(name).mean())


def build_held_out_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield the split's own kinds of fault."""
    for name, apply_fault in get_held_out_faults(material).items():
        for rng, speech in material.generate_passages(8, 10, seed=6):
            yield create_stimulus(name, apply_fault(rng, speech))


def compute_held_out_rows(trials: Trials) -> Iterator[Row]:
    """Report each kind's mean score, and how many are under `LOW_SCORE`."""
    scores = {name: trials.get_scores(name).mean() for name in trials.stimuli}
    yield from (Row(name, score) for name, score in scores.items())
    low_count = sum(score < LOW_SCORE for score in scores.values())
    yield Row(f"Kinds under {LOW_SCORE}, of {len(scores)}", low_count, COUNT, len(scores) - 1)


def build_overlap_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield pairs of talkers within 3 dB of each other, and single talkers in four conditions."""
    for (rng, first), (_, second) in batched(material.generate_passages(96, 6, 7), 2, strict=True):
        yield create_stimulus("pair", add_noise(first, second, rng.uniform(-3, 3)))
    for index, (rng, speech) in enumerate(material.generate_passages(160, 6, seed=8)):
        condition = _SINGLE_CONDITIONS[index % len(_SINGLE_CONDITIONS)]
        if condition == "in a room":
            speech = apply_room(speech, draw_choice(rng, material.corpus.select("room")).samples)
        elif condition != "clean":
            name = "music" if condition == "in music" else draw_choice(rng, ["pink", "environment"])
            speech = material.mix_noise(rng, speech, name, rng.uniform(0, 15))
        yield create_stimulus(condition, speech)


def compute_overlap_rows(trials: Trials) -> Iterator[Row]:
    """Report the share of clips in which `overlapping_speech` is raised at any time."""
    pair_share = trials.compute_flagged_share("overlapping_speech", "pair")
    yield Row("Two talkers within 3 dB: flagged", pair_share, PERCENT, minimum=0.85)
    yield Row("Two talkers within 3 dB: score", np.mean(trials.get_scores("pair")))
    single_share = trials.compute_flagged_share("overlapping_speech", *_SINGLE_CONDITIONS)
    yield Row("One talker: flagged", single_share, PERCENT, maximum=0.02)
    for condition in _SINGLE_CONDITIONS:
        share = trials.compute_flagged_share("overlapping_speech", condition)
        yield Row(f"One talker, {condition}: flagged", share, PERCENT)


SECTIONS = (
    Section("playback", build_playback_stimuli, compute_playback_rows),
    Section("held-out", build_held_out_stimuli, compute_held_out_rows),
    Section("overlap", build_overlap_stimuli, compute_overlap_rows),
)
