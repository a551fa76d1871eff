"""Converts a normal listener's margin into the chosen listener's `il`, and finds the cause."""

from math import log10, nan
from typing import NamedTuple

import numpy as np

from ilstream.acoustics.sii import BAND_HZ
from ilstream.compiled import Record, create_record, inner_kernel, kernel
from ilstream.listeners import COMPARED_LISTENERS, Listener
from ilstream.listeners.hearing_loss import (
    ASSUMED_TALKER_DB_SPL,
    TYPICAL_LEVEL_DB,
    HearingLossModel,
    apply_hearing_loss,
)
from ilstream.models.outputs import create_outputs
from ilstream.pipeline.causes import BANDWIDTH_CODE, CAUSES, NOISE_CODE, find_cause_code
from ilstream.pipeline.readings import Flag
from ilstream.pipeline.rows import SPEECH


class ListenerScoreParameters(NamedTuple):
    """How the talker's spectrum and level are interpreted."""

    missing_band_db: float = 15.0  # a band this far under typical speech has been filtered out
    level_block_count: int = 30  # the time constant of the talker's level, in spoken blocks


PARAMETERS = ListenerScoreParameters()

_SINE_CREST_DB = 10 * log10(2)  # a full-scale sine's RMS is this far under full scale
_SUPPRESSED = int(Flag.SUPPRESSED)
_HEARING_LOSS = tuple(HearingLossModel())
_BAND_COUNT = len(BAND_HZ)  # the SII leaves out the lowest octave of the model's outputs

# A block is scored under several conditions: for the chosen listener as it is, then without each
# cause, and then for each of the compared listeners.
_OWN_CONDITION_COUNT = 1 + len(CAUSES)
_CONDITION = np.dtype([("shift_db", "f8"), ("slope_per_db", "f8"), ("loss_db", "f8", _BAND_COUNT)])
_TYPICAL_OUTPUT = create_outputs(
    1, margin_db=0, margin_without_db=0, band_snr_db=np.inf, band_level_db=[nan, *TYPICAL_LEVEL_DB]
)
_INITIAL_LEVEL = create_record(spoken_count=0, power=0.0)


@inner_kernel
def _update_talker_level(
    level: Record, output: Record, row: Record, full_scale_db_spl: float
) -> None:
    """Set "talker_db_spl" to the level of recent speech, without the noise."""
    if row.is_speaking:
        level.spoken_count = min(level.spoken_count + 1, PARAMETERS.level_block_count)
        power = 10 ** ((row.level_dbfs + _SINE_CREST_DB + full_scale_db_spl) / 10)
        power /= 1 if np.isnan(output.snr_db) else 1 + 10 ** (-output.snr_db / 10)
        level.power += (power - level.power) / level.spoken_count
    if level.spoken_count:
        row.talker_db_spl = 10 * np.log10(level.power)


@inner_kernel
def _fill_bands(output: Record, index: int, condition: Record, bands: np.ndarray) -> None:
    """Fill the `bands` argument of `apply_hearing_loss` for the condition at `index`."""
    for band in range(_BAND_COUNT):
        snr_db, level_db = output.band_snr_db[1 + band], output.band_level_db[1 + band]
        deficit_db = TYPICAL_LEVEL_DB[band] - level_db
        is_restored = index == BANDWIDTH_CODE and deficit_db > PARAMETERS.missing_band_db
        gain_db = deficit_db if is_restored else 0.0
        bands[0, 0, band], bands[2, 0, band] = condition.loss_db[band], level_db + gain_db
        bands[1, 0, band] = np.inf if index == NOISE_CODE else snr_db + gain_db


@inner_kernel
def _score_conditions(
    output: Record, row: Record, conditions: np.ndarray, has_causes: bool
) -> None:
    """Set "il", "margin_db", "il_by_listener" and, if `has_causes`, "il_without"."""
    overall, bands = np.empty((2, 1)), np.empty((3, 1, _BAND_COUNT))
    overall[1, 0] = ASSUMED_TALKER_DB_SPL if np.isnan(row.talker_db_spl) else row.talker_db_spl
    for index, condition in enumerate(conditions):
        removes_cause = 0 < index < _OWN_CONDITION_COUNT
        if removes_cause and not has_causes:
            continue
        overall[0, 0] = row.normal_margin_db
        if removes_cause:
            overall[0, 0] += max(output.margin_without_db[index - 1] - output.margin_db, 0)
        if not np.isnan(condition.loss_db[0]):
            _fill_bands(output, index, condition, bands)
            apply_hearing_loss(overall, bands, *_HEARING_LOSS)
        margin_db = overall[0, 0] - condition.shift_db
        il = 1 / (1 + np.exp(-condition.slope_per_db * margin_db))
        if removes_cause:
            row.il_without[index - 1] = max(il, row.il)
        elif index:
            row.il_by_listener[index - _OWN_CONDITION_COUNT] = il
        else:
            row.il, row.margin_db = il, margin_db


@kernel
def _compute_listener_scores(
    outputs: np.ndarray,
    rows: np.ndarray,
    held_output: np.ndarray,
    talker_level: np.ndarray,
    conditions: np.ndarray,
    full_scale_db_spl: float,
) -> None:
    """A pause holds the reading, so `held_output` holds the outputs of the last word."""
    for block, row in enumerate(rows):
        has_causes = not np.isnan(outputs[block].margin_without_db[0])
        if row.is_speaking and has_causes:
            held_output[0] = outputs[block]
        _update_talker_level(talker_level[0], outputs[block], row, full_scale_db_spl)
        if np.isnan(row.normal_margin_db):
            continue
        _score_conditions(held_output[0], row, conditions, has_causes and row.state == SPEECH)
        if row.state == SPEECH:
            row.speech_il = row.il
            row.cause = find_cause_code(row.il, row.il_without, row.flags & _SUPPRESSED > 0)
        elif has_causes:  # a reading without a talker is of masking sound
            row.cause = NOISE_CODE


class ListenerScorer:
    """The stage for one channel.

    A normal listener's margin is unchanged, unless calibration shows that the talker is too quiet.
    """

    def __init__(
        self, listener: Listener, slope_per_db: float, full_scale_db_spl: float | None
    ) -> None:
        self._full_scale_db_spl = nan if full_scale_db_spl is None else float(full_scale_db_spl)
        listeners = [listener] * _OWN_CONDITION_COUNT + list(COMPARED_LISTENERS.values())
        self._conditions = np.array(
            [(each.shift_db, each.steepness * slope_per_db, each.loss_db) for each in listeners],
            _CONDITION,
        )
        if full_scale_db_spl is not None:  # then the normal threshold of hearing applies too
            self._conditions["loss_db"] = np.nan_to_num(self._conditions["loss_db"])
        self._held_output, self._level = _TYPICAL_OUTPUT.copy(), _INITIAL_LEVEL.copy()

    def process(self, outputs: np.ndarray, rows: np.ndarray) -> None:
        """From "normal_margin_db", set the margin, each `il`, the cause and the talker's level."""
        _compute_listener_scores(
            outputs, rows, self._held_output, self._level, self._conditions, self._full_scale_db_spl
        )
