"""What must not move a reading: input gain, block alignment, run time and earlier conditions."""

from collections.abc import Iterator

import numpy as np

from ilstream.hearing.front_end import HOP_SAMPLES
from ilstream.research.augmentation.signals import db_to_gain, normalize_rms
from ilstream.research.evaluation.material import NOISES, Material, count_samples, scale_to_level
from ilstream.research.evaluation.sections import (
    DECIBELS,
    THOUSANDTHS,
    Row,
    Section,
    Stimulus,
    Trials,
    compute_mean,
    create_stimulus,
)

_LEVELS_DBFS = (-60, -40, -20)
_TRIM_OFFSETS = range(0, HOP_SAMPLES, HOP_SAMPLES // 4)
_LOOP_COUNT, _LOOP_S = 12, 10
_STEP_TIME_S = 8


def build_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield each mixture at three levels, at four alignments, looped, and with a level step."""
    for index, (rng, speech) in enumerate(material.generate_passages(12, 5, seed=23)):
        mixture = material.mix_noise(rng, speech, NOISES[index % len(NOISES)], 0)
        for level_dbfs in _LEVELS_DBFS:
            yield Stimulus("gain", np.rint(scale_to_level(mixture, level_dbfs) * 2**15) / 2**15)
    for index, (rng, speech) in enumerate(material.generate_passages(18, 7, seed=24)):
        name, snr_db = NOISES[index % len(NOISES)], (-6, -3, 0)[index // len(NOISES) % 3]
        mixture = material.mix_noise(rng, speech, name, snr_db)
        yield from (create_stimulus("trim", mixture[offset:]) for offset in _TRIM_OFFSETS)
    for rng, speech in material.generate_passages(4, _LOOP_S, seed=25):
        mixture = material.mix_noise(rng, speech, "speech-shaped", -3)
        yield create_stimulus("loop", np.tile(mixture, _LOOP_COUNT))
    step_index = count_samples(_STEP_TIME_S)
    for rng, speech in material.generate_passages(8, _STEP_TIME_S + 4, seed=26):
        noise = normalize_rms(material.generate_noise(rng, "pink", len(speech)))
        near, far = (noise + speech * db_to_gain(snr_db) for snr_db in (8, -2))
        for direction, before, after in ("falls", near, far), ("rises", far, near):
            yield create_stimulus(direction, np.r_[before[:step_index], after[step_index:]])
            yield create_stimulus(f"{direction} reference", after)


def compute_rows(trials: Trials) -> Iterator[Row]:
    """Report how far each change moves the score or the margin."""
    ranges = np.ptp(trials.get_scores("gain").reshape(-1, len(_LEVELS_DBFS)), axis=1)
    yield Row(
        "Largest change from -60 to -20 dBFS, 16-bit", ranges.max(), THOUSANDTHS, maximum=0.02
    )
    ranges = np.ptp(trials.get_scores("trim").reshape(-1, len(_TRIM_OFFSETS)), axis=1)
    yield Row("Range with trimming: median", float(np.median(ranges)), THOUSANDTHS, maximum=0.02)
    yield Row("Range with trimming: largest", ranges.max(), THOUSANDTHS)
    loops = np.array([result.il for result in trials.get_results("loop")])
    loop_length = count_samples(_LOOP_S) // HOP_SAMPLES
    drifts = loops[:, -loop_length:] - loops[:, loop_length - 1 : 2 * loop_length - 1]
    drift = max(abs(compute_mean(row)) for row in drifts)
    yield Row("Largest drift in a 2-minute loop", drift, THOUSANDTHS, maximum=0.05)
    settling = compute_mean(loops[:, : loop_length - 1] - loops[:, 1 - loop_length :])
    yield Row("That loop's first 10 s minus its last", settling, "{:+.3f}", -0.05, 0.05)
    step_rms = np.sqrt(compute_mean(np.diff(loops[:, 10:]) ** 2))
    yield Row("RMS step between readings at -3 dB", step_rms, THOUSANDTHS, maximum=0.035)
    for direction in ("falls", "rises"):
        stepped, reference = (
            np.array([result.block_margin_db for result in trials.get_results(condition)])
            for condition in (direction, f"{direction} reference")
        )
        for delay_s, limit_db in (1, np.inf), (3, 2):
            index = count_samples(_STEP_TIME_S + delay_s) // HOP_SAMPLES
            error_db = compute_mean((stepped - reference)[:, index])
            label = f"Margin error {delay_s} s after the talker {direction} by 10 dB"
            yield Row(label, error_db, DECIBELS, -limit_db, limit_db)


SECTIONS = (Section("stability", build_stimuli, compute_rows),)
