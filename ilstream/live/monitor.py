"""Feeds a source to a meter on a worker thread, and passes the readings to a listener."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ilstream.audio.sources.added_noise import AddedImpairment, NoiseAdder
from ilstream.audio.sources.source import Chunk, Source
from ilstream.hearing.audiogram import Audiogram
from ilstream.live.active_channel import ActiveChannelDetector
from ilstream.meter import Meter
from ilstream.models.catalogue import load_model
from ilstream.models.interface import Model
from ilstream.pipeline.options import Options
from ilstream.pipeline.readings import HOP_S, Reading

if TYPE_CHECKING:
    from ilstream.hearing.nerve import NerveStream, RatePair

_STOP_TIMEOUT_S = 2.0


@dataclass(frozen=True, kw_only=True)
class LiveOptions(Options):
    """The meter's options with defaults resolved, and the nerve's. They may change in a run."""

    model: Model
    threshold: float
    population: str | None = None  # whose rate maps to compute; None computes none

    @classmethod
    def from_options(cls, options: Options) -> LiveOptions:
        """Return `options` with the model loaded, and its threshold if none is set."""
        model = load_model(options.model)
        threshold = model.threshold if options.threshold is None else options.threshold
        resolved: dict[str, Any] = vars(options) | {"model": model, "threshold": threshold}
        return cls(**resolved)


class NerveResponse(NamedTuple):
    """The rate maps of one update's samples."""

    population: str
    rates: RatePair
    shift_db: np.ndarray


class Update(NamedTuple):
    """An interval of audio and everything computed from it. Times are the source's."""

    readings: list[Reading]
    samples: np.ndarray  # mono: the selected channel, with any added noise
    start_s: float
    end_s: float
    maps: NerveResponse | None = None
    is_lead_in: bool = False  # it precedes a seek's target, and is displayed but not recorded
    active_channel: int | None = None  # one with a signal, while the fixed channel is silent


class Monitor:
    """Calls `listener` on the worker thread, until `stop`, a `fault` or `limit_s` of audio."""

    def __init__(
        self,
        source: Source,
        options: LiveOptions,
        noise: NoiseAdder,
        listener: Callable[[Update], None],
        *,
        limit_s: float = inf,
    ) -> None:
        self.source, self.options, self.noise = source, options, noise
        self.fault: Exception | None = None
        self.on_source_fault: Callable[[str], object] = lambda _: None  # for recoverable ones
        self.on_chunk: Callable[[Chunk], object] | None = None  # gets the input before added noise
        self.readings_per_update = 1  # requested from the source; set before `start`
        self.is_done = False
        self.elapsed_s = 0.0  # of audio played, regardless of seeks
        self._sample_rate = source.sample_rate
        self._listener, self._limit_s = listener, limit_s
        self.meter = Meter(self._sample_rate, options)
        self.meter.input_channels = source.channels
        self._is_stop_requested = False
        self._noise_lock = threading.Lock()  # makes adding noise and advancing the position atomic
        self._thread = threading.Thread(target=self._run, name="ilstream-monitor", daemon=True)
        self._restart_at(0)

    @property
    def position_s(self) -> float:
        """The source time up to which audio has been metered."""
        return self._position / self._sample_rate

    @property
    def impairments(self) -> list[AddedImpairment]:
        """All impairments that are added on purpose, ordered by start time."""
        noises = [AddedImpairment("noise", *span_s) for span_s in self.noise.plan.get_spans_s()]
        return sorted((*noises, *self.source.additions), key=lambda each: each.start_s)

    def find_true_onset_s(self, detected_s: float) -> float | None:
        """Return the start of the latest impairment that was on within 1 s before `detected_s`."""
        starts_s = [start for _, start, end in self.impairments if start <= detected_s < end + 1]
        return max(starts_s, default=None)

    def switch_noise(self, *, on: bool) -> None:
        """Start or stop the added noise at the next frame to be metered."""
        with self._noise_lock:
            self.noise.plan = self.noise.plan.switch_at(self.position_s, on=on)

    def resume_from(self, previous: Monitor) -> None:
        """Continue the elapsed time of `previous` and, in real time, its clock. Call first."""
        self.elapsed_s = previous.elapsed_s
        if self.source.is_real_time:
            self._restart_at(round(ceil(previous.position_s / HOP_S) * HOP_S * self._sample_rate))
            self.meter.in_noise = previous.meter.in_noise  # so onsets and recoveries alternate

    def start(self, *, gap_s: float = 0.0) -> None:
        """Start metering after a gap of `gap_s`. The source must be open; the monitor closes it."""
        self._skip_frames(round(gap_s * self._sample_rate))
        self._thread.start()

    def stop(self) -> None:
        """Stop the worker and wait for it, with a timeout for one that is blocked on a pipe."""
        self._is_stop_requested = True
        self._thread.join(_STOP_TIMEOUT_S)

    def _run(self) -> None:
        batch_frames = round((self.readings_per_update - 1) * HOP_S * self._sample_rate)
        try:
            try:
                while not self._is_stop_requested and self._get_remaining_frames() > 0.5:
                    # Waking only when an update is due keeps the CPU load low.
                    self._process_chunk(self.source.read(self.meter.missing_frames + batch_frames))
            finally:
                self._emit_update([])
        except Exception as error:  # stored for the view, since nothing else would report it
            self.fault = error
        finally:
            self.source.close()
            self.is_done = True

    def _get_remaining_frames(self) -> float:
        return max(0.0, self._limit_s - self.elapsed_s) * self._sample_rate

    def _count_elapsed(self, frame_count: int) -> int:
        """Add up to `frame_count` to the elapsed time, and return how many fit in the limit."""
        frame_count = round(min(frame_count, self._get_remaining_frames()))
        self.elapsed_s += frame_count / self._sample_rate
        return frame_count

    def _process_chunk(self, chunk: Chunk) -> None:
        for message in self.source.pop_faults():
            self.on_source_fault(message)
        if on_chunk := self.on_chunk:
            on_chunk(chunk)
        if chunk.jump_to_frame is not None:
            self._emit_update([])
            self._restart_at(chunk.jump_to_frame)
            self._emit_update(self._meter_frames(chunk.frames, is_lead_in=True), is_lead_in=True)
            return
        self._skip_frames(chunk.lost_frames)
        self._skip_frames(chunk.silent_frames, is_lost=False)
        if len(frames := chunk.frames[: self._count_elapsed(len(chunk.frames))]):
            self._apply_options()
            readings = self._meter_frames(frames)
            self.source.play(self._pending_samples[-1])
            if readings:
                channel = self._active_channel.process(frames, readings[-1], self.options.channel)
                self._emit_update(readings, active_channel=channel)

    def _restart_at(self, frame: int) -> None:
        self._position = frame
        self._active_channel = ActiveChannelDetector()
        self._pending_samples: list[np.ndarray] = []
        self.meter.options = self._applied_options = options = self.options
        self.meter.reset(start_s=round(frame / self._sample_rate, 3))
        self._restart_nerve(options)

    def _apply_options(self) -> None:
        if (new := self.options) is (old := self._applied_options):
            return
        self.meter.options = self._applied_options = new
        if self._nerve and new.population and new.full_scale_db_spl == old.full_scale_db_spl:
            self._nerve.populations = [new.population]
        else:
            self._restart_nerve(new)

    def _restart_nerve(self, options: LiveOptions) -> None:
        self._nerve_audiogram = self._get_audiogram(options)
        self._nerve = create_nerve(self._sample_rate, options, self._nerve_audiogram)

    def _get_audiogram(self, options: LiveOptions) -> Audiogram:
        """Return the audiogram of the ear that receives the channel in use."""
        if options.binaural:
            return options.listener.select_ear(self.meter.channel - 1).audiogram
        return options.listener.audiogram

    def _skip_frames(self, frame_count: int, *, is_lost: bool = True) -> None:
        if frame_count and (frame_count := self._count_elapsed(frame_count)):
            self._emit_update([])
            self.meter.skip(frame_count, is_lost=is_lost)
            self._position += frame_count

    def _meter_frames(self, frames: np.ndarray, *, is_lead_in: bool = False) -> list[Reading]:
        add_noise = self.noise.process_lead_in if is_lead_in else self.noise.process
        with self._noise_lock:
            frames = add_noise(frames, self._position)
            self._position += len(frames)
        if self.meter.options.binaural:  # a device may have more than the two ears
            frames = frames[:, :2]
        readings = self.meter.process(frames)
        self._pending_samples.append(self.meter.select_samples(frames, readings))
        return readings

    def _emit_update(
        self,
        readings: list[Reading],
        *,
        is_lead_in: bool = False,
        active_channel: int | None = None,
    ) -> None:
        if not self._pending_samples:
            return
        samples, self._pending_samples = np.concatenate(self._pending_samples), []
        maps, options = None, self._applied_options
        if self._nerve and self._nerve_audiogram != self._get_audiogram(options):
            self._restart_nerve(options)
        if self._nerve:
            ((population, rates),) = self._nerve.process(samples).items()
            maps = NerveResponse(population, rates, self._nerve.shift_db)
        start_s = (self._position - len(samples)) / self._sample_rate
        self._listener(
            Update(readings, samples, start_s, self.position_s, maps, is_lead_in, active_channel)
        )


def create_nerve(
    sample_rate: int, options: LiveOptions, audiogram: Audiogram
) -> NerveStream | None:
    """Return the nerve model for `options`, or None if they select no population."""
    if options.population is None:
        return None
    from ilstream.hearing.nerve import DEFAULT_FULL_SCALE_DB_SPL, NerveStream

    level_db = options.full_scale_db_spl
    return NerveStream(
        sample_rate,
        populations=[options.population],
        full_scale_db_spl=DEFAULT_FULL_SCALE_DB_SPL if level_db is None else level_db,
        audiogram=audiogram,
    )
