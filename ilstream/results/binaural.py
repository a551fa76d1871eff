"""What two ears gain over the better one, and what each ear gets alone."""

from typing import NamedTuple

import numpy as np

from ilstream.listeners.listener import EAR_NAMES
from ilstream.pipeline.readings import BlockColumns
from ilstream.results.totals import PARAMETERS


class BinauralSummary(NamedTuple):
    """The means over some readings that were scored with `binaural`."""

    gain_db: float
    ear_scores: dict[str, float | None]  # by "left" and "right"; None where no talker is detected


def summarize_binaural(columns: BlockColumns, selection: np.ndarray) -> BinauralSummary | None:
    """Return the summary of the readings in `selection`; None if none of them is binaural."""
    gains_db = columns["binaural_gain_db"][selection]
    is_binaural = np.isfinite(gains_db)
    if not is_binaural.any():
        return None
    ear_scores: dict[str, float | None] = {}
    for name, il in zip(EAR_NAMES, columns["channel_il"][selection][is_binaural].T, strict=False):
        has_talker = np.isfinite(il).sum() >= PARAMETERS.min_short_clip_spoken_count
        ear_scores[name] = float(np.nanmean(il, dtype=float)) if has_talker else None
    return BinauralSummary(float(gains_db[is_binaural].mean(dtype=float)), ear_scores)
