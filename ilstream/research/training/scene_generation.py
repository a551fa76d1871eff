"""Draws the acoustics of random scenes: talkers, a room and noise."""

from collections.abc import Mapping
from math import ceil

import numpy as np
from scipy import signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation import rooms
from ilstream.research.augmentation.activity import dilate_activity
from ilstream.research.augmentation.backgrounds import BackgroundSampler
from ilstream.research.augmentation.signals import (
    Rng,
    compute_rms,
    db_to_gain,
    draw_sample_index,
    draw_weighted,
)
from ilstream.research.augmentation.suppressors import Suppressor
from ilstream.research.augmentation.talkers import SpeechTrack, TalkerSampler, create_track
from ilstream.research.data.corpus import Corpus
from ilstream.research.training.estoi import compute_equivalent_snr_db
from ilstream.research.training.scene import SCENE_SAMPLES, Fault, Scene
from ilstream.research.training.signal_path import apply_signal_path, normalize_speech_level
from ilstream.research.training.themes import THEMES, Theme
from ilstream.research.training.timing_faults import draw_retimed_speech


class SceneGenerator:
    """Draws scenes from a corpus. `rng` selects the talkers of this instance's babble."""

    def __init__(self, rng: Rng, corpus: Corpus, suppressors: Mapping[str, Suppressor]) -> None:
        self._talkers = TalkerSampler(corpus)
        self._backgrounds = BackgroundSampler(rng, corpus, self._talkers)
        self._rooms, self._suppressors = corpus.select("room"), suppressors

    def draw(self, rng: Rng, theme_name: str | None = None) -> list[Scene]:
        """Draw one scene or, if a slow suppressor made it, several variants of one."""
        name = theme_name or draw_weighted(rng, {n: theme.weight for n, theme in THEMES.items()})
        theme = THEMES[name]
        source, fault = self._draw_source(rng, name)
        scene = Scene(source, source.samples, np.zeros(SCENE_SAMPLES, np.float32), fault=fault)
        self._add_room(rng, name, theme, scene)
        self._add_noise(rng, name, theme, scene)
        if name == "overlap":
            self._add_interferer(rng, scene)
        return apply_signal_path(rng, name, scene, self._suppressors)

    def _draw_source(self, rng: Rng, name: str) -> tuple[SpeechTrack, Fault | None]:
        if not THEMES[name].has_talker:
            silence = np.zeros(SCENE_SAMPLES, np.float32)
            return SpeechTrack(silence, silence > 0, []), None
        if name == "timing fault":
            samples, snr_db, is_dropout = draw_retimed_speech(
                rng, lambda share: self._draw_reading(rng, ceil(1.05 * share * SCENE_SAMPLES))
            )
            return create_track(np.resize(samples, SCENE_SAMPLES)), Fault(snr_db, is_dropout)
        if name in ("survey", "overlap", "buffer fault"):
            return self._talkers.draw_monologue(rng, SCENE_SAMPLES), None
        track = self._talkers.draw_turns(
            rng, SCENE_SAMPLES, stops_early=name == "interlude", is_unusual=name == "voices"
        )
        return track, None

    def _draw_reading(self, rng: Rng, length: int) -> np.ndarray:
        """Return sentences without voice augmentation, whose rate and pitch a label can rely on."""
        style = "fluent" if rng.random() < 0.65 else "paused"
        return self._talkers.join_clips(rng, length, style)[:length]

    def _add_room(self, rng: Rng, name: str, theme: Theme, scene: Scene) -> None:
        source = scene.source
        if rng.random() < theme.room_probability:
            scene.room = rooms.draw_room(rng, self._rooms)
        if name == "echo":
            taps = rooms.add_echoes(rng, None)
            echoed = rooms.apply_room(source.samples, taps)
            scene.echo_snr_db = compute_equivalent_snr_db(source.samples, echoed)
            scene.room = taps if scene.room is None else signal.fftconvolve(taps, scene.room)
        if scene.room is None:
            return
        scene.speech = normalize_speech_level(rooms.apply_room(source.samples, scene.room), source)
        if name in ("room", "echo") and len(source.turn_starts) == 1 and rng.random() < 0.4:
            first_s, last_s = np.flatnonzero(source.is_active)[[0, -1]] / SAMPLE_RATE_HZ
            duration_s = last_s - first_s
            cut = draw_sample_index(rng, first_s + 0.25 * duration_s, first_s + 0.6 * duration_s)
            dry = slice(source.turn_starts[0], cut) if rng.random() < 0.65 else slice(cut, None)
            scene.speech[dry], scene.dry_turn_start = source.samples[dry], dry.start
            scene.source = source._replace(turn_starts=[*source.turn_starts, cut])

    def _add_noise(self, rng: Rng, name: str, theme: Theme, scene: Scene) -> None:
        track = scene.source._replace(samples=scene.speech)
        if name == "survey":
            background = self._backgrounds.draw_constant(rng, track, scene.room)
        else:
            count = rng.choice(3, p=theme.noise_count_probabilities)
            background = self._backgrounds.draw(rng, track, scene.room, count)
        scene.noise, scene.noise_changes, scene.has_babble = background
        if name == "interlude":
            sound, changes, _ = self._backgrounds.draw_interlude(rng, track)
            scene.noise, scene.noise_changes = scene.noise + sound, scene.noise_changes + changes
        if name == "events":
            scene.noise = self._backgrounds.draw_events(rng, SCENE_SAMPLES)
            if scene.room is not None:
                scene.noise = rooms.apply_room(scene.noise, scene.room)

    def _add_interferer(self, rng: Rng, scene: Scene) -> None:
        """Add one to three other talkers, or another passage of the same talker."""
        if rng.random() < 0.2:
            shift = draw_sample_index(rng, 3, 9)
            tracks = [create_track(np.roll(scene.source.samples, shift))]
        else:
            count = rng.choice([1, 2, 3], p=[0.82, 0.12, 0.06])
            tracks = [self._talkers.draw_monologue(rng, SCENE_SAMPLES) for _ in range(count)]
        voices = np.sum([track.samples for track in tracks], axis=0)
        is_active = np.any([track.is_active for track in tracks], axis=0)
        if scene.room is not None:
            voices = rooms.apply_room(voices, scene.room)
        snr_db = rng.uniform(-0.5, 4.5) if rng.random() < 0.62 else rng.uniform(4.5, 26)
        voices *= db_to_gain(-snr_db) / compute_rms(voices[dilate_activity(is_active, 0.1)])
        if rng.random() < 0.35:
            start = draw_sample_index(rng, 0.5, 7) if rng.random() < 0.8 else 0
            stop = min(start + draw_sample_index(rng, 2, 12), SCENE_SAMPLES)
            voices[:start] = voices[stop:] = is_active[:start] = is_active[stop:] = False
            scene.noise_changes = [*scene.noise_changes, start, stop]
        scene.noise, scene.interferer = scene.noise + voices, SpeechTrack(voices, is_active, [0])
