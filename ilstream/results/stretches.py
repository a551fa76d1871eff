"""Segments a recording into the stretches that need attention: poor, masked or too quiet."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ilstream.pipeline.causes import NO_LOSS_IL
from ilstream.pipeline.readings import BLOCK_S, HOP_S
from ilstream.results.diagnosis import diagnose_blocks
from ilstream.results.smoothing import compute_moving_mean
from ilstream.text import advice
from ilstream.text.ratings import GOOD_IL, is_good

if TYPE_CHECKING:
    from ilstream.results.result import Result


class StretchParameters(NamedTuple):
    """How blocks are grouped into stretches."""

    max_gap_s: float = 2.0  # dips closer together than this are one stretch
    min_block_count: int = 3
    max_duration_s: float = 60.0
    min_step_il_s: float = 1.5  # depth times length; steady noise varies by about half of this
    min_loss_il_s: float = 0.1  # depth times length; less is a brief or shallow dip
    max_lead_in_count: int = 32  # the meter takes up to this many blocks to declare masking
    min_following_masked_count: int = 10
    room_context_s: float = 6.0  # on each side, since a room estimate needs 5 s of speech
    min_level_deficit_db: float = 12.0  # under the programme's dialogue level, to count as quiet
    level_block_count: int = 30  # of words, over which that level is averaged


PARAMETERS = StretchParameters()

# An optional column: the power of the dialogue alone in each block, from a stem.
DIALOGUE_POWER_COLUMN = "dialogue_power"


class Stretch(NamedTuple):
    """A span of speech that is not good, or of masking sound."""

    start_s: float
    end_s: float
    mean_il: float
    lowest_il: float
    cause: str | None
    masked: bool  # whether no talker was detected for most of it
    noise_reduction_db: float | None  # as for a whole result
    action: str | None  # what to change, and by how much


class QuietStretch(NamedTuple):
    """A span of dialogue far under the programme's dialogue level."""

    start_s: float
    end_s: float
    deficit_db: float


def find_stretches(result: Result) -> list[Stretch]:
    """Return the masked stretches, and those under both the threshold and the good band."""
    spans = find_spans(result, min(result.threshold, GOOD_IL))
    return [_describe_span(result, span) for span in spans if not is_good(result.il[span].mean())]


def rank_stretches(result: Result) -> list[Stretch]:
    """Sort `result.stretches` by depth times length, worst first.

    Depth counts from the median where that is under the threshold. Masking sound that starts in a
    pause may be an interlude, so it is omitted unless the masked time is excessive.
    """
    reference_il = min(result.threshold, result.percentiles.get(50, 1))
    losses = {}
    for stretch in result.stretches:
        blocks = slice(*result.time_s.searchsorted((stretch.start_s + HOP_S, stretch.end_s + 1e-6)))
        if not stretch.masked or result.has_excess_masking or result.cuts_off[blocks].any():
            losses[stretch] = np.nansum(np.maximum(reference_il - result.il[blocks], 0))
    return sorted(losses, key=lambda stretch: (-losses[stretch], stretch.mean_il))


def compute_worst_stretch_score(result: Result) -> float | None:
    """Return the lowest mean `il` of any stretch of speech, whatever the threshold."""
    for limit_il in GOOD_IL, NO_LOSS_IL:
        spans = [span for span in find_spans(result, limit_il) if not _is_masked(result, span)]
        if spans and result.score is not None:
            return min(result.score, *(float(result.il[span].mean()) for span in spans))
    return result.score


def find_spans(result: Result, limit_il: float) -> Iterator[np.ndarray]:
    """Yield the block indices of each span that is masked or under `limit_il`."""
    has_value = result.is_scored | result.is_masked
    indices = np.flatnonzero((result.is_scored & (result.il < limit_il)) | result.is_masked)
    starts_in_pause = result.is_masked & ~result.cuts_off
    is_break = np.diff(result.time_s[indices]) > PARAMETERS.max_gap_s
    for run in np.split(indices, 1 + np.flatnonzero(is_break | np.diff(starts_in_pause[indices]))):
        if len(run) >= PARAMETERS.min_block_count:
            span = run[0] + np.flatnonzero(has_value[run[0] : run[-1] + 1])
            yield from [span] if starts_in_pause[run[0]] else _split_span(result, span, limit_il)


def _split_span(result: Result, span: np.ndarray, limit_il: float) -> Iterator[np.ndarray]:
    """Split at each step in `il`, and then in halves until no part exceeds the maximum duration."""
    stack = [span]
    while stack:
        span = stack.pop()
        il = result.il[span]
        cusum_il_s = np.abs(np.cumsum(il - il.mean())) * HOP_S  # peaks at a step
        if cusum_il_s.max() > PARAMETERS.min_step_il_s:
            stack += reversed(np.split(span, [cusum_il_s.argmax() + 1]))
        elif np.ptp(result.time_s[span]) >= PARAMETERS.max_duration_s:
            stack += reversed(np.array_split(span, 2))
        elif np.sum(limit_il - il) * HOP_S >= PARAMETERS.min_loss_il_s:
            yield span


def _is_masked(result: Result, span: np.ndarray) -> bool:
    """Return whether `span` is mostly masked, or is the held reading before masking is declared."""
    following = result.is_masked[span[-1] + 1 :][: PARAMETERS.min_following_masked_count]
    is_lead_in = (
        len(span) <= PARAMETERS.max_lead_in_count
        and following.sum() == PARAMETERS.min_following_masked_count
    )
    return bool(is_lead_in or result.is_masked[span].mean() > 0.5)


def _describe_span(result: Result, span: np.ndarray) -> Stretch:
    context_count = round(PARAMETERS.room_context_s / HOP_S)
    first = max(span[0] - context_count, 0)
    context = first + np.flatnonzero(result.is_scored[first : span[-1] + context_count])
    diagnosis = diagnose_blocks(result.arrays, span, context)
    is_masked = _is_masked(result, span)
    return Stretch(
        float(result.time_s[span[0]] - BLOCK_S),
        float(result.time_s[span[-1]]),
        float(result.il[span].mean()),
        float(result.il[span].min()),
        diagnosis.cause,
        is_masked,
        diagnosis.noise_reduction_db,
        advice.CHECK_MASKED if is_masked else diagnosis.action,
    )


def find_quiet_stretches(result: Result) -> list[QuietStretch]:
    """Return the spans of dialogue far under its mean power, outside `result.stretches`."""
    power = result.arrays.get(DIALOGUE_POWER_COLUMN)
    is_word = result.is_scored & result.is_speaking
    if power is None:  # subtract the estimated noise
        snr_db = np.nan_to_num(result.block_snr_db, nan=np.inf)
        power = 10 ** (result.level_dbfs / 10) / (1 + 10 ** (-snr_db / 10))
    # An even count of the stretch boundaries before a block puts it outside every stretch.
    boundaries_s = np.sort([time_s for each in result.stretches for time_s in each[:2]])
    boundary_counts = boundaries_s.searchsorted(result.time_s)
    words = np.flatnonzero(is_word & (boundary_counts % 2 == 0) & (power > 0))
    if len(words) < 2 * PARAMETERS.level_block_count:
        return []
    # Levels are smoothed in dB, so that a step is located at its centre.
    level_db = 10 * np.log10(power[words])
    reference_db = 10 * np.log10(power[words].mean())
    smooth_db = compute_moving_mean(level_db, PARAMETERS.level_block_count)
    crest_db = np.median(
        10 * np.log10(compute_moving_mean(power[words], PARAMETERS.level_block_count)) - smooth_db
    )
    is_quiet = smooth_db + crest_db < reference_db - PARAMETERS.min_level_deficit_db
    if is_quiet.all() or not is_quiet.any():
        return []
    normal_power, quiet = power[words[~is_quiet]].mean(), words[is_quiet]
    is_break = np.diff(result.time_s[quiet]) > 2 * PARAMETERS.max_gap_s
    return [
        QuietStretch(
            float(result.time_s[run[0]] - BLOCK_S),
            float(result.time_s[run[-1]]),
            float(10 * np.log10(normal_power / power[run].mean())),
        )
        for run in np.split(
            quiet, 1 + np.flatnonzero(is_break | (np.diff(boundary_counts[quiet]) > 0))
        )
        if len(run) >= PARAMETERS.level_block_count // 2
    ]
