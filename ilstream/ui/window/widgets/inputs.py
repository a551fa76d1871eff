"""Widgets that take input, with their tooltips and keyboard shortcuts."""

from collections.abc import Callable, Iterable
from html import escape

from PyQt6.QtCore import QPointF, QSize, Qt
from PyQt6.QtGui import QAction, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QPen, QShortcut
from PyQt6.QtWidgets import (
    QComboBox,
    QHeaderView,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QStyle,
    QStyledItemDelegate,
    QTreeWidget,
    QWidget,
)

from ilstream.text.formatting import escape_unprintable
from ilstream.ui.window import theme


def set_tooltip(widget: QWidget, text: str, key: str = "") -> None:
    """Set a word-wrapped tooltip that names the shortcut `key`, if any."""
    shortcut = QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)
    widget.setToolTip(f"<p>{escape(text)}{f' <b>({shortcut})</b>' if key else ''}</p>")


def add_shortcut(widget: QWidget, key: str, callback: Callable[[], object]) -> None:
    """Bind `key` throughout the window, for as long as `widget` is visible."""
    QShortcut(QKeySequence(key), widget).activated.connect(callback)


def create_button(
    text: str,
    tooltip: str,
    key: str,
    callback: Callable[[], object],
    *,
    checkable: bool = False,
    flat: bool = False,
) -> QPushButton:
    """Return a button with a tooltip, and a shortcut unless `key` is empty."""
    button = QPushButton(text)
    button.setCheckable(checkable)
    button.setFlat(flat)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: callback())
    set_tooltip(button, tooltip, key)
    if key:
        add_shortcut(button, key, button.click)
    return button


def create_table(tooltip: str, *headings: str, stretched_heading: str) -> QTreeWidget:
    """Return a flat table. The column `stretched_heading` takes the remaining width."""
    table = QTreeWidget()
    table.setHeaderLabels(headings)
    table.setRootIsDecorated(False)
    table.setUniformRowHeights(True)
    table.setFont(theme.create_font(12))
    table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    table.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    table.setMinimumHeight(20)
    if header := table.header():
        mode = QHeaderView.ResizeMode
        header.setFont(theme.create_font(12))
        header.setStretchLastSection(False)
        header.setResizeContentsPrecision(0)
        header.setSectionResizeMode(mode.ResizeToContents)
        header.setSectionResizeMode(headings.index(stretched_heading), mode.Stretch)
    set_tooltip(table, tooltip)
    return table


class MenuButton(QPushButton):
    """A button that opens a menu."""

    def __init__(self, text: str, tooltip: str) -> None:
        super().__init__(text)
        self.popup = QMenu(self)
        self.setMenu(self.popup)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        set_tooltip(self, tooltip)

    def add_item(
        self, text: str, callback: Callable[[bool], object], key: str = "", checkable: bool = False
    ) -> QAction:
        """Append an item. `callback` receives its checked state."""
        action = QAction(text, self)
        action.setCheckable(checkable)
        action.setShortcut(QKeySequence(key))
        action.triggered.connect(callback)
        self.popup.addAction(action)
        self.addAction(action)  # enables the shortcut while the menu is closed
        return action


class ComboBox(QComboBox):
    """A drop-down list that calls `callback` with the value that the user selects."""

    def __init__(self, tooltip: str, callback: Callable[..., object], *, width_chars: int) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setIconSize(QSize(0, 0))
        self.setMinimumContentsLength(width_chars)
        self.setMinimumWidth(80)
        self.setItemDelegate(QStyledItemDelegate(self))  # the default ignores the style sheet
        self._values: list[object] = []
        self.activated.connect(lambda index: callback(self._values[index]))
        set_tooltip(self, tooltip)

    def set_items(self, items: Iterable[tuple[str, object]], current_value: object) -> None:
        """Replace the (text, value) items, and select the one with `current_value`."""
        items = list(items)
        self._values = values = [value for _, value in items]
        self.clear()
        self.addItems(escape_unprintable(text) for text, _ in items)
        self.setCurrentIndex(values.index(current_value) if current_value in values else -1)
        if view := self.view():
            view.setMinimumWidth(min(view.sizeHintForColumn(0) + 30, 700))

    def select_next(self) -> None:
        """Select the next item cyclically, and call the callback."""
        self.activated.emit((self.currentIndex() + 1) % self.count())

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        x, y = self.width() - 13, self.height() / 2
        with QPainter(self) as painter:  # a style sheet can load an arrow only from a file
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.MUTED, 1.5))
            painter.drawPolyline(QPointF(x - 4, y - 2), QPointF(x, y + 2), QPointF(x + 4, y - 2))


class Slider(QSlider):
    """A horizontal slider whose handle jumps to the clicked position."""

    _HANDLE_WIDTH_PX = 14

    def __init__(self, tooltip: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMinimumHeight(20)
        set_tooltip(self, tooltip)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self.setSliderDown(True)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and self.isSliderDown():
            offset_px = event.pos().x() - self._HANDLE_WIDTH_PX // 2
            track_px = self.width() - self._HANDLE_WIDTH_PX
            self.setSliderPosition(
                QStyle.sliderValueFromPosition(self.minimum(), self.maximum(), offset_px, track_px)
            )

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        self.setSliderDown(False)
