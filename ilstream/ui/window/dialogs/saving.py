"""Saves the run or the survey on request, and offers to save them on quitting."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtWidgets import QMessageBox, QWidget

from ilstream.audio.sources.demo import Demo
from ilstream.live.history import History
from ilstream.reports.csv_log import write_log
from ilstream.reports.records import WRITERS
from ilstream.results.result import Result
from ilstream.text import dialogs as text
from ilstream.ui.window.dialogs import files
from ilstream.ui.window.panels import PanelContext

_MIN_UNSAVED_DURATION_S = 60.0  # a shorter run is discarded without a prompt
# The description and the writer for each suffix.
_FORMATS = {
    "html": ("Report", WRITERS["report"]),
    "csv": ("Table of readings", write_log),
    "png": ("Picture", WRITERS["plot"]),
    "svg": ("Vector picture", WRITERS["plot"]),
    "txt": ("Audacity labels", WRITERS["labels"]),
}
_Button = QMessageBox.StandardButton


class SaveController:
    """Each `save_` method returns False if the user cancels, and raises if the write fails."""

    def __init__(
        self, window: QWidget, context: PanelContext, on_saved: Callable[[str], object]
    ) -> None:
        self._on_saved = on_saved  # receives a confirmation for the user
        self._window, self._context, self._session = window, context, context.session
        self._saved_elapsed_s: dict[History, float] = {}
        self._saved_positions: dict[str, Result] = {}

    def save_run(self, history: History | None = None) -> bool:
        """Write `history`, by default the current one, in the format of the chosen suffix."""
        history = history or self._session.history
        formats = {suffix: description for suffix, (description, _) in _FORMATS.items()}
        if path := self._ask_path("Save this run", "ilstream report", formats):
            _, write = _FORMATS.get(Path(path).suffix[1:].lower(), _FORMATS["html"])
            write(history.create_result(), path, overwrite=True)
            self._saved_elapsed_s[history] = history.monitor.elapsed_s
            self._on_saved(text.SAVED.format(path=path))
        return bool(path)

    def save_survey(self) -> bool:
        """Write the page of the stored positions."""
        results = self._session.positions.results
        if path := self._ask_path("Save the survey", "ilstream survey", {"html": "Page"}):
            survey = self._context.create_survey()
            survey.write_report(path, overwrite=True, **self._context.survey_details)
            self._saved_positions = results
            self._on_saved(text.SAVED.format(path=path))
        return bool(path)

    def confirm_quit(self) -> bool:
        """Offer to save everything that is unsaved. Return False if the user cancels."""
        session, results = self._session, self._session.positions.results
        prompts: list[tuple[str, Callable[[], bool]]] = []
        if results and results != self._saved_positions:
            prompts.append((text.UNSAVED_SURVEY, self.save_survey))
        for history in dict.fromkeys((session.history, session.main_history)):
            if self._is_unsaved(history):
                question = text.UNSAVED_RUN.format(minutes=history.monitor.elapsed_s / 60)
                prompts.append((question, partial(self.save_run, history)))
        return all(self._ask_to_save(question, save) for question, save in prompts)

    def _ask_path(self, title: str, stem: str, formats: dict[str, str]) -> str:
        if path := files.ask_output_path(self._window, title, stem, formats):
            self._session.check_output(path)
        return path

    def _is_unsaved(self, history: History) -> bool:
        session = self._session
        has_record = history is session.main_history and (
            session.has_final_records or session.writers.open_paths
        )
        if has_record or isinstance(history.monitor.source, Demo):
            return False
        unsaved_s = history.monitor.elapsed_s - self._saved_elapsed_s.get(history, 0.0)
        return unsaved_s > _MIN_UNSAVED_DURATION_S

    def _ask_to_save(self, question: str, save: Callable[[], bool]) -> bool:
        buttons = _Button.Save | _Button.Discard | _Button.Cancel
        answer = QMessageBox.question(self._window, "Quit", question, buttons, _Button.Save)
        return answer == _Button.Discard or (answer == _Button.Save and save())
