"""Labelled instants on the curve: onsets, recoveries and the starts of added impairments."""

from typing import NamedTuple

from PyQt6.QtCore import QPointF, QRect, Qt
from PyQt6.QtGui import QColor, QPainter

from ilstream.ui.window import theme

LABEL_HEIGHT_PX = 17
_LABEL_PADDING_PX = 5
_LABEL_GAP_PX = 4  # between a label and its line


class MarkerStyle(NamedTuple):
    """The appearance of one kind of marker."""

    colour: QColor
    arrow_direction: int  # 1 is down, -1 is up, and 0 is no arrow
    is_label_on_right: bool
    label_row: int  # counted from the bottom of the plot


ADDED = MarkerStyle(theme.ADDED_NOISE, 0, is_label_on_right=False, label_row=0)
ONSET = MarkerStyle(theme.WARNING, 1, is_label_on_right=False, label_row=1)
RECOVERY = MarkerStyle(theme.GOOD, -1, is_label_on_right=True, label_row=2)


class Marker(NamedTuple):
    """A vertical line with a label."""

    time_s: float
    label: str
    style: MarkerStyle


def draw_marker(painter: QPainter, area: QRect, marker: Marker, x: int) -> None:
    """Draw `marker` at pixel column `x`. Left of `area`, only its label is drawn, at the edge."""
    style = marker.style
    if x >= area.left():
        painter.fillRect(x, area.top(), 1, area.height(), style.colour)
        if style.arrow_direction:
            draw_arrow(painter, QPointF(x + 0.5, area.top()), style.colour, style.arrow_direction)
    top = area.bottom() - 5 - LABEL_HEIGHT_PX - (LABEL_HEIGHT_PX + 2) * style.label_row
    anchor = x, max(top, area.top())
    draw_label(painter, area, marker.label, style.colour, anchor, style.is_label_on_right)


def draw_arrow(painter: QPainter, centre: QPointF, colour: QColor, direction: int) -> None:
    """Draw a triangle that points down if `direction` is 1, and up if it is -1."""
    corners = [centre + QPointF(x, y * direction) for x, y in ((-5.5, -5), (5.5, -5), (0, 6))]
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawPolygon(*corners)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def draw_label(
    painter: QPainter,
    area: QRect,
    text: str,
    colour: QColor,
    anchor: tuple[int, int],
    is_on_right: bool,
) -> QRect:
    """Draw `text` beside `anchor`, an (x, top) pair, within the width of `area`.

    Return the label's rectangle.
    """
    x, top = anchor
    width_px = painter.fontMetrics().horizontalAdvance(text) + 2 * _LABEL_PADDING_PX
    left = x + _LABEL_GAP_PX if is_on_right else x - _LABEL_GAP_PX - width_px
    left = min(max(left, area.left() + _LABEL_GAP_PX), area.right() - _LABEL_GAP_PX - width_px)
    rect = QRect(left, top, width_px, LABEL_HEIGHT_PX)
    painter.fillRect(rect, theme.CONTROL)
    painter.setPen(colour)
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
    return rect
