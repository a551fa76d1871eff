"""Why a result has no score or no STI, and the notes that qualify a score."""

from collections.abc import Iterable
from pathlib import Path

from ilstream.listeners.hearing_loss import ASSUMED_TALKER_DB_SPL

NO_AUDIO = "empty: there is no audio"
ALL_MASKED = "masked: no talker could be made out in the sound"
NO_SPEECH = "no speech was heard"

INTERRUPTED = "stopped before its end"
NOISE_SCORED = "no talker could be made out in the noise"
LEVEL_ASSUMED = f"uncalibrated: the talker is taken to be at {ASSUMED_TALKER_DB_SPL:g} dB SPL"

SWITCH_OFF_SUPPRESSOR = (
    "Switch off Windows' Audio enhancements "
    "(Settings > System > Sound > the microphone), or macOS's Voice Isolation "
    "(the menu bar's microphone icon > Mic Mode > Standard)"
)
STI_SUPPRESSED = f"the input has been through a noise suppressor. {SWITCH_OFF_SUPPRESSOR}"
STI_NOT_ESTIMATED = "this model does not estimate it"


def format_too_short(duration_s: float, min_duration_s: float) -> str:
    """Return the reason for a recording that is shorter than one word."""
    return f"too short: {duration_s:.3g} s, and a score needs {min_duration_s:g} s of words"


def format_silent(channel: int | None) -> str:
    """Return the reason for digital silence, on `channel` if one was requested."""
    return f"silent: no signal on channel {channel}" if channel else "silent: no signal"


def format_too_little_speech(min_speech_s: float) -> str:
    """Return the reason for a recording with too few words."""
    return f"too little speech: a score needs {min_speech_s:.1f} s of words"


def format_sti_too_short(min_speech_s: float) -> str:
    """Return why there is no STI yet."""
    return f"too little speech: it takes {min_speech_s:g} s"


def format_listener_change_note(listeners: Iterable[str]) -> str:
    """Return the note for a run that was scored for several listeners in turn."""
    return f"the listener was changed, so the score mixes {', '.join(listeners)}"


def format_thinning_note(retained_s: int, period_s: int) -> str:
    """Return the note for a run that retained `retained_s` of readings in every `period_s`."""
    return (
        f"the run was so long that only {retained_s} s in every {period_s} were kept: "
        "the score, percentiles and totals cover all of it, and the other figures that sample"
    )


def format_added_noise_note(kind: str, low_snr_db: float, high_snr_db: float) -> str:
    """Return the note for noise that the user added. `kind` is a name or a file's path."""
    snr = f"{low_snr_db:g}" if low_snr_db == high_snr_db else f"{low_snr_db:g} to {high_snr_db:g}"
    return f"noise ({Path(kind).name}) was added on purpose, at {snr} dB SNR"
