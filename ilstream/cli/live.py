"""The arguments and sources of `live`, `replay` and `demo`, and the `devices` command."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ilstream.cli import options
from ilstream.cli.alerts import add_alert_options
from ilstream.cli.live_session import run_session
from ilstream.cli.options import parse_seconds
from ilstream.cli.output import ExitCode
from ilstream.errors import InputError
from ilstream.paths import expand_home
from ilstream.text.formatting import escape_unprintable

if TYPE_CHECKING:
    from ilstream.audio.sources.added_noise import NoisePlan

_MAX_SNR_DB = 60


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add the commands that run in real time."""

    def add_command(
        name: str, summary: str, epilog: str | None = options.SCALE_HELP
    ) -> argparse.ArgumentParser:
        return subparsers.add_parser(
            name, help=summary, description=f"{summary.capitalize()}.", epilog=epilog
        )

    demo = add_command(
        "demo", "meter speech with added noise, reverberation and dropouts; needs no microphone"
    )
    live = add_command("live", "meter a microphone or a stream")
    source = live.add_mutually_exclusive_group()
    source.add_argument("url", nargs="?", metavar="URL", help="an HTTP, RTSP, SRT or UDP stream")
    source.add_argument("--device", metavar="NAME", help="an input's number, or part of its name")
    replay = add_command("replay", "meter a recording, audibly and at its own pace")
    replay.add_argument("file", metavar="FILE", help="audio or video, a URL, or - for a pipe")
    for parser in (demo, replay):
        parser.add_argument("--loop", action="store_true", help="start again at the end")
        parser.add_argument("--mute", action="store_true", help="play no sound")
    for parser, run in ((demo, _run_demo), (live, _run_live), (replay, _run_replay)):
        _add_run_options(parser)
        parser.set_defaults(run=run, model=None)
    add_command("devices", "list the inputs", None).set_defaults(run=_list_devices)


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--duration", type=_parse_duration, metavar="S", help="stop after S seconds")
    add("--no-window", action="store_true", help="show the readings in the terminal")
    add("--json", action="store_true", help="print events as they happen, one JSON object a line")
    options.add_meter_options(parser)
    records = options.add_record_options(parser)
    parse_wav_path = options.create_suffix_parser(".wav")
    records.add_argument(
        "--record", type=parse_wav_path, metavar="FILE.wav", help="save the metered audio"
    )
    add_alert_options(parser)
    add = parser.add_argument_group("added noise, to try onset detection").add_argument
    add(
        "--noise",
        type=expand_home,
        metavar="KIND",
        help='"white" (default), "pink", "speech-shaped" or a file',
    )
    add("--snr", type=_parse_snr, metavar="DB", help="the speech's level over the noise's")
    add("--noise-at", type=parse_seconds, metavar="S", help="when it starts (default: at once)")
    add("--noise-until", type=parse_seconds, metavar="S", help="when it stops (default: never)")


def _parse_duration(text: str) -> float:
    if not parse_seconds(text):
        raise argparse.ArgumentTypeError("a duration must be more than 0 seconds")
    return float(text)


def _parse_snr(text: str) -> float:
    if not abs(float(text)) <= _MAX_SNR_DB:
        raise argparse.ArgumentTypeError(f"{text} is not within {_MAX_SNR_DB} dB of 0")
    return float(text)


def _list_devices(_args: argparse.Namespace) -> int:
    from ilstream.audio.devices.portaudio import require_input_devices

    for device in require_input_devices():
        default = ", the default" if device.is_default else ""
        details = f"{device.sample_rate} Hz, up to {device.max_channels} channels{default}"
        print(f"{escape_unprintable(str(device))}: {details}")
    return ExitCode.OK


def _run_live(args: argparse.Namespace) -> int:
    from ilstream.audio.sources.microphone import Microphone
    from ilstream.audio.urls import is_url, redact_url

    if is_url(url := args.url or args.device):
        from ilstream.audio.sources.stream import Stream

        return run_session(
            args, Stream(url, **options.get_meter_options(args).decoding), _create_noise_plan(args)
        )
    if args.url is not None:
        raise InputError(
            f"{redact_url(args.url)} is not a stream's URL; a file takes `ilstream replay`, "
            "and a microphone --device"
        )
    return run_session(
        args, Microphone(args.device, channel=args.channel), _create_noise_plan(args)
    )


def _run_replay(args: argparse.Namespace) -> int:
    from ilstream.audio.sources.replay import Replay

    decoding = options.get_meter_options(args).decoding
    source = Replay(args.file, loop=args.loop, muted=args.mute, **decoding)
    return run_session(args, source, _create_noise_plan(args))


def _run_demo(args: argparse.Namespace) -> int:
    from ilstream.audio.sources.demo import DEMO_NOISE, Demo

    source = Demo(loop=args.loop, muted=args.mute)
    return run_session(args, source, _create_noise_plan(args, DEMO_NOISE))


def _create_noise_plan(
    args: argparse.Namespace, default_plan: NoisePlan | None = None
) -> NoisePlan:
    from ilstream.audio.sources.added_noise import KINDS, NoisePlan

    if args.noise is not None and args.noise not in KINDS and not Path(args.noise).exists():
        raise InputError(f"--noise takes {', '.join(KINDS)} or a file; there is no {args.noise}")
    plan = default_plan or NoisePlan()
    noise_options = (args.noise, args.snr, args.noise_at, args.noise_until)
    if all(option is None for option in noise_options):
        return plan
    start_s, end_s = plan.switches_s or (0.0, math.inf)
    if args.noise_at is not None:
        start_s, end_s = args.noise_at, math.inf
    if args.noise_until is not None:
        end_s = args.noise_until
    if end_s <= start_s:
        raise InputError(f"--noise-until must come after the noise starts, at {start_s:g} s")
    return replace(
        plan,
        kind=args.noise or plan.kind,
        snr_db=plan.snr_db if args.snr is None else args.snr,
        switches_s=(start_s,) if end_s == math.inf else (start_s, end_s),
    )
