"""Recordings and commands for the tests of files, batches and records."""

import json
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest

from ilstream.pipeline.readings import (
    BLOCK_S,
    HOP_S,
    Flag,
    Reading,
    State,
    convert_readings_to_columns,
)
from ilstream.results import accumulator

SAMPLE_RATE = 16_000
COMMAND = [sys.executable, "-m", "ilstream"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def add_noise(speech, snr_db, seed=0):
    noise = np.random.default_rng(seed).standard_normal(len(speech))
    return (speech + noise * speech.std() * 10 ** (-snr_db / 20)).astype(np.float32)


def create_half_masked_clip(speech):
    """Return 6 s with noise from 3 s on, so that damage can raise or lower the score."""
    return np.concatenate(
        [speech[: 3 * SAMPLE_RATE], add_noise(speech[3 * SAMPLE_RATE : 6 * SAMPLE_RATE], -10)]
    )


def create_stereo_call(speech):
    """Return 4 s of clean speech on the left, then 8 s in noise on the right."""
    stereo = np.zeros((12 * SAMPLE_RATE, 2), np.float32)
    stereo[: 4 * SAMPLE_RATE, 0] = speech[: 4 * SAMPLE_RATE]
    stereo[4 * SAMPLE_RATE :, 1] = add_noise(speech[4 * SAMPLE_RATE : 12 * SAMPLE_RATE], -5)
    return stereo


def set_wav_data_size(wav, size):
    """Return the bytes of `wav` with `size` as its RIFF and data sizes."""
    size_offset = wav.index(b"data") + 4
    field = struct.pack("<I", size)
    return wav[:4] + field + wav[8:size_offset] + field + wav[size_offset + 4 :]


def parse_json_lines(text):
    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=reject_constant) for line in text.splitlines()]


def run_tool(name, *arguments):
    """Return the standard output of the program `name`."""
    if not shutil.which(name):
        pytest.skip(f"sudo apt install {name}")
    return subprocess.run([name, *arguments], capture_output=True, check=True).stdout


def create_readings(il, state=State.SPEECH, flags=Flag.NONE):
    return [
        Reading(BLOCK_S + n * HOP_S, float(value), 10 * float(value), -30.0, state, flags)._replace(
            is_speaking=state is State.SPEECH
        )
        for n, value in enumerate(il)
    ]


def create_result(readings, file="talk.wav", threshold=0.9):
    metadata = {
        "model": "made-up",
        "model_version": "0123abcd",
        "sample_rate": SAMPLE_RATE,
        "channels": 1,
    }
    metadata |= {"slope_per_db": 0.4, "listener": "normal"}
    duration_s = readings[-1].time_s if readings else 0.0
    return accumulator.create_result(
        convert_readings_to_columns(readings),
        file=file,
        duration_s=duration_s,
        threshold=threshold,
        **metadata,
    )
