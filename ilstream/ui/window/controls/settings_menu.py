"""The menu of settings that need a dialog: the pass marks, a survey's details, the calibration."""

from PyQt6.QtWidgets import QInputDialog

from ilstream.audio.sources.microphone import Microphone
from ilstream.errors import InputError
from ilstream.reports.survey.marks import DEFAULT_STI_MARK
from ilstream.text import dialogs, tooltips
from ilstream.text import stipa as stipa_text
from ilstream.text import survey as survey_text
from ilstream.text.ratings import GOOD_IL
from ilstream.ui.window import widgets
from ilstream.ui.window.dialogs.calibration import CalibrationDialog
from ilstream.ui.window.dialogs.survey_details import SurveyDetailsDialog
from ilstream.ui.window.panels import PanelContext


class SettingsMenu(widgets.MenuButton):
    """Each item opens a modal dialog, while the meter keeps running."""

    def __init__(self, context: PanelContext) -> None:
        super().__init__("Settings", tooltips.SETTINGS)
        self._context = context
        self.pass_mark_action = self.add_item("Pass mark…", self._ask_pass_mark)
        self.sti_mark_action = self.add_item(f"{stipa_text.STI_MARK_LABEL}…", self._ask_sti_mark)
        self.details_action = self.add_item(f"{survey_text.DETAILS_TITLE}…", self._open_details)
        self.calibrate_action = self.add_item("Calibrate the microphone…", self._open_calibration)

    def _ask_pass_mark(self, _is_checked: bool) -> None:
        current_percent = round(100 * (self._context.pass_mark or GOOD_IL))
        percent, is_accepted = QInputDialog.getInt(
            self.window(), "Pass mark", dialogs.PASS_MARK_PROMPT, current_percent, 0, 100
        )
        if is_accepted:
            self._context.pass_mark = percent / 100 or None
            self._context.summary_invalidated.emit()

    def _ask_sti_mark(self, _is_checked: bool) -> None:
        texts = stipa_text.STI_MARK_LABEL, stipa_text.STI_MARK_PROMPT
        current = self._context.sti_mark or DEFAULT_STI_MARK
        mark, is_accepted = QInputDialog.getDouble(
            self.window(), *texts, current, 0, 1, 2, step=0.01
        )
        if is_accepted:
            self._context.sti_mark = mark or None
            self._context.summary_invalidated.emit()

    def _open_details(self, _is_checked: bool) -> None:
        dialog = SurveyDetailsDialog(self, self._context.survey_details)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _open_calibration(self, _is_checked: bool) -> None:
        session = self._context.session
        if not isinstance(session.source, Microphone):
            raise InputError(dialogs.CALIBRATION_NEEDS_MICROPHONE)
        dialog = CalibrationDialog(self, session)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()
