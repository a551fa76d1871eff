"""Excerpts of real meetings and calls, whose timings label "talker" and "speaking"."""

import numpy as np

from ilstream.hearing.cochlea import FRAME_SAMPLES, SAMPLE_RATE_HZ
from ilstream.research.augmentation.filters import draw_microphone
from ilstream.research.augmentation.signals import (
    Rng,
    apply_filter,
    change_speed,
    db_to_gain,
    normalize_rms,
)
from ilstream.research.augmentation.synthetic_sounds import generate_coloured_noise, generate_rumble
from ilstream.research.data.corpus import Clip
from ilstream.research.training.labels import Labels, count_frames_since, create_labels
from ilstream.research.training.scene import SCENE_FRAMES, SCENE_SAMPLES


def draw_conversation_excerpt(rng: Rng, clip: Clip) -> tuple[np.ndarray, Labels]:
    """Return an augmented excerpt, unlabelled near the timings' edges, which are imprecise."""
    speed = rng.integers(33, 49) / 40
    count = int(speed * SCENE_SAMPLES) + 16
    indices = (rng.integers(clip.sample_count) + np.arange(count)) % clip.sample_count
    mixture = change_speed(clip.samples[indices], speed)[:SCENE_SAMPLES]
    mixture = normalize_rms(apply_filter(mixture, *draw_microphone(rng)))
    if rng.random() < 0.3:
        mixture += generate_coloured_noise(rng, SCENE_SAMPLES) * db_to_gain(rng.uniform(-50, -20))
    if rng.random() < 0.2:
        mixture += generate_rumble(rng, SCENE_SAMPLES) * db_to_gain(rng.uniform(-35, -5))
    time_s = indices[(np.arange(SCENE_FRAMES) * FRAME_SAMPLES * speed).astype(int)] / SAMPLE_RATE_HZ
    is_speech = np.zeros(SCENE_FRAMES, bool)
    for start_s, end_s, *_ in clip.annotations["segments"]:
        is_speech |= (start_s <= time_s) & (time_s < end_s)
    labels = create_labels()
    labels["talker"][count_frames_since(~is_speech).clip(max=np.arange(SCENE_FRAMES)) > 60] = 1
    labels["talker"][count_frames_since(is_speech) > 200] = 0
    labels["speaking"][count_frames_since(is_speech) > 80] = 0
    return mixture, labels
