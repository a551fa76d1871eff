"""The ratings of scores and of the STI. Each is derived from the digits that are shown."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np


class ScoreBand(NamedTuple):
    """The range of scores from `lowest` up to the next band."""

    lowest: float
    name: str
    meaning: str
    colour: str  # Okabe and Ito's palette for colour-blind viewers, and a red


GOOD_IL = 0.9
MASKED_RATING, MASKED_COLOUR = "masked", "#5b4b8a"
_MAX_MASKED_SHARE = 0.1  # of the speech time
SCORE_BANDS = (
    ScoreBand(GOOD_IL, "good", "nearly every word is understood", "#56b4e9"),
    ScoreBand(0.75, "fair", "some words are missed", "#f0e442"),
    ScoreBand(0.5, "poor", "many words are missed", "#e69f00"),
    ScoreBand(0.0, "bad", "most words are lost", "#f0284a"),
)
# IEC 60268-16's ratings, each from this STI upwards.
STI_RATINGS = {"excellent": 0.75, "good": 0.6, "fair": 0.45, "poor": 0.3, "bad": 0.0}


def round_as_shown(value: float, decimals: int = 2) -> float:
    """Return the number that formatting `value` shows. numpy's rounding can differ from it."""
    return float(f"{value:.{decimals}f}")


def get_score_band(il: float, decimals: int = 2) -> ScoreBand:
    """Return the band of a finite `il` that is shown to `decimals`."""
    shown_il = round_as_shown(il, decimals)
    return next((band for band in SCORE_BANDS if shown_il >= band.lowest), SCORE_BANDS[-1])


def is_good(il: float | np.ndarray) -> bool | np.ndarray:
    """Return whether each `il` is in the top band when shown to two decimals."""
    return il >= GOOD_IL - 0.005


def has_excess_masking(masked_s: float, speech_s: float) -> bool:
    """Return whether so much time is masked that the score cannot stand for the recording."""
    return masked_s > _MAX_MASKED_SHARE * speech_s


def get_rating(score: float, masked_s: float, speech_s: float) -> str:
    """Return the name of the score's band, or "masked" if the masked time is excessive."""
    return MASKED_RATING if has_excess_masking(masked_s, speech_s) else get_score_band(score).name


def get_sti_rating(sti: float) -> str:
    """Return the standard's rating of an `sti` that is shown to two decimals."""
    return next(rating for rating, lowest in STI_RATINGS.items() if round_as_shown(sti) >= lowest)
