"""Diagnoses a set of readings: why words are lost, what would help, and for which listener."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ilstream.listeners import COMPARED_LISTENERS
from ilstream.pipeline.causes import NOISE, REVERBERATION
from ilstream.pipeline.readings import (
    BAND_HZ,
    HOP_S,
    BlockColumns,
    Reading,
    State,
    convert_readings_to_columns,
)
from ilstream.results import totals
from ilstream.results.binaural import BinauralSummary, summarize_binaural
from ilstream.results.cause_totals import CauseTotals
from ilstream.results.room import RoomSummary, pool_room_estimates
from ilstream.results.what_if import Predictor, Remedy
from ilstream.text import result_notes
from ilstream.text.advice import format_action, format_advice
from ilstream.text.ratings import GOOD_IL, get_sti_rating


class DiagnosisParameters(NamedTuple):
    """The time spans of a live diagnosis, and the rule for an intermittent cause."""

    recent_cause_s: float = 3.0
    recent_room_s: float = 12.0
    min_steady_share: float = 0.75  # a cause named for fewer of the readings is intermittent


PARAMETERS = DiagnosisParameters()


@dataclass(frozen=True)
class Diagnosis:
    """Each field is None where it cannot be trusted, or where the model does not give it."""

    score: float | None
    cause: str | None  # one of CAUSES; also None where no cause is worth removing
    score_without: dict[str, float] | None  # by cause
    score_by_listener: dict[str, float] | None  # for "normal", "mild_loss" and "child"
    sti: float | None
    sti_uncertainty: float | None  # half the width of the interval
    sti_reason: str | None  # why `sti` is None
    rt60_s: float | None
    rt60_uncertainty_s: float | None  # half the width of the interval
    snr_db: float | None
    band_snr_db: list[float] | None  # at `band_hz`
    sti_range: tuple[float, float] | None  # these three only where the conditions change
    rt60_range_s: tuple[float, float] | None
    snr_range_db: tuple[float, float] | None
    cause_room: RoomSummary  # the estimates while `cause` lasts
    binaural: BinauralSummary | None
    talker_db_spl: float | None  # if the input is calibrated
    predictor: Predictor | None = field(compare=False)

    @cached_property
    def noise_reduction_db(self) -> float | None:
        """The reduction that reaches a good score; None if none is needed, or none is enough."""
        if self.predictor is None or self.score is None or self.score >= GOOD_IL:
            return None
        return self.predictor.find_noise_reduction_db() or None

    @cached_property
    def remedy(self) -> Remedy | None:
        """The change of noise, reverberation or both that reaches a good score, if one does."""
        if self.predictor is None or self.score_without is None:
            return None
        noise_remedy = Remedy(self.noise_reduction_db) if self.noise_reduction_db else None
        best_removal = max(self.score_without, key=self.score_without.__getitem__)
        if best_removal == NOISE:
            return noise_remedy or self.predictor.find_room_remedy()
        if best_removal == REVERBERATION:
            return self.predictor.find_room_remedy() or noise_remedy
        return None

    @cached_property
    def action(self) -> str | None:
        """The one change to make, with its size; None if none is needed or known."""
        return format_action(self)

    @cached_property
    def advice(self) -> str | None:
        """The action, the score that it reaches, and the main cause."""
        return format_advice(self)

    @property
    def sti_rating(self) -> str | None:
        """The standard's rating: "bad", "poor", "fair", "good" or "excellent"."""
        return None if self.sti is None else get_sti_rating(self.sti)

    @property
    def band_hz(self) -> list[int]:
        """The octave bands' centre frequencies."""
        return list(BAND_HZ)


def diagnose_blocks(
    columns: BlockColumns, selection: np.ndarray, room_selection: np.ndarray | None = None
) -> Diagnosis:
    """Diagnose the readings of `selection`, a mask or indices.

    The room's estimates are pooled over `room_selection`, which defaults to `selection`.
    """
    causes = room_causes = CauseTotals().add(columns, selection)
    if room_selection is not None:
        room_causes = CauseTotals().add(columns, room_selection)
    if room_causes.reading_count and not (room_causes.explained_count or room_causes.has_noise):
        room = RoomSummary(sti_reason=result_notes.STI_NOT_ESTIMATED)
    elif causes.is_suppressed or room_causes.is_suppressed:
        room = RoomSummary(sti_reason=result_notes.STI_SUPPRESSED)
    else:
        room = pool_room_estimates(columns, selection if room_selection is None else room_selection)

    cause, score_without = causes.find_cause(), causes.compute_score_without()
    score_by_listener, cause_room = None, room
    if causes.score is not None:
        means = columns["il_by_listener"][selection].mean(axis=0, dtype=float)
        if np.isfinite(means).all():
            score_by_listener = dict(zip(COMPARED_LISTENERS, means.tolist(), strict=True))
        # A live view shows the advice beside the room's numbers, so there the two must agree.
        if room_selection is None:
            cause_room = _pool_room_during_cause(columns, selection, cause, room)
    predictor = Predictor(columns, selection, room) if score_without else None
    levels_db = columns["talker_db_spl"][selection]
    return Diagnosis(
        causes.score,
        cause,
        score_without,
        score_by_listener,
        **room._asdict(),
        cause_room=cause_room,
        binaural=summarize_binaural(columns, selection),
        talker_db_spl=float(np.nanmean(levels_db)) if np.isfinite(levels_db).any() else None,
        predictor=predictor,
    )


def diagnose_recent_readings(readings: Iterable[Reading]) -> Diagnosis:
    """Diagnose the state at the last of `readings`, for a live view."""
    readings = list(readings)[-round(PARAMETERS.recent_room_s / HOP_S) :]
    columns = convert_readings_to_columns(readings)
    age_s = columns["time_s"][-1:] - columns["time_s"]
    has_reading = np.isfinite(columns["il"])
    is_speech = has_reading & (columns["state"] == State.SPEECH)
    is_recent = age_s < PARAMETERS.recent_cause_s
    candidates = is_speech & is_recent, has_reading & is_recent  # speech, or else masking sound
    selection = next(
        (mask for mask in candidates if mask.sum() >= totals.PARAMETERS.min_reading_count),
        np.zeros_like(is_recent),
    )
    return diagnose_blocks(columns, selection, is_speech & (age_s < PARAMETERS.recent_room_s))


def _pool_room_during_cause(
    columns: BlockColumns, selection: np.ndarray, cause: str | None, room: RoomSummary
) -> RoomSummary:
    """Return `room`, or for an intermittent `cause` the estimates of the readings that name it."""
    has_cause = columns["cause"][selection] == cause
    if cause is None or room.sti is None or has_cause.mean() > PARAMETERS.min_steady_share:
        return room
    indices = np.flatnonzero(selection) if selection.dtype == bool else selection
    return pool_room_estimates(columns, indices[has_cause])
