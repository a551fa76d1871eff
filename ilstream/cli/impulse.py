"""`ilstream impulse`: the STI and decay times from an impulse response or a recorded sweep."""

import argparse

from ilstream.cli import batches, options
from ilstream.cli.output import check_pass_marks, print_result


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `impulse`."""
    parser = subparsers.add_parser(
        "impulse",
        help="measure the STI and decay times from a sweep or an impulse response",
        description="Give the STI, and EDT, T20, T30 and C50 by octave, for an impulse response "
        "or a recording of `ilstream generate sweep`.",
    )
    add = parser.add_argument
    add("file", metavar="FILE", help="the response or the recording")
    add("--json", action="store_true", help="print one JSON object")
    add(
        "--channel",
        type=options.parse_positive_integer,
        metavar="N",
        help="analyse this channel, counting from 1 (default: the first that is not silent)",
    )
    add = parser.add_argument_group("levels").add_argument
    add("--ambient", metavar="FILE", help="include the noise of this calibrated recording")
    add("--full-scale-db-spl", type=float, metavar="DB", help="its calibration (see `calibrate`)")
    options.add_speech_level_option(add)
    add = parser.add_argument_group("records").add_argument
    parse_image_path = options.create_suffix_parser(".png", ".svg")
    add("--plot", type=parse_image_path, metavar="FILE", help="draw the decay, as .png or .svg")
    options.add_report_options(add)
    options.add_sti_mark_option(add)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Analyse the file and return the exit code."""
    from ilstream.offline.impulse_response import analyze_impulse_response
    from ilstream.reports.output_files import check_outputs

    inputs = filter(None, [args.file, args.ambient])
    check_outputs([args.plot, args.report], inputs, overwrite=args.overwrite)
    room = analyze_impulse_response(
        args.file,
        channel=args.channel,
        ambient=args.ambient,
        full_scale_db_spl=args.full_scale_db_spl,
        speech_level_db=args.speech_level,
    )
    try:  # before printing, which can fail
        if args.plot:
            room.write_plot(args.plot, title=args.title, overwrite=args.overwrite)
        if args.report:
            room.write_report(args.report, title=args.title, overwrite=args.overwrite)
    finally:
        if args.json:
            batches.print_json(room.summary())
        else:
            print_result(repr(room))
    return check_pass_marks(args, [room.summary()])
