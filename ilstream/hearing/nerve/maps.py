"""The rate maps of a whole recording."""

from __future__ import annotations  # so that `inspect.signature` needs no pandas or matplotlib

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ilstream.errors import InputError
from ilstream.hearing.nerve import CENTRES_HZ, COLOUR_RANGES, FRAME_S, TITLES, RatePair
from ilstream.notebook import draw_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A longer map is averaged down to about this many columns for drawing, which also reduces noise.
PLOT_COLUMN_COUNT = 500


def _create_population_property(name: str) -> Any:
    def get_rates(maps: RateMaps) -> RatePair:
        if name not in maps.populations:
            raise AttributeError(f"the {name!r} population was not requested")
        return maps.populations[name]

    return property(get_rates, doc=f"The {name} population's adapted and unadapted rates.")


@dataclass(frozen=True, eq=False)
class RateMaps:
    """Firing rates in spikes/s, [frames, channels]. `ilstream.rate_maps` returns them.

    Attributes:
        populations: the adapted and unadapted rates of each requested population. `low`, `high`,
            `sustained` and `transient` are also attributes.
        shift_db: [frames, channels], the shift of the adapted fibres' dynamic range.
        full_scale_db_spl: the level of a full-scale sine.
        calibrated: False if `full_scale_db_spl` was assumed.
        channel: the last input channel used, from 1.
        seed: of the random spikes.
        listener: the name of the listener whose audiogram was applied.
        frame_s: the duration of a frame.

    Example:
        >>> maps = ilstream.rate_maps(np.zeros(1600), sample_rate=16_000, populations=["low"])
        >>> maps.low.adapted.shape
        (10, 64)
    """

    populations: dict[str, RatePair] = field(repr=False)
    shift_db: np.ndarray = field(repr=False)
    full_scale_db_spl: float
    calibrated: bool
    channel: int
    seed: int
    listener: str
    frame_s: float = FRAME_S

    low = _create_population_property("low")
    high = _create_population_property("high")
    sustained = _create_population_property("sustained")
    transient = _create_population_property("transient")

    @property
    def time_s(self) -> np.ndarray:
        """The end of each frame."""
        return self.frame_s * np.arange(1, len(self.shift_db) + 1)

    @property
    def frequency_hz(self) -> np.ndarray:
        """Each channel's centre frequency, ascending."""
        return CENTRES_HZ.copy()

    def plot(
        self, ax: Axes | None = None, *, population: str | None = None, adapted: bool = True
    ) -> Axes:
        """Draw one map.

        Args:
            ax: the axes to draw on; by default those of a new figure.
            population: its name; by default the first in `populations`.
            adapted: whether to draw the adapted rates or the unadapted ones.

        Returns:
            The axes. The map's image is `ax.images[-1]`.

        Example:
            >>> maps = ilstream.rate_maps(np.zeros(1600), sample_rate=16_000, populations=["low"])
            >>> maps.plot(adapted=False).get_title(loc="left")
            'Low-threshold fibres, unadapted'
        """
        name = population or next(iter(self.populations))
        if name not in self.populations:
            raise InputError(
                f"these maps have no {name!r}: choose from {', '.join(self.populations)}"
            )
        state = "adapted" if adapted else "unadapted"
        rates = getattr(self.populations[name], state)
        ax = draw_map(
            ax, rates, self.time_s, CENTRES_HZ, COLOUR_RANGES[name], "spikes/s", PLOT_COLUMN_COUNT
        )
        ax.set_title(f"{TITLES[name]}, {state}", loc="left", fontsize=11)
        return ax
