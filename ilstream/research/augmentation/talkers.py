"""The speech of a scene: talkers who pause, whisper, sing, say single words and take turns."""

from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.activity import detect_activity, dilate_activity, remove_pauses
from ilstream.research.augmentation.distortions import change_tempo
from ilstream.research.augmentation.filters import design_band_pass
from ilstream.research.augmentation.sampling import GroupSampler
from ilstream.research.augmentation.signals import (
    Rng,
    apply_filter,
    compute_rms,
    draw_choice,
    draw_log_uniform,
    draw_sample_index,
    draw_weighted,
    normalize_rms,
)
from ilstream.research.augmentation.voices import augment_voice, synthesize_whisper
from ilstream.research.data.corpus import Corpus

_STYLE_WEIGHTS = {"fluent": 44, "paused": 43, "word": 10, "singing": 3}
_UNUSUAL_STYLE_WEIGHTS = {"paused": 28, "word": 54, "singing": 18}
_LEVEL_CHANGE_PROBABILITY = 0.6
_LEVEL_SD_DB, _TREBLE_SD_DB = 5.0, 4.5
_MIN_MOVING_SAMPLES = 3 * SAMPLE_RATE_HZ  # of speech in a turn, for its talker to move during it


class SpeechTrack(NamedTuple):
    """Speech at an RMS of about 1."""

    samples: np.ndarray
    is_active: np.ndarray  # for each sample
    turn_starts: list[int]  # where each talker starts or moves; empty if there is no talker


def vary_distance(rng: Rng, track: SpeechTrack) -> SpeechTrack:
    """Give each turn its own level and treble. A talker who moves starts a new turn.

    Trained only on constant levels, a network infers an unchanged margin from an unchanged noise.
    """
    starts, length = track.turn_starts.copy(), len(track.samples)
    for start, end in pairwise([*track.turn_starts, length]):
        active = start + np.flatnonzero(track.is_active[start:end])
        if len(active) > _MIN_MOVING_SAMPLES and (len(starts) == 1 or rng.random() < 0.3):
            starts.append(int(active[round(rng.uniform(0.25, 0.75) * len(active))]))
    starts.sort()
    levels_db, treble_db = (rng.normal(0, sd, len(starts)) for sd in (_LEVEL_SD_DB, _TREBLE_SD_DB))
    lengths = np.diff([0, *starts[1:], length])
    gains, treble_gains = (
        ndimage.uniform_filter1d(np.repeat(10 ** (db / 20), lengths).astype(np.float32), 800)
        for db in (levels_db - levels_db.mean(), treble_db)
    )
    high_pass = design_band_pass(draw_log_uniform(rng, 700, 3000), 20_000, 2)
    samples = track.samples + (treble_gains - 1) * apply_filter(track.samples, *high_pass)
    return SpeechTrack(gains * samples, track.is_active, starts)


class TalkerSampler:
    """Draws speech tracks from a corpus. Sentences stand in for any kind that it lacks."""

    def __init__(self, corpus: Corpus) -> None:
        sentences = GroupSampler(corpus.select("speech"))
        self._samplers = {"fluent": sentences, "paused": sentences}
        for kind in "word", "singing":
            clips = corpus.select(kind)
            self._samplers[kind] = GroupSampler(clips) if clips else sentences

    def draw_turns(
        self, rng: Rng, length: int, *, stops_early: bool = False, is_unusual: bool = False
    ) -> SpeechTrack:
        """Draw one or more talkers in turn, who may start late and stop early."""
        samples, is_active = np.zeros(length, np.float32), np.zeros(length, bool)
        starts_late = rng.random() < (0.6 if stops_early else 0.33)
        first = draw_sample_index(rng, 0, draw_choice(rng, [1, 1, 3, 7])) if starts_late else 0
        last = draw_sample_index(rng, 3, 10) if stops_early or rng.random() < 0.14 else length
        starts = [min(first, last - 2 * SAMPLE_RATE_HZ)]
        while rng.random() < 0.35 and (remaining_s := (last - starts[-1]) / SAMPLE_RATE_HZ) > 4:
            starts.append(starts[-1] + draw_sample_index(rng, 2, remaining_s - 1.5))
        weights = _UNUSUAL_STYLE_WEIGHTS if is_unusual else _STYLE_WEIGHTS
        for start, end in pairwise([*starts, last]):
            turn = self._draw_turn(rng, end - start, draw_weighted(rng, weights), is_unusual)
            samples[start:end], is_active[start:end] = _insert_pauses(rng, *turn)
        track = SpeechTrack(samples, is_active, starts)
        return vary_distance(rng, track) if rng.random() < _LEVEL_CHANGE_PROBABILITY else track

    def draw_monologue(self, rng: Rng, length: int) -> SpeechTrack:
        """Draw one talker who reads sentences throughout."""
        style = "fluent" if rng.random() < 0.55 else "paused"
        return SpeechTrack(*self._draw_turn(rng, length, style, False), [0])

    def join_clips(self, rng: Rng, length: int, style: str = "fluent") -> np.ndarray:
        """Concatenate one talker's clips in random order, to at least `length` samples."""
        group = self._samplers[style].draw_group(rng)
        gap_s = rng.triangular(0.05, 0.25, 0.8) * (style == "word" or rng.random() < 0.4)
        is_trimmed = style == "fluent" or (style == "word" and rng.random() < 0.5)
        indices, total = cycle(rng.permutation(len(group))), 0
        parts: list[np.ndarray] = []
        while total < length:
            clip = group[next(indices)]
            count = min(clip.sample_count, max(2 * length, 6 * SAMPLE_RATE_HZ))
            samples = clip.read(int(rng.integers(clip.sample_count - count + 1)), count)
            parts.append(remove_pauses(samples) if is_trimmed and samples.any() else samples)
            if style != "fluent":
                parts[-1] = np.pad(parts[-1], (0, draw_sample_index(rng, gap_s / 1.3, 1.3 * gap_s)))
            total += len(parts[-1])
        return np.concatenate(parts)

    def _draw_turn(
        self, rng: Rng, length: int, style: str, has_lead_in: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one talker's samples and activity. The talker starts within a second."""
        if style == "singing" and rng.random() < 0.4:  # recorded singing is scarce: sustain vowels
            voice = change_tempo(self.join_clips(rng, length)[:length], rng.uniform(0.35, 0.7))
        else:
            voice = self.join_clips(rng, length, style)
        voice = augment_voice(rng, voice[: 3 * length // 2])
        is_active = detect_activity(voice)
        if rng.random() < 0.035:
            voice = synthesize_whisper(rng, voice)
        voice = voice / np.float32(compute_rms(voice[dilate_activity(is_active, 0.1)]))
        if rng.random() < 0.1:  # a noise gate, or synthetic speech: pauses are digital silence
            is_open = dilate_activity(is_active, 0.02).astype(np.float32)
            voice = voice * ndimage.uniform_filter1d(is_open, 160)
        start = rng.choice(np.flatnonzero(is_active)) if rng.random() < 0.45 else is_active.argmax()
        if has_lead_in or rng.random() < 0.35:  # as most files begin
            start = np.maximum(0, is_active.argmax() - draw_sample_index(rng, 0, 1))
        voice, is_active = (np.resize(np.roll(x, -start), length) for x in (voice, is_active))
        return voice, is_active


def _insert_pauses(
    rng: Rng, voice: np.ndarray, is_active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Insert up to three pauses of up to 7 s, keeping the length."""
    length = len(voice)
    # At most one pause cuts into a word, as an edit does: more would be dropouts.
    for is_edit in [True] * (rng.random() < 0.06) + [False] * draw_choice(rng, [0, 0, 1, 2]):
        index = int(is_active.argmax()) + draw_sample_index(rng, 0.5, length / SAMPLE_RATE_HZ)
        if is_edit or not is_active[index:].all():
            index += 0 if is_edit else int(is_active[index:].argmin())
            size = int(draw_log_uniform(rng, 0.25, draw_choice(rng, [3, 3, 7])) * SAMPLE_RATE_HZ)
            voice, is_active = (
                np.r_[x[:index], np.zeros(size, x.dtype), x[index:]] for x in (voice, is_active)
            )
    voice, is_active = voice[:length], is_active[:length]
    # For the same reason, most turns end between words.
    pauses = np.flatnonzero(~is_active[-SAMPLE_RATE_HZ:])
    if len(pauses) and is_active[:-SAMPLE_RATE_HZ].any() and rng.random() < 0.8:
        voice[pauses[-1] - SAMPLE_RATE_HZ :] = is_active[pauses[-1] - SAMPLE_RATE_HZ :] = False
    return voice, is_active


def create_track(samples: np.ndarray) -> SpeechTrack:
    """Return the track of one talker who speaks throughout `samples`."""
    return SpeechTrack(normalize_rms(samples), detect_activity(samples), [0])
