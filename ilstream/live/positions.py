"""The positions of a survey that is measured live: named stretches of the run."""

from dataclasses import replace
from typing import NamedTuple

from ilstream.errors import InputError
from ilstream.live.history import History
from ilstream.results.result import Result
from ilstream.text.survey import format_empty_position

STRETCH_S = 15.0


class CapturedStretch(NamedTuple):
    """A stretch that awaits its name."""

    result: Result
    history: History
    end_s: float


class Positions:
    """The results of the positions, in the order in which they were added."""

    def __init__(self) -> None:
        self.results: dict[str, Result] = {}  # replaced on every change, never mutated
        self._last_added: CapturedStretch | None = None

    @property
    def default_name(self) -> str:
        """The name to suggest for the next position."""
        return f"Position {len(self.results) + 1}"

    def get_new_duration_s(self, history: History) -> float:
        """Return the time in `history` since the end of the last position."""
        now_s, last = history.monitor.position_s, self._last_added
        is_continued = last and last.history is history and last.end_s <= now_s
        return now_s - last.end_s if last and is_continued else now_s

    def capture_stretch(self, history: History) -> CapturedStretch:
        """Return the last STRETCH_S of `history`, excluding any overlap with the last position."""
        end_s = history.monitor.position_s
        start_s = max(0.0, end_s - min(self.get_new_duration_s(history), STRETCH_S))
        result = history.create_partial_result(start_s, end_s)
        if result.score is None and result.sti is None and not result.masked_s:
            raise InputError(format_empty_position(result, STRETCH_S))
        return CapturedStretch(result, history, end_s)

    def add(self, name: str, stretch: CapturedStretch) -> None:
        """Store `stretch` under `name`, with a suffix if the name is in use."""
        base_name = name = name.strip() or self.default_name
        if name in self.results and self.results[name].sti_method != stretch.result.sti_method:
            name = f"{name} {stretch.result.sti_method}"  # the page shows both STIs side by side
        count = 1
        while name in self.results:
            count += 1
            name = f"{base_name} ({count})"
        self.results = self.results | {name: replace(stretch.result, file=name)}
        self._last_added = stretch

    def remove(self, name: str) -> None:
        """Remove the position `name`."""
        self.results = {other: result for other, result in self.results.items() if other != name}
