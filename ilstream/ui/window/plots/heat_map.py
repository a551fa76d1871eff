"""A scrolling image of frequency against time."""

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QRectF
from PyQt6.QtGui import QImage, QPainter
from PyQt6.QtWidgets import QGraphicsRectItem

from ilstream.ui.window.plots.time_plot import SPAN_S, TimePlot

_MIN_SCROLL_S = 0.18  # repaint on every second reading, which halves the CPU load
_TICKS_HZ = (125, 250, 500, 1000, 2000, 4000)


class HeatMap(TimePlot):
    """Draws frames of values from 0 to 1, interpolating between `colours`.

    Each column of the image is the mean of the frames in `column_s`.
    """

    def __init__(
        self, centres_hz: np.ndarray, colours: tuple[str, ...], *, frame_s: float, column_s: float
    ) -> None:
        super().__init__(_create_ticks(centres_hz))
        self._frames_per_column = round(column_s / frame_s)
        self._column_s, self._column_count = column_s, round(SPAN_S / column_s)
        table = pg.ColorMap(None, colours).getLookupTable(nPts=256, mode=pg.ColorMap.QCOLOR)
        self._lookup_table = np.array([colour.rgb() for colour in table], np.uint32)
        self._pixels = np.empty((len(centres_hz), self._column_count), np.uint32)
        self.view_box.addItem(_ImageItem(self._pixels), ignoreBounds=True)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.clear()

    def clear(self) -> None:
        """Erase the image."""
        self._pixels[:] = self._lookup_table[0]
        self._pending_frames = np.zeros((0, len(self._pixels)), np.float32)
        self._end_column = 0
        self.update_data()

    def add_frames(self, frames: np.ndarray, end_s: float) -> None:
        """Scroll to `end_s` and append [frames, channels] that end there. Gaps stay blank."""
        if len(self._pending_frames):
            frames = np.concatenate((self._pending_frames, frames))
        column_count = len(frames) // self._frames_per_column
        if 0 <= end_s - self._end_column * self._column_s < _MIN_SCROLL_S:
            self._pending_frames = frames
            return
        frame_count = column_count * self._frames_per_column
        self._pending_frames = frames[frame_count:]
        gap = round(end_s / self._column_s) - self._end_column - column_count
        shift = column_count + (gap if abs(gap) > 1 else 0)  # a gap of one column is rounding
        self._end_column += shift
        if 0 < shift < self._column_count:
            self._pixels[:, :-shift] = self._pixels[:, shift:]
        if shift:
            self._pixels[:, -min(abs(shift), self._column_count) :] = self._lookup_table[0]
        if column_count:
            sums = frames[:frame_count].reshape(column_count, self._frames_per_column, -1).sum(1)
            levels = (sums[-self._column_count :] * (255 / self._frames_per_column)).astype(int)
            self._pixels[:, -len(levels) :] = self._lookup_table.take(levels.T, mode="clip")
        self.update_data()


class _ImageItem(QGraphicsRectItem):
    """Draws `pixels` as they are. pyqtgraph's ImageItem would map every colour on each update."""

    def __init__(self, pixels: np.ndarray) -> None:
        super().__init__(QRectF(-SPAN_S, 0, SPAN_S, 1))
        self.setPen(pg.mkPen(None))
        self._image = pg.functions.ndarray_to_qimage(pixels, QImage.Format.Format_RGB32)

    def paint(self, painter: QPainter | None, *_: object, **__: object) -> None:
        if painter:
            painter.drawImage(self.rect(), self._image)


def _create_ticks(centres_hz: np.ndarray) -> list[tuple[float, str]]:
    heights = (np.arange(len(centres_hz)) + 0.5) / len(centres_hz)
    return [
        (float(np.interp(hz, centres_hz, heights)), str(hz))
        for hz in _TICKS_HZ
        if centres_hz[0] <= hz <= centres_hz[-1]
    ]
