"""A fake sounddevice module, for faults that a virtual microphone cannot produce."""

import threading
import time
from types import SimpleNamespace

import numpy as np

_callback_state = threading.local()


def get_callback_time_s():
    """Return the simulated clock of the current callback, which load cannot affect."""
    return _callback_state.time_s


class PortAudioError(Exception):
    pass


def create_device(name, inputs=2, rate=16_000, api=0, sound=None):
    """Return a device that loops `sound` in real time. With None, the test calls `deliver`."""
    return {
        "name": name,
        "max_input_channels": inputs,
        "default_samplerate": float(rate),
        "hostapi": api,
        "sound": sound,
    }


class InputStream:
    def __init__(self, info, **settings):
        if settings["samplerate"] != info["default_samplerate"]:
            raise PortAudioError("Invalid sample rate")
        self.settings, self._sound = settings, info["sound"]
        self.stopped, self.thawed = threading.Event(), threading.Event()
        self.thawed.set()
        self.delay_s = self._delivered_s = 0.0

    def start(self):
        if self._sound is not None:
            threading.Thread(target=self._play, daemon=True).start()

    def deliver(self, frames, overflow=False):
        """Call the callback for each block of `frames`, at its capture time plus `delay_s`."""
        size = self.settings["blocksize"]
        for start in range(0, len(frames), size):
            block = np.float32(frames[start : start + size])
            self._delivered_s += len(block) / self.settings["samplerate"]
            _callback_state.time_s = self._delivered_s + self.delay_s
            status = SimpleNamespace(input_overflow=overflow and not start)
            self.settings["callback"](block, len(block), None, status)

    def unplug(self):
        self.stopped.set()
        self.settings["finished_callback"]()

    def close(self):
        self.stopped.set()
        self.thawed.wait()

    def _play(self):
        sound = self._sound.reshape(len(self._sound), -1)
        size, rate = self.settings["blocksize"], self.settings["samplerate"]
        start_s, sent = time.monotonic(), 0
        while not self.stopped.wait(start_s + (sent + size) / rate - time.monotonic()):
            self.deliver(sound[np.arange(sent, sent + size) % len(sound)])
            sent += size


class FakePortAudio:
    PortAudioError = PortAudioError

    def __init__(self):
        self.devices = []  # connected now; PortAudio lists them only when it is initialised
        self.default = SimpleNamespace(device=(0, -1))
        self.streams = []
        self._listed = None

    def _terminate(self):
        self._listed = None

    def _initialize(self):
        self._listed = list(self.devices)

    def query_hostapis(self):
        if self._listed is None:
            self._initialize()
        return [
            {
                "name": name,
                "devices": [n for n, d in enumerate(self._listed) if d["hostapi"] == api],
            }
            for api, name in enumerate(("MME", "WASAPI"))
        ]

    def query_devices(self, number=None, kind=None):
        if kind == "output":
            raise PortAudioError("Error querying device -1")
        if isinstance(name := self._listed[number]["name"], bytes):
            name.decode()
        return self._listed[number]

    def InputStream(self, **settings):
        self.streams.append(InputStream(self._listed[settings["device"]], **settings))
        return self.streams[-1]
