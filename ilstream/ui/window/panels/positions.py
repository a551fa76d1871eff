"""The stored positions of a survey."""

from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QInputDialog, QTreeWidgetItem

from ilstream.results.diagnosis import Diagnosis
from ilstream.text import dialogs, tooltips
from ilstream.text.formatting import escape_unprintable
from ilstream.text.ratings import MASKED_RATING, get_score_band
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext


class PositionPanel(Panel):
    """The latest position is in the first row."""

    key, title, stretch = "positions", "Positions", 3

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.table = widgets.create_table(
            tooltips.POSITIONS, "Name", "Score", "STI", "Result", stretched_heading="Name"
        )
        self._displayed_marks = context.pass_mark, context.sti_mark
        self.remove_button = widgets.create_button(
            "Remove", tooltips.REMOVE_POSITION, "Del", self._remove_position, flat=True
        )
        self.save_button = widgets.create_button(
            "Save…",
            tooltips.SAVE_SURVEY,
            "Ctrl+Shift+S",
            context.survey_save_requested.emit,
            flat=True,
        )
        title, buttons = widgets.create_title(self.title), (self.remove_button, self.save_button)
        self.column.addLayout(widgets.create_row(title, widgets.STRETCH, *buttons))
        self.column.addWidget(self.table, 1)

    @property
    def has_content(self) -> bool:
        return bool(self.session.positions.results)

    def keep_position(self) -> None:
        """Capture the last stretch now, then ask for its name and store it."""
        history, positions = self.session.history, self.session.positions
        stretch = positions.capture_stretch(history)
        prompt = dialogs.format_position_prompt(stretch.result)
        name, is_accepted = QInputDialog.getText(
            self.window(), "Keep this position", prompt, text=positions.default_name
        )
        if is_accepted:
            positions.add(name, stretch)
            self._fill_table()

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        if (self.context.pass_mark, self.context.sti_mark) != self._displayed_marks:
            self._fill_table()

    def _remove_position(self) -> None:
        positions = self.session.positions
        for index in self.table.selectedIndexes()[:1]:
            positions.remove(list(positions.results)[-1 - index.row()])
            self._fill_table()

    def _fill_table(self) -> None:
        self._displayed_marks = self.context.pass_mark, self.context.sti_mark
        marks = self.context.create_survey().marks
        self.table.clear()
        self.table.setColumnHidden(3, marks.is_default)
        for name, result in reversed(self.session.positions.results.items()):
            score, sti = (
                widgets.NO_VALUE if value is None else f"{value:.2f}"
                for value in (result.score, result.sti)
            )
            colour = QColor(get_score_band(result.score or 0).colour)
            if result.has_excess_masking:
                score, colour = MASKED_RATING, theme.WARNING
            if result.stipa:
                sti += "?" if result.stipa.is_unreliable else f" {result.sti_letter}"
            has_failed = not marks.is_default and marks.get_failure_reason(result.summary())
            verdict = "fail" if has_failed else "pass"
            item = QTreeWidgetItem([escape_unprintable(name), score, sti, verdict])
            if result.score is not None or not result.stipa:
                item.setForeground(1, colour)
            self.table.addTopLevelItem(item)
