"""Scoring a whole recording: the meter, fed from a file in blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ilstream.acoustics.loudness import LoudnessMeter
from ilstream.audio.files import open_audio
from ilstream.audio.random_access import make_seekable
from ilstream.audio.reader import Audio
from ilstream.listeners import ListenerLike, get_listener
from ilstream.meter import Meter
from ilstream.offline.ambient import measure_ambient
from ilstream.offline.interrupts import interrupt_guard
from ilstream.offline.mix import (
    NO_MIX_OPTIONS,
    MixOptions,
    ReadingListener,
    add_excerpts,
    add_loudness,
)
from ilstream.pipeline.options import ModelChoice, Options
from ilstream.results.accumulator import ResultAccumulator
from ilstream.results.result import Result
from ilstream.text.result_notes import INTERRUPTED


def analyze(
    source: Any,
    sample_rate: float | None = None,
    *,
    model: ModelChoice = "default",
    threshold: float | None = None,
    channel: int | None = None,
    track: int | None = None,
    listener: ListenerLike = "normal",
    full_scale_db_spl: float | None = None,
    binaural: bool = False,
    stipa: bool = False,
    ambient: Any = None,
    dialogue: Any = None,
    loudness: bool = False,
    excerpts: bool = False,
) -> Result:
    """Score a recording.

    Args:
        source: the path or URL of any audio or video, `"-"` for standard input, a file open for
            reading bytes, an audio item of Hugging Face's `datasets`, or samples: an array, tensor
            or list of integers or floats, [frames] or [frames, channels]. It is not modified.
        sample_rate: in Hz, for samples; a file has its own.
        model: `"default"`, `"paper"` or the path of a model file.
        threshold: the `il` under which an onset is detected; by default the model's own.
        channel: the one to score, from 1; by default the talker's at each moment.
        track: the audio track to score, from 1; by default the one that a player would choose.
        listener: whom to score for: `"normal"`, `"child"`, `"non-native"`, an age, `"N1"` to
            `"N7"`, `"S1"` to `"S3"`, a mapping from Hz to dB HL, or the path of a CSV audiogram.
            Unequal ears are a mapping such as `{"left": "normal", "right": "N7"}`.
        full_scale_db_spl: the level of a full-scale sine. With it, audibility limits the score.
            Without it the talker is taken to be at 65 dB SPL.
        binaural: whether the two channels are the left and the right ear, as from a dummy head.
            The score then includes what a listener gains from using both.
        stipa: whether to take all of the recording for the STIPA test signal. Without this the
            signal is recognised, unless it is too buried.
        ambient: a recording of noise to include in `sti`, made with the same microphone and gain:
            any source, or `(samples, sample_rate)`.
        dialogue: the dialogue stem of the mix `source`, in any form that `source` can have, or as
            `(samples, sample_rate)`. Bare samples must be at the mix's rate. Masked lines then
            count as lost, interludes are excluded, and each noise reduction is measured by
            remixing. It implies `loudness`.
        loudness: whether to measure `programme_lufs` and `dialogue_lufs`.
        excerpts: whether to keep the audio of the worst stretches, for `write_report` to embed.

    Returns:
        A `Result`. If the audio can be read but not scored, its `score` is None and its `reason`
        says why.

    Raises:
        IlstreamError: if the source cannot be read, or `dialogue` is not part of it.

    Example:
        >>> round(ilstream.analyze("talk.wav").score, 1)
        1.0
        >>> ilstream.analyze(np.zeros(16_000), 16_000).reason
        'silent: no signal'
    """
    options = Options(
        model=model,
        threshold=threshold,
        channel=channel,
        track=track,
        listener=get_listener(listener),
        full_scale_db_spl=full_scale_db_spl,
        binaural=binaural,
        stipa=stipa,
        ambient_power=measure_ambient(ambient, channel, sample_rate),
    )
    with open_audio(source, sample_rate, **options.decoding) as audio:
        return analyze_audio(audio, options, mix_options=MixOptions(dialogue, loudness, excerpts))


def analyze_audio(
    audio: Audio,
    options: Options,
    on_readings: ReadingListener | None = None,
    mix_options: MixOptions = NO_MIX_OPTIONS,
) -> Result:
    """Score a recording that is already open, passing each batch of readings to `on_readings`.

    Ctrl-C ends a pipe with the result so far, since its audio cannot be read again.
    """
    options.check_channel(audio.channels, audio.name)
    if mix_options.dialogue is not None:
        from ilstream.offline.dialogue import analyze_with_stem  # imports scipy.signal

        return analyze_with_stem(audio, options, mix_options, on_readings)
    if mix_options.excerpts:
        with interrupt_guard.interruptible():
            audio = make_seekable(audio)
    loudness = LoudnessMeter(audio.sample_rate, audio.channels) if mix_options.loudness else None
    meter, accumulator, frame_count = Meter(audio.sample_rate, options), ResultAccumulator(), 0
    meter.input_channels = audio.channels
    try:
        with interrupt_guard.interruptible():
            for block, lost_frames, silent_frames in audio.iter_blocks_with_gaps():
                frame_count += lost_frames + silent_frames + len(block)
                meter.skip(silent_frames, is_lost=False)
                meter.skip(lost_frames)
                if loudness:
                    loudness.add(block, frame_count - len(block))
                for batch in meter.process_blocks(block):
                    accumulator.add(batch.to_columns())
                    if on_readings:
                        on_readings(batch.to_readings())
    except KeyboardInterrupt:
        if not audio.is_pipe:
            raise
        audio.add_note(INTERRUPTED)
    result = accumulator.create_result(
        file=audio.name,
        duration_s=frame_count / audio.sample_rate,
        source_notes=tuple(audio.notes),
        **audio.get_result_metadata(),
        **meter.get_result_metadata(audio.channels),
    )
    if loudness:
        result = add_loudness(result, loudness.get_powers())
    return add_excerpts(result, audio) if mix_options.excerpts else result


def read_selected_channel(
    audio: Audio, channel: int | None = None
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the samples that `analyze` scores, as mono blocks, each with its last channel."""
    options = Options(channel=channel)
    options.check_channel(audio.channels, audio.name)
    meter = Meter(audio.sample_rate, options) if audio.channels > 1 and not channel else None
    for block in audio.iter_blocks():
        if meter:
            meter.input_channels = audio.channels
            yield meter.select_samples(block, meter.process(block)), meter.channel
        else:
            channel = channel or 1
            yield np.ascontiguousarray(block.reshape(len(block), -1)[:, channel - 1]), channel
