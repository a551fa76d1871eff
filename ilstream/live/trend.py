"""Whether the score is rising, falling or steady."""

from collections import deque
from collections.abc import Iterable
from math import isfinite
from statistics import fmean
from typing import NamedTuple

from ilstream.pipeline.readings import HOP_S, Reading, State


class TrendParameters(NamedTuple):
    """The trend compares the latest speech with the speech before it."""

    recent_s: float = 5.0  # of speech
    reference_s: float = 15.0  # of speech before that, of which `recent_s` is enough to start
    max_age_s: float = 120.0  # older speech is not compared
    min_change: float = 0.1  # in the mean `il`; a steady condition varies by less


PARAMETERS = TrendParameters()


class TrendEstimator:
    """Keeps the latest readings of speech."""

    def __init__(self) -> None:
        count = round((PARAMETERS.recent_s + PARAMETERS.reference_s) / HOP_S)
        self._history: deque[tuple[float, float]] = deque(maxlen=count)  # (time_s, il)

    def add_readings(self, readings: Iterable[Reading]) -> None:
        """Append the readings that have speech."""
        for reading in readings:
            if reading.state is State.SPEECH and isfinite(reading.il):
                self._history.append((reading.time_s, reading.il))

    def get_direction(self) -> int | None:
        """Return 1 for a rise, -1 for a fall, 0 for neither, or None with too little speech."""
        start_s = self._history[-1][0] - PARAMETERS.max_age_s if self._history else 0.0
        values = [il for time_s, il in self._history if time_s >= start_s]
        recent_count = round(PARAMETERS.recent_s / HOP_S)
        if len(values) < 2 * recent_count:
            return None
        change = fmean(values[-recent_count:]) - fmean(values[:-recent_count])
        return (change >= PARAMETERS.min_change) - (change <= -PARAMETERS.min_change)
