"""The events of a run: plain dicts, each with a "type" key."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from math import isnan
from typing import Any

from ilstream.pipeline.readings import HOP_S, Flag, Reading, to_json_value
from ilstream.reports.alert_command import AlertCommand
from ilstream.results.alerts import AlertDetector, AlertRule
from ilstream.results.result import Result
from ilstream.text.live import INPUT_LOST

Event = dict[str, Any]

_OUTAGE_READING_COUNT = round(1 / HOP_S)  # shorter input loss sets a flag but is no fault


def format_json_line(event: Event) -> str:
    """Return `event` as one line of strict ASCII JSON, including the newline."""
    return json.dumps(event, allow_nan=False) + "\n"


class EventEmitter:
    """Converts readings to events, and calls each of `listeners` with every event.

    With a `rule`, it also detects alerts and starts `command` for each.
    """

    def __init__(
        self,
        source: str,
        listeners: Iterable[Callable[[Event], object]] = (),
        rule: AlertRule | None = None,
        command: AlertCommand | None = None,
    ) -> None:
        self.source, self.listeners, self.command = source, list(listeners), command
        self.alerts = AlertDetector(rule) if rule else None
        self._emits_readings = bool(self.listeners)  # listeners added later need no readings
        self._lost_reading_count = 0

    def add(self, readings: Iterable[Reading]) -> None:
        """Emit `readings`, and the onsets, recoveries, faults and alerts that they cause."""
        for reading in readings:
            if self._emits_readings:
                self._emit_event("reading", **reading.as_dict())
            if reading.onset_s is not None:
                self._emit_event("onset", time_s=round(reading.onset_s, 3), cause=reading.cause)
            if reading.recovery_s is not None:
                self._emit_event("recovery", time_s=round(reading.recovery_s, 3))
            is_lost = isnan(reading.il) and reading.flags & Flag.LOST_SAMPLES
            self._lost_reading_count = self._lost_reading_count + 1 if is_lost else 0
            if self._lost_reading_count == _OUTAGE_READING_COUNT:
                self.emit_fault(INPUT_LOST)
            if self.alerts and (alert := self.alerts.process(reading)):
                details = to_json_value(alert._asdict() | self.alerts.rule._asdict(), 3)
                event = self._emit_event("alert", **details, source=self.source)
                if self.command:
                    self.command.start_process(alert.status, format_json_line(event))
        for message in self.command.poll_errors() if self.command else ():
            self.emit_fault(message)

    def emit_fault(self, message: str, *, is_fatal: bool = False) -> None:
        """Emit a fault event. `is_fatal` means that metering has stopped."""
        self._emit_event("fault", message=message, fatal=is_fatal)

    def emit_summary(self, result: Result) -> None:
        """Emit the summary, which is the last event of a run."""
        self._emit_event("summary", **result.summary())

    def _emit_event(self, event_type: str, **fields: Any) -> Event:
        clock = datetime.now().astimezone().isoformat(timespec="milliseconds")
        event = {"type": event_type, "clock": clock, **fields}
        for listener in self.listeners:
            listener(event)
        return event
