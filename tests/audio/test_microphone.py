"""Device selection, and the faults that need a fake stream."""

import sys
import threading

import numpy as np
import pytest

from ilstream import Meter, analyze
from ilstream.audio.devices import portaudio
from ilstream.audio.devices.portaudio_thread import PortAudioThread
from ilstream.audio.sources.microphone import Microphone
from ilstream.cli import main
from ilstream.errors import DeviceError
from tests.support.fake_portaudio import create_device
from tests.support.recordings import add_noise


@pytest.fixture
def studio(portaudio):
    portaudio.devices += [
        create_device("USB Speakers", inputs=0),
        create_device("USB Audio 12", rate=48_000),
        create_device(b"Micr\xf3fono"),
        create_device("Headset 1", inputs=1, rate=8_000),
        create_device("Headset 1", inputs=1, rate=8_000, api=1),
        create_device("pulse", inputs=32),
        create_device("pulse monitor", inputs=8),
    ]
    portaudio.default.device = (5, 0)
    return portaudio


@pytest.mark.parametrize(
    ("query", "number"),
    [(None, 5), ("1", 1), (3, 3), ("usb", 1), ("headset wasapi", 4), ("pulse", 5), ("monitor", 6)],
)
def test_inputs_are_found_by_number_or_name(studio, query, number):
    assert portaudio.find_input_device(query).number == number


def test_an_ambiguous_name_lists_its_candidates(studio):
    with pytest.raises(DeviceError, match=r"3: Headset 1 \(MME\); 4: Headset 1 \(WASAPI\)"):
        portaudio.find_input_device("Headset")


@pytest.mark.parametrize("query", ["Speakers", "0", "99"])
def test_outputs_and_unknown_numbers_do_not_match(studio, query):
    with pytest.raises(DeviceError, match="no input device matches"):
        portaudio.find_input_device(query)


def test_the_listing_survives_a_name_in_a_legacy_code_page(studio, capsys):
    assert main(["devices"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert sorted(line[0] for line in lines) == list("13456")
    assert [line[0] for line in lines if "default" in line] == ["5"]


def test_a_replugged_device_is_found_under_its_new_number(studio):
    before = portaudio.find_input_device("usb")
    studio.devices.append(studio.devices.pop(1))
    portaudio.restart_portaudio()
    assert portaudio.find_input_device(before).number == 6


@pytest.mark.parametrize("command", [["live"], ["devices"], []])
def test_no_input_is_one_line_that_points_to_replay(command, capsys):
    assert main(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "ilstream replay" in line


def test_missing_portaudio_names_its_package(monkeypatch, tmp_path, capsys):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice")
    assert main(["live"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "libportaudio2" in line
    assert main(["demo", "--no-window", "--duration", "0.3"]) == 0
    assert "silently" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "channel", "rate", "channels"),
    [("usb", None, 48_000, 2), ("3", None, 8_000, 1), ("monitor", 1, 16_000, 8), (5, 6, 16_000, 6)],
)
def test_a_device_opens_at_its_own_rate_with_all_its_channels(
    studio, name, channel, rate, channels
):
    with Microphone(name, channel=channel):
        settings = studio.streams[-1].settings
        assert (settings["samplerate"], settings["channels"]) == (rate, channels)


def test_a_channel_that_the_device_lacks_is_refused(studio):
    with pytest.raises(DeviceError, match="no channel 3"):
        Microphone("usb", channel=3)


@pytest.mark.parametrize(
    ("name", "host_api", "opened"),
    [
        ("X32: USB Audio (hw:2,0)", "ALSA", 32),
        ("X-USB", "Core Audio", 32),
        ("default", "ALSA", 2),
        ("sysdefault", "ALSA", 2),
    ],
)
def test_all_inputs_of_a_real_interface_are_opened(name, host_api, opened):
    assert portaudio.InputDevice(0, name, host_api, 32, 48_000, False).usual_channels == opened


def test_a_talker_on_input_5_of_32_is_scored(portaudio, speech):
    portaudio.devices.append(create_device("X32", inputs=32))
    frames = np.random.default_rng(0).normal(0, 1e-4, (32_000, 32))  # each preamplifier's hiss
    frames[:, 4] += speech[: len(frames)]
    with Microphone() as microphone:
        stream = portaudio.streams[-1]
        stream.deliver(frames[:, : stream.settings["channels"]])
        last = Meter(microphone.sample_rate).process(microphone.read().frames)[-1]
    assert (last.channel, last.state) == (5, "speech")


def test_an_overflow_flag_counts_as_a_loss(studio):
    with Microphone() as microphone:
        studio.streams[-1].deliver(np.ones((320, 2)))
        assert microphone.read().lost_frames == 0
        studio.streams[-1].deliver(np.ones((320, 2)), overflow=True)
        assert microphone.read().lost_frames > 0


def test_a_reader_that_falls_behind_gets_the_last_4_s_after_a_gap(studio):
    with Microphone() as microphone:
        for second in range(10):
            studio.streams[-1].deliver(np.full((16_000, 2), second))
        chunk = microphone.read()
    assert np.unique(chunk.frames).tolist() == [6, 7, 8, 9]
    assert chunk.lost_frames + len(chunk.frames) == 160_000


def test_samples_received_before_a_device_failure_are_kept(studio):
    with Microphone() as microphone:
        studio.streams[-1].deliver(np.ones((320, 2)))
        studio.streams[-1].unplug()
        assert len(microphone.read(1600).frames) == 320
        with pytest.raises(DeviceError, match="lost the input"):
            microphone.read()


def test_every_call_to_portaudio_is_made_on_one_thread(studio, monkeypatch):
    threads = set()

    def record_thread(call):
        return lambda *a, **k: (threads.add(threading.current_thread()), call(*a, **k))[1]

    for name in ("_initialize", "_terminate", "query_devices", "InputStream"):
        monkeypatch.setattr(studio, name, record_thread(getattr(studio, name)))
    portaudio.restart_portaudio()
    with Microphone():
        studio.streams[-1].close = record_thread(studio.streams[-1].close)
    (thread,) = threads
    assert thread.is_alive() and thread is not threading.current_thread()


def test_a_stream_that_is_slow_to_close_does_not_stop_the_next(studio):
    with Microphone():
        studio.streams[-1].thawed.clear()
    threading.Timer(0.2, studio.streams[-1].thawed.set).start()
    with Microphone():
        assert len(studio.streams) == 2


def test_a_stream_that_opens_too_late_is_closed():
    thread, opened, closed = PortAudioThread(), threading.Event(), threading.Event()
    with pytest.raises(DeviceError, match="does not answer"):
        thread.call(opened.wait, 0.3, undo=lambda _: closed.set())
    opened.set()
    assert closed.wait(30)


@pytest.mark.parametrize("is_reported", [False, True])
@pytest.mark.parametrize("lost_s", [7, 600])
def test_a_gap_keeps_its_position_when_the_reader_is_late(studio, lost_s, is_reported):
    with Microphone() as microphone:
        stream = studio.streams[-1]
        stream.deliver(np.full((16_000, 2), 1))
        stream.delay_s = lost_s  # an overflow, or a laptop that slept
        stream.deliver(np.full((32_000, 2), 2), overflow=is_reported)
        before, after = microphone.read(), microphone.read()
    assert (before.lost_frames, before.frames.tolist()) == (0, [[1, 1]] * 16_000)
    assert after.lost_frames / 16_000 == pytest.approx(lost_s, abs=0.02)
    assert after.frames.tolist() == [[2, 2]] * 32_000


def test_an_onset_keeps_its_time_while_a_7_s_backlog_drains(portaudio, speech):
    samples = np.r_[speech[:224_000], add_noise(speech, -5)[224_000:272_000]]
    portaudio.devices.append(create_device("A", inputs=1))
    meter, readings = Meter(16_000), []
    with Microphone() as microphone:
        stream = portaudio.streams[-1]
        for start in range(0, len(samples), 1600):
            time_s = start / 16_000
            stream.delay_s = max(0, 7 - 0.8 * (time_s - 2)) if time_s >= 2 else 0
            stream.deliver(samples[start : start + 1600, None])
            chunk = microphone.read()
            meter.skip(chunk.lost_frames)
            readings += meter.process(chunk.frames[:, 0])
    assert readings[-1].time_s == pytest.approx(17, abs=0.1)
    onsets_s = [reading.onset_s for reading in readings if reading.onset]
    assert onsets_s == pytest.approx(analyze(samples, 16_000).onsets_s, abs=0.15)
    assert onsets_s == pytest.approx([14], abs=0.5)
