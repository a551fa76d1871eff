"""Lays out the panels and passes the session's updates to them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from math import inf

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QVBoxLayout, QWidget

from ilstream.live.history import History
from ilstream.live.monitor import Monitor, Update
from ilstream.live.session import Session
from ilstream.text.verdict import format_masking_warning
from ilstream.ui.status import NO_INPUT, WAITING, Status, get_status, get_transport_status
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.dialogs.progress import apply_options
from ilstream.ui.window.panels import LEFT_COLUMN, RIGHT_COLUMN, Panel, PanelContext
from ilstream.ui.window.panels.rate_maps import RateMapPanel
from ilstream.ui.window.panels.simple_view import SimpleView

STALE_TIMEOUT_S = 0.7  # without an update, after which the value is no longer shown
_SUMMARY_INTERVAL_S = 0.95  # every tenth reading


class Dashboard(QWidget):
    """Two columns of panels, or the simple view alone."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.context = PanelContext(session)
        self.context.summary_invalidated.connect(self._invalidate_summary)
        self.hidden_keys: set[str] = set()
        self.is_simple = False
        self.status = WAITING  # as displayed
        self._session = session
        self._history: History | None = None
        self._monitor: Monitor | None = None
        self._last_update_status = WAITING
        self._update_time_s = self._summary_time_s = -inf  # on the monotonic clock
        self._summary_state: object = None
        self._visible_panels: list[Panel] | None = None
        self.panels = {kind.key: kind(self.context) for kind in (*LEFT_COLUMN, *RIGHT_COLUMN)}
        self.simple_view = SimpleView(self.context)
        self._all_panels = [*self.panels.values(), self.simple_view]
        self.masking_warning = widgets.Paragraph(
            26, theme.WARNING, Qt.AlignmentFlag.AlignCenter, bold=True
        )
        self.masking_warning.hide()
        layout = widgets.create_row(self.simple_view)
        self._columns = [self._create_column(kinds) for kinds in (LEFT_COLUMN, RIGHT_COLUMN)]
        for column, width_percent in zip(self._columns, (26, 74), strict=True):
            layout.addWidget(column, width_percent)
        outer_layout = widgets.add_items(QVBoxLayout(self), self.masking_warning, layout)
        outer_layout.setContentsMargins(0, 0, 0, 0)
        outer_layout.setStretch(1, 1)

    def _create_column(self, panel_types: Iterable[type[Panel]]) -> QWidget:
        column = QWidget()
        layout = QVBoxLayout(column)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(8)
        for panel_type in panel_types:
            layout.addWidget(self.get_panel(panel_type), panel_type.stretch)
        layout.addStretch(0)
        return column

    def get_panel[P: Panel](self, panel_type: type[P]) -> P:
        """Return the panel of `panel_type`."""
        panel = self.panels[panel_type.key]
        assert isinstance(panel, panel_type)
        return panel

    def get_visible_population(self) -> str | None:
        """Return the nerve population to compute, or None while the rate maps are hidden."""
        is_hidden = self.is_simple or RateMapPanel.key in self.hidden_keys
        return None if is_hidden else self.get_panel(RateMapPanel).population

    def set_panel_visible(self, key: str, is_visible: bool) -> None:
        """Show or hide the panel with this `key`."""
        self.hidden_keys = self.hidden_keys - {key} if is_visible else self.hidden_keys | {key}
        self._apply_view()

    def set_simple(self, is_simple: bool) -> None:
        """Switch between the simple view and the panels."""
        self.is_simple = is_simple
        self._apply_view()

    def refresh(self) -> None:
        """Show the new updates, and remove any value that is no longer current."""
        session, now_s = self._session, time.monotonic()
        if session.history is not self._history:
            self._history = session.history
            self.context.clear_event_times()
            self._invalidate_summary()
            for panel in self._all_panels:
                panel.reset()
        if session.monitor is not self._monitor:  # a value from before a reconnection is stale
            self._monitor, self._last_update_status = session.monitor, WAITING
        visible_panels = self._update_visibility()
        while session.updates:
            self._add_update(session.updates.popleft())
            self._update_time_s = now_s
        self.status, is_live = self._get_current_status(now_s)
        is_current = is_live or self.status.has_value
        summary_state = is_current, self.status.has_value, self.status.is_masked
        is_due = now_s - self._summary_time_s >= _SUMMARY_INTERVAL_S
        if is_due or summary_state != self._summary_state:
            self._summary_time_s, self._summary_state = now_s, summary_state
            diagnosis = session.history.compute_diagnosis() if is_current else None
            self.context.statistics = session.history.compute_statistics()
            self._show_masking_warning()
            for panel in visible_panels:
                panel.show_summary(diagnosis)
        for panel in visible_panels:
            panel.show_status(self.status, is_live=is_live)

    def show_failure(self) -> None:
        """Remove the current value from every panel that still works."""
        self.status = NO_INPUT
        for panel in self._all_panels:
            with suppress(Exception):  # the failure may be this panel's
                panel.show_status(NO_INPUT, is_live=False)
                panel.show_summary(None)

    def _show_masking_warning(self) -> None:
        """Say, above either view, if so much time is masked that the score does not stand."""
        statistics = self.context.statistics
        warning = format_masking_warning(statistics.masked_s, statistics.speech_s)
        self.masking_warning.set_text(warning[:1].upper() + warning[1:])
        self.masking_warning.setFixedHeight(44 if self.is_simple else 20)
        self.masking_warning.setVisible(bool(warning))

    def _invalidate_summary(self) -> None:
        self._summary_time_s = -inf

    def _apply_view(self) -> None:
        if (population := self.get_visible_population()) != self._session.options.population:
            self.get_panel(RateMapPanel).clear()
            apply_options(self, self._session, population=population)
        self.refresh()

    def _update_visibility(self) -> list[Panel]:
        """Show and hide the panels as needed, and return the visible ones."""
        visible_panels: list[Panel] = [self.simple_view]
        if not self.is_simple:
            panels = self.panels.values()
            visible_panels = [p for p in panels if p.key not in self.hidden_keys and p.has_content]
        if visible_panels != self._visible_panels:
            self._visible_panels = visible_panels
            self._invalidate_summary()
            visible = {*visible_panels, *(panel.parent() for panel in visible_panels)}
            # Hide first: showing both views at once, however briefly, would enlarge the window.
            for widget in sorted((*self._all_panels, *self._columns), key=visible.__contains__):
                widget.setVisible(widget in visible)
        return visible_panels

    def _add_update(self, update: Update) -> None:
        if update.is_lead_in:
            self._last_update_status = WAITING
            self._invalidate_summary()
            for panel in self._all_panels:
                panel.clear()
        for panel in self._all_panels:
            panel.add_update(update)
        if update.readings:
            self._last_update_status = get_status(update, self._session.source)
        if any(reading.onset for reading in update.readings):
            self._invalidate_summary()

    def _get_current_status(self, now_s: float) -> tuple[Status, bool]:
        """Return the status to display, and whether readings are arriving."""
        if status := get_transport_status(self._session, self._last_update_status):
            return status, False
        if now_s - self._update_time_s > STALE_TIMEOUT_S:
            return WAITING, False
        return self._last_update_status, self._last_update_status is not WAITING
