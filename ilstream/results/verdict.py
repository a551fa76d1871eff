"""Whether a recording passes a mark: the rules of the --fail options and of surveys."""

from typing import Any

from ilstream.text import verdict as verdict_text
from ilstream.text.ratings import has_excess_masking

_MAX_MISSING_SHARE = 0.1
_MIN_MASKED_STRETCH_S = 1.0  # shorter masking sound hides a word or two at most


def get_failure_reason(
    summary: dict[str, Any], mark: float, *, allow_masked: bool = False
) -> str | None:
    """Return why the score of `summary` fails `mark`, or None if it passes.

    The fields of a live run's `Statistics` are enough for `summary`.
    """
    if reason := _get_coverage_failure(summary, allow_masked):
        return reason
    return verdict_text.format_low_score(summary["score"]) if summary["score"] < mark else None


def get_stretch_failure_reason(
    summary: dict[str, Any], mark: float, *, allow_masked: bool = False
) -> str | None:
    """Return why the worst stretch of `summary` fails `mark`, or None if it passes."""
    if reason := _get_coverage_failure(summary, allow_masked):
        return reason
    if (score := summary.get("worst_stretch_score")) is None:
        return verdict_text.NO_STRETCH_SCORE
    if score < mark:
        return verdict_text.format_low_stretch_score(score)
    for stretch in () if allow_masked else summary["masked_stretches"]:
        if stretch["end_s"] - stretch["start_s"] >= _MIN_MASKED_STRETCH_S:
            return verdict_text.format_masked_stretch(stretch["start_s"], stretch["end_s"])
    return None


def get_sti_failure_reason(
    summary: dict[str, Any], mark: float, *, allow_masked: bool = False
) -> str | None:
    """Return why the STI of `summary`, by any method, fails `mark`, or None if it passes."""
    if summary.get("sti") is None:
        return verdict_text.NO_STI
    if summary.get("stipa_disturbance") == "fluctuating":
        return verdict_text.UNRELIABLE_STI
    is_estimate = summary.get("sti_method", "speech") == "speech"
    if is_estimate and (reason := _get_coverage_failure(summary, allow_masked)):
        return reason
    return verdict_text.format_low_sti(summary["sti"]) if summary["sti"] < mark else None


def _get_coverage_failure(summary: dict[str, Any], allow_masked: bool) -> str | None:
    """Return why the score does not represent the recording, or None if it does."""
    if summary["score"] is None:
        return verdict_text.NO_SCORE
    if summary.get("incomplete"):  # version 1 journals lack this key
        return verdict_text.INCOMPLETE
    if summary.get("missing_share", 0) > _MAX_MISSING_SHARE:
        return verdict_text.format_missing_share(summary["missing_share"])
    if not allow_masked and has_excess_masking(summary["masked_s"], summary["speech_s"]):
        return verdict_text.format_excess_masking(summary["masked_s"], summary["speech_s"])
    return None
