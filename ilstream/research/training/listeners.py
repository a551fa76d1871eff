"""Published listeners' scores, and stand-ins for the stimuli that they heard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ilstream.errors import InputError
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation import maskers
from ilstream.research.augmentation.activity import remove_pauses
from ilstream.research.augmentation.signals import Rng, draw_excerpt, normalize_rms
from ilstream.research.data.corpus import Clip, group_clips
from ilstream.research.data.directories import open_table

STEADY, BABBLE = "speech_shaped_noise", "babble_8_talkers"
LOOSE_STAND_INS = ("auditory_scenes", "instrumental_music")
MASKERS = (STEADY, "speech_modulated_noise", BABBLE, *LOOSE_STAND_INS)
TRIAL_SAMPLES = 4 * SAMPLE_RATE_HZ

# Noise with one of these labels stands in for everyday scenes.
_SCENE_LABELS = {
    *("cafe", "construction", "crowd", "factory", "highway", "kitchen", "street", "train"),
    *("city", "coffee-shop"),
}
_MATCHED_NOISE_STUDY = "saddler2024"  # the other studies shaped their noise to the whole corpus
_MAX_TALKER_COUNT, _MAX_CLIPS_PER_TALKER = 200, 4
_PREFERRED_SOURCE = "librispeech"  # fluent wideband reading, as in the studies


@dataclass(frozen=True)
class Condition:
    """One row of the listeners' table."""

    study: str
    masker: str
    snr_db: float
    score: float  # divided by the same listeners' score in quiet, where that is known


def read_conditions(path: Path) -> list[Condition]:
    """Read the noisy rows of a CSV file with the columns study, masker, snr_db, score, ceiling."""
    with open_table(path, "the listeners' table") as rows:
        conditions = [
            Condition(
                row["study"],
                row["masker"],
                float(row["snr_db"]),
                float(row["score"]) / float(row["ceiling"] or 1),
            )
            for row in rows
            if row["masker"] not in ("none", "")
        ]
    for condition in conditions:
        if condition.masker not in MASKERS or not 0 <= condition.score <= 1.05:
            raise InputError(f"{path}: {condition} needs a score of 0..1 and one of {MASKERS}")
    if not conditions:
        raise InputError(f"{path} has no noisy conditions")
    return conditions


def get_fitting_weights(conditions: list[Condition]) -> np.ndarray:
    """Weight steady noise most, as it defines the scale, and loose stand-ins least."""
    weights = {STEADY: 2.0} | dict.fromkeys(LOOSE_STAND_INS, 0.4)
    return np.array([weights.get(condition.masker, 1.0) for condition in conditions])


class StandIns:
    """Generates trials to a condition's recipe, from other talkers and noises.

    Attributes:
        talkers: Continuous speech, one array for each of up to 200 talkers.
        spectrum: Their long-term spectrum.
    """

    def __init__(self, speech: Sequence[Clip], noise: Sequence[Clip]) -> None:
        readings = [clip for clip in speech if clip.source == _PREFERRED_SOURCE] or speech
        groups = [group[:_MAX_CLIPS_PER_TALKER] for group in group_clips(readings).values()]
        groups = [g for g in groups if sum(c.sample_count for c in g) > 2 * TRIAL_SAMPLES] or groups
        order = np.random.default_rng(0).permutation(len(groups))[:_MAX_TALKER_COUNT]
        self.talkers = [
            np.concatenate([remove_pauses(clip.samples) for clip in groups[index]])
            for index in order
        ]
        self.spectrum = maskers.compute_long_term_spectrum(self.talkers)
        self._music = [clip for clip in noise if clip.kind == "music"] or noise
        self._scenes = [clip for clip in noise if clip.label in _SCENE_LABELS] or noise

    def generate_trials(
        self, condition: Condition, count: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield pairs of speech and noise. Every condition gets the same speech."""
        for trial in range(count):
            rng = np.random.default_rng(trial)
            index = rng.integers(len(self.talkers))
            speech = normalize_rms(draw_excerpt(rng, self.talkers[index], TRIAL_SAMPLES))
            others = self.talkers[:index] + self.talkers[index + 1 :] or self.talkers
            noise = self._generate_masker(rng, condition, speech, others)
            yield speech, maskers.scale_to_snr(speech, noise, condition.snr_db)

    def _generate_masker(
        self, rng: Rng, condition: Condition, speech: np.ndarray, others: list[np.ndarray]
    ) -> np.ndarray:
        match condition.masker:
            case "speech_shaped_noise" if condition.study == _MATCHED_NOISE_STUDY:
                return maskers.generate_matched_noise(rng, speech)
            case "speech_shaped_noise":
                return maskers.generate_shaped_noise(rng, len(speech), *self.spectrum)
            case "speech_modulated_noise":
                noise = maskers.generate_matched_noise(rng, speech)
                return maskers.modulate_by_speech(rng, noise, others)
            case "babble_8_talkers":
                return maskers.generate_babble(rng, len(speech), others)
            case "auditory_scenes":
                return maskers.draw_recording(rng, len(speech), self._scenes)
        return maskers.draw_recording(rng, len(speech), self._music)
