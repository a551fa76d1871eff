"""Detects onsets and recoveries, as falls and rises of `il` through a threshold."""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import Record, create_record, inner_kernel, kernel
from ilstream.pipeline.rows import SPEECH


class OnsetParameters(NamedTuple):
    """The detector's thresholds. Counts are of readings."""

    onset_count: int = 2  # in a row under the threshold
    recovery_count: int = 5  # in a row over the recovery level
    recovery_share: float = 0.3  # that level's position between the threshold and 1
    min_fall_db: float = 6.0  # under the mean margin; a steady sound's readings vary by less
    clear_change_db: float = 10.0  # the fall required while the model is still converging
    convergence_count: int = 10  # after a break in the readings
    recent_count: int = 15  # searched first for the start of a change
    history_count: int = 50  # searched next
    mean_count: int = 30  # the time constant of the mean margin
    falling_mean_count: int = 300  # the same during a fall, so that a slow one is still detected


PARAMETERS = OnsetParameters()

_INITIAL_STATE = create_record(
    in_noise=False,
    depth=0.0,  # how far `il` has fallen since the last onset, at its lowest
    run_length=0,  # consecutive readings on the other side of the threshold
    history_length=0,  # readings since the last break or crossing, in the two arrays below
    times_s=np.zeros(PARAMETERS.history_count),
    margins_db=np.zeros(PARAMETERS.history_count),  # unheld, so that noise in a pause is dated
    max_margin_db=0.0,  # of those readings' held margins
    reading_count=0,  # behind the two means below, which persist through pauses
    mean_margin_db=0.0,
    mean_il=1.0,
)


@inner_kernel
def _append_history(state: Record, row: Record) -> None:
    if state.history_length == PARAMETERS.history_count:
        state.history_length -= 1
        for n in range(state.history_length):
            state.times_s[n], state.margins_db[n] = state.times_s[n + 1], state.margins_db[n + 1]
    index = state.history_length
    # The level-based speech state sets no unheld margin.
    unheld_db = row.margin_db if np.isnan(row.unheld_margin_db) else row.unheld_margin_db
    state.times_s[index], state.margins_db[index] = row.time_s, unheld_db
    state.max_margin_db = max(state.max_margin_db, row.margin_db) if index else row.margin_db
    state.history_length += 1


@inner_kernel
def _update_means(state: Record, row: Record, is_under: bool) -> None:
    state.reading_count += 1
    weight = 1 / min(state.reading_count, PARAMETERS.mean_count)
    is_falling = is_under and row.margin_db < state.mean_margin_db
    if is_falling and state.reading_count > PARAMETERS.recent_count:
        weight = 1 / PARAMETERS.falling_mean_count
    state.mean_margin_db += weight * (row.margin_db - state.mean_margin_db)
    state.mean_il += weight * (row.il - state.mean_il)


@inner_kernel
def _has_fallen(state: Record, margin_db: float) -> bool:
    if state.history_length < PARAMETERS.convergence_count:
        return state.max_margin_db - margin_db >= PARAMETERS.clear_change_db
    has_converged = state.reading_count >= PARAMETERS.recent_count
    min_fall_db = PARAMETERS.min_fall_db if has_converged else PARAMETERS.clear_change_db
    return state.mean_margin_db - margin_db >= min_fall_db


@inner_kernel
def _find_change_start_s(state: Record, sign: float) -> float:
    """Return the time of the last reading that had made under a third of the whole change.

    `sign` is -1 for a fall. Noise may hold `il` just over the threshold for a while, so the
    search extends to `history_count` readings if the recent ones show no clear change.
    """
    index = max(state.history_length - state.run_length, 1) - 1
    end_db = sign * state.margins_db[state.history_length - 1]
    for search_count in PARAMETERS.recent_count, PARAMETERS.history_count:
        start_db = np.inf
        for n in range(max(index + 1 - search_count, 0), index + 1):
            start_db = min(start_db, sign * state.margins_db[n])
        if end_db - start_db >= PARAMETERS.clear_change_db:
            while sign * state.margins_db[index] > start_db + (end_db - start_db) / 3:
                index -= 1
            break
    return state.times_s[index]


@kernel
def _detect_onsets(rows: np.ndarray, states: np.ndarray, threshold: float) -> None:
    state = states[0]
    for row in rows:
        if np.isnan(row.il) or not (row.state == SPEECH or row.cuts_off):
            state.run_length = state.history_length = 0
            continue
        _append_history(state, row)
        if state.in_noise:
            is_over = row.il >= threshold + PARAMETERS.recovery_share * (1 - threshold)
            state.run_length = state.run_length + 1 if is_over else 0
            state.depth = max(state.depth, state.mean_il - row.il)
            has_changed = state.run_length >= PARAMETERS.recovery_count
            if has_changed:
                row.recovery_s = _find_change_start_s(state, 1.0)
                state.mean_margin_db, state.mean_il = row.margin_db, row.il
        else:
            _update_means(state, row, row.il < threshold)
            state.run_length = state.run_length + 1 if row.il < threshold else 0
            is_under = state.run_length >= PARAMETERS.onset_count
            has_changed = is_under and _has_fallen(state, row.margin_db)
            if has_changed:
                row.onset_s = _find_change_start_s(state, -1.0)
                state.depth = state.mean_il - row.il
        if has_changed:
            state.in_noise = not state.in_noise
            state.run_length = state.history_length = 0
            _append_history(state, row)
        if state.in_noise:
            row.onset_depth = state.depth


class OnsetDetector:
    """Reports an onset once, and no other until its recovery."""

    def __init__(self, *, in_noise: bool = False) -> None:
        self._state = _INITIAL_STATE.copy()
        self._state["in_noise"] = in_noise

    @property
    def in_noise(self) -> bool:
        """Whether an onset awaits its recovery."""
        return bool(self._state["in_noise"][0])

    def process(self, rows: np.ndarray, threshold: float) -> None:
        """Set "onset_s", "recovery_s" and "onset_depth" in `rows`.

        Sound that starts while nobody talks becomes an onset only once somebody talks in it.
        """
        _detect_onsets(rows, self._state, threshold)
