"""A `Result` in a notebook: as a data frame, a plot and HTML."""

from typing import TYPE_CHECKING, Any

from ilstream.notebook import create_data_frame, get_or_create_axes
from ilstream.pipeline.readings import COLUMNS, get_flag_names
from ilstream.reports import html, plot
from ilstream.results.result import Result
from ilstream.text import summary as summary_text
from ilstream.text.page import format_caption, format_file_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


def create_readings_frame(result: Result) -> DataFrame:
    """Return a row for each reading, with the columns of the CSV log."""
    columns: dict[str, Any] = {}
    for name, column in COLUMNS.items():
        array = result.arrays[name]
        parts = {f"{name}_{part}": array[:, index] for index, part in enumerate(column.parts)}
        columns |= parts or {name: array}
    columns["state"] = list(map(str, result.state))
    columns["flags"] = [" ".join(get_flag_names(flags)) for flags in result.flags.tolist()]
    return create_data_frame(columns)


def plot_result(result: Result, axes: Axes | None) -> Axes:
    """Draw the curve with its caption on `axes`, or on those of a new figure."""
    axes = get_or_create_axes(axes)
    plot.draw_result(axes, result, format_caption(result))
    return axes


def render_result_html(result: Result) -> str:
    """Return the plot and the summary table as an HTML fragment."""
    rows = summary_text.format_summary_rows(result)
    if name := format_file_name(result):
        rows = [("File", name), *rows]
    svg = plot.render_inline_svg(result)
    return html.render_template("notebook", headings=(), rows=rows, lines=(), svg=svg)
