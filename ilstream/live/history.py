"""The readings, statistics and onsets of one source during a live run."""

import threading
import time
from collections import deque
from datetime import datetime
from math import inf
from typing import Any

from ilstream.live.monitor import Monitor, Update
from ilstream.live.onset_log import Onset, OnsetLog
from ilstream.live.overview import Overview
from ilstream.pipeline.readings import HOP_S, BlockColumns, Reading, convert_readings_to_columns
from ilstream.results import diagnosis, totals
from ilstream.results.accumulator import ResultAccumulator, create_result
from ilstream.results.diagnosis import Diagnosis, diagnose_recent_readings
from ilstream.results.result import Result
from ilstream.results.totals import Statistics
from ilstream.text.result_notes import format_added_noise_note

_MIN_GAP_S = 0.001  # so that even an immediate reconnection is flagged
_SETTLING_S = 3.0  # of a lead-in; a meter that starts during noise reports a false onset
# After a reset only the totals are shown. They survive thinning unless an instant is repeated,
# so this limit applies to real-time sources alone.
_RESET_LIMIT_S = 600
_MAX_PENDING_COUNT = 50  # readings that are converted to columns together


class History:
    """Written on the monitor's thread, and read on any. It retains up to `limit_s` of readings.

    If a replay passes an instant twice, the latest reading replaces the earlier one.
    """

    def __init__(self, monitor: Monitor, limit_s: float = inf) -> None:
        self.monitor = monitor  # replaced when the device changes
        self.is_real_time = monitor.source.is_real_time
        self.overview = Overview()
        self.end_s = 0.0  # the latest source time so far
        self._lock = threading.Lock()
        # The source's time 0, on the monotonic clock and as a Unix time.
        self._origin_s, self._origin_epoch_s = time.monotonic(), time.time()
        self._accumulator = ResultAccumulator(limit_s)
        self._reset_limit_s = _RESET_LIMIT_S if self.is_real_time else limit_s
        self._accumulator_since_reset = self._accumulator
        self._onset_log = OnsetLog()
        self._pending_readings: list[Reading] = []  # not yet in the accumulators or the onset log
        self._pending_threshold = 0.0
        self._recent_readings: deque[Reading] = deque(
            maxlen=round(diagnosis.PARAMETERS.recent_room_s / HOP_S)
        )
        self._model_versions: dict[str, str] = {}  # by name
        self._snr_ranges_db: dict[str, tuple[float, float]] = {}  # by the kind of added noise

    def add_update(self, update: Update) -> None:
        """Store an update that was played."""
        plan, meter = self.monitor.noise.plan, self.monitor.meter
        if update.readings:  # an update without readings can arrive late, with a fault
            self._origin_s = time.monotonic() - update.end_s
            self._origin_epoch_s = time.time() - update.end_s
        with self._lock:
            self.end_s = max(self.end_s, update.end_s)
            self._model_versions[meter.model.name] = meter.model.version
            if plan.is_on(update.end_s):
                min_db, max_db = self._snr_ranges_db.get(plan.kind, (inf, -inf))
                self._snr_ranges_db[plan.kind] = min(min_db, plan.snr_db), max(max_db, plan.snr_db)
            self._add_recent_readings(update.readings)
            self.overview.add_readings(update.readings)
            is_full = len(self._pending_readings) >= _MAX_PENDING_COUNT
            if is_full or meter.threshold != self._pending_threshold:
                self._flush_pending()
            self._pending_threshold = meter.threshold
            self._pending_readings += update.readings

    def add_lead_in(self, update: Update) -> None:
        """Store the readings before a seek's target for display, but not for the result."""
        settled_s = update.start_s and update.start_s + _SETTLING_S
        settled_readings = [reading for reading in update.readings if reading.time_s > settled_s]
        columns = convert_readings_to_columns(settled_readings)
        with self._lock:
            self._flush_pending()
            self._recent_readings.clear()
            self._add_recent_readings(update.readings)
            self.overview.add_readings(settled_readings)
            self._onset_log.interrupt()
            self._add_onsets(columns, self.monitor.meter.threshold)

    def get_missed_duration_s(self) -> float:
        """Return how far a real-time source has fallen behind the clock while it was closed."""
        lag_s = time.monotonic() - self._origin_s - self.monitor.position_s
        return max(lag_s, _MIN_GAP_S) if self.is_real_time else 0.0

    def get_clock_time(self, time_s: float) -> datetime:
        """Return the local time at `time_s` of a real-time source."""
        return datetime.fromtimestamp(self._origin_epoch_s + time_s).astimezone()

    def get_onsets(self) -> list[Onset]:
        """Return the onsets since the last reset. The list is replaced on change, not mutated."""
        with self._lock:
            self._flush_pending()
            return self._onset_log.listed

    def compute_statistics(self) -> Statistics:
        """Return the statistics since the last reset; without one, those of `create_result`."""
        threshold, channel_count = self.monitor.options.threshold, self.monitor.source.channels
        with self._lock:
            self._flush_pending()
            return self._accumulator_since_reset.compute_statistics(threshold, channel_count)

    def reset_statistics(self) -> None:
        """Restart the statistics and the onset list. `create_result` is not affected."""
        with self._lock:
            self._flush_pending()
            self._accumulator_since_reset = ResultAccumulator(self._reset_limit_s)
            self._onset_log = OnsetLog()

    def compute_diagnosis(self) -> Diagnosis:
        """Return the diagnosis of the last few seconds."""
        with self._lock:
            readings = list(self._recent_readings)
        return diagnose_recent_readings(readings)

    def create_result(self) -> Result:
        """Return the result of the run so far."""
        source = self.monitor.source
        with self._lock:
            self._flush_pending()
            metadata = self._get_metadata() | source.get_result_metadata()
            if self._model_versions:
                metadata["model"] = " and ".join(self._model_versions)
                metadata["model_version"] = " and ".join(self._model_versions.values())
            notes = source.get_notes(self._accumulator.get_covered_duration_s())
            return self._accumulator.create_result(
                duration_s=max(self.end_s, self.monitor.position_s),
                source_notes=(*notes, *self._get_noise_notes()),
                **metadata,
            )

    def create_partial_result(self, start_s: float, end_s: float) -> Result:
        """Return the result from `start_s` to `end_s`, with times counted from `start_s`."""
        with self._lock:
            self._flush_pending()
            columns, metadata = self._accumulator.get_columns(start_s, end_s), self._get_metadata()
            spans_s = self.monitor.noise.plan.get_spans_s()
            has_noise = any(on_s < end_s and start_s < off_s for on_s, off_s in spans_s)
            notes = self._get_noise_notes() if has_noise else ()
        for name in ("time_s", "onset_s", "recovery_s"):
            columns[name] = (columns[name] - start_s).clip(0)
        return create_result(columns, duration_s=end_s - start_s, source_notes=notes, **metadata)

    def _flush_pending(self) -> None:
        if self._pending_readings:
            columns = convert_readings_to_columns(self._pending_readings)
            self._pending_readings = []
            for accumulator in {self._accumulator, self._accumulator_since_reset}:
                accumulator.add(columns)
            self._add_onsets(columns, self._pending_threshold)

    def _add_onsets(self, columns: BlockColumns, threshold: float) -> None:
        self._onset_log.add(columns, threshold, self.monitor.find_true_onset_s)

    def _add_recent_readings(self, readings: list[Reading]) -> None:
        """Append `readings`, discarding those from before an onset or a recovery."""
        for reading in readings:
            self._recent_readings.append(reading)
            if reading.onset or reading.recovery_s is not None:
                while len(self._recent_readings) > totals.PARAMETERS.min_reading_count:
                    self._recent_readings.popleft()

    def _get_metadata(self) -> dict[str, Any]:
        source = self.monitor.source
        threshold = self.monitor.options.threshold  # a paused meter still has the previous one
        metadata = self.monitor.meter.get_result_metadata(source.channels)
        return metadata | {"file": source.name, "threshold": threshold}

    def _get_noise_notes(self) -> tuple[str, ...]:
        ranges_db = self._snr_ranges_db.items()
        return tuple(format_added_noise_note(kind, *range_db) for kind, range_db in ranges_db)
