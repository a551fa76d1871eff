"""The current status of a run, shared by the window and the terminal view."""

import math
from typing import NamedTuple

from ilstream.audio.sources.source import Source
from ilstream.live.history import History
from ilstream.live.monitor import Update
from ilstream.live.onset_log import Onset
from ilstream.live.session import Session
from ilstream.models.outputs import SNR_RANGE_DB
from ilstream.pipeline.readings import Flag, State
from ilstream.text import live as text
from ilstream.text import stipa as stipa_text
from ilstream.text.formatting import format_timestamp
from ilstream.text.ratings import get_score_band, round_as_shown


class Status(NamedTuple):
    """A value and its meaning, or the reason that there is none. Without one, `il` is NaN."""

    state: str
    detail: str
    il: float = math.nan
    margin_db: float = math.nan
    is_masked: bool = False  # the value is for sound without a talker, and is not in the score
    sti: float = math.nan  # measured, while the test signal plays; `il` is then NaN

    @property
    def has_value(self) -> bool:
        """Whether there is a number to show."""
        return math.isfinite(self.il)


WAITING = Status("waiting", text.WAITING_DETAIL)
NO_INPUT = Status("no input", text.NO_INPUT_DETAIL)


def get_status(update: Update, source: Source) -> Status:
    """Return the status at the last reading of `update`, which must have one."""
    reading = update.readings[-1]
    if math.isfinite(reading.il):
        is_masked = reading.state is not State.SPEECH
        detail = text.MASKED_DETAIL if is_masked else get_score_band(reading.il).meaning
        return Status(reading.state.value, detail, reading.il, reading.margin_db, is_masked)
    if reading.stipa:
        sti = math.nan if reading.sti is None else round_as_shown(reading.sti)
        detail = stipa_text.format_status_detail(reading.stipa, source.sample_rate)
        return Status(reading.state.value, detail, sti=sti)
    if reading.flags & Flag.LOST_SAMPLES:
        return Status("gap", text.GAP_DETAIL)
    if update.active_channel:
        detail = text.SILENT_CHANNEL_DETAIL.format(active_channel=update.active_channel)
    elif reading.state is not State.NO_SIGNAL:
        detail = text.NO_SPEECH_DETAIL
    else:
        detail = source.silence_hint
    return Status(reading.state.value, detail)


def get_transport_status(session: Session, last_status: Status) -> Status | None:
    """Return the status of a failed, finished or paused source, or None if it is running.

    A paused replay keeps the value of `last_status`.
    """
    replay = session.replay
    if session.monitor.fault:
        return NO_INPUT
    if session.has_ended:
        can_seek = replay and replay.duration_s is not None
        return Status("finished", text.FINISHED_DETAIL if can_seek else text.NOT_SEEKABLE_DETAIL)
    if not (replay and replay.paused):
        return None
    if math.isfinite(last_status.sti):
        return last_status._replace(state="paused")
    if last_status.has_value and session.monitor.meter.model is session.options.model:
        return last_status._replace(state="paused")
    return Status("paused", text.PAUSED_DETAIL)


def format_time(history: History, time_s: float, decimals: int) -> str:
    """Return the clock time for a real-time source, or else the position in the recording."""
    if history.is_real_time:
        return f"{history.get_clock_time(time_s):%H:%M:%S}"
    return format_timestamp(time_s, decimals)


def format_onset_error(onset: Onset) -> str:
    """Return the detected time minus the true time, or "" if the true time is unknown."""
    return "" if onset.true_s is None else f"{onset.detected_s - onset.true_s:+z.2f} s"


def normalize_snr(snr_db: float) -> float:
    """Return the height of an octave's bar, from 0 to 1."""
    min_db, max_db = SNR_RANGE_DB
    return min(max((snr_db - min_db) / (max_db - min_db), 0), 1)
