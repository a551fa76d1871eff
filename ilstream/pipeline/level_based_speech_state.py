"""The speech state for models that cannot detect a masked talker, or tell a word from a pause.

Those are the paper's model and version 1 files. The input's level stands in for those outputs.
"""

from collections import deque
from enum import Enum, auto
from math import nan
from typing import NamedTuple

import numpy as np

from ilstream.pipeline.rows import NO_SIGNAL, NO_SPEECH, SPEECH
from ilstream.pipeline.speech_state import CORRECTIONS, convert_il_to_margin_db
from ilstream.pipeline.speech_state import PARAMETERS as COMMON


class LevelBasedParameters(NamedTuple):
    """The thresholds that differ from `SpeechStateParameters`, or add to them."""

    enter_probability: float = 0.95
    stay_probability: float = 0.5
    hold_block_count: int = 15  # how long a reading is held after the talker was last detected
    masking_power_ratio: float = 0.6  # to the talker's power; weaker noise cannot mask them
    max_masked_block_count: int = 600  # how long masking noise is scored as speech
    max_masked_il: float = 0.2


PARAMETERS = LevelBasedParameters()


class TalkerState(Enum):
    """All but `ABSENT` are reported as `State.SPEECH`."""

    ABSENT = auto()
    DETECTED = auto()
    HIDDEN = auto()  # undetected, in noise that can mask them
    PAUSING = auto()  # briefly undetected


_ABSENT, _DETECTED, _HIDDEN, _PAUSING = TalkerState  # looking up an enum's member is slow


class LevelBasedSpeechStateTracker:
    """The stage for one channel. Only `faint_dbfs` and `loud_power` depend on the input gain."""

    def __init__(self, slope_per_db: float) -> None:
        self.talker = _ABSENT
        self._hidden_margin_db = convert_il_to_margin_db(PARAMETERS.max_masked_il, slope_per_db)
        self._noise_margin_db = convert_il_to_margin_db(COMMON.masked_il, slope_per_db)
        self._confident_count = self._loud_count = self._pause_count = 0
        self._undetected_count = PARAMETERS.max_masked_block_count
        self._power = 0.0  # mean over about 0.3 s
        self._talker_power = 0.0  # mean over about 2 s of the blocks with a detected talker
        self._recent_margins_db: deque[float] = deque(maxlen=3)

    def process(self, outputs: np.ndarray, rows: np.ndarray) -> None:
        """Set "state", "normal_margin_db" and "is_speaking" in `rows`."""
        inputs = outputs["talker"], outputs["margin_db"], rows["level_dbfs"]
        blocks = map(self.process_block, *(values.tolist() for values in inputs), strict=True)
        rows["state"], rows["normal_margin_db"], rows["is_speaking"] = zip(*blocks, strict=True)

    def process_block(
        self, talker_probability: float, margin_db: float, level_dbfs: float
    ) -> tuple[int, float, bool]:
        """Return the state, the margin and `is_speaking` for the next block."""
        power = 10 ** (level_dbfs / 10)
        is_silent = level_dbfs <= COMMON.silent_dbfs
        self._update_level(power)
        is_faint = is_silent or (self.talker is _ABSENT and level_dbfs < COMMON.faint_dbfs)
        is_detected = self._detect_talker(talker_probability) and not is_faint
        self.talker = self._advance_talker(is_detected, margin_db)
        if self.talker is not _ABSENT:
            is_quiet = power < COMMON.quiet_power_ratio * self._talker_power
            is_speaking = self.talker is _DETECTED and not is_quiet
            return SPEECH, self._limit_margin_db(margin_db, is_quiet), is_speaking
        self._recent_margins_db.clear()
        if self._loud_count > COMMON.masking_block_count:
            return NO_SPEECH, min(margin_db, self._noise_margin_db), False
        return NO_SIGNAL if is_silent else NO_SPEECH, nan, False

    def _update_level(self, power: float) -> None:
        self._power += 0.3 * (power - self._power)
        is_loud = power > (2 * self._talker_power or COMMON.loud_power)
        self._loud_count = self._loud_count + 1 if is_loud else 0

    def _detect_talker(self, probability: float) -> bool:
        """Apply hysteresis: enter above `enter_probability`, stay above `stay_probability`."""
        is_confident = probability > PARAMETERS.enter_probability
        self._confident_count = self._confident_count + 1 if is_confident else 0
        if self.talker is _ABSENT:
            return self._confident_count >= COMMON.enter_block_count
        return probability > PARAMETERS.stay_probability

    def _advance_talker(self, is_detected: bool, margin_db: float) -> TalkerState:
        """Return the talker's next state."""
        was_absent = self.talker is _ABSENT
        if is_detected:
            self._talker_power += (1 if was_absent else 0.05) * (self._power - self._talker_power)
            self._undetected_count = self._pause_count = 0
            return _DETECTED
        self._undetected_count += 1
        if was_absent:
            is_masking = self._loud_count > COMMON.masking_block_count
        else:
            is_masking = self._power > PARAMETERS.masking_power_ratio * self._talker_power
        is_recent = self._undetected_count < PARAMETERS.max_masked_block_count
        if is_masking and is_recent and margin_db < self._hidden_margin_db:
            self._pause_count = 0
            return _HIDDEN
        self._pause_count += 1
        is_held = not was_absent and self._pause_count <= PARAMETERS.hold_block_count
        return _PAUSING if is_held else _ABSENT

    def _limit_margin_db(self, margin_db: float, is_quiet: bool) -> float:
        """Hold the margin through quiet blocks, which would otherwise read as clean speech.

        A quiet block with a detected talker may be a far weaker one, so there the margin may fall.
        """
        recent_db = self._recent_margins_db
        if is_quiet and recent_db:
            median_db = sorted(recent_db)[len(recent_db) // 2]
            return min(median_db, margin_db) if self.talker is _DETECTED else median_db
        # The block in which the sound stops looks clean too, so a rise needs a second block.
        limit_db = recent_db[-1] + CORRECTIONS.max_rise_db if recent_db else margin_db
        recent_db.append(margin_db)
        return min(margin_db, limit_db)
