"""The `repr` of a `Result`."""

from typing import TYPE_CHECKING

from ilstream.listeners import NORMAL

if TYPE_CHECKING:
    from ilstream.results.result import Result


def format_result_repr(result: Result) -> str:
    """Return the main figures in one line, omitting those that have their default."""
    parts = [repr(result.file)] if result.file else []
    if result.stipa:
        parts += [f"sti={result.sti:.3f}", "sti_method='stipa'"]
    if result.score is None:
        parts += ["score=None", f"reason={result.reason!r}"]
    else:
        onsets = ", ".join(f"{time_s:.2f}" for time_s in result.onsets_s[:5])
        ellipsis = ", ..." if len(result.onsets_s) > 5 else ""
        parts += [f"score={result.score:.3f}", f"margin_db={result.margin_db:.1f}"]
        parts += [f"rating={result.rating!r}"] if result.has_excess_masking else []
        parts += [f"cause={result.cause!r}"] if result.cause else []
        parts.append(f"onsets_s=[{onsets}{ellipsis}]")
    parts += [f"masked_s={result.masked_s:.1f}"] if result.masked_s else []
    parts.append(f"duration_s={result.duration_s:.1f}")
    if result.channels > 1:
        parts.append(f"channel={result.channel}")
    if result.listener != NORMAL.name:
        parts.append(f"listener={result.listener!r}")
    if result.notes:
        parts.append(f"notes={result.notes}")
    return f"Result({', '.join(parts)}, model={result.model!r})"
