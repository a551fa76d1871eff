"""The input level, and an indicator for each flag."""

from PyQt6.QtCore import QRect, QRectF, QSize, Qt
from PyQt6.QtGui import QPainter
from PyQt6.QtWidgets import QGridLayout

from ilstream.live.monitor import Update
from ilstream.pipeline.readings import HOP_S, Flag
from ilstream.text import tooltips
from ilstream.text.live import FLAG_DESCRIPTIONS
from ilstream.ui.status import Status
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext

_FLOOR_DBFS = -70.0
_UPDATES_PER_LABEL = 4  # faster digits cannot be read
_HOLD_READING_COUNT = round(2 / HOP_S)  # long enough for a momentary flag to be seen


class FlagIndicator(widgets.OpaqueWidget):
    """A flag's name, highlighted for 2 s after the flag was last set."""

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__()
        self._name, self._remaining_reading_count = name, 0
        self.setFont(theme.create_font(11))
        widgets.set_tooltip(self, tooltip)

    @property
    def is_highlighted(self) -> bool:
        """Whether the indicator is highlighted."""
        return self._remaining_reading_count > 0

    def add_state(self, is_set: int) -> None:
        """Take in the flag's state for one reading."""
        if is_set or self._remaining_reading_count:
            self._hold_for(_HOLD_READING_COUNT if is_set else self._remaining_reading_count - 1)

    def clear(self) -> None:
        """Remove the highlight."""
        self._hold_for(0)

    def _hold_for(self, reading_count: int) -> None:
        if (reading_count > 0) != self.is_highlighted:
            self.update()
        self._remaining_reading_count = reading_count

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().horizontalAdvance(self._name) + 6, 18)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        colour = theme.FAULT if self.is_highlighted else theme.blend_with_card(theme.CONTROL, 0.6)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawRoundedRect(QRectF(self.rect()), 4, 4)
        painter.setPen(theme.BACKGROUND if self.is_highlighted else theme.FAINT)
        painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._name)


class InputLevelPanel(Panel):
    """The level bar over a grid of flag indicators."""

    key, title = "level", "Level"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.level_label = widgets.ValueLabel("\N{MINUS SIGN}140 dBFS")
        self.indicators = {flag: FlagIndicator(*text) for flag, text in FLAG_DESCRIPTIONS.items()}
        self._bar, self._update_count = widgets.ProgressBar(theme.MUTED), 0
        widgets.set_tooltip(self._bar, tooltips.LEVEL)
        heading = widgets.create_row(widgets.create_title(self.title), self._bar, self.level_label)
        heading.setStretch(1, 1)
        grid = QGridLayout()
        grid.setSpacing(4)
        for index, indicator in enumerate(self.indicators.values()):
            grid.addWidget(indicator, *divmod(index, 3))
        self.column.addLayout(heading)
        self.column.addLayout(grid)

    def clear(self) -> None:
        for indicator in self.indicators.values():
            indicator.clear()
        self._bar.set_progress(0)
        self.level_label.set_text("")

    def add_update(self, update: Update) -> None:
        for reading in update.readings:
            flags = int(reading.flags)  # operators on a Flag are slow
            if flags & int(Flag.BAD_SAMPLES):
                flags |= int(Flag.LOST_SAMPLES)
            for flag, indicator in self.indicators.items():
                indicator.add_state(flags & int(flag))
        if update.readings:
            level_dbfs = update.readings[-1].level_dbfs
            self._bar.set_progress(1 - level_dbfs / _FLOOR_DBFS)
            if self._update_count % _UPDATES_PER_LABEL == 0 or not self.level_label.text:
                self.level_label.set_text(widgets.typeset_minus(f"{level_dbfs:z.0f} dBFS"))
            self._update_count += 1

    def show_status(self, status: Status, *, is_live: bool) -> None:
        if not is_live and not status.has_value:
            self.clear()
