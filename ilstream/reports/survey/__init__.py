"""Comparisons of sets of recordings."""
