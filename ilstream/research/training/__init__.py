"""Mixtures, targets and fitting. Nothing here is imported at run time."""
