"""A thin horizontal bar, for a level or a measurement's progress."""

from PyQt6.QtCore import QRect
from PyQt6.QtGui import QColor, QPainter

from ilstream.ui.window import theme
from ilstream.ui.window.widgets.layout import OpaqueWidget


class ProgressBar(OpaqueWidget):
    """Filled with `colour` from the left."""

    def __init__(self, colour: QColor) -> None:
        super().__init__(theme.GRID)
        self._colour, self.progress = colour, 0.0
        self.setFixedHeight(6)

    def set_progress(self, progress: float) -> None:
        """Fill the bar to `progress`, clipped to the range from 0 to 1."""
        if (progress := min(max(progress, 0.0), 1.0)) != self.progress:
            self.progress = progress
            self.update()

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        painter.fillRect(0, 0, round(self.progress * self.width()), self.height(), self._colour)
