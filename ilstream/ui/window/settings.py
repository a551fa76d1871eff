"""The settings that persist between runs, in window.ini in the configuration directory."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from PyQt6.QtCore import QByteArray, QSettings, Qt

from ilstream.audio.devices import portaudio
from ilstream.audio.sources.added_noise import KINDS, NoisePlan
from ilstream.audio.sources.microphone import Microphone
from ilstream.errors import InputError
from ilstream.hearing.nerve import POPULATIONS
from ilstream.listeners import NAMES, NORMAL, get_listener
from ilstream.models.catalogue import SHIPPED, load_model
from ilstream.paths import get_config_directory
from ilstream.text.live import DEVICE_NOT_CONNECTED
from ilstream.ui.window.controls.noise_bar import SNR_RANGE_DB
from ilstream.ui.window.main_window import MainWindow
from ilstream.ui.window.panels.rate_maps import RateMapPanel

_VERSION = 1
_MIN_SPECTROGRAM_SCREEN_PX = 900  # on a lower screen, the spectrogram starts hidden


class SettingsStore:
    """Ignores missing or invalid values, and a directory that cannot be written.

    The model, threshold and listener are restored and saved only `with_meter`, and the noise only
    if the command line sets none. The microphone is restored only `with_device`.
    """

    def __init__(self, window: MainWindow, *, with_meter: bool, with_device: bool) -> None:
        path = get_config_directory() / "window.ini"
        self._store = QSettings(str(path), QSettings.Format.IniFormat)
        self._window, self._session = window, window.session
        self._with_meter, self._with_device = with_meter, with_device
        self._with_noise = window.session.initial_noise == NoisePlan()
        self._initial_device: portaudio.InputDevice | None = None

    def restore(self) -> None:
        """Configure the window and its session, before the session starts."""
        session = self._session
        self._restore_layout()
        if self._with_meter:
            self._restore_meter()
        if self._with_device:
            self._restore_device()
        if isinstance(session.source, Microphone):
            self._initial_device = session.source.device
        if self._with_noise:
            plan = session.initial_noise
            session.initial_noise = replace(
                plan,
                kind=self._read_choice("noise", KINDS, plan.kind),
                snr_db=self._read_number("snr_db", SNR_RANGE_DB, plan.snr_db),
            )

    def save(self) -> None:
        """Write the current settings."""
        session, dashboard = self._session, self._window.dashboard
        options, source = session.options, session.source
        values = {
            "version": _VERSION,
            "geometry": self._window.saveGeometry(),
            "population": dashboard.get_panel(RateMapPanel).population,
            "maps": "hidden" if "maps" in dashboard.hidden_keys else "shown",
            "hidden": " ".join(sorted(dashboard.hidden_keys - {"maps"})),
            "view": "simple" if dashboard.is_simple else "full",
            "pass_mark": dashboard.context.pass_mark or 0,
        }
        if isinstance(source, Microphone) and source.device != self._initial_device:
            device = source.device  # an empty name follows the system's default device
            values["device"] = "" if device.is_default else device.name
            values["host_api"] = device.host_api
        if self._with_meter:
            name = options.listener.name
            values["listener"] = name if _is_storable_listener(name) else NORMAL.name
        if self._with_meter and options.model.name in SHIPPED:
            values["model"] = options.model.name
            values[f"threshold/{options.model.version}"] = options.threshold
        if self._with_noise:
            values["noise"] = session.noise.kind
            values["snr_db"] = session.noise.snr_db
        for key, value in values.items():
            self._store.setValue(key, value)
        self._store.sync()

    def _restore_layout(self) -> None:
        window, dashboard = self._window, self._window.dashboard
        screen = window.screen()
        assert screen
        geometry = self._store.value("geometry")
        default_hidden = ""
        if not (isinstance(geometry, QByteArray) and window.restoreGeometry(geometry)):
            window.setGeometry(screen.availableGeometry())
            window.setWindowState(Qt.WindowState.WindowMaximized)
            if screen.availableSize().height() < _MIN_SPECTROGRAM_SCREEN_PX:
                default_hidden = "spectrogram"
        hidden_keys = str(self._store.value("hidden", default_hidden)).split()
        if self._store.value("maps") == "hidden":
            hidden_keys.append("maps")
        dashboard.hidden_keys = dashboard.panels.keys() & hidden_keys
        dashboard.is_simple = self._store.value("view") == "simple"
        dashboard.context.pass_mark = self._read_number("pass_mark", (0, 1), 0) or None
        population = self._read_choice("population", POPULATIONS, POPULATIONS[0])
        dashboard.get_panel(RateMapPanel).set_population(population)
        options = self._session.options
        self._session.options = replace(options, population=dashboard.get_visible_population())

    def _restore_meter(self) -> None:
        model = load_model(self._read_choice("model", SHIPPED, SHIPPED[0]))
        threshold = self._read_number(f"threshold/{model.version}", (0, 1), model.threshold)
        listener = NORMAL
        with suppress(InputError):
            if _is_storable_listener(name := str(self._store.value("listener"))):
                listener = get_listener(name)
        self._session.options = replace(
            self._session.options, model=model, threshold=threshold, listener=listener
        )

    def _restore_device(self) -> None:
        if not (name := self._store.value("device")):
            return
        for device in portaudio.list_input_devices():
            if (device.name, device.host_api) == (name, self._store.value("host_api")):
                self._session.source = Microphone(device)
                return
        self._session.notices.append(DEVICE_NOT_CONNECTED.format(name=name))

    def _read_choice(self, key: str, choices: Container[str], default: str) -> str:
        value = str(self._store.value(key))
        return value if value in choices else default

    def _read_number(self, key: str, limits: tuple[float, float], default: float) -> float:
        with suppress(ValueError):
            if limits[0] <= (number := float(str(self._store.value(key)))) <= limits[1]:
                return number
        return default


def _is_storable_listener(name: str) -> bool:
    """Return False for a user's own audiogram, which is health data."""
    return name in NAMES or name.removeprefix("age ").isdecimal()
