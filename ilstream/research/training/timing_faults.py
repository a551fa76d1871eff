"""Faults that change the timing of speech, each labelled with an equivalent SNR.

The general label needs time alignment. Where listeners' scores exist, these faults follow them;
deleted and interleaved buffers take the general label of the same loss in place.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ilstream.research.augmentation.distortions import change_tempo, change_tempo_by_stft
from ilstream.research.augmentation.faults import draw_frame_mask, split_frames
from ilstream.research.augmentation.signals import (
    Rng,
    change_speed,
    draw_log_uniform,
    draw_weighted,
)
from ilstream.research.training.estoi import compute_equivalent_snr_db
from ilstream.research.training.teacher import HALF_WORDS_SNR_DB

_GIBBERISH_MARGIN_DB = -12.0
# Giroud et al. (2023) as margins, less 1 dB for the first second, which reads as clean.
_TEMPO_MARGINS_DB = (
    (1.3, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6),
    (30, 9, 4.2, 1.2, -1.2, -2.9, -4.4, -6, -9),
)
# By octaves of resampling, in either direction. No listeners' data sets these.
_RESAMPLING_MARGINS_DB = ((0.5, 0.75, 1, 1.6, 2.6), (30, 5, 0, -7, _GIBBERISH_MARGIN_DB))
# Saberi and Perrott (1999), and Ueda et al. (2017): half the words are lost near 70 ms.
_REVERSAL_MARGINS_DB = ((0.02, 0.04, 0.07, 0.1, 0.2), (10, 6, 0, -5, _GIBBERISH_MARGIN_DB))
# A listener follows at most one of two interleaved utterances, and hears that one at half speed.
_INTERLEAVING_MARGIN_DB = -2.5
_PHONEME_S = 0.1

DrawSpeech = Callable[[float], np.ndarray]  # at least this multiple of the scene's length


class RetimedSpeech(NamedTuple):
    """`samples` has at least the scene's length."""

    samples: np.ndarray
    snr_db: float
    is_dropout: bool = False


def _get_snr_db(value: float, margins_db: tuple[tuple[float, ...], tuple[float, ...]]) -> float:
    return float(np.interp(value, *margins_db)) + HALF_WORDS_SNR_DB


def _combine_snrs_db(*snrs_db: float) -> float:
    return float(-10 * np.log10(np.sum(10 ** (-np.array(snrs_db) / 10))))


def _speed_up(rng: Rng, draw_speech: DrawSpeech) -> RetimedSpeech:
    speed = rng.uniform(1.3, 5.5)
    speech = draw_speech(speed)
    is_overlap_add = rng.random() < 0.55
    fast = (
        change_tempo(speech, speed) if is_overlap_add else change_tempo_by_stft(rng, speech, speed)
    )
    return RetimedSpeech(fast, _get_snr_db(speed, _TEMPO_MARGINS_DB))


def _resample(rng: Rng, draw_speech: DrawSpeech) -> RetimedSpeech:
    """As a wrong sample rate in a header does."""
    octaves = rng.triangular(0.8, 1, 1.75)
    speed = 2 ** (octaves * rng.choice([-1, 1]))
    return RetimedSpeech(
        change_speed(draw_speech(speed), speed), _get_snr_db(octaves, _RESAMPLING_MARGINS_DB)
    )


def _reverse(rng: Rng, draw_speech: DrawSpeech) -> RetimedSpeech:
    return RetimedSpeech(draw_speech(1)[::-1], _GIBBERISH_MARGIN_DB + HALF_WORDS_SNR_DB)


def _reverse_frames(rng: Rng, draw_speech: DrawSpeech) -> RetimedSpeech:
    duration_s = draw_log_uniform(rng, 0.02, 0.25)
    frames = split_frames(draw_speech(1), duration_s)
    return RetimedSpeech(frames[:, ::-1].ravel(), _get_snr_db(duration_s, _REVERSAL_MARGINS_DB))


def _delete_frames(rng: Rng, draw_speech: DrawSpeech) -> RetimedSpeech:
    duration_s = draw_log_uniform(rng, 0.03, 0.25)
    frames = split_frames(draw_speech(4.5), duration_s)
    is_retained = draw_frame_mask(rng, len(frames))
    sample, speed = slice(len(frames) // 5), 1 / is_retained.mean()
    in_place = frames[sample] * is_retained[sample, None]
    # The general label is too lenient here: a buffer as long as a phoneme removes it unmarked.
    lost_ratio = (speed - 1) * min(duration_s / _PHONEME_S, 1)
    snr_db = _combine_snrs_db(
        compute_equivalent_snr_db(frames[sample].ravel(), in_place.ravel()),
        _get_snr_db(speed, _TEMPO_MARGINS_DB),
        -10 * np.log10(lost_ratio + 1e-6),
    )
    return RetimedSpeech(frames[is_retained].ravel(), snr_db, is_dropout=True)


def _interleave_frames(rng: Rng, draw_speech: DrawSpeech) -> RetimedSpeech:
    """Alternate the packets of two utterances, so that neither can be told from the other."""
    frames = split_frames(draw_speech(1), draw_log_uniform(rng, 0.01, 0.08))
    first, second = frames[: len(frames) // 2], frames[-(len(frames) // 2) :]
    interleaved = np.stack([first, second], axis=1).ravel()
    slowed = np.stack([first, first], axis=1).ravel()
    snr_db = compute_equivalent_snr_db(slowed, interleaved)
    limit_db = HALF_WORDS_SNR_DB + _INTERLEAVING_MARGIN_DB
    return RetimedSpeech(interleaved, _combine_snrs_db(snr_db, limit_db), is_dropout=True)


_WEIGHTS = {
    _speed_up: 4,
    _resample: 6,
    _reverse: 5,
    _reverse_frames: 1.5,
    _delete_frames: 12,
    _interleave_frames: 4,
}


def draw_retimed_speech(rng: Rng, draw_speech: DrawSpeech) -> RetimedSpeech:
    """Draw speech with one timing fault."""
    return draw_weighted(rng, _WEIGHTS)(rng, draw_speech)
