"""The base class of the plots against time."""

import pyqtgraph as pg
from PyQt6.QtCore import QRect, Qt
from PyQt6.QtWidgets import QGraphicsItem, QGraphicsScene, QSizePolicy

from ilstream.audio.sources.replay import LEAD_IN_S
from ilstream.ui.window import theme

SPAN_S = LEAD_IN_S  # equal, so that the plots are full immediately after a seek

_LEFT_PX, _TOP_PX, _RIGHT_PX, _BOTTOM_PX = 40, 7, 2, 20
_OVERHANG_PX = 2  # how far a line on the edge of the plot area extends beyond it
_LABEL_HEIGHT_PX = 14
_NOW_LABEL = "now" + 7 * "\N{NO-BREAK SPACE}"  # labels are centred, and this one is at the edge

pg.setConfigOption("mouseRateLimit", 0)  # otherwise the last move of a quick drag can be dropped


class TimePlot(pg.GraphicsView):
    """In `view_box`, x runs from -SPAN_S to 0, the present, and y from 0 to 1.

    `y_ticks` are (height, label) pairs in ascending order. The axes stay fixed while the data
    scroll, so they are drawn once and cached. Items are not clipped at the edges.
    """

    def __init__(self, y_ticks: list[tuple[float, str]]) -> None:
        super().__init__(background=theme.CARD)
        self._y_ticks = y_ticks
        self._plot_item = pg.PlotItem(enableMenu=False)
        self._plot_item.hideButtons()
        self._plot_item.layout.setContentsMargins(0, _TOP_PX, _RIGHT_PX, 0)
        self.view_box = self._plot_item.getViewBox()
        self.view_box.setMouseEnabled(x=False, y=False)
        self.view_box.setRange(xRange=(-SPAN_S, 0), yRange=(0, 1), padding=0)
        self.view_box.setFlag(QGraphicsItem.GraphicsItemFlag.ItemClipsChildrenToShape, False)
        self.view_box.sigResized.connect(self._update_y_ticks)
        self._style_axis("left", tick_length_px=3).setWidth(_LEFT_PX)
        self.time_axis = self._style_axis("bottom", tick_length_px=0)
        self.time_axis.setHeight(_BOTTOM_PX)
        past = [(-age_s, f"\N{MINUS SIGN}{age_s} s") for age_s in range(5, SPAN_S + 1, 5)]
        self.time_axis.setTicks([[(0, _NOW_LABEL), *past]])
        self.setCentralItem(self._plot_item)
        self.sceneObj.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.setCacheMode(self.CacheModeFlag.CacheNone)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFont(theme.create_font(11))
        self.setMinimumHeight(44)
        # The window handles keys and dropped files, and the layout alone sets the size.
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    @property
    def plot_area(self) -> QRect:
        """The rectangle inside the axes, in pixels."""
        return self.view_box.geometry().toRect()

    @property
    def time_range_s(self) -> tuple[float, float]:
        """The times at the left and right edges."""
        return -SPAN_S, 0.0

    def convert_time_to_x(self, time_s: float) -> float:
        """Return the pixel column of `time_s`."""
        area, (start_s, end_s) = self.plot_area, self.time_range_s
        return area.left() + (time_s - start_s) / (end_s - start_s) * area.width()

    def convert_height_to_y(self, height: float) -> float:
        """Return the pixel row of a `height` from 0 to 1."""
        area = self.plot_area
        return area.top() + (1 - height) * area.height()

    def update_data(self) -> None:
        """Schedule a repaint of the plot area and the margin above it."""
        margins = -_OVERHANG_PX, -_TOP_PX, _OVERHANG_PX, _OVERHANG_PX
        self.viewport().update(self.plot_area.adjusted(*margins))

    def _style_axis(self, side: str, *, tick_length_px: int) -> pg.AxisItem:
        axis = self._plot_item.getAxis(side)
        axis.setPen(pg.mkPen(None))
        axis.setTickPen(theme.GRID)
        axis.setTextPen(theme.MUTED)
        axis.setStyle(
            tickFont=theme.create_font(11),
            tickLength=tick_length_px,
            tickAlpha=255,
            tickTextOffset=4,
            hideOverlappingLabels=_LEFT_PX,  # how far a label may overhang the axis
        )
        axis.setZValue(self.view_box.zValue() - 1)
        axis.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        return axis

    def _update_y_ticks(self) -> None:
        """Omit the labels that would overlap."""
        ticks = self._y_ticks[:1]
        for height, label in self._y_ticks[1:]:
            if (height - ticks[-1][0]) * self.view_box.height() >= _LABEL_HEIGHT_PX:
                ticks.append((height, label))
        self._plot_item.getAxis("left").setTicks([ticks])
