"""Helpers for live tests. Each wait is for a condition, so load only makes a test slower."""

import csv
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import replace
from queue import Empty, Queue
from threading import Event

import numpy as np
import pytest

from ilstream.audio.sources.added_noise import NoisePlan
from ilstream.audio.sources.source import Chunk, Source
from ilstream.live.monitor import LiveOptions
from ilstream.live.session import Session
from ilstream.pipeline.options import Options
from ilstream.reports.records import Records

ILSTREAM = [sys.executable, "-m", "ilstream"]
TIMEOUT_S = 60


def require_programs(programs, packages):
    if not all(map(shutil.which, programs.split())):
        pytest.skip(f"sudo apt install {packages}")


def wait_until(condition, idle=lambda: time.sleep(0.01)):
    deadline_s = time.monotonic() + TIMEOUT_S
    while not (outcome := condition()):
        assert time.monotonic() < deadline_s, f"condition not met within {TIMEOUT_S} s"
        idle()
    return outcome


def read_log(path):
    """Return the complete rows of a CSV log that may still be growing."""
    text = path.read_text() if path.exists() else ""
    return list(csv.DictReader(text[: text.rfind("\n") + 1].splitlines()))


def get_column(rows, name):
    return np.array([float(row[name] or "nan") for row in rows])


class QueueSource(Source):
    """A real-time source that delivers the samples passed to `feed`, without pacing."""

    name, sample_rate, channels = "Queue", 16_000, 1

    def __init__(self):
        self._chunks = Queue()

    def feed(self, samples, lost_s=0):
        """Queue `samples` after a gap of `lost_s`, and block until they have been metered."""
        for start in range(0, len(samples), 16_000):
            lost_frames = 0 if start else round(lost_s * 16_000)
            self._chunks.put(Chunk(np.float32(samples[start : start + 16_000]), lost_frames))
        self._chunks.put(is_metered := Event())
        assert is_metered.wait(TIMEOUT_S)

    def read(self, requested_frame_count):
        with suppress(Empty):
            if isinstance(item := self._chunks.get(timeout=0.05), Chunk):
                return item
            item.set()
        return Chunk(np.zeros(0, np.float32))

    def open(self):
        pass

    def close(self):
        pass

    def reopen(self):
        return self


def create_options(**changes):
    return replace(LiveOptions.from_options(Options()), **changes)


def create_session(source, noise=None, duration_s=None, **outputs):
    outputs = Records(**{name: str(path) for name, path in outputs.items()})
    return Session(source, create_options(), noise or NoisePlan(), outputs, duration_s=duration_s)
