"""Finding a full-scale level, and storing it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ilstream.acoustics.sound_level import (
    compute_full_scale_from_meter,
    compute_full_scale_from_tone,
)
from ilstream.audio.devices import calibration
from ilstream.cli import main
from ilstream.errors import InputError, OutputError

SAMPLE_RATE = 44_100
TIME_S = np.arange(4 * SAMPLE_RATE)[:, None] / SAMPLE_RATE
NOISE = 0.01 * np.random.default_rng(0).standard_normal(TIME_S.shape)


def create_sine(hz, peak=0.1):
    return peak * np.sin(2 * np.pi * hz * TIME_S)


@pytest.fixture(autouse=True)
def store_path(tmp_path, monkeypatch):
    path = tmp_path / "ilstream" / "calibration.json"
    monkeypatch.setattr(calibration, "get_calibration_path", lambda: path)
    return path


@pytest.mark.parametrize("hz", [250, 1000, 1003.7])
def test_a_tone_20_db_under_full_scale_gives_20_db_more(hz):
    frames = np.hstack(
        (NOISE, create_sine(hz) + NOISE + 0.2)
    )  # on the second channel, with an offset
    assert compute_full_scale_from_tone(frames, SAMPLE_RATE, 94) == pytest.approx(114, abs=0.05)


@pytest.mark.parametrize(
    ("weighting", "hz", "weight_db"),  # from the table in IEC 61672-1
    [("A", 100, -19.1), ("A", 1000, 0), ("A", 3981, 1.0), ("C", 63.1, -0.8), ("Z", 100, 0)],
)
def test_a_meters_reading_is_weighted(weighting, hz, weight_db):
    level_db = compute_full_scale_from_meter(
        create_sine(hz), SAMPLE_RATE, 70 + weight_db, weighting
    )
    assert level_db == pytest.approx(90, abs=0.1)


def test_a_meters_reading_of_noise():
    expected_db = 60 - 20 * np.log10(0.01 * np.sqrt(2)) - 10 * np.log10(20_000 / 22_050)
    assert compute_full_scale_from_meter(NOISE, SAMPLE_RATE, 60, "Z") == pytest.approx(
        expected_db, abs=0.1
    )


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (0 * NOISE, "silent"),
        (create_sine(1000, 2).clip(-1, 1), "clips"),
        (NOISE, "no calibrator's tone"),
        (create_sine(50), "no calibrator's tone"),
        (create_sine(1000) * np.exp(-TIME_S / 10), "automatic gain"),
        (create_sine(1000)[:SAMPLE_RATE], "1.5 s"),
        (np.nan * NOISE, "NaN or infinite"),
    ],
)
def test_an_invalid_tone_is_rejected(frames, cause):
    with pytest.raises(InputError, match=cause):
        compute_full_scale_from_tone(frames, SAMPLE_RATE, 94)


def test_speech_is_too_unsteady_for_a_meters_reading(speech):
    with pytest.raises(InputError, match="steady sound"):
        compute_full_scale_from_meter(speech[:64_000, None], 16_000, 65)


def test_each_device_is_stored_until_deleted():
    assert calibration.load_calibration("Mikrofon (Gerät)") is None
    calibration.save_calibration("Mikrofon (Gerät)", 104.5)
    calibration.save_calibration("USB", 120)
    assert calibration.load_calibration("USB") == 120
    calibration.delete_calibration("USB")
    assert calibration.load_calibration("USB") is None
    assert calibration.load_calibration("Mikrofon (Gerät)") == 104.5


def test_a_version_1_file_loads_completely_and_can_be_extended(store_path):
    store_path.parent.mkdir()
    shutil.copy(Path(__file__).parents[1] / "data/v1/calibration.json", store_path)
    calibration.save_calibration("New", 99)
    levels = [calibration.load_calibration(name) for name in ("Mikrofon (Gerät)", "USB", "New")]
    assert levels == [104.5, 120, 99]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_file_loads_in_any_unicode_encoding(store_path, encoding):
    store_path.parent.mkdir()
    store_path.write_text('{"version": 1,\r\n "full_scale_db_spl": {"Gerät": 101}}', encoding)
    assert calibration.load_calibration("Gerät") == 101


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"version": 2, "full_scale_db_spl": {}}',
        '{"version": 1, "full_scale_db_spl": {"USB": "loud"}}',
        '{"version": 1, "full_scale_db_spl": {"USB": NaN}}',
    ],
)
def test_an_invalid_file_is_reported_and_not_modified(store_path, text):
    store_path.parent.mkdir()
    store_path.write_text(text)
    with pytest.raises(InputError, match=r"calibration\.json"):
        calibration.save_calibration("other", 100)
    assert store_path.read_text() == text


def test_an_unwritable_file_raises_output_error(store_path):
    store_path.parent.write_text("a file where the directory should be")
    assert calibration.load_calibration("USB") is None
    with pytest.raises(OutputError, match="cannot write"):
        calibration.save_calibration("USB", 100)


def test_a_recorded_tone_is_measured_but_not_stored(tmp_path, store_path, capsys):
    soundfile.write(
        tmp_path / "tone.wav", np.hstack((create_sine(1000), create_sine(1000, 0.01))), SAMPLE_RATE
    )
    command = ["calibrate", "--file", str(tmp_path / "tone.wav"), "--tone", "94"]
    assert main([*command, "--channel", "2"]) == 0
    assert "--full-scale-db-spl 134.0" in capsys.readouterr().out
    assert not store_path.exists()


@pytest.mark.slow
@pytest.mark.skipif(
    not shutil.which("pulseaudio"),
    reason="apt install pulseaudio pulseaudio-utils libasound2-plugins libportaudio2",
)
def test_a_tone_at_a_real_input_is_stored(tmp_path, store_path):
    soundfile.write(tmp_path / "tone.wav", np.tile(create_sine(1000), (4, 1)), SAMPLE_RATE)
    command = [sys.executable, "-m", "ilstream", "calibrate", "--tone", "94"]
    subprocess.run(
        [Path(__file__).parents[1] / "virtual-mic", tmp_path / "tone.wav", *command],
        env=os.environ | {"XDG_CONFIG_HOME": str(tmp_path)},
        timeout=60,
        check=True,
    )
    (level_db,) = json.loads(store_path.read_text())["full_scale_db_spl"].values()
    assert level_db == pytest.approx(114, abs=0.1)
