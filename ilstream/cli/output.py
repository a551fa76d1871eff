"""The messages and exit codes that the commands share."""

import argparse
import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from ilstream.results.verdict import (
    get_failure_reason,
    get_sti_failure_reason,
    get_stretch_failure_reason,
)
from ilstream.text.formatting import escape_unprintable

# By the option that gives the mark.
_PASS_MARK_CHECKS = {
    "fail_under": get_failure_reason,
    "fail_stretch_under": get_stretch_failure_reason,
    "fail_under_sti": get_sti_failure_reason,
}


class ExitCode(IntEnum):
    """Exit codes. argparse itself exits with 2 on a usage error."""

    OK = 0
    ERROR = 1
    PASS_MARK_FAILED = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def print_message(message: object) -> None:
    """Print `message` as one line on standard error."""
    print(f"ilstream: {escape_unprintable(str(message))}", file=sys.stderr)


def print_result(text: str) -> None:
    """Print `text` on standard output; raise OutputError if the write fails."""
    from ilstream.reports.output_files import convert_write_errors

    with convert_write_errors("the results"):
        print(text, flush=True)


def has_pass_mark(args: argparse.Namespace) -> bool:
    """Return whether `args` has any --fail option."""
    return any(vars(args).get(name) is not None for name in _PASS_MARK_CHECKS)


def check_pass_marks(args: argparse.Namespace, summaries: Sequence[dict[str, Any]]) -> int:
    """Return the exit code for the --fail options in `args`, and print each failure."""
    code = ExitCode.OK
    for name, get_reason in _PASS_MARK_CHECKS.items():
        if (mark := vars(args).get(name)) is None:
            continue
        allow_masked = vars(args).get("allow_masked", False)
        outcomes = (get_reason(summary, mark, allow_masked=allow_masked) for summary in summaries)
        if reasons := list(filter(None, outcomes)):
            count_text = f"{len(reasons)} of {len(summaries)} files fall short"
            detail = count_text if len(summaries) > 1 else reasons[0]
            print_message(f"--{name.replace('_', '-')} {mark:g} is not met: {detail}")
            code = ExitCode.PASS_MARK_FAILED
    return code
