"""Additive totals of readings, and the statistics derived from them.

Totals take constant memory, so the statistics of a run stay exact after its readings are thinned.
"""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ilstream.pipeline.readings import HOP_S, BlockColumns, Flag, State, get_flag_names
from ilstream.text.ratings import is_good

PERCENTILES = (10, 50, 90)


class ScoringParameters(NamedTuple):
    """How much speech a score needs, in readings."""

    min_reading_count: int = 5  # of any state
    min_spoken_count: int = 3  # with `is_speaking` set
    min_short_clip_spoken_count: int = 2  # the same, in a clip under `min_reading_count`
    max_required_spoken_count: int = 20  # however much masking sound there is


PARAMETERS = ScoringParameters()

_BIN_COUNT = 10_000  # of the `il` histogram, which matches the four decimals of a summary
_SPEECH, _NOISE = range(2)  # "noise": a reading with no talker, from a model that never says masked
_COUNTED = "readings", "spoken", "masked", "cut_off"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Statistics:
    """The figures that cover every reading of a recording or a run."""

    score: float | None
    """The mean of `il` over the speech, from 0 to 1; None if there is too little speech."""
    percentiles: dict[int, float]
    """The 10th, 50th and 90th percentiles of `il` over the speech; empty with no score."""
    share_good: float | None
    """The share of the speech time, from 0 to 1, that is rated good."""
    share_under_threshold: float | None
    """The share of the speech time, from 0 to 1, in which `il` is under the threshold."""
    speech_s: float
    """The time in which a talker is heard, pauses included."""
    masked_s: float
    """The time with loud sound and no detectable talker. It is not in the score."""
    cut_off_s: float
    """The part of `masked_s` that began in mid-speech."""
    flagged_s: dict[str, float]
    """The time for which each flag was raised, if it ever was."""
    channel_scores: list[float | None]
    """Each channel's own score; None for a channel that has no talker or is not scored."""
    includes_noise: bool
    """Whether the score covers noise alone, as with a model that never reports masking."""


@dataclass(frozen=True)
class Totals:
    """Sums over any set of readings."""

    # By kind of reading and bin of `il`: the count of readings, and the sum of their `il`.
    histogram: np.ndarray = field(default_factory=lambda: np.zeros((2, 2, _BIN_COUNT + 1)))
    counts: np.ndarray = field(default_factory=lambda: np.zeros(len(_COUNTED), int))
    flagged_s: np.ndarray = field(default_factory=lambda: np.zeros(len(Flag)))
    channel_sums: tuple[np.ndarray, ...] = ()  # each channel's count and sum of its own `il`

    def add(self, columns: BlockColumns, sign: int = 1) -> Totals:
        """Return these totals plus `columns`, or minus them if `sign` is -1."""
        il, state, flags = columns["il"], columns["state"], columns["flags"]
        is_masked = np.isfinite(il) & (state == State.MASKED)
        unmasked = np.flatnonzero(np.isfinite(il) & ~is_masked)
        kinds = np.where(state[unmasked] == State.SPEECH, _SPEECH, _NOISE)
        bins = (il[unmasked] * _BIN_COUNT).astype(int)
        histogram = self.histogram.copy()
        np.add.at(histogram[0], (kinds, bins), sign)
        np.add.at(histogram[1], (kinds, bins), sign * il[unmasked])

        masks = columns["is_speaking"], is_masked, is_masked & columns["cuts_off"]
        counts = np.array([len(il), *map(np.count_nonzero, masks)])
        flagged_s = HOP_S * np.count_nonzero(flags[:, None] & np.array(list(Flag)), axis=0)
        flagged_s[list(Flag).index(Flag.LOST_SAMPLES)] += columns["skipped_s"].sum(dtype=float)

        channel_il = columns["channel_il"].T
        sums = np.stack([np.isfinite(channel_il).sum(1), np.nansum(channel_il, 1, float)], axis=1)
        pairs = zip_longest(self.channel_sums, sign * sums, fillvalue=np.zeros(2))
        return Totals(
            histogram,
            self.counts + sign * counts,
            self.flagged_s + sign * flagged_s,
            tuple(old + new for old, new in pairs),
        )

    def compute_statistics(self, threshold: float, channel_count: int) -> Statistics:
        """Return the statistics for this onset `threshold` and number of input channels."""
        reading_count, spoken_count, masked_count, cut_off_count = self.counts.tolist()
        speech_count, noise_count = map(round, self.histogram[0].sum(axis=1))
        has_speech = _has_enough_speech(spoken_count, masked_count, reading_count)
        includes_noise = (
            noise_count > 0
            and speech_count + noise_count >= PARAMETERS.min_reading_count
            and not (has_speech and speech_count >= PARAMETERS.min_reading_count)
        )
        scored = self.histogram.sum(axis=1) if includes_noise else self.histogram[:, _SPEECH]
        counts, sums = scored[:, np.flatnonzero(scored[0] * (has_speech or includes_noise))]
        il, total_count = sums / counts, counts.sum()

        score, share_good, share_under_threshold, percentiles = None, None, None, {}
        if total_count:
            score, share_good, share_under_threshold = (
                float(values.sum() / total_count)
                for values in (sums, counts[is_good(il)], counts[il < threshold])
            )
            ranks = [round(percent / 100 * (total_count - 1)) for percent in PERCENTILES]
            ranked_il = il[counts.cumsum().searchsorted(ranks, side="right")]
            percentiles = dict(zip(PERCENTILES, ranked_il.tolist(), strict=True))

        channel_scores = [
            float(total / count) if count >= PARAMETERS.min_short_clip_spoken_count else None
            for count, total in self.channel_sums
        ]
        flagged_s = zip(get_flag_names(sum(Flag)), self.flagged_s.round(1).tolist(), strict=True)
        return Statistics(
            score=score,
            percentiles=percentiles,
            share_good=share_good,
            share_under_threshold=share_under_threshold,
            speech_s=round(speech_count * HOP_S, 1),
            masked_s=round((masked_count + (0 if includes_noise else noise_count)) * HOP_S, 1),
            cut_off_s=round(cut_off_count * HOP_S, 1),
            flagged_s={name: duration_s for name, duration_s in flagged_s if duration_s},
            channel_scores=channel_scores + [None] * (channel_count - len(channel_scores)),
            includes_noise=includes_noise,
        )


def _has_enough_speech(spoken_count: int, masked_count: int, reading_count: int) -> bool:
    """Masking sound yields false words, so the requirement grows with `masked_count`."""
    is_short_clip = reading_count < PARAMETERS.min_reading_count
    base_count = (
        PARAMETERS.min_short_clip_spoken_count if is_short_clip else PARAMETERS.min_spoken_count
    )
    return spoken_count >= min(base_count + masked_count // 2, PARAMETERS.max_required_spoken_count)
