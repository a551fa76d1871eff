"""Adds loudness and audio excerpts to a result."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ilstream.acoustics.loudness import MIN_SAMPLE_RATE_HZ, compute_lufs
from ilstream.audio.random_access import read_span
from ilstream.audio.reader import Audio
from ilstream.pipeline.readings import HOP_S, Reading
from ilstream.reports.stretches import worst_stretches
from ilstream.results.attributes.mix import Excerpt
from ilstream.results.result import Result
from ilstream.results.smoothing import compute_moving_mean
from ilstream.results.stretches import Stretch

if TYPE_CHECKING:
    from ilstream.audio.stems import SeparatedMix

_MIN_CLEAN_SNR_DB = 10.0  # the background then adds at most 0.4 LU to the dialogue
_MIN_CLEAN_SHARE = 0.5  # of the speech, for a dialogue loudness without a stem
_MAX_EXCERPT_S, _EXCERPT_MARGIN_S = 10.0, 1.0
_EXCERPT_RATE_HZ = 32_000

ReadingListener = Callable[[list[Reading]], object]


@dataclass(frozen=True, eq=False)
class MixOptions:
    """The arguments of `analyze` that have these names."""

    dialogue: Any = None
    loudness: bool = False
    excerpts: bool = False


NO_MIX_OPTIONS = MixOptions()


def add_loudness(result: Result, powers: np.ndarray) -> Result:
    """Return `result` with the loudness that `LoudnessMeter`'s `powers` give without a stem."""
    if result.sample_rate < MIN_SAMPLE_RATE_HZ:
        return result
    has_snr = result.is_scored & np.isfinite(result.block_snr_db)
    is_clean = has_snr & (result.block_snr_db >= _MIN_CLEAN_SNR_DB)
    dialogue_lufs = None
    if is_clean.sum() > _MIN_CLEAN_SHARE * has_snr.sum():
        steps = (result.time_s[is_clean & result.is_speaking] / HOP_S).astype(int) - 1
        # Include the steps beside each word, as the 400 ms gating blocks of a stem would.
        steps = np.unique((steps[:, None] + (-1, 0, 1)).clip(0, len(powers) - 1))
        dialogue_lufs = compute_lufs(powers[steps])
    return replace(result, programme_lufs=compute_lufs(powers), dialogue_lufs=dialogue_lufs)


def add_excerpts(result: Result, audio: Audio, separated: SeparatedMix | None = None) -> Result:
    """Return `result` with the audio of its worst stretches, remixed too if there is a stem."""
    excerpts = []
    for stretch in worst_stretches(result):
        start_s, end_s = _select_excerpt(result, stretch)
        span = round(start_s * audio.sample_rate), round((end_s - start_s) * audio.sample_rate)
        original, remixed = _encode_mp3(read_span(audio, *span), audio.sample_rate), None
        if separated and stretch.noise_reduction_db:
            samples = separated.read_parts(*span).remix(stretch.noise_reduction_db)
            remixed = _encode_mp3(samples, audio.sample_rate)
        excerpts.append(Excerpt(stretch.start_s, original, remixed))
    return replace(result, excerpts=tuple(excerpts))


def _select_excerpt(result: Result, stretch: Stretch) -> tuple[float, float]:
    """Return the stretch, or the worst part of a long one, with a margin on each side."""
    start_s, end_s = stretch.start_s, stretch.end_s
    if end_s - start_s > _MAX_EXCERPT_S:
        first, last = result.time_s.searchsorted((start_s, end_s))
        il = np.nan_to_num(result.il[first:last], nan=1)
        worst = first + compute_moving_mean(il, round(_MAX_EXCERPT_S / HOP_S)).argmin()
        start_s = min(
            max(result.time_s[worst] - _MAX_EXCERPT_S / 2, start_s), end_s - _MAX_EXCERPT_S
        )
        end_s = start_s + _MAX_EXCERPT_S
    return max(start_s - _EXCERPT_MARGIN_S, 0), min(end_s + _EXCERPT_MARGIN_S, result.duration_s)


def _encode_mp3(samples: np.ndarray, sample_rate: int) -> bytes:
    """Encode [frames, channels] as MP3, which every browser plays."""
    import soundfile
    import soxr

    if samples.shape[1] > 2:
        samples = samples.mean(axis=1)
    samples = soxr.resample(samples, sample_rate, _EXCERPT_RATE_HZ)
    buffer = io.BytesIO()
    soundfile.write(buffer, samples / max(abs(samples).max(), 1), _EXCERPT_RATE_HZ, format="MP3")
    return buffer.getvalue()
