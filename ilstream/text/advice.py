"""Advice: an action with its size, the score that it reaches, and the cause."""

from statistics import fmean
from typing import TYPE_CHECKING

from ilstream.pipeline.causes import (
    BANDWIDTH,
    DISTORTION,
    DROPOUTS,
    NO_LOSS_IL,
    NOISE,
    REVERBERATION,
)
from ilstream.text.diagnosis import format_rt60, format_snr
from ilstream.text.formatting import format_time_span
from ilstream.text.ratings import GOOD_IL, is_good

if TYPE_CHECKING:
    from ilstream.results.diagnosis import Diagnosis
    from ilstream.results.result import Result

# Actions are also the names of markers, so they contain no comma.
CHECK_MASKED = "Lower the background if anyone is speaking"
_RAISE_LEVEL = "Raise the speech level for this listener"
_RAISE_INAUDIBLE_LEVEL = "Raise the speech level"
_REMOVALS = {
    NOISE: "Remove the background noise",
    REVERBERATION: "Reduce the reverberation or move closer",
    BANDWIDTH: "Restore the missing frequencies",
    DROPOUTS: "Stop the dropouts",
    DISTORTION: "Remove the distortion",
}
_TARGET = f"{GOOD_IL:.0%}"
_MIN_NOTABLE_GAIN = 0.05  # the model credits absent causes with nearly this much
_MIN_AUDIBLE_DB_SPL = 30.0  # under this, even normal hearing loses words in quiet
_MIN_TILT_DB = 8.0  # between the SNRs of bass and treble, for noise to be called rumble or hiss
# By the inverse square law, which holds only while the direct sound dominates.
_DISTANCE_CHANGES = {
    6: "halve the distance to the talker",
    9: "move three times closer to the talker",
    12: "move four times closer to the talker",
}
_MAX_DIRECT_FIELD_RT60_S = 0.7


def format_action(diagnosis: Diagnosis) -> str | None:
    """Return the one change to make, such as "Lower the background by 8 dB"; None if none."""
    if diagnosis.score is None or is_good(diagnosis.score):
        return None
    if diagnosis.score_without is None:
        return CHECK_MASKED if diagnosis.cause else None
    if _is_inaudible(diagnosis):
        return _RAISE_INAUDIBLE_LEVEL
    if remedy := diagnosis.remedy:
        changes = []
        if remedy.noise_reduction_db:
            changes.append(f"lower the background by {remedy.noise_reduction_db:.0f} dB")
        if remedy.rt60_s:
            changes.append(f"shorten the reverberation time to {remedy.rt60_s:.1f} s")
        action = " and ".join(changes)
        return action[0].upper() + action[1:]
    if _is_loss_mainly_hearing(diagnosis, max(diagnosis.score_without.values())):
        return _RAISE_LEVEL
    return _REMOVALS[_find_best_removal(diagnosis.score_without)] if diagnosis.cause else None


def format_advice(diagnosis: Diagnosis, *, is_mix: bool = False) -> str | None:
    """Return the action, its outcome and the cause; None if the model reports no causes.

    In a mix, the distance to the talker cannot be changed.
    """
    score, score_without = diagnosis.score, diagnosis.score_without
    if score is None or score_without is None:
        return diagnosis.cause and f"{CHECK_MASKED}: no talker is detected in it."
    cause = _format_cause(diagnosis)
    if is_good(score):
        return "No problem found." if score >= NO_LOSS_IL else f"No change is needed.{cause}"
    action, best_score = format_action(diagnosis), max(score_without.values())
    if _is_inaudible(diagnosis):
        level = f"{diagnosis.talker_db_spl:z.0f} dB SPL"
        return f"{action}: at {level} it is barely audible, if the calibration is right."
    if diagnosis.remedy:
        alternative = "" if is_mix else _format_distance_change(diagnosis)
        return f"{action}{alternative} to reach {_TARGET}.{cause}"
    if is_good(best_score) and diagnosis.cause:
        return f"{action} to reach {best_score:.0%}.{cause}"
    limit = (
        f"No single change reaches {_TARGET}: removing one cause gives {best_score:.0%} at most."
    )
    if action == _RAISE_LEVEL:
        return f"{action}, whose own difficulty causes most of the loss. {limit}"
    return f"{action} first. {limit}{cause}" if action else limit


def format_result_advice(result: Result) -> str | None:
    """Return the advice for a whole recording, whose mean can hide masked or poor stretches."""
    advice = format_advice(result.diagnosis, is_mix=result.dialogue_offset_s is not None)
    if result.score is None:
        return advice
    if result.has_excess_masking and result.masked_stretches:
        start_s, end_s, _ = max(result.masked_stretches, key=lambda each: each.end_s - each.start_s)
        masked = f"{CHECK_MASKED} from {format_time_span(start_s, end_s)}"
        if other_count := len(result.masked_stretches) - 1:
            masked += f", or in {other_count} shorter masked stretch{'es' * (other_count > 1)}"
        if action := result.diagnosis.action:
            masked += f". Elsewhere, {action[0].lower()}{action[1:]}"
        return f"{masked}."
    if advice is None:
        return None
    worst = next((each for each in result.ranked_stretches if each.action), None)
    is_loss_local = (result.share_good or 0) > 0.5
    if worst and (is_loss_local or is_good(result.score)):
        rest = "The rest is good."
        if other_count := len(result.ranked_stretches) - 1:
            rest = (
                f"{other_count} more stretch{'es need' if other_count > 1 else ' needs'} a change."
            )
        span = format_time_span(worst.start_s, worst.end_s)
        outcome = f" to reach {_TARGET} there" if worst.noise_reduction_db else ""
        return f"{worst.action} from {span}{outcome}. {rest}{_format_cause(result.diagnosis)}"
    if not is_good(result.score):
        return advice + _format_largest_reduction(result)
    if result.quiet_stretches:
        start_s, end_s, deficit_db = max(result.quiet_stretches, key=lambda q: q.end_s - q.start_s)
        span = format_time_span(start_s, end_s)
        return f"{format_level_action(deficit_db)} from {span} to match the rest."
    return advice


def format_level_action(deficit_db: float) -> str:
    """Return the action for a quiet stretch."""
    return f"Raise the dialogue by {deficit_db:.0f} dB"


def _format_largest_reduction(result: Result) -> str:
    """Return a sentence, with a leading space, if a stretch needs more than the mean does."""
    if not (result.noise_reduction_db and result.stretches):
        return ""
    worst = max(result.stretches, key=lambda stretch: stretch.noise_reduction_db or 0)
    if (worst.noise_reduction_db or 0) <= result.noise_reduction_db + 1:
        return ""
    span = format_time_span(worst.start_s, worst.end_s)
    return f" The stretch from {span} needs {worst.noise_reduction_db:.0f} dB."


def _find_best_removal(score_without: dict[str, float]) -> str:
    return max(score_without, key=score_without.__getitem__)


def _is_inaudible(diagnosis: Diagnosis) -> bool:
    return diagnosis.talker_db_spl is not None and diagnosis.talker_db_spl < _MIN_AUDIBLE_DB_SPL


def _is_loss_mainly_hearing(diagnosis: Diagnosis, best_score: float) -> bool:
    scores = diagnosis.score_by_listener
    if is_good(best_score) or not scores:
        return False
    return scores["normal"] >= best_score + _MIN_NOTABLE_GAIN


def _format_distance_change(diagnosis: Diagnosis) -> str:
    """Return ", or ...," with the change of distance that equals the noise reduction, or ""."""
    remedy, rt60_s = diagnosis.remedy, diagnosis.rt60_s
    if not remedy or remedy.rt60_s or (rt60_s and rt60_s > _MAX_DIRECT_FIELD_RT60_S):
        return ""
    reduction_db = remedy.noise_reduction_db or 0
    changes = (text for gain_db, text in _DISTANCE_CHANGES.items() if gain_db >= reduction_db)
    return next((f", or {text}," for text in changes), "")


def _format_cause(diagnosis: Diagnosis) -> str:
    """Return a sentence on the main cause, with a leading space, or ""."""
    cause, room, details = diagnosis.cause, diagnosis.cause_room, []
    if cause is None or diagnosis.score_without is None:
        return ""
    if cause != _find_best_removal(diagnosis.score_without):
        details.append("a suppressor is hiding noise")
    elif cause == DISTORTION:
        details.append("clipping, a codec or a suppressor")
    elif cause == REVERBERATION and room.rt60_s is not None:
        details.append(format_rt60(room.rt60_s))
    elif cause == NOISE and room.snr_db is not None and room.band_snr_db is not None:
        tilt_db = fmean(room.band_snr_db[4:6]) - fmean(room.band_snr_db[:2])
        if abs(tilt_db) > _MIN_TILT_DB:
            details.append("rumble" if tilt_db > 0 else "hiss")
        details.append(f"SNR {format_snr(room.snr_db, room.snr_range_db)}")
    return f" The main cause is {cause}{f' ({", ".join(details)})' if details else ''}."
