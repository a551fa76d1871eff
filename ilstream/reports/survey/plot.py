"""The plot of a comparison: a row for each position."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ilstream.reports.figures import get_literal_text_style
from ilstream.reports.plot import COLOURS, draw_scale
from ilstream.reports.survey.entries import Entry
from ilstream.reports.survey.marks import Marks
from ilstream.text.formatting import escape_unprintable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_LABELLED_ROW_COUNT = 60


def compute_figure_height_in(row_count: int) -> float:
    """Return the figure height in inches that `draw_comparison` needs."""
    return 1.5 + 0.3 * row_count if row_count <= _MAX_LABELLED_ROW_COUNT else 6


def draw_comparison(
    axes: Axes, positions: Sequence[str], sets: Mapping[str, Sequence[Entry]], marks: Marks
) -> None:
    """Draw a dot for each entry's score, or for its STI if the entries have only that."""
    all_entries = [entry for entries in sets.values() for entry in entries]
    key, label, mark = "score", "score", marks.score
    if all(e.score is None for e in all_entries) and any(e.is_measured for e in all_entries):
        key, label, mark = "sti", "STI", marks.sti
        axes.set_xlim(0, 1)
    else:
        draw_scale(axes, "x")
    row_by_position = {position: row for row, position in enumerate(positions)}
    dots = []
    for set_index, entries in enumerate(sets.values()):
        drawn = [entry for entry in entries if entry.figures[key] is not None]
        offset = 0.6 * (set_index + 0.5) / len(sets) - 0.3
        dots.append(
            axes.errorbar(
                [entry.figures[key] for entry in drawn],
                [row_by_position[entry.position] + offset for entry in drawn],
                xerr=[entry.figures[f"{key}_uncertainty"] for entry in drawn],
                fmt="o",
                color=COLOURS[set_index % len(COLOURS)],
                markerfacecolor="white" if len(sets) > 1 and not set_index else None,
                linewidth=1,
            )
        )
    if mark is not None:
        axes.axvline(mark, color="#666666", linestyle="--", linewidth=1)
        label += f" (dashed: the mark, {mark:g})"
    axes.set(xlabel=label, ylim=(max(len(positions), 1) - 0.5, -0.5))
    if len(positions) <= _MAX_LABELLED_ROW_COUNT:
        labels = map(escape_unprintable, positions)
        axes.set_yticks(range(len(positions)), labels, **get_literal_text_style())
    if len(sets) > 1:
        legend_layout: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        legend = axes.legend(dots, map(escape_unprintable, sets), **legend_layout)
        for text in legend.get_texts():
            text.set(**get_literal_text_style())
