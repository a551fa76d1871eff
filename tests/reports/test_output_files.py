"""Writes are atomic, and two runs cannot share a log."""

import errno
from contextlib import contextmanager
from itertools import permutations

import pytest
import soundfile

from ilstream.cli import main
from ilstream.errors import OutputError
from ilstream.reports.output_files import (
    check_outputs,
    create_locked_file,
    write_atomically,
    write_file,
)
from tests.support.recordings import SAMPLE_RATE, parse_json_lines, posix_only


@contextmanager
def limit_file_size(size):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("before", [{}, {"page.html": b"good"}])
def test_a_failed_write_leaves_the_directory_unchanged(tmp_path, save_bytes, before):
    for name, content in before.items():
        save_bytes(content, name)
    with (
        pytest.raises(OutputError, match=r"page\.html: No space"),
        write_atomically(tmp_path / "page.html", overwrite=True) as file,
    ):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_that_appears_during_a_write_is_kept(tmp_path, save_bytes):
    with pytest.raises(OutputError, match="exists"), write_atomically(tmp_path / "a.txt"):
        path = save_bytes(b"theirs", "a.txt")
    assert path.read_bytes() == b"theirs"


@posix_only
def test_replacing_keeps_a_link_and_a_private_mode(tmp_path, save_bytes):
    path = save_bytes(b"old")
    path.chmod(0o600)
    (tmp_path / "link").symlink_to(path)
    write_file(tmp_path / "link", b"new", overwrite=True)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


@posix_only
def test_a_log_is_not_replaced_on_a_full_disk(save_bytes):
    path = save_bytes(b"good", "log.csv")
    with pytest.raises(OutputError), limit_file_size(0):
        create_locked_file(path, overwrite=True)
    assert path.read_bytes() == b"good"


def test_an_open_log_is_readable_but_locked_against_writers(save_bytes):
    path = save_bytes(b"an older and longer log", "log.csv")
    with create_locked_file(path, overwrite=True) as log:
        log.write(b"first")
        log.flush()
        for open_for_writing in (
            create_locked_file,
            lambda p, **k: check_outputs([p], **k),
            lambda p, **k: write_file(p, b"", **k),
        ):
            with pytest.raises(OutputError, match="another run"):
                open_for_writing(path, overwrite=True)
        assert path.read_bytes() == b"first"
    create_locked_file(path, overwrite=True).close()


@posix_only
def test_a_full_disk_under_the_log_affects_neither_score_nor_labels(speech, tmp_path, capsys):
    talk, log, labels = (str(tmp_path / name) for name in ("talk.wav", "log.csv", "labels.txt"))
    soundfile.write(talk, speech[: 9 * SAMPLE_RATE], SAMPLE_RATE)
    main(["analyze", talk, "--json"])
    with limit_file_size(2000):
        code = main(["analyze", talk, "--json", "--csv", log, "--labels", labels])
    without_log, with_failed_log = parse_json_lines(capsys.readouterr().out)
    assert (code, with_failed_log["score"]) == (1, without_log["score"])
    assert "log.csv" in with_failed_log["error"]
    assert (tmp_path / "labels.txt").exists()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home directory that differs from the working directory."""
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


def test_a_leading_tilde_expands_to_the_home_directory(home, speech):
    soundfile.write(home / "talk.wav", speech[:SAMPLE_RATE], SAMPLE_RATE)
    records = ["--csv", "~/log.csv", "--markers", "~/bad.srt", "--resume", "~/journal"]
    assert main(["analyze", "~/talk.wav", *records]) == 0
    write_file("~/page.html", b"")
    write_file("~draft.html", b"")
    names = {"talk.wav", "log.csv", "bad.srt", "journal", "page.html"}
    assert {path.name for path in home.iterdir()} == names
    assert [path.name for path in home.with_name("work").iterdir()] == ["~draft.html"]


def test_a_tilde_does_not_hide_that_an_output_is_an_input(home):
    (home / "talk.wav").touch()
    for output, source in permutations(["~/talk.wav", home / "talk.wav"]):
        with pytest.raises(OutputError, match="is an input"):
            check_outputs([output], [source], overwrite=True)


@pytest.mark.parametrize(
    ("option", "name", "hint"), [("--report", "a.PDF", "browser"), ("--table", "a.xlsx", ".csv")]
)
def test_a_suffix_of_another_format_is_refused(option, name, hint, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["analyze", "talk.wav", option, name])
    assert hint in capsys.readouterr().err.splitlines()[-1]
