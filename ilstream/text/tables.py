"""Many results as rows of text, for the terminal, a page, a spreadsheet and a notebook."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ilstream.listeners.hearing_loss import ASSUMED_TALKER_DB_SPL
from ilstream.text.diagnosis import format_listener
from ilstream.text.formatting import escape_unprintable, format_timestamp
from ilstream.text.ratings import get_rating, has_excess_masking
from ilstream.text.result_notes import LEVEL_ASSUMED

if TYPE_CHECKING:
    from ilstream.results.result import Result

Row = Sequence[str]

RANKING_HEADINGS = (
    *("score", "rating", "margin", "good", "cause", "STI", "onsets"),
    *("length", "channel", "listener", "file"),
)
_BAND_KEYS = ("band_snr_db", "band_level_db", "edt_s", "t20_s", "t30_s", "c50_db", "range_db")
_NESTED_KEYS = (
    *_BAND_KEYS,
    "band_hz",
    "band_modulation",
    "score_without",
    "score_by_listener",
    "ear_scores",
    "stretches",
)


def format_channel_scores(scores: list[float | None]) -> str:
    """Return the score of each channel that has a talker, or "" if they are equal."""
    shown = {n: f"{score:.2f}" for n, score in enumerate(scores, 1) if score is not None}
    if len(set(shown.values())) < 2:
        return ""
    return ", ".join(f"{score} on channel {n}" for n, score in shown.items())


def format_flag_durations(flagged_s: dict[str, float]) -> str:
    """Return the time for which each flag was raised."""
    return ", ".join(f"{name.replace('_', ' ')} {s:.1f} s" for name, s in flagged_s.items())


def get_rank_key(summary: dict[str, Any]) -> tuple[float, float]:
    """Return a key that sorts best first, with the margin to break ties at the top of the scale.

    Excess masked time counts as lost speech, so that a buried recording cannot rank as clean.
    """
    if summary["score"] is None:
        return (2 if "error" in summary else 1), -(summary.get("sti") or 0)
    score, masked_s, speech_s = summary["score"], summary["masked_s"], summary["speech_s"]
    if has_excess_masking(masked_s, speech_s):
        score *= speech_s / (speech_s + masked_s)
    return -score, -summary["margin_db"]


def format_ranking_row(summary: dict[str, Any]) -> Row:
    """Return one file's summary, or its error, as the cells under RANKING_HEADINGS."""
    if "duration_s" not in summary:
        return (
            "-",
            "error",
            *[""] * (len(RANKING_HEADINGS) - 3),
            escape_unprintable(summary["error"]),
        )
    name = escape_unprintable(summary["file"])
    sti = "-" if summary["sti"] is None else f"{summary['sti']:.2f}"
    if summary.get("sti_method") == "stipa":  # a journal from before STIPA has no such key
        sti += " STIPA"
    elif summary["sti"] is not None:
        sti += " est."
    figures: Row = ("-", *[""] * 4, "" if sti == "-" else sti, "")
    if summary["score"] is not None:
        figures = (
            f"{summary['score']:.2f}",
            get_rating(summary["score"], summary["masked_s"], summary["speech_s"]),
            f"{summary['margin_db']:+z.1f} dB",
            f"{summary['share_good']:.0%}",
            summary["cause"] or "-",
            sti,
            str(len(summary["onsets_s"])),
        )
    listener = escape_unprintable(summary["listener"])
    if LEVEL_ASSUMED in summary["notes"]:
        listener += f" (assuming {ASSUMED_TALKER_DB_SPL:g} dB SPL)"
    channel = f"{summary['channel']} of {summary['channels']}"
    if remark := "; ".join(filter(None, [summary["reason"], *format_warnings(summary)])):
        name += f"  ({remark})"
    return (*figures, format_timestamp(summary["duration_s"]), channel, listener, name)


def format_warnings(summary: dict[str, Any]) -> list[str]:
    """Return the masked time, channel scores, notes and flags of one recording."""
    if "duration_s" not in summary:
        return []
    notes = [note for note in summary["notes"] if note != LEVEL_ASSUMED]
    masked = f"masked {summary['masked_s']:g} s" if summary["masked_s"] else ""
    warnings = (
        masked,
        format_channel_scores(summary["channel_scores"]),
        *notes,
        format_flag_durations(summary["flagged_s"]),
    )
    return list(filter(None, warnings))


def format_listeners(results: Iterable[Result]) -> str:
    """Return the distinct listeners of `results`."""
    level_note = f" (assuming a talker at {ASSUMED_TALKER_DB_SPL:g} dB SPL)"
    names = (format_listener(r.listener) + level_note * r.is_level_assumed for r in results)
    return " and ".join(dict.fromkeys(names))


def format_table(headings: Row, rows: Iterable[Row]) -> str:
    """Return right-aligned columns. The last column is not padded."""
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    widths[-1] = 0
    return "\n".join(
        "  ".join(map(str.rjust, line, widths, strict=True)).rstrip() for line in lines
    )


def truncate_rows(rows: list[Row]) -> list[Row]:
    """Return `rows`, or the first and last 25 if there are more than 60."""
    if len(rows) <= 60:
        return rows
    return [*rows[:25], [""] * (len(rows[0]) - 1) + [f"... {len(rows) - 50} more"], *rows[-25:]]


def flatten_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """Return one row, with a key such as "score_without_noise" for each part of a dict or band."""
    flat: dict[str, Any] = {}
    for name, value in summary.items():
        if name in _BAND_KEYS and value:
            value = dict(zip(summary["band_hz"], value, strict=True))
        if isinstance(value, dict):
            flat |= {f"{name}_{part}": entry for part, entry in value.items()}
        elif name not in _NESTED_KEYS:
            flat[name] = value
    return flat
