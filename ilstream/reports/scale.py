"""The display scale of `il` in the window, plots and pages.

It is the arcsine scale of speech audiometry. A linear scale would compress the range from 0.9 to 1,
where most rooms score.
"""

import numpy as np
from numpy.typing import ArrayLike

from ilstream.text.ratings import SCORE_BANDS, ScoreBand

TICKS = sorted({0.25, 1, *(band.lowest for band in SCORE_BANDS)})


def convert_il_to_height(il: ArrayLike) -> np.ndarray:
    """Map `il` to a height from 0 to 1."""
    return np.arcsin(np.sqrt(np.clip(il, 0, 1))) / (np.pi / 2)


def convert_height_to_il(height: ArrayLike) -> np.ndarray:
    """Invert `convert_il_to_height`."""
    return np.sin(np.clip(height, 0, 1) * (np.pi / 2)) ** 2


def get_band_spans() -> list[tuple[ScoreBand, float, float]]:
    """Return each band with its upper limit and the `il` at its displayed midpoint."""
    tops = zip(SCORE_BANDS, (1, *(band.lowest for band in SCORE_BANDS)), strict=False)
    return [
        (band, top, float(convert_height_to_il(convert_il_to_height([band.lowest, top]).mean())))
        for band, top in tops
    ]
