"""The panel that holds the IL curve."""

from ilstream.live.monitor import Update
from ilstream.ui.status import Status, format_time
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext
from ilstream.ui.window.plots.curve import CurvePlot


class CurvePanel(Panel):
    """The last 20 s of readings, and the control of the onset threshold."""

    key, title, stretch = "curve", "Curve", 13

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.plot = CurvePlot(self.set_threshold, context.format_event_time)
        self.time_label = widgets.ValueLabel("00:00:00", theme.MUTED)
        heading = widgets.create_row(
            widgets.create_title("Intelligibility"),
            widgets.create_label("share of words understood"),
            widgets.STRETCH,
            self.time_label,
        )
        self.column.addLayout(heading)
        self.column.addWidget(self.plot, 1)

    def set_threshold(self, threshold: float | None) -> None:
        """Set the onset threshold. None restores the model's default."""
        default = self.session.options.model.threshold
        self.session.update_options(threshold=default if threshold is None else threshold)
        self._update_overlays()

    def clear(self) -> None:
        self.plot.clear()

    def add_update(self, update: Update) -> None:
        if update.readings:
            self.plot.add_readings(update.readings, update.readings[-1].time_s)
        self.time_label.set_text(format_time(self.session.history, update.end_s, 0))

    def show_status(self, status: Status, *, is_live: bool) -> None:
        self._update_overlays()

    def _update_overlays(self) -> None:
        self.plot.set_overlays(self.session.options.threshold, self.session.monitor.impairments)
