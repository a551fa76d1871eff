"""Box layouts, and the base class of widgets that draw themselves."""

from PyQt6.QtCore import QRect, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent
from PyQt6.QtWidgets import QBoxLayout, QHBoxLayout, QWidget

from ilstream.ui.window import theme

STRETCH = None  # expanding empty space, as an item of `add_items` or `create_row`
LayoutItem = QWidget | QBoxLayout | None


def add_items(layout: QBoxLayout, *items: LayoutItem) -> QBoxLayout:
    """Append widgets, layouts and STRETCH to `layout`, and return it."""
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QBoxLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


def create_row(*items: LayoutItem, parent: QWidget | None = None) -> QBoxLayout:
    """Return a horizontal layout of `items` with no margins."""
    layout = QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(8)
    return add_items(layout, *items)


class OpaqueWidget(QWidget):
    """A widget that fills its own background, so that Qt does not repaint its parents.

    Subclasses implement `draw`.
    """

    def __init__(self, background: QColor = theme.CARD) -> None:
        super().__init__()
        self._background = background
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        """Draw the content. Only `dirty_rect` needs repainting."""
        raise NotImplementedError

    def paintEvent(self, event: QPaintEvent | None) -> None:
        dirty_rect = event.rect() if event else self.rect()
        with QPainter(self) as painter:
            painter.fillRect(dirty_rect, self._background)
            self.draw(painter, dirty_rect)
