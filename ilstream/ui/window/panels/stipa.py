"""The details of a running STIPA measurement."""

from PyQt6.QtCore import QRect, QRectF, Qt
from PyQt6.QtGui import QPainter
from PyQt6.QtWidgets import QSizePolicy, QVBoxLayout

from ilstream.acoustics.stipa.measurement import PARAMETERS
from ilstream.live.monitor import Update
from ilstream.pipeline.readings import StipaBlock
from ilstream.text import stipa as stipa_text
from ilstream.ui.status import Status
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext

_HEIGHT_PX, _LABEL_WIDTH_PX, _COLUMN_WIDTH_PX = 80, 120, 43


class OctaveTable(widgets.OpaqueWidget):
    """Each octave's level and its two modulations."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self.setFixedSize(_LABEL_WIDTH_PX + 7 * _COLUMN_WIDTH_PX, _HEIGHT_PX)
        widgets.set_tooltip(self, stipa_text.OCTAVE_TOOLTIP)

    def set_rows(self, rows: list[list[str]]) -> None:
        """Show `rows`, each a label and a text for each octave. The first is the heading."""
        if rows != self.rows:
            self.rows = rows
            self.setAccessibleName("; ".join(map(" ".join, rows)))
            self.update()

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        for row_index, (label, *cells) in enumerate(self.rows):
            top, colour = 2 + 20 * row_index, theme.TEXT if row_index else theme.MUTED
            widgets.draw_text(painter, QRectF(0, top, _LABEL_WIDTH_PX, 18), label, 12)
            for index, cell in enumerate(cells):
                rect = QRectF(_LABEL_WIDTH_PX + index * _COLUMN_WIDTH_PX, top, _COLUMN_WIDTH_PX, 18)
                widgets.draw_text(painter, rect, cell, 12, colour, Qt.AlignmentFlag.AlignRight)


class StipaPanel(Panel):
    """Replaces the diagnosis while the test signal plays."""

    key, title = "stipa", "STIPA measurement"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._block: StipaBlock | None = None
        self.heading = widgets.Paragraph(18, theme.TEXT, bold=True)
        self.heading.setFixedHeight(26)
        self.progress_bar = widgets.ProgressBar(theme.GOOD)
        self.remark = widgets.Paragraph(13, theme.TEXT)
        self.table = OctaveTable()
        text_column = widgets.add_items(QVBoxLayout(), self.heading, self.progress_bar, self.remark)
        text_column.setSpacing(4)
        row = widgets.create_row(text_column, self.table)
        row.setSpacing(20)
        row.setStretch(0, 1)
        self.column.addLayout(row)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    @property
    def has_content(self) -> bool:
        return self._block is not None

    def clear(self) -> None:
        self._block = None

    def add_update(self, update: Update) -> None:
        if update.readings:
            self._block = update.readings[-1].stipa

    def show_status(self, status: Status, *, is_live: bool) -> None:
        block, session = self._block, self.session
        if block is None or not (is_live or status.state == "paused"):
            self.heading.set_text("")
            self.remark.set_text("")
            self.progress_bar.set_progress(0)
            self.table.set_rows([])
            return
        # The measurement of the next position starts when the last one is kept.
        new_s = session.positions.get_new_duration_s(session.history)
        progress = min(block.progress, new_s / PARAMETERS.standard_s)
        self.heading.set_text(stipa_text.format_progress(progress))
        self.progress_bar.set_progress(progress)
        remark = stipa_text.format_live_warning(block, session.source.sample_rate)
        hint = stipa_text.KEEP_HINT if progress == 1 else stipa_text.WAIT_HINT
        self.remark.set_text(remark or hint, theme.WARNING if remark else theme.MUTED)
        self.table.set_rows(stipa_text.format_octave_table(block, session.options))
