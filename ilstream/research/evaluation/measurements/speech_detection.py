"""Whether a talker is found: in other sounds, in conversations, in heavy noise and by channel."""

from collections.abc import Iterator

import numpy as np

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation import maskers
from ilstream.research.augmentation.signals import draw_excerpt, normalize_rms
from ilstream.research.evaluation.material import Material, count_samples, sample_by_source
from ilstream.research.evaluation.sections import (
    PERCENT,
    Row,
    Section,
    Stimulus,
    Trials,
    compute_mean,
    create_stimulus,
)

_NON_SPEECH_KINDS = ("event", "noise", "music")
_STEADY_NOISES = ("speech-shaped", "pink", "white")
_INTERLUDES = ("music", "environment", "babble")
_PAUSE_DISTANCE_S = 2.5  # the meter holds its reading through shorter pauses, by design
_FIRST_WORD_TOLERANCE_S = 0.3
_LEAD_IN_S = 3


def build_non_speech_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield recordings without speech: up to 15 s of each, and 1 s excerpts that are not silent."""
    rng = np.random.default_rng(0)
    for kind in _NON_SPEECH_KINDS:
        count = material.scale_count(80 if kind == "event" else 25)
        for clip in sample_by_source(material.corpus.select(kind), count):
            samples = clip.samples
            whole = draw_excerpt(rng, samples, min(len(samples), count_samples(15)))
            yield create_stimulus(f"whole {kind}", whole)
            padded = np.pad(samples, (0, max(0, SAMPLE_RATE_HZ - len(samples))))
            for excerpt in (draw_excerpt(rng, padded, SAMPLE_RATE_HZ) for _ in range(3)):
                if excerpt.std() > 0.1:
                    yield create_stimulus(f"1 s {kind}", excerpt)


def compute_non_speech_rows(trials: Trials) -> Iterator[Row]:
    """Report how often a sound without speech is scored."""
    is_scored = {
        k: np.isfinite(trials.get_estimates(f"1 s {k}", "score")) for k in _NON_SPEECH_KINDS
    }
    share = np.concatenate(list(is_scored.values())).mean()
    yield Row("1 s excerpts that get a score", share, PERCENT, maximum=1 / 30)
    for kind, values in is_scored.items():
        yield Row(f"1 s excerpts that get a score: {kind}", compute_mean(values), PERCENT)
    scores = trials.get_scores(*(f"whole {kind}" for kind in _NON_SPEECH_KINDS))
    yield Row(
        f"Whole clips over 0.2, of {len(scores)}", np.mean(scores > 0.2), PERCENT, maximum=0.02
    )


def build_conversation_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield conversations with their timings, and speech after 3 s of another, weaker sound."""
    for clip in sample_by_source(material.corpus.select("conversation"), material.scale_count(16)):
        segments_s = np.array([segment[:2] for segment in clip.annotations["segments"]], float)
        yield create_stimulus("conversation", clip.samples, segments_s=segments_s)
    events = material.corpus.select("event")
    for rng, speech in material.generate_passages(40, 2, seed=13):
        lead_in = maskers.draw_recording(rng, count_samples(_LEAD_IN_S), events)
        yield create_stimulus("lead-in", np.r_[rng.uniform(0.1, 1) * lead_in, speech])


def compute_conversation_rows(trials: Trials) -> Iterator[Row]:
    """Compare the readings' states with the times at which people speak."""
    columns = []
    for stimulus, result in zip(
        trials.stimuli["conversation"], trials.get_results("conversation"), strict=True
    ):
        starts_s, ends_s = stimulus.truth["segments_s"].T
        time_s = result.time_s[:, None] - 0.05
        distance_s = np.maximum(starts_s - time_s, time_s - ends_s).min(axis=1)
        is_before = time_s[:, 0] < starts_s.min() - _FIRST_WORD_TOLERANCE_S
        columns.append(
            [result.state == "speech", distance_s <= 0, distance_s > _PAUSE_DISTANCE_S, is_before]
        )
    is_detected, is_speech, is_pause, is_before = np.hstack(columns)
    yield Row("Speech found", is_detected[is_speech].mean(), PERCENT, minimum=0.95)
    lead_ins = [r.state[r.time_s < _LEAD_IN_S] == "speech" for r in trials.get_results("lead-in")]
    for label, values in (
        (f"Time over {_PAUSE_DISTANCE_S} s from speech", is_detected[is_pause]),
        ("Time before the first word", is_detected[is_before]),
        (f"{_LEAD_IN_S} s of a recorded sound before the first word", np.concatenate(lead_ins)),
    ):
        yield Row(f"{label}, called speech", compute_mean(values), PERCENT, maximum=0.12)


def build_talker_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield speech at -6 dB, speech around an interlude, and speech beside a louder channel."""
    for name in _STEADY_NOISES:
        for rng, speech in material.generate_passages(12, 12, seed=14):
            yield create_stimulus(f"-6 dB {name}", material.mix_noise(rng, speech, name, -6))
    for name in _INTERLUDES:
        for rng, speech in material.generate_passages(6, 16, seed=15):
            interlude = normalize_rms(material.generate_noise(rng, name, count_samples(16)))
            yield create_stimulus(name, np.insert(speech, len(speech) // 2, interlude))
    sounds = sample_by_source(material.corpus.select(*_NON_SPEECH_KINDS), 100)
    for index, (rng, speech) in enumerate(material.generate_passages(24, 6, seed=16)):
        other = 2 * maskers.draw_recording(rng, len(speech), [sounds[index % len(sounds)]])
        talker = material.mix_noise(rng, speech, "pink", 10)
        yield create_stimulus("stereo", np.column_stack([other, talker]))


def compute_talker_rows(trials: Trials) -> Iterator[Row]:
    """Report whether the talker is followed."""
    for name in _STEADY_NOISES:
        share = np.mean([result.is_speech for result in trials.get_results(f"-6 dB {name}")])
        yield Row(f"Time scored at -6 dB in {name} noise", share, PERCENT, minimum=0.9)
    for name in _INTERLUDES:
        yield Row(f"Speech around 16 s of {name}", trials.get_scores(name).mean(), minimum=0.95)
    share = np.mean(trials.get_estimates("stereo", "channel") == 2)
    yield Row("The talker's channel is read, beside a louder sound", share, PERCENT, minimum=1)


SECTIONS = (
    Section("non-speech", build_non_speech_stimuli, compute_non_speech_rows),
    Section("conversations", build_conversation_stimuli, compute_conversation_rows),
    Section("talker", build_talker_stimuli, compute_talker_rows),
)
