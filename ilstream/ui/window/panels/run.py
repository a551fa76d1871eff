"""The panel that holds the strip of the whole run."""

from functools import partial

from PyQt6.QtCore import Qt

from ilstream.live.monitor import Update
from ilstream.results.diagnosis import Diagnosis
from ilstream.text import tooltips
from ilstream.text.live import format_moment
from ilstream.ui.status import format_time
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext
from ilstream.ui.window.plots.run_strip import ZOOM_STEP, RunStrip

_SELECTION_S = 3.0  # the duration that a click summarises, unless one pixel is longer


class RunPanel(Panel):
    """The strip, under a summary of the selected time. A click also seeks in a replay."""

    key, title, stretch = "run", "Whole run", 5

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.strip = RunStrip(self.session, self._handle_click)
        self.caption = widgets.ValueLabel("", theme.TEXT, Qt.AlignmentFlag.AlignLeft)
        self.show_all_button = widgets.create_button(
            "Show all", tooltips.SHOW_ALL, "0", self.reset, flat=True
        )
        for key, exponent in (("+", 2), ("=", 2), ("-", -2)):
            widgets.add_shortcut(self, key, partial(self.strip.zoom, ZOOM_STEP**exponent))
        title = widgets.create_title(self.title)
        heading = widgets.create_row(title, self.caption, self.show_all_button)
        heading.setStretch(1, 1)
        self.column.addLayout(heading)
        self.column.addWidget(self.strip, 1)
        context.time_selected.connect(self._select_time)

    def reset(self) -> None:
        """Zoom out and clear the selection."""
        self.strip.zoomed_range_s = self.strip.selected_time_s = None
        self.caption.set_text("")
        self.strip.redraw()

    def add_update(self, update: Update) -> None:
        if update.is_lead_in:
            self.strip.redraw()

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        self.strip.refresh()

    def _select_time(self, time_s: float, duration_s: float = _SELECTION_S) -> None:
        history = self.session.history
        result = history.create_partial_result(time_s - duration_s / 2, time_s + duration_s / 2)
        self.caption.set_text(f"{format_time(history, time_s, 0)}   {format_moment(result)}")
        self.strip.selected_time_s = time_s
        self.strip.redraw()

    def _handle_click(self, time_s: float, pixel_duration_s: float) -> None:
        self._select_time(time_s, max(_SELECTION_S, pixel_duration_s))
        if replay := self.session.replay:
            replay.seek(time_s)
