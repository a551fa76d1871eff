"""`ilstream generate`: write a test signal."""

import argparse

from ilstream.cli import options
from ilstream.cli.output import ExitCode, print_result


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `generate`."""
    parser = subparsers.add_parser(
        "generate",
        help="write a test signal for measuring the STI",
        description="Write a test signal as a 48 kHz WAV file. `stipa` lasts 100 s and loops "
        "seamlessly; the meter recognises it. `sweep` lasts 17 s, for `ilstream impulse`.",
    )
    add = parser.add_argument
    add("signal", choices=("stipa", "sweep"), type=str.lower)
    add("path", type=options.create_suffix_parser(".wav"), metavar="FILE.wav")
    add("--overwrite", action="store_true", help="replace the file if it exists")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Write the signal and return the exit code."""
    import io

    import soundfile

    from ilstream.acoustics.stipa.signal import generate_stipa
    from ilstream.acoustics.sweep import SAMPLE_RATE_HZ, generate_sweep
    from ilstream.reports.output_files import check_outputs, write_file
    from ilstream.text.formatting import escape_unprintable
    from ilstream.text.impulse_response import SIGNAL_INSTRUCTIONS

    check_outputs([args.path], overwrite=args.overwrite)
    samples = generate_stipa(SAMPLE_RATE_HZ) if args.signal == "stipa" else generate_sweep()
    soundfile.write(wav := io.BytesIO(), samples, SAMPLE_RATE_HZ, "PCM_16", format="WAV")
    write_file(args.path, wav.getvalue(), overwrite=args.overwrite)
    print_result(f"{escape_unprintable(args.path)}: {SIGNAL_INSTRUCTIONS[args.signal]}")
    return ExitCode.OK
