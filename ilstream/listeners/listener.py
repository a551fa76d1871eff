"""A listener, described by how they differ from a young native adult with normal hearing."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan

from ilstream.acoustics import sii
from ilstream.hearing.audiogram import Audiogram, interpolate_loss_db

EAR_NAMES = ("left", "right")  # in the order of a binaural recording's channels


@dataclass(frozen=True)
class Listener:
    """Someone to estimate intelligibility for. `get_listener` creates one.

    Attributes:
        name: as shown in reports.
        audiogram: the better ear's threshold at each frequency, from Hz to dB HL; empty for
            normal hearing.
        shift_db: the additional SNR that they need, for reasons other than hearing loss.
        steepness: the slope of their score against SNR, relative to the normal slope.
        ear_audiograms: those of the left and the right ear if they differ, else None.

    Example:
        >>> from ilstream.listeners import get_listener
        >>> get_listener("non-native").shift_db
        4.0
    """

    name: str
    audiogram: Audiogram = field(default_factory=dict, hash=False)
    shift_db: float = 0.0
    steepness: float = 1.0
    ear_audiograms: tuple[Audiogram, Audiogram] | None = field(default=None, hash=False)

    @cached_property
    def loss_db(self) -> list[float]:
        """The loss in dB HL in each of the SII's bands; NaN without an audiogram."""
        if not self.audiogram:
            return [nan] * len(sii.BAND_HZ)
        return interpolate_loss_db(self.audiogram, sii.BAND_HZ).tolist()

    @property
    def better_ear(self) -> str | None:
        """Its name, or "mixed" if that depends on the frequency; None for equal ears."""
        if self.ear_audiograms is None:
            return None
        is_better = [self.select_ear(index).loss_db == self.loss_db for index in (0, 1)]
        return EAR_NAMES[is_better.index(True)] if is_better.count(True) == 1 else "mixed"

    def select_ear(self, ear_index: int) -> Listener:
        """Return this listener with only the left ear (0) or only the right ear (1)."""
        if self.ear_audiograms is None:
            return self
        return replace(self, audiogram=self.ear_audiograms[ear_index], ear_audiograms=None)
