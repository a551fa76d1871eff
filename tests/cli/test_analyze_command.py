"""`ilstream analyze` as a real process: pipes, signals, terminals and a read-only install."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path
from subprocess import PIPE

import numpy as np
import psutil
import pytest
import soundfile

import ilstream
from ilstream.cli import main
from tests.support.recordings import (
    COMMAND,
    SAMPLE_RATE,
    create_half_masked_clip,
    parse_json_lines,
    posix_only,
    set_wav_data_size,
)


@pytest.fixture(scope="module")
def talk(speech, tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "talk.wav"
    soundfile.write(path, create_half_masked_clip(speech), SAMPLE_RATE)
    ilstream.analyze(path)  # so that no process below has to compile
    return path


@pytest.fixture
def start():
    processes = []

    def start(*arguments, **options):
        options = {"stdout": PIPE, "stderr": PIPE, "start_new_session": True, **options}
        processes.append(subprocess.Popen([*COMMAND, "analyze", *arguments], **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def create_hard_links(talk, directory, count):
    for n in range(count):
        (directory / f"{n:04}.wav").hardlink_to(talk)
    return directory


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def get_imported_modules(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ilstream", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.mark.parametrize("command", [[], ["analyze"]])
def test_help_imports_nothing_heavy(command):
    modules = get_imported_modules(*command, "--help")
    assert "argparse" in modules
    assert not modules & {"numpy", "numba", "PyQt6"}


@pytest.mark.slow
def test_analyze_imports_only_what_it_uses(talk):
    modules = get_imported_modules("analyze", talk)
    assert "soundfile" in modules
    unused = {"scipy.signal", "sklearn", "matplotlib", "joblib", "PyQt6", "sounddevice", "tqdm"}
    assert not modules & unused


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_a_pipe_is_scored_as_it_arrives_and_its_log_survives(talk, start, tmp_path, ending):
    ending = signal.Signals[ending]
    log = tmp_path / "log.csv"
    process = start("-", "--csv", log, stdin=PIPE)
    process.stdin.write(set_wav_data_size(talk.read_bytes(), 0xFFFF_FFFF))
    process.stdin.flush()
    expected = ilstream.analyze(talk).il
    wait_until(lambda: log.exists() and log.read_text().count("\n") > len(expected))
    process.send_signal(ending)
    assert process.wait(30) == (130 if ending == signal.SIGINT else -ending)
    assert b"Traceback" not in process.stderr.read()
    logged = np.genfromtxt(log, delimiter=",", names=True)["il"]
    np.testing.assert_allclose(logged, expected, atol=1e-4)


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_signals_end_an_endless_pipe_with_its_result_and_records(talk, start, tmp_path, name):
    log, labels, table = tmp_path / "log.csv", tmp_path / "labels.txt", tmp_path / "table.csv"
    process = start("-", "--json", "--csv", log, "--labels", labels, "--table", table, stdin=PIPE)
    process.stdin.write(set_wav_data_size(talk.read_bytes(), 0))
    process.stdin.flush()
    wait_until(lambda: log.exists() and "5.925" in log.read_text())
    number = getattr(signal, name)
    while process.poll() is None:  # repeated signals must not abort the cleanup
        process.send_signal(number)
        time.sleep(0.002)
    assert (process.returncode, process.stderr.read()) == (128 + number, b"")
    score = ilstream.analyze(talk).summary()["score"]
    assert parse_json_lines(process.stdout.read())[0]["score"] == score
    assert "noise onset" in labels.read_text()
    assert str(score) in table.read_text(encoding="utf-8")


@pytest.mark.slow
def test_parallel_and_serial_output_are_identical(talk, start, tmp_path):
    (create_hard_links(talk, tmp_path, 40) / "0007b.wav").write_text("Not audio.")
    serial, parallel = (start(".", "--json", "-j", jobs, cwd=tmp_path) for jobs in "12")
    out = parallel.communicate()[0]
    assert out == serial.communicate()[0]
    assert (len(parse_json_lines(out)), parallel.returncode) == (41, 1)


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(("event", "code"), [("Ctrl-C", 130), ("closed output", 141), ("kill", -9)])
def test_a_batch_that_is_stopped_ends_quietly_and_leaves_no_worker(
    talk, start, tmp_path, event, code
):
    process = start(create_hard_links(talk, tmp_path, 3000), "--json", "--jobs", "2")
    assert parse_json_lines(process.stdout.readline())[0]["score"]
    workers = psutil.Process(process.pid).children()
    assert len(workers) >= 2
    if event == "Ctrl-C":
        for _ in range(20):
            os.killpg(process.pid, signal.SIGINT)
            time.sleep(0.01)
    elif event == "closed output":
        process.stdout.close()
    else:
        process.kill()
    assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == code
    wait_until(lambda: all(map(has_exited, workers)))


@pytest.mark.slow
@posix_only
def test_a_killed_worker_loses_no_file(talk, start, tmp_path):
    directory = create_hard_links(talk, tmp_path, 200)
    process = start(directory, "--json", "--jobs", "2", "--csv", tmp_path / "logs/{name}.csv")
    assert parse_json_lines(process.stdout.readline())[0]["score"]
    max(psutil.Process(process.pid).children(), key=lambda child: child.memory_info().rss).kill()
    rest = parse_json_lines(process.stdout.read())
    assert (process.wait(30), len(rest)) == (0, 199)
    assert len({path.read_text() for path in tmp_path.glob("logs/*.csv")}) == 1


@pytest.mark.slow
@posix_only
def test_a_terminal_gets_a_progress_bar_and_ctrl_c_keeps_the_table(talk, start, tmp_path):
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    process = start(create_hard_links(talk, tmp_path, 3000), stderr=terminal)
    os.close(terminal)
    terminal_output = b""
    while b"file/s" not in terminal_output.replace(b"?file/s", b""):
        terminal_output += os.read(screen, 1000)
    process.send_signal(signal.SIGINT)
    assert b"0000.wav" in process.communicate()[0]
    assert (process.returncode, b"/3000" in terminal_output) == (130, True)
    os.close(screen)


@pytest.mark.slow
@posix_only
def test_names_outside_the_console_encoding_are_escaped(talk, start, tmp_path):
    names = ["語.wav", os.fsdecode(b"caf\xe9.wav"), "two\nlines\x1b[2J.wav"]
    for name in names:
        (tmp_path / name).symlink_to(talk)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONIOENCODING": "ascii"}}
    table, lines = start(*names, **options), start(*names, "--json", **options)
    out = table.communicate()[0]
    assert (table.returncode, len(out.splitlines()), b"\x1b" in out) == (0, 4, False)
    assert [row["file"] for row in parse_json_lines(lines.communicate()[0])] == names


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_on_stdout_gives_a_one_line_error(talk, start, tmp_path, capsys):
    with suppress(OSError), Path("/dev/full").open("w") as full, redirect_stdout(full):
        code = main(["maps", str(talk), str(tmp_path / "maps.npz"), "--population=low"])
    assert (code, "No space left" in capsys.readouterr().err) == (1, True)
    with Path("/dev/full").open("w") as full:
        process = start(talk, "--json", stdout=full)
    [line] = process.communicate()[1].splitlines()
    assert (process.returncode, b"No space left" in line) == (1, True)


@pytest.mark.slow
@posix_only
def test_a_read_only_install_with_no_writable_home(talk, start, tmp_path):
    package = Path(ilstream.__file__).parent
    shutil.copytree(package, tmp_path / "ilstream", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "models").symlink_to(package.parent / "models")
    for marker in list(tmp_path.glob("ilstream/**/__init__.py")):
        (marker.parent / "__pycache__").touch()  # unlike permissions, this stops root too
    home = {"HOME": os.devnull, "PATH": os.environ["PATH"]}
    process = start(talk, "--json", "--report", tmp_path / "report.html", cwd=tmp_path, env=home)
    out, err = process.communicate()
    assert parse_json_lines(out)[0]["score"] == pytest.approx(
        ilstream.analyze(talk).score, abs=1e-3
    )
    assert (process.returncode, b"compiling" in err) == (0, True)
    assert (tmp_path / "report.html").exists()
