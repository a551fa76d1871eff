"""Formats the room's estimates and the listener, identically in every view."""

from typing import TYPE_CHECKING

from ilstream.pipeline.causes import DISTORTION, DROPOUTS
from ilstream.text.formatting import escape_unprintable
from ilstream.text.ratings import get_sti_rating

if TYPE_CHECKING:
    from ilstream.results.diagnosis import Diagnosis

_MIN_RT60_S = 0.2  # shorter decays cannot be distinguished from those of the voice itself
_MAX_SNR_DB = 30.0
_LISTENER_DESCRIPTIONS = {
    "normal": "normal hearing",
    "child": "a child of 6 or 7",
    "non-native": "a non-native adult",
    "N1": "N1, a very mild loss",
    "N2": "N2, a mild loss",
    "N3": "N3, a moderate loss",
    "N4": "N4, a moderate to severe loss",
    "N5": "N5, a severe loss",
    "N6": "N6, a more severe loss",
    "N7": "N7, a profound loss",
    "S1": "S1, a very mild, steep loss",
    "S2": "S2, a mild, steep loss",
    "S3": "S3, a moderate to severe, steep loss",
}


def format_listener(name: str) -> str:
    """Return a listener's name, with a description if it is a code."""
    return _LISTENER_DESCRIPTIONS.get(name) or escape_unprintable(name)


def format_margin(margin_db: float) -> str:
    """Describe the margin as an equivalent SNR. It equals a noise headroom only in noise."""
    return f"{margin_db:+z.1f} dB of equivalent SNR; at 0 dB, half the words are lost"


def format_sti(diagnosis: Diagnosis) -> str:
    """Return the STI with its uncertainty or range and its rating, or why there is none."""
    if diagnosis.sti is None:
        return f"withheld: {diagnosis.sti_reason}"
    figure, rating = (
        f"{diagnosis.sti:.2f} +/- {diagnosis.sti_uncertainty:.2f}",
        diagnosis.sti_rating,
    )
    if sti_range := diagnosis.sti_range:
        figure = "varies from {:.2f} to {:.2f}".format(*sti_range)
        rating = " to ".join(dict.fromkeys(map(get_sti_rating, sti_range)))
    scale = "on the STI's scale"
    if diagnosis.cause in (DROPOUTS, DISTORTION):
        scale += f", which leaves out {diagnosis.cause}"
    return f"{figure}, {rating} {scale}; an estimate that certifies nothing"


def format_rt60(rt60_s: float, range_s: tuple[float, float] | None = None) -> str:
    """Format a reverberation time, or its range if it has one."""
    if range_s:
        return "varies from {} to {}".format(
            *(format_rt60(s).removeprefix("about ") for s in range_s)
        )
    return f"under {_MIN_RT60_S} s" if rt60_s < _MIN_RT60_S else f"about {rt60_s:.1f} s"


def format_snr(snr_db: float, range_db: tuple[float, float] | None = None) -> str:
    """Format a signal-to-noise ratio, or its range if it has one."""
    if range_db:
        return "varies from {} to {}".format(
            *(format_snr(db).removeprefix("about ") for db in range_db)
        )
    return f"over {_MAX_SNR_DB:g} dB" if snr_db > _MAX_SNR_DB else f"about {snr_db:+z.0f} dB"
