"""The scrolling IL curve, with its threshold, onsets and added impairments."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import chain
from math import inf, nan

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QLineF, QRect, QRectF, Qt
from PyQt6.QtGui import QColor, QLinearGradient, QMouseEvent, QPainter, QPen, QPolygonF, QShowEvent

from ilstream.audio.sources.added_noise import AddedImpairment
from ilstream.pipeline.readings import HOP_S, Flag, Reading, State
from ilstream.reports.scale import TICKS, convert_il_to_height
from ilstream.text import tooltips
from ilstream.text.formatting import format_threshold
from ilstream.text.ratings import SCORE_BANDS, get_score_band
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.plots import markers
from ilstream.ui.window.plots.markers import Marker
from ilstream.ui.window.plots.threshold_steps import find_nearest_step
from ilstream.ui.window.plots.time_plot import SPAN_S, TimePlot

_DRAG_RADIUS_PX = 12
_THICK_LINE_HEIGHT_PX = 350  # from this plot height, the curve is 3 px wide instead of 2
_MAX_STEP_S = 1.5 * HOP_S  # readings further apart are not consecutive
_LOST_SAMPLES = int(Flag.LOST_SAMPLES)  # operators on a Flag are slow
_Y_TICKS = [(float(convert_il_to_height(il)), f"{il:g}") for il in TICKS]
_FILL_COLOUR = theme.blend_with_card(theme.GOOD, 0.08)
_MASKED_COLOUR = theme.blend_with_card(theme.MASKED, 0.6)
_IMPAIRMENT_COLOUR = theme.apply_opacity(theme.ADDED_NOISE, 0.12)

Spans = deque[tuple[float, float]]  # (start, end) times in ascending order


class _TraceItem(pg.PlotCurveItem):
    """A curve with fixed bounds, which spares pyqtgraph from measuring it on every update."""

    def boundingRect(self) -> QRectF:
        return QRectF(-SPAN_S, 0, SPAN_S, 1)


class CurvePlot(TimePlot):
    """Calls `on_threshold` with a value while the line is dragged, and with None to reset it.

    `format_time` gives the time in a marker's label.
    """

    def __init__(
        self, on_threshold: Callable[[float | None], object], format_time: Callable[[float], str]
    ) -> None:
        super().__init__(_Y_TICKS)
        self.end_s = self.threshold = 0.0
        self.threshold_label_rect = QRect()  # as last drawn
        self.points: deque[tuple[float, float]] = deque()  # (time_s, height); NaN for no reading
        self._on_threshold, self._format_time = on_threshold, format_time
        self._impairments: list[AddedImpairment] = []
        self._event_markers: deque[Marker] = deque()
        self._masked_spans: Spans = deque()
        self._lost_spans: Spans = deque()
        self._outline = QPolygonF()  # of the area under the curve
        self._trace = _TraceItem(antialias=True, connect="finite")
        self._trace.setSegmentedLineMode("on")  # as one thick path, it would take a whole core
        self._threshold_line = pg.InfiniteLine(angle=0, movable=True)
        for item in (self._trace, self._threshold_line):
            self.view_box.addItem(item, ignoreBounds=True)
        self._threshold_line.sigDragged.connect(self._handle_drag)
        self.view_box.sigResized.connect(self._update_pens)
        self.sceneObj.setClickRadius(_DRAG_RADIUS_PX)
        self.sceneObj.sigMouseHover.connect(self._update_cursor)
        self.setMinimumHeight(70)
        widgets.set_tooltip(self, tooltips.CURVE)

    @property
    def time_range_s(self) -> tuple[float, float]:
        """The last SPAN_S of the source's time."""
        return self.end_s - SPAN_S, self.end_s

    def get_markers(self) -> list[Marker]:
        """Return the markers to draw."""
        added = [
            Marker(start_s, f"{name} added {self._format_time(start_s)}", markers.ADDED)
            for name, start_s, _ in self._get_visible_impairments()
        ]
        return [*added, *self._event_markers]

    def clear(self) -> None:
        """Erase the readings."""
        self._discard_before(inf)
        self._update_trace()

    def add_readings(self, readings: Iterable[Reading], end_s: float) -> None:
        """Append `readings` and scroll to `end_s`."""
        for reading in readings:
            self._add_reading(reading)
        self.end_s = end_s
        self._discard_before(end_s - SPAN_S)
        if self.isVisible():
            self._update_trace()

    def set_overlays(self, threshold: float, impairments: list[AddedImpairment]) -> None:
        """Set the threshold line and the shaded spans of added impairments."""
        if (threshold, impairments) != (self.threshold, self._impairments):
            self.threshold, self._impairments = threshold, impairments
            self._update_threshold_line()

    def _add_reading(self, reading: Reading) -> None:
        time_s = reading.time_s
        previous_s = self.points[-1][0] if self.points else time_s - HOP_S
        if int(reading.flags) & _LOST_SAMPLES:  # most of a long gap has no readings
            _extend_spans(self._lost_spans, previous_s, time_s)
        if reading.state is State.MASKED:
            _extend_spans(self._masked_spans, time_s - HOP_S, time_s)
        for name, event_s, style in (
            ("onset", reading.onset_s, markers.ONSET),
            ("recovery", reading.recovery_s, markers.RECOVERY),
        ):
            if event_s is not None:
                label = f"{name} {self._format_time(event_s)}"
                self._event_markers.append(Marker(event_s, label, style))
        if time_s - previous_s > _MAX_STEP_S:
            self.points.extend(((previous_s, nan), (time_s, nan)))
        self.points.append((time_s, float(convert_il_to_height(reading.il))))

    def _discard_before(self, start_s: float) -> None:
        while self.points and self.points[0][0] < start_s:
            self.points.popleft()
        while self._event_markers and self._event_markers[0].time_s < start_s:
            self._event_markers.popleft()
        for spans in (self._masked_spans, self._lost_spans):
            while spans and spans[0][1] < start_s:
                spans.popleft()

    def _update_trace(self) -> None:
        points = self.points
        ends = [(points[0][0], 0), (points[-1][0], 0)] if points else [(0, 0)] * 2
        values = np.fromiter(chain(ends[0], *points, ends[1]), float)
        times_s, heights = values[::2], values[1::2]
        self._trace.setData(times_s[1:-1] - self.end_s, heights[1:-1])
        self._outline = pg.functions.arrayToQPolygonF(times_s, np.fmax(heights, 0))
        self.update_data()

    def _update_threshold_line(self) -> None:
        self._threshold_line.setValue(float(convert_il_to_height(self.threshold)))
        self.update_data()

    def _update_pens(self) -> None:
        pixel = self.devicePixelRatioF()  # cosmetic pens are measured in device pixels
        width_px = 2 if self.height() < _THICK_LINE_HEIGHT_PX else 3
        pen = QPen(_create_band_gradient(), width_px * pixel)
        pen.setCosmetic(True)
        self._trace.setPen(pen)
        self._threshold_line.setPen(theme.MUTED, width=pixel, dash=[5, 5])
        self._threshold_line.setHoverPen(theme.TEXT, width=pixel, dash=[5, 5])

    def _get_visible_impairments(self) -> list[AddedImpairment]:
        start_s, end_s = self.time_range_s
        return [each for each in self._impairments if each.start_s < end_s and each.end_s > start_s]

    def showEvent(self, event: QShowEvent | None) -> None:
        super().showEvent(event)
        self._update_trace()

    def drawBackground(self, painter: QPainter, rect: QRectF) -> None:
        """Draw the shading and the grid directly, since an item for each costs far more CPU."""
        painter.fillRect(rect, theme.CARD)
        painter.save()
        painter.setTransform(self.view_box.childGroup.sceneTransform(), combine=True)
        painter.translate(-self.end_s, 0)
        self._fill_spans(painter, self._masked_spans, _MASKED_COLOUR)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_FILL_COLOUR)
        painter.drawPolygon(self._outline)
        start_s, end_s = self.time_range_s
        painter.setPen(QPen(theme.GRID, 0))
        painter.drawLines(*(QLineF(start_s, height, end_s, height) for height, _ in _Y_TICKS))
        impaired_spans = [(each.start_s, each.end_s) for each in self._get_visible_impairments()]
        self._fill_spans(painter, impaired_spans, _IMPAIRMENT_COLOUR)
        self._fill_spans(painter, self._lost_spans, theme.FAULT, height=0.025)
        painter.restore()

    def drawForeground(self, painter: QPainter, _rect: QRectF) -> None:
        """Draw the markers and the threshold's label."""
        area, height = self.plot_area, self._threshold_line.value()
        painter.setFont(self.font())
        for marker in self.get_markers():
            markers.draw_marker(painter, area, marker, round(self.convert_time_to_x(marker.time_s)))
        y = round(self.convert_height_to_y(height))
        top = y + 3 if height > 0.5 else y - 3 - markers.LABEL_HEIGHT_PX
        self.threshold_label_rect = markers.draw_label(
            painter, area, format_threshold(self.threshold), theme.TEXT, (area.left(), top), True
        )

    def _fill_spans(
        self,
        painter: QPainter,
        spans: Iterable[tuple[float, float]],
        colour: QColor,
        height: float = 1.0,
    ) -> None:
        for start_s, end_s in spans:
            start_s, end_s = max(start_s, self.end_s - SPAN_S), min(end_s, self.end_s)
            painter.fillRect(QRectF(start_s, 0, end_s - start_s, height), colour)

    def _handle_drag(self) -> None:
        self._on_threshold(find_nearest_step(self._threshold_line.value()))
        self._update_threshold_line()

    def _update_cursor(self, hovered_items: list[object]) -> None:
        shape, can_drag = Qt.CursorShape, self._threshold_line in hovered_items
        self.setCursor(shape.SizeVerCursor if can_drag else shape.ArrowCursor)

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        self._on_threshold(None)


def _extend_spans(spans: Spans, start_s: float, end_s: float) -> None:
    """Append a span, merging it with the last one if they touch."""
    if spans and start_s - spans[-1][1] < HOP_S / 2:
        start_s = spans.pop()[0]
    spans.append((start_s, end_s))


def _create_band_gradient() -> QLinearGradient:
    """Return a vertical gradient with the colour of the rating at each height."""
    gradient = QLinearGradient(0, 0, 0, 1)
    for band in SCORE_BANDS[:-1]:
        for il in (band.lowest - 0.0051, band.lowest - 0.0049):  # either side of the rounding
            gradient.setColorAt(float(convert_il_to_height(il)), QColor(get_score_band(il).colour))
    return gradient
