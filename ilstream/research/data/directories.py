"""Clips and tables from a user's own files, in place of a prepared corpus."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from ilstream.errors import InputError
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.data.conditioning import convert_to_mono
from ilstream.research.data.corpus import Clip, scale_to_unit_rms

_AUDIO_SUFFIXES = {".aif", ".aiff", ".flac", ".mp3", ".ogg", ".opus", ".wav"}
_MIN_DURATION_S = 0.02


@contextmanager
def open_table(path: Path, description: str) -> Iterator[csv.DictReader[str]]:
    """Yield a CSV file's rows. An error in parsing their values becomes an `InputError`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield csv.DictReader(file)
    except KeyError as error:
        raise InputError(f"{path} has no comma-separated column {error} in its first row") from None
    except (OSError, ValueError, TypeError, ArithmeticError, csv.Error) as error:
        raise InputError(f"cannot read {description} {path}: {error}") from None


def load_directories(directories: Iterable[Path], kind: str) -> list[Clip]:
    """Load every audio file under `directories` into memory. Each is a group of its own."""
    clips = []
    for directory in directories:
        paths = [p for p in sorted(directory.rglob("[!.]*")) if p.suffix.lower() in _AUDIO_SUFFIXES]
        if not paths:
            raise InputError(f"no audio files in {directory}")
        clips += [_load_file(path, kind) for path in paths]
    return clips


def load_conversation_directory(directory: Path) -> list[Clip]:
    """Load recordings whose speech is listed in `../timings.csv`: file, start_s, end_s."""
    clips = load_directories([directory], "conversation")
    segments: dict[str, list[list[float | str]]] = {}
    with open_table(directory.parent / "timings.csv", "the timings") as rows:
        for row in rows:
            segments.setdefault(Path(row["file"] or "").name, []).append(
                [float(row["start_s"]), float(row["end_s"]), row.get("speaker") or ""]
            )
    return [
        replace(clip, annotations={"segments": segments.get(Path(clip.name).name, [])})
        for clip in clips
    ]


def _load_file(path: Path, kind: str) -> Clip:
    try:
        frames, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot read {path}: {error.error_string}") from None
    if len(frames) < _MIN_DURATION_S * rate_hz or not np.isfinite(frames).all() or not frames.any():
        raise InputError(f"{path} is silent, too short or has samples that are not finite")
    samples = convert_to_mono(frames, rate_hz)
    return Clip(
        name=str(path),
        kind=kind,
        source=path.parent.name,
        group=str(path),
        storage=scale_to_unit_rms(samples - samples.mean()),
        sample_count=len(samples),
        label=path.parent.name,
        bandwidth_hz=min(rate_hz, SAMPLE_RATE_HZ) // 2,
    )
