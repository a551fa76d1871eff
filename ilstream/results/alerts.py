"""Alerts: raised once when the score stays under a mark, and cleared once when it recovers."""

from collections import deque
from math import isnan
from statistics import fmean
from typing import NamedTuple

from ilstream.pipeline.readings import HOP_S, Flag, Reading, State
from ilstream.results.diagnosis import diagnose_recent_readings

_MAX_AVERAGED_COUNT = 600  # of the readings in an alert's score


class AlertRule(NamedTuple):
    """The mark, the time for which it must be crossed, and whether masked time is ignored."""

    under: float = 0.75
    after_s: float = 10.0
    allow_masked: bool = False


class Alert(NamedTuple):
    """An alert being raised or cleared."""

    status: str  # "raised" or "cleared"
    time_s: float
    since_s: float  # when the change began
    score: float | None  # the mean since then; None if the input was lost throughout
    state: str  # of the last reading, or "gap"
    cause: str | None
    advice: str | None


class AlertDetector:
    """Changes state when the time across the mark exceeds the time on this side by `after_s`.

    Jitter around the mark therefore changes nothing. Silence is not counted. Lost input and
    masked time count as under the mark.
    """

    def __init__(self, rule: AlertRule) -> None:
        self.rule = rule
        self.is_raised = False
        self._excess_count = 0  # readings across the mark, minus those on this side
        self._since_s = 0.0
        self._readings: deque[Reading] = deque(maxlen=_MAX_AVERAGED_COUNT)

    def process(self, reading: Reading) -> Alert | None:
        """Return the change of state that `reading` causes, if any."""
        is_gap = isnan(reading.il)
        if is_gap and not reading.flags & Flag.LOST_SAMPLES:
            return None
        if reading.state is State.MASKED and self.rule.allow_masked and not is_gap:
            return None
        if not self._excess_count:
            self._since_s = reading.time_s
            self._readings.clear()
        if not is_gap:
            self._readings.append(reading._replace(spectrogram=None))
        is_under = is_gap or reading.il < self.rule.under
        self._excess_count = max(0, self._excess_count + (1 if is_under != self.is_raised else -1))
        if self._excess_count < max(1, round(self.rule.after_s / HOP_S)):
            return None
        self._excess_count, self.is_raised = 0, not self.is_raised
        diagnosis = diagnose_recent_readings(
            self._readings if self.is_raised and not is_gap else ()
        )
        return Alert(
            "raised" if self.is_raised else "cleared",
            reading.time_s,
            self._since_s,
            fmean(each.il for each in self._readings) if self._readings else None,
            "gap" if is_gap else reading.state.value,
            diagnosis.cause,
            diagnosis.advice,
        )
