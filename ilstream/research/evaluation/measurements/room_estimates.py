"""The estimated STI, reverberation time and SNR, against values from the impulse response."""

from collections.abc import Iterator

import numpy as np

from ilstream.acoustics import sti
from ilstream.research.augmentation.maskers import scale_to_snr
from ilstream.research.augmentation.rooms import apply_room
from ilstream.research.augmentation.signals import draw_choice
from ilstream.research.evaluation.material import NOISES, Material, count_samples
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
from ilstream.research.training import room_acoustics


def compute_true_sti(speech: np.ndarray, noise: np.ndarray, room: np.ndarray | None) -> float:
    """Return the STI of `room` at the octave-band SNRs of reverberant `speech` in `noise`."""
    band_snr_db = 10 * np.log10(
        room_acoustics.compute_octave_powers(speech) / room_acoustics.compute_octave_powers(noise)
    )
    return sti.compute_sti(room_acoustics.compute_modulation_transfer(room), band_snr_db)


def build_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield 15 s in measured rooms of 0.3 to 4 s, in seven noises, and the first 3 s of each."""
    responses = (clip.samples for clip in material.corpus.select("room"))
    rooms = [room for room in responses if 0.3 <= room_acoustics.compute_rt60_s(room) <= 4]
    for index, (rng, dry) in enumerate(material.generate_passages(130, 15, seed=19)):
        room, snr_db = rooms[index % len(rooms)], rng.uniform(-5, 30)
        speech = apply_room(dry, room)
        noise = material.generate_noise(
            rng, draw_choice(rng, ["speech-shaped", *NOISES]), len(speech)
        )
        noise = scale_to_snr(speech, noise, snr_db)
        truth = {
            "sti": compute_true_sti(speech, noise, room),
            "rt60_s": room_acoustics.compute_rt60_s(room),
        }
        yield create_stimulus("15 s", speech + noise, snr_db=snr_db, **truth)
        speech, noise = speech[: count_samples(3)], noise[: count_samples(3)]
        yield create_stimulus("3 s", speech + scale_to_snr(speech, noise, snr_db), snr_db=snr_db)


def _compute_median(values: np.ndarray) -> float:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else np.nan


def compute_rows(trials: Trials) -> Iterator[Row]:
    """Report the errors of the estimates that are given, and how often they are given."""
    is_selected = trials.get_truth("15 s", "snr_db") >= 0

    def compute_errors(key: str) -> np.ndarray:
        return (trials.get_estimates("15 s", key) - trials.get_truth("15 s", key))[is_selected]

    def compute_coverage(errors: np.ndarray, key: str) -> float:
        excess = np.abs(errors) - trials.get_estimates("15 s", key)[is_selected]
        return compute_mean(excess[np.isfinite(excess)] <= 0)

    errors = compute_errors("sti")
    yield Row("STI: mean absolute error", compute_mean(np.abs(errors)), THOUSANDTHS, maximum=0.025)
    yield Row("STI: mean signed error", compute_mean(errors), "{:+.3f}")
    yield Row("STI: within `sti_uncertainty`", compute_coverage(errors, "sti_uncertainty"), PERCENT)
    yield Row(f"STI: given, of {len(errors)} clips", np.isfinite(errors).mean(), PERCENT)
    errors = compute_errors("rt60_s")
    relative = errors / trials.get_truth("15 s", "rt60_s")[is_selected]
    yield Row(
        "RT60: median absolute error", _compute_median(np.abs(relative)), PERCENT, maximum=0.1
    )
    yield Row("RT60: median signed error", _compute_median(relative), "{:+.1%}")
    coverage = compute_coverage(errors, "rt60_uncertainty_s")
    yield Row("RT60: within `rt60_uncertainty_s`", coverage, PERCENT, minimum=0.8)
    yield Row("RT60: given", np.isfinite(errors).mean(), PERCENT)
    for condition, limit_db in ("15 s", 2), ("3 s", 3):
        true_db = trials.get_truth(condition, "snr_db")
        errors = (trials.get_estimates(condition, "snr_db") - true_db)[true_db <= 25]
        label = f"SNR from {condition}: mean absolute error"
        yield Row(label, compute_mean(np.abs(errors)), "{:.1f} dB", maximum=limit_db)
        yield Row(f"SNR from {condition}: given", np.isfinite(errors).mean(), PERCENT)


SECTIONS = (Section("rooms", build_stimuli, compute_rows),)
