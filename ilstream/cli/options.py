"""The options that the commands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ilstream.audio.devices.calibration import DEFAULT_FULL_SCALE_DB_SPL
from ilstream.cli.output import ExitCode
from ilstream.errors import OutputError
from ilstream.paths import expand_home
from ilstream.text.ratings import SCORE_BANDS

if TYPE_CHECKING:
    from ilstream.pipeline.options import Options
    from ilstream.reports.records import Records

SCALE_HELP = (
    "A score, from 0 to 1, estimates the share of words that a listener would get, out of those "
    "that normal ears get in quiet: "
    + "; ".join(f"from {band.lowest:g} is {band.name} ({band.meaning})" for band in SCORE_BANDS)
    + "."
)
DEFAULT_FULL_SCALE_TEXT = f"{DEFAULT_FULL_SCALE_DB_SPL:g} dB SPL"
_MAX_SECONDS = 1e8


def parse_fraction(text: str) -> float:
    """Parse a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def parse_seconds(text: str) -> float:
    """Parse a non-negative time in seconds."""
    if not 0 <= float(text) < _MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"{text} is not a time in seconds")
    return float(text)


def parse_positive_integer(text: str) -> int:
    """Parse an integer of 1 or more."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 up")
    return int(text)


def parse_output_path(text: str) -> str:
    """Parse the path of an output file."""
    if text in ("", "-"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a file's name")
    return expand_home(text)


def _parse_log_path(text: str) -> str:
    return text if text == "-" else parse_output_path(text)


def _parse_report_path(text: str) -> str:
    if Path(text).suffix.lower() == ".pdf":
        raise argparse.ArgumentTypeError("it must be .html; for a PDF, print that from a browser")
    return parse_output_path(text)


def create_suffix_parser(*suffixes: str) -> Callable[[str], str]:
    """Return a parser of output paths that end in one of `suffixes`."""

    def parse_path(text: str) -> str:
        if Path(text).suffix.lower() not in suffixes:
            choices = " or ".join(filter(None, (", ".join(suffixes[:-1]), suffixes[-1])))
            raise argparse.ArgumentTypeError(f"{text} must end in {choices}")
        return parse_output_path(text)

    return parse_path


def add_meter_options(parser: argparse.ArgumentParser) -> None:
    """Add --model, --threshold, --channel, --track, --listener and the meter's other options."""
    add = parser.add_argument_group("meter").add_argument
    add("--model", default="default", help='"default", "paper" or a model file')
    add(
        "--threshold",
        type=parse_fraction,
        metavar="IL",
        help="mark a noise onset when the reading falls under this (default: the model's own)",
    )
    add(
        "--channel",
        type=parse_positive_integer,
        metavar="N",
        help="score this channel, counting from 1 (default: the talker's at each moment)",
    )
    add_track_option(add)
    add_listener_option(add)
    add(
        "--binaural",
        action="store_true",
        help="the two channels are the left and the right ear: score for a listener who uses both",
    )
    add(
        "--full-scale-db-spl",
        type=float,
        metavar="DB",
        help="the level of a full-scale sine, for sound levels, audibility and the rate maps "
        "(see `calibrate`)",
    )
    add("--stipa", action="store_true", help="measure STIPA even if it is too buried to recognise")
    add(
        "--ambient",
        metavar="FILE",
        help="predict the STI with this noise added; record it with the same microphone and gain",
    )


def add_track_option(add_argument: Callable[..., object]) -> None:
    """Add --track."""
    add_argument(
        "--track",
        type=parse_positive_integer,
        metavar="N",
        help="of several audio tracks, take this one, counting from 1 (default: a player's choice)",
    )


def add_listener_option(add_argument: Callable[..., object]) -> None:
    """Add --listener."""
    add_argument(
        "--listener",
        metavar="WHO",
        help="normal (default), child, non-native, an age, a standard audiogram (N1 to N7, "
        "S1 to S3), or an audiogram's CSV file",
    )


def add_speech_level_option(add_argument: Callable[..., object]) -> None:
    """Add --speech-level."""
    add_argument(
        "--speech-level",
        type=float,
        metavar="DB",
        help="for an impulse response: the speech at the microphone in dB(A), against which "
        "ambient noise and masking are applied (default: 60)",
    )


def add_record_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the common options of `Records` and --fail-under, and return their group."""
    group = parser.add_argument_group("records")
    add = group.add_argument
    add(
        "--csv",
        type=_parse_log_path,
        metavar="FILE",
        help="log every reading as the run goes; - prints them",
    )
    add_report_options(add)
    parse_image_path = create_suffix_parser(".png", ".svg")
    add("--plot", type=parse_image_path, metavar="FILE", help="draw the curve, as .png or .svg")
    add(
        "--markers",
        type=create_suffix_parser(".txt", ".csv", ".edl", ".srt"),
        metavar="FILE",
        help="write each poor, masked or quiet stretch as a region: .txt for Audacity, .csv for "
        "Reaper, .edl for Resolve and Premiere, or .srt as subtitles",
    )
    add(
        "--labels",
        type=parse_output_path,
        metavar="FILE.txt",
        help="export onsets as Audacity labels",
    )
    add(
        "--fail-under",
        type=parse_fraction,
        metavar="SCORE",
        help=f"exit with {ExitCode.PASS_MARK_FAILED} if a score is under this, there is none, "
        "or over a tenth of the recording is missing or masked",
    )
    add(
        "--fail-stretch-under",
        type=parse_fraction,
        metavar="SCORE",
        help="the same for the worst stretch; a masked second fails it too",
    )
    add_sti_mark_option(add)
    add_allow_masked_option(add)
    return group


def add_sti_mark_option(add_argument: Callable[..., object]) -> None:
    """Add --fail-under-sti."""
    add_argument(
        "--fail-under-sti",
        type=parse_fraction,
        metavar="STI",
        help=f"exit with {ExitCode.PASS_MARK_FAILED} if an STI is under this, is unreliable, or "
        "there is none",
    )


def add_table_option(add_argument: Callable[..., object]) -> None:
    """Add --table."""
    parse_path = create_suffix_parser(".csv")
    add_argument("--table", type=parse_path, metavar="FILE.csv", help="save a row for each file")


def add_allow_masked_option(add_argument: Callable[..., object]) -> None:
    """Add --allow-masked."""
    add_argument(
        "--allow-masked",
        action="store_true",
        help="take loud sound with no talker as an interlude: it fails no mark and raises no alert",
    )


def add_report_options(add: Callable[..., object]) -> None:
    """Add --report, --title and --overwrite."""
    add(
        "--report", type=_parse_report_path, metavar="FILE.html", help="write a self-contained page"
    )
    add("--title", metavar="TEXT", help="the report's heading")
    add("--overwrite", action="store_true", help="replace files that exist (never an input)")


def get_requested_records(args: argparse.Namespace) -> Records:
    """Return the records that `args` requests."""
    from ilstream.reports.records import Records

    return Records(**{name: vars(args)[name] for name in Records._fields if name in args})


def get_meter_options(args: argparse.Namespace) -> Options:
    """Return the meter options that `args` requests."""
    from ilstream.listeners import get_listener
    from ilstream.pipeline.options import Options

    if args.ambient and "ambient_power" not in args:  # a command may ask several times
        from ilstream.offline.ambient import measure_ambient

        args.ambient_power = measure_ambient(args.ambient, args.channel)
    return Options(
        model=args.model or "default",
        threshold=args.threshold,
        channel=args.channel,
        track=args.track,
        listener=get_listener(args.listener),
        full_scale_db_spl=args.full_scale_db_spl,
        binaural=args.binaural,
        stipa=args.stipa,
        ambient_power=vars(args).get("ambient_power"),
    )


def check_records(
    args: argparse.Namespace, inputs: Iterable[str | None] = (), paths: Iterable[str] | None = None
) -> None:
    """Raise OutputError if a requested record, or any of `paths`, cannot be written safely."""
    from ilstream.reports.output_files import check_outputs

    named = (*inputs, args.model, args.listener, vars(args).get("ambient"))
    sources = [source for source in named if source is not None]
    if vars(args).get("csv") == "-" and vars(args).get("json"):
        raise OutputError("--csv - and --json cannot share standard output; give --csv a file")
    paths = get_requested_records(args).paths if paths is None else paths
    check_outputs([path for path in paths if path != "-"], sources, overwrite=args.overwrite)
