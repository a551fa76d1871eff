"""The interface between the dashboard and its panels."""

from typing import Any, ClassVar

from PyQt6.QtCore import QObject, pyqtSignal
from PyQt6.QtWidgets import QFrame, QVBoxLayout

from ilstream.live.monitor import Update
from ilstream.live.session import Session
from ilstream.reports.survey.comparison import Comparison
from ilstream.reports.survey.marks import DEFAULT_STI_MARK
from ilstream.results.diagnosis import Diagnosis
from ilstream.results.totals import Statistics
from ilstream.ui.status import Status, format_time


class PanelContext(QObject):
    """The state and the signals that panels share."""

    time_selected = pyqtSignal(float)  # a time to select in the whole run
    summary_invalidated = pyqtSignal()  # requests `show_summary` at the next refresh
    survey_save_requested = pyqtSignal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.pass_mark: float | None = None  # None until the user sets one
        self.sti_mark: float | None = None  # likewise
        self.survey_details: dict[str, Any] = {}  # keywords of `Comparison.write_report`
        self.statistics: Statistics  # since the last reset; set before each `show_summary`
        self._event_times: dict[float, str] = {}

    def create_survey(self) -> Comparison:
        """Return the stored positions against the user's marks, or else the default ones."""
        results, sti_mark = self.session.positions.results, self.sti_mark
        if self.pass_mark and any(result.stipa for result in results.values()):
            sti_mark = sti_mark or DEFAULT_STI_MARK  # a test signal has no score to pass with
        return Comparison({"Survey": results}, self.pass_mark, sti_mark)

    def format_event_time(self, time_s: float) -> str:
        """Return the time of an event, identically for every panel.

        The text is cached because the mapping to clock time is re-estimated on each update.
        """
        if time_s not in self._event_times:
            self._event_times[time_s] = format_time(self.session.history, time_s, 1)
        return self._event_times[time_s]

    def clear_event_times(self) -> None:
        """Drop the cached times, for a new source."""
        self._event_times.clear()


class Panel(QFrame):
    """A card on the dashboard. Subclasses fill `column`, and override the hooks that they need.

    The session has not started during `__init__`. All hooks run on the main thread.
    """

    key: ClassVar[str]  # its name in the stored settings
    title: ClassVar[str]  # its name in the View menu
    shortcut: ClassVar[str] = ""  # the key that shows or hides it
    stretch: ClassVar[int] = 0  # its share of the column's spare height

    def __init__(self, context: PanelContext) -> None:
        super().__init__()
        self.context, self.session = context, context.session
        self.setObjectName("card")
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(12, 8, 12, 8)
        self.column.setSpacing(4)

    @property
    def has_content(self) -> bool:
        """Whether there is anything to show. The panel is hidden while this is False."""
        return True

    def reset(self) -> None:
        """Discard all state, because another source has been opened."""
        self.clear()

    def clear(self) -> None:
        """Discard the recent readings, because the next update does not follow from them."""

    def add_update(self, update: Update) -> None:
        """Take in one update, normally every 100 ms. Also called while the panel is hidden."""

    def show_status(self, status: Status, *, is_live: bool) -> None:
        """Show the current status. Called on every refresh while the panel is visible."""

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        """Show slowly changing values. Called once a second while the panel is visible.

        `diagnosis` covers the last few seconds, and is None while nothing is being measured.
        """
