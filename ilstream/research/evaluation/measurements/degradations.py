"""Speech that is interrupted, coded, filtered, garbled or reverberant, with no added noise."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
from scipy import special

from ilstream.acoustics import sti
from ilstream.research.augmentation import distortions, maskers
from ilstream.research.augmentation.codecs import CODECS, apply_codec
from ilstream.research.augmentation.filters import design_band_pass
from ilstream.research.augmentation.rooms import apply_room, generate_diffuse_room
from ilstream.research.augmentation.signals import Rng, apply_filter
from ilstream.research.evaluation.material import Material, add_noise, count_samples
from ilstream.research.evaluation.sections import (
    DECIBELS,
    Row,
    Section,
    Stimulus,
    Trials,
    create_stimulus,
)
from ilstream.research.training import room_acoustics
from ilstream.research.training.teacher import Teacher

_DIFFUSE_RT60S_S = (0.4, 1, 2, 3, 4)
_FILTER_TOLERANCE = 0.15
_PASS_BANDS_HZ = {
    **{f"Low-pass at {hz} Hz": (10, hz) for hz in (300, 500, 1000, 2000)},
    **{f"High-pass at {hz} Hz": (hz, 20_000) for hz in (2000, 4000)},
    "Band-pass from 1000 to 2000 Hz": (1000, 2000),
}


class Degradation(NamedTuple):
    """A change to clean speech, and the limits of its mean score."""

    apply: Callable[[Rng, np.ndarray], np.ndarray]
    minimum: float = -inf
    maximum: float = inf
    duration_s: float = 8  # of the clean speech


def zero_segments(rng: Rng, speech: np.ndarray, share: float, segment_s: float) -> np.ndarray:
    """Set a random `share` of the segments of `segment_s` to zero."""
    segment_indices = np.arange(len(speech)) // count_samples(segment_s)
    segment_count = segment_indices[-1] + 1
    return speech * (rng.permutation(segment_count) >= share * segment_count)[segment_indices]


def _apply_vocoder(band_count: int, rng: Rng, speech: np.ndarray) -> np.ndarray:
    return distortions.apply_vocoder(rng, speech, band_count)


DEGRADATIONS = {
    "50% zeroed in segments of 500 ms": Degradation(
        partial(zero_segments, share=0.5, segment_s=0.5), 0.35, 0.65, 10
    ),
    "70% zeroed in segments of 300 ms": Degradation(
        partial(zero_segments, share=0.7, segment_s=0.3), 0.15, 0.45, 10
    ),
    "5% of 20 ms packets lost": Degradation(
        partial(zero_segments, share=0.05, segment_s=0.02), 0.95
    ),
    "Backwards": Degradation(lambda _, speech: speech[::-1], maximum=0.3),
    "Spectrum inverted under 8 kHz": Degradation(
        lambda _, speech: distortions.invert_spectrum(speech, 8000), maximum=0.3
    ),
    "Spectrum inverted under 4 kHz": Degradation(
        lambda _, speech: distortions.invert_spectrum(speech, 4000), maximum=0.3
    ),
    # Within 0.2 of Giroud et al.'s (2023) listeners, who got 0.99 and 0.30.
    "Twice as fast": Degradation(lambda _, s: distortions.change_tempo(s, 2), 0.79, duration_s=16),
    "Four times as fast": Degradation(lambda _, s: distortions.change_tempo(s, 4), 0.1, 0.5, 24),
    "Noise vocoder of 12 bands": Degradation(partial(_apply_vocoder, 12), 0.8),
    **{f"Noise vocoder of {n} bands": Degradation(partial(_apply_vocoder, n)) for n in (6, 4, 2)},
}


def build_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield `DEGRADATIONS`, codecs, filters, and rooms with the noise that has the same STI."""
    for label, degradation in DEGRADATIONS.items():
        for rng, speech in material.generate_passages(8, degradation.duration_s, seed=9):
            yield create_stimulus(label, degradation.apply(rng, speech))
    for codec in CODECS:
        for _, speech in material.generate_passages(3, 5, seed=9):
            yield create_stimulus(repr(codec), apply_codec(speech, codec))
    for label, (low_hz, high_hz) in _PASS_BANDS_HZ.items():
        for _, speech in material.generate_passages(6, 5, seed=9):
            filtered = apply_filter(speech, *design_band_pass(low_hz, high_hz, 30))
            yield create_stimulus(label, filtered, score=Teacher().score(filtered, 0 * filtered))
    for rt60_s in _DIFFUSE_RT60S_S:
        for rng, speech in material.generate_passages(6, 10, seed=9):
            room = generate_diffuse_room(rng, rt60_s, -40)
            snr_db = 30 * sti.compute_sti(room_acoustics.compute_modulation_transfer(room)) - 15
            noise = maskers.generate_matched_noise(rng, speech)
            yield create_stimulus(f"room {rt60_s}", apply_room(speech, room))
            yield create_stimulus(f"noise {rt60_s}", add_noise(speech, noise, snr_db))


def compute_rows(trials: Trials) -> Iterator[Row]:
    """Report each condition's mean score."""
    for label, (_, minimum, maximum, _) in DEGRADATIONS.items():
        yield Row(label, trials.get_scores(label).mean(), minimum=minimum, maximum=maximum)
    codec_scores = [trials.get_scores(c).mean() for c in trials.stimuli if c.startswith("Codec")]
    yield Row(f"Lowest of {len(codec_scores)} codec settings", min(codec_scores), minimum=0.95)
    for label in _PASS_BANDS_HZ:
        expected = trials.get_truth(label, "score").mean()
        yield Row(
            f"{label} (teacher {expected:.2f})",
            trials.get_scores(label).mean(),
            minimum=max(expected - _FILTER_TOLERANCE, 0),
            maximum=min(expected + _FILTER_TOLERANCE, 1),
        )
    for rt60_s in _DIFFUSE_RT60S_S:
        scores = [trials.get_scores(f"{kind} {rt60_s}").mean() for kind in ("room", "noise")]
        difference_db = -np.diff(special.logit(scores))[0] / trials.model.slope_per_db
        yield Row(f"Diffuse room of {rt60_s} s", scores[0])
        label = f"Diffuse room of {rt60_s} s: margin minus that of noise with the same STI"
        yield Row(label, difference_db, DECIBELS, -1.5, 1.5)


SECTIONS = (Section("degradations", build_stimuli, compute_rows, uses_teacher=True),)
