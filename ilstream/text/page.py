"""The text of the report's page, its plot and its markers."""

from bisect import bisect
from pathlib import Path
from typing import TYPE_CHECKING

from ilstream.text.advice import format_level_action
from ilstream.text.diagnosis import format_listener
from ilstream.text.formatting import escape_unprintable, format_timestamp
from ilstream.text.ratings import MASKED_RATING, SCORE_BANDS, get_score_band
from ilstream.text.stipa import METHOD_NOTE
from ilstream.text.tables import Row

if TYPE_CHECKING:
    from ilstream.results.result import Result
    from ilstream.results.stretches import Stretch

STRETCH_HEADINGS = ("from", "to", "mean", "lowest", "cause", "action")
QUIET_HEADINGS = ("from", "to", "action")
ONSET_HEADINGS = ("at", "depth", "lasts", "recovery", "cause")
MASKED_HEADINGS = ("from", "to", "began")
MASKED_LEGEND = "masked: no talker detected"
ORIGINAL_EXCERPT = "as it is"

SCALE_NOTE = (
    "The score estimates the share of words that the listener would get, out of those that "
    "someone with normal hearing would get in quiet: "
    + ", ".join(f"{band.name} from {band.lowest:.2f}" for band in SCORE_BANDS[:-1])
    + f", {SCORE_BANDS[-1].name} below that. It is drawn on the arcsine scale of speech "
    "audiometry, which spreads out the top."
)
ESTIMATE_NOTE = (
    "An STI or reverberation time that is estimated from speech certifies nothing. " + METHOD_NOTE
)


def format_file_name(result: Result) -> str:
    """Return the file's name without its directory."""
    return escape_unprintable(Path(result.file).name)


def format_caption(result: Result, title: str | None = None) -> str:
    """Return the title or file name, with the verdict, listener, cause and STI."""
    outcome = result.headline
    if result.score is not None:
        outcome = result.headline if result.has_excess_masking else f"score {result.score:.2f}"
        outcome += f" for {format_listener(result.listener)}"
        outcome += f"; cause: {result.cause}" if result.cause else ""
        if result.sti_range:
            outcome += "; STI est. {:.2f} to {:.2f}".format(*result.sti_range)
        elif result.sti is not None:
            outcome += f"; STI{'' if result.stipa else ' est.'} {result.sti:.2f}"
    name = escape_unprintable(title) if title else format_file_name(result)
    return f"{name}: {outcome}" if name else outcome


def format_verdict(result: Result) -> tuple[str, str]:
    """Return the headline as a large figure or word, and the rest of it."""
    if result.score is None and result.stipa:
        figure, _, rest = result.headline.partition(", ")
        return figure, rest
    if result.score is None:
        return "No score", result.headline
    figure, _, rest = result.headline.partition(" ")
    return figure.removesuffix(",").capitalize(), rest


def format_remixed_excerpt(reduction_db: float) -> str:
    """Return the label of an excerpt that has the advised reduction."""
    return f"background {reduction_db:.0f} dB lower"


def format_marker(stretch: Stretch) -> str:
    """Return a region's name, such as "0.62 poor (noise): Lower the background by 8 dB"."""
    name = f"{MASKED_RATING} (no talker detected)"
    if not stretch.masked:
        name = f"{stretch.mean_il:.2f} {get_score_band(stretch.mean_il).name}"
        name += f" ({stretch.cause})" if stretch.cause else ""
    return f"{name}: {stretch.action}" if stretch.action else name


def format_stretch_row(stretch: Stretch) -> Row:
    """Return the cells under STRETCH_HEADINGS."""
    return (
        *map(format_timestamp, (stretch.start_s, stretch.end_s)),
        *(f"{il:.2f}" for il in (stretch.mean_il, stretch.lowest_il)),
        MASKED_RATING if stretch.masked else stretch.cause or "",
        stretch.action or "",
    )


def format_quiet_marker(deficit_db: float) -> str:
    """Return the name of a region of quiet dialogue."""
    return f"quiet dialogue: {format_level_action(deficit_db)}"


def format_quiet_rows(result: Result) -> list[Row]:
    """Return a row under QUIET_HEADINGS for each stretch of quiet dialogue."""
    return [
        (format_timestamp(start_s), format_timestamp(end_s), format_level_action(deficit_db))
        for start_s, end_s, deficit_db in result.quiet_stretches
    ]


def format_onset_rows(result: Result) -> list[Row]:
    """Return a row under ONSET_HEADINGS for each onset."""
    recoveries = [*map(format_timestamp, result.recoveries_s), "-"]
    return [
        (
            format_timestamp(onset.time_s),
            f"{onset.depth:.2f}",
            f"{onset.duration_s:.1f} s",
            recoveries[bisect(result.recoveries_s, onset.time_s)],
            onset.cause or "",
        )
        for onset in result.onsets
    ]


def format_masked_rows(result: Result) -> list[Row]:
    """Return a row under MASKED_HEADINGS for each masked stretch."""
    return [
        (
            format_timestamp(start_s),
            format_timestamp(end_s),
            "in mid-speech" if cuts_off else "with no talker",
        )
        for start_s, end_s, cuts_off in result.masked_stretches
    ]


def format_calibration_note(full_scale_db_spl: float, *, is_calibrated: bool) -> str:
    """Return the note under a picture of rate maps."""
    level = f"full-scale sine is {full_scale_db_spl:g} dB SPL"
    return f"A {level}" if is_calibrated else f"Uncalibrated: assuming that a {level}"
