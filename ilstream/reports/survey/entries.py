"""One recording of a comparison: its figures, its verdict and its change."""

from dataclasses import dataclass
from functools import cached_property
from math import hypot
from typing import Any, NamedTuple, Protocol

from ilstream.pipeline.readings import to_json_value
from ilstream.reports.survey.marks import Marks
from ilstream.results.result import Result
from ilstream.results.uncertainty import compute_change_uncertainty, compute_score_uncertainty


class Summarizable(Protocol):
    """A `Result`, or the result of an impulse response."""

    def summary(self) -> dict[str, Any]:
        """Return the figures as plain values."""


class Change(NamedTuple):
    """A difference, and half the width of the interval around it."""

    amount: float
    uncertainty: float

    @property
    def sign(self) -> int:
        """1 for better, -1 for worse, and 0 if the interval includes no change."""
        return (self.amount > self.uncertainty) - (self.amount < -self.uncertainty)


@dataclass(frozen=True, eq=False)
class Entry:
    """One position in one set."""

    set_name: str
    position: str
    result: Summarizable | None  # None if it could not be read
    error: str | None
    marks: Marks
    baseline: Entry | None  # what its change is measured from

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The result's summary, with the score's uncertainty. It always has "score" and "sti"."""
        if self.result is None:
            return {"score": None, "sti": None, "error": self.error}
        uncertainty = None
        if isinstance(self.result, Result) and self.result.score is not None:
            uncertainty = round(compute_score_uncertainty(self.result), 4)
        summary = self.result.summary()
        return summary | {"score": summary.get("score"), "score_uncertainty": uncertainty}

    @property
    def score(self) -> float | None:
        """None if there is none."""
        return self.figures["score"]

    @property
    def sti(self) -> float | None:
        """Measured if there is a measurement, and else estimated."""
        return self.figures["sti"]

    @property
    def is_measured(self) -> bool:
        """Whether `sti` comes from a test signal or an impulse response."""
        return self.sti is not None and self.figures["sti_method"] != "speech"

    @cached_property
    def failure_reason(self) -> str | None:
        """Why it fails the marks, or None."""
        return self.marks.get_failure_reason(self.figures)

    @property
    def passed(self) -> bool:
        """Whether it meets the marks."""
        return self.failure_reason is None

    @cached_property
    def changes(self) -> dict[str, Change]:
        """Of the "score" and the "sti", where both this and its baseline have one."""
        changes: dict[str, Change] = {}
        if not (baseline := self.baseline):
            return changes
        before, after = baseline.result, self.result
        if baseline.score is not None and self.score is not None:
            assert isinstance(before, Result) and isinstance(after, Result)
            uncertainty = compute_change_uncertainty(before, after)
            changes["score"] = Change(self.score - baseline.score, uncertainty)
        if baseline.sti is not None and self.sti is not None:
            uncertainty = hypot(*(each.figures["sti_uncertainty"] for each in (baseline, self)))
            changes["sti"] = Change(self.sti - baseline.sti, uncertainty)
        return changes

    def summary(self) -> dict[str, Any]:
        """Return the figures, the verdict and the changes as plain values."""
        summary = {"set": self.set_name, "position": self.position, **self.figures}
        summary |= {"mark": self.marks.score, "sti_mark": self.marks.sti, "passed": self.passed}
        for name in ("score", "sti"):
            change = self.changes.get(name)
            summary |= {
                f"{name}_change": change and to_json_value(change.amount, 4),
                f"{name}_change_uncertainty": change and to_json_value(change.uncertainty, 4),
                f"{name}_changed": change and bool(change.sign),
            }
        return summary
