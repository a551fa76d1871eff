"""Stretches of loud sound with no detectable talker."""

from typing import NamedTuple

import numpy as np

from ilstream.pipeline.readings import HOP_S

_MAX_GAP_S = 1.0  # a shorter gap does not end a stretch


class MaskedStretch(NamedTuple):
    """One that `cuts_off` a talker in mid-speech probably hides speech."""

    start_s: float
    end_s: float
    cuts_off: bool


def find_masked_stretches(time_s: np.ndarray, cuts_off: np.ndarray) -> list[MaskedStretch]:
    """Group the masked readings at `time_s` into runs of equal `cuts_off`."""
    breaks = 1 + np.flatnonzero((np.diff(time_s) > _MAX_GAP_S) | np.diff(cuts_off))
    runs = np.split(np.arange(len(time_s)), breaks) if len(time_s) else []
    return [
        MaskedStretch(float(time_s[run[0]] - HOP_S), float(time_s[run[-1]]), bool(cuts_off[run[0]]))
        for run in runs
    ]
