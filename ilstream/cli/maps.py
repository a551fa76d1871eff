"""`ilstream maps`: save a recording's auditory nerve rate maps."""

import argparse

from ilstream.cli.options import (
    DEFAULT_FULL_SCALE_TEXT,
    add_listener_option,
    add_track_option,
    create_suffix_parser,
    parse_positive_integer,
)
from ilstream.cli.output import ExitCode, print_message, print_result
from ilstream.text.formatting import escape_unprintable


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `maps`."""
    description = "save a recording's auditory nerve rate maps, adapted and unadapted"
    parser = subparsers.add_parser(
        "maps", help=description, description=description.capitalize() + "."
    )
    parser.set_defaults(run=_run_maps)
    add = parser.add_argument
    add("file", metavar="FILE", help="a recording, or - for standard input")
    add(
        "outputs",
        nargs="+",
        type=create_suffix_parser(".npz", ".png", ".svg"),
        metavar="OUTPUT",
        help=".npz, .png or .svg",
    )
    add(
        "--population",
        action="append",
        metavar="NAME",
        help="low, high, sustained or transient; may be repeated (default: all four)",
    )
    add(
        "--full-scale-db-spl",
        type=float,
        metavar="DB",
        help=f"the level of a full-scale sine (default: uncalibrated, {DEFAULT_FULL_SCALE_TEXT})",
    )
    add(
        "--channel", type=parse_positive_integer, metavar="N", help="from 1 (default: the talker's)"
    )
    add_track_option(add)
    add_listener_option(add)
    add("--seed", type=int, default=0, help="of the random spikes (default: 0)")
    add("--overwrite", action="store_true", help="replace outputs that exist")


def _run_maps(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from ilstream.hearing.nerve import POPULATIONS
    from ilstream.offline.maps import rate_maps
    from ilstream.reports.output_files import check_outputs
    from ilstream.reports.rate_maps import write_rate_maps

    check_outputs(args.outputs, filter(None, (args.file, args.listener)), overwrite=args.overwrite)
    with tqdm(bar_format="{n:.0f} s of audio", disable=None, leave=False, delay=1) as counter:
        maps = rate_maps(
            args.file,
            full_scale_db_spl=args.full_scale_db_spl,
            populations=args.population or POPULATIONS,
            channel=args.channel,
            track=args.track,
            listener=args.listener,
            seed=args.seed,
            for_picture=not any(path.lower().endswith(".npz") for path in args.outputs),
            progress=counter.update,
        )
    for path in args.outputs:
        write_rate_maps(maps, path, overwrite=args.overwrite)
    for path in args.outputs:
        print_result(
            escape_unprintable(f"Saved {path}: {maps.time_s[-1]:.2f} s of channel {maps.channel}")
        )
    if not maps.calibrated:
        print_message(
            f"uncalibrated: full scale is taken as {DEFAULT_FULL_SCALE_TEXT}; "
            "--full-scale-db-spl sets it"
        )
    return ExitCode.OK
