"""The figures of an impulse response, with those that cannot be trusted withheld."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ilstream.acoustics.bands import BAND_EDGES_HZ, BAND_HZ
from ilstream.acoustics.impulse_response import PARAMETERS, BandDecay, Echo
from ilstream.acoustics.sti import compute_level_factors, compute_sti, get_sti_letter

BAND_FIGURES = ("edt_s", "t20_s", "t30_s", "c50_db")

_STI_UNCERTAINTY = 0.01  # the standard's allowance for an analyser's systematic error
_MIN_STI_SAMPLE_RATE_HZ = 16_000  # with half of the top octave, its decay is still known
_C50_MARGIN_DB = 10.0  # of the late energy over the noise


class Withheld(NamedTuple):
    """Why a figure is absent."""

    figure: str  # "sti", or one of `BAND_FIGURES`
    band_hz: int
    cause: Literal["range", "sample_rate", "short_decay"]
    required_range_db: float


@dataclass(frozen=True, eq=False, kw_only=True)
class RoomFigures:
    """An impulse response's figures. Lists have one entry for each of `band_hz`.

    Attributes:
        file: the path as given, or "" for samples.
        signal: "sweep" for a recording of ilstream's sweep, else "impulse_response".
        sample_rate: of the input, in Hz.
        channel: the one that was analysed, from 1.
        bands: each octave's decay, with no figure withheld.
        transfer: the modulation transfer without noise, [octaves, 14 modulation frequencies].
        energy_db: the level for each millisecond from the direct sound, 500 Hz to 4 kHz.
        echoes: strong reflections, each with `delay_s` and `level_db`.
        speech_level_db: dB SPL by octave, if masking and the reception threshold apply.
        ambient_level_db: dB SPL by octave of the noise that `sti` includes, if any.
        notes: what else to know before trusting the figures.
    """

    file: str
    signal: str
    sample_rate: int
    channel: int
    bands: list[BandDecay]
    transfer: np.ndarray
    energy_db: np.ndarray
    echoes: list[Echo]
    speech_level_db: list[float] | None = None
    ambient_level_db: list[float] | None = None
    notes: list[str]

    sti_method = "impulse_response"

    @property
    def band_hz(self) -> list[int]:
        """The centre of each octave."""
        return list(BAND_HZ)

    @property
    def withheld(self) -> list[Withheld]:
        """Each figure that is None, in each octave that is the cause."""
        found = (
            self._check_figure(figure, index)
            for figure in ("sti", *BAND_FIGURES)
            for index in range(len(BAND_HZ))
        )
        return [entry for entry in found if entry]

    def _check_figure(self, figure: str, index: int) -> Withheld | None:
        band, required_db = self.bands[index], PARAMETERS.required_range_db[figure]
        low_hz, high_hz = BAND_EDGES_HZ[index : index + 2]
        min_sample_rate = 1.98 * high_hz
        if figure == "sti":
            min_sample_rate = min(min_sample_rate, _MIN_STI_SAMPLE_RATE_HZ)
        if figure == "c50_db":
            required_db = max(required_db, round(band.c50_db + _C50_MARGIN_DB))
        if self.sample_rate < min_sample_rate:
            return Withheld(figure, BAND_HZ[index], "sample_rate", required_db)
        if band.range_db < required_db:
            return Withheld(figure, BAND_HZ[index], "range", required_db)
        shortest_s = PARAMETERS.min_bandwidth_time_product / (high_hz - low_hz)
        if figure.endswith("_s") and not getattr(band, figure) >= shortest_s:
            return Withheld(figure, BAND_HZ[index], "short_decay", required_db)
        return None

    def _get_band_values(self, figure: str) -> list[float | None]:
        return [
            None if self._check_figure(figure, index) else getattr(band, figure)
            for index, band in enumerate(self.bands)
        ]

    @property
    def edt_s(self) -> list[float | None]:
        """The early decay time, from 0 to -10 dB."""
        return self._get_band_values("edt_s")

    @property
    def t20_s(self) -> list[float | None]:
        """The reverberation time, from -5 to -25 dB."""
        return self._get_band_values("t20_s")

    @property
    def t30_s(self) -> list[float | None]:
        """The reverberation time, from -5 to -35 dB."""
        return self._get_band_values("t30_s")

    @property
    def c50_db(self) -> list[float | None]:
        """The clarity: the energy in the first 50 ms over the rest."""
        return self._get_band_values("c50_db")

    @property
    def range_db(self) -> list[float]:
        """How far each octave decays before it meets the noise."""
        return [band.range_db for band in self.bands]

    @property
    def rt60_s(self) -> float | None:
        """The mean reverberation time at 500 and 1000 Hz: T30 if both have one, else T20."""
        for low_s, high_s in (self.t30_s[2:4], self.t20_s[2:4]):
            if low_s and high_s:
                return (low_s + high_s) / 2
        return None

    @property
    def sti(self) -> float | None:
        """The STI, 0 to 1, with the ambient noise if any was given. None if it is withheld."""
        return self._compute_sti(self.ambient_level_db)

    @property
    def sti_without_ambient(self) -> float | None:
        """The STI before the ambient noise was added; None if none was."""
        return self._compute_sti(None) if self.ambient_level_db else None

    def _compute_sti(self, ambient_db: list[float] | None) -> float | None:
        if any(self._check_figure("sti", index) for index in range(len(BAND_HZ))):
            return None
        if self.speech_level_db is None:
            return compute_sti(self.transfer)
        noise_db = None if ambient_db is None else np.array(ambient_db)
        factors = compute_level_factors(np.array(self.speech_level_db), noise_db)
        return compute_sti(self.transfer * factors)

    @property
    def sti_uncertainty(self) -> float | None:
        """Of `sti`, either way."""
        return None if self.sti is None else _STI_UNCERTAINTY

    @property
    def sti_letter(self) -> str | None:
        """The qualification band of `sti`, from "A+" to "U"."""
        return None if (sti := self.sti) is None else get_sti_letter(sti)

    def get_values(self) -> dict[str, Any]:
        """Return the attributes that a summary holds, unrounded."""
        names = (
            *("file", "signal", "sti", "sti_method", "sti_letter", "sti_uncertainty"),
            *("sti_without_ambient", "rt60_s", "band_hz", *BAND_FIGURES, "range_db", "echoes"),
            *("speech_level_db", "ambient_level_db", "notes", "channel", "sample_rate"),
        )
        return {name: getattr(self, name) for name in names}
