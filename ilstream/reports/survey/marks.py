"""The pass marks of a survey."""

from numbers import Real
from typing import Any, NamedTuple

from ilstream.errors import InputError
from ilstream.results.verdict import get_failure_reason, get_sti_failure_reason
from ilstream.text.ratings import GOOD_IL

DEFAULT_STI_MARK = 0.5  # the usual requirement for a PA or a voice alarm


class Marks(NamedTuple):
    """A mark that is None does not apply."""

    score: float | None
    sti: float | None
    is_default: bool  # then a recording with a score can pass without an STI
    allow_masked: bool

    def get_failure_reason(self, summary: dict[str, Any]) -> str | None:
        """Return why `summary` fails, or None if it passes."""
        has_score = summary.get("score") is not None
        is_measured = summary.get("sti_method", "speech") != "speech"
        reason = None
        if self.score is not None and (has_score or not is_measured or self.sti is None):
            summary = {"score": None} | summary
            reason = get_failure_reason(summary, self.score, allow_masked=self.allow_masked)
        is_exempt = self.is_default and has_score and summary.get("sti") is None
        if reason is None and self.sti is not None and not is_exempt:
            reason = get_sti_failure_reason(summary, self.sti, allow_masked=self.allow_masked)
        return reason


def create_marks(mark: Any = None, sti_mark: Any = None, allow_masked: bool = False) -> Marks:
    """Return the marks that are given, or both defaults if neither is."""
    for name, value in ("mark", mark), ("sti_mark", sti_mark):
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
            raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
    if mark is None and sti_mark is None:
        return Marks(GOOD_IL, DEFAULT_STI_MARK, True, allow_masked)
    score, sti = (None if value is None else float(value) for value in (mark, sti_mark))
    return Marks(score, sti, False, allow_masked)
