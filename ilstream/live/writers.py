"""The files that are written incrementally: the CSV log and the recording."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ilstream.audio.dsp.resample import Resampler
from ilstream.audio.recorder import Recorder
from ilstream.errors import OutputError
from ilstream.live.monitor import Update
from ilstream.reports.csv_log import CsvLog
from ilstream.reports.output_files import convert_write_errors, create_locked_file
from ilstream.reports.records import Records


class Writers:
    """Written on the monitor's thread, so that a busy window cannot delay them.

    After a write error, that file is abandoned and the error is added to `failures`.
    With `fill_gaps`, lost input is recorded as silence, so that later times are preserved.
    """

    def __init__(self, records: Records, sample_rate: int, *, fill_gaps: bool) -> None:
        self.failures: list[OutputError] = []
        self.open_paths = [path for path in (records.csv, records.record) if path]
        self._records, self._fill_gaps = records, fill_gaps
        self._lock = threading.Lock()
        self._log: CsvLog | None = None
        self._recorder: Recorder | None = None
        self._recorded_until_s = 0.0
        if records.csv:
            self._log = CsvLog(records.csv, clock=True, overwrite=records.overwrite)
        if records.record:
            with convert_write_errors(records.record):
                file = create_locked_file(records.record, overwrite=records.overwrite)
                self._recorder = Recorder(file, sample_rate)
        self.set_input_rate(sample_rate)

    def set_input_rate(self, sample_rate: int) -> None:
        """Set the `sample_rate` of the next updates. They are resampled to the recording's."""
        if self._recorder:
            self._resampler = Resampler(sample_rate, self._recorder.sample_rate)

    def write_update(self, update: Update) -> None:
        """Append `update` to both files."""
        with self._lock:
            if self._log and self._records.csv in self.open_paths:
                with self._handle_write_errors(self._records.csv):
                    self._log.add(update.readings)
            if self._recorder and self._records.record in self.open_paths:
                gap_s = max(0.0, update.start_s - self._recorded_until_s) * self._fill_gaps
                self._recorded_until_s = update.end_s
                with self._handle_write_errors(self._records.record):
                    self._recorder.write(
                        self._resampler.process(update.samples),
                        after_silent_frames=round(gap_s * self._recorder.sample_rate),
                    )

    def close(self) -> None:
        """Close both files."""
        with self._lock:
            self.open_paths = []
            if self._log:
                self._log.close()
            if self._recorder:
                with suppress(OSError):  # every write was flushed, or is in `failures`
                    self._recorder.close()

    @contextmanager
    def _handle_write_errors(self, path: str) -> Iterator[None]:
        try:
            with convert_write_errors(path):
                yield
        except (OutputError, BrokenPipeError) as error:
            failure = OutputError(
                str(error) if isinstance(error, OutputError) else f"{path} has no reader"
            )
            self.open_paths = [other for other in self.open_paths if other != path]
            self.failures = [*self.failures, failure]
