"""File dialogs."""

from datetime import datetime

from PyQt6.QtWidgets import QFileDialog, QWidget

from ilstream.audio.files import RECORDING_SUFFIXES

AUDIO_FILTER = f"Audio and video (*{' *'.join(sorted(RECORDING_SUFFIXES))} *.ts);;All files (*)"
AUDIOGRAM_FILTER = "Audiograms (*.csv *.tsv *.txt);;All files (*)"
MODEL_FILTER = "Models (*.npz)"


def ask_input_path(parent: QWidget, title: str, name_filter: str) -> str:
    """Return the path of a file to read, or "" if the user cancels."""
    return QFileDialog.getOpenFileName(parent, title, filter=name_filter)[0]


def ask_output_path(parent: QWidget, title: str, stem: str, formats: dict[str, str]) -> str:
    """Return the path of a file to write, or "" if the user cancels.

    `formats` maps each suffix to its description. The suggested name is `stem` and the time.
    """
    suffixes = {f"{description} (*.{suffix})": suffix for suffix, description in formats.items()}
    dialog = QFileDialog(parent, title, filter=";;".join(suffixes))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)  # which confirms an overwrite
    dialog.setDefaultSuffix(next(iter(formats)))
    dialog.filterSelected.connect(lambda selected: dialog.setDefaultSuffix(suffixes[selected]))
    dialog.selectFile(f"{stem} {datetime.now():%Y-%m-%d %H%M}")
    paths = dialog.selectedFiles() if dialog.exec() else []
    dialog.deleteLater()
    return next(iter(paths), "")
