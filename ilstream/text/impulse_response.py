"""The figures of an impulse response as text."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from ilstream.text.formatting import escape_unprintable, format_band_label

if TYPE_CHECKING:
    from ilstream.results.impulse_response import RoomFigures, Withheld

FIGURE_NAMES = {"sti": "STI", "edt_s": "EDT", "t20_s": "T20", "t30_s": "T30", "c50_db": "C50"}
BAND_LIMITED_NOTE = "the sample rate is under 22.5 kHz, so the STI uses only part of the top octave"
CLIPPING_NOTE = "the recording clips, which lowers the range; record with less gain"
CHANNEL_NOTE = "channel {channel} of {channel_count} was analysed; --channel selects another"
SIGNAL_INSTRUCTIONS = {
    "stipa": "play it on repeat, at 60 dB(A) at 1 m or at the level at which the PA is used. "
    "Record 15 to 25 s at each position.",
    "sweep": "start recording, play all of it once, and give the recording to `ilstream impulse`.",
}
METHOD_TEXT = (
    "The STI is computed from the impulse response (IEC 60268-16, indirect method), so it assumes "
    "a linear system. EDT, T20, T30 and C50 follow ISO 3382-1. The range is how far an octave "
    "decays before it meets the noise. ilstream is not a certified instrument."
)


def format_headline(room: RoomFigures) -> str:
    """Return the STI, its letter and its conditions."""
    if room.sti is None:
        return "STI withheld"
    text = f"STI {room.sti:.2f} ({room.sti_letter})"
    if room.sti_without_ambient is not None:
        return f"{text} with the ambient noise, and {room.sti_without_ambient:.2f} without it"
    if room.speech_level_db:
        return f"{text} without noise, with masking and the reception threshold"
    return f"{text} without noise"


def format_band_table(room: RoomFigures) -> tuple[list[str], list[list[str]]]:
    """Return headings and rows, with a column for each octave."""
    figures: list[tuple[str, Sequence[float | None] | None, str]] = [
        ("EDT, s", room.edt_s, ".2f"),
        ("T20, s", room.t20_s, ".2f"),
        ("T30, s", room.t30_s, ".2f"),
        ("C50, dB", room.c50_db, "z.1f"),
        ("Range, dB", room.range_db, ".0f"),
        ("Speech, dB SPL", room.speech_level_db, ".0f"),
        ("Ambient, dB SPL", room.ambient_level_db, ".0f"),
    ]
    rows = [
        [label, *("-" if value is None else format(value, spec) for value in values)]
        for label, values, spec in figures
        if values
    ]
    return ["Octave, Hz", *map(format_band_label, room.band_hz)], rows


def _format_cause(entries: list[Withheld], sample_rate: int) -> str:
    if entries[0].cause == "sample_rate":
        return f"a sample rate of {sample_rate} Hz does not cover the octave"
    if entries[0].cause == "short_decay":
        return "the decay is too short for the octave filter to measure"
    required_db = max(entry.required_range_db for entry in entries)
    return f"it needs {required_db:g} dB of range over the noise"


def format_withheld(room: RoomFigures) -> dict[str, str]:
    """Return the reason for each figure that is absent in any octave, by attribute name."""
    reasons: dict[str, list[str]] = {}
    for (figure, _), group in groupby(room.withheld, lambda entry: (entry.figure, entry.cause)):
        entries = list(group)
        bands = ", ".join(str(entry.band_hz) for entry in entries)
        reason = f"at {bands} Hz {_format_cause(entries, room.sample_rate)}"
        reasons.setdefault(figure, []).append(reason)
    return {figure: "; ".join(parts) for figure, parts in reasons.items()}


def format_remarks(room: RoomFigures) -> list[str]:
    """Return a sentence for each echo, each withheld figure and each note."""
    remarks = [
        f"Echo {echo.delay_s * 1000:.0f} ms after the direct sound, at {echo.level_db:z.0f} dB: "
        f"its path is {343 * echo.delay_s:.0f} m longer."
        for echo in room.echoes
    ] or ["No strong echo."]
    withheld = format_withheld(room)
    remarks += [f"{FIGURE_NAMES[name]} withheld: {reason}." for name, reason in withheld.items()]
    if any(entry.cause == "range" for entry in room.withheld):
        remarks.append("For more range, play the sweep louder or measure when it is quieter.")
    return remarks + [f"Note: {escape_unprintable(note)}." for note in room.notes]


def format_summary(room: RoomFigures) -> str:
    """Return all figures as lines for a terminal."""
    headings, rows = format_band_table(room)
    width = max(len(row[0]) for row in (headings, *rows))
    table = [
        row[0].ljust(width) + "".join(cell.rjust(7) for cell in row[1:])
        for row in (headings, *rows)
    ]
    name = f"{escape_unprintable(room.file)}: " if room.file else ""
    lines = [name + format_headline(room), *table, *format_remarks(room)]
    return "\n  ".join(lines)
