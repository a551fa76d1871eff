"""Noise that starts during speech: whether an onset is reported, and at what time."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ilstream.research.augmentation.maskers import scale_to_snr
from ilstream.research.augmentation.signals import Rng
from ilstream.research.evaluation.material import NOISES, Material, count_samples
from ilstream.research.evaluation.measurements.listener_agreement import compute_correlation
from ilstream.research.evaluation.sections import (
    PERCENT,
    THOUSANDTHS,
    Row,
    Section,
    Stimulus,
    Trials,
    create_stimulus,
)
from ilstream.results.result import Result

ONSET_CONDITIONS = tuple(product(NOISES, (-5, 0)))  # the noise, and the SNR in dB


def start_noise(
    material: Material, rng: Rng, speech: np.ndarray, name: str, snr_db: float, start_s: float
) -> np.ndarray:
    """Return `speech` with the noise called `name` from `start_s` on."""
    start = count_samples(start_s)
    noise = scale_to_snr(speech, material.generate_noise(rng, name, len(speech) - start), snr_db)
    return speech + np.pad(noise, (start, 0))


def get_first_onset(result: Result) -> tuple[float, float]:
    """Return the first onset's time and that of the reading that reports it; NaN if none."""
    indices = np.flatnonzero(np.isfinite(result.onset_s))
    if not len(indices):
        return np.nan, np.nan
    return result.onset_s[indices[0]], result.time_s[indices[0]]


def summarize_onsets(true_s: np.ndarray, onsets_s: np.ndarray, reports_s: np.ndarray) -> list[Row]:
    """Return the rows for these times. A missed onset, or a report before it, counts as failed."""
    is_found, delays_s = np.isfinite(onsets_s), reports_s - true_s
    r = compute_correlation(true_s[is_found], onsets_s[is_found]) if is_found.sum() > 1 else np.nan
    return [
        Row(f"Found, of {len(true_s)}", is_found.mean(), PERCENT),
        Row("r with the true time", r, THOUSANDTHS, 0.97),
        Row("Placed within 0.3 s", np.mean(np.abs(onsets_s - true_s) <= 0.3), PERCENT, 0.9),
        Row("Reported within 0.5 s", np.mean((delays_s >= 0) & (delays_s <= 0.5)), PERCENT, 0.9),
        Row("Median delay", float(np.nanmedian(delays_s)), "{:.2f} s"),
    ]


def build_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield 6 s of speech with noise from a random time between 1 and 4.5 s."""
    for index, (rng, speech) in enumerate(material.generate_passages(144, 6, seed=22)):
        name, snr_db = ONSET_CONDITIONS[index % len(ONSET_CONDITIONS)]
        start_s = rng.uniform(1, 4.5)
        mixture = start_noise(material, rng, speech, name, snr_db, start_s)
        yield create_stimulus("onset", mixture, start_s=start_s, noise=name)


def compute_rows(trials: Trials) -> Iterator[Row]:
    """Report the first onset of each trial."""
    onsets_s, reports_s = np.transpose([get_first_onset(r) for r in trials.get_results("onset")])
    true_s = trials.get_truth("onset", "start_s")
    yield from summarize_onsets(true_s, onsets_s, reports_s)
    for name in NOISES:
        errors_s = (onsets_s - true_s)[trials.get_truth("onset", "noise") == name]
        yield Row(f"Placed within 0.3 s: {name}", np.mean(np.abs(errors_s) <= 0.3), PERCENT)


SECTIONS = (Section("onsets", build_stimuli, compute_rows),)
