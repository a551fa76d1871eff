"""Scores a mix with its dialogue stem as the ground truth for speech activity.

The mix and the stem are metered, and the background where it is the louder. A block counts only
while the stem has a talker. Each poor stretch is then remixed with less background.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ilstream.acoustics.loudness import MIN_SAMPLE_RATE_HZ, LoudnessMeter, compute_lufs
from ilstream.audio.arrays import is_samples
from ilstream.audio.files import open_audio_or_pair
from ilstream.audio.random_access import make_seekable
from ilstream.audio.reader import Audio
from ilstream.audio.stems import MixParts, SeparatedMix
from ilstream.errors import InputError
from ilstream.meter import Meter
from ilstream.offline import remixes
from ilstream.offline.interrupts import interrupt_guard
from ilstream.offline.mix import MixOptions, ReadingListener, add_excerpts
from ilstream.offline.remixes import compute_rows, convert_blocks_to_frames, measure_remixes
from ilstream.offline.stem_truth import StemTruth, find_dialogue, relabel_rows
from ilstream.pipeline.onsets import OnsetDetector
from ilstream.pipeline.options import Options
from ilstream.pipeline.rows import SPEECH, ScoredBlocks
from ilstream.results.accumulator import create_result
from ilstream.results.result import Result
from ilstream.results.smoothing import compute_moving_mean
from ilstream.results.stretches import DIALOGUE_POWER_COLUMN
from ilstream.results.what_if import REMIX_COLUMN


class DialogueParameters(NamedTuple):
    """How the mix and its parts are read and compared."""

    chunk_s: int = 10
    snr_block_count: int = 15
    muted_power_ratio: float = 1e-4  # of the stem's usual gain in the mix


PARAMETERS = DialogueParameters()


def analyze_with_stem(
    audio: Audio, options: Options, mix_options: MixOptions, on_readings: ReadingListener | None
) -> Result:
    """Return the result of the mix `audio`, with loudness and measured noise reductions."""
    if options.stipa:
        raise InputError("a test signal has no dialogue stem: use --stipa or --dialogue, not both")
    source = mix_options.dialogue
    with (
        interrupt_guard.interruptible(),
        open_audio_or_pair(source, audio.sample_rate if is_samples(source) else None) as stem,
    ):
        separated = SeparatedMix(make_seekable(audio), make_seekable(stem))
        result = _score_mix(separated, options, on_readings)
        return add_excerpts(result, separated.mix, separated) if mix_options.excerpts else result


def _score_mix(
    separated: SeparatedMix, options: Options, on_readings: ReadingListener | None
) -> Result:
    audio, rate = separated.mix, separated.mix.sample_rate
    stem_options = Options(
        model=options.model, listener=options.listener, full_scale_db_spl=options.full_scale_db_spl
    )
    mix_meter, stem_meter = Meter(rate, options), Meter(rate, stem_options)
    loudness_meters = [LoudnessMeter(rate, audio.channels) for _ in range(3)]
    mix_batches, stem_batches = [], []
    for start, (mix, stem, dialogue, background) in _read_chunks(
        separated, 0, separated.frame_count
    ):
        mix_batches.append(compute_rows(mix_meter, mix))
        stem_batches.append(compute_rows(stem_meter, stem))
        for loudness, samples in zip(loudness_meters, (mix, dialogue, background), strict=True):
            loudness.add(samples, start)
    mix_rows, stem_rows = np.concatenate(mix_batches), np.concatenate(stem_batches)
    if not stem_rows["is_speaking"].any():
        raise InputError("the dialogue stem is in the mix, but no speech is detected in it")
    powers = [loudness.get_powers() for loudness in loudness_meters]
    dialogue_power, background_power = (each[: len(mix_rows)] for each in powers[1:])
    is_word = stem_rows["is_speaking"] > 0
    snr_db = _compute_snr_db(dialogue_power * is_word, background_power * is_word)
    gains = dialogue_power / 10 ** (stem_rows["level_dbfs"] / 10)
    # The mix's meter follows the louder voice, so a quieter one needs no correction.
    has_voice = _detect_background_voice(separated, stem_options, is_word & (snr_db < 0))
    truth = StemTruth(
        stem_rows,
        find_dialogue(stem_rows),
        gains < PARAMETERS.muted_power_ratio * np.median(gains[is_word]),
        np.where(has_voice, snr_db, np.inf),
    )

    metadata = mix_meter.get_result_metadata(audio.channels)
    rows = relabel_rows(mix_rows, truth, metadata["slope_per_db"])
    OnsetDetector().process(rows, metadata["threshold"])
    channel_il: list[np.ndarray | None] = [None] * audio.channels
    if options.binaural:
        channel_il = [np.minimum(rows[name], rows["il"]) for name in ("left_il", "right_il")]
    blocks = ScoredBlocks(rows, None, options.listener.name, channel_il)
    if on_readings:
        on_readings(blocks.to_readings())
    result = create_result(
        blocks.to_columns(),
        file=audio.name,
        duration_s=separated.frame_count / rate,
        dialogue_offset_s=separated.offset_s,
        **separated.mix_metadata,
        **metadata,
    )
    if rate >= MIN_SAMPLE_RATE_HZ:
        result = replace(
            result,
            programme_lufs=compute_lufs(powers[0]),
            dialogue_lufs=compute_lufs(powers[1]),
            background_lufs=compute_lufs(background_power[is_word]),
        )
    remix_db = measure_remixes(separated, options, truth, result)
    extra_columns = {REMIX_COLUMN: remix_db, DIALOGUE_POWER_COLUMN: dialogue_power}
    return replace(result, arrays=result.arrays | extra_columns)


def _detect_background_voice(
    separated: SeparatedMix, options: Options, is_needed: np.ndarray
) -> np.ndarray:
    """Return where the background has a talker. It is metered only around the needed blocks."""
    rate, lead_in_count = separated.mix.sample_rate, remixes.PARAMETERS.lead_in_count
    has_voice, indices = np.zeros(len(is_needed), bool), np.flatnonzero(is_needed)
    for run in filter(len, np.split(indices, 1 + np.flatnonzero(np.diff(indices) > lead_in_count))):
        first, end, meter = max(run[0] - lead_in_count, 0), run[-1] + 1, Meter(rate, options)
        chunks = _read_chunks(separated, *convert_blocks_to_frames(first, end, rate))
        rows = np.concatenate([compute_rows(meter, parts.background) for _, parts in chunks])
        has_voice[run] = rows["state"][run - first] == SPEECH
    return has_voice


def _read_chunks(
    separated: SeparatedMix, first_frame: int, frame_count: int
) -> Iterator[tuple[int, MixParts]]:
    """Yield each chunk's first frame and its parts."""
    end_frame, step = first_frame + frame_count, PARAMETERS.chunk_s * separated.mix.sample_rate
    for start in range(first_frame, end_frame, step):
        yield start, separated.read_parts(start, min(step, end_frame - start))


def _compute_snr_db(dialogue_power: np.ndarray, background_power: np.ndarray) -> np.ndarray:
    dialogue, background = (
        compute_moving_mean(power, PARAMETERS.snr_block_count).clip(1e-20)
        for power in (dialogue_power, background_power)
    )
    return 10 * np.log10(dialogue / background)
