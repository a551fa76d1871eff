"""Time ilstream against its peers, on one thread and in one run, and print the ratios.

    python scripts/benchmark.py [--speech DIRECTORY] [--baseline CHECKOUT] [--only PART ...]

It needs the `peers` extra and the ffmpeg executable. naplib needs an older numpy, so it runs in
another environment's Python. scripts/benchmark_live.py measures the live views.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from itertools import product
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple
from unittest.mock import patch

import av
import numpy as np
import psutil
import soundfile
import soxr
from pystoi import stoi
from threadpoolctl import threadpool_limits

import ilstream
from ilstream.hearing.cochlea import Cochlea
from ilstream.hearing.nerve import NerveStream

Job = Callable[[], object]
Rows = Iterator[tuple[str, str]]

RATE_HZ = 16_000
ANALYZE = sys.executable, "-P", "-m", "ilstream", "analyze"
STOI_LOOP = """
import sys, soundfile, pystoi
for name in sys.argv[1:]:
    samples, rate = soundfile.read(name)
    print(pystoi.stoi(samples, samples, rate))
"""
NAPLIB = """
import sys, time, numpy
from naplib.features import auditory_spectrogram
samples = numpy.load(sys.argv[1]).astype(float)
times = []
for _ in range(3):
    start = time.process_time()
    frames = auditory_spectrogram(samples, 16000, frame_len=5, tc=8)
    times.append(time.process_time() - start)
numpy.save(sys.argv[1], frames)
print(min(times))
"""


class Context(NamedTuple):
    """What every part of the benchmark receives."""

    speech: np.ndarray  # 60 s at RATE_HZ
    directory: Path  # empty and temporary
    naplib_python: str | None


def time_jobs(*jobs: Job, round_count: int = 7) -> list[float]:
    """Return each job's median time in seconds. They take turns, after a round to warm up."""
    times_s = np.zeros((round_count + 1, len(jobs)))
    for index in np.ndindex(times_s.shape):
        start_s = time.perf_counter()
        jobs[index[1]]()
        times_s[index] = time.perf_counter() - start_s
    return np.median(times_s[1:], axis=0).tolist()


def create_process_job(*arguments: object, **variables: str) -> Job:
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | variables
    command = [str(argument) for argument in arguments]
    return partial(subprocess.run, command, env=env, check=True, capture_output=True)


def create_analysis_job(samples: np.ndarray, rate_hz: int = RATE_HZ, **options: Any) -> Job:
    return lambda: ilstream.analyze(samples, rate_hz, **options).summary()


def compare_with_stoi(job: Job, samples: np.ndarray, rate_hz: int) -> str:
    round_count = max(7, 300 * rate_hz // len(samples))  # more for a short job
    peer = partial(stoi, samples, samples, rate_hz)
    own_s, peer_s = time_jobs(job, peer, round_count=round_count)
    return f"{peer_s / own_s:.1f} x STOI ({len(samples) / rate_hz / own_s:.0f} x real time)"


def process_chunks(samples: np.ndarray, rate_hz: int = RATE_HZ) -> list[float]:
    """Feed a meter 20 ms at a time; return the duration of each call that gave a reading."""
    meter, chunk_length, times_s = ilstream.Meter(rate_hz), rate_hz // 50, []
    for start in range(0, len(samples), chunk_length):
        start_s = time.perf_counter()
        if meter.process(samples[start : start + chunk_length]):
            times_s.append(time.perf_counter() - start_s)
    return times_s


def measure_library(context: Context) -> Rows:
    speech = context.speech
    noise = np.random.default_rng(0).normal(0, 0.05, len(speech)).astype(np.float32)
    sounds = {"speech": speech, "noise": noise, "silence": 0 * speech}
    cases = [(name, RATE_HZ, "default") for name in sounds]
    cases += [("speech", 48_000, "default"), ("speech", RATE_HZ, "paper")]
    for (name, rate_hz, model), duration_s in product(cases, (60, 3)):
        samples = soxr.resample(sounds[name][: duration_s * RATE_HZ], RATE_HZ, rate_hz)
        label = f"`analyze`, {model}, {duration_s} s of {name} at {rate_hz / 1000:g} kHz"
        job = create_analysis_job(samples, rate_hz, model=model)
        yield label, compare_with_stoi(job, samples, rate_hz)
    for rate_hz in (RATE_HZ, 48_000):
        samples = soxr.resample(speech, RATE_HZ, rate_hz)
        feed = partial(process_chunks, samples, rate_hz)
        label = f"20 ms chunks at {rate_hz / 1000:g} kHz"
        yield f"`Meter.process`, {label}", compare_with_stoi(feed, samples, rate_hz)
        yield f"Last sample to reading, {label}", f"{1e3 * np.percentile(feed(), 99):.2f} ms at p99"


def measure_options(context: Context) -> Rows:
    speech = context.speech
    stereo = np.column_stack([speech, np.roll(speech, 7 * RATE_HZ)])
    music = 0.02 * np.sin(np.arange(len(speech), dtype=np.float32) * 0.2)
    noise = np.random.default_rng(0).normal(0, 2 * speech.std(), len(speech)).astype(np.float32)
    mix = speech + music + noise * (np.arange(len(speech)) // (10 * RATE_HZ) % 2)
    jobs = {
        "Stereo, identical channels": create_analysis_job(np.column_stack([speech, speech])),
        "Stereo, different channels": create_analysis_job(stereo),
        "Binaural": create_analysis_job(stereo, binaural=True),
        "Another listener": create_analysis_job(speech, listener="N3"),
        "A mix with its stem, half of it ducked": create_analysis_job(mix, dialogue=speech),
    }
    for label, job in jobs.items():
        mono_s, own_s = time_jobs(create_analysis_job(speech), job, round_count=15)
        yield label, f"{own_s / mono_s:.2f} x mono"


def measure_stipa(context: Context) -> Rows:
    from phonometry.speech import stipa, stipa_signal

    def run_without_search(job: Job) -> None:
        with patch("ilstream.meter.StipaSearch.process", lambda *_: None):
            job()

    jobs: list[Job] = [create_analysis_job(context.speech), partial(process_chunks, context.speech)]
    for label, job in zip(("a file", "20 ms chunks"), jobs, strict=True):
        with_s, without_s = time_jobs(job, partial(run_without_search, job), round_count=41)
        yield f"Searching for a test signal in {label}", f"{with_s / without_s - 1:+.1%}"
    samples = stipa_signal(48_000, duration_s=18, seed=0)
    own_s, peer_s = time_jobs(create_analysis_job(samples, 48_000), partial(stipa, samples, 48_000))
    yield "STIPA of 18 s at 48 kHz", f"{peer_s / own_s:.1f} x phonometry"


def measure_media(context: Context) -> Rows:
    """Time an hour of AAC at 44.1 kHz, made of one minute's packets repeated."""

    def decode_and_score() -> None:
        with av.open(hour) as container:
            parts = [frame.to_ndarray()[0] for frame in container.decode(audio=0)]
        ilstream.analyze(np.concatenate(parts), 44_100)

    wav, minute, hour = (context.directory / name for name in ("a.wav", "a.m4a", "hour.m4a"))
    soundfile.write(wav, soxr.resample(context.speech, RATE_HZ, 44_100), 44_100)
    create_process_job("ffmpeg", "-i", wav, minute)()
    copy = "-c", "copy", "-movflags", "faststart"
    create_process_job("ffmpeg", "-stream_loop", 59, "-i", minute, *copy, hour)()
    handler = partial(SimpleHTTPRequestHandler, directory=context.directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{hour.name}"
        jobs = [create_process_job(*ANALYZE, source) for source in (hour, url)]
        file_s, url_s, parts_s = time_jobs(*jobs, decode_and_score, round_count=1)
        server.shutdown()
    for label, own_s in ("An hour of M4A", file_s), ("The same over HTTP", url_s):
        yield label, f"{own_s / parts_s:.2f} x decoding plus scoring ({own_s:.1f} s)"


def measure_memory(context: Context) -> Rows:
    path = context.directory / "talk.wav"
    for minute_count in 1, 60:
        soundfile.write(path, np.tile(context.speech, minute_count), RATE_HZ)
        process, peak_mb = psutil.Popen([*ANALYZE, path], stdout=subprocess.DEVNULL), 0.0
        while process.poll() is None:
            peak_mb = max(peak_mb, process.memory_info().rss / 1e6)
            time.sleep(0.005)
        yield f"{minute_count} min of WAV, whole process", f"{peak_mb:.0f} MB at most"


def measure_cochlea(context: Context) -> Rows:
    if not context.naplib_python:
        yield "The cochlea", "not measured: give --naplib-python"
        return
    speech = context.speech[: 20 * RATE_HZ]
    np.save(path := context.directory / "exchange.npy", speech)
    peer_s = float(subprocess.check_output([context.naplib_python, "-c", NAPLIB, path]))
    (own_s,) = time_jobs(lambda: Cochlea().process(speech))
    r = np.corrcoef(Cochlea().process(speech).ravel(), np.load(path).ravel())[0, 1]
    yield "The cochlea", f"{peer_s / own_s:.0f} x naplib; their spectrograms have r = {r:.3f}"


def measure_nerve(context: Context) -> Rows:
    def compute_maps(population: str, gain: float) -> None:
        samples = gain * context.speech[: 10 * RATE_HZ]
        NerveStream(RATE_HZ, populations=[population]).process(samples)

    for population in ("low", "high", "sustained", "transient"):
        jobs = [partial(compute_maps, population, gain) for gain in (1, 0)]
        slowest_s = max(time_jobs(*jobs, round_count=3))
        yield f"Rate maps, {population}, speech or silence", f"{10 / slowest_s:.0f} x real time"


def write_clips(context: Context, count: int) -> list[Path]:
    paths = [context.directory / f"{index}.wav" for index in range(count)]
    for index, path in enumerate(paths):
        soundfile.write(path, context.speech[index * 90 :][: 3 * RATE_HZ], RATE_HZ)
    return paths


def measure_batches(context: Context) -> Rows:
    paths = write_clips(context, 10_000)[:500]
    commands = (sys.executable, "-c", STOI_LOOP), ANALYZE
    jobs = [create_process_job(*command, *paths) for command in commands]
    peer_s, own_s = time_jobs(*jobs, round_count=1)
    yield "500 files of 3 s", f"{peer_s / own_s:.1f} x a STOI loop"
    jobs = [create_process_job(*ANALYZE, context.directory, "--jobs", count) for count in (1, 2)]
    one_s, two_s = time_jobs(*jobs, round_count=1)
    yield "10,000 files with `--jobs 2`", f"{one_s / two_s:.2f} x one job ({two_s:.1f} s)"


def measure_startup(context: Context) -> Rows:
    (path,) = write_clips(context, 1)
    own_s, peer_s, help_s = time_jobs(
        create_process_job(*ANALYZE, path),
        create_process_job(sys.executable, "-c", STOI_LOOP, path),
        create_process_job(*ANALYZE, "--help"),
    )
    yield "One 3 s file, whole process", f"{own_s / peer_s:.2f} x pystoi's time ({own_s:.2f} s)"
    yield "`--help`", f"{help_s:.2f} s"
    start_s = time.perf_counter()
    create_process_job(*ANALYZE, path, NUMBA_CACHE_DIR=str(context.directory / "cache"))()
    yield "First run, with compilation", f"{time.perf_counter() - start_s:.1f} s"


def measure_endurance(context: Context) -> Rows:
    """Feed the same minute of speech in noise, at 44.1 kHz, for a day."""
    minute = soxr.resample(context.speech, RATE_HZ, 44_100)
    minute += np.random.default_rng(0).normal(0, minute.std(), len(minute)).astype(np.float32)
    meter, process = ilstream.Meter(44_100), psutil.Process()
    for index in range(24 * 60):
        readings = meter.process(minute)
        il, memory_mb = np.array([r.il for r in readings]), process.memory_info().rss / 1e6
        if index == 10:
            early_il, early_mb = il, memory_mb
    yield (
        "24 hours through `Meter`",
        f"memory {memory_mb - early_mb:+.1f} MB, readings moved {abs(il - early_il).max():.1e}, "
        f"last time stamp {readings[-1].time_s:.6f} s",
    )


PARTS: dict[str, Callable[[Context], Rows]] = {
    name.removeprefix("measure_"): value
    for name, value in globals().items()
    if name.startswith("measure_")
}
BASELINE_PARTS = "library", "startup"  # the others may use features that a baseline lacks


def read_speech(directory: Path | None) -> np.ndarray:
    """Return 60 s of the FLAC and WAV files in `directory`, or of the demo."""
    paths = [Path(str(files("ilstream.audio") / "demo.flac"))]
    if directory:
        paths = sorted(path for path in directory.rglob("*") if path.suffix in (".flac", ".wav"))
    recordings = [soundfile.read(path, dtype="float32", always_2d=True) for path in paths[:30]]
    parts = [soxr.resample(samples[:, 0], rate_hz, RATE_HZ) for samples, rate_hz in recordings]
    return np.resize(np.concatenate([0.05 * part / part.std() for part in parts]), 60 * RATE_HZ)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--speech", type=Path, help="a directory of speech (default: the demo's)")
    parser.add_argument("--baseline", help="a checkout of another commit, to time in the same run")
    parser.add_argument("--naplib-python", help="a Python that can import naplib")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    args = parser.parse_args()
    speech = read_speech(args.speech)
    for name in args.only:
        print(f"\n{name}, ilstream {ilstream.__version__}", flush=True)
        with threadpool_limits(1), tempfile.TemporaryDirectory() as directory:
            for label, text in PARTS[name](Context(speech, Path(directory), args.naplib_python)):
                print(f"| {label} | {text} |", flush=True)
        if args.baseline and name in BASELINE_PARTS:
            command = [sys.executable, __file__, "--only", name]
            command += ["--speech", args.speech] if args.speech else []
            subprocess.run(command, env=os.environ | {"PYTHONPATH": args.baseline}, check=True)


if __name__ == "__main__":
    main()
