"""The result of a whole recording or run."""

from __future__ import annotations  # so that `inspect.signature` needs no pandas or matplotlib

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ilstream.audio.reader import Video
from ilstream.pipeline.readings import BLOCK_S, HOP_S, State, to_json_value
from ilstream.results.attributes.mix import MixAttributes
from ilstream.results.attributes.sti import StiAttributes
from ilstream.results.attributes.summary_keys import SUMMARY_DECIMALS
from ilstream.results.diagnosis import Diagnosis, diagnose_blocks
from ilstream.results.masked_stretches import MaskedStretch, find_masked_stretches
from ilstream.results.onsets import Onset, OnsetTracker
from ilstream.results.stretches import (
    QuietStretch,
    Stretch,
    compute_worst_stretch_score,
    find_quiet_stretches,
    find_stretches,
    rank_stretches,
)
from ilstream.results.totals import PARAMETERS, Statistics
from ilstream.text import ratings, result_notes
from ilstream.text import stipa as stipa_text
from ilstream.text.advice import format_result_advice
from ilstream.text.binaural import format_assumed_ear_note
from ilstream.text.result_repr import format_result_repr
from ilstream.text.verdict import format_headline

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_SATURATION_SCORES = (0.99, 0.998)  # between these, `margin_db` changes over to the mean margin


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(StiAttributes, Statistics, MixAttributes):
    """Every reading of a recording, and their summary. `analyze` returns one.

    Each key of `summary()` is an attribute. A notebook shows a result as a plot and a table.

    Example:
        >>> result = ilstream.analyze("talk.wav")
        >>> result.score > 0.9, result.cause, result.onsets_s
        (True, None, [])
        >>> result.time_s[:3]
        array([0.125, 0.225, 0.325])
    """

    file: str
    """The path as given, a device's name, or "" for an array."""
    duration_s: float
    """The length of the audio, gaps included."""
    channels: int
    """The number of input channels."""
    model: str
    """The model's name."""
    model_version: str
    """The start of the model file's SHA-256. Scores are comparable within one version only."""
    threshold: float
    """The `il` under which an onset is detected."""
    slope_per_db: float
    """The slope in `il = logistic(slope_per_db * margin_db)`, for this model and listener."""
    listener: str
    """The name of the listener that the score is for."""
    is_level_assumed: bool = False
    """Whether the listener's score depends on a level that is not calibrated."""
    assumed_ear: str | None = None
    """For unequal ears without `binaural`: "left", "right" or "mixed", whichever is better."""
    is_channel_fixed: bool = False
    """Whether one of several channels was requested."""
    source_notes: tuple[str, ...] = ()
    """The part of `notes` that concerns the source."""
    track: int | None = None
    """The audio track, from 1, if there are several."""
    video: Video | None = None
    """The picture's frame rate and timecode, if there is one."""
    missing_s: float = 0.0
    """The time that could not be read: gaps, and a truncated end."""
    missing_share: float = 0.0
    """`missing_s` as a share of the whole recording, from 0 to 1."""
    incomplete: bool = False
    """Whether a transfer was interrupted and could not be resumed."""
    read_error: str | None = None
    """Why `analyze_many` could not read the recording. It is also the `reason`."""

    @cached_property
    def is_speech(self) -> np.ndarray:
        """Which blocks have a talker and a reading."""
        return (self.state == State.SPEECH) & np.isfinite(self.il)

    @cached_property
    def is_scored(self) -> np.ndarray:
        """Which blocks the score covers."""
        if self.includes_noise:
            return np.isfinite(self.il) & (self.state != State.MASKED)
        return self.is_speech & (self.score is not None)

    @cached_property
    def is_masked(self) -> np.ndarray:
        """Which blocks have loud sound and no detectable talker."""
        return np.isfinite(self.il) & ~self.is_speech & ~self.is_scored

    @property
    def masked_stretches(self) -> list[MaskedStretch]:
        """The time spans of `masked_s`, in order."""
        return find_masked_stretches(self.time_s[self.is_masked], self.cuts_off[self.is_masked])

    @property
    def margin_db(self) -> float | None:
        """The constant margin that would give `score`; where that saturates, the mean margin."""
        margins_db = self.block_margin_db[self.is_scored]
        if self.score is None or not len(margins_db):
            return None
        centred_score = np.clip(2 * self.score - 1, -0.999999, 0.999999)
        constant_db = 2 * np.arctanh(centred_score) / self.slope_per_db
        mean_weight = np.interp(self.score, _SATURATION_SCORES, (0, 1))
        margin_db = constant_db + mean_weight * (margins_db.mean() - constant_db)
        return float(np.clip(margin_db, margins_db.min(), margins_db.max()))

    @property
    def il_p10(self) -> float | None:
        """The 10th percentile of `il` over the speech."""
        return self.percentiles.get(10)

    @property
    def il_p50(self) -> float | None:
        """The median of `il` over the speech."""
        return self.percentiles.get(50)

    @property
    def il_p90(self) -> float | None:
        """The 90th percentile of `il` over the speech."""
        return self.percentiles.get(90)

    @property
    def channel(self) -> int:
        """The channel that most of the score came from, from 1."""
        if self.score is None and self.stipa and not self.is_channel_fixed:
            return self._stipa[0] + 1
        channels = self.block_channel[self.is_scored if self.is_scored.any() else slice(None)]
        return int(np.bincount(channels).argmax()) if len(channels) else 1

    @cached_property
    def onsets(self) -> list[Onset]:
        """Each fall under the threshold, with its time, depth, duration and cause."""
        tracker = OnsetTracker()
        tracker.add(self.arrays, self.threshold)
        return list(tracker.onsets.values())

    @property
    def onsets_s(self) -> list[float]:
        """When each onset began."""
        return self.onset_s[np.isfinite(self.onset_s)].tolist()

    @property
    def onset_causes(self) -> list[str | None]:
        """The cause of the loss that follows each onset."""
        return [onset.cause for onset in self.onsets]

    @property
    def onset_depths(self) -> list[float]:
        """How far `il` fell after each onset, at its lowest."""
        return [onset.depth for onset in self.onsets]

    @property
    def onset_durations_s(self) -> list[float]:
        """From each onset to its recovery or, with none, to the last reading of the talker."""
        return [onset.duration_s for onset in self.onsets]

    @cached_property
    def recoveries_s(self) -> list[float]:
        """When each recovery began."""
        return self.recovery_s[np.isfinite(self.recovery_s)].tolist()

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The cause, the advice and the room's numbers as one object."""
        return diagnose_blocks(self.arrays, self.is_scored)

    @property
    def has_excess_masking(self) -> bool:
        """Whether `masked_s` exceeds a tenth of `speech_s`, so that the score is no verdict."""
        return ratings.has_excess_masking(self.masked_s, self.speech_s)

    @property
    def rating(self) -> str | None:
        """The verdict in a word: good, fair, poor, bad or masked. None with no score."""
        if self.score is None:
            return None
        return ratings.get_rating(self.score, self.masked_s, self.speech_s)

    @property
    def headline(self) -> str:
        """The verdict in a line, or why there is no score."""
        if self.score is None:
            return stipa_text.format_headline(self) if self.has_test_signal else str(self.reason)
        return format_headline(self.score, self.masked_s, self.speech_s)

    @cached_property
    def advice(self) -> str | None:
        """What to change and by how much, and the main cause."""
        return format_result_advice(self)

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Each span that is masked or not good, in order of time, with the change that it needs."""
        return find_stretches(self)

    @cached_property
    def ranked_stretches(self) -> list[Stretch]:
        """`stretches`, worst first, without masking sound that may be a short interlude."""
        return rank_stretches(self)

    @cached_property
    def quiet_stretches(self) -> list[QuietStretch]:
        """Each span of dialogue that is 12 dB or more under the dialogue's overall level."""
        return find_quiet_stretches(self)

    @property
    def worst_stretch_score(self) -> float | None:
        """The lowest mean `il` of any stretch of speech; `score` if there is no such stretch."""
        return compute_worst_stretch_score(self)

    @property
    def reason(self) -> str | None:
        """Why there is no score, or None if there is one."""
        if self.score is not None:
            return None
        if self.has_test_signal:
            return stipa_text.NOT_SPEECH
        if self.duration_s == 0:
            return self.read_error or result_notes.NO_AUDIO
        if len(self.il) < PARAMETERS.min_reading_count:
            min_duration_s = BLOCK_S + (PARAMETERS.min_short_clip_spoken_count - 1) * HOP_S
            return result_notes.format_too_short(self.duration_s, min_duration_s)
        if (self.state == State.NO_SIGNAL).all():
            return result_notes.format_silent(self.channel if self.is_channel_fixed else None)
        if self.masked_s:
            return result_notes.ALL_MASKED
        if self.speech_s:
            return result_notes.format_too_little_speech(PARAMETERS.min_spoken_count * HOP_S)
        return result_notes.NO_SPEECH

    @property
    def notes(self) -> list[str]:
        """Sentences on anything else that bears on the score."""
        notes = [result_notes.NOISE_SCORED] if self.includes_noise else []
        if len(listeners := dict.fromkeys(self.block_listener[self.is_scored])) > 1:
            notes.append(result_notes.format_listener_change_note(listeners))
        if self.assumed_ear:
            notes.append(format_assumed_ear_note(self.assumed_ear, self.channels))
        if self.is_level_assumed:
            notes.append(result_notes.LEVEL_ASSUMED)
        return [*notes, *stipa_text.format_notes(self), *self.source_notes]

    def summary(self) -> dict[str, Any]:
        """Collect everything but the arrays.

        Returns:
            A dict of plain values, as `ilstream analyze --json` prints it.

        Example:
            >>> ilstream.analyze("talk.wav").summary()["sample_rate"]
            16000
        """
        return {
            name: to_json_value(getattr(self, name), decimals)
            for name, decimals in SUMMARY_DECIMALS.items()
        }

    # These three are the only imports from a higher layer, as a result must display itself.

    def to_dataframe(self) -> DataFrame:
        """Tabulate the readings. This needs pandas.

        Returns:
            A row for each reading, with the columns of the CSV log.

        Example:
            >>> list(ilstream.analyze("talk.wav").to_dataframe().columns[:3])
            ['time_s', 'il', 'margin_db']
        """
        from ilstream.reports.result_display import create_readings_frame

        return create_readings_frame(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the curve with its threshold, onsets and causes, in seconds and `il`.

        Args:
            ax: the matplotlib axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Example:
            >>> ilstream.analyze("talk.wav").plot().get_ylabel()
            'intelligibility'
        """
        from ilstream.reports.result_display import plot_result

        return plot_result(self, ax)

    def _repr_html_(self) -> str:
        from ilstream.reports.result_display import render_result_html

        return render_result_html(self)

    def __repr__(self) -> str:
        return format_result_repr(self)
