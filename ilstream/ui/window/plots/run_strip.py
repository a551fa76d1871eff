"""The whole run as one strip, with zoom, pan and click."""

from collections.abc import Callable
from math import ceil

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QPointF, QRectF
from PyQt6.QtGui import QColor, QImage, QMouseEvent, QPainter, QWheelEvent

from ilstream.live.overview import Columns
from ilstream.live.session import Session
from ilstream.reports.scale import convert_il_to_height
from ilstream.text import tooltips
from ilstream.text.formatting import format_timestamp
from ilstream.text.ratings import SCORE_BANDS, get_score_band
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.plots.markers import draw_arrow
from ilstream.ui.window.plots.time_plot import TimePlot

ZOOM_STEP = 1.5  # for one notch of the wheel

_MIN_RUN_DURATION_S, _MIN_ZOOMED_DURATION_S = 60.0, 10.0
_DRAG_THRESHOLD_PX = 4
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200)
_TICK_SPACING_PX = 90
_DAY_S = 86_400
# Lookup tables indexed by the score in percent, which is how it is displayed.
_BAND_COLOURS = {band: QColor(band.colour) for band in SCORE_BANDS}
_COLOURS = [_BAND_COLOURS[get_score_band(percent / 100)] for percent in range(101)]
_EDGE_RGB = np.array([colour.rgb() for colour in _COLOURS], np.uint32)
_FILL_RGB = np.array([theme.blend_with_card(colour, 0.22).rgb() for colour in _COLOURS], np.uint32)


class RunStrip(TimePlot):
    """Calls `on_click` with the clicked time and the duration of one pixel."""

    def __init__(self, session: Session, on_click: Callable[[float, float], object]) -> None:
        super().__init__([(0, "0"), (0.5, "0.5"), (1, "1")])
        self._session, self._on_click = session, on_click
        self.zoomed_range_s: tuple[float, float] | None = None  # None shows the whole run
        self.selected_time_s: float | None = None
        self._press: tuple[float, tuple[float, float]] | None = None  # x and the time range then
        self._is_dragging = False
        self._axis_state: object = None
        self._drawn_position_s = 0.0  # the meter's position at the last repaint
        self.setMinimumHeight(50)
        self.view_box.sigResized.connect(self.redraw)
        widgets.set_tooltip(self, tooltips.RUN_STRIP)

    @property
    def run_duration_s(self) -> float:
        """The duration of the recording, or of the run so far."""
        if (replay := self._session.replay) and replay.duration_s:
            return replay.duration_s
        return max(self._session.history.end_s, _MIN_RUN_DURATION_S)

    @property
    def time_range_s(self) -> tuple[float, float]:
        """The zoomed range, or the whole run."""
        return self.zoomed_range_s or (0.0, self.run_duration_s)

    def refresh(self) -> None:
        """Schedule a repaint if the meter has advanced by a pixel or more."""
        position_s = self._session.monitor.position_s
        if abs(position_s - self._drawn_position_s) >= self._get_pixel_duration_s():
            self._drawn_position_s = position_s
            self.redraw()

    def redraw(self) -> None:
        """Update the time axis if it has changed, and schedule a repaint."""
        if not self._session.has_started:
            return
        max_time_s = self.time_range_s[1] - _TICK_SPACING_PX / 3 * self._get_pixel_duration_s()
        ticks = [(round(s, 1), label) for s, label in self.get_time_ticks() if s < max_time_s]
        if (self.time_range_s, ticks) != self._axis_state:
            self._axis_state = self.time_range_s, ticks
            self.view_box.setXRange(*self.time_range_s, padding=0)
            self.time_axis.setTicks([ticks])
        self.update_data()

    def zoom(self, factor: float, centre_s: float | None = None) -> None:
        """Zoom in by `factor` about `centre_s`; by default the selected time, or the present."""
        start_s, end_s = self.time_range_s
        if centre_s is None:
            centre_s = self.selected_time_s
        if centre_s is None:
            centre_s = self._session.monitor.position_s
        duration_s = max((end_s - start_s) / factor, _MIN_ZOOMED_DURATION_S)
        fraction = min(max((centre_s - start_s) / (end_s - start_s), 0), 1)
        self._set_range(centre_s - fraction * duration_s, duration_s)

    def get_time_ticks(self) -> list[tuple[float, str]]:
        """Return round times and their labels, which are clock times for a real-time source."""
        (start_s, end_s), history = self.time_range_s, self._session.history
        min_step_s = _TICK_SPACING_PX * self._get_pixel_duration_s()
        whole_days_s = _DAY_S * ceil(min_step_s / _DAY_S)
        step_s = next((step_s for step_s in _TICK_STEPS_S if step_s >= min_step_s), whole_days_s)
        since_midnight_s = 0.0  # at time 0
        if history.is_real_time:
            origin = history.get_clock_time(0)
            midnight = origin.replace(hour=0, minute=0, second=0, microsecond=0)
            since_midnight_s = (origin - midnight).total_seconds()
        first_s = ceil((start_s + since_midnight_s) / step_s) * step_s - since_midnight_s
        times_s = np.arange(first_s, end_s, step_s).tolist()
        if not history.is_real_time:
            return [(time_s, format_timestamp(time_s, 0)) for time_s in times_s]
        pattern = "%H:%M:%S" if step_s < 60 else "%H:%M" if step_s < _DAY_S / 4 else "%a %H:%M"
        return [
            (time_s, history.get_clock_time(time_s + 0.5).strftime(pattern)) for time_s in times_s
        ]

    def _get_pixel_duration_s(self) -> float:
        start_s, end_s = self.time_range_s
        return (end_s - start_s) / max(self.plot_area.width(), 1)

    def _convert_x_to_time_s(self, x: float) -> float:
        start_s, end_s = self.time_range_s
        time_s = start_s + (x - self.plot_area.left()) * self._get_pixel_duration_s()
        return min(max(time_s, start_s), end_s)

    def _set_range(self, start_s: float, duration_s: float) -> None:
        start_s = max(0.0, min(start_s, self.run_duration_s - duration_s))
        is_zoomed = duration_s < self.run_duration_s
        self.zoomed_range_s = (start_s, start_s + duration_s) if is_zoomed else None
        self.redraw()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            notch_count = event.angleDelta().y() / 120
            self.zoom(ZOOM_STEP**notch_count, self._convert_x_to_time_s(event.position().x()))

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self._press, self._is_dragging = (event.position().x(), self.time_range_s), False

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and self._press:
            x, (start_s, end_s) = self._press
            offset_px = event.position().x() - x
            self._is_dragging |= abs(offset_px) > _DRAG_THRESHOLD_PX
            if self._is_dragging and self.zoomed_range_s:
                self._set_range(start_s - offset_px * self._get_pixel_duration_s(), end_s - start_s)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if event and self._press and not self._is_dragging:
            time_s = self._convert_x_to_time_s(event.position().x())
            self._on_click(time_s, self._get_pixel_duration_s())
        self._press = None

    def drawForeground(self, painter: QPainter, _rect: QRectF) -> None:
        if not self._session.has_started or (area := self.plot_area).isEmpty():
            return
        columns = self._session.history.overview.compute_columns(*self.time_range_s, area.width())
        pixels = _render_columns(columns, area.height())
        painter.drawImage(area, pg.functions.ndarray_to_qimage(pixels, QImage.Format.Format_RGB32))
        self._draw_markers(painter)

    def _draw_markers(self, painter: QPainter) -> None:
        session, (start_s, end_s) = self._session, self.time_range_s
        metered_until_s = max(session.history.end_s, session.monitor.position_s)
        for impairment in session.monitor.impairments:
            left = self.convert_time_to_x(max(impairment.start_s, start_s))
            right = self.convert_time_to_x(min(impairment.end_s, end_s, metered_until_s))
            if left < right:
                painter.fillRect(QRectF(left, 0, max(right - left, 1), 3), theme.ADDED_NOISE)
        bottom_px = self.plot_area.bottom()
        playback_s = session.replay.position_s if session.replay else None
        for time_s, colour in ((playback_s, theme.MUTED), (self.selected_time_s, theme.TEXT)):
            if time_s is not None and start_s <= time_s <= end_s:
                painter.fillRect(round(self.convert_time_to_x(time_s)), 0, 1, bottom_px, colour)
        onsets_s = [onset.detected_s for onset in session.history.get_onsets()]
        for x in {round(self.convert_time_to_x(s)) for s in onsets_s if start_s <= s <= end_s}:
            draw_arrow(painter, QPointF(x, 2), theme.WARNING, 1)


def _render_columns(columns: Columns, height_px: int) -> np.ndarray:
    """Return [rows, columns] of pixels: a bar up to each mean, in the colour of its rating."""
    is_speech = np.isfinite(columns.mean_il) & ~columns.is_masked
    il = np.where(is_speech, columns.mean_il, 0)
    percent = np.rint(100 * il).astype(int)
    top = np.where(is_speech, np.rint((1 - convert_il_to_height(il)) * (height_px - 2)), height_px)
    depth_px = np.arange(height_px, dtype=np.int16)[:, None] - top.astype(np.int16)
    background = np.where(columns.is_masked, theme.MASKED.rgb(), theme.BACKGROUND.rgb())
    bars = np.where(depth_px < 2, _EDGE_RGB[percent], _FILL_RGB[percent])
    pixels = np.where(depth_px < 0, background.astype(np.uint32), bars)
    pixels[-3:, columns.is_lost] = theme.FAULT.rgb()
    return pixels
