"""Signals that many tests share."""

import os
import signal
import threading
from contextlib import ExitStack, suppress
from importlib.resources import files

import numpy as np
import pytest
import soundfile

import ilstream
from tests.support.recordings import SAMPLE_RATE, create_half_masked_clip

pytest_plugins = ["tests.support.live_fixtures"]

# A shell starts a background job with SIGINT ignored, and the tests that send it need its handler.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # nohup ignores it likewise
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def speech():
    """The demo's clean speech: float32, 16 kHz, -26 dBFS RMS, read-only."""
    samples, rate_hz = soundfile.read(files("ilstream.audio") / "demo.flac", dtype=np.float32)
    assert rate_hz == 16_000
    samples.flags.writeable = False
    return samples


@pytest.fixture(scope="session")
def clip(speech):
    """Clean speech followed by masked speech, read-only."""
    samples = create_half_masked_clip(speech)
    samples.flags.writeable = False
    return samples


@pytest.fixture(scope="session")
def reference(clip):
    return ilstream.analyze(clip, SAMPLE_RATE)


@pytest.fixture
def save_bytes(tmp_path):
    """A function that writes bytes to a file, and returns its path."""

    def write_content(content, name="talk.wav"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write_content


@pytest.fixture
def pipe_bytes():
    """A function that pipes bytes, in chunks that split frames, and returns the read end."""

    def start_writer(content, chunk_size=1001):
        def write_chunks():
            with suppress(OSError), os.fdopen(write_fd, "wb", buffering=0) as out:
                for start in range(0, len(content), chunk_size):
                    out.write(content[start : start + chunk_size])

        read_fd, write_fd = os.pipe()
        threading.Thread(target=write_chunks, daemon=True).start()
        return cleanup.enter_context(os.fdopen(read_fd, "rb", buffering=0))

    with ExitStack() as cleanup:
        yield start_writer
