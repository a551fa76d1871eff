"""The help dialog: what the number means, and the keys."""

from collections.abc import Sequence
from html import escape

from PyQt6.QtGui import QKeySequence
from PyQt6.QtWidgets import QDialog, QDialogButtonBox, QTextBrowser, QVBoxLayout, QWidget

from ilstream.text import window_help as text
from ilstream.text.ratings import SCORE_BANDS
from ilstream.ui.window import theme


class HelpDialog(QDialog):
    """Not modal, so that the meter remains visible and usable."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("ilstream help")
        self.browser = QTextBrowser()
        self.browser.setHtml(_render_help())
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(self.browser)
        layout.addWidget(buttons)
        self.resize(960, 580)


def _render_help() -> str:
    ratings = [
        (
            f'<b style="color: {band.colour}">{band.name.capitalize()}</b>',
            f"from {band.lowest:.0%}" if band.lowest else f"under {SCORE_BANDS[-2].lowest:.0%}",
            band.meaning,
        )
        for band in SCORE_BANDS
    ]
    keys = [(f"<b>{_format_keys(keys)}</b>", escape(action)) for keys, action in text.KEYS.items()]
    left = f"<h3>{text.MEANING_HEADING}</h3><p>{text.MEANING}</p>{_render_table(ratings)}"
    left += "".join(f"<p><b>{term}.</b> {escape(body)}</p>" for term, body in text.TERMS.items())
    right = f"<h3>Keys</h3>{_render_table(keys)}"
    return (
        f'<table cellpadding="10" style="color: {theme.TEXT.name()}">'
        f'<tr><td width="54%">{left}</td><td>{right}</td></tr></table>'
    )


def _render_table(rows: Sequence[tuple[str, ...]]) -> str:
    cell = '<td style="padding: 2px 14px 2px 0">{}</td>'.format
    return f"<table>{''.join(f'<tr>{"".join(map(cell, row))}</tr>' for row in rows)}</table>"


def _format_keys(keys: tuple[str, ...]) -> str:
    """Return `keys` as the platform names them, such as with the command symbol on macOS."""
    native = QKeySequence.SequenceFormat.NativeText
    return escape(", ".join(QKeySequence(key).toString(native) for key in keys))
