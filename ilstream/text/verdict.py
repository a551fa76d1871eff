"""The headline of a result, and the reasons for failing a pass mark."""

from ilstream.text.formatting import format_duration, format_time_span
from ilstream.text.ratings import get_score_band, has_excess_masking

NO_SCORE = "there is no score"
NO_STI = "there is no STI"
UNRELIABLE_STI = "fluctuating sound disturbed the measurement of the STI"
INCOMPLETE = "the transfer was interrupted before the end"
NO_STRETCH_SCORE = "its result is from an older journal, which has no score for stretches"

_ALLOW_MASKED_HINT = "if nobody speaks there, add --allow-masked"


def format_headline(score: float, masked_s: float, speech_s: float) -> str:
    """Return the verdict in one line. It rates the score only if little time is masked."""
    if warning := format_masking_warning(masked_s, speech_s):
        return f"{warning}; the rest scores {score:.2f}"
    band = get_score_band(score)
    return f"{score:.2f}, {band.name}: {band.meaning}"


def format_masking_warning(masked_s: float, speech_s: float) -> str:
    """Return the warning that replaces the rating, or "" if the masked time is not excessive."""
    if not has_excess_masking(masked_s, speech_s):
        return ""
    return f"masked for {_format_masked_time(masked_s, speech_s)}: any speech there is lost"


def format_excess_masking(masked_s: float, speech_s: float) -> str:
    """Return the failure reason for too much masked time."""
    return f"{_format_masked_time(masked_s, speech_s)} is masked ({_ALLOW_MASKED_HINT})"


def format_masked_stretch(start_s: float, end_s: float) -> str:
    """Return the failure reason for one masked stretch."""
    return f"{format_time_span(start_s, end_s)} is masked ({_ALLOW_MASKED_HINT})"


def format_missing_share(missing_share: float) -> str:
    """Return the failure reason for a damaged recording."""
    return f"{missing_share:.0%} of the recording is missing"


def format_low_score(score: float) -> str:
    """Return the failure reason for a score under the mark."""
    return f"the score is {score:.4f}"


def format_low_sti(sti: float) -> str:
    """Return the failure reason for an STI under the mark."""
    return f"the STI is {sti:.3f}"


def format_low_stretch_score(score: float) -> str:
    """Return the failure reason for a stretch under the mark."""
    return f"the worst stretch scores {score:.4f}"


def _format_masked_time(masked_s: float, speech_s: float) -> str:
    return f"{format_duration(masked_s)} of {format_duration(masked_s + speech_s)}"
