"""The simple view, legible across a room: a percentage, a trend and one action."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QPainter

from ilstream.live.monitor import Update
from ilstream.live.trend import TrendEstimator
from ilstream.results.diagnosis import Diagnosis
from ilstream.text import tooltips
from ilstream.text.live import TREND_LABELS, format_pass_mark_state, format_single_action
from ilstream.ui.status import Status
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext
from ilstream.ui.window.panels.reading import Readout


class PercentageReadout(Readout):
    """The value as a percentage, with its rating and its trend."""

    layout_size = 340, 180

    def __init__(self) -> None:
        super().__init__()
        self.trend = ""
        widgets.set_tooltip(self, tooltips.PERCENTAGE)

    def set_trend(self, trend: str) -> None:
        """Set the text of the trend."""
        if trend != self.trend:
            self.trend = trend
            self.update()

    def format_value(self) -> str:
        return f"{self.status.il:.0%}"

    def draw_value(self, painter: QPainter) -> None:
        rating, colour = self.get_rating()
        if self.status.is_masked:  # the value is not a score
            self.draw_line(painter, rating, (40, 80), 60, theme.TEXT, bold=True)
            self.draw_line(painter, self.status.detail, (122, 24), 15, theme.MUTED)
            return
        if self.status.state == "paused" and not self.warning:
            self.draw_line(painter, "PAUSED", (7, 18), 13, theme.MUTED, bold=True)
        self.draw_line(painter, self.format_value(), (24, 96), 92, colour, bold=True)
        self.draw_line(painter, "of words understood", (112, 18), 13, theme.MUTED)
        summary = "   ".join(filter(None, (rating, self.trend)))
        self.draw_line(painter, summary, (136, 34), 23, colour, bold=True)


class SimpleView(Panel):
    """Replaces all other panels. The value is the one that the advice is based on."""

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.readout = PercentageReadout()
        self.action = widgets.Paragraph(56, theme.TEXT, Qt.AlignmentFlag.AlignCenter)
        self.pass_mark = widgets.Paragraph(26, theme.MUTED, Qt.AlignmentFlag.AlignCenter)
        self._trend = TrendEstimator()
        self._score: float | None = None
        self.column.setContentsMargins(60, 8, 60, 8)
        self.column.addWidget(self.readout, 72)
        self.column.addWidget(self.action, 22)
        self.column.addWidget(self.pass_mark, 6)

    def clear(self) -> None:
        self._trend, self._score = TrendEstimator(), None

    def add_update(self, update: Update) -> None:
        self._trend.add_readings(update.readings)

    def show_status(self, status: Status, *, is_live: bool) -> None:
        if status.has_value and self._score is not None:
            status = Status(status.state, "", self._score, 0, status.is_masked)
        self.readout.set_impairments(
            self.session.get_impairment_names(self.session.monitor.position_s)
        )
        self.readout.set_status(status, is_live=is_live)
        mark = self.context.pass_mark if status.has_value and not status.is_masked else None
        self.pass_mark.set_text(format_pass_mark_state(self.readout.status.il, mark))

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        self._score = diagnosis.score if diagnosis else None
        self.readout.set_trend(TREND_LABELS.get(self._trend.get_direction(), ""))
        self.action.set_text(format_single_action(diagnosis))
