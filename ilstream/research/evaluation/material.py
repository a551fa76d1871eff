"""The talkers, noises and rooms of one corpus split, as the measurements draw them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, zip_longest

import numpy as np

from ilstream.errors import InputError
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation import maskers
from ilstream.research.augmentation.activity import remove_pauses
from ilstream.research.augmentation.signals import Rng, db_to_gain, draw_excerpt, normalize_rms
from ilstream.research.data.corpus import Clip, Corpus, group_clips
from ilstream.research.training.listeners import StandIns
from ilstream.research.training.scale import LEVEL_DBFS

NOISES = ("white", "pink", "babble", "crowd", "environment", "music")
DENSE_BABBLE_TALKER_COUNT = 24

_KINDS_BY_NOISE = {
    "crowd": ("babble",),
    "environment": ("noise",),
    "music": ("music",),
    "accompaniment": ("music", "song"),
}
_RECORDING_COUNT = 30
_MINIMUM_RECORDING_S = 8
_DURATION_RESERVE = 1.5  # a talker's clips lose up to a third of their length with their pauses


def count_samples(duration_s: float) -> int:
    """Convert `duration_s` to a sample count at 16 kHz."""
    return round(duration_s * SAMPLE_RATE_HZ)


def scale_to_level(samples: np.ndarray, level_dbfs: float = LEVEL_DBFS) -> np.ndarray:
    """Return `samples` as float32 with an RMS of `level_dbfs`."""
    return normalize_rms(samples) * db_to_gain(level_dbfs)


def add_noise(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Return the mixture at `snr_db`."""
    return speech + maskers.scale_to_snr(speech, noise, snr_db)


def sample_by_source(clips: list[Clip], count: int, seed: int = 0) -> list[Clip]:
    """Return up to `count` distinct clips, from each source in turn so that none dominates."""
    by_source: dict[str, list[Clip]] = {}
    for index in np.random.default_rng(seed).permutation(len(clips)):
        by_source.setdefault(clips[index].source, []).append(clips[index])
    interleaved = chain.from_iterable(zip_longest(*by_source.values()))
    return [clip for clip in interleaved if clip is not None][:count]


class Material:
    """Draws reproducible speech and noise from `corpus`."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.is_test = corpus.split == "test"
        self.wideband_speech = [c for c in corpus.select("speech") if c.bandwidth_hz > 4000]

    def scale_count(self, count: int) -> int:
        """Return the number of trials: `count` on validation, which must be quick; else double."""
        return 2 * count if self.is_test else count

    @cached_property
    def stand_ins(self) -> StandIns:
        """The generator of the listening tests' stand-in stimuli."""
        noise = [clip for name in NOISES for clip in self._recordings.get(name, ())]
        return StandIns(self.wideband_speech, noise)

    @cached_property
    def _recordings(self) -> dict[str, list[Clip]]:
        """The clips of each recorded noise. Short ones are left out, as they would have to loop."""
        return {
            name: sample_by_source(
                [c for c in self.corpus.select(*kinds) if c.duration_s >= _MINIMUM_RECORDING_S],
                _RECORDING_COUNT,
            )
            for name, kinds in _KINDS_BY_NOISE.items()
        }

    def generate_noise(self, rng: Rng, name: str, sample_count: int) -> np.ndarray:
        """Return one of `NOISES`, "speech-shaped", "dense babble" or "accompaniment"."""
        match name:
            case "white":
                return maskers.generate_white_noise(rng, sample_count)
            case "pink":
                return maskers.generate_pink_noise(rng, sample_count)
            case "speech-shaped":
                return maskers.generate_shaped_noise(rng, sample_count, *self.stand_ins.spectrum)
            case "babble" | "dense babble":
                talker_count = 8 if name == "babble" else DENSE_BABBLE_TALKER_COUNT
                talkers = self.stand_ins.talkers
                return maskers.generate_babble(rng, sample_count, talkers, talker_count)
        return maskers.draw_recording(rng, sample_count, self._recordings[name])

    def mix_noise(self, rng: Rng, speech: np.ndarray, name: str, snr_db: float) -> np.ndarray:
        """Return `speech` in the noise called `name`, at `snr_db`."""
        return add_noise(speech, self.generate_noise(rng, name, len(speech)), snr_db)

    def generate_passages(
        self, count: int, duration_s: float, seed: int = 0, source: str | None = None
    ) -> Iterator[tuple[Rng, np.ndarray]]:
        """Yield `scale_count(count)` passages of continuous speech, each with its own generator.

        A passage joins one talker's clips, without pauses over 0.2 s. Consecutive passages come
        from different talkers, and from each source in turn unless `source` is given.
        """
        talkers = {
            group: clips
            for group, clips in group_clips(self.wideband_speech).items()
            if sum(clip.duration_s for clip in clips) >= _DURATION_RESERVE * duration_s
            and source in (None, clips[0].source)
        }
        if not talkers:
            raise InputError(f"split {self.corpus.split!r} has no talker with {duration_s} s")
        first_clips = sample_by_source([c[0] for c in talkers.values()], len(talkers), seed)
        for index in range(self.scale_count(count)):
            rng = np.random.default_rng([seed, index])
            clips = talkers[first_clips[index % len(first_clips)].group]
            yield rng, _join_clips(rng, clips, count_samples(duration_s))


def _join_clips(rng: Rng, clips: list[Clip], sample_count: int) -> np.ndarray:
    parts: list[np.ndarray] = []
    for index in rng.permutation(len(clips)):
        parts.append(remove_pauses(clips[index].samples))
        if sum(map(len, parts)) >= sample_count:
            return normalize_rms(np.concatenate(parts)[:sample_count])
    return normalize_rms(draw_excerpt(rng, np.concatenate(parts), sample_count))
