"""A message across the top of the window."""

from collections.abc import Callable

from PyQt6.QtWidgets import QFrame

from ilstream.text import tooltips
from ilstream.text.formatting import escape_unprintable
from ilstream.ui.window import theme, widgets


class Banner(QFrame):
    """Shows either a fault, with a Reconnect button, or a message, with a Dismiss button."""

    def __init__(self, on_reconnect: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.label = widgets.create_label(colour=theme.TEXT)
        self.label.setWordWrap(True)
        self.reconnect_button = widgets.create_button(
            "Reconnect", tooltips.RECONNECT, "F5", on_reconnect
        )
        self.dismiss_button = widgets.create_button("Dismiss", tooltips.DISMISS, "Esc", self.hide)
        buttons = self.reconnect_button, self.dismiss_button
        layout = widgets.create_row(self.label, *buttons, parent=self)
        layout.setContentsMargins(12, 4, 6, 4)
        layout.setStretch(0, 1)
        self.hide()

    def show_message(
        self, message: str, *, is_fault: bool = False, is_confirmation: bool = False
    ) -> None:
        """Show `message`, replacing any other. A confirmation is not styled as a warning."""
        self.setProperty("is_confirmation", is_confirmation)
        if style := self.style():
            style.polish(self)
        self.label.setText(escape_unprintable(message))
        self.reconnect_button.setVisible(is_fault)
        self.dismiss_button.setVisible(not is_fault)
        self.show()
