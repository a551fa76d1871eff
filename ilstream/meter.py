"""Samples in, readings out. The stages, in order:

1. `BlockClock` repairs the input, cuts it into blocks and keeps time through gaps.
2. `ChannelDeduplicator` gives each distinct channel a `ChannelPipeline`: the front end, the model,
   the speech state, the signal quality, the listener's scores and the room's estimates.
3. `ChannelSelector` selects the channel whose talker is best understood. With `binaural`,
   a `BinauralPipeline` instead merges the two ears and their beamformed sum into one reading.
4. `OnsetDetector` marks onsets and recoveries in the selected readings.
5. `StipaSearch` looks for the STIPA test signal. While that plays, `StipaAnalyser` replaces 2 to 4.
6. `SoundLevelStage` adds sound levels, if the input is calibrated.

Each stage sets its own fields of a block's row, and the row becomes a `Reading`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ilstream.acoustics.bands import MIN_SAMPLE_RATE_HZ
from ilstream.acoustics.stipa.signal import format_sample_rate_refusal
from ilstream.audio.dsp.samples import to_float_frames, validate_sample_rate
from ilstream.errors import InputError
from ilstream.hearing.clock import Batch, BlockClock
from ilstream.listeners import ListenerLike, get_listener
from ilstream.models.catalogue import load_model
from ilstream.pipeline.channel import ChannelPipeline
from ilstream.pipeline.channel_deduplication import ChannelDeduplicator
from ilstream.pipeline.channel_selection import ChannelSelector
from ilstream.pipeline.onsets import OnsetDetector
from ilstream.pipeline.options import ModelChoice, Options
from ilstream.pipeline.readings import Reading, State
from ilstream.pipeline.rows import ScoredBlocks
from ilstream.pipeline.sound_levels import SoundLevelStage
from ilstream.pipeline.stipa.analyser import StipaAnalyser
from ilstream.pipeline.stipa.search import StipaSearch


class Meter:
    """A streaming intelligibility meter: a reading for each 125 ms block, every 100 ms.

    Args:
        sample_rate: of the input, in Hz, from 1000 to 384000.
        options: the following as one object. A keyword that is given overrides its field.
        model: `"default"` (the default), `"paper"` or the path of a model file.
        threshold: the `il` under which an onset is detected; by default the model's own.
        channel: the one to use, from 1, if chunks have several; by default the talker's.
        listener: whom to score for, as in `analyze`.
        full_scale_db_spl: the level of a full-scale sine, as in `analyze`.
        binaural: whether the two channels are the left and the right ear, as in `analyze`.
        stipa: whether to take all input for the STIPA signal, instead of recognising it.
        keep_spectrogram: whether readings carry their auditory spectrogram.

    Example:
        >>> meter = ilstream.Meter(48_000)
        >>> [reading.time_s for reading in meter.process(np.zeros(12_000))]
        [0.125, 0.225]
    """

    def __init__(
        self,
        sample_rate: int,
        options: Options | None = None,
        *,
        model: ModelChoice | None = None,
        threshold: float | None = None,
        channel: int | None = None,
        listener: ListenerLike = None,
        full_scale_db_spl: float | None = None,
        binaural: bool | None = None,
        stipa: bool | None = None,
        keep_spectrogram: bool | None = None,
    ) -> None:
        self.sample_rate = validate_sample_rate(sample_rate)
        keywords: dict[str, Any] = {
            "model": model,
            "threshold": threshold,
            "channel": channel,
            "listener": None if listener is None else get_listener(listener),
            "full_scale_db_spl": full_scale_db_spl,
            "binaural": binaural,
            "stipa": stipa,
            "keep_spectrogram": keep_spectrogram,
        }
        overrides = {name: value for name, value in keywords.items() if value is not None}
        self._options = replace(options or Options(), **overrides)
        self.model = load_model(self._options.model)
        self.input_channels: int | None = None  # if known, a short, wide chunk is not ambiguous
        self.reset()

    def reset(self, start_s: float = 0.0) -> None:
        """Start a new stream, with the same options.

        Args:
            start_s: the time of the stream's first sample.

        Example:
            >>> meter = ilstream.Meter(16_000)
            >>> meter.reset(start_s=60)
            >>> meter.process(np.zeros(2000))[0].time_s
            60.125
        """
        self._clock = BlockClock(self.sample_rate, start_s)
        self._levels = SoundLevelStage(self.sample_rate)
        self._stipa: StipaAnalyser | None
        self._reset_stages()

    def process(self, chunk: ArrayLike) -> list[Reading]:
        """Score the next samples. The readings do not depend on the sizes of the chunks.

        Args:
            chunk: [frames] or [frames, channels], of any length.

        Returns:
            The readings that `chunk` completes; often none.

        Example:
            >>> meter = ilstream.Meter(16_000)
            >>> [len(meter.process(chunk)) for chunk in speech[:4000].reshape(4, 1000)]
            [0, 1, 0, 1]
        """
        readings: list[Reading] = []
        for scored in self.process_blocks(chunk):
            readings += scored.to_readings()
        return readings

    def process_blocks(self, chunk: ArrayLike) -> Iterable[ScoredBlocks]:
        """Like `process`, but lazily and without creating a `Reading` for each block."""
        frames = to_float_frames(chunk, self.input_channels)
        if frames.ndim == 2:
            self.input_channels = frames.shape[1]
        if (self._options.channel or self._options.binaural) and len(frames):
            self._options.check_channel(frames.size // len(frames))
        batches = self._clock.process(frames)
        return self._process_batches(batches) if batches else ()

    def skip(self, n_samples: float, *, is_lost: bool = True) -> None:
        """Account for input that was lost. The readings that it touches are flagged.

        Args:
            n_samples: the number of lost frames.
            is_lost: False for a pause without samples, which is not flagged.

        Example:
            >>> meter = ilstream.Meter(16_000)
            >>> meter.skip(1000)
            >>> meter.process(np.zeros(1000))[0].as_dict()["flags"]
            ['lost_samples']
        """
        self._clock.skip(round(n_samples), is_lost=is_lost)

    @property
    def options(self) -> Options:
        """They may be set at any time. A new model first processes the last 5 s."""
        return self._options

    @options.setter
    def options(self, new: Options) -> None:
        old = self._options
        if new.model != old.model:
            self.model = load_model(new.model)
        self._options = new
        names = [field.name for field in fields(Options) if field.name != "threshold"]
        if new.stipa != old.stipa or (self._stipa and new.channel != old.channel):
            self._reset_stages()
        elif any(getattr(new, name) != getattr(old, name) for name in names):
            self._restart_channels()

    @property
    def threshold(self) -> float:
        """The `il` under which an onset is detected. It may be set at any time."""
        threshold = self._options.threshold
        return self.model.threshold if threshold is None else float(threshold)

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.options = replace(self._options, threshold=value)

    @property
    def in_noise(self) -> bool:
        """Whether an onset awaits its recovery. Set it to continue from another meter."""
        return self._detector.in_noise

    @in_noise.setter
    def in_noise(self, value: bool) -> None:
        if value != self.in_noise:
            self._detector = OnsetDetector(in_noise=value)

    @property
    def channel(self) -> int:
        """The input channel in use, from 1."""
        return int(self._options.channel or self._selector.channel + 1)

    def get_result_metadata(self, channels: int) -> dict[str, Any]:
        """Return the fields of `Result` that describe the meter, for this number of channels."""
        listener = self._options.listener
        is_calibrated = self._options.full_scale_db_spl is not None
        return {
            "sample_rate": self.sample_rate,
            "channels": channels,
            "is_channel_fixed": channels > 1 and self._options.channel is not None,
            "model": self.model.name,
            "model_version": self.model.version,
            "threshold": self.threshold,
            "slope_per_db": self.model.slope_per_db * listener.steepness,
            "listener": listener.name,
            "assumed_ear": None if self._options.binaural else listener.better_ear,
            "full_scale_db_spl": self._options.full_scale_db_spl,
            "ambient_power": self._options.ambient_power,
            "is_level_assumed": bool(listener.audiogram) and not is_calibrated,
        }

    @property
    def missing_frames(self) -> int:
        """The number of further frames that complete the next reading."""
        return self._clock.missing_frames

    def select_samples(self, frames: np.ndarray, readings: list[Reading]) -> np.ndarray:
        """Return the chunk just processed as mono, each block from its reading's channel.

        Before a talker is found, the samples come from the channel on which one appears later.
        """
        if frames.ndim == 1:
            return frames
        samples, channel = frames[:, self.channel - 1].copy(), self.channel
        for reading in reversed(readings):
            if reading.state is State.SPEECH and reading.channel != channel:
                later_count = round((self._clock.time_s - reading.time_s) * self.sample_rate)
                end, channel = max(0, len(frames) - later_count), reading.channel
                samples[:end] = frames[:end, channel - 1]
        return samples

    def _process_batches(self, batches: Iterable[Batch]) -> Iterator[ScoredBlocks]:
        options = self._options
        has_levels = options.full_scale_db_spl is not None or options.ambient_power is not None
        for batch in batches:
            block = batch.first_block
            while block < batch.end_block:  # more than once if a test signal is in the batch
                rest = (
                    batch
                    if block == batch.first_block
                    else batch.select_blocks(block, batch.end_block)
                )
                for scored in self._measure_stipa(rest) if self._stipa else self._score(rest):
                    start, block = block, block + len(scored.rows)
                    if has_levels:
                        part = batch.select_blocks(start, block)
                        self._levels.process(part, scored.rows, options.full_scale_db_spl)
                    yield scored

    def _score(self, batch: Batch) -> Iterator[ScoredBlocks]:
        """Yield the blocks of `batch`, up to any at which a test signal is recognised."""
        options, block = self._options, batch.first_block
        for channels in self._channels.process(batch):
            channel_il: list[np.ndarray | None] = [None] * len(batch.samples)
            if options.binaural:
                rows, spectrogram = channels[0]
                self._selector.channel = int(rows["channel"][-1]) - 1
                channel_il = [rows["left_il"], rows["right_il"]]
            else:
                rows, spectrogram = self._selector.process(channels)
                for channel, results in channels.items():
                    channel_il[channel] = results.rows["speech_il"]
            if (count := self._stipa_search.process(batch, block, channels)) is not None:
                rows, spectrogram = rows[:count], spectrogram[:count]
                channel_il = [None if il is None else il[:count] for il in channel_il]
            self._detector.process(rows, self.threshold)
            block += len(rows)
            if count is not None:
                self._stipa = self._stipa_search.start_analyser(block, self.sample_rate, options)
            if len(rows):
                retained = spectrogram if options.keep_spectrogram else None
                yield ScoredBlocks(rows, retained, options.listener.name, channel_il)
            if count is not None:
                return

    def _measure_stipa(self, batch: Batch) -> list[ScoredBlocks]:
        """Return the first blocks of `batch`; none if the test signal has ended."""
        assert self._stipa
        self._stipa.options = self._options
        if scored := self._stipa.process(batch):
            self._selector.channel = self._stipa.channel
            return [scored]
        self._reset_stages()
        return []

    def _reset_stages(self) -> None:
        """Discard all state but the clock's, as the speech stages must after a test signal."""
        self._channels = ChannelDeduplicator()
        self._selector = ChannelSelector()
        self._detector = OnsetDetector()
        self._stipa_search = StipaSearch()
        self._stipa = None
        if self._options.stipa:
            if self.sample_rate < MIN_SAMPLE_RATE_HZ:
                raise InputError(format_sample_rate_refusal(self.sample_rate))
            self._stipa = StipaAnalyser(self.sample_rate, self._options)
        self._restart_channels()

    def _restart_channels(self) -> None:
        arguments = self.sample_rate, self.model, self._options
        if self._options.binaural:  # one scorer takes both channels
            from ilstream.pipeline.binaural.scorer import BinauralPipeline

            self._selector = ChannelSelector()  # its channel may be beyond the two ears
            self._channels.restart(partial(BinauralPipeline, *arguments), 0)
        else:
            fixed_channel = self.channel - 1 if self._options.channel else None
            self._channels.restart(partial(ChannelPipeline, *arguments), fixed_channel)


def warm_up(model: ModelChoice = "default", *, binaural: bool = False) -> None:
    """Compile or load every kernel, so that the first real block is as quick as the rest.

    Args:
        model: the model that will be used, as in `Meter`.
        binaural: whether to include the kernels of binaural scoring.

    Example:
        >>> from ilstream.meter import warm_up
        >>> warm_up()
    """
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, (12_000, 2)).astype(np.float32)
    Meter(48_000, model=model, binaural=binaural).process(noise)
