"""The text of the window's dialogs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ilstream.results.result import Result

UNSAVED_SURVEY = "The survey has unsaved positions. Save it?"
UNSAVED_RUN = "This run of {minutes:.0f} min is not saved. Save a report?"
SAVED = "Saved as {path}"
PASS_MARK_PROMPT = "The percentage of words that a run or a position needs to pass (0 for none):"
RETRY_HINT = "Check that a microphone is connected and permitted, and then press Retry."
COMPILING = "Preparing the meter for this computer. This happens only once."

CALIBRATION_NEEDS_MICROPHONE = "Select a microphone in the first list, and then calibrate it."
CALIBRATION_METHOD = "The instrument that gives the true sound level."
CALIBRATION_WITH_METER = (
    "Make a steady noise that is well above the background, such as a fan or pink noise. Hold a "
    "sound level meter beside the microphone, enter its reading, and press Measure."
)
CALIBRATION_WITH_TONE = (
    "Fit the calibrator to the microphone and switch it on. Enter its level, and press Measure."
)
CALIBRATION_RUNNING = "Measuring. Keep the sound steady, and do not talk."
CALIBRATION_FAILED = "The calibration was not changed: {error}."
MEASURE = "Measure the sound for a few seconds, and store the calibration."
FORGET = "Delete this microphone's calibration."


def format_calibration(full_scale_db_spl: float | None) -> str:
    """Return the state of a microphone's calibration."""
    if full_scale_db_spl is None:
        return "This microphone is not calibrated."
    return (
        f"Calibrated: a full-scale sine is {full_scale_db_spl:.1f} dB SPL. "
        "Calibrate again if the microphone or its gain changes."
    )


def format_position_prompt(result: Result) -> str:
    """Return the prompt for the name of a survey position."""
    return f"The last {result.duration_s:.0f} s: {result.headline}.\nName of this position:"
