"""Summaries of readings: the result, its diagnosis and its statistics."""
