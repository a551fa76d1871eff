"""Whether the right cause is named, and whether `score_without` predicts its removal."""

from collections.abc import Iterator

import numpy as np

from ilstream.pipeline.causes import CAUSES
from ilstream.research.augmentation.distortions import apply_vocoder
from ilstream.research.augmentation.filters import design_band_pass
from ilstream.research.augmentation.rooms import apply_room, generate_diffuse_room
from ilstream.research.augmentation.signals import (
    Rng,
    apply_filter,
    draw_choice,
    draw_log_uniform,
    normalize_rms,
)
from ilstream.research.evaluation.material import NOISES, Material
from ilstream.research.evaluation.measurements.degradations import zero_segments
from ilstream.research.evaluation.measurements.playback_faults import add_echo, add_mains_buzz
from ilstream.research.evaluation.sections import (
    PERCENT,
    THOUSANDTHS,
    Row,
    Section,
    Stimulus,
    Trials,
    compute_mean,
    create_stimulus,
)

_SIGNAL_ORDER = ("reverberation", "noise", "bandwidth", "distortion", "dropouts")


def _apply_cause(
    material: Material, rng: Rng, samples: np.ndarray, cause: str, is_severe: bool
) -> np.ndarray:
    match cause:
        case "noise":
            snr_db = rng.uniform(-4, 2) if is_severe else 20
            return material.mix_noise(
                rng, samples, draw_choice(rng, ["speech-shaped", *NOISES]), snr_db
            )
        case "reverberation":
            rt60_s, direct_db = (rng.uniform(1.5, 4), -15) if is_severe else (0.4, 0)
            room = generate_diffuse_room(rng, rt60_s, direct_db, rng.uniform(0, 0.5))
            return apply_room(samples, room)
        case "bandwidth":
            high_hz = draw_log_uniform(rng, 500, 1200) if is_severe else 4000
            return apply_filter(
                samples, *design_band_pass(10, high_hz, draw_log_uniform(rng, 8, 30))
            )
        case "dropouts" if is_severe:
            share, segment_s = rng.uniform(0.3, 0.6), draw_log_uniform(rng, 0.15, 0.5)
            return zero_segments(rng, samples, share, segment_s)
        case "dropouts":
            return zero_segments(rng, samples, 0.03, 0.02)
    if not is_severe:
        return samples.clip(-2.5, 2.5)
    if rng.random() < 0.5:
        return np.sign(samples)
    return apply_vocoder(rng, samples, int(rng.integers(3, 6)))


def _apply_causes(
    material: Material, seed: int, samples: np.ndarray, severities: dict[str, bool]
) -> np.ndarray:
    """Apply each cause in `severities`. Its random values do not depend on the other causes."""
    for index, cause in enumerate(_SIGNAL_ORDER):
        if cause in severities:
            rng = np.random.default_rng([seed, index])
            samples = normalize_rms(_apply_cause(material, rng, samples, cause, severities[cause]))
    return samples


def build_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield one severe fault, mostly with a slight one, and the same without the severe fault."""
    for index, (rng, speech) in enumerate(material.generate_passages(80, 12, seed=17)):
        cause = CAUSES[index % len(CAUSES)]
        slight = {other: False for other in [str(rng.choice(CAUSES))] if other != cause}
        yield create_stimulus(cause, _apply_causes(material, index, speech, slight | {cause: True}))
        yield create_stimulus(f"without {cause}", _apply_causes(material, index, speech, slight))
    for index, (rng, speech) in enumerate(material.generate_passages(30, 8, seed=18)):
        delay_s, gain = rng.uniform(0.1, 0.4), rng.uniform(0.6, 0.9)
        yield create_stimulus("echo", add_echo(speech, delay_s, gain, (1, 20)[index % 2]))
        buzzing = add_mains_buzz(speech, (50, 60)[index % 2], rng.uniform(-18, -3))
        yield create_stimulus("buzz", buzzing)


def compute_rows(trials: Trials) -> Iterator[Row]:
    """Report the causes named. An echo or a buzz that costs no words has none, and is left out."""
    for cause in CAUSES:
        share = np.mean([result.cause == cause for result in trials.get_results(cause)])
        yield Row(f"The right cause: {cause}", share, PERCENT, minimum=0.9)
    for cause in CAUSES:
        predicted = [(r.score_without or {}).get(cause, np.nan) for r in trials.get_results(cause)]
        error = compute_mean(np.abs(predicted - trials.get_scores(f"without {cause}")))
        yield Row(f"`score_without`, mean error: {cause}", error, THOUSANDTHS, maximum=0.08)
    for condition, label, cause in (
        ("echo", "An echo of 100 to 400 ms", "reverberation"),
        ("buzz", "Mains buzz at -18 to -3 dB", "noise"),
    ):
        has_loss = trials.get_scores(condition) < 0.98
        is_named = np.array([result.cause == cause for result in trials.get_results(condition)])
        yield Row(f"{label}: named {cause}", compute_mean(is_named[has_loss]), PERCENT, minimum=0.9)
        yield Row(f"{label}: clips under 0.98", has_loss.mean(), PERCENT)


SECTIONS = (Section("causes", build_stimuli, compute_rows),)
