"""The current reading in large digits."""

import math

from PyQt6.QtCore import QPointF, QRect, QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPen

from ilstream.acoustics.sti import get_sti_letter
from ilstream.text import tooltips
from ilstream.text.live import format_impairment_warning
from ilstream.text.ratings import get_score_band, get_sti_rating, round_as_shown
from ilstream.text.stipa import format_sti_with_letter
from ilstream.ui.status import WAITING, Status
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext


class Readout(widgets.OpaqueWidget):
    """The state, the value, its rating and the margin; or the reason that there is no value.

    The content is laid out in a box of `layout_size` units, which is scaled to fit the widget.
    """

    layout_size = 240, 204

    def __init__(self) -> None:
        super().__init__()
        self.status, self._is_live = WAITING, True
        self.warning = ""
        self._scale = 1.0
        self.setMinimumSize(220, 96)
        widgets.set_tooltip(self, tooltips.READING)

    def set_status(self, status: Status, *, is_live: bool) -> None:
        """Show `status`. A value that is not live, as in a paused replay, is grey."""
        if status.has_value:
            status = status._replace(
                il=round_as_shown(status.il), margin_db=round(status.margin_db)
            )
        if (status, is_live) != (self.status, self._is_live):
            self.status, self._is_live = status, is_live
            value = f"{self.format_value()}, " if status.has_value else ""
            if math.isfinite(status.sti):
                value = f"STI {format_sti_with_letter(status.sti)}, "
            self.setAccessibleName(f"{value}{status.state}, {status.detail}")
            self.update()

    def set_impairments(self, names: list[str]) -> None:
        """Show a frame and a warning while the impairments in `names` are being added."""
        if (warning := format_impairment_warning(names)) != self.warning:
            self.warning = warning
            self.setAccessibleDescription(warning)
            self.update()

    def format_value(self) -> str:
        """Return the digits of the current value."""
        return f"{self.status.il:.2f}"

    def get_rating(self) -> tuple[str, QColor]:
        """Return the word and the colour of the current value."""
        if self.status.is_masked:
            return "Masked", theme.MUTED
        band = get_score_band(self.status.il)
        return band.name.capitalize(), QColor(band.colour) if self._is_live else theme.MUTED

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        width, height = self.layout_size
        self._scale = scale = min(self.width() / width, self.height() / height)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if self.warning:
            painter.setPen(QPen(theme.ADDED_NOISE, 3))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(2, 2, -2, -2), 8, 8)
        painter.translate(self.width() / 2, (self.height() - scale * height) / 2)
        if self.warning:
            rect = QRectF(-112 * scale, 5 * scale, 224 * scale, 22 * scale)
            painter.setBrush(theme.ADDED_NOISE)
            painter.drawRoundedRect(rect, 5 * scale, 5 * scale)
            self.draw_line(painter, self.warning, (5, 22), 13, theme.BACKGROUND, bold=True)
        if self.status.has_value:
            self.draw_value(painter)
        elif math.isfinite(self.status.sti):
            self._draw_sti(painter)
        else:
            self._draw_reason(painter)

    def draw_value(self, painter: QPainter) -> None:
        """Draw a status that has a value."""
        status, (rating, colour) = self.status, self.get_rating()
        if not (self.warning or status.state == "masked"):
            self.draw_line(painter, status.state.upper(), (7, 18), 13, theme.MUTED, bold=True)
        self.draw_line(painter, self.format_value(), (22, 100), 88, colour, bold=True)
        self.draw_line(painter, rating, (114, 36), 28, colour, bold=True)
        if not status.is_masked:
            margin = f"{status.margin_db:+.0f}" if status.margin_db else "0"
            self.draw_line(painter, f"margin {margin} dB", (150, 26), 18, theme.TEXT)
        self.draw_line(painter, status.detail, (176, 18), 11.5, theme.MUTED)

    def _draw_sti(self, painter: QPainter) -> None:
        sti, colour = self.status.sti, theme.TEXT if self._is_live else theme.MUTED
        if not self.warning:
            self.draw_line(painter, "STI, MEASURED", (7, 18), 13, theme.MUTED, bold=True)
        self.draw_line(painter, f"{sti:.2f}", (22, 100), 88, colour, bold=True)
        rating = f"{get_sti_letter(sti)} \N{MIDDLE DOT} {get_sti_rating(sti).capitalize()}"
        self.draw_line(painter, rating, (114, 36), 28, colour, bold=True)
        self.draw_line(painter, self.status.detail, (154, 18), 11.5, theme.MUTED)

    def _draw_reason(self, painter: QPainter) -> None:
        scale = self._scale
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.FAINT)
        for x in (-26, 0, 26):
            painter.drawEllipse(QPointF(x * scale, 48 * scale), 6 * scale, 6 * scale)
        self.draw_line(painter, self.status.state.capitalize(), (76, 44), 32, theme.TEXT, bold=True)
        self.draw_line(painter, self.status.detail, (122, 64), 13, theme.MUTED)

    def draw_line(
        self,
        painter: QPainter,
        text: str,
        row: tuple[float, float],
        font_size: float,
        colour: QColor,
        *,
        bold: bool = False,
    ) -> None:
        """Draw centred text in `row`, a (top, height) pair in layout units. Tall rows wrap."""
        scale, width, (top, height) = self._scale, self.layout_size[0], row
        rect = QRectF(-width / 2 * scale, top * scale, width * scale, height * scale)
        can_wrap = height > 3 * font_size
        flags = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextDontClip
        flags |= Qt.TextFlag.TextWordWrap if can_wrap else Qt.AlignmentFlag.AlignVCenter
        widgets.draw_text(painter, rect, text, font_size * scale, colour, flags, bold=bold)


class ReadingPanel(Panel):
    """The readout of the full view."""

    key, title, stretch = "reading", "Reading", 6

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.readout = Readout()
        self.column.addWidget(self.readout)

    def show_status(self, status: Status, *, is_live: bool) -> None:
        self.readout.set_impairments(
            self.session.get_impairment_names(self.session.monitor.position_s)
        )
        self.readout.set_status(status, is_live=is_live)
