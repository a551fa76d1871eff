"""The selectors of the source, the channel, the model and the listener."""

from contextlib import suppress
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QInputDialog, QWidget

from ilstream.audio.devices import portaudio
from ilstream.audio.sources.demo import DEMO_NOISE, Demo
from ilstream.audio.sources.microphone import Microphone
from ilstream.audio.sources.replay import Replay
from ilstream.errors import DeviceError
from ilstream.listeners import NAMES as LISTENER_NAMES
from ilstream.listeners import get_listener
from ilstream.listeners.hearing_loss import ASSUMED_TALKER_DB_SPL
from ilstream.live.session import Session, supports_binaural
from ilstream.models.catalogue import SHIPPED, load_model
from ilstream.text import tooltips
from ilstream.text.binaural import TWO_EARS
from ilstream.text.diagnosis import format_listener
from ilstream.text.formatting import escape_unprintable
from ilstream.text.live import ASSUMED_LEVEL
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.dialogs import files
from ilstream.ui.window.dialogs.progress import apply_options
from ilstream.ui.window.widgets import ComboBox

# The values of list items that are actions. _CURRENT is a custom selection that is in use.
_DEMO, _RESCAN, _CURRENT, _FILE, _AGE = "demo", "rescan", "current", "file", "age"


class SourceBar(QWidget):
    """The left part of the top row of controls."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._displayed_state: object = None  # None forces the lists to be rebuilt
        self.source_selector = ComboBox(tooltips.SOURCE, self._select_source, width_chars=17)
        self.channel_selector = ComboBox(tooltips.CHANNEL, self._select_channel, width_chars=9)
        self.model_selector = ComboBox(tooltips.MODEL, self._select_model, width_chars=11)
        self.listener_selector = ComboBox(tooltips.LISTENER, self._select_listener, width_chars=16)
        self.open_button = widgets.create_button(
            "Open…", tooltips.OPEN_FILE, "Ctrl+O", self._ask_for_file
        )
        self.details = widgets.ValueLabel(
            "48 kHz", theme.MUTED, Qt.AlignmentFlag.AlignLeft, theme.BACKGROUND
        )
        selectors = self.channel_selector, self.model_selector, self.listener_selector
        layout = widgets.create_row(
            self.source_selector, self.open_button, *selectors, self.details, parent=self
        )
        layout.setStretchFactor(self.details, 1)

    def refresh(self, *, is_simple: bool) -> None:
        """Update the controls from the session. `is_simple` hides the technical ones."""
        session, options = self._session, self._session.options
        state = (
            session.source,
            options.channel,
            options.binaural,
            options.model,
            options.listener,
            is_simple,
        )
        if state != self._displayed_state:
            self._displayed_state = state
            self._list_sources()
            self._list_channels()
            self._list_models()
            self._list_listeners()
            self.channel_selector.setVisible(not is_simple)
            self.model_selector.setVisible(not is_simple)
        if options.channel is None and not options.binaural and session.source.channels > 1:
            self.channel_selector.setItemText(0, f"Auto: ch. {session.monitor.meter.channel}")
        self.details.set_text("   ".join(self._get_details(is_simple)))

    def open_file(self, path: str) -> None:
        """Replay `path`. If it cannot be read, the current source keeps running."""
        self._session.switch_source(Replay(path, muted=self._is_muted()))

    def _get_details(self, is_simple: bool) -> list[str]:
        session, options, details = self._session, self._session.options, []
        if not is_simple:
            if options.listener.audiogram and options.full_scale_db_spl is None:
                details.append(ASSUMED_LEVEL.format(level_db=ASSUMED_TALKER_DB_SPL))
            details.append(f"{session.source.sample_rate / 1000:g} kHz")
        if names := ", ".join(Path(path).name for path in session.writers.open_paths):
            is_writing = session.history is session.main_history and not session.monitor.fault
            state = "● writing" if is_writing else "on hold:"
            details.append(f"{state} {escape_unprintable(names)}")
        return details

    def _is_muted(self) -> bool:
        return bool(self._session.replay and self._session.replay.muted)

    def _ask_for_file(self) -> None:
        if path := files.ask_input_path(self, "Replay a recording", files.AUDIO_FILTER):
            self.open_file(path)

    def _list_sources(self) -> None:
        source, devices = self._session.source, []
        with suppress(DeviceError):  # a replay works without PortAudio
            devices = portaudio.list_input_devices()
        has_several_apis = len({device.host_api for device in devices}) > 1
        items: list[tuple[str, object]] = [
            (f"Input: {device.name}" + f" ({device.host_api})" * has_several_apis, device)
            for device in devices
        ]
        current: object = _DEMO
        if isinstance(source, Microphone):
            current = source.device
        elif not isinstance(source, Demo):
            current = _CURRENT
            items.insert(0, (f"{'File' if source.path else 'Stream'}: {source.name}", current))
        items += [("Demo", _DEMO), ("Look for new inputs", _RESCAN)]
        self.source_selector.set_items(items, current)

    def _list_channels(self) -> None:
        count = self._session.source.channels
        if count > 1:
            options = self._session.options
            items: list[tuple[str, object]] = [(f"Channel {n}", n) for n in range(1, count + 1)]
            if supports_binaural(self._session.source):
                items.insert(0, (TWO_EARS, TWO_EARS))
            current = TWO_EARS if options.binaural else options.channel
            self.channel_selector.set_items([("Auto", None), *items], current)
        else:
            self.channel_selector.set_items([("Mono", None)], None)
        self.channel_selector.setEnabled(count > 1)

    def _list_models(self) -> None:
        model = self._session.options.model
        current = next((name for name in SHIPPED if load_model(name) is model), _CURRENT)
        items = [(f"{name.capitalize()} model", name) for name in SHIPPED]
        if current == _CURRENT:
            items.append((f"Model: {model.name}", _CURRENT))
        self.model_selector.set_items([*items, ("From a file…", _FILE)], current)

    def _list_listeners(self) -> None:
        current = self._session.options.listener.name
        items = [(f"For {format_listener(name)}", name) for name in LISTENER_NAMES]
        if current not in LISTENER_NAMES:
            items.append((f"For {format_listener(current)}", _CURRENT))
            current = _CURRENT
        items += [("An age…", _AGE), ("An audiogram…", _FILE)]
        self.listener_selector.set_items(items, current)

    def _select_source(self, selection: object) -> None:
        self._displayed_state = None  # on failure, the list reverts to the open source
        if isinstance(selection, portaudio.InputDevice):
            self._session.switch_source(Microphone(selection))
        elif selection == _DEMO:
            self._session.switch_source(Demo(muted=self._is_muted()), DEMO_NOISE)
        elif selection == _RESCAN:
            self._session.rescan_devices()

    def _select_channel(self, selection: int | str | None) -> None:
        if selection == TWO_EARS:
            apply_options(self, self._session, channel=None, binaural=True)
        else:
            self._session.update_options(channel=selection, binaural=False)

    def _select_model(self, selection: str) -> None:
        self._displayed_state = None
        if selection == _FILE:
            selection = files.ask_input_path(self, "Open a model", files.MODEL_FILTER)
        if selection and selection != _CURRENT:
            model = load_model(selection)
            if model is not self._session.options.model:
                apply_options(self, self._session, model=model, threshold=model.threshold)

    def _select_listener(self, selection: str) -> None:
        if selection == _FILE:
            selection = files.ask_input_path(self, "Open an audiogram", files.AUDIOGRAM_FILTER)
        elif selection == _AGE:
            age, is_accepted = QInputDialog.getInt(self, "Listener", "Age in years:", 70, 6, 100)
            selection = str(age) if is_accepted else ""
        self._displayed_state = None
        if selection and selection != _CURRENT:
            self._session.update_options(listener=get_listener(selection))
