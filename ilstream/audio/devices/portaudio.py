"""Lists and opens PortAudio devices, with a timeout on every call.

PortAudio is loaded on first use, so that files can be scored on a machine without it.
"""

import atexit
import os
import sys
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from ilstream.audio.devices.portaudio_thread import PortAudioThread
from ilstream.errors import DeviceError

_CALL_TIMEOUT_S = 10.0
_PERMISSION_TIMEOUT_S = 60.0  # macOS blocks the first input during its permission prompt
_CLOSE_TIMEOUT_S = 0.5
_SOUND_SERVERS = ("default", "pulse", "pipewire")
_MIN_PLUG_IN_CHANNELS = 32  # plug-ins report at least this many, whatever the hardware has

_has_opened_input = False
# Functions that close the streams of owners that do not take part in a restart.
before_restart: set[Callable[[], None]] = set()


class InputDevice(NamedTuple):
    """A device that can record."""

    number: int
    name: str
    host_api: str
    max_channels: int
    sample_rate: int
    is_default: bool

    @property
    def usual_channels(self) -> int:
        """The number of channels to open by default: all physical ones."""
        # ALSA's plug-ins have one-word names, unlike its cards.
        is_plug_in = self.name in _SOUND_SERVERS or (
            self.host_api == "ALSA" and " " not in self.name
        )
        return 2 if is_plug_in and self.max_channels >= _MIN_PLUG_IN_CHANNELS else self.max_channels

    def __str__(self) -> str:
        return f"{self.number}: {self.name} ({self.host_api})"


@cache
def _get_thread() -> PortAudioThread:
    return PortAudioThread()


def _import_sounddevice() -> Any:
    is_first_import = "sounddevice" not in sys.modules
    sounddevice = import_module("sounddevice")
    if is_first_import:  # its exit handler runs on the main thread, where it could hang
        atexit.unregister(sounddevice._exit_handler)
        atexit.register(_call_with_close_timeout, sounddevice._exit_handler)
    return sounddevice


def _call_with_close_timeout(call: Callable[[], object]) -> None:
    """Submit `call` and wait briefly. CoreAudio may take seconds, which delays the next call."""
    wait([_get_thread().submit(call)], max(0.0, _CLOSE_TIMEOUT_S - _get_thread().busy_s))


def _call_initializer[T](initialize: Callable[[], T]) -> T:
    """Call `initialize`, and restore standard error even if it times out.

    sounddevice redirects descriptor 2 to the null device until PortAudio has started.
    """
    with ExitStack() as cleanup:
        with suppress(OSError):  # standard error may be closed
            cleanup.callback(os.close, descriptor := os.dup(2))
            cleanup.callback(os.dup2, descriptor, 2)
        return _get_thread().call(initialize, _CALL_TIMEOUT_S)


def _get_sounddevice() -> Any:
    try:
        return _call_initializer(_import_sounddevice)
    except OSError:
        raise DeviceError(
            "live sound needs the PortAudio library (Debian and Ubuntu: "
            "sudo apt install libportaudio2); files can be scored without it"
        ) from None
    except DeviceError:
        raise
    except Exception as error:  # sounddevice's own error class is lost with its failed import
        raise DeviceError(f"the sound system did not start: {error}") from None


def restart_portaudio() -> None:
    """Restart PortAudio, which lists devices only as it starts. No stream may be open."""
    for close in before_restart.copy():
        close()
    sounddevice = _get_sounddevice()
    try:
        with suppress(sounddevice.PortAudioError):  # an earlier restart failed halfway
            _get_thread().call(sounddevice._terminate, _CALL_TIMEOUT_S)
        _call_initializer(sounddevice._initialize)
    except sounddevice.PortAudioError as error:
        raise DeviceError(f"the sound system did not start: {error}") from None


def list_input_devices() -> list[InputDevice]:
    """Return every device that can record."""
    sounddevice = _get_sounddevice()
    return _get_thread().call(lambda: _query_input_devices(sounddevice), _CALL_TIMEOUT_S)


def _query_input_devices(sounddevice: Any) -> list[InputDevice]:
    devices = []
    for api in sounddevice.query_hostapis():
        for number in api["devices"]:
            with suppress(UnicodeDecodeError):  # a name in a legacy code page
                info = sounddevice.query_devices(number)
                channels, rate = info["max_input_channels"], round(info["default_samplerate"])
                is_default = number == sounddevice.default.device[0]
                devices.append(
                    InputDevice(number, info["name"], api["name"], channels, rate, is_default)
                )
    return [device for device in devices if device.max_channels > 0]


def require_input_devices() -> list[InputDevice]:
    """Return every device that can record. Raise DeviceError if there is none."""
    if devices := list_input_devices():
        return devices
    raise DeviceError("no microphone found; try `ilstream replay FILE` or `ilstream demo`")


def find_input_device(query: str | int | InputDevice | None = None) -> InputDevice:
    """Return the input with this number, or with these words in its name; the default for None.

    A device from an earlier listing is matched by name, because numbers change.
    """
    devices = require_input_devices()
    if query is None:
        return next((device for device in devices if device.is_default), devices[0])
    if isinstance(query, InputDevice):
        same_name = [d for d in devices if (d.name, d.host_api) == (query.name, query.host_api)]
        matches = [device for device in same_name if device.number == query.number] or same_name[:1]
        query = query.name
    elif str(query).isdecimal():
        matches = [device for device in devices if device.number == int(query)]
    else:
        matches = _match_device_names(devices, str(query).casefold())
    if not matches:
        raise DeviceError(f"no input device matches {query!r}; `ilstream devices` lists them")
    if len(matches) > 1:
        listing = "; ".join(map(str, matches))
        raise DeviceError(f"{query!r} matches several inputs, so give a number: {listing}")
    return matches[0]


def _match_device_names(devices: list[InputDevice], text: str) -> list[InputDevice]:
    exact = [device for device in devices if device.name.casefold() == text]
    return exact or [
        device
        for device in devices
        if all(word in f"{device.name} ({device.host_api})".casefold() for word in text.split())
    ]


def get_output_sample_rate() -> int:
    """Return the default output's native sample rate."""
    sounddevice = _get_sounddevice()
    try:
        output = _get_thread().call(
            lambda: sounddevice.query_devices(kind="output"), _CALL_TIMEOUT_S
        )
        return round(output["default_samplerate"])
    except sounddevice.PortAudioError, ValueError:
        raise DeviceError("there is no output device") from None


def start_stream(kind: str, name: str, **settings: Any) -> Any:
    """Open and start a float32 "InputStream" or "OutputStream"; errors call it `name`."""
    global _has_opened_input
    sounddevice = _get_sounddevice()

    def start() -> Any:
        stream = getattr(sounddevice, kind)(dtype="float32", **settings)
        try:
            stream.start()
        except sounddevice.PortAudioError:
            stream.close()
            raise
        return stream

    may_prompt = kind == "InputStream" and not _has_opened_input
    _has_opened_input |= may_prompt
    try:
        timeout_s = _PERMISSION_TIMEOUT_S if may_prompt else _CALL_TIMEOUT_S
        return _get_thread().call(start, timeout_s, undo=lambda stream: stream.close())
    except sounddevice.PortAudioError as error:
        raise DeviceError(f"cannot open {name}: {error}") from None


def close_stream(stream: Any) -> None:
    """Close a stream, or abandon it if its sound server is frozen."""
    _call_with_close_timeout(stream.close)
