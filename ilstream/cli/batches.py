"""What `analyze` and `compare` share: scoring many files, with progress and an exit code."""

import argparse
import json
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from ilstream.cli import options
from ilstream.cli.output import ExitCode, check_pass_marks, print_message, print_result

if TYPE_CHECKING:
    from ilstream.offline.batch import Outcome, OutcomeHook, Summary, Task


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    """Add --json, --jobs and --cluster."""
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object a line, for each file in turn")
    add(
        "-j",
        "--jobs",
        type=int,
        metavar="N",
        help="score N files at a time; -1 uses every core (default: 1, or all of a cluster)",
    )
    add("--cluster", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")


def print_json(value: Summary) -> None:
    """Print `value` as one line."""
    print_result(json.dumps(value, allow_nan=False))


def score_with_progress(
    args: argparse.Namespace,
    tasks: Sequence[Task],
    *,
    keep_results: bool,
    on_outcome: OutcomeHook = lambda _, outcome: outcome,
) -> Generator[Outcome]:
    """Call `score_tasks` with the command line's options, showing progress on a terminal."""
    from ilstream.offline import batch, workers

    def count_outcome(index: int, outcome: Outcome) -> Outcome:
        if progress_bar is not None:
            progress_bar.update()
        return on_outcome(index, outcome)

    jobs = (-1 if args.cluster else 1) if args.jobs is None else args.jobs
    meter_options, progress_bar = options.get_meter_options(args), None
    with ExitStack() as stack:
        if args.cluster:
            stack.enter_context(workers.connect_dask_cluster(args.cluster))
        if len(tasks) > 1 and sys.stderr.isatty():
            from tqdm import tqdm

            progress_bar = tqdm(total=len(tasks), unit="file", leave=False, miniters=1)
            stack.enter_context(progress_bar)
        outcomes = batch.score_tasks(
            tasks, meter_options, jobs=jobs, keep_results=keep_results, on_outcome=count_outcome
        )
        for outcome in stack.enter_context(closing(outcomes)):
            if progress_bar is not None and (outcome.error or (args.json and sys.stdout.isatty())):
                with progress_bar.external_write_mode():
                    yield outcome
            else:
                yield outcome


def get_exit_code(args: argparse.Namespace, summaries: Sequence[Summary]) -> int:
    """Return the exit code of a run that was not interrupted."""
    error_count = sum("error" in summary for summary in summaries)
    code = check_pass_marks(args, [summary for summary in summaries if "error" not in summary])
    if error_count and len(summaries) > 1:
        print_message(f"{error_count} of {len(summaries)} files failed")
    return ExitCode.ERROR if error_count else code
