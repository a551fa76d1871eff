"""Clean speech and unusual voices, which must read high and raise no onset or flag."""

from collections.abc import Iterator

import numpy as np
import soxr

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.signals import draw_choice
from ilstream.research.augmentation.voices import synthesize_whisper
from ilstream.research.data.corpus import group_clips
from ilstream.research.evaluation.material import (
    Material,
    count_samples,
    sample_by_source,
    scale_to_level,
)
from ilstream.research.evaluation.sections import (
    COUNT,
    PERCENT,
    THOUSANDTHS,
    Row,
    Section,
    Stimulus,
    Trials,
    compute_mean,
    create_stimulus,
)
from ilstream.results.result import Result

_SILENCE_SAMPLES = count_samples(0.3)
_MAXIMUM_CLIP_SAMPLES = count_samples(10)


def has_false_alarm(result: Result) -> bool:
    """Return whether the result of a clean clip has an onset, `dropouts` or `suppressed`."""
    return bool(result.onsets_s or {"dropouts", "suppressed"} & result.flagged_s.keys())


def build_clean_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield clean clips as recorded, at 8 kHz, over quiet music, and joined into a long run."""
    speech_clips = material.corpus.select("speech")
    for condition, is_held_out in ("unseen", True), ("seen", False):
        clips = [clip for clip in speech_clips if clip.is_held_out == is_held_out]
        for clip in sample_by_source(clips, material.scale_count(200 if is_held_out else 150)):
            yield create_stimulus(
                condition, clip.samples[:_MAXIMUM_CLIP_SAMPLES], source=clip.source
            )
    for _, speech in material.generate_passages(20, 5, seed=10):
        yield Stimulus(
            "8 kHz", scale_to_level(soxr.resample(speech, SAMPLE_RATE_HZ, 8000)), {}, 8000
        )
    for rng, speech in material.generate_passages(60, 6, seed=11):
        yield create_stimulus("music", material.mix_noise(rng, speech, "music", rng.uniform(5, 20)))
    rng, parts = np.random.default_rng(0), []
    for clip in sample_by_source(speech_clips, material.scale_count(120), seed=1):
        pause = np.zeros(count_samples(draw_choice(rng, [0, rng.uniform(0, 4)])), np.float32)
        parts += [clip.samples[:_MAXIMUM_CLIP_SAMPLES] * np.float32(rng.uniform(0.5, 1.5)), pause]
    yield create_stimulus("joined", np.concatenate(parts))


def compute_clean_rows(trials: Trials) -> Iterator[Row]:
    """Report the scores and the false alarms."""
    for condition in ("unseen", "seen"):
        results, label = trials.get_results(condition), f"{condition.capitalize()} corpora"
        share = compute_mean([has_false_alarm(result) for result in results])
        yield Row(f"{label}: an onset, `dropouts` or `suppressed`", share, PERCENT, maximum=0.01)
        yield Row(f"{label}: an onset", compute_mean([bool(r.onsets_s) for r in results]), PERCENT)
        score = compute_mean(trials.get_scores(condition))
        yield Row(f"{label}: mean score of {len(results)} clips", score, THOUSANDTHS, 0.99)
    scores = trials.get_scores("unseen", "seen")
    sources = np.r_[trials.get_truth("unseen", "source"), trials.get_truth("seen", "source")]
    lowest = min(scores[sources == source].mean() for source in set(sources))
    yield Row("Lowest mean score of a corpus", lowest, THOUSANDTHS, 0.98)
    yield Row("Clips under 0.9", np.mean(scores < 0.9), PERCENT)
    yield Row("At 8 kHz: mean score", trials.get_scores("8 kHz").mean(), THOUSANDTHS, 0.99)
    share = trials.compute_flagged_share("suppressed", "music")
    yield Row("Music 5 to 20 dB under speech: `suppressed`", share, PERCENT, maximum=0.01)
    (joined,) = trials.get_results("joined")
    label = f"Onsets in {joined.duration_s / 60:.0f} minutes of clips joined with pauses"
    yield Row(label, len(joined.onsets_s), COUNT, maximum=0)


def build_voice_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield single words, singing, synthetic whispers, and words with digital silence between."""
    words = material.corpus.select("word")
    singing = sample_by_source(material.corpus.select("singing"), 10)
    for clip in sample_by_source(words, material.scale_count(120)) + singing:
        samples = clip.samples[:_MAXIMUM_CLIP_SAMPLES]
        yield create_stimulus("trimmed", samples)
        yield create_stimulus("padded", np.pad(samples, _SILENCE_SAMPLES))
    for rng, speech in material.generate_passages(12, 6, seed=12):
        yield create_stimulus("whisper", synthesize_whisper(rng, speech))
    talkers = group_clips(words)
    first_clips = [clips[0] for clips in talkers.values() if len(clips) >= 6]
    for first_clip in sample_by_source(first_clips, material.scale_count(10)):
        parts = [np.pad(c.samples, (0, _SILENCE_SAMPLES)) for c in talkers[first_clip.group][:12]]
        yield create_stimulus("list", np.concatenate(parts))


def compute_voice_rows(trials: Trials) -> Iterator[Row]:
    """Report how well each kind of voice is scored."""
    trimmed, padded = (np.mean(trials.get_scores(name) >= 0.9) for name in ("trimmed", "padded"))
    yield Row("Single words and singing that score 0.9", trimmed, PERCENT, 0.97)
    yield Row("The same with 0.3 s of silence around them", padded, PERCENT, 0.97)
    yield Row("Synthetic whispers: lowest score", trials.get_scores("whisper").min(), minimum=0.9)
    score = compute_mean(trials.get_scores("list"))
    yield Row("Words with 0.3 s of zeros between them: mean score", score, minimum=0.95)


SECTIONS = (
    Section("clean", build_clean_stimuli, compute_clean_rows),
    Section("voices", build_voice_stimuli, compute_voice_rows),
)
