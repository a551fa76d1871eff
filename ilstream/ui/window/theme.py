"""Colours, fonts and the style sheet.

The accent colours are from Okabe and Ito's palette for colour-blind viewers.
No information is carried by colour alone: each colour comes with a word, a shape or a position.
"""

from PyQt6.QtGui import QColor, QFont, QPalette
from PyQt6.QtWidgets import QApplication

BACKGROUND = QColor("#0d1117")
CARD = QColor("#161c24")
CONTROL = QColor("#232c37")
GRID = QColor("#2a3440")
FAINT = QColor("#5b6875")
MUTED = QColor("#98a6b5")
TEXT = QColor("#e9eef4")

GOOD = QColor("#56b4e9")
WARNING = QColor("#e69f00")
FAULT = QColor("#f0742a")
ADDED_NOISE = QColor("#cc79a7")
MASKED = QColor("#3c4652")

# Colour maps with monotonic lightness, so that they are also legible in greyscale.
SPECTROGRAM_COLOURS = ("#0d1117", "#12294a", "#1b5a86", "#3b97bd", "#95d3dc", "#f7fcf2")
RATE_MAP_COLOURS = ("#0d1117", "#2f1a55", "#772a72", "#c4495a", "#f29445", "#fdf3b6")

_STYLE_SHEET = f"""
QFrame#card {{ background: {CARD.name()}; border-radius: 10px; }}
QFrame#banner {{ background: #3a2415; border: 1px solid {FAULT.name()}; border-radius: 10px; }}
QFrame#banner[is_confirmation="true"] {{ background: #1c4059; border-color: {GOOD.name()}; }}
QPushButton {{
    background: {CONTROL.name()}; border: 1px solid transparent; border-radius: 6px;
    padding: 5px 12px;
}}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QPushButton:hover {{ background: #2f3b49; }}
QPushButton:focus {{ border-color: {MUTED.name()}; }}
QPushButton:checked {{ background: #1c4059; }}
QPushButton#noise:checked {{ background: {ADDED_NOISE.name()}; color: {BACKGROUND.name()}; }}
QPushButton:flat {{ background: none; color: {MUTED.name()}; padding: 0 4px; }}
QPushButton:flat:hover {{ color: {TEXT.name()}; }}
ComboBox {{
    background: {CONTROL.name()}; border: 1px solid transparent; border-radius: 6px;
    padding: 4px 4px 4px 10px; combobox-popup: 0;
}}
ComboBox:hover {{ background: #2f3b49; }}
ComboBox:focus {{ border-color: {MUTED.name()}; }}
ComboBox::drop-down {{ border: none; width: 22px; }}
ComboBox QAbstractItemView {{ background: {CONTROL.name()}; outline: none; padding: 4px; }}
ComboBox QAbstractItemView::item {{ padding: 4px; }}
ComboBox QAbstractItemView::item:selected {{ background: #1c4059; }}
QSlider::groove {{ background: {GRID.name()}; height: 4px; border-radius: 2px; }}
QSlider::sub-page {{ background: {GOOD.name()}; border-radius: 2px; }}
QSlider#noise::sub-page {{ background: {GRID.name()}; }}
QSlider::handle {{ background: {TEXT.name()}; width: 14px; margin: -5px 0; border-radius: 7px; }}
QSlider::handle:focus {{ background: {GOOD.name()}; }}
QTreeWidget {{ background: {CARD.name()}; border: none; outline: none; }}
QTreeWidget::item {{ padding: 2px 6px 2px 0; }}
QTreeWidget::item:hover, QTreeWidget::item:selected {{ background: {CONTROL.name()}; }}
QHeaderView::section {{
    background: {CARD.name()}; color: {MUTED.name()}; border: none; padding: 0 9px 2px 3px;
}}
QScrollBar:vertical {{ background: {CARD.name()}; border: none; width: 8px; }}
QScrollBar::handle:vertical {{ background: {FAINT.name()}; border-radius: 4px; min-height: 20px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ border: none; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QPushButton::menu-indicator {{ width: 0; }}
QMenu {{ background: {CONTROL.name()}; padding: 4px; }}
QMenu::item {{ padding: 5px 16px 5px 8px; }}
QMenu::item:selected {{ background: #1c4059; }}
QMenu::separator {{ background: {FAINT.name()}; height: 1px; margin: 4px; }}
QToolTip {{ background: {CONTROL.name()}; color: {TEXT.name()}; border: none; padding: 5px; }}
"""


def apply_theme(app: QApplication) -> None:
    """Set the same dark style on every platform."""
    if app.styleSheet() == _STYLE_SHEET:
        return
    app.setStyle("Fusion")
    palette = QPalette(CONTROL, BACKGROUND)
    role = QPalette.ColorRole
    for text_role in (role.WindowText, role.Text, role.ButtonText, role.HighlightedText):
        palette.setColor(text_role, TEXT)
        palette.setColor(QPalette.ColorGroup.Disabled, text_role, FAINT)
    palette.setColor(role.Base, CARD)
    palette.setColor(role.Highlight, QColor("#1c4059"))
    app.setPalette(palette)
    app.setFont(create_font(13))
    app.setStyleSheet(_STYLE_SHEET)


def create_font(size_px: float, *, bold: bool = False) -> QFont:
    """Return the system font at `size_px`."""
    font = QApplication.font()
    font.setPixelSize(max(1, round(size_px)))
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def apply_opacity(colour: QColor, opacity: float) -> QColor:
    """Return `colour` with an `opacity` from 0 to 1."""
    return QColor(colour.red(), colour.green(), colour.blue(), round(255 * opacity))


def blend_with_card(colour: QColor, opacity: float) -> QColor:
    """Return the opaque colour of `colour` at `opacity` over a panel's background."""
    pairs = zip(colour.getRgb()[:3], CARD.getRgb()[:3], strict=True)
    return QColor(*(round(opacity * front + (1 - opacity) * back) for front, back in pairs))
