"""The `ilstream` command: arguments and exit codes.

No module here imports numpy, numba or Qt at its top level, so that `--help` answers at once.
"""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

import ilstream
from ilstream.cli import analyze, calibrate, compare, generate, impulse, live, maps, shortcut
from ilstream.cli.compilation_notice import show_compilation_notice
from ilstream.cli.options import SCALE_HELP
from ilstream.cli.output import ExitCode, print_message
from ilstream.errors import IlstreamError
from ilstream.offline.interrupts import interrupt_guard

_TOP_LEVEL_OPTIONS = ("-h", "--help", "--version")


def build_parser() -> argparse.ArgumentParser:
    """Build the parser for all commands."""
    parser = argparse.ArgumentParser(
        prog="ilstream",
        description="Measure how intelligible speech is, live or in recordings, with no reference "
        f"or test signal. With no command, it meters the default microphone. {SCALE_HELP}",
        epilog="`ilstream COMMAND --help` lists a command's options. Try `ilstream demo` first.",
    )
    parser.add_argument("--version", action="version", version=f"ilstream {ilstream.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (live, analyze, compare, generate, impulse, maps, calibrate, shortcut):
        module.add_commands(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in _TOP_LEVEL_OPTIONS):
        arguments.insert(0, "live")
    args = build_parser().parse_args(arguments)
    if argv is None and args.run in (analyze.run, compare.run):
        interrupt_guard.catch_signals()
        _tune_for_short_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console's encoding may not cover a file name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _run_command(args)
    except IlstreamError as error:
        print_message(error)
        code = ExitCode.ERROR
    except KeyboardInterrupt:
        code = ExitCode.INTERRUPTED
    except BrokenPipeError:  # as in `| head`
        code = ExitCode.BROKEN_PIPE
    finally:
        _drop_unwritable_output()
    return 128 + interrupt_guard.signal if interrupt_guard.signal else code


def _drop_unwritable_output() -> None:
    """Redirect an unwritable stdout to the null device, so that the flush at exit cannot fail."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _tune_for_short_process() -> None:
    """Defer garbage collection: scanning numba's objects takes a quarter of a short run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only busy-wait


def _run_command(args: argparse.Namespace) -> int:
    from ilstream.cli.parallel_compilation import compile_in_parallel

    with show_compilation_notice(), compile_in_parallel():
        return int(args.run(args))
