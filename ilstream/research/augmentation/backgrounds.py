"""The noise of a scene: recorded and synthetic sounds that start and stop."""

from typing import NamedTuple

import numpy as np

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation import maskers, rooms, synthetic_sounds
from ilstream.research.augmentation.activity import dilate_activity
from ilstream.research.augmentation.filters import design_band_pass, draw_equalizer
from ilstream.research.augmentation.sampling import GroupSampler
from ilstream.research.augmentation.signals import (
    Rng,
    apply_filter,
    change_speed,
    compute_rms,
    db_to_gain,
    draw_choice,
    draw_excerpt,
    draw_log_uniform,
    draw_sample_index,
    draw_weighted,
    normalize_rms,
)
from ilstream.research.augmentation.talkers import SpeechTrack, TalkerSampler
from ilstream.research.data.corpus import Corpus

# The weight of each kind of noise: with a talker, and without one.
_KIND_WEIGHTS = {
    "noise": (24, 24),
    "event": (11, 36),
    "music": (15, 16),
    "song": (1, 0),
    "babble": (9, 8),
    "mixed talkers": (25, 16),
    "steady": (24, 4),
    "modulated": (19, 4),
    "ambience": (6, 20),
    "texture": (4, 3),
    "synthetic music": (3, 4),
    "calls": (2, 7),
    "impacts": (3, 4),
    "rumble": (3, 1),
    "buzz": (5, 2),
    "tones": (1.5, 2),
}
_RECORDED_KINDS = ("noise", "event", "music", "song", "babble")
_BABBLE_KINDS = ("babble", "mixed talkers")
_GENERATORS = {
    "texture": synthetic_sounds.generate_texture,
    "synthetic music": synthetic_sounds.generate_music,
    "calls": synthetic_sounds.generate_calls,
    "impacts": synthetic_sounds.generate_impacts,
    "rumble": synthetic_sounds.generate_rumble,
    "buzz": synthetic_sounds.generate_buzz,
    "tones": synthetic_sounds.generate_tones,
}
_SURVEY_WEIGHTS = {"noise": 38, "steady": 36, "mixed talkers": 12, "babble": 4, "music": 6}
_FOREGROUND_WEIGHTS = {"event": 60, "noise": 12, "calls": 20, "music": 4, "impacts": 4}
_BED_WEIGHTS = {"noise": 40, "steady": 45, "texture": 15}
_SNR_RANGES_DB = ((-10, 8), (-26, -8), (4, 32))
_SNR_SHARES = (0.6, 0.11, 0.29)
_ROOM_SNR_SHARES = (0.42, 0.04, 0.54)  # a room uses up much of the margin by itself
# Kinds that mask less than their power suggests are drawn this much louder.
_LEVEL_OFFSETS_DB = {"buzz": 7, "tones": 8, "rumble": 5, "event": 3, "impacts": 3}
_BABBLE_TALKER_COUNT, _BABBLE_TALKER_SAMPLES = 120, 9 * SAMPLE_RATE_HZ


class Background(NamedTuple):
    """Noise, scaled against a talker at an RMS of 1."""

    samples: np.ndarray
    changes: list[int]  # where a noise starts or stops
    has_babble: bool = False


class BackgroundSampler:
    """Draws backgrounds from a corpus. `rng` selects the talkers of this instance's babble."""

    def __init__(self, rng: Rng, corpus: Corpus, talkers: TalkerSampler) -> None:
        noise = corpus.select("noise")
        self._recordings = {
            kind: GroupSampler(corpus.select(kind) or noise) for kind in _RECORDED_KINDS
        }
        self._rooms = corpus.select("room")
        self._voices = [
            talkers.join_clips(rng, _BABBLE_TALKER_SAMPLES) for _ in range(_BABBLE_TALKER_COUNT)
        ]
        self._speech_spectrum = maskers.compute_long_term_spectrum(self._voices[:24])

    def draw(self, rng: Rng, track: SpeechTrack, room: np.ndarray | None, count: int) -> Background:
        """Draw the sum of `count` noises, each of which may start and stop."""
        length = len(track.samples)
        total, changes = np.zeros(length, np.float32), []
        kinds = [_draw_kind(rng, has_talker=bool(track.turn_starts)) for _ in range(count)]
        for kind in kinds:
            noise = self._generate(rng, kind, track)
            if room is not None and rng.random() < 0.5:
                noise = normalize_rms(rooms.apply_room(noise, room))
            elif rng.random() < (0.3 if kind == "mixed talkers" else 0.08):
                noise = self._reverberate(rng, noise)
            shares = _SNR_SHARES if room is None else _ROOM_SNR_SHARES
            snr_db = rng.uniform(*_SNR_RANGES_DB[rng.choice(3, p=shares)])
            noise = noise * db_to_gain(_LEVEL_OFFSETS_DB.get(kind, 0) - snr_db)
            if rng.random() < 0.33:
                start = draw_sample_index(rng, 0.5, 9) if rng.random() < 0.85 else 0
                stop = min(start + draw_sample_index(rng, 1, 12), length)
                off_gain = db_to_gain(-rng.uniform(6, 25)) * (rng.random() < 0.2)
                noise[:start] *= off_gain
                noise[stop:] *= off_gain
                changes += [start, stop]
            total += noise
        return Background(total, changes, any(kind in _BABBLE_KINDS for kind in kinds))

    def draw_constant(self, rng: Rng, track: SpeechTrack, room: np.ndarray | None) -> Background:
        """Draw a room's own noise, which lasts throughout, at -7 to 34 dB SNR."""
        kind = draw_weighted(rng, _SURVEY_WEIGHTS)
        noise = self._generate(rng, kind, track)
        if room is not None and rng.random() < 0.3:
            noise = normalize_rms(rooms.apply_room(noise, room))
        return Background(noise * db_to_gain(-rng.uniform(-7, 34)), [], kind in _BABBLE_KINDS)

    def draw_interlude(self, rng: Rng, track: SpeechTrack) -> Background:
        """Draw a sound that fills the time before, after and in the long pauses of the speech."""
        kind = "mixed talkers" if rng.random() < 0.22 else _draw_kind(rng, has_talker=False)
        is_speech = ~dilate_activity(~dilate_activity(track.is_active, 0.9), 0.9)
        is_speech = dilate_activity(is_speech, draw_choice(rng, [0, 0, rng.uniform(0, 0.8)]))
        level_db = rng.uniform(-12, 8) if rng.random() < 0.65 else rng.uniform(-32, -12)
        noise = self._generate(rng, kind, track) * ~is_speech * db_to_gain(level_db)
        return Background(noise, (np.flatnonzero(np.diff(is_speech)) + 1).tolist())

    def draw_events(self, rng: Rng, length: int) -> np.ndarray:
        """Draw excerpts of recorded events, of one recording or of several, with gaps between."""
        track, sampler = np.zeros(length, np.float32), self._recordings["event"]
        group, mean_gap_s = sampler.draw_group(rng), draw_log_uniform(rng, 0.03, 2)
        start = draw_sample_index(rng, 0, draw_choice(rng, [0, 0.5]))
        switch_probability = draw_choice(rng, [0, 0.3, 1])
        while start < length:
            clip = draw_choice(rng, group)
            count = min(clip.sample_count, draw_sample_index(rng, 0.7, 6))
            event = clip.read(int(rng.integers(clip.sample_count - count + 1)), count)
            synthetic_sounds.mix_into(track, start, event * db_to_gain(rng.uniform(-8, 0)))
            start += count + int(rng.exponential(mean_gap_s) * SAMPLE_RATE_HZ)
            if rng.random() < switch_probability:
                group = sampler.draw_group(rng)
        return normalize_rms(track)

    def _reverberate(self, rng: Rng, noise: np.ndarray) -> np.ndarray:
        """Convolve circularly, so that the result does not start with the room's build-up."""
        extended = np.r_[noise[-SAMPLE_RATE_HZ:], noise]
        room = rooms.draw_room(rng, self._rooms)
        return normalize_rms(rooms.apply_room(extended, room)[SAMPLE_RATE_HZ:])

    def _generate(self, rng: Rng, kind: str, track: SpeechTrack) -> np.ndarray:
        """Return a noise of this `kind` at an RMS of 1, as long as `track`."""
        length = len(track.samples)
        if kind in _RECORDED_KINDS:
            return self._draw_recording(rng, kind, length)
        if kind == "mixed talkers":
            count = int(draw_log_uniform(rng, 5, 14 if rng.random() < 0.5 else 100))
            speed = draw_log_uniform(rng, 0.8, 1.15) if rng.random() < 0.4 else 1
            voices = maskers.generate_babble(rng, int(length * (speed + 0.02)), self._voices, count)
            return normalize_rms(change_speed(voices, speed)[:length])
        if kind == "ambience":  # without these, any faint event in steady noise passes for a talker
            events = self._generate(rng, draw_weighted(rng, _FOREGROUND_WEIGHTS), track)
            if rng.random() < 0.5:
                events = self._reverberate(rng, events)
            bed = self._generate(rng, draw_weighted(rng, _BED_WEIGHTS), track)
            return normalize_rms(bed + events * db_to_gain(rng.uniform(-12, 10)))
        if kind == "steady":
            return self._generate_steady(rng, track)
        if kind == "modulated":
            return self._modulate(rng, self._generate_steady(rng, track))
        return _GENERATORS[kind](rng, length)

    def _draw_recording(self, rng: Rng, kind: str, length: int) -> np.ndarray:
        low, high = (0.8, 1.2) if kind in ("babble", "song") else (0.45, 2)
        speed = np.exp(rng.triangular(*np.log([low, 1, high]))) if rng.random() < 0.6 else 1
        count = int(length * (speed + 0.02))
        if kind == "event":
            sound = self.draw_events(rng, count)
        else:
            clip = draw_choice(rng, self._recordings[kind].draw_group(rng))
            read_count = min(count, clip.sample_count)
            sound = clip.read(int(rng.integers(clip.sample_count - read_count + 1)), read_count)
            sound = draw_excerpt(rng, sound, count)
        sound = change_speed(sound, speed)[:length][:: -1 if rng.random() < 0.06 else 1]
        if rng.random() < 0.5:
            sound = apply_filter(sound, *draw_equalizer(rng, 5))
        return normalize_rms(sound)

    def _generate_steady(self, rng: Rng, track: SpeechTrack) -> np.ndarray:
        choice, length = rng.random(), len(track.samples)
        if choice < 0.25:
            voice = track.samples if track.turn_starts else draw_choice(rng, self._voices)
            return maskers.generate_matched_noise(rng, np.resize(voice, length))
        if choice < 0.5:
            return maskers.generate_shaped_noise(rng, length, *self._speech_spectrum)
        if choice < 0.61:
            return maskers.generate_white_noise(rng, length)
        if choice < 0.75:
            return maskers.generate_pink_noise(rng, length)
        return synthetic_sounds.generate_coloured_noise(rng, length)

    def _modulate(self, rng: Rng, noise: np.ndarray) -> np.ndarray:
        choice = rng.random()
        if choice < 0.27:
            return maskers.modulate_by_speech(rng, noise, self._voices)
        if choice < 0.33:  # one envelope below 1 kHz, and another above
            bass = apply_filter(noise, *design_band_pass(1, 1000))
            low, high = (
                maskers.modulate_by_speech(rng, part, self._voices) * np.float32(compute_rms(part))
                for part in (bass, noise - bass)
            )
            return normalize_rms(low + high)
        if choice < 0.92:  # most often at the syllable rate, where gaps are hardest to judge
            rate_hz = np.exp(rng.triangular(*np.log([1.2, 4.5, 45])))
            return maskers.modulate_periodically(rng, noise, rate_hz, is_square=rng.random() < 0.5)
        return synthetic_sounds.modulate_randomly(rng, noise)


def _draw_kind(rng: Rng, *, has_talker: bool) -> str:
    return draw_weighted(rng, {kind: pair[not has_talker] for kind, pair in _KIND_WEIGHTS.items()})
