"""Decides whether there is a talker to score, and holds the reading through pauses."""

from math import log
from typing import NamedTuple

import numpy as np

from ilstream.compiled import Record, create_record, inner_kernel, kernel
from ilstream.models.interface import Model
from ilstream.models.thresholds import Thresholds
from ilstream.pipeline.rows import MASKED, NO_SIGNAL, NO_SPEECH, SPEECH


class SpeechStateParameters(NamedTuple):
    """What does not depend on the model's weights. Counts are of 100 ms blocks."""

    enter_block_count: int = 2  # in a row above the model's `enter_probability`
    hold_block_count: int = 18  # how long a reading is held after the talker was last detected
    silent_dbfs: float = -130.0
    faint_dbfs: float = -90.0  # one step of 16-bit audio: nothing weaker is speech
    faint_block_count: int = 30  # a dropout is faint too, so losing a talker takes this long
    loud_power: float = 10 ** (-38 / 10)  # above a quiet room's background at any usable gain
    masking_power_ratio: float = 0.2  # to the talker's power; a weaker sound cannot mask them
    quiet_power_ratio: float = 10 ** (-25 / 10)  # to the talker's; a quieter block has no word
    masking_block_count: int = 8  # of loud sound with no talker, before the state is "masked"
    masked_il: float = 0.01  # the highest `il` of a masked block
    fall_db: float = 8.0  # a margin this far under the talker's mean indicates a new sound
    pause_block_count: int = 3  # with no word and no new sound, for a confirmed pause
    resume_block_count: int = 3  # of words in a row, to end a confirmed pause


class Version2Corrections(NamedTuple):
    """Rules that version 2 weights need. Later weights are trained not to need them."""

    dropout_probability: float = 0.3  # above this, a quiet block is a dropout and not a pause
    max_rise_db: float = 3.0  # of the margin, from one spoken block to the next
    return_margin_db: float = -5.5  # after masking, a voice under this may be a bird or a crowd


PARAMETERS, CORRECTIONS = SpeechStateParameters(), Version2Corrections()

# The talker's state. PAUSING: briefly undetected. HIDDEN: undetected in sound that can mask them.
ABSENT, DETECTED, PAUSING, HIDDEN = range(4)

_INITIAL_STATE = create_record(
    **Thresholds()._asdict(),
    needs_corrections=False,
    talker=ABSENT,
    was_masked=False,  # and has not spoken at a positive margin since
    confident_count=0,  # consecutive blocks above `enter_probability`
    undetected_count=0,
    faint_count=0,
    loud_count=0,
    pause_count=PARAMETERS.pause_block_count,  # blocks since the last confirmed word
    word_count=0,  # consecutive blocks with a word
    power=0.0,  # mean over about 0.3 s
    dropout_probability=0.0,  # of the last block that was not quiet
    previous_dropout_probability=0.0,
    # These are updated only while the talker speaks. The means are over about 2 s.
    talker_power=0.0,
    mean_margin_db=0.0,
    held_margin_db=0.0,
    last_margin_db=0.0,
    spoken_count=0,
)


@inner_kernel
def _update_level(state: Record, power: float, level_dbfs: float) -> None:
    state.power += 0.3 * (power - state.power)
    state.faint_count = state.faint_count + 1 if level_dbfs < PARAMETERS.faint_dbfs else 0
    masking_power = PARAMETERS.masking_power_ratio * state.talker_power
    step = 1 if state.power > (masking_power if masking_power else PARAMETERS.loud_power) else -1
    state.loud_count = min(max(state.loud_count + step, 0), PARAMETERS.masking_block_count)


@inner_kernel
def _detect_talker(state: Record, probability: float, was_present: bool) -> bool:
    """Apply hysteresis: enter above `enter_probability`, stay above `stay_probability`."""
    is_confident = probability > state.enter_probability and not state.faint_count
    state.confident_count = state.confident_count + 1 if is_confident else 0
    if was_present:
        is_audible = state.faint_count < PARAMETERS.faint_block_count
        return probability > state.stay_probability and is_audible
    is_certain = probability > state.certain_probability
    return state.confident_count >= (1 if is_certain else PARAMETERS.enter_block_count)


@inner_kernel
def _update_talker(state: Record, margin_db: float, is_quiet: bool) -> None:
    state.spoken_count += 1
    weight = 1 / min(state.spoken_count, 20)
    state.talker_power += weight * (state.power - state.talker_power)
    state.mean_margin_db += weight * (margin_db - state.mean_margin_db)
    limit_db = np.inf
    if state.needs_corrections and state.spoken_count > 1:
        # The block in which noisy sound stops looks clean, so a rise needs a second one with sound.
        rise_limit_db = state.last_margin_db + CORRECTIONS.max_rise_db
        limit_db = state.held_margin_db if is_quiet else rise_limit_db
    state.held_margin_db, state.last_margin_db = min(margin_db, limit_db), margin_db


@inner_kernel
def _detect_word(state: Record, output: Record, is_quiet: bool) -> bool:
    has_word = output.speaking > state.speaking_probability
    if not state.needs_corrections:
        return has_word
    if is_quiet:  # a pause, unless the two blocks before it already had dropouts
        probability = min(state.dropout_probability, state.previous_dropout_probability)
        return has_word and probability > CORRECTIONS.dropout_probability
    state.previous_dropout_probability = state.dropout_probability
    state.dropout_probability = output.dropouts
    return has_word


@inner_kernel
def _update_pause(state: Record, is_speaking: bool) -> None:
    """The start of a noise can be taken for a word, so a confirmed pause needs several to end."""
    state.word_count = state.word_count + 1 if is_speaking else 0
    if not is_speaking:
        state.pause_count += 1
    elif (
        state.pause_count < PARAMETERS.pause_block_count
        or state.word_count >= PARAMETERS.resume_block_count
    ):
        state.pause_count = 0


@inner_kernel
def _advance_talker(state: Record, is_detected: bool, was_present: bool, has_fallen: bool) -> int:
    """Return the talker's next state."""
    state.undetected_count = 0 if is_detected else state.undetected_count + 1
    if is_detected:
        return DETECTED
    if state.talker == HIDDEN:
        return HIDDEN if state.loud_count else ABSENT
    is_loud = state.loud_count == PARAMETERS.masking_block_count
    is_held = was_present and state.undetected_count <= PARAMETERS.hold_block_count
    if is_held and not (is_loud and has_fallen):
        return PAUSING
    return HIDDEN if is_loud else ABSENT


@kernel
def _update_speech_state(
    outputs: np.ndarray, rows: np.ndarray, states: np.ndarray, masked_margin_db: float
) -> None:
    state = states[0]
    for block in range(len(rows)):
        output, row = outputs[block], rows[block]
        was_present = state.talker in (DETECTED, PAUSING)
        power = 10 ** (row.level_dbfs / 10)
        _update_level(state, power, row.level_dbfs)
        is_doubtful = state.was_masked and output.margin_db < CORRECTIONS.return_margin_db
        is_rejected = state.needs_corrections and is_doubtful
        is_detected = _detect_talker(state, output.talker, was_present) and not is_rejected
        if is_detected and not was_present:
            state.spoken_count = 0
        fall_db = state.mean_margin_db - output.margin_db
        has_fallen = state.spoken_count > 0 and fall_db > PARAMETERS.fall_db
        is_quiet = was_present and power < PARAMETERS.quiet_power_ratio * state.talker_power
        has_word = _detect_word(state, output, is_quiet)
        is_speaking = is_detected and (has_word or not was_present)
        if is_speaking:
            _update_talker(state, output.margin_db, is_quiet)
        row.unheld_margin_db = state.held_margin_db if is_quiet else output.margin_db
        state.talker = _advance_talker(state, is_detected, was_present, has_fallen or is_rejected)
        if state.talker == HIDDEN:
            state.was_masked = state.spoken_count > 0
            row.state, row.normal_margin_db = MASKED, min(output.margin_db, masked_margin_db)
            row.cuts_off = state.pause_count < PARAMETERS.pause_block_count
        elif state.talker == ABSENT:
            row.state = NO_SIGNAL if row.level_dbfs <= PARAMETERS.silent_dbfs else NO_SPEECH
            state.pause_count, state.was_masked = PARAMETERS.pause_block_count, False
        else:
            row.state, row.normal_margin_db = SPEECH, state.held_margin_db
            row.is_speaking = is_speaking and not is_quiet
            if is_speaking and output.margin_db > 0:
                state.was_masked = False
            # In a new or a heavy noise, a pause cannot be told from a masked word.
            is_noisy = has_fallen or state.was_masked or output.margin_db < masked_margin_db / 2
            if is_quiet or not is_noisy:
                _update_pause(state, is_speaking)


def convert_il_to_margin_db(il: float, slope_per_db: float) -> float:
    """Invert `il = logistic(slope_per_db * margin_db)`."""
    return log(il / (1 - il)) / slope_per_db


class SpeechStateTracker:
    """The stage for one channel. Only `faint_dbfs` and `loud_power` depend on the input gain."""

    def __init__(self, model: Model) -> None:
        self.state = _INITIAL_STATE.copy()
        self.state[list(Thresholds._fields)] = tuple(model.thresholds)
        self.state["needs_corrections"] = model.needs_corrections
        self._masked_margin_db = convert_il_to_margin_db(PARAMETERS.masked_il, model.slope_per_db)

    def process(self, outputs: np.ndarray, rows: np.ndarray) -> None:
        """Set "state", the normal listener's margins, "is_speaking" and "cuts_off" in `rows`."""
        _update_speech_state(outputs, rows, self.state, self._masked_margin_db)
