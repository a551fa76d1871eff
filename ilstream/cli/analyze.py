"""`ilstream analyze`: score files as fast as possible."""

import argparse
import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from ilstream.cli import alerts, batches, options
from ilstream.cli.output import print_message, print_result
from ilstream.errors import InputError

if TYPE_CHECKING:
    from ilstream.offline.batch import Outcome, OutcomeHook, Summary, Task
    from ilstream.offline.journal import Journal
    from ilstream.reports.events import EventEmitter

_EPILOG = """With several files, put {name} in each record's path, as in --csv "logs/{name}.csv".
Exit codes: 0 done, 1 a file could not be read or written, 2 a usage error,
3 a pass mark is not met."""


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `analyze`."""
    parser = subparsers.add_parser(
        "analyze",
        help="score files, directories or a pipe as fast as possible",
        description=f"Score recordings as fast as possible. {options.SCALE_HELP}",
        epilog=_EPILOG,
    )
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="audio or video, a directory, a URL, or - for a pipe",
    )
    batches.add_batch_options(parser)
    add(
        "--resume",
        type=options.parse_output_path,
        metavar="JOURNAL",
        help="store each score in this file, so that the same command resumes an interrupted run",
    )
    options.add_meter_options(parser)
    options.add_table_option(options.add_record_options(parser).add_argument)
    add = parser.add_argument_group("mixes").add_argument
    add(
        "--dialogue",
        metavar="FILE",
        help="the mix's dialogue stem: masked lines then count as lost, interludes are excluded, "
        "and the advised ducking is measured by remixing",
    )
    add("--loudness", action="store_true", help="measure LUFS too, as --dialogue does")
    add("--excerpts", action="store_true", help="embed each worst stretch in the report as audio")
    alerts.add_alert_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Score every file and return the exit code."""
    from ilstream.offline.batch import create_tasks
    from ilstream.offline.file_discovery import find_recordings
    from ilstream.offline.interrupts import interrupt_guard

    with interrupt_guard.interruptible():
        files = find_recordings(args.files)
    journal = _open_journal(args)
    tasks = _add_mix_options(args, create_tasks(files, options.get_requested_records(args)))
    outputs = [path for task in tasks for path in task.records.paths]
    # A journal decides for itself which existing files may be replaced.
    checked_args = argparse.Namespace(**vars(args) | {"overwrite": bool(args.overwrite or journal)})
    options.check_records(
        checked_args, [*files, args.resume, args.dialogue], filter(None, [*outputs, args.table])
    )
    summaries: dict[int, Summary] = {}  # by task index, as soon as each is known

    def store_summary(index: int, outcome: Outcome) -> Outcome:
        summaries[index] = outcome.summary
        return outcome

    events = _create_requested_emitter(args, tasks)
    if events:
        outcomes = _score_with_events(args, tasks[0], events, store_summary)
    elif journal:
        outcomes = _score_with_journal(args, tasks, journal, store_summary)
    else:
        outcomes = batches.score_with_progress(
            args, tasks, keep_results=len(tasks) == 1, on_outcome=store_summary
        )
    try:
        with closing(outcomes):
            for outcome in outcomes:
                if outcome.error:
                    print_message(outcome.error)
                if not (events and args.json):
                    _print_outcome(args, outcome)
    finally:  # also after Ctrl-C, so that completed results are kept
        _write_batch_summary(args, tasks, dict(sorted(summaries.items())), journal)
    return batches.get_exit_code(args, list(summaries.values()))


def _add_mix_options(args: argparse.Namespace, tasks: list[Task]) -> list[Task]:
    from ilstream.offline.mix import MixOptions

    if args.excerpts and not args.report:
        raise InputError("--excerpts needs --report, the page that holds them")
    if args.dialogue is not None and (len(tasks) != 1 or args.resume):
        raise InputError("--dialogue needs exactly one mix, and no --resume")
    mix_options = MixOptions(args.dialogue, args.loudness, args.excerpts)
    return [task._replace(mix_options=mix_options) for task in tasks]


def _open_journal(args: argparse.Namespace) -> Journal | None:
    from ilstream.offline.journal import Journal

    if not args.resume:
        return None
    return Journal(args.resume, options.get_meter_options(args), overwrite=args.overwrite)


def _create_requested_emitter(args: argparse.Namespace, tasks: list[Task]) -> EventEmitter | None:
    """Return an emitter for a single URL with --json, or a single recording with alerts."""
    from ilstream.audio.urls import is_url

    has_alerts = (args.alert_under, args.alert_after, args.on_alert) != (None, None, None)
    is_single_task = len(tasks) == 1 and not args.cluster and not args.resume
    if has_alerts and not is_single_task:
        raise InputError(
            "alerts need exactly one recording or stream, and no --cluster or --resume"
        )
    if has_alerts or (is_single_task and args.json and is_url(tasks[0].source)):
        return alerts.create_event_emitter(args, tasks[0].name)
    return None


def _score_with_events(
    args: argparse.Namespace, task: Task, events: EventEmitter, on_outcome: OutcomeHook
) -> Generator[Outcome]:
    from ilstream.offline.batch import score_task
    from ilstream.reports.output_files import convert_write_errors

    if not args.json:
        events.listeners.append(alerts.print_event)
    outcome = score_task(
        options.get_meter_options(args), task, convert_write_errors("the results")(events.add)
    )
    yield on_outcome(0, outcome)
    with convert_write_errors("the results"):
        if outcome.error and args.json:  # without --json, `run` prints the error
            events.emit_fault(outcome.error, is_fatal=not outcome.result)
        if outcome.result:
            events.emit_summary(outcome.result)


def _score_with_journal(
    args: argparse.Namespace, tasks: list[Task], journal: Journal, on_outcome: OutcomeHook
) -> Generator[Outcome]:
    """Yield outcomes in task order, from the journal where it has them."""
    from ilstream.offline.batch import Outcome
    from ilstream.offline.interrupts import interrupt_guard

    def commit_outcome(pending_index: int, outcome: Outcome) -> Outcome:
        index = pending_indices[pending_index]
        return on_outcome(index, journal.commit_outcome(tasks[index], outcome))

    journal.start_run(tasks, options.get_requested_records(args).paths, args.table)
    accept_version_one = args.fail_stretch_under is None  # it has no worst stretch
    with interrupt_guard.interruptible():
        stored = [journal.find_summary(t, accept_version_one=accept_version_one) for t in tasks]
    stored_outcomes = [
        each and on_outcome(index, Outcome(each)) for index, each in enumerate(stored)
    ]
    pending_indices = [index for index, summary in enumerate(stored) if not summary]
    if stored_count := len(tasks) - len(pending_indices):
        print_message(f"{stored_count} of {len(tasks)} files were scored before")
    pending_tasks = [journal.redirect_records(tasks[index]) for index in pending_indices]
    outcomes = batches.score_with_progress(
        args, pending_tasks, keep_results=False, on_outcome=commit_outcome
    )
    try:
        with closing(outcomes):
            for outcome in stored_outcomes:
                yield outcome or next(outcomes)
            next(outcomes, None)  # shuts the workers down cleanly
    finally:
        journal.remove_drafts(path for task in tasks for path in task.records.paths)


def _print_outcome(args: argparse.Namespace, outcome: Outcome) -> None:
    from ilstream.text.summary import format_summary

    if args.json:
        batches.print_json(outcome.summary)
    elif outcome.result and args.csv == "-":
        print(format_summary(outcome.result), file=sys.stderr)
    elif outcome.result:
        print_result(format_summary(outcome.result))


def _write_batch_summary(
    args: argparse.Namespace,
    tasks: list[Task],
    summaries: dict[int, Summary],
    journal: Journal | None,
) -> None:
    from ilstream.reports.csv_table import write_table
    from ilstream.text import tables

    try:
        if args.table and summaries:  # first, because printing can fail
            table_rows = sorted(_create_table_rows(args, tasks, summaries), key=tables.get_rank_key)
            write = partial(write_table, table_rows, overwrite=args.overwrite)
            journal.write_output(args.table, write) if journal else write(args.table)
    finally:
        if (len(tasks) > 1 or args.resume) and summaries and not args.json and args.csv != "-":
            ranked = sorted(summaries.values(), key=tables.get_rank_key)
            rows = map(tables.format_ranking_row, ranked)
            print_result(tables.format_table(tables.RANKING_HEADINGS, rows))


def _create_table_rows(
    args: argparse.Namespace, tasks: list[Task], summaries: dict[int, Summary]
) -> Iterator[Summary]:
    from ilstream.audio.urls import is_url
    from ilstream.offline.file_discovery import get_relative_paths

    paths = get_relative_paths([task.source for task in tasks], args.files)
    for index, summary in summaries.items():
        row = summary | ({} if is_url(tasks[index].source) else {"file": paths[index].as_posix()})
        if "error" in summary:
            row["error"] = summary["error"].removeprefix(f"{summary['file']}: ")
        yield row
