"""The values that the onset threshold can take. The steps are finer near 1, as the scale is."""

import numpy as np

from ilstream.reports.scale import convert_il_to_height

_STEPS = tuple(n / 1000 for n in (*range(0, 950, 10), *range(950, 990, 5), *range(990, 1001)))


def find_nearest_step(height: float) -> float:
    """Return the threshold that is drawn nearest to a `height` from 0 to 1."""
    return _STEPS[np.abs(convert_il_to_height(_STEPS) - height).argmin()]


def find_next_step(threshold: float) -> float:
    """Return the next higher threshold, or `threshold` at the top."""
    return min((step for step in _STEPS if step > threshold), default=threshold)


def find_previous_step(threshold: float) -> float:
    """Return the next lower threshold, or `threshold` at the bottom."""
    return max((step for step in _STEPS if step < threshold), default=threshold)
