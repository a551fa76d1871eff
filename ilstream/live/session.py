"""One run of a live command: the state that the views display and change."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from ilstream.audio.sources.added_noise import NoiseAdder, NoisePlan, get_noise_loop
from ilstream.audio.sources.microphone import Microphone
from ilstream.audio.sources.replay import Replay
from ilstream.audio.sources.source import Source
from ilstream.errors import IlstreamError, InputError
from ilstream.live.history import History
from ilstream.live.monitor import LiveOptions, Monitor, Update, create_nerve
from ilstream.live.positions import Positions
from ilstream.live.writers import Writers
from ilstream.meter import warm_up
from ilstream.reports.events import EventEmitter
from ilstream.reports.output_files import check_outputs
from ilstream.reports.records import WRITERS, Records
from ilstream.text.live import INVALID_CALIBRATION

_MAX_QUEUED_UPDATES = 200
_LEVEL_PREVIEW_S = 30
_SCORE_OPTIONS = "model", "listener", "binaural"  # a change of these resets the statistics
# How long all readings are retained: for a summary alone, for a window, and for a record.
_SUMMARY_HOURS, WINDOW_HOURS, _RECORD_HOURS = 1, 8, 24


class Session:
    """Used from one thread. After a call to `on_update`, a view pops the new `updates`.

    The command's records and duration apply to `main_history`: the file that it named or, if it
    started on a microphone, every microphone. Other files opened in the window are excluded.
    """

    main_history: History
    history: History
    writers: Writers

    def __init__(
        self,
        source: Source,
        options: LiveOptions,
        noise: NoisePlan,
        records: Records,
        *,
        duration_s: float | None = None,
        events: EventEmitter | None = None,
    ) -> None:
        self.source, self.options = source, options
        self.updates: deque[Update] = deque(maxlen=_MAX_QUEUED_UPDATES)
        self.on_update: Callable[[], object] = lambda: None  # called on the monitor's thread
        self.notices: deque[str] = deque(maxlen=1)  # for a view to display
        self.readings_per_update = 1  # a view that refreshes slowly may raise it, to save CPU
        self.has_started = self.stop_requested = False
        self.initial_noise, self.records, self._duration_s = noise, records, duration_s
        self.events = events or EventEmitter(source.name)
        self.positions = Positions()
        self.retention_hours = _RECORD_HOURS if self.has_final_records else _SUMMARY_HOURS
        self._full_scale_override_db_spl = options.full_scale_db_spl
        self._start_time_s = 0.0  # on the monotonic clock
        if noise.switches_s or noise.kind != NoisePlan.kind:
            get_noise_loop(noise.kind, source.sample_rate)

    def start(self) -> None:
        """Compile the kernels, open the source and then the records, and start metering."""
        _warm_up_kernels(self.options)
        monitor = self._open_source(self.source, self.options, self.initial_noise, self._duration_s)
        self.history = self.main_history = self._create_history(monitor)
        try:
            sample_rate, fill_gaps = self.source.sample_rate, self.source.is_real_time
            self.writers = Writers(self.records, sample_rate, fill_gaps=fill_gaps)
        except BaseException:
            self.source.close()
            raise
        self._start_time_s = time.monotonic()
        self.has_started = True
        monitor.start()

    def close(self) -> None:
        """Stop metering, and close the records."""
        self.monitor.stop()
        self.writers.close()

    @property
    def monitor(self) -> Monitor:
        """The current source's monitor."""
        return self.history.monitor

    @property
    def replay(self) -> Replay | None:
        """The source, if it supports pause, seek, loop and mute."""
        return self.source if isinstance(self.source, Replay) else None

    @property
    def noise(self) -> NoisePlan:
        """The plan of the added noise."""
        return self.monitor.noise.plan

    @property
    def has_final_records(self) -> bool:
        """Whether any requested record needs the complete result."""
        return any(getattr(self.records, name) for name in WRITERS)

    @property
    def has_ended(self) -> bool:
        """Whether a recording has played to its end."""
        return self.source.has_ended

    @property
    def is_over(self) -> bool:
        """Whether the user has stopped the run, or its duration has elapsed."""
        if self.stop_requested or self._duration_s is None:
            return self.stop_requested
        is_on_hold = self.history is not self.main_history
        if self.monitor.fault or (is_on_hold and self.main_history.is_real_time):
            return time.monotonic() - self._start_time_s > self._duration_s
        return not is_on_hold and (self.monitor.is_done or self.has_ended)

    @property
    def faults(self) -> list[Exception]:
        """The unresolved errors that have stopped a record or the current source."""
        faults = (self.main_history.monitor.fault, self.monitor.fault, *self.writers.failures)
        return [fault for fault in dict.fromkeys(faults) if fault]

    def check_output(self, path: str) -> None:
        """Raise OutputError if `path` is an input or a record of this run."""
        sources = (history.monitor.source for history in (self.main_history, self.history))
        input_paths = [source.path for source in sources if source.path]
        check_outputs([path], [*input_paths, self.noise.kind], self.records.paths, overwrite=True)

    def stop_with_error(self, error: Exception) -> None:
        """Stop metering, and make `error` the monitor's fault."""
        self.monitor.stop()
        self.monitor.fault = error

    def switch_source(self, source: Source, noise: NoisePlan | None = None) -> None:
        """Meter `source` instead. An error in opening it becomes the monitor's fault."""
        self.monitor.stop()
        self.updates.clear()
        history = self._find_history(source)
        switches_s = history.monitor.noise.plan.switches_s if history else ()
        noise = noise or replace(self.noise, switches_s=switches_s)
        limit_s = self._duration_s if history is self.main_history else None
        try:
            source, channel = _restore_fixed_channel(source, (history or self.history).monitor)
            binaural = self.options.binaural and channel is None and supports_binaural(source)
            options = replace(self.options, channel=channel, binaural=binaural)
            monitor = self._open_source(source, options, noise, limit_s, history)
        except IlstreamError as error:
            self.monitor.fault = error
            raise
        self.source, self.history = source, history or self._create_history(monitor)
        self.history.monitor = monitor
        if history is self.main_history:
            self.writers.set_input_rate(source.sample_rate)
        monitor.start(gap_s=history.get_missed_duration_s() if history else 0.0)

    def reconnect(self) -> None:
        """Refresh the device list, and open the same source again."""
        self.monitor.stop()
        try:
            source = self.source.reopen()
        except IlstreamError as error:
            self.monitor.fault = error
            raise
        self.switch_source(source, self.noise)

    def rescan_devices(self) -> None:
        """Refresh the device list."""
        if not self.source.rescan_devices():
            self.reconnect()

    def update_options(self, **changes: Any) -> None:
        """Change fields of the LiveOptions. Kernels compile on this thread, while metering runs."""
        options = replace(self.options, **changes)
        if changes.keys() & {"model", "population", "binaural"}:
            _warm_up_kernels(options)
        if any(getattr(options, name) != getattr(self.options, name) for name in _SCORE_OPTIONS):
            self.history.reset_statistics()
        self.options = self.monitor.options = options
        self.source.repeat_if_paused()

    def reload_calibration(self) -> None:
        """Apply the source's stored calibration, replacing any level from the command line."""
        self._full_scale_override_db_spl = None
        self.update_options(full_scale_db_spl=self._load_full_scale_db_spl(self.source))

    def get_impairment_names(self, time_s: float) -> list[str]:
        """Return the names of the impairments that are added at `time_s`."""
        impairments = self.monitor.impairments
        return [name for name, start_s, end_s in impairments if start_s <= time_s < end_s]

    def update_noise(self, **changes: Any) -> None:
        """Change the added noise's `kind` or `snr_db`."""
        plan = replace(self.noise, **changes)
        if "kind" in changes:
            get_noise_loop(plan.kind, self.source.sample_rate)
        self.monitor.noise.plan = plan
        self.source.repeat_if_paused()

    def switch_noise(self, *, on: bool) -> None:
        """Start or stop the added noise now."""
        get_noise_loop(self.noise.kind, self.source.sample_rate)
        self.monitor.switch_noise(on=on)

    def _create_history(self, monitor: Monitor) -> History:
        """Return a history that retains all of a file, or `retention_hours` of another source."""
        is_finite = isinstance(monitor.source, Replay) and monitor.source.duration_s is not None
        return History(monitor, inf if is_finite else 3600 * self.retention_hours)

    def _find_history(self, source: Source) -> History | None:
        """Return the history that `source` continues: a microphone's, or the command's file's."""
        if source.is_continuation_of(self.main_history.monitor.source):
            return self.main_history
        return self.history if source.is_real_time and self.history.is_real_time else None

    def _load_full_scale_db_spl(self, source: Source) -> float | None:
        if self._full_scale_override_db_spl is not None:
            return self._full_scale_override_db_spl
        try:
            return source.load_full_scale_db_spl()
        except InputError as error:
            self.notices.append(INVALID_CALIBRATION.format(error=error))
            return None

    def _open_source(
        self,
        source: Source,
        options: LiveOptions,
        plan: NoisePlan,
        limit_s: float | None,
        continued_history: History | None = None,
    ) -> Monitor:
        options = replace(options, full_scale_db_spl=self._load_full_scale_db_spl(source))
        noise = NoiseAdder(source.sample_rate, plan)
        for block in source.read_preview(_LEVEL_PREVIEW_S):
            noise.level.add_frames(block)
        monitor = Monitor(source, options, noise, self._handle_update, limit_s=limit_s or inf)
        monitor.readings_per_update = self.readings_per_update
        monitor.on_source_fault = self.events.emit_fault
        if continued_history:
            monitor.resume_from(continued_history.monitor)
        if continued_history and isinstance(source, Replay):
            source.seek(0)  # the lead-in clears the views
        source.open()
        self.options = options
        return monitor

    def _handle_update(self, update: Update) -> None:
        if update.is_lead_in:
            self.history.add_lead_in(update)
        else:
            self.history.add_update(update)
            if self.history is self.main_history:
                self.writers.write_update(update)
                self.events.add(update.readings)
        self.updates.append(update)
        self.on_update()


def supports_binaural(source: Source) -> bool:
    """Return whether `source` has two channels, or is a device whose first two inputs are used."""
    return source.channels == 2 or (source.channels > 2 and isinstance(source, Microphone))


def _restore_fixed_channel(source: Source, previous: Monitor) -> tuple[Source, int | None]:
    """Return the source to open, and the fixed channel of `previous` if it had the same input."""
    channel = previous.options.channel
    if channel is None or source.name != previous.source.name:
        return source, None
    with_channel = source.include_channel(channel)
    return (with_channel, channel) if with_channel else (source, None)


def _warm_up_kernels(options: LiveOptions) -> None:
    warm_up(options.model, binaural=options.binaural)
    if nerve := create_nerve(48_000, options, options.listener.audiogram):
        nerve.process(np.zeros(2400, np.float32))
