"""General widgets that give every panel the same appearance."""

from ilstream.ui.window.widgets.inputs import (
    ComboBox,
    MenuButton,
    Slider,
    add_shortcut,
    create_button,
    create_table,
    set_tooltip,
)
from ilstream.ui.window.widgets.labels import (
    NO_VALUE,
    Paragraph,
    ValueLabel,
    create_label,
    create_title,
    draw_text,
    typeset_minus,
)
from ilstream.ui.window.widgets.layout import STRETCH, OpaqueWidget, add_items, create_row
from ilstream.ui.window.widgets.progress_bar import ProgressBar

__all__ = [
    "NO_VALUE",
    "STRETCH",
    "ComboBox",
    "MenuButton",
    "OpaqueWidget",
    "Paragraph",
    "ProgressBar",
    "Slider",
    "ValueLabel",
    "add_items",
    "add_shortcut",
    "create_button",
    "create_label",
    "create_row",
    "create_table",
    "create_title",
    "draw_text",
    "set_tooltip",
    "typeset_minus",
]
