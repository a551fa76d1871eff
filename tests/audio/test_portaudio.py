"""PortAudio's start-up, against a real sound server."""

import sys

import numpy as np
import pytest

from tests.support.live import TIMEOUT_S

_FREEZE_AND_LIST = """
import psutil, sys
from ilstream.audio.devices import portaudio
from ilstream.cli import main

portaudio._CALL_TIMEOUT_S = 1.0
siblings = psutil.Process().parent().children(recursive=True)
(server,) = (process for process in siblings if process.name() == "pulseaudio")
server.suspend()
try:
    sys.exit(main(["devices"]))
finally:
    server.resume()
"""


@pytest.mark.slow
def test_devices_reports_a_frozen_sound_server(launch, wav):
    command = [sys.executable, "-c", _FREEZE_AND_LIST]
    process = launch(microphone=wav(np.zeros(16_000)), command=command)
    _, error_output = process.communicate(timeout=TIMEOUT_S)
    assert process.returncode == 1
    assert "ilstream: the sound system" in error_output
