"""The text views: a few lines redrawn in a terminal, or one line a second in a pipe."""

import math
import sys
from collections import deque
from contextlib import suppress

from ilstream.live.monitor import Update
from ilstream.live.onset_log import Onset
from ilstream.live.session import Session
from ilstream.pipeline.readings import Flag, Reading, get_flag_names
from ilstream.reports.events import Event
from ilstream.results.diagnosis import Diagnosis
from ilstream.text import live as text
from ilstream.text import stipa as stipa_text
from ilstream.text.diagnosis import format_listener
from ilstream.text.formatting import (
    escape_unprintable,
    format_frequency,
    format_threshold,
    format_timestamp,
)
from ilstream.text.ratings import get_score_band
from ilstream.ui.status import WAITING, Status, format_onset_error, get_status, normalize_snr

_STALE_REFRESH_COUNT = 2  # without an update, after which the value is no longer shown
_REFRESHES_PER_SUMMARY = 4
_READINGS_PER_UPDATE = 2  # more would increase what a killed process loses from its log
_READINGS_PER_COLUMN = 2
_READINGS_PER_LINE = 10
_READINGS_PER_ADVICE = 100
_CURVE_COLUMN_COUNT = 75


class LineView:
    """For a pipe or a file: one line a second, each event, and the advice every 10 s."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._status = WAITING
        self._flags = Flag.NONE  # accumulated over the current second
        self._reading_count = 0
        self._alert_lines: deque[str] = deque(maxlen=100)
        session.readings_per_update = _READINGS_PER_UPDATE
        session.events.listeners.append(self._handle_event)

    def start(self) -> None:
        """Print the source and the options. The session must have started."""
        source, options, replay = self._session.source, self._session.options, self._session.replay
        header = text.TERMINAL_HEADER.format(
            activity=source.activity,
            source=source.name,
            sample_rate=source.sample_rate,
            model=options.model.name,
            threshold=format_threshold(options.threshold),
            listener=format_listener(options.listener.name),
        )
        lines = [header]
        if replay and replay.playback_error and not replay.muted:
            lines.append(text.SILENT_PLAYBACK.format(reason=replay.playback_error))
        self._print_lines([escape_unprintable(line) for line in lines])

    def refresh(self) -> None:
        """Print the new updates."""
        self._print_lines(self._consume_updates())

    def finish(self) -> None:
        """Print the remaining updates."""
        self._print_lines([*self._consume_updates(), ""])

    def _print_lines(self, lines: list[str]) -> None:
        if lines:
            print("".join(f"{line}\n" for line in lines), end="", flush=True)

    def _handle_event(self, event: Event) -> None:
        if event["type"] == "alert":
            self._alert_lines.append(_prefix_time(event["time_s"], text.format_alert(event)))

    def _consume_updates(self) -> list[str]:
        """Empty the session's queue, and return the lines to print permanently."""
        lines = []
        while self._session.updates:
            update = self._session.updates.popleft()
            for reading in update.readings:
                lines += self._consume_reading(reading, update)
        while self._alert_lines:
            lines.append(self._alert_lines.popleft())
        return lines

    def _consume_reading(self, reading: Reading, update: Update) -> list[str]:
        self._status = get_status(update._replace(readings=[reading]), self._session.source)
        self._flags |= reading.flags
        self._reading_count += 1
        lines = self._format_events(reading) + self._add_reading(reading)
        if self._reading_count % _READINGS_PER_LINE == 0:
            self._flags = reading.flags
        return lines

    def _add_reading(self, reading: Reading) -> list[str]:
        """Return the periodic lines that are due at `reading`."""
        if self._reading_count % _READINGS_PER_LINE:
            return []
        lines = [self._format_reading(reading)]
        if not self._status.has_value:
            lines[0] += f"  ({self._status.detail})"
        if self._reading_count % _READINGS_PER_ADVICE == 0:
            history = self._session.history
            summary = text.format_masking_lines(history.compute_statistics())
            if self._status.has_value:
                summary += text.format_diagnosis_lines(history.compute_diagnosis())
            lines += [" " * 10 + line for line in summary + self._format_stipa(reading)]
        return lines

    def _format_stipa(self, reading: Reading | None) -> list[str]:
        if not (reading and reading.stipa) or self._status is WAITING:
            return []
        session = self._session
        return stipa_text.format_live_lines(
            reading.stipa, session.options, session.source.sample_rate
        )

    def _format_events(self, reading: Reading) -> list[str]:
        if reading.onset_s is not None:
            onset = Onset(reading.onset_s, self._session.monitor.find_true_onset_s(reading.time_s))
            true_time = "" if onset.true_s is None else format_timestamp(onset.true_s)
            line = text.format_onset_event(reading.cause, true_time, format_onset_error(onset))
            return [_prefix_time(onset.detected_s, line)]
        if reading.recovery_s is not None:
            return [_prefix_time(reading.recovery_s, "recovery")]
        return []

    def _format_reading(self, reading: Reading) -> str:
        fields = [_format_value(self._status), f"level {reading.level_dbfs:z.0f} dBFS"]
        if self._status.has_value:
            fields.append("MASKED" if self._status.is_masked else reading.cause or "")
        fields += [name.replace("_", " ").upper() for name in get_flag_names(self._flags)]
        fields += [
            f"{name.upper()} ADDED" for name in self._session.get_impairment_names(reading.time_s)
        ]
        return _prefix_time(reading.time_s, "  ".join(filter(None, fields)))


class TerminalView(LineView):
    """Events scroll up above a few redrawn lines. Errors from a closed terminal are ignored."""

    def __init__(self, session: Session) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__(session)
        self._live = Live(
            console=Console(),
            auto_refresh=False,
            transient=True,
            redirect_stderr=sys.stderr.isatty(),
        )
        has_blocks = "utf" in sys.stdout.encoding.lower() and not self._live.console.legacy_windows
        self._bar_characters = "▁▂▃▄▅▆▇█" if has_blocks else "_.-=+*#@"
        self._curve: deque[str] = deque(maxlen=_CURVE_COLUMN_COUNT)
        self._last_reading: Reading | None = None
        self._totals: list[str] = []
        self._masking_lines: list[str] = []
        self._diagnosis_lines: list[str] = []
        self._refresh_count = self._idle_refresh_count = 0

    def start(self) -> None:
        """Print the header, and start redrawing below it."""
        super().start()
        with suppress(OSError):
            self._live.start()

    def refresh(self) -> None:
        """Show the new updates, and remove a value that is no longer current."""
        from rich.text import Text

        self._idle_refresh_count = 0 if self._session.updates else self._idle_refresh_count + 1
        if self._idle_refresh_count >= _STALE_REFRESH_COUNT:
            self._status = WAITING
        super().refresh()
        with suppress(OSError):
            self._live.update(Text("\n".join(self._format_live_lines())), refresh=True)

    def finish(self) -> None:
        """Erase the redrawn lines, so that no value appears current."""
        with suppress(OSError):
            self._live.stop()
        super().finish()

    def _print_lines(self, lines: list[str]) -> None:
        with suppress(OSError):
            if lines:
                self._live.console.out("\n".join(lines), highlight=False)

    def _add_reading(self, reading: Reading) -> list[str]:
        self._last_reading = reading
        if self._reading_count % _READINGS_PER_COLUMN == 0:
            self._curve.append(self._format_bar(reading.il) if math.isfinite(reading.il) else " ")
        return []

    def _format_bar(self, height: float) -> str:
        return self._bar_characters[min(int(8 * height), 7)]

    def _format_diagnosis(self, diagnosis: Diagnosis) -> list[str]:
        lines = text.format_diagnosis_lines(diagnosis)
        if diagnosis.band_snr_db:
            bars = (
                f"{format_frequency(hz)} {self._format_bar(normalize_snr(snr_db))}"
                for hz, snr_db in zip(diagnosis.band_hz, diagnosis.band_snr_db, strict=True)
            )
            lines.append(f"By octave: {'  '.join(bars)}")
        return lines

    def _update_summary(self) -> None:
        history = self._session.history
        statistics = history.compute_statistics()
        self._totals = [f"mean {statistics.score:.2f}"] if statistics.score is not None else []
        if statistics.masked_s:
            self._totals.append(f"masked {format_timestamp(statistics.masked_s, 0)}")
        self._masking_lines = text.format_masking_lines(statistics)
        if self._status.has_value:
            self._diagnosis_lines = self._format_diagnosis(history.compute_diagnosis())

    def _format_live_lines(self) -> list[str]:
        session, reading = self._session, self._last_reading
        if not self._status.has_value:
            self._diagnosis_lines = []
        if self._refresh_count % _REFRESHES_PER_SUMMARY == 0:
            self._update_summary()
        self._refresh_count += 1
        details = [self._status.detail, *self._totals]
        if session.source.channels > 1:
            details.append(f"channel {session.monitor.meter.channel}")
        return [
            "".join(self._curve)[1 - self._live.console.width :],
            self._format_reading(reading) if reading else self._status.state,
            "; ".join(details),
            *self._masking_lines,
            *self._diagnosis_lines,
            *self._format_stipa(reading),
        ]


def _prefix_time(time_s: float, line: str) -> str:
    return f"{format_timestamp(time_s):>8}  {line}"


def _format_value(status: Status) -> str:
    if math.isfinite(status.sti):
        return f"STI {stipa_text.format_sti_with_letter(status.sti)}"
    if not status.has_value:
        return status.state
    rating = get_score_band(status.il).name
    return f"IL {status.il:.2f} {rating:<4}  margin {status.margin_db:+z5.1f} dB"
