"""The controls of the added noise."""

from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QWidget

from ilstream.audio.sources.added_noise import KINDS
from ilstream.live.session import Session
from ilstream.text import tooltips
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.dialogs import files

SNR_RANGE_DB = (-20, 20)


class NoiseBar(QWidget):
    """A switch for the noise. Its kind and SNR are shown only while it is on, or on request."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._displayed_kind: str | None = None
        self.switch = widgets.create_button(
            "Add noise", tooltips.ADD_NOISE, "N", self._toggle_noise, checkable=True
        )
        self.switch.setObjectName("noise")
        self.options_button = widgets.create_button(
            "Noise options", tooltips.NOISE_OPTIONS, "", self.refresh, checkable=True, flat=True
        )
        self.kind_selector = widgets.ComboBox(tooltips.NOISE_KIND, self._select, width_chars=10)
        self.snr_slider = widgets.Slider(tooltips.NOISE_SNR)
        self.snr_slider.setObjectName("noise")
        self.snr_slider.setRange(*SNR_RANGE_DB)
        self.snr_slider.setFixedWidth(96)
        self.snr_slider.actionTriggered.connect(self._apply_snr)
        self.snr_label = widgets.ValueLabel(
            "add at +20 dB SNR", theme.ADDED_NOISE, Qt.AlignmentFlag.AlignLeft, theme.BACKGROUND
        )
        self._options = QWidget()
        options = self.kind_selector, self.snr_slider, self.snr_label
        widgets.create_row(*options, parent=self._options)
        widgets.create_row(self._options, self.options_button, self.switch, parent=self)

    def refresh(self, *, is_simple: bool = False) -> None:
        """Update the controls from the session. `is_simple` leaves only the switch."""
        plan = self._session.noise
        is_on = plan.is_on(self._session.monitor.position_s)
        self.switch.setChecked(is_on)
        self.options_button.setVisible(not is_on)
        self._options.setVisible(not is_simple and (is_on or self.options_button.isChecked()))
        if self._options.isHidden():
            return
        self.snr_slider.setValue(round(plan.snr_db))
        self.snr_label.set_text(widgets.typeset_minus(f"add at {plan.snr_db:+z.0f} dB SNR"))
        if plan.kind != self._displayed_kind:
            self._displayed_kind = plan.kind
            items = [(kind.capitalize(), kind) for kind in KINDS]
            if plan.kind not in KINDS:
                items.append((Path(plan.kind).name, plan.kind))
            self.kind_selector.set_items([*items, ("From a file…", "")], plan.kind)

    def _toggle_noise(self) -> None:
        self._session.switch_noise(on=self.switch.isChecked())

    def _apply_snr(self, _action: int) -> None:
        self._session.update_noise(snr_db=float(self.snr_slider.sliderPosition()))

    def _select(self, kind: str) -> None:
        self._displayed_kind = None  # on failure, the list reverts to the noise in use
        if kind := kind or files.ask_input_path(self, "Choose a noise", files.AUDIO_FILTER):
            self._session.update_noise(kind=kind)
