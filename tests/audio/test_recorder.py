"""The recording is a sound file at every moment."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from ilstream.audio.recorder import Recorder
from tests.support.live import require_programs


def test_it_is_whole_and_exact_without_being_closed(tmp_path, speech):
    path = tmp_path / "a.wav"
    with path.open("wb") as file:
        recorder = Recorder(file, 16_000)
        assert soundfile.info(path).frames == 0
        recorder.write(speech[:1000])
        recorder.write(speech[1000:2000], after_silent_frames=500)
        expected = np.concatenate((speech[:1000], np.zeros(500), speech[1000:2000]))
        np.testing.assert_array_equal(soundfile.read(path, dtype="float32")[0], expected)
        np.testing.assert_array_equal(wavfile.read(path)[1], expected)
        require_programs("sox", "sox")
        sox = subprocess.run(["sox", "--i", "-s", path], capture_output=True, text=True)
        assert (sox.stdout, sox.stderr) == ("2500\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files")
def test_it_goes_on_past_four_gigabytes(tmp_path, speech):
    path, seven_hours = tmp_path / "a.wav", 7 * 3600 * 48_000
    with path.open("wb") as file:
        Recorder(file, 48_000).write(speech[:1000], after_silent_frames=seven_hours)
    end, _ = soundfile.read(path, start=seven_hours, dtype="float32")
    path.unlink()
    np.testing.assert_array_equal(end, speech[:1000])
