"""The bars and menus around the dashboard."""
