"""Measurements of a model's accuracy: the scorecard, and the comparisons with the paper."""
