"""Measure the live meter from outside: its CPU, memory and latency, or its drift in a long run.

    python scripts/benchmark_live.py                # about four minutes
    python scripts/benchmark_live.py --baseline DIR # with another checkout running beside it
    python scripts/benchmark_live.py --soak 1200    # twenty minutes of the full window

Each case runs the real command on a virtual microphone, with its window under Xvfb. It needs
psutil, and the system packages that tests/virtual-mic and the window's tests need.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, cast
from unittest.mock import patch

import numpy as np
import psutil
import soundfile
import soxr

from ilstream.audio.sources.demo import DEMO_PATH

SAMPLE_RATE = 44_100  # what the virtual microphone reports
WIDTH_PX, HEIGHT_PX = 1280, 800
ROOT = Path(__file__).resolve().parents[1]
VIRTUAL_MIC = ROOT / "tests" / "virtual-mic"
ILSTREAM = (sys.executable, "-m", "ilstream")
AFTER_HOURS = (sys.executable, str(Path(__file__).resolve()), "--after-hours", "3", "--")
FILL_S = 21  # until the plots are full, which is their highest load
MEASURE_S = 20
BURST_COUNT, BURST_S, BURST_PERIOD_S = 30, 0.15, 0.737  # not a multiple of the hop


class Case(NamedTuple):
    """One configuration whose load is measured."""

    targets: str
    settle_s: float = FILL_S
    settings: str = ""
    options: tuple[str, ...] = ()
    program: Sequence[str] = ILSTREAM


CASES = {
    "window": Case("8%, 350 MB"),
    "all-panels": Case("8%, 350 MB", settings="hidden="),
    "after-3-hours": Case("8%, 350 MB", settings="hidden=", program=AFTER_HOURS),
    "simple": Case("5%", 5, "view=simple"),
    "terminal": Case("2%, 200 MB", 3, options=("--no-window",)),
}


class Run(NamedTuple):
    """A running `ilstream live`."""

    process: psutil.Process
    directory: Path

    def read_log(self) -> list[dict[str, str]]:
        return list(csv.DictReader((self.directory / "log.csv").read_text().splitlines()))

    def get_cpu_time_s(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))

    def get_memory_mb(self) -> float:
        return float(self.process.memory_info().rss / 1e6)


@contextmanager
def terminate_on_exit(process: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    with process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def start_live(
    sound: np.ndarray,
    *options: str,
    settings: str = "",
    program: Sequence[str] = ILSTREAM,
    root: Path = ROOT,
) -> Iterator[Run]:
    """Start the command with `sound` on its microphone, and yield it once it logs.

    `settings` is the content of its window.ini. `root` is the checkout that it imports.
    """
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        soundfile.write(directory / "sound.wav", sound, SAMPLE_RATE)
        (directory / "ilstream").mkdir()
        (directory / "ilstream" / "window.ini").write_text(settings)
        screen = ["-screen", "0", f"{WIDTH_PX}x{HEIGHT_PX}x24", "-fbdir", name, "-displayfd", "1"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with terminate_on_exit(subprocess.Popen(["Xvfb", *screen], **pipes)) as xvfb:  # type: ignore[call-overload]
            assert xvfb.stdout
            display = f":{int(xvfb.stdout.readline())}"
            environment = {"DISPLAY": display, "XDG_CONFIG_HOME": name, "TERM": "xterm"}
            environment["PYTHONPATH"] = str(root)
            command = [*program, "live", "--csv", "log.csv", *options]
            with (
                open_terminal() as output,
                terminate_on_exit(
                    subprocess.Popen(
                        [VIRTUAL_MIC, "sound.wav", *command],
                        cwd=directory,
                        env=os.environ | environment,
                        stdout=output,
                    )
                ) as wrapper,
            ):
                while not (directory / "log.csv").exists():
                    if wrapper.poll() is not None:
                        sys.exit("ilstream live did not start")
                    time.sleep(0.05)
                children = psutil.Process(wrapper.pid).children()
                yield Run(next(c for c in children if c.cmdline() == command), directory)


@contextmanager
def open_terminal() -> Iterator[int]:
    """Yield a pseudo-terminal whose output is discarded."""
    reader, writer = os.openpty()
    quiet = subprocess.DEVNULL
    with terminate_on_exit(subprocess.Popen(["cat"], stdin=reader, stdout=quiet, stderr=quiet)):
        yield writer
    os.close(reader)
    os.close(writer)


def create_speech(duration_s: float) -> tuple[np.ndarray, float]:
    """Return the demo's speech looped to `duration_s`, and the duration of one loop."""
    samples, sample_rate = soundfile.read(DEMO_PATH, dtype="float32")
    samples = soxr.resample(samples, sample_rate, SAMPLE_RATE)
    return np.resize(samples, round(duration_s * SAMPLE_RATE)), len(samples) / SAMPLE_RATE


def measure_load(case: Case, roots: Sequence[Path]) -> list[tuple[float, float]]:
    """Return the percentage of one core and the resident MB of each checkout, run together."""
    sound = create_speech(case.settle_s + MEASURE_S + 60)[0]
    with ExitStack() as cleanup:
        how: dict[str, Any] = {"settings": case.settings, "program": case.program}
        runs = [
            cleanup.enter_context(start_live(sound, *case.options, root=root, **how))
            for root in roots
        ]
        time.sleep(case.settle_s)
        start_s, start_cpu_s = time.monotonic(), [run.get_cpu_time_s() for run in runs]
        time.sleep(MEASURE_S)
        duration_s = time.monotonic() - start_s
        return [
            (100 * (run.get_cpu_time_s() - cpu_s) / duration_s, run.get_memory_mb())
            for run, cpu_s in zip(runs, start_cpu_s, strict=True)
        ]


def record_bursts_and_repaints(run: Run, duration_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return when each burst reached a second recorder, and when the screen changed.

    The monitored part of the X server's frame buffer holds the reading and the level.
    """
    pixels = np.memmap(run.directory / "Xvfb_screen0", np.uint32, "r")[-WIDTH_PX * HEIGHT_PX :]
    readout = pixels.reshape(HEIGHT_PX, WIDTH_PX)[50 : HEIGHT_PX * 6 // 10 : 2, : WIDTH_PX // 4]
    command = [
        "parec",
        "--format=s16le",
        "--channels=1",
        f"--rate={SAMPLE_RATE}",
        "--latency-msec=5",
    ]
    bursts_s, changes_s, shown, sound_s = [], [], readout.copy(), -np.inf
    listener = subprocess.Popen(command, env=run.process.environ(), stdout=subprocess.PIPE)
    with terminate_on_exit(listener):
        assert listener.stdout
        end_s = time.monotonic() + duration_s
        while time.monotonic() < end_s:
            samples = np.frombuffer(os.read(listener.stdout.fileno(), 1 << 16), np.int16)
            now_s = time.monotonic()
            if samples.any():
                if now_s - sound_s > 2 * BURST_S:
                    bursts_s.append(
                        now_s - (len(samples) - np.flatnonzero(samples)[0]) / SAMPLE_RATE
                    )
                sound_s = now_s
            if not np.array_equal(readout, shown):
                shown = readout.copy()
                changes_s.append(time.monotonic())
    return np.array(bursts_s), np.array(changes_s)


def measure_delays_ms() -> np.ndarray:
    """Return the time from the end of each tone burst's first block to the screen's change."""
    time_s = np.arange(round(BURST_PERIOD_S * SAMPLE_RATE)) / SAMPLE_RATE
    burst = 0.1 * np.cos(2 * np.pi * 1000 * time_s) * (time_s < BURST_S)
    sound = np.concatenate((np.zeros(3 * SAMPLE_RATE), np.tile(burst, BURST_COUNT)))
    with start_live(sound, "--record", "recorded.wav") as run:
        time.sleep(1)
        bursts_s, changes_s = record_bursts_and_repaints(run, len(sound) / SAMPLE_RATE + 1)
        sounding = np.flatnonzero(soundfile.read(run.directory / "recorded.wav")[0])
        block_ends_s = np.array([float(row["time_s"]) for row in run.read_log()])
    starts_s = (
        sounding[np.diff(sounding, prepend=-SAMPLE_RATE) > 2 * BURST_S * SAMPLE_RATE] / SAMPLE_RATE
    )
    delays_s = []
    for start_s, burst_s in zip(starts_s, bursts_s, strict=True):
        block_end_s = burst_s + block_ends_s[block_ends_s > start_s][0] - start_s
        if not ((burst_s - 0.2 < changes_s) & (changes_s < burst_s)).any():  # the screen was still
            delays_s.append(changes_s[changes_s > burst_s][0] - block_end_s)
    return 1000 * np.array(delays_s)


def run_with_history(hours: float, arguments: list[str]) -> int:
    """Run the command with `hours` of the demo's readings already in its history."""
    from ilstream import Meter
    from ilstream.audio.sources.added_noise import NoiseAdder
    from ilstream.audio.sources.demo import DEMO_NOISE
    from ilstream.audio.sources.microphone import Microphone
    from ilstream.cli import main
    from ilstream.live.history import History
    from ilstream.live.monitor import Monitor, Update

    samples, sample_rate = soundfile.read(DEMO_PATH, dtype="float32")
    readings = Meter(sample_rate).process(NoiseAdder(sample_rate, DEMO_NOISE).process(samples, 0))
    loop_s, open_microphone = len(readings) / 10, Microphone.open

    def create_long_history(monitor: Monitor, limit_s: float) -> History:
        history = History(monitor, limit_s)
        end_s = 0.0
        while end_s < 3600 * hours:
            later = [
                reading._replace(
                    time_s=reading.time_s + end_s,
                    onset_s=reading.onset_s and reading.onset_s + end_s,
                    recovery_s=reading.recovery_s and reading.recovery_s + end_s,
                )
                for reading in readings
            ]
            end_s += loop_s
            history.add_update(Update(later, samples[:0], end_s - loop_s, end_s))
        monitor._restart_at(round(end_s * monitor.source.sample_rate))
        open_microphone(cast(Microphone, monitor.source))  # late, to avoid a backlog
        return history

    with (
        patch("ilstream.live.session.History", create_long_history),
        patch.object(Microphone, "open"),
    ):
        return main(arguments)


def run_benchmark(baseline: Path | None, names: Sequence[str] | None) -> None:
    for name, case in CASES.items():
        if names and name not in names:
            continue
        roots = [baseline.resolve()] if baseline and case.program == ILSTREAM else []
        *others, (percent, memory_mb) = measure_load(case, [*roots, ROOT])
        line = f"{name}: {percent:.1f}% of one core, {memory_mb:.0f} MB (targets: {case.targets})"
        print(line, *("baseline: {:.1f}%, {:.0f} MB".format(*other) for other in others), sep="; ")
    if names and "latency" not in names:
        return
    delays = measure_delays_ms()
    print(
        f"From a block's end to the screen: median {np.median(delays):.0f} ms, "
        f"worst {delays.max():.0f} ms, of {len(delays)} bursts (target: 100 ms)"
    )


def run_soak_test(duration_s: float) -> None:
    sound, loop_s = create_speech(duration_s + 5)
    with start_live(sound) as run:
        for tenth in range(1, 11):
            start_cpu_s = run.get_cpu_time_s()
            time.sleep(duration_s / 10)
            percent = 100 * (run.get_cpu_time_s() - start_cpu_s) / (duration_s / 10)
            print(f"{tenth * duration_s / 10:6.0f} s: {run.get_memory_mb():.1f} MB, {percent:.1f}%")
        rows = run.read_log()
    time_s = np.array([float(row["time_s"]) for row in rows])
    lag_s = np.array([datetime.fromisoformat(row["clock"]).timestamp() for row in rows]) - time_s
    margin_db = np.array([float(row["margin_db"] or "nan") for row in rows])
    count = min(round(10 * loop_s), len(rows) // 3)  # the readings in one loop of the speech
    first, last = slice(count, 2 * count), slice(-count, None)
    drift_s = np.median(lag_s[last]) - np.median(lag_s[first])
    print(f"Readings: {len(rows)}, with lost samples: {sum('lost' in r['flags'] for r in rows)}")
    print(f"Largest departure from a 0.1 s step: {np.abs(np.diff(time_s) - 0.1).max():.3f} s")
    print(
        f"Time stamps against the clock: {1000 * drift_s:+.0f} ms "
        f"({1e6 * drift_s / (time_s[last][0] - time_s[first][0]):+.0f} ppm, the device's included)"
    )
    early_db, late_db = np.nanmean(margin_db[first]), np.nanmean(margin_db[last])
    print(f"Mean margin of one loop: {early_db:.2f} dB early, {late_db:.2f} dB late")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the live meter from outside.")
    parser.add_argument("--soak", type=float, metavar="S", help="run the window for so long")
    parser.add_argument("--baseline", type=Path, help="a checkout to run at the same time")
    parser.add_argument("--only", nargs="+", choices=[*CASES, "latency"], help="the cases to run")
    parser.add_argument("--after-hours", type=float, help=argparse.SUPPRESS)
    parser.add_argument("arguments", nargs="*", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.after_hours:
        sys.exit(run_with_history(args.after_hours, args.arguments))
    run_soak_test(args.soak) if args.soak else run_benchmark(args.baseline, args.only)
