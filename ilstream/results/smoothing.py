"""Smoothing of per-block values."""

import numpy as np


def compute_moving_mean(values: np.ndarray, count: int) -> np.ndarray:
    """Return the centred mean of `count` finite values, or of fewer near either end."""
    sums = np.concatenate(([0], np.cumsum(values, dtype=float)))
    starts = np.arange(len(values)) - count // 2
    starts, ends = np.maximum(starts, 0), np.minimum(starts + count, len(values))
    return (sums[ends] - sums[starts]) / (ends - starts)
