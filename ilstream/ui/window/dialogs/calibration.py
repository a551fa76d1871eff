"""The dialog that calibrates the current microphone."""

from collections import deque

import numpy as np
from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QProgressBar,
    QWidget,
)

from ilstream.acoustics import sound_level
from ilstream.audio.devices import calibration
from ilstream.audio.sources.source import Chunk
from ilstream.errors import IlstreamError
from ilstream.live.session import Session
from ilstream.text import dialogs as text
from ilstream.text.formatting import escape_unprintable
from ilstream.ui.window import theme, widgets

_TONE = "tone"
_METHODS = {"A": "Sound level meter, dB(A)", "C": "Sound level meter, dB(C)", _TONE: "Calibrator"}
_DEFAULT_METER_DB, _DEFAULT_TONE_DB = 70.0, 94.0
_POLL_INTERVAL_MS = 100


class CalibrationDialog(QDialog):
    """Records a sound of known level from the running microphone, before any added noise."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session, self._monitor, self._source = session, session.monitor, session.source
        self._method = "A"
        self._chunks: deque[Chunk] = deque()  # appended on the monitor's thread
        self._blocks: list[np.ndarray] = []
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._collect_frames)
        self.setWindowTitle(f"Calibrate {escape_unprintable(self._source.name)}")
        self.instructions = widgets.create_label(text.CALIBRATION_WITH_METER, theme.TEXT)
        self.message = widgets.create_label(text.format_calibration(self._get_level()), theme.TEXT)
        self.method_selector = widgets.ComboBox(
            text.CALIBRATION_METHOD, self._select_method, width_chars=24
        )
        self.method_selector.set_items(((v, k) for k, v in _METHODS.items()), self._method)
        self.level_input = QDoubleSpinBox()
        self.level_input.setRange(30, 140)
        self.level_input.setDecimals(1)
        self.level_input.setSuffix(" dB")
        self.level_input.setValue(_DEFAULT_METER_DB)
        self.progress_bar = QProgressBar()
        self.progress_bar.setTextVisible(False)
        self.progress_bar.setMaximum(
            round(sound_level.PARAMETERS.recording_s * self._source.sample_rate)
        )
        self.measure_button = widgets.create_button("Measure", text.MEASURE, "", self._start)
        self.forget_button = widgets.create_button(
            "Forget", text.FORGET, "", self._delete_calibration
        )
        self.finished.connect(self._stop)
        self._create_layout()

    def _create_layout(self) -> None:
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        for button in (self.measure_button, self.forget_button):
            buttons.addButton(button, QDialogButtonBox.ButtonRole.ActionRole)
        self.measure_button.setDefault(True)
        for label in (self.instructions, self.message):
            label.setWordWrap(True)
            label.setMinimumSize(460, 4 * label.fontMetrics().lineSpacing())
        layout = QFormLayout(self)
        layout.addRow(self.instructions)
        layout.addRow("Reference", self.method_selector)
        layout.addRow("Its level", self.level_input)
        for widget in (self.progress_bar, self.message, buttons):
            layout.addRow(widget)

    def _get_level(self) -> float | None:
        return self._session.options.full_scale_db_spl

    def _select_method(self, method: str) -> None:
        self._method, is_tone = method, method == _TONE
        self.instructions.setText(
            text.CALIBRATION_WITH_TONE if is_tone else text.CALIBRATION_WITH_METER
        )
        self.level_input.setValue(_DEFAULT_TONE_DB if is_tone else _DEFAULT_METER_DB)

    def _start(self) -> None:
        self._chunks.clear()
        self._blocks = []
        self._monitor.on_chunk = self._chunks.append
        self.measure_button.setEnabled(False)
        self.message.setText(text.CALIBRATION_RUNNING)
        self._timer.start(_POLL_INTERVAL_MS)

    def _stop(self) -> None:
        self._monitor.on_chunk = None
        self._timer.stop()
        self.measure_button.setEnabled(True)

    def _collect_frames(self) -> None:
        while self._chunks:
            chunk = self._chunks.popleft()
            if chunk.lost_frames:  # a splice would distort the spectrum
                self._blocks = []
            self._blocks.append(chunk.frames)
        frame_count, required_count = sum(map(len, self._blocks)), self.progress_bar.maximum()
        self.progress_bar.setValue(min(frame_count, required_count))
        try:
            if frame_count >= required_count:
                self._stop()
                self._calibrate(np.concatenate(self._blocks)[:required_count])
            elif isinstance(self._monitor.fault, IlstreamError):
                raise self._monitor.fault
        except IlstreamError as error:
            self._stop()
            self.message.setText(escape_unprintable(text.CALIBRATION_FAILED.format(error=error)))

    def _calibrate(self, frames: np.ndarray) -> None:
        if channel := self._session.options.channel:
            frames = frames[:, [channel - 1]]
        sample_rate, level_db = self._source.sample_rate, self.level_input.value()
        if self._method == _TONE:
            full_scale = sound_level.compute_full_scale_from_tone(frames, sample_rate, level_db)
        else:
            full_scale = sound_level.compute_full_scale_from_meter(
                frames, sample_rate, level_db, self._method
            )
        calibration.save_calibration(self._source.name, full_scale)
        self._apply_stored_calibration()

    def _delete_calibration(self) -> None:
        self._stop()
        calibration.delete_calibration(self._source.name)
        self._apply_stored_calibration()

    def _apply_stored_calibration(self) -> None:
        self._session.reload_calibration()
        self.message.setText(text.format_calibration(self._get_level()))
