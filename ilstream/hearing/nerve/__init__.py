"""Ainsworth and Meyer's model of the auditory nerve and cochlear nucleus, as a stream.

The signal runs gammatone -> hair_cells -> fibres -> choppers, and `background` attenuates the
input of the adapted hair cells. `stream` connects the stages.
"""

from ilstream.audio.devices.calibration import DEFAULT_FULL_SCALE_DB_SPL
from ilstream.hearing.nerve.gammatone import CENTRES_HZ, FRAME_S
from ilstream.hearing.nerve.stream import COLOUR_RANGES, POPULATIONS, TITLES, NerveStream, RatePair

__all__ = [
    "CENTRES_HZ",
    "COLOUR_RANGES",
    "DEFAULT_FULL_SCALE_DB_SPL",
    "FRAME_S",
    "POPULATIONS",
    "TITLES",
    "NerveStream",
    "RatePair",
]
