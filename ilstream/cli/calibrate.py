"""`ilstream calibrate`: measure and store a microphone's level."""

import argparse
from typing import TYPE_CHECKING

from ilstream.audio.devices import calibration
from ilstream.cli.options import DEFAULT_FULL_SCALE_TEXT, parse_positive_integer
from ilstream.cli.output import ExitCode, print_message, print_result
from ilstream.errors import InputError
from ilstream.text.formatting import escape_unprintable

if TYPE_CHECKING:
    import numpy as np


def _parse_sound_level(text: str) -> float:
    if not 30 <= float(text) <= 140:
        raise argparse.ArgumentTypeError(f"{text} is not a sound level from 30 to 140 dB")
    return float(text)


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `calibrate`."""
    parser = subparsers.add_parser(
        "calibrate",
        help="measure and store a microphone's level in dB SPL",
        description="Record a sound of known level for a few seconds, and store the "
        "device's full-scale level. With no level given, show the stored level. Sound levels, "
        "the rate maps, hearing losses and the STI's masking need this.",
    )
    parser.set_defaults(run=_run)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--tone", type=_parse_sound_level, metavar="DB", help="a calibrator's level, such as 94")
    add(
        "--meter",
        type=_parse_sound_level,
        metavar="DB",
        help="what a sound level meter beside the microphone reads, in a steady noise",
    )
    add("--forget", action="store_true", help="delete the device's calibration")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--device", metavar="NAME", help="a name or number from `ilstream devices`")
    add("--file", help="measure the start of a recording instead, and only print the result")
    add = parser.add_argument
    add("--weighting", type=str.upper, choices=list("ACZ"), default="A", help="the meter's (A)")
    add("--channel", type=parse_positive_integer, metavar="N", help="from 1 (default: the loudest)")


def _run(args: argparse.Namespace) -> int:
    has_reference_level = args.tone is not None or args.meter is not None
    if args.file is None:
        print_result(
            escape_unprintable(
                _calibrate_device(args) if has_reference_level else _describe_stored_level(args)
            )
        )
    elif has_reference_level:
        print_result(_calibrate_file(args))
    else:
        raise InputError("--file needs the level of its sound: add --tone DB or --meter DB")
    return ExitCode.OK


def _describe_stored_level(args: argparse.Namespace) -> str:
    from ilstream.audio.devices.portaudio import find_input_device

    name = find_input_device(args.device).name
    if args.forget:
        calibration.delete_calibration(name)
    level_db = calibration.load_calibration(name)
    if level_db is None:
        return (
            f"{name}: uncalibrated, so {DEFAULT_FULL_SCALE_TEXT} is assumed. "
            "Use --tone DB or --meter DB."
        )
    return f"{name}: a full-scale sine is {level_db:.1f} dB SPL."


def _calibrate_device(args: argparse.Namespace) -> str:
    from ilstream.acoustics.sound_level import PARAMETERS
    from ilstream.audio.sources.microphone import Microphone

    with Microphone(args.device, channel=args.channel) as microphone:
        print_message(f"listening to {microphone.name} for {PARAMETERS.recording_s:g} s...")
        frames = microphone.record(PARAMETERS.recording_s)
    level_db = _compute_full_scale(args, frames, microphone.sample_rate)
    calibration.save_calibration(microphone.name, level_db)
    return (
        f"{microphone.name}: a full-scale sine is {level_db:.1f} dB SPL. "
        "The level is stored; calibrate again if the microphone or its gain changes."
    )


def _calibrate_file(args: argparse.Namespace) -> str:
    from ilstream.acoustics.sound_level import PARAMETERS
    from ilstream.audio.files import open_audio

    with open_audio(args.file, downmix=False) as audio:
        frames = audio.read(round(PARAMETERS.recording_s * audio.sample_rate))
    level_db = _compute_full_scale(args, frames, audio.sample_rate)
    return f"For recordings made at this gain, use --full-scale-db-spl {level_db:.1f}"


def _compute_full_scale(args: argparse.Namespace, frames: np.ndarray, sample_rate: int) -> float:
    from ilstream.acoustics import sound_level
    from ilstream.pipeline.options import Options

    frames = frames[:, None] if frames.ndim == 1 else frames
    if args.channel:
        Options(channel=args.channel).check_channel(frames.shape[1])
        frames = frames[:, [args.channel - 1]]
    if args.tone is not None:
        return sound_level.compute_full_scale_from_tone(frames, sample_rate, args.tone)
    return sound_level.compute_full_scale_from_meter(
        frames, sample_rate, args.meter, args.weighting
    )
