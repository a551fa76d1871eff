"""`ilstream compare`: a survey of positions, or several sets of recordings paired by name."""

import argparse
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ilstream.cli import batches, options
from ilstream.cli.output import ExitCode, print_message, print_result
from ilstream.errors import InputError

if TYPE_CHECKING:
    from ilstream.offline.pairing import Pairing
    from ilstream.reports.survey.comparison import Comparison

_PAGE_OPTIONS = ("client", "site", "instrument", "notes", "plan", "positions", "plan_width_m")


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `compare`."""
    parser = subparsers.add_parser(
        "compare",
        help="survey a room, or compare before and after",
        description="Check each recording of speech or STIPA against the pass marks, and compare "
        "it with the one of the same name in the first directory. One directory alone gives a "
        "survey. Single files are compared with the first. With no --fail option, the marks are "
        "a score of 0.9 and an STI of 0.5, and they do not set the exit code.",
        epilog=options.SCALE_HELP,
    )
    add = parser.add_argument
    add("sets", nargs="+", metavar="DIRECTORY", help="a directory of recordings, or one recording")
    add("--impulse", action="store_true", help="the recordings are sweeps or impulse responses")
    options.add_speech_level_option(add)
    batches.add_batch_options(parser)
    options.add_meter_options(parser)
    add = parser.add_argument_group("records").add_argument
    options.add_report_options(add)
    options.add_table_option(add)
    add(
        "--fail-under",
        type=options.parse_fraction,
        metavar="SCORE",
        help=f"the score's pass mark; exit with {ExitCode.PASS_MARK_FAILED} if a recording fails",
    )
    options.add_sti_mark_option(add)
    options.add_allow_masked_option(add)
    add = parser.add_argument_group("the report's page").add_argument
    for name in _PAGE_OPTIONS[:4]:
        add(f"--{name}", metavar="TEXT", help=f"the {name}, shown under the heading")
    add("--plan", metavar="PICTURE", help="map the results on this floor plan")
    add(
        "--positions",
        metavar="FILE.csv",
        help="the columns position, x and y, in pixels from the plan's top left corner",
    )
    add(
        "--plan-width",
        dest="plan_width_m",
        type=float,
        metavar="METRES",
        help="the width that the plan shows, if the positions are in metres",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Analyse every set and return the exit code."""
    from ilstream.offline.interrupts import interrupt_guard
    from ilstream.offline.pairing import Pairing
    from ilstream.reports.csv_table import write_table
    from ilstream.reports.survey.floor_plan import read_floor_plan

    page_options = {name: vars(args)[name] for name in _PAGE_OPTIONS}
    if not args.report and any(value is not None for value in page_options.values()):
        raise InputError("the client, site, instrument, notes and plan need --report FILE.html")
    if args.speech_level is not None and not args.impulse:
        raise InputError("--speech-level applies only with --impulse")
    with interrupt_guard.interruptible():
        pairing = Pairing(args.sets)
    inputs = [*(task.source for task in pairing.tasks), args.plan, args.positions]
    options.check_records(args, inputs, filter(None, [args.report, args.table]))
    if plan := read_floor_plan(args.plan, args.positions, args.plan_width_m):
        plan.check_positions(pairing.positions)  # before the time that scoring takes
    comparison = _compare(args, pairing)
    summaries = comparison.summaries()
    try:  # before printing, which can fail
        if args.table:
            write_table(map(_create_table_row, summaries), args.table, overwrite=args.overwrite)
        if args.report:
            comparison.write_report(
                args.report, title=args.title, overwrite=args.overwrite, **page_options
            )
    finally:
        for error in comparison.errors:
            print_message(error)
        if args.json:
            for summary in summaries:
                batches.print_json(summary)
        else:
            print_result(repr(comparison))
    return _get_exit_code(comparison)


def _compare(args: argparse.Namespace, pairing: Pairing) -> Comparison:
    marks = args.fail_under, args.fail_under_sti, args.allow_masked
    if args.impulse:
        from ilstream.offline.interrupts import interrupt_guard

        with interrupt_guard.interruptible():
            rooms = pairing.analyze_impulse_responses(
                channel=args.channel,
                ambient=args.ambient,
                full_scale_db_spl=args.full_scale_db_spl,
                speech_level_db=args.speech_level,
                track=args.track,
            )
        return pairing.create_comparison(rooms, *marks)
    with closing(batches.score_with_progress(args, pairing.tasks, keep_results=True)) as outcomes:
        results = [outcome.result or str(outcome.error) for outcome in outcomes]
    return pairing.create_comparison(results, *marks)


def _create_table_row(summary: dict[str, object]) -> dict[str, object]:
    """Return `summary` with the verdict first, without its set's figures or its directories."""
    leading = {key: summary.get(key) for key in ("set", "position", "passed", "score", "sti")}
    own = {key: value for key, value in summary.items() if not key.startswith("set_")}
    row = leading | own | {"file": Path(str(summary.get("file", ""))).name}
    if "error" in row:
        row["error"] = str(row["error"]).split(": ", 1)[-1]  # without the path
    return row


def _get_exit_code(comparison: Comparison) -> int:
    entries, marks = comparison.entries, comparison.marks
    reasons = [entry.failure_reason for entry in entries if not (entry.passed or entry.error)]
    has_failed = bool(reasons) and not marks.is_default
    if has_failed:
        pairs = ("--fail-under", marks.score), ("--fail-under-sti", marks.sti)
        names = " or ".join(f"{option} {mark:g}" for option, mark in pairs if mark is not None)
        count_text = f"{len(reasons)} of {len(entries)} files fall short"
        print_message(f"{names} is not met: {count_text if len(entries) > 1 else reasons[0]}")
    if comparison.errors and len(entries) > 1:
        print_message(f"{len(comparison.errors)} of {len(entries)} files failed")
    if comparison.errors:
        return ExitCode.ERROR
    return ExitCode.PASS_MARK_FAILED if has_failed else ExitCode.OK
