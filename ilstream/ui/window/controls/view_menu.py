"""The menu that selects the view and the panels."""

from functools import partial

from ilstream.text import tooltips
from ilstream.ui.window import widgets
from ilstream.ui.window.dashboard import Dashboard


class ViewMenu(widgets.MenuButton):
    """A checkable item for the simple view, and one for each panel."""

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__("View", tooltips.VIEW)
        self._dashboard = dashboard
        self._displayed_state: object = None
        self.simple_action = self.add_item("Simple view", dashboard.set_simple, "V", checkable=True)
        self.popup.addSeparator()
        self.panel_actions = {
            key: self.add_item(
                panel.title, partial(dashboard.set_panel_visible, key), panel.shortcut, True
            )
            for key, panel in dashboard.panels.items()
        }

    def refresh(self) -> None:
        """Update the items from the dashboard."""
        is_simple, hidden_keys = self._dashboard.is_simple, self._dashboard.hidden_keys
        if (is_simple, hidden_keys) != self._displayed_state:
            self._displayed_state = is_simple, set(hidden_keys)
            self.simple_action.setChecked(is_simple)
            for key, action in self.panel_actions.items():
                action.setChecked(key not in hidden_keys)
                action.setEnabled(not is_simple)
