"""A run in real time: its thread, its history and its writers."""
