"""The real command, on real PortAudio and in a real window."""

import os
import signal
import subprocess
import sys
from datetime import datetime

import numpy as np
import psutil
import pytest
import soundfile
import soxr
from scipy.signal import butter, sosfilt

import ilstream
from ilstream.audio.sources.microphone import Microphone
from ilstream.cli import build_parser, main
from ilstream.cli.live_session import select_restored_settings
from tests.support.live import (
    ILSTREAM,
    TIMEOUT_S,
    create_session,
    get_column,
    read_log,
    require_programs,
    wait_until,
)
from tests.support.recordings import create_stereo_call

RATE = 44_100  # what the virtual microphone reports, so that samples arrive unchanged


@pytest.fixture
def talk(speech, wav):
    """Seven seconds of speech, with white noise from the fourth on."""
    samples = soxr.resample(speech[: 7 * 16_000], 16_000, RATE)
    samples[4 * RATE :] += np.random.default_rng(0).normal(0, 0.2, 3 * RATE)
    return wav(samples.clip(-0.98, 0.98), "talk.wav", RATE)


def wait_for_exit(process):
    out, err = process.communicate(timeout=TIMEOUT_S)
    assert "Traceback" not in err
    return process.returncode, out, err


def find_child_process(wrapper, name):
    """Return the child of virtual-mic whose command contains `name`."""
    return next(
        c for c in psutil.Process(wrapper.pid).children() if name in " ".join(c.cmdline()[:3])
    )


def wait_for_speech(log, count=10):
    wait_until(lambda: sum(row["state"] == "speech" for row in read_log(log)) >= count)


def capture_screen(screen):
    from PIL import ImageGrab

    return np.asarray(ImageGrab.grab(xdisplay=screen["DISPLAY"]))


@pytest.mark.slow
def test_microphone_to_window_and_log(launch, screen, talk, tmp_path):
    require_programs("xdotool", "xdotool")
    log, record = tmp_path / "log.csv", tmp_path / "record.wav"
    options = ("--csv", log, "--record", record, "--labels", "labels.txt")
    process = launch(*options, microphone=talk, env=screen)

    def has_marker():
        """Return whether the plot has an onset's marker, a vertical orange line."""
        is_orange = (capture_screen(screen)[170:370, 400:] == (0xE6, 0x9F, 0x00)).all(axis=2)
        return is_orange.sum(axis=0).max() > 140

    wait_for_speech(log)
    wait_until(has_marker)
    wait_until(lambda: read_log(log)[-1]["state"] != "speech")
    keys = ["xdotool", "mousemove", "800", "165", "click", "1", "key", "ctrl+q"]
    subprocess.run(keys, env=os.environ | screen, check=True)
    code, out, _ = wait_for_exit(process)
    assert code == 0
    assert "Score" in out

    rows, captured, played = read_log(log), soundfile.read(record)[0], soundfile.read(talk)[0]
    time_s, il = get_column(rows, "time_s"), get_column(rows, "il")
    np.testing.assert_allclose(ilstream.analyze(record).il, il, atol=2e-4)
    start = np.flatnonzero(captured)[0] - np.flatnonzero(played)[0]
    np.testing.assert_array_equal(captured[start : start + len(played)], played)

    offline = ilstream.analyze(talk)
    for first_s, last_s in ((1, 4), (5, 7)):
        live = il[(first_s < time_s - start / RATE) & (time_s - start / RATE < last_s)]
        expected = offline.il[(first_s < offline.time_s) & (offline.time_s < last_s)]
        assert live.mean() == pytest.approx(expected.mean(), abs=0.05)
    assert live.mean() < offline.threshold - 0.2
    (onset_s,) = (float(row["onset_s"]) for row in rows if row["onset_s"])
    assert onset_s - start / RATE == pytest.approx(4, abs=0.3)
    assert f"{onset_s:.3f}" in (tmp_path / "labels.txt").read_text()


@pytest.mark.slow
def test_both_parties_to_a_live_call_count_as_in_analyze(launch, speech, wav, tmp_path):
    path, log = (
        wav(soxr.resample(create_stereo_call(speech), 16_000, RATE), rate=RATE),
        tmp_path / "log.csv",
    )
    process = launch("live", "--no-window", "--csv", log, microphone=path)
    wait_until(lambda: any(row["channel"] == "2" for row in read_log(log)))
    wait_until(lambda: read_log(log)[-1]["state"] == "no signal")
    process.terminate()
    assert "on channel 2" in wait_for_exit(process)[1]
    rows = [row for row in read_log(log) if row["state"] == "speech"]
    assert get_column(rows, "il").mean() == pytest.approx(ilstream.analyze(path).score, abs=0.1)


@pytest.mark.slow
def test_an_unattended_run_logs_for_its_duration(launch, talk, tmp_path):
    before = datetime.now().astimezone()
    arguments = ("live", "--duration", 3, "--no-window", "--csv", "log.csv", "--report", "r.html")
    code, out, err = wait_for_exit(launch(*arguments, microphone=talk))
    rows = read_log(tmp_path / "log.csv")
    assert (code, err, len(rows)) == (0, "", 29)
    assert "\x1b" not in out
    assert "44100 Hz" in out
    assert before < datetime.fromisoformat(rows[0]["clock"]) < datetime.now().astimezone()
    assert "<svg" in (tmp_path / "r.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly_with_its_records(launch, talk, tmp_path, stop):
    process = launch("live", "--no-window", "--csv", "a.csv", "--labels", "a.txt", microphone=talk)
    wait_for_speech(tmp_path / "a.csv")
    process.send_signal(stop)
    code, out, _ = wait_for_exit(process)
    assert code == 0
    assert "Score" in out
    assert (tmp_path / "a.txt").exists()


@pytest.mark.slow
def test_ctrl_c_closes_the_window_too(launch, screen, tmp_path):
    process = launch("demo", "--csv", "a.csv", env=screen)
    wait_for_speech(tmp_path / "a.csv", 3)
    process.send_signal(signal.SIGINT)
    assert wait_for_exit(process)[0] == 0


@pytest.mark.slow
def test_a_duration_closes_the_window_and_fail_under_gives_its_code(launch, screen, tmp_path):
    arguments = ("--duration", 1.5, "--noise-at", 0, "--snr", -15, "--fail-under", 0.9)
    code, _, err = wait_for_exit(launch("demo", "--csv", "a.csv", *arguments, env=screen))
    assert (code, len(read_log(tmp_path / "a.csv"))) == (3, 14)
    assert "terminal view" not in err


@pytest.mark.slow
def test_after_a_kill_the_recording_gives_the_logs_readings(launch, talk, tmp_path):
    log, record = tmp_path / "a.csv", tmp_path / "a.wav"
    process = launch("live", "--no-window", "--csv", log, "--record", record, microphone=talk)
    wait_for_speech(log)
    earlier_row_count = len(read_log(log))
    wait_until(lambda: len(read_log(log)) > earlier_row_count)  # the kill may split this update
    find_child_process(process, "-m ilstream").kill()
    wait_for_exit(process)
    logged, again = get_column(read_log(log), "il"), ilstream.analyze(record).il
    assert earlier_row_count <= len(again) <= len(logged)
    np.testing.assert_allclose(again, logged[: len(again)], atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
def test_a_killed_or_frozen_sound_server_is_reported(launch, talk, tmp_path, signal_name):
    process = launch("live", "--no-window", "--csv", "a.csv", "--labels", "a.txt", microphone=talk)
    wait_for_speech(tmp_path / "a.csv")
    find_child_process(process, "pulseaudio").send_signal(signal.Signals[signal_name])
    code, out, err = wait_for_exit(process)
    assert code == 1
    assert "ilstream: lost the input" in err
    assert "Score" in out
    assert (tmp_path / "a.csv").read_text().endswith("\n")
    assert (tmp_path / "a.txt").exists()


@pytest.mark.slow
def test_a_replay_is_played_with_its_noise_to_its_last_sample(launch, speech, wav, tmp_path):
    """The virtual microphone carries what is played, so a recorder on it captures the replay."""
    path = wav(speech[:24_000], "short.wav")
    recorder = (
        "parec --format=float32le --channels=1 --rate=16000 --latency-msec=20 >captured.raw &"
    )
    script = f'{recorder} "$@"; code=$?; sleep 0.3; kill $!; exit $code'
    arguments = ("replay", path, "--no-window", "--noise-at", 1, "--snr", 0, "--record", "a.wav")
    silence = wav(np.zeros(10), "silence.wav", RATE)
    command = ["bash", "-c", script, "bash", *ILSTREAM]
    code, out, _ = wait_for_exit(launch(*arguments, microphone=silence, command=command))
    assert code == 0
    assert "silently" not in out
    captured, metered = (
        np.fromfile(tmp_path / "captured.raw", "<f4"),
        soundfile.read(tmp_path / "a.wav")[0],
    )
    low = butter(8, 6000, fs=16_000, output="sos")  # resampling trims the top of the band
    energies = [np.sum(sosfilt(low, samples) ** 2) for samples in (captured, metered)]
    assert energies[0] == pytest.approx(energies[1], rel=0.1)
    assert np.sum(metered**2) > 1.2 * np.sum(speech[:24_000] ** 2)
    ending = metered[-400:] / np.linalg.norm(metered[-400:])
    assert np.correlate(captured, ending).max() > 0.5 * np.linalg.norm(metered[-400:])


@pytest.mark.slow
@pytest.mark.parametrize("env", [{}, {"QT_QPA_PLATFORM": "missing"}])
def test_with_no_window_the_terminal_takes_over_and_says_what_to_install(launch, env):
    code, out, err = wait_for_exit(launch("demo", "--duration", 1.1, env=env))
    assert code == 0
    assert "apt install" in err
    assert "IL " in out
    assert "silently" in out


@pytest.mark.slow
def test_the_terminal_view_redraws_in_place_without_heavy_imports(launch):
    reader, writer = os.openpty()
    command = [sys.executable, "-X", "importtime", *ILSTREAM[1:]]
    process = launch(
        "demo",
        "--no-window",
        "--duration",
        1.5,
        command=command,
        stdout=writer,
        env={"TERM": "xterm"},
    )
    code, _, imports = wait_for_exit(process)
    shown = os.read(reader, 1 << 16).decode()
    os.close(reader)
    os.close(writer)
    assert code == 0
    assert "\x1b[1A" in shown
    assert "margin" in shown
    for heavy in ("PyQt6", "matplotlib", "sklearn", "scipy.signal", "hearing.nerve"):
        assert heavy not in imports


@pytest.mark.slow
def test_a_piped_wav_is_replayed_and_logs_what_analyze_reads(launch, speech, wav, tmp_path):
    path = wav(speech[:20_000])
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        process = launch("replay", "-", "--no-window", "--csv", "a.csv", stdin=cat.stdout)
        assert wait_for_exit(process)[0] == 0
    logged = get_column(read_log(tmp_path / "a.csv"), "il")
    np.testing.assert_allclose(logged, ilstream.analyze(path).il, atol=2e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("replay missing.wav", "no such file"),
        ("replay notes.txt", "not audio"),
        ("replay sound.wav --record sound.wav --overwrite", "is an input"),
        ("demo --noise sound.wav --record sound.wav --overwrite", "is an input"),
        ("demo --csv notes.txt", "exists"),
        ("demo --record sound.wav", "exists"),
        ("demo --channel 2", "no channel 2"),
        ("demo --noise purple", "white, pink"),
        ("demo --noise notes.txt", "not audio"),
        ("demo --noise-at 5 --noise-until 2", "must come after"),
        ("demo --model notes.txt", "notes.txt"),
        ("demo --full-scale-db-spl nan", "full-scale"),
        ("live --csv new.csv", "no microphone"),
    ],
)
def test_a_usage_error_is_one_line_and_modifies_no_file(
    arguments, cause, speech, wav, tmp_path, monkeypatch, capsys
):
    wav(speech[:8000])
    (tmp_path / "notes.txt").write_text("my notes, which are not a sound")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.chdir(tmp_path)
    assert main([*arguments.split(), "--no-window"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], (True, True)),
        (["--listener=child"], (False, True)),
        (["--device=Lectern"], (True, False)),
        (["--fail-under=0.5"], (False, False)),
        (["--fail-under-sti=0.5"], (False, False)),
    ],
)
def test_saved_settings_override_no_option_and_decide_no_pass_mark(inputs, options, expected):
    args = build_parser().parse_args(["live", *options])
    assert select_restored_settings(args, create_session(Microphone())) == expected
