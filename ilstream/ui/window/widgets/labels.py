"""Widgets that display text."""

import re

from PyQt6.QtCore import QRect, QRectF, QSize, Qt
from PyQt6.QtGui import QColor, QFontMetrics, QPainter, QPalette
from PyQt6.QtWidgets import QLabel, QSizePolicy

from ilstream.ui.window import theme
from ilstream.ui.window.widgets.layout import OpaqueWidget

NO_VALUE = "\N{EN DASH}"


def typeset_minus(text: str) -> str:
    """Replace the hyphen of each negative number with a minus sign."""
    return re.sub(r"(?<!\S)-(?=\d)", "\N{MINUS SIGN}", text)


def create_label(text: str = "", colour: QColor = theme.MUTED, *, bold: bool = False) -> QLabel:
    """Return a plain-text label. Markup is not interpreted, since `text` may be a file name."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setFont(theme.create_font(13 if bold else 12, bold=bold))
    palette = label.palette()
    palette.setColor(QPalette.ColorRole.WindowText, colour)
    label.setPalette(palette)
    return label


def create_title(text: str) -> QLabel:
    """Return a panel's heading."""
    return create_label(text, theme.TEXT, bold=True)


def draw_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    size_px: float,
    colour: QColor = theme.MUTED,
    flags: int = Qt.AlignmentFlag.AlignLeft,
    *,
    bold: bool = False,
) -> None:
    """Draw `text` in `rect`, with Qt's alignment and text `flags`."""
    painter.setFont(theme.create_font(size_px, bold=bold))
    painter.setPen(colour)
    painter.drawText(rect, flags, typeset_minus(text))


class _TextWidget(OpaqueWidget):
    text = ""
    colour = theme.TEXT

    def set_text(self, text: str, colour: QColor | None = None) -> None:
        """Set the text and, if given, its colour. Repaint only on a change."""
        colour = colour or self.colour
        if (text, colour) != (self.text, self.colour):
            self.text, self.colour = text, colour
            self.setAccessibleName(text)
            self.update()


class ValueLabel(_TextWidget):
    """One line that changes often. Its size comes from `widest_text`, so no change re-lays out."""

    def __init__(
        self,
        widest_text: str,
        colour: QColor = theme.TEXT,
        alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignRight,
        background: QColor = theme.CARD,
    ) -> None:
        super().__init__(background)
        self._widest_text, self.colour = widest_text, colour
        self._flags = alignment | Qt.AlignmentFlag.AlignVCenter
        self.setFont(theme.create_font(12))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return self.fontMetrics().size(0, self._widest_text) + QSize(2, 0)

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        text = self.fontMetrics().elidedText(self.text, Qt.TextElideMode.ElideRight, self.width())
        painter.setPen(self.colour)
        painter.drawText(self.rect(), self._flags, text)


class Paragraph(_TextWidget):
    """Wrapped text in the largest font that fits the widget, up to `max_size_px`."""

    _MIN_SIZE_PX = 9

    def __init__(
        self,
        max_size_px: int,
        colour: QColor,
        alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
        *,
        bold: bool = False,
    ) -> None:
        super().__init__()
        self._max_size_px, self.colour, self._is_bold = max_size_px, colour, bold
        self._flags = alignment | Qt.TextFlag.TextWordWrap

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        size_px = float(min(self._max_size_px, self.height() / 1.25))
        while size_px > self._MIN_SIZE_PX and self._measure_height_px(size_px) > self.height():
            size_px *= 0.92
        size_px, rect = max(size_px, self._MIN_SIZE_PX), QRectF(self.rect())
        draw_text(painter, rect, self.text, size_px, self.colour, self._flags, bold=self._is_bold)

    def _measure_height_px(self, size_px: float) -> int:
        metrics = QFontMetrics(theme.create_font(size_px, bold=self._is_bold))
        return metrics.boundingRect(self.rect(), self._flags, typeset_minus(self.text)).height()
