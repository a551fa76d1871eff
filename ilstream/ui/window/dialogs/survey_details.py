"""The dialog for a survey's title, client, site, notes and floor plan."""

from functools import partial
from typing import Any

from PyQt6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QPushButton, QWidget

from ilstream.text import survey as survey_text
from ilstream.ui.window import widgets
from ilstream.ui.window.dialogs import files

_FILE_FILTERS = {"plan": "Pictures (*.png *.jpg *.jpeg)", "positions": "Tables (*.csv *.txt)"}


class SurveyDetailsDialog(QDialog):
    """Edits `details` in place: keywords of `Comparison.write_report`, without the empty ones."""

    def __init__(self, parent: QWidget, details: dict[str, Any]) -> None:
        super().__init__(parent)
        self._details = details
        self.setWindowTitle(survey_text.DETAILS_TITLE)
        self.setMinimumWidth(520)
        form = QFormLayout(self)
        self.fields: dict[str, QLineEdit] = {}
        for key, label in survey_text.FIELD_LABELS.items():
            field = self.fields[key] = QLineEdit(details.get(key, ""))
            row = widgets.create_row(field)
            if key in _FILE_FILTERS:
                row.addWidget(button := QPushButton(survey_text.BROWSE_LABEL))
                button.setAutoDefault(False)
                button.clicked.connect(partial(self._ask_for_file, key))
            form.addRow(label, row)
        self.fields["positions"].setPlaceholderText(survey_text.POSITIONS_HINT)
        standard = QDialogButtonBox.StandardButton
        form.addRow(buttons := QDialogButtonBox(standard.Ok | standard.Cancel))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

    def _ask_for_file(self, key: str, _is_checked: bool = False) -> None:
        if path := files.ask_input_path(self, survey_text.FIELD_LABELS[key], _FILE_FILTERS[key]):
            self.fields[key].setText(path)

    def accept(self) -> None:
        """Store the fields and close."""
        texts = {key: field.text().strip() for key, field in self.fields.items()}
        self._details.clear()
        self._details.update({key: text for key, text in texts.items() if text})
        super().accept()
