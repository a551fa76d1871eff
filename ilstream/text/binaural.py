"""Sentences and labels on listening with two ears."""

from typing import TYPE_CHECKING

from ilstream.listeners.listener import EAR_NAMES

if TYPE_CHECKING:
    from ilstream.results.binaural import BinauralSummary

TWO_EARS = "Two ears"
GAIN_LABEL = "Gain over the better ear"
TOOLTIP = (
    "What each ear gets alone, and the margin that using both adds. "
    "Channel 1 is the left ear, and channel 2 the right."
)


def format_ear(channel: int) -> str:
    """Return the ear of a binaural input's `channel`, from 1."""
    return f"{EAR_NAMES[channel - 1]} ear"


def format_gain(gain_db: float) -> str:
    """Return the binaural gain with its sign and unit."""
    return f"{gain_db:+z.1f} dB"


def format_binaural_summary(summary: BinauralSummary) -> str:
    """Return the gain and each ear's own score."""
    ears = ", ".join(
        f"{name} {'no talker detected' if score is None else f'{score:.2f}'}"
        for name, score in summary.ear_scores.items()
    )
    return f"{format_gain(summary.gain_db)} over the better ear; alone: {ears}"


def format_assumed_ear_note(better_ear: str, channel_count: int) -> str:
    """Return which of a listener's unequal ears was scored without `binaural`."""
    ear = "the better ear at each frequency"
    if better_ear in EAR_NAMES:
        ear = f"the {better_ear} ear, the better one,"
    if channel_count != 2:
        return f"the listener's ears differ: {ear} was assumed"
    return (
        f"the listener's ears differ: {ear} was assumed for both channels; "
        "if they are the left and the right ear, use --binaural"
    )
