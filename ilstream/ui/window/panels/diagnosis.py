"""The cause of lost words and the advice, beside the room estimates."""

from PyQt6.QtCore import QRect, QRectF, Qt
from PyQt6.QtGui import QPainter
from PyQt6.QtWidgets import QSizePolicy, QStackedWidget, QVBoxLayout

from ilstream.live.monitor import Update
from ilstream.results.diagnosis import Diagnosis
from ilstream.text import tooltips
from ilstream.text.diagnosis import format_rt60, format_snr
from ilstream.text.formatting import format_band_label
from ilstream.text.live import STI_WITHHELD, format_cause_and_advice
from ilstream.ui.status import normalize_snr
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext
from ilstream.ui.window.widgets import draw_text

_HEIGHT_PX = 80
_STI_WIDTH_PX, _RT60_WIDTH_PX, _BAR_WIDTH_PX, _BAR_HEIGHT_PX = 128, 104, 27, 42
_BARS_LEFT_PX = _STI_WIDTH_PX + _RT60_WIDTH_PX
_BARS_WIDTH_PX = 7 * _BAR_WIDTH_PX


class RoomEstimates(widgets.OpaqueWidget):
    """The STI, the reverberation time and the SNR of each octave."""

    def __init__(self) -> None:
        super().__init__()
        self.sti_text = self.sti_detail = self.rt60_text = self.snr_text = ""
        self.bars: list[tuple[str, int]] = []  # each octave's label and height in pixels
        self.setFixedSize(_BARS_LEFT_PX + _BARS_WIDTH_PX, _HEIGHT_PX)
        widgets.set_tooltip(self, tooltips.ROOM_ESTIMATES)

    def set_diagnosis(self, diagnosis: Diagnosis) -> None:
        """Show a diagnosis whose `sti` is not None."""
        self.sti_text = f"{diagnosis.sti:.2f}"
        self.sti_detail = f"\N{PLUS-MINUS SIGN}{diagnosis.sti_uncertainty:.2f}, "
        self.sti_detail += str(diagnosis.sti_rating)
        self.rt60_text = "" if diagnosis.rt60_s is None else format_rt60(diagnosis.rt60_s)
        self.snr_text = "" if diagnosis.snr_db is None else format_snr(diagnosis.snr_db)
        self.bars = [
            (format_band_label(hz), round(_BAR_HEIGHT_PX * normalize_snr(db)))
            for hz, db in zip(diagnosis.band_hz, diagnosis.band_snr_db or (), strict=False)
        ]
        self.setAccessibleName(
            f"STI {self.sti_text} {self.sti_detail}, reverberation {self.rt60_text}"
        )
        self.update()

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        rt60 = self.rt60_text.removeprefix("about ").replace("under ", "<") or widgets.NO_VALUE
        for left, name, value, detail in (
            (0, "STI, estimated", self.sti_text, self.sti_detail),
            (_STI_WIDTH_PX, "Reverb time", rt60, "estimated" if self.rt60_text else "not clear"),
        ):
            draw_text(painter, QRectF(left, 2, _STI_WIDTH_PX, 16), name, 12)
            value_rect = QRectF(left, 22, _STI_WIDTH_PX, 32)
            draw_text(painter, value_rect, value, 24, theme.TEXT, bold=True)
            draw_text(painter, QRectF(left, 57, _STI_WIDTH_PX, 16), detail, 12)
        snr_rect = QRectF(_BARS_LEFT_PX + 3, 2, _BARS_WIDTH_PX, 16)
        draw_text(painter, snr_rect, f"SNR {self.snr_text}", 12)
        painter.setFont(theme.create_font(10))
        for index, (label, bar_px) in enumerate(self.bars):
            x = _BARS_LEFT_PX + index * _BAR_WIDTH_PX
            for height_px, colour in ((_BAR_HEIGHT_PX, theme.GRID), (max(1, bar_px), theme.GOOD)):
                painter.fillRect(x + 3, 64 - height_px, _BAR_WIDTH_PX - 6, height_px, colour)
            painter.drawText(QRect(x, 66, _BAR_WIDTH_PX, 14), Qt.AlignmentFlag.AlignHCenter, label)


class DiagnosisPanel(Panel):
    """If the room estimates are withheld, the reason replaces them."""

    key, title = "cause", "Cause and room"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.cause = widgets.Paragraph(18, theme.TEXT, bold=True)
        self.cause.setFixedHeight(26)
        self.advice = widgets.Paragraph(13, theme.TEXT)
        self.room = RoomEstimates()
        self.reason = widgets.Paragraph(12, theme.MUTED, Qt.AlignmentFlag.AlignVCenter)
        self._stack = QStackedWidget()
        self._stack.setFixedSize(self.room.size())
        self._stack.addWidget(self.room)
        self._stack.addWidget(self.reason)
        text_column = widgets.add_items(QVBoxLayout(), self.cause, self.advice)
        text_column.setSpacing(2)
        row = widgets.create_row(text_column, self._stack)
        row.setSpacing(20)
        row.setStretch(0, 1)
        self.column.addLayout(row)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._is_test_signal = False
        self.show_summary(None)

    @property
    def has_content(self) -> bool:
        return not self._is_test_signal

    def clear(self) -> None:
        self._is_test_signal = False

    def add_update(self, update: Update) -> None:
        if update.readings:
            self._is_test_signal = update.readings[-1].stipa is not None

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        cause, advice = format_cause_and_advice(diagnosis)
        self.cause.set_text(cause)
        self.advice.set_text(advice)
        if diagnosis and diagnosis.sti is not None:
            self.room.set_diagnosis(diagnosis)
            self._stack.setCurrentWidget(self.room)
        else:
            self._stack.setCurrentWidget(self.reason)
            self.reason.set_text(
                STI_WITHHELD.format(reason=diagnosis.sti_reason) if diagnosis else ""
            )
