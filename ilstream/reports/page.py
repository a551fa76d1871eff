"""The report: one HTML page that needs no other file, no script and no network."""

from ilstream.reports import html, plot
from ilstream.reports.output_files import PathLike, write_file
from ilstream.reports.stretches import worst_stretches
from ilstream.results.result import Result
from ilstream.text.page import format_file_name, format_quiet_rows
from ilstream.text.ratings import MASKED_COLOUR, get_score_band
from ilstream.text.summary import format_detail_rows


def write_report(
    result: Result, path: PathLike, *, title: str | None = None, overwrite: bool = False
) -> None:
    """Write a self-contained HTML report. It names the file but not its directory.

    Args:
        result: from `ilstream.analyze`. The page holds audio only if that had `excerpts=True`.
        path: the output file. Missing parent directories are created.
        title: the heading; by default the file's name.
        overwrite: whether an existing file may be replaced.

    Returns:
        None. Raises IlstreamError if the file exists or cannot be written.

    Example:
        >>> result = ilstream.analyze(np.zeros(16_000), 16_000)
        >>> write_report(result, "report.html", title="Silence")
        >>> "<h1>Silence</h1>" in open("report.html", encoding="utf-8").read()
        True
    """
    colour = None
    if result.score is not None:
        colour = MASKED_COLOUR if result.has_excess_masking else get_score_band(result.score).colour
    page = html.render_template(
        "report",
        result=result,
        title=title or format_file_name(result) or "Recording",
        name=format_file_name(result) if title else "",
        colour=colour,
        stretches=worst_stretches(result),
        quiet_rows=format_quiet_rows(result),
        svg=plot.render_inline_svg(result),
        detail_rows=format_detail_rows(result),
    )
    write_file(path, page.encode(), overwrite=overwrite)
