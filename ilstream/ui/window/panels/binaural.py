"""Each ear's own score, and the binaural gain."""

from ilstream.listeners.listener import EAR_NAMES
from ilstream.results.diagnosis import Diagnosis
from ilstream.text import binaural as text
from ilstream.ui.window import widgets
from ilstream.ui.window.panels.base import Panel, PanelContext


class BinauralPanel(Panel):
    """Shown while the input is scored as two ears. The figures cover the last few seconds."""

    key, title = "binaural", text.TWO_EARS

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.ear_scores = {name: widgets.ValueLabel("0.00") for name in EAR_NAMES}
        self.gain = widgets.ValueLabel("+00.0 dB")
        ears = [
            widget
            for name, value in self.ear_scores.items()
            for widget in (widgets.create_label(name.capitalize()), value)
        ]
        title, gain_label = widgets.create_title(self.title), widgets.create_label(text.GAIN_LABEL)
        self.column.setSpacing(2)
        self.column.addLayout(widgets.create_row(title, widgets.STRETCH, *ears))
        self.column.addLayout(widgets.create_row(gain_label, widgets.STRETCH, self.gain))
        widgets.set_tooltip(self, text.TOOLTIP)

    @property
    def has_content(self) -> bool:
        return self.session.options.binaural

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        summary = diagnosis.binaural if diagnosis else None
        self.gain.set_text(text.format_gain(summary.gain_db) if summary else widgets.NO_VALUE)
        for name, label in self.ear_scores.items():
            score = summary.ear_scores[name] if summary else None
            label.set_text(widgets.NO_VALUE if score is None else f"{score:.2f}")
