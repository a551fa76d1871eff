"""A comparison as text: headlines, table cells and remarks."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from ilstream.acoustics.sti import get_sti_letter
from ilstream.text import tables
from ilstream.text.diagnosis import format_rt60
from ilstream.text.ratings import MASKED_RATING, get_score_band, get_sti_rating, round_as_shown
from ilstream.text.stipa import format_sti_with_letter

if TYPE_CHECKING:
    from ilstream.reports.survey.entries import Change, Entry
    from ilstream.reports.survey.marks import Marks
    from ilstream.reports.survey.statistics import MeanChange, StiStatistics
    from ilstream.results.result import Result

DIRECTIONS = {1: "better", 0: "within uncertainty", -1: "worse"}
DETAIL_LABELS = {"client": "Client", "site": "Site", "instrument": "Instrument", "notes": "Notes"}
FIELD_LABELS = {"title": "Title", **DETAIL_LABELS, "plan": "Floor plan", "positions": "Positions"}
DETAILS_TITLE, BROWSE_LABEL = "Survey details", "Browse…"
POSITIONS_HINT = "CSV: position, x, y in pixels of the plan"
METHOD_NAMES = {"stipa": "with STIPA", "impulse_response": "from impulse responses"}
CHART_NOTE = "Each dot is on a bar that spans its uncertainty. A dashed line is a pass mark."
CHANGE_NOTE = (
    "A change is called better or worse only where it exceeds its uncertainty, which is less for "
    "two recordings of the same speech than their bars suggest."
)
LETTER_NOTE = "The letters are the standard's bands, each 0.04 wide: A+ from 0.76, U under 0.36."
LISTENER_NOTE = "Scored for {listeners}."
ASSUMED_LEVEL_NOTE = "For a hearing loss, the talker is taken to be at {level_db:g} dB SPL."

_MAX_NAME_COUNT = 12


def _format_figure(value: float, mark: float | None) -> tuple[str, int]:
    """Return `value` and its decimals: more than two where two would contradict the verdict."""
    is_misleading = mark is not None and (round_as_shown(value) < mark) != (value < mark)
    decimals = 4 if is_misleading else 2
    return f"{value:.{decimals}f}", decimals


def format_change(change: Change | None) -> str:
    """Return a change with its direction, or "" for None."""
    return f"{change.amount:+z.2f} {DIRECTIONS[change.sign]}" if change else ""


def format_sti(entry: Entry) -> str:
    """Return the STI of an entry that has one, with a third decimal if the verdict needs it."""
    assert entry.sti is not None
    text, decimals = _format_figure(entry.sti, entry.marks.sti)
    return text if decimals == 2 else text[:-1]


def _format_estimate(entry: Entry) -> str:
    if entry.is_measured:
        sti = entry.figures.get("speech_sti")
        return "" if sti is None else f"{sti:.2f} {get_sti_rating(sti)}"
    if sti_range := entry.figures.get("sti_range"):
        return "{:.2f} to {:.2f}".format(*sti_range)
    return "" if entry.sti is None else f"{format_sti(entry)} {get_sti_rating(entry.sti)}"


def _format_score(entry: Entry) -> str:
    if entry.score is None:
        return ""
    text, decimals = _format_figure(entry.score, entry.marks.score)
    is_masked = entry.figures["rating"] == MASKED_RATING
    return f"{text} {MASKED_RATING if is_masked else get_score_band(entry.score, decimals).name}"


def format_cells(entry: Entry, estimate: Entry | None = None) -> dict[str, str]:
    """Return a table's cells by heading. `estimate` is speech from the same location."""
    figures = entry.figures

    def format_optional(name: str, formatter: Callable[[float], str]) -> str:
        return "" if figures.get(name) is None else formatter(figures[name])

    return {
        "position": entry.position,
        "set": entry.set_name,
        "listener": figures.get("listener", ""),
        "score": _format_score(entry),
        "verdict": "pass" if entry.passed else "fail",
        "change": format_change(entry.changes.get("score")),
        "STI": format_sti(entry) if entry.is_measured else "",
        "STI est.": _format_estimate(entry) or (_format_estimate(estimate) if estimate else ""),
        "STI change": format_change(entry.changes.get("sti")),
        "letter": format_optional("sti", get_sti_letter),
        "no ambient": format_optional("sti_without_ambient", "{:.2f}".format),
        "LAeq": format_optional("laeq_db", "{:.1f} dB".format),
        "reverb time": format_optional("rt60_s", format_rt60).removeprefix("about "),
        "cause": figures.get("cause") or "",
    }


def format_remarks(entry: Entry) -> list[str]:
    """Return why a figure is absent, why good figures fail, and any warnings."""
    figures = entry.figures
    if entry.result is None:
        return ["could not be read"]
    if "reasons" in figures:  # an impulse response
        reason = figures["reasons"].get("sti")
        remarks = [f"STI withheld: {reason}"] if reason else []
        remarks += [f"echo after {echo['delay_s'] * 1000:.0f} ms" for echo in figures["echoes"]]
        return remarks + figures["notes"]
    remarks = []
    if entry.score is None and figures["sti_method"] == "speech":
        remarks.append(figures["reason"])
    elif entry.sti is None and (figures["advice"] or entry.score is None or not entry.passed):
        remarks.append(f"STI withheld: {figures['sti_reason']}")
    pairs = (entry.score, entry.marks.score), (entry.sti, entry.marks.sti)
    is_low = any(value is not None and value < (mark or 0) for value, mark in pairs)
    if entry.failure_reason and not (is_low or remarks or figures["stipa_disturbance"]):
        remarks.append(entry.failure_reason)
    return remarks + tables.format_warnings(figures)


def format_mean_changes(changes: dict[str, MeanChange], baseline_name: str) -> str:
    """Return the mean change of the score and of the STI, each with its confidence interval."""
    parts = [
        f"{'STI' if name == 'sti' else name} {change.mean:+z.3f} (95% confidence interval "
        f"{change.low:+z.3f} to {change.high:+z.3f}, {change.pair_count} "
        f"pair{'s' * (change.pair_count > 1)})"
        for name, change in changes.items()
    ]
    return f"Mean change from {baseline_name}: {'; '.join(parts)}."


def format_verdict(entries: Sequence[Entry], marks: Marks) -> str:
    """Return how many pass, and the scores' mean and minimum."""
    scores = [entry.score for entry in entries if entry.score is not None]
    has_sti = any(entry.sti is not None for entry in entries)
    limits = []
    if marks.score is not None and (scores or not has_sti or marks.sti is None):
        limits.append(f"the mark of {marks.score:g}")
    if marks.sti is not None and (has_sti or not limits):
        limits.append(f"the STI mark of {marks.sti:g}")
    text = f"{sum(entry.passed for entry in entries)} of {len(entries)} pass {' and '.join(limits)}"
    if scores:
        text += f"; mean score {fmean(scores):.2f}, lowest {min(scores):.2f}"
    return f"{text}."


def format_directions(entries: Sequence[Entry], unpaired_count: int) -> str:
    """Return how many pairs changed in each direction, or "" with nothing to count."""
    changes = (entry.changes.get("score") or entry.changes.get("sti") for entry in entries)
    counts = Counter(DIRECTIONS[change.sign] for change in changes if change)
    parts = [f"{count} {direction}" for direction, count in counts.most_common()]
    parts += [f"{unpaired_count} with no pair"] * bool(unpaired_count)
    return f"By position: {', '.join(parts)}." if parts else ""


def format_sti_statistics(statistics: StiStatistics) -> str:
    """Return the STI's mean, standard deviation, minimum and letters."""
    count, measured_count = statistics.position_count, statistics.measured_count
    kind = f"STI ({measured_count} measured, {count - measured_count} estimated)"
    if measured_count in (0, count):
        kind = "Measured STI" if measured_count else "Estimated STI"
    mean = format_sti_with_letter(statistics.mean)
    if statistics.standard_deviation is None:
        return f"{kind}: {mean}."
    letters = ", ".join(f"{count} {letter}" for letter, count in statistics.letters.items())
    return (
        f"{kind}: mean {mean}, standard deviation {statistics.standard_deviation:.2f}, "
        f"minimum {format_sti_with_letter(statistics.minimum)}. "
        f"Letters: {letters}."
    )


def format_positions(entries: Sequence[Entry], total_count: int) -> str:
    """Return the names of `entries`, or that they are all of the `total_count`."""
    if len(entries) == total_count > 1:
        return f"All {total_count} positions"
    omitted_count = len(entries) - _MAX_NAME_COUNT
    names = ", ".join(entry.position for entry in entries[:_MAX_NAME_COUNT])
    return names + (f" and {omitted_count} more" if omitted_count > 0 else "")


def format_findings(entries: Sequence[Entry]) -> list[tuple[str, str]]:
    """Return each cause's advice and each remark once, with the positions that it applies to."""
    by_cause: dict[str | None, list[Entry]] = {}
    by_remark: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.figures.get("advice"):
            by_cause.setdefault(entry.figures["cause"], []).append(entry)
        for remark in format_remarks(entry):
            by_remark.setdefault(remark, []).append(entry)
    findings = []
    for group in by_cause.values():
        worst = min(group, key=lambda entry: entry.score or 0)
        advice = worst.figures["advice"]
        if any(entry.figures["advice"] != advice for entry in group):
            advice = f"At the lowest, {worst.position}: {advice}"
        findings.append((group, advice))
    findings += [(group, text) for text, group in by_remark.items()]
    return [(format_positions(group, len(entries)), text) for group, text in findings]


def format_method(entries: Iterable[Entry]) -> str:
    """Return how the STI was measured, or "" if it was not."""
    measured = [entry.figures for entry in entries if entry.is_measured]
    if not measured:
        return ""
    methods = " and ".join(dict.fromkeys(METHOD_NAMES[each["sti_method"]] for each in measured))
    has_levels = all(each.get("laeq_db") or each.get("speech_level_db") for each in measured)
    text = f"The STI was measured {methods}, "
    text += "with" if has_levels else "uncalibrated and so without"
    text += " auditory masking and the reception threshold."
    if any(each["sti_without_ambient"] is not None for each in measured):
        text += " It is the prediction for a separate recording of the ambient noise."
    return text


def format_listener_cells(entry: Entry) -> dict[str, str]:
    """Return the cells that the page adds: the time of speech, and other listeners' scores."""
    scores = entry.figures.get("score_by_listener")
    return {
        "speech": "" if entry.score is None else f"{entry.figures['speech_s']:.0f} s",
        "child": f"{scores['child']:.2f}" if scores else "",
        "mild loss": f"{scores['mild_loss']:.2f}" if scores else "",
    }


def format_map_caption(has_sti: bool, unmapped_positions: Sequence[str]) -> str:
    """Return the caption of a floor plan."""
    quantity = "STI and its letter" if has_sti else "score"
    text = f"Each marker gives the {quantity}. A round blue one passes, and a square red one fails."
    if unmapped_positions:
        text += f" Not on the plan: {', '.join(unmapped_positions)}."
    return text


def format_model(result: Result) -> str:
    """Return the model's name and version as a sentence."""
    return f"Model {result.model}, version {result.model_version}."


def format_empty_position(result: Result, stretch_s: float) -> str:
    """Return why a stretch of a live run cannot be kept as a position."""
    if result.has_test_signal:
        return f"There is nothing to keep yet: {result.sti_reason}."
    return (
        f"There is nothing to keep yet ({result.reason}). "
        f"Let the talker speak, or the test signal play, for {stretch_s:g} s at each position."
    )
