"""The attributes of a `Result` that give its STI, by either method, and its sound levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ilstream.acoustics.bands import BAND_EDGES_HZ, MIN_SAMPLE_RATE_HZ
from ilstream.acoustics.levels import FULL_SCALE_SINE_DBFS, convert_power_to_db
from ilstream.acoustics.sti import get_sti_letter
from ilstream.acoustics.stipa.measurement import Measurement
from ilstream.acoustics.stipa.signal import format_sample_rate_refusal
from ilstream.pipeline.readings import State
from ilstream.pipeline.speech_state import PARAMETERS as SPEECH_STATE
from ilstream.results.attributes.block_arrays import BlockArrays
from ilstream.results.attributes.diagnosis import DiagnosisAttributes
from ilstream.results.measured_sti import (
    add_ambient_to_estimate,
    compute_mean_level_db,
    measure_stipa,
)
from ilstream.text import stipa as stipa_text
from ilstream.text.ratings import get_sti_rating


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StiAttributes(BlockArrays, DiagnosisAttributes):
    """A STIPA measurement takes precedence over the estimate from speech."""

    sample_rate: int
    """The input's sample rate in Hz."""
    full_scale_db_spl: float | None = None
    """The level of a full-scale sine, if the input is calibrated."""
    ambient_power: tuple[float, ...] | None = None
    """The mean square in each octave of the ambient noise that `sti` includes, if any."""

    @cached_property
    def has_test_signal(self) -> bool:
        """Whether the STIPA signal was recognised or assumed, even if too briefly to measure."""
        return bool((self.state == State.TEST_SIGNAL).any())

    @cached_property
    def _stipa(self) -> tuple[int, Measurement | None]:
        """The index of the best analysed channel, and its measurement."""
        if not self.has_test_signal or self.sample_rate < MIN_SAMPLE_RATE_HZ:
            return 0, None
        return measure_stipa(self.arrays)

    @property
    def stipa(self) -> Measurement | None:
        """The STIPA measurement before any correction for level, if there is one."""
        return self._stipa[1]

    @property
    def sti_method(self) -> str:
        """The source of `sti`: "stipa" if it is measured, or "speech" if it is an estimate."""
        is_refused = self.has_test_signal and self.diagnosis.sti is None
        return "stipa" if self.stipa or is_refused else "speech"

    @property
    def sti(self) -> float | None:
        """The Speech Transmission Index, with any ambient noise. If None, `sti_reason` says why."""
        if self.stipa:
            return self.stipa.compute_sti(self.full_scale_db_spl, self.ambient_power)
        return self.speech_sti

    @property
    def speech_sti(self) -> float | None:
        """The STI as estimated from speech, also where `sti` is measured."""
        return None if (sti := self.diagnosis.sti) is None else self._add_ambient(sti)

    def _add_ambient(self, sti: float) -> float:
        if self.ambient_power is None:
            return sti
        speech_dbfs = compute_mean_level_db(self.band_level_dbfs[self.state == State.SPEECH])
        if speech_dbfs is None:
            return sti
        return add_ambient_to_estimate(
            sti,
            speech_dbfs - FULL_SCALE_SINE_DBFS + (self.full_scale_db_spl or 0.0),
            convert_power_to_db(np.array(self.ambient_power), self.full_scale_db_spl),
            is_calibrated=self.full_scale_db_spl is not None,
        )

    @property
    def sti_without_ambient(self) -> float | None:
        """The STI before the ambient noise was added; None if none was."""
        if self.ambient_power is None:
            return None
        return self.stipa.compute_sti(self.full_scale_db_spl) if self.stipa else self.diagnosis.sti

    @property
    def sti_uncertainty(self) -> float | None:
        """Half the width of the interval around `sti`."""
        return self.stipa.uncertainty if self.stipa else self.diagnosis.sti_uncertainty

    @property
    def sti_range(self) -> tuple[float, float] | None:
        """The lowest and highest estimated STI if the conditions change, else None."""
        if self.stipa or not (limits := self.diagnosis.sti_range):
            return None
        return self._add_ambient(limits[0]), self._add_ambient(limits[1])

    @property
    def sti_rating(self) -> str | None:
        """The standard's rating of `sti`: bad, poor, fair, good or excellent."""
        return None if (sti := self.sti) is None else get_sti_rating(sti)

    @property
    def sti_letter(self) -> str | None:
        """The standard's qualification band of `sti`, from "A+" to "U"."""
        return None if (sti := self.sti) is None else get_sti_letter(sti)

    @property
    def sti_reason(self) -> str | None:
        """Why `sti` is None."""
        if self.sti is not None:
            return None
        if not self.has_test_signal:
            return self.diagnosis.sti_reason
        if self.sample_rate < MIN_SAMPLE_RATE_HZ:
            return format_sample_rate_refusal(self.sample_rate)
        is_silent = self.level_dbfs.max() <= SPEECH_STATE.silent_dbfs
        return stipa_text.SILENT if is_silent else stipa_text.TOO_SHORT

    @property
    def stipa_s(self) -> float | None:
        """The duration of the test signal that was measured."""
        return self.stipa.duration_s if self.stipa else None

    @property
    def stipa_disturbance(self) -> str | None:
        """None, "excluded" for a bang or a voice that was left out, or "fluctuating"."""
        return self.stipa.disturbance if self.stipa else None

    @property
    def band_modulation(self) -> list[list[float]] | None:
        """STIPA's modulation transfer in each octave, 0 to 1: for its slow and fast frequency."""
        return self.stipa.transfer.tolist() if self.stipa else None

    def _select_levels(self, levels_db: np.ndarray) -> np.ndarray:
        """Return the test signal's blocks if there are any, else all."""
        return levels_db[self.state == State.TEST_SIGNAL] if self.has_test_signal else levels_db

    @property
    def laeq_db(self) -> float | None:
        """The A-weighted equivalent level in dB SPL, of any test signal or else of everything."""
        level_db = compute_mean_level_db(self._select_levels(self.block_laeq_db))
        return None if level_db is None else float(level_db)

    @property
    def band_level_db(self) -> list[float | None] | None:
        """The same in each octave, unweighted; None for one that the sample rate does not cover."""
        levels_dbfs = compute_mean_level_db(self._select_levels(self.band_level_dbfs))
        if levels_dbfs is None or self.full_scale_db_spl is None:
            return None
        levels_db = levels_dbfs - FULL_SCALE_SINE_DBFS + self.full_scale_db_spl
        is_covered = 1.98 * BAND_EDGES_HZ[1:] <= self.sample_rate
        return [
            level_db if is_band_covered else None
            for level_db, is_band_covered in zip(levels_db.tolist(), is_covered, strict=True)
        ]
