"""Selects, for each block, the reading of the left ear, the right ear or both ears combined.

A beamformer can follow the wrong source, such as music. So its reading counts only while the model
finds it more intelligible than the better ear's. For a listener with a hearing loss, its advantage
is scaled by the share of the speech that both ears can hear.
"""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import Record, create_record, inner_kernel, kernel
from ilstream.listeners import COMPARED_LISTENERS, Listener
from ilstream.listeners.hearing_loss import (
    ASSUMED_TALKER_DB_SPL,
    HearingLossModel,
    compute_audible_share,
)
from ilstream.pipeline.causes import find_cause_code
from ilstream.pipeline.readings import Flag
from ilstream.pipeline.rows import MASKED, SPEECH


class BinauralSelectionParameters(NamedTuple):
    """How the three candidates are compared."""

    mean_block_count: int = 6  # the time constant of each mean margin, in spoken blocks
    min_advantage_db: float = 0.3  # of the combined ears; chance alone gives about this much
    ear_hysteresis_db: float = 0.5  # by which the other ear must lead to become the better one
    undetected_margin_db: float = -12.0  # stands in for the margin where no talker is detected
    # A new talker whom only the combined ears or a deaf ear detect is scored after this many
    # blocks. An ear may be about to detect them, and the beamformer has not converged yet.
    confirmation_block_count: int = 4


PARAMETERS = BinauralSelectionParameters()

_LEFT, _RIGHT, _COMBINED = range(3)
_SUPPRESSED = int(Flag.SUPPRESSED)


def _create_listener_state(listener: Listener, slope_per_db: float) -> np.ndarray:
    losses_db = np.nan_to_num([listener.select_ear(ear).loss_db for ear in (_LEFT, _RIGHT)])
    asymmetries_db = (losses_db - losses_db.min(axis=0)).max(axis=1)
    return create_record(
        slope_per_db=slope_per_db * listener.steepness,
        poorer_loss_db=losses_db.max(axis=0),
        # Where the audiograms cross, using the better ear in each band adds up to this much.
        max_surplus_db=HearingLossModel().noise_loss_per_db * asymmetries_db,
        spoken_count=0,
        unconfirmed_count=0,
        detected_counts=np.zeros(3, int),  # spoken blocks since each candidate found the talker
        better_ear=_LEFT,
        mean_margin_db=np.zeros(3),  # for this listener, by candidate
        mean_advantage_db=np.zeros(2),  # of the combined ears over each ear, for normal hearing
        mean_surplus_db=np.zeros(2),  # this listener's advantage beyond that, before any deficit
        mean_gain_db=0.0,
        # These describe the current block.
        margin_db=np.zeros(3),
        deficit_db=0.0,  # the part of that advantage which this listener's loss removes
    )


@inner_kernel
def _convert_to_margin_db(il: float, slope_per_db: float) -> float:
    return np.log(max(il, 1e-300) / max(1 - il, 1e-16)) / slope_per_db


@inner_kernel
def _lower_il(il: float, listener: Record) -> float:
    """Return `il` with its margin reduced by `listener.deficit_db`."""
    return il / (il + (1 - il) * np.exp(listener.slope_per_db * listener.deficit_db))


@inner_kernel
def _has_talker(row: Record) -> bool:
    return row.state == SPEECH and not np.isnan(row.il)


@inner_kernel
def _get_normal_margin_db(row: Record) -> float:
    if _has_talker(row):
        return row.normal_margin_db
    is_known = not np.isnan(row.unheld_margin_db)
    return row.unheld_margin_db if is_known else PARAMETERS.undetected_margin_db


@inner_kernel
def _update_mean_margin(
    listener: Record, candidate: int, margin_db: float, has_talker: bool
) -> None:
    """The mean restarts when a talker is detected, so that a late detection is no handicap."""
    count = min(listener.detected_counts[candidate] + 1, PARAMETERS.mean_block_count)
    listener.mean_margin_db[candidate] += (margin_db - listener.mean_margin_db[candidate]) / count
    listener.detected_counts[candidate] = count if has_talker else 0


@inner_kernel
def _update_means(listener: Record, rows: np.ndarray, audible_share: float) -> None:
    """Update the means, `better_ear` and `deficit_db` for a block in which a word is spoken."""
    listener.spoken_count = min(listener.spoken_count + 1, PARAMETERS.mean_block_count)
    rate = 1 / listener.spoken_count
    margins_db = listener.margin_db
    means_db = listener.mean_margin_db
    for ear in range(2):
        advantage_db = _get_normal_margin_db(rows[_COMBINED]) - _get_normal_margin_db(rows[ear])
        listener.mean_advantage_db[ear] += rate * (advantage_db - listener.mean_advantage_db[ear])
        if _has_talker(rows[ear]) and _has_talker(rows[_COMBINED]):
            surplus_db = margins_db[_COMBINED] - margins_db[ear] - advantage_db
            listener.mean_surplus_db[ear] += rate * (surplus_db - listener.mean_surplus_db[ear])
        _update_mean_margin(listener, ear, margins_db[ear], _has_talker(rows[ear]))
    lead_db = means_db[1 - listener.better_ear] - means_db[listener.better_ear]
    if lead_db > PARAMETERS.ear_hysteresis_db:
        listener.better_ear = 1 - listener.better_ear
    ear = listener.better_ear
    advantage_db = max(listener.mean_advantage_db[ear], 0.0)
    # Unmasking is at low frequencies, which a sloping loss weights most. It must not gain by that.
    surplus_db = max(listener.mean_surplus_db[ear] - listener.max_surplus_db[ear], 0.0)
    listener.deficit_db = (1 - audible_share) * advantage_db + surplus_db
    combined_db = margins_db[_COMBINED] - listener.deficit_db
    _update_mean_margin(listener, _COMBINED, combined_db, _has_talker(rows[_COMBINED]))
    gain_db = (
        combined_db - margins_db[ear] if _has_talker(rows[ear]) else audible_share * advantage_db
    )
    listener.mean_gain_db += rate * (gain_db - listener.mean_gain_db)


@inner_kernel
def _select_candidate(listener: Record, rows: np.ndarray) -> int:
    """Return the candidate with the best mean margin, among those that detect a talker."""
    talker_db_spl = rows[_COMBINED].talker_db_spl
    audible_share = compute_audible_share(
        listener.poorer_loss_db, ASSUMED_TALKER_DB_SPL if np.isnan(talker_db_spl) else talker_db_spl
    )
    is_speaking = False
    for candidate in range(3):
        is_speaking |= rows[candidate].is_speaking != 0
        if not _has_talker(rows[candidate]):
            listener.margin_db[candidate] = PARAMETERS.undetected_margin_db
    if is_speaking:
        _update_means(listener, rows, audible_share)
    ear, other_ear = listener.better_ear, 1 - listener.better_ear
    selected = ear if _has_talker(rows[ear]) else other_ear if _has_talker(rows[other_ear]) else -1
    best_db = listener.mean_margin_db[selected] if selected >= 0 else -np.inf
    is_combined_better = listener.mean_margin_db[_COMBINED] > best_db + PARAMETERS.min_advantage_db
    if is_combined_better and audible_share > 0 and _has_talker(rows[_COMBINED]):
        selected = _COMBINED
    is_confirmed = selected >= 0 and best_db > PARAMETERS.undetected_margin_db
    if selected < 0:
        listener.unconfirmed_count = 0
    elif is_confirmed or selected == ear:
        listener.unconfirmed_count = PARAMETERS.confirmation_block_count
    if selected >= 0 and listener.unconfirmed_count == PARAMETERS.confirmation_block_count:
        return selected
    listener.unconfirmed_count += selected >= 0
    return other_ear if rows[other_ear].state == MASKED != rows[ear].state else ear


@inner_kernel
def _copy_combined_scores(combined: Record, listener: Record, out: Record) -> None:
    """Replace the speech state and the scores. The input's level, flags and room stay the ear's."""
    out.state, out.is_speaking, out.cuts_off = combined.state, combined.is_speaking, 0
    out.talker_db_spl = combined.talker_db_spl
    out.margin_db = combined.margin_db - listener.deficit_db
    out.normal_margin_db = combined.normal_margin_db
    out.unheld_margin_db = combined.unheld_margin_db - listener.deficit_db
    out.il = out.speech_il = _lower_il(combined.il, listener)
    for cause in range(len(out.il_without)):
        out.il_without[cause] = _lower_il(combined.il_without[cause], listener)
    out.cause = find_cause_code(out.il, out.il_without, out.flags & _SUPPRESSED > 0)


@kernel
def _select_rows(
    candidates: tuple[np.ndarray, ...], listeners: np.ndarray, out: np.ndarray
) -> None:
    """`listeners` has the chosen listener's state first, and then those of `COMPARED_LISTENERS`."""
    rows, listener = np.empty(3, out.dtype), listeners[0]
    for block in range(len(out)):
        for candidate in range(3):
            rows[candidate] = candidates[candidate][block]
            listener.margin_db[candidate] = rows[candidate].margin_db
        selected = _select_candidate(listener, rows)
        ear = listener.better_ear if selected == _COMBINED else selected
        out[block] = rows[ear]
        row = out[block]
        row.channel, row.left_il, row.right_il = ear + 1, rows[0].speech_il, rows[1].speech_il
        if selected == _COMBINED:
            _copy_combined_scores(rows[_COMBINED], listener, row)
        if _has_talker(row):
            row.binaural_gain_db = max(listener.mean_gain_db, 0.0) if selected == _COMBINED else 0.0
        for index in range(len(listeners) - 1):
            compared = listeners[1 + index]
            for candidate in range(3):
                il = rows[candidate].il_by_listener[index]
                compared.margin_db[candidate] = _convert_to_margin_db(il, compared.slope_per_db)
            candidate = _select_candidate(compared, rows)
            il = rows[candidate].il_by_listener[index]
            if _has_talker(row):
                row.il_by_listener[index] = (
                    _lower_il(il, compared) if candidate == _COMBINED else il
                )


class BinauralSelector:
    """Merges the rows of the left ear, the right ear and the combined ears into one."""

    def __init__(self, listener: Listener, slope_per_db: float) -> None:
        listeners = listener, *COMPARED_LISTENERS.values()
        states = [_create_listener_state(each, slope_per_db) for each in listeners]
        self._listeners = np.array([state[0] for state in states], states[0].dtype)

    def process(self, left: np.ndarray, right: np.ndarray, combined: np.ndarray) -> np.ndarray:
        """Return new rows, whose "channel" is the ear that was read, or the better one of both."""
        out = np.empty_like(left)
        _select_rows((left, right, combined), self._listeners, out)
        return out
