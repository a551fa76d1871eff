"""A fake PortAudio, a virtual microphone and a virtual screen. No test here makes a sound."""

import os
import subprocess
import sys
from contextlib import ExitStack
from ctypes.util import find_library
from math import inf
from pathlib import Path

import numpy as np
import platformdirs
import pytest
import soundfile

from ilstream.hearing.nerve import NerveStream
from ilstream.meter import warm_up
from ilstream.ui.display import QT_PACKAGES, get_window_unavailable_reason
from tests.support.fake_portaudio import FakePortAudio, create_device, get_callback_time_s
from tests.support.live import ILSTREAM, TIMEOUT_S, QueueSource, create_session, require_programs

SOUND_PACKAGES = "pulseaudio pulseaudio-utils libasound2-plugins libportaudio2"


@pytest.fixture(autouse=True)
def portaudio(monkeypatch, tmp_path):
    """Replace sounddevice with a fake, and use a temporary configuration directory."""
    fake = FakePortAudio()
    monkeypatch.setitem(sys.modules, "sounddevice", fake)
    monkeypatch.setattr("ilstream.audio.sources.microphone.get_boot_time_s", get_callback_time_s)
    monkeypatch.setattr(platformdirs, "user_config_path", lambda *_, **__: tmp_path / "config")
    yield fake
    for stream in fake.streams:
        stream.stopped.set()
        stream.thawed.set()


@pytest.fixture
def wav(tmp_path):
    """Return a function that writes samples to a floating-point WAV file."""

    def write_wav(samples, name="sound.wav", rate=16_000):
        soundfile.write(tmp_path / name, samples, rate, "FLOAT")
        return tmp_path / name

    return write_wav


@pytest.fixture
def launch(tmp_path, tmp_path_factory):
    """Return a function that starts the real command, by default with no display or device."""
    if sys.platform != "linux":
        pytest.skip("the real sound devices can be hidden only on Linux")
    warm_up()  # so that the command finds its kernels compiled
    no_devices = tmp_path_factory.mktemp("alsa") / "alsa.conf"
    no_devices.write_text("pcm.default { type hw card 31 }")
    removed_names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in removed_names}
    environment |= {
        "XDG_CONFIG_HOME": str(tmp_path / "config"),
        "ALSA_CONFIG_PATH": str(no_devices),
    }

    def start_command(*arguments, microphone=None, command=ILSTREAM, env=(), **settings):
        wrapper = []
        if microphone:
            require_programs("pulseaudio pactl paplay", SOUND_PACKAGES)
            if not find_library("portaudio"):
                pytest.skip(f"sudo apt install {SOUND_PACKAGES}")
            wrapper = [Path(__file__).parents[1] / "virtual-mic", microphone]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*wrapper, *command, *map(str, arguments)],
            cwd=tmp_path,
            env=environment | dict(env),
            text=True,
            **(pipes | settings),
        )
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process

    with ExitStack() as cleanup:
        yield start_command


def start_xvfb(*options):
    require_programs("Xvfb", f"xvfb fonts-dejavu-core {QT_PACKAGES}")
    server = subprocess.Popen(
        ["Xvfb", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-displayfd", "1", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    with server.stdout:
        return server, f":{int(server.stdout.readline())}"


@pytest.fixture(scope="session")
def screen():
    """The environment variables that give a command a virtual display."""
    NerveStream(48_000).process(np.zeros(2400, np.float32))  # compile outside any timeout
    server, display = start_xvfb("-noreset")
    environment = {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb"}
    with server, pytest.MonkeyPatch.context() as patch:
        try:
            for name, value in environment.items():
                patch.setenv(name, value)
            if reason := get_window_unavailable_reason():
                pytest.skip(reason)
            patch.undo()
            yield environment
        finally:
            server.terminate()


@pytest.fixture(scope="session")
def application(screen):
    """A QApplication. Its X server must outlive it, so the server exits when Qt disconnects."""
    from PyQt6.QtCore import Qt
    from PyQt6.QtWidgets import QApplication

    server, display = start_xvfb("-terminate")
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    application = QApplication(["ilstream", "-platform", "xcb", "-display", display])
    application.server = server
    return application


@pytest.fixture
def show(application, monkeypatch):
    """Return a function that opens a window on a source, after closing the previous window.

    Values do not time out, so that a stall of the machine cannot blank them during a test.
    """
    from PyQt6.QtTest import QTest

    from ilstream.ui.window.app import open_window

    monkeypatch.setattr("ilstream.ui.window.dashboard.STALE_TIMEOUT_S", inf)
    with ExitStack() as cleanup:

        def show_window(source, restore=False, **options):
            cleanup.close()
            session = create_session(source, **options)
            restore_device = restore and session.replay is None
            window = cleanup.enter_context(
                open_window(session, restore_meter=restore, restore_device=restore_device)
            )
            cleanup.callback(assert_no_fault, session)
            assert QTest.qWaitForWindowExposed(window, 1000 * TIMEOUT_S)
            return window

        def assert_no_fault(session):
            assert session.monitor.fault is None

        yield show_window


@pytest.fixture
def queue_window(show):
    """A window without rate maps on a `QueueSource`."""
    window = show(QueueSource())
    window.dashboard.set_panel_visible("maps", False)
    return window


@pytest.fixture
def inputs(portaudio, speech):
    portaudio.devices += [
        create_device("Lectern", 2, sound=np.stack((0 * speech, speech), axis=1)),
        create_device("<b>Headset</b>", 1, 8000, sound=(40 * speech[::2]).clip(-1, 1)),
    ]
    return portaudio
