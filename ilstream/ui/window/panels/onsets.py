"""The list of onsets: time, depth, cause, and the timing error for added impairments."""

from PyQt6.QtCore import QModelIndex
from PyQt6.QtWidgets import QTreeWidgetItem

from ilstream.live.onset_log import Onset
from ilstream.results.diagnosis import Diagnosis
from ilstream.text import tooltips
from ilstream.ui.status import format_onset_error
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext

_ERROR_COLUMN = 3
_CONTEXT_S = 2.0  # playback starts this long before a clicked onset; its summary, as long after


class OnsetPanel(Panel):
    """The latest onset is in the first row."""

    key, title, stretch = "onsets", "Onsets", 3

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._onsets: list[Onset] = []
        self._count_label = widgets.ValueLabel("none yet", theme.MUTED)
        self.table = widgets.create_table(
            tooltips.ONSETS, "Time", "Depth", "Cause", "Error", stretched_heading="Cause"
        )
        self.table.clicked.connect(self._go_to_onset)
        self.table.activated.connect(self._go_to_onset)
        title = widgets.create_title(self.title)
        self.column.addLayout(widgets.create_row(title, widgets.STRETCH, self._count_label))
        self.column.addWidget(self.table, 1)
        self._update_header()

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        """Update only the rows that have changed."""
        if (onsets := self.session.history.get_onsets()) is self._onsets:
            return
        previous, self._onsets = self._onsets, onsets
        for _ in range(len(onsets), len(previous)):
            self.table.takeTopLevelItem(0)
        for index, onset in enumerate(onsets):
            if index >= len(previous):
                self.table.insertTopLevelItem(0, QTreeWidgetItem())
            if index >= len(previous) or onset != previous[index]:
                self._fill_row(self.table.topLevelItemCount() - 1 - index, onset)
        self._update_header()

    def _update_header(self) -> None:
        self._count_label.set_text(str(len(self._onsets) or "none yet"))
        self.table.setHeaderHidden(not self._onsets)
        has_true_time = any(onset.true_s is not None for onset in self._onsets)
        self.table.setColumnHidden(_ERROR_COLUMN, not has_true_time)

    def _fill_row(self, row: int, onset: Onset) -> None:
        item = self.table.topLevelItem(row)
        assert item
        time = self.context.format_event_time(onset.detected_s)
        depth = "" if onset.depth is None else f"{onset.depth:.2f}"
        for column, text in enumerate((time, depth, onset.cause or "", format_onset_error(onset))):
            item.setText(column, text)
        item.setForeground(0, theme.WARNING)
        item.setForeground(_ERROR_COLUMN, theme.ADDED_NOISE)
        if onset.true_s is not None:
            true_time = self.context.format_event_time(onset.true_s)
            item.setToolTip(_ERROR_COLUMN, tooltips.ONSET_ERROR.format(time=true_time))

    def _go_to_onset(self, index: QModelIndex) -> None:
        time_s = self._onsets[-1 - index.row()].detected_s
        self.context.time_selected.emit(time_s + _CONTEXT_S)
        if replay := self.session.replay:
            replay.seek(time_s - _CONTEXT_S)
            replay.paused = False
