"""STIPA measurements and sound levels as text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ilstream.acoustics.bands import BAND_HZ, MIN_SAMPLE_RATE_HZ
from ilstream.acoustics.levels import FULL_SCALE_SINE_DBFS, convert_power_to_db
from ilstream.acoustics.sti import get_sti_letter
from ilstream.acoustics.stipa.measurement import PARAMETERS, Disturbance
from ilstream.acoustics.stipa.signal import format_sample_rate_refusal
from ilstream.text.diagnosis import format_sti
from ilstream.text.formatting import format_band_label, format_frequency
from ilstream.text.ratings import get_sti_rating

if TYPE_CHECKING:
    from ilstream.pipeline.options import Options
    from ilstream.pipeline.readings import StipaBlock
    from ilstream.results.result import Result

NOT_SPEECH = "test signal: STIPA is measured, and is not scored as speech"
SILENT = "the input is silent, so it has no test signal"
TOO_SHORT = (
    f"under {PARAMETERS.min_s:g} s of the test signal; record {PARAMETERS.standard_s:g} s or more"
)
DISTURBANCE_NOTES = {
    Disturbance.EXCLUDED: "a bang or a voice disturbed the measurement, and was left out",
    Disturbance.FLUCTUATING: "fluctuating sound disturbed the measurement, so the STI is "
    "unreliable; measure again when it is quiet, and add the noise with --ambient",
}
METHOD_NOTE = (
    "A measured STI follows IEC 60268-16, edition 5. ilstream is not a certified instrument."
)
PLAY_LABEL, WAIT_LABEL, STOP_LABEL = "Play STIPA", "Starting…", "Stop STIPA"
PLAY_TOOLTIP = "Play the test signal on the default output, to measure the STI. Start it quietly"
OCTAVE_TOOLTIP = "Each octave's level, and how much of its two modulations arrives, from 0 to 1"
STI_MARK_LABEL, STI_MARK_PROMPT = "STI mark", "The STI that a position needs to pass (0 for none):"
WAIT_HINT = "Keep still and quiet."
KEEP_HINT = "The figures cover the last 15 s. K keeps this position."
LIVE_WARNINGS = {
    Disturbance.EXCLUDED: "Disturbed by a bang or a voice, which is left out.",
    Disturbance.FLUCTUATING: "Disturbed by fluctuating sound: the STI is unreliable.",
}

_MIN_STANDARD_S = PARAMETERS.standard_s - 1.5  # a recording of 15 s loses its onset and its end


def format_sti_with_letter(sti: float) -> str:
    """Return an STI with its qualification band, such as "0.62 (D)"."""
    return f"{sti:.2f} ({get_sti_letter(sti)})"


def format_headline(result: Result) -> str:
    """Return the verdict of a result that holds the test signal."""
    if result.sti is None or not result.stipa:
        return f"STI withheld: {result.sti_reason}"
    rating = "unreliable" if result.stipa.is_unreliable else get_sti_rating(result.sti)
    text = f"STI {format_sti_with_letter(result.sti)}, {rating}: measured with STIPA"
    return text + ("" if result.ambient_power is None else ", with the ambient noise added")


def format_notes(result: Result) -> list[str]:
    """Return what else to know of a measurement."""
    if not (measurement := result.stipa):
        return []
    notes = [DISTURBANCE_NOTES[measurement.disturbance]] if measurement.disturbance else []
    if measurement.duration_s < _MIN_STANDARD_S:
        notes.append(f"the test signal was shorter than the standard's {PARAMETERS.standard_s:g} s")
    return notes


def _format_by_octave(texts: Sequence[str]) -> str:
    pairs = zip(BAND_HZ, texts, strict=True)
    return ", ".join(f"{format_frequency(hz)} {text}" for hz, text in pairs if text)


def format_sti_rows(result: Result) -> list[tuple[str, str]]:
    """Return labelled rows for the measured STI, the estimate, and the effect of ambient noise."""
    rows = []
    if (measurement := result.stipa) and result.sti is not None:
        masking = "with" if result.full_scale_db_spl is not None else "uncalibrated, so without"
        figure = f"{result.sti:.2f} +/- {measurement.uncertainty:.2f}"
        details = f"{measurement.duration_s:.0f} s of STIPA; {masking} masking and threshold"
        modulations = [f"{slow:.2f}/{fast:.2f}" for slow, fast in measurement.transfer]
        rows += [("STI", f"{figure}, {details}"), ("Modulation", _format_by_octave(modulations))]
    elif result.has_test_signal and result.sti is None:
        return []
    if result.score_without:
        rows.append(("STI est." if measurement else "STI", format_sti(result.diagnosis)))
    if result.sti is not None and result.sti_without_ambient is not None:
        with_text, without_text = map(
            format_sti_with_letter, (result.sti, result.sti_without_ambient)
        )
        rows.append(("Ambient", f"STI {with_text} with that noise, and {without_text} without"))
    return rows


def format_level_rows(result: Result) -> list[tuple[str, str]]:
    """Return labelled rows for the sound levels of a calibrated input."""
    if result.laeq_db is None or not result.band_level_db:
        return []
    levels = ["" if level is None else f"{level:.0f}" for level in result.band_level_db]
    return [("LAeq", f"{result.laeq_db:.1f} dB"), ("Octaves, dB", _format_by_octave(levels))]


def format_progress(progress: float) -> str:
    """Return how far a live measurement has got; `progress` is from 0 to 1."""
    if progress >= 1:
        return "STIPA: complete"
    return f"STIPA: {int(progress * PARAMETERS.standard_s)} of {PARAMETERS.standard_s:g} s"


def format_status_detail(block: StipaBlock, sample_rate: int) -> str:
    """Return the line under the live STI: the measurement's progress, or its fault."""
    if sample_rate < MIN_SAMPLE_RATE_HZ:
        return f"not measured: STIPA needs {MIN_SAMPLE_RATE_HZ / 1000:g} kHz or more"
    if block.measurement and block.measurement.is_unreliable:
        return "unreliable: disturbed by other sound"
    return "measured over the last 15 s" if block.progress >= 1 else format_progress(block.progress)


def format_live_warning(block: StipaBlock, sample_rate: int) -> str:
    """Return what is wrong with a live measurement, or ""."""
    if sample_rate < MIN_SAMPLE_RATE_HZ:
        return f"{format_sample_rate_refusal(sample_rate)}."
    disturbance = block.measurement and block.measurement.disturbance
    return LIVE_WARNINGS[disturbance] if disturbance else ""


def format_octave_table(block: StipaBlock, options: Options) -> list[list[str]]:
    """Return a heading, and rows for the level and modulations; none in the first seconds."""
    if not (measurement := block.measurement):
        return []
    label, levels_db = "Level, dB SPL", convert_power_to_db(measurement.band_power)
    if options.full_scale_db_spl is None:
        label, levels_db = "Level, dBFS", levels_db + FULL_SCALE_SINE_DBFS
    else:
        levels_db = levels_db + options.full_scale_db_spl
    return [
        ["Octave, Hz", *map(format_band_label, BAND_HZ)],
        [label, *(f"{level_db:z.0f}" for level_db in levels_db)],
        ["Slow modulation", *(f"{value:.2f}" for value in measurement.transfer[:, 0])],
        ["Fast modulation", *(f"{value:.2f}" for value in measurement.transfer[:, 1])],
    ]


def format_live_lines(block: StipaBlock, options: Options, sample_rate: int) -> list[str]:
    """Return the table of octaves and any warning, as lines for a terminal."""
    rows = format_octave_table(block, options)
    lines = [f"{label:<16}" + "".join(f"{cell:>6}" for cell in cells) for label, *cells in rows]
    return list(filter(None, [*lines, format_live_warning(block, sample_rate)]))
