"""The text of a live run's status, shared by the window and the terminal view."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ilstream.errors import IlstreamError
from ilstream.pipeline.readings import Flag
from ilstream.text.binaural import TWO_EARS, format_binaural_summary
from ilstream.text.diagnosis import format_rt60, format_snr, format_sti
from ilstream.text.ratings import is_good
from ilstream.text.result_notes import SWITCH_OFF_SUPPRESSOR
from ilstream.text.verdict import format_masking_warning

if TYPE_CHECKING:
    from ilstream.results.diagnosis import Diagnosis
    from ilstream.results.result import Result
    from ilstream.results.totals import Statistics

# The second line of a status.
WAITING_DETAIL = "for sound from the input"
NO_INPUT_DETAIL = "nothing is being measured"
NO_SPEECH_DETAIL = "listening for a talker"
MASKED_DETAIL = "no talker can be made out; not scored"
GAP_DETAIL = "some input was lost"
SILENT_CHANNEL_DETAIL = "this channel is silent, but channel {active_channel} is not"
PAUSED_DETAIL = "press Space to continue"
FINISHED_DETAIL = "press Space to play it again"
NOT_SEEKABLE_DETAIL = "this source cannot be rewound"

INPUT_LOST = "input was lost for a second or more"

TERMINAL_HEADER = (
    "{activity} {source} at {sample_rate} Hz; model {model}, {threshold}, for {listener}. "
    "Ctrl-C stops."
)
SILENT_PLAYBACK = "Playing silently: {reason}."
WRITE_FAILURE = "{error}; the meter continues without this file"
DEVICE_NOT_CONNECTED = "{name} is not connected, so the default input is in use."
INVALID_CALIBRATION = "{error}. The input is treated as uncalibrated."
STOPPED = "Stopped: {fault}"
STI_WITHHELD = "No STI ({reason})"
ASSUMED_LEVEL = "talker taken as {level_db:g} dB SPL"
NO_CHANGE_NEEDED = "No change is needed"

# Why no window can open.
NO_DISPLAY = "there is no display; a window needs a desktop and Qt's libraries"
DISPLAY_TIMEOUT = "the display did not respond within {timeout_s} s"
PYQT_MISSING = "PyQt6 is not installed (pip install PyQt6)"
QT_FAILED = "Qt cannot start on this display, or its libraries are missing"
QT_INSTALL_HINT = " (on Debian and Ubuntu: sudo apt install {packages})"

# The label and the tooltip of each flag's indicator.
FLAG_DESCRIPTIONS = {
    Flag.CLIPPING: ("clipping", "The input is overloaded. Reduce its gain."),
    Flag.LOST_SAMPLES: ("lost samples", "Some samples did not arrive, or were NaN or infinite."),
    Flag.NARROW_BAND: ("narrow band", "High frequencies are missing, as on a telephone."),
    Flag.WEAK_INPUT: ("weak input", "The speech is close to the input's noise. Raise the gain."),
    Flag.DROPOUTS: ("dropouts", "Parts of the speech are missing, as on a bad connection."),
    Flag.OVERLAPPING_SPEECH: ("overlapping", "A second person talks at the same time."),
    Flag.SUPPRESSED: (
        "suppressed",
        f"The input has passed through a noise suppressor. {SWITCH_OFF_SUPPRESSOR}.",
    ),
}
TREND_LABELS: dict[int | None, str] = {1: "↑ Improving", 0: "→ Steady", -1: "↓ Getting worse"}


def format_cause_and_advice(diagnosis: Diagnosis | None) -> tuple[str, str]:
    """Return a heading and a sentence. Both are empty while there is no reading to explain."""
    if diagnosis is None or (diagnosis.score is None and diagnosis.advice is None):
        return "", ""
    if diagnosis.advice is None:
        return "", "This model does not identify causes."
    if diagnosis.cause:
        return diagnosis.cause.capitalize(), diagnosis.advice
    return ("Clear" if is_good(diagnosis.score or 0) else "No single cause"), diagnosis.advice


def format_single_action(diagnosis: Diagnosis | None) -> str:
    """Return the one action of the simple view, or "" if there is no advice."""
    if diagnosis is None or diagnosis.score is None:
        return ""
    if is_good(diagnosis.score):
        return NO_CHANGE_NEEDED
    return diagnosis.action or diagnosis.advice or ""


def format_pass_mark_state(score: float, pass_mark: float | None) -> str:
    """Return how the displayed `score` compares with `pass_mark`, or "" without a mark."""
    if pass_mark is None:
        return ""
    return f"{'Meets' if score >= pass_mark else 'Below'} the pass mark of {pass_mark:.0%}"


def format_diagnosis_lines(diagnosis: Diagnosis) -> list[str]:
    """Return the advice, the STI and the room estimates as lines for a terminal."""
    ears = []
    if diagnosis.binaural:
        ears.append(f"{TWO_EARS}: {format_binaural_summary(diagnosis.binaural)}")
    if diagnosis.advice is None:
        return ears
    room = []
    if diagnosis.rt60_s is not None:
        room.append(f"Reverberation time {format_rt60(diagnosis.rt60_s, diagnosis.rt60_range_s)}")
    if diagnosis.snr_db is not None:
        room.append(f"SNR {format_snr(diagnosis.snr_db, diagnosis.snr_range_db)}")
    return list(
        filter(None, (diagnosis.advice, f"STI {format_sti(diagnosis)}", "; ".join(room), *ears))
    )


def format_masking_lines(statistics: Statistics) -> list[str]:
    """Return the line that warns of excess masking in a terminal, if there is any."""
    warning = format_masking_warning(statistics.masked_s, statistics.speech_s)
    return [f"So far, {warning}."] if warning else []


def format_moment(result: Result) -> str:
    """Return the score, rating and advice of a short stretch, or why it has no score."""
    if result.score is None:
        return (result.reason or "") if len(result.il) else ""
    return f"{result.score:.2f}, {result.rating}. {result.diagnosis.advice or ''}"


def format_impairment_warning(names: list[str]) -> str:
    """Return the warning for the impairments that are being added, or "" for none."""
    warning = f"{' + '.join(names)} added".upper() if names else ""
    return f"{warning} \N{MIDDLE DOT} N stops it" if names == ["noise"] else warning


def format_fault(fault: BaseException) -> str:
    """Return one line on why metering stopped."""
    return str(fault) if isinstance(fault, IlstreamError) else f"unexpected error: {fault!r}"


def format_onset_event(cause: str | None, true_time: str = "", error: str = "") -> str:
    """Return a terminal's line for an onset. `true_time` is that of an added impairment."""
    line = f"{cause or 'noise'} onset"
    return f"{line} (added at {true_time}, error {error})" if true_time else line


def format_alert(alert: Mapping[str, Any]) -> str:
    """Return one line for an alert event."""
    if alert["status"] == "cleared":
        return f"alert cleared: back at {alert['under']:g} or over"
    reason = "the input is lost" if alert["state"] == "gap" else alert["cause"]
    line = f"ALERT: under {alert['under']:g} for {alert['after_s']:g} s"
    return f"{line} ({reason})" if reason else line
