"""`--resume` keeps every finished result, and replaces only the files that it wrote."""

import csv
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ilstream.audio.files import open_audio
from ilstream.cli import main
from ilstream.offline import journal_v1
from tests.support.live import wait_until
from tests.support.recordings import COMMAND, SAMPLE_RATE, add_noise, posix_only

FILES = [str(Path("in", f"{name}.wav")) for name in "abcd"]
RECORDS = ["--resume=journal", "--table=table.csv", "--csv=logs/{name}.csv"]
V1_DIRECTORY = Path(__file__).parents[1] / "data" / "v1"


@pytest.fixture(autouse=True)
def input_directory(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for index, path in enumerate(FILES):
        samples = add_noise(speech[: 32_000 + 8000 * index], 3 - 3 * index)
        soundfile.write(path, samples, SAMPLE_RATE)


@pytest.fixture
def opened_files(monkeypatch):
    """The files that are opened, in order."""

    def record_source(source, *arguments, **options):
        sources.append(source)
        return open_audio(source, *arguments, **options)

    sources = []
    monkeypatch.setattr("ilstream.offline.batch.open_audio", record_source)
    return sources


def run_analyze(*arguments):
    return main(["analyze", *arguments])


def read_column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text("utf-8-sig").splitlines())]


def test_interrupted_run_resumes_with_what_is_left_or_has_changed(
    capsys, opened_files, monkeypatch
):
    def interrupt_third_file(source, *arguments, **options):
        if source == FILES[2]:
            raise KeyboardInterrupt
        return open_audio(source, *arguments, **options)

    command = ["in", *RECORDS, "--json"]
    with monkeypatch.context() as patch:
        patch.setattr("ilstream.offline.batch.open_audio", interrupt_third_file)
        assert run_analyze(*command) == 130
    assert len(read_column("table.csv", "file")) == 2
    with Path("journal").open("a", encoding="utf-8") as journal:
        journal.write('\n["truncat')
    capsys.readouterr()
    assert (run_analyze(*command), opened_files) == (0, FILES[2:])
    output = capsys.readouterr().out
    assert (len(read_column("table.csv", "file")), len(list(Path("logs").iterdir()))) == (4, 4)
    assert (run_analyze(*command), capsys.readouterr().out) == (0, output)
    shutil.copy(FILES[3], FILES[0])
    Path("logs/c.csv").unlink()
    assert (run_analyze(*command), opened_files[2:]) == (0, [FILES[0], FILES[2]])
    capsys.readouterr()
    run_analyze(*FILES[1:], "--json")
    assert capsys.readouterr().out.splitlines() == output.splitlines()[1:]


def test_existing_file_is_not_used_as_journal_or_table():
    Path("notes.csv").write_text("user data")
    assert run_analyze("in", "--resume=notes.csv") == 1
    assert run_analyze("in", "--resume=journal") == 0
    for _ in range(2):
        assert run_analyze("in", "--resume=journal", "--table=notes.csv") == 1
    assert Path("notes.csv").read_text(encoding="utf-8") == "user data"


def test_subtitles_of_an_added_file_are_not_overwritten(capsys):
    command = ["in", "--markers=in/{name}.srt", "--resume=journal", "--table=table.csv"]
    assert run_analyze(*command) == 0
    for name in "ef":
        shutil.copy(FILES[3], f"in/{name}.wav")
    Path("in/e.srt").write_text("user data")
    assert run_analyze(*command) == 1
    assert "e.srt exists" in capsys.readouterr().err
    assert Path("in/e.srt").read_text() == "user data"
    assert Path("in/f.srt").read_bytes() == Path("in/d.srt").read_bytes()
    assert not list(Path("in").glob(".*"))
    assert run_analyze(*command, "--overwrite") == 0
    assert Path("in/e.srt").read_bytes() == Path("in/d.srt").read_bytes()


@pytest.mark.parametrize("path", ["table.csv", "logs/b.csv"])
def test_output_that_the_user_edited_is_not_overwritten(capsys, path):
    assert run_analyze("in", *RECORDS) == 0
    Path(path).write_text("user data")
    for options in [], ["--listener=child"]:
        assert run_analyze("in", *RECORDS, *options) == 1
        assert f"{path} has changed" in capsys.readouterr().err
        assert Path(path).read_text() == "user data"


def test_all_outputs_are_for_the_latest_options():
    for listener in "N4", "normal", "N4":
        assert run_analyze("in", *RECORDS, f"--listener={listener}") == 0
        outputs = ["table.csv", *Path("logs").iterdir()]
        assert {name for path in outputs for name in read_column(path, "listener")} == {listener}


@pytest.mark.slow
@posix_only
def test_results_behind_a_slow_file_survive_a_kill():
    for index in range(36):
        soundfile.write(f"in/{index}.wav", np.zeros(4000), SAMPLE_RATE)
    os.mkfifo("slow.wav")  # its worker waits until the end
    command = [*COMMAND, "analyze", "slow.wav", "in", "--jobs=2", *RECORDS[:2]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            journal = Path("journal")
            wait_until(lambda: journal.exists() and journal.read_bytes().count(b'"score"') == 40)
        finally:
            process.terminate()
    assert len(read_column("table.csv", "score")) == 40


@pytest.fixture
def version_one_command(monkeypatch, tmp_path):
    """Restore the journal, table and logs that release 0.2.0 wrote for two of the files."""
    shutil.copytree(V1_DIRECTORY / "resume", tmp_path, dirs_exist_ok=True)
    os.utime("journal")
    for path in FILES[:2]:
        os.utime(path, ns=(10**18, 10**18))
    compute_digest = journal_v1.compute_digest

    def compute_original_digest(*parts):  # keys include the absolute paths of that run
        return compute_digest(*(str(part).replace(str(tmp_path), "/tmp/archive") for part in parts))

    monkeypatch.setattr(journal_v1, "compute_digest", compute_original_digest)
    return ["in", *RECORDS, f"--model={V1_DIRECTORY / 'default.npz'}", "--listener=N4"]


@pytest.mark.slow
@posix_only
def test_version_one_journal_resumes(version_one_command, opened_files):
    stored_scores = read_column("table.csv", "score")
    Path("logs/c.csv").write_bytes(Path("logs/a.csv").read_bytes()[:500])  # as a kill leaves it
    for _ in range(2):
        assert (run_analyze(*version_one_command), opened_files) == (0, FILES[2:])
    assert set(stored_scores) < set(read_column("table.csv", "score"))
    assert run_analyze(*version_one_command, "--listener=child") == 0
    assert run_analyze(*version_one_command) == 0
    assert set(read_column("logs/a.csv", "listener")) == {"N4"}


@posix_only
def test_version_one_outputs_are_replaced_for_another_model(version_one_command, opened_files):
    assert (run_analyze(*version_one_command, "--model=default"), opened_files) == (0, FILES)


@posix_only
@pytest.mark.parametrize("path", ["table.csv", "logs/a.csv", "logs/d.csv"])
def test_version_one_journal_does_not_adopt_user_files(version_one_command, path):
    with Path(path).open("a", encoding="utf-8") as file:
        file.write("user data\n")
    os.utime(path, (2e9, 2e9))
    assert run_analyze(*version_one_command) == 1
    assert Path(path).read_text("utf-8").endswith("user data\n")


def test_a_file_that_starts_with_a_blank_line_is_not_a_journal(capsys):
    Path("notes.txt").write_bytes(b"\nnotes")
    assert main(["analyze", *FILES, "--resume=notes.txt"]) == 1
    assert "not a journal" in capsys.readouterr().err
    assert Path("notes.txt").read_bytes() == b"\nnotes"
