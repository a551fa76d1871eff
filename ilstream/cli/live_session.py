"""Runs a live session in the window or the terminal, and writes its records at the end."""

import argparse
import sys
import time
from contextlib import (
    AbstractContextManager,
    nullcontext,
    redirect_stderr,
    redirect_stdout,
    suppress,
)
from typing import TYPE_CHECKING

from ilstream.cli import options
from ilstream.cli.alerts import create_event_emitter
from ilstream.cli.output import ExitCode, check_pass_marks, has_pass_mark, print_message
from ilstream.cli.queued_output import QueuedOutput
from ilstream.errors import OutputError
from ilstream.offline.interrupts import get_stop_signals, override_signal_handlers

if TYPE_CHECKING:
    from ilstream.audio.sources.added_noise import NoisePlan
    from ilstream.audio.sources.source import Source
    from ilstream.live.session import Session
    from ilstream.reports.events import Event
    from ilstream.ui.terminal import LineView

_REFRESH_S = 0.5


def run_session(args: argparse.Namespace, source: Source, noise: NoisePlan) -> int:
    """Meter `source` until the run ends, and return the exit code."""
    from ilstream.live.monitor import LiveOptions
    from ilstream.live.session import Session, supports_binaural

    options.check_records(args, [source.path, args.noise])
    live_options = LiveOptions.from_options(options.get_meter_options(args))
    is_ear_pair = live_options.binaural and supports_binaural(source)
    live_options.check_channel(2 if is_ear_pair else source.channels, source.name)
    records = options.get_requested_records(args)
    events = create_event_emitter(args, source.name)
    session = Session(source, live_options, noise, records, duration_s=args.duration, events=events)
    is_machine_readable = args.json or args.csv == "-"
    is_terminal = not is_machine_readable and sys.stdout is not None and sys.stdout.isatty()
    output, messages = QueuedOutput(sys.stdout), QueuedOutput(sys.stderr)
    with messages, redirect_stderr(messages):
        with (
            output,
            nullcontext() if is_terminal else redirect_stdout(output),
            _stop_on_signals(session),
        ):
            reported_errors = _run_view(args, session, output)
            code = _finish_session(args, session, reported_errors)
        if output.failure is None:
            return code
        if output.has_broken_pipe and not _has_other_outputs(session):
            return ExitCode.BROKEN_PIPE
        if output.failure not in reported_errors:
            print_message(output.failure)
        return ExitCode.ERROR if is_machine_readable or not _has_other_outputs(session) else code


def _has_other_outputs(session: Session) -> bool:
    return bool(set(session.records.paths) - {"-"} or session.events.command)


def _stop_on_signals(session: Session) -> AbstractContextManager[None]:
    """Make SIGINT, SIGTERM and SIGHUP stop the session cleanly, so that records are complete."""

    def request_stop(_signal: int, _frame: object) -> None:
        if not session.has_started:  # still compiling; there is no data to save
            raise KeyboardInterrupt
        session.stop_requested = True

    return override_signal_handlers(get_stop_signals(), request_stop)


def _run_view(args: argparse.Namespace, session: Session, output: QueuedOutput) -> list[Exception]:
    """Run `session` in the selected view, and return the errors already reported."""
    from ilstream.ui.display import get_window_unavailable_reason
    from ilstream.ui.terminal import LineView, TerminalView

    if args.json or args.csv == "-":
        return _run_without_window(session, None, output)
    if not args.no_window and (reason := get_window_unavailable_reason()):
        print_message(f"using the terminal view (--no-window): {reason}")
    elif not args.no_window:
        _run_window(args, session)
        return []
    return _run_without_window(
        session, (TerminalView if sys.stdout.isatty() else LineView)(session), output
    )


def _run_window(args: argparse.Namespace, session: Session) -> None:
    from ilstream.ui.window import app

    restore_meter, restore_device = select_restored_settings(args, session)
    app.run_window(session, restore_meter=restore_meter, restore_device=restore_device)


def select_restored_settings(args: argparse.Namespace, session: Session) -> tuple[bool, bool]:
    """Return whether the window may restore its saved meter options, and its saved device.

    Records, alerts and pass marks must not depend on saved settings.
    """
    from ilstream.audio.sources.microphone import Microphone

    if session.records.paths or session.events.alerts or has_pass_mark(args):
        return False, False
    sets_meter = (args.model, args.threshold, args.listener) != (None, None, None)
    is_default_input = isinstance(session.source, Microphone) and not (
        args.device or args.channel or args.binaural
    )
    return not sets_meter, is_default_input


def _run_without_window(
    session: Session, view: LineView | None, output: QueuedOutput
) -> list[Exception]:
    """Meter until the source ends, fails or is stopped, or no output is left."""
    from ilstream.text.live import WRITE_FAILURE

    def print_fault(event: Event) -> None:
        if event["type"] == "fault":
            print_message(event["message"])

    reported_errors: list[Exception] = []
    session.events.listeners.append(print_fault)
    session.start()
    try:
        if view:
            view.start()
        while not (session.is_over or session.has_ended or session.monitor.fault):
            time.sleep(_REFRESH_S)
            if view:
                view.refresh()
            if output.has_failed and not _has_other_outputs(session):
                break
            while session.notices:
                print_message(session.notices.pop())
            for failure in (*session.writers.failures, output.failure):
                if failure and failure not in reported_errors:
                    reported_errors.append(failure)
                    session.events.emit_fault(WRITE_FAILURE.format(error=failure))
    finally:
        session.close()
        session.events.listeners.remove(print_fault)
        if view:
            view.finish()
    return reported_errors


def _finish_session(
    args: argparse.Namespace, session: Session, reported_errors: list[Exception]
) -> int:
    from ilstream.text.live import format_fault
    from ilstream.text.summary import format_summary

    result, faults, code = session.main_history.create_result(), session.faults, int(ExitCode.ERROR)
    try:
        options.get_requested_records(args).write(result)  # first, because printing can fail
        code = check_pass_marks(args, [result.summary()])
    except OutputError as error:
        faults.append(error)
    with suppress(OSError):  # the terminal may be closed
        for fault in [fault for fault in faults if fault not in reported_errors]:
            session.events.emit_fault(format_fault(fault), is_fatal=fault is session.monitor.fault)
            print_message(format_fault(fault))
        if args.json:
            session.events.emit_summary(result)
        else:
            print(format_summary(result), file=sys.stderr if args.csv == "-" else None, flush=True)
    return ExitCode.ERROR if faults else code
