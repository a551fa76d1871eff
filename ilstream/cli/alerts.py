"""Options for events and alerts."""

import argparse
import sys
from typing import TYPE_CHECKING

from ilstream.cli import options
from ilstream.cli.output import print_message
from ilstream.text.formatting import format_timestamp

if TYPE_CHECKING:
    from ilstream.reports.events import Event, EventEmitter


def add_alert_options(parser: argparse.ArgumentParser) -> None:
    """Add --alert-under, --alert-after and --on-alert."""
    add = parser.add_argument_group("alerts, which --json or any of these turns on").add_argument
    add(
        "--alert-under",
        type=options.parse_fraction,
        metavar="SCORE",
        help="the mark (default: 0.75)",
    )
    add(
        "--alert-after",
        type=options.parse_seconds,
        metavar="S",
        help="seconds under the mark to raise an alert, and over it to clear it (default: 10)",
    )
    add(
        "--on-alert",
        metavar="COMMAND",
        help="run this, with no shell, as an alert is raised or cleared; it gets JSON as its input",
    )


def create_event_emitter(args: argparse.Namespace, source: str) -> EventEmitter:
    """Create the emitter that `args` requests. With --json it prints every event."""
    from ilstream.reports.alert_command import AlertCommand
    from ilstream.reports.events import EventEmitter, format_json_line
    from ilstream.results.alerts import AlertRule

    def print_json_event(event: Event) -> None:
        sys.stdout.write(format_json_line(event))
        sys.stdout.flush()

    rule_options = {"under": args.alert_under, "after_s": args.alert_after}
    rule_overrides = {name: value for name, value in rule_options.items() if value is not None}
    command = None if args.on_alert is None else AlertCommand(args.on_alert)
    rule = None
    if rule_overrides or command or args.json:
        rule = AlertRule(**rule_overrides, allow_masked=args.allow_masked)
    return EventEmitter(source, [print_json_event] * args.json, rule, command)


def print_event(event: Event) -> None:
    """Print an alert or fault event as a message; ignore other events."""
    from ilstream.text.live import format_alert

    if event["type"] == "alert":
        print_message(f"{format_timestamp(event['time_s'])} {format_alert(event)}")
    elif event["type"] == "fault":
        print_message(event["message"])
