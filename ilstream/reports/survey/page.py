"""The survey's HTML page."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ilstream.acoustics.sti import get_sti_letter
from ilstream.listeners.hearing_loss import ASSUMED_TALKER_DB_SPL
from ilstream.reports import html, scale
from ilstream.reports.survey.entries import Entry
from ilstream.reports.survey.floor_plan import FloorPlan
from ilstream.reports.survey.names import get_location_key
from ilstream.text import page as page_text
from ilstream.text import survey as survey_text
from ilstream.text.ratings import SCORE_BANDS, STI_RATINGS
from ilstream.text.stipa import METHOD_NOTE

if TYPE_CHECKING:
    from ilstream.reports.survey.comparison import Comparison

_STI_COLOURS = ("#009e73", *(band.colour for band in SCORE_BANDS))


class Chart(NamedTuple):
    """One quantity's axis."""

    key: str  # of `Entry.figures`
    title: str
    bands: list[tuple[str, float, float, str]]  # a name, the lowest and highest value, a colour
    mark: float | None
    convert_to_height: Callable[[float], Any]

    def convert_to_percent(self, value: float) -> float:
        """Return the position of `value` along the axis, from 0 to 100."""
        return round(100 * float(self.convert_to_height(min(max(value, 0), 1))), 2)


class Marker(NamedTuple):
    """A position on the floor plan."""

    x_percent: float
    y_percent: float
    entry: Entry
    text: str


def _create_charts(comparison: Comparison) -> list[Chart]:
    charts = []
    if comparison.scored_results:
        bands = [(b.name, b.lowest, top, b.colour) for b, top, _ in scale.get_band_spans()]
        charts.append(
            Chart("score", "Score", bands, comparison.marks.score, scale.convert_il_to_height)
        )
    if any(entry.sti is not None for entry in comparison.entries):
        lowest = list(STI_RATINGS.values())
        bands = list(zip(STI_RATINGS, lowest, [1.0, *lowest], _STI_COLOURS, strict=False))
        charts.append(Chart("sti", "STI", bands, comparison.marks.sti, float))
    return charts


def _create_map(entries: list[Entry], plan: FloorPlan) -> tuple[list[Marker], str]:
    """Return one marker for each location, and the caption. A measurement takes precedence."""
    has_sti = any(entry.sti is not None for entry in entries)
    markers, unmapped = {}, []
    for entry in sorted(entries, key=lambda entry: entry.is_measured):
        if not (point := plan.get_point(entry.position)):
            unmapped.append(entry.position)
            continue
        text = "-" if has_sti or entry.score is None else f"{entry.score:.2f}"
        if entry.sti is not None:
            text = f"{survey_text.format_sti(entry)} {get_sti_letter(entry.sti)}"
        x_percent, y_percent = (round(100 * fraction, 2) for fraction in point)
        markers[get_location_key(entry.position)] = Marker(x_percent, y_percent, entry, text)
    return list(markers.values()), survey_text.format_map_caption(has_sti, unmapped)


def _format_footnotes(comparison: Comparison) -> list[str]:
    results = comparison.scored_results
    notes = [page_text.SCALE_NOTE, page_text.ESTIMATE_NOTE] if results else [METHOD_NOTE]
    notes.append(survey_text.format_method(comparison.entries))
    if any(comparison.sti_statistics.values()):
        notes.append(survey_text.LETTER_NOTE)
    if len(comparison.sets) > 1:
        notes.append(survey_text.CHANGE_NOTE)
    if any(result.talker_db_spl is None for result in results):
        notes.append(survey_text.ASSUMED_LEVEL_NOTE.format(level_db=ASSUMED_TALKER_DB_SPL))
    return notes + list(dict.fromkeys(map(survey_text.format_model, results)))


def render_page(
    comparison: Comparison, title: str, details: dict[str, str | None], plan: FloorPlan | None
) -> str:
    """Return the page. `details` has the texts of `survey_text.DETAIL_LABELS`."""
    sets = comparison.by_set
    cells = comparison.format_cells()
    if any(entry.figures.get("score_by_listener") for entry in cells):
        cells = {e: row | survey_text.format_listener_cells(e) for e, row in cells.items()}
    return html.render_template(
        "survey",
        comparison=comparison,
        survey_text=survey_text,
        title=title,
        details=[(survey_text.DETAIL_LABELS[k], str(v)) for k, v in details.items() if v],
        plan=plan,
        maps={name: _create_map(entries, plan) for name, entries in sets.items()} if plan else {},
        charts=_create_charts(comparison),
        cells=cells,
        findings=[
            (name, *finding)
            for name, entries in sets.items()
            for finding in survey_text.format_findings(entries)
        ],
        footnotes=_format_footnotes(comparison),
    )
