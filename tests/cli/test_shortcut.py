"""`ilstream shortcut` in a temporary home directory, and the program that the shortcut starts."""

import shlex
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

from ilstream.cli import desktop_launcher, main
from tests.support.fake_portaudio import create_device

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it would change the real menu")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("SUDO_USER", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_DOCUMENTS_DIR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize(
    ("options", "directory"), [([], ".local/share/applications"), (["--desktop"], "Desktop")]
)
def test_the_shortcut_starts_this_python_without_a_terminal(
    home, monkeypatch, capsys, options, directory
):
    monkeypatch.setattr(sys, "executable", "/opt/my tools/python")
    assert main(["shortcut", *options]) == 0
    (path,) = home.rglob("*.desktop")
    assert path == home / directory / "ilstream.desktop"
    assert str(path) in capsys.readouterr().out
    parser = ConfigParser()
    parser.read(path)
    entry = parser["Desktop Entry"]
    assert shlex.split(entry["Exec"]) == [sys.executable, "-P", "-m", desktop_launcher.__name__]
    assert (entry["Terminal"], Path(entry["Icon"]).is_relative_to(home)) == ("false", True)


def test_an_unwritable_menu_is_an_error_of_one_line(home, capsys):
    (home / ".local").write_text("not a directory")
    assert main(["shortcut"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "the shortcut" in line


@pytest.mark.slow
def test_the_launcher_reports_a_missing_microphone_and_retries(application, portaudio, monkeypatch):
    messages, source_names = [], []

    def connect_and_retry(message):
        messages.append(message)
        portaudio.devices.append(create_device("Lectern"))
        return True

    def start_and_close(session, **_):
        source_names.append(session.source.name)
        session.start()
        session.close()

    for module in ("ilstream.ui.display", "ilstream.cli.desktop_launcher"):
        monkeypatch.setattr(f"{module}.get_window_unavailable_reason", lambda: None)
    monkeypatch.setattr("ilstream.ui.window.app.ask_to_retry", connect_and_retry)
    monkeypatch.setattr("ilstream.ui.window.app.run_window", start_and_close)
    assert desktop_launcher.main() == 0
    assert (["no microphone" in message for message in messages], source_names) == (
        [True],
        ["Lectern"],
    )
