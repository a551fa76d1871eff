"""Recordings: finding, scoring, ranking and comparing them, and their rate maps."""
