"""Summaries as a CSV table for a spreadsheet: one row per recording."""

import re
from collections.abc import Iterable
from typing import Any

from ilstream.reports.csv_log import escape_text_cell
from ilstream.reports.output_files import PathLike, write_file
from ilstream.text.tables import flatten_summary

_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/%e+-]+", re.IGNORECASE)


def write_table(
    summaries: Iterable[dict[str, Any]], path: PathLike, *, overwrite: bool = False
) -> None:
    """Write summaries as a CSV table, in UTF-8 with the byte order mark that Excel requires.

    Args:
        summaries: one dict per row, from `Result.summary` or a ranking's `summaries`.
        path: the output file. Missing parent directories are created.
        overwrite: whether an existing file may be replaced.

    Returns:
        None. Raises IlstreamError if the file exists or cannot be written.

    Example:
        >>> write_table(ilstream.rank([np.zeros(16_000)], 16_000).summaries(), "scores.csv")
        >>> open("scores.csv", encoding="utf-8-sig").readline().split(",")[:2]
        ['file', 'score']
    """
    rows = list(map(flatten_summary, summaries))
    headings = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    lines = [",".join(headings)]
    for row in rows:
        for key in row.keys() & {"file", "set", "position"}:  # a name such as 3-4 is no date
            row[key] = "'" * bool(_NUMBER_OR_DATE.fullmatch(row[key])) + row[key]
        lines.append(",".join(_format_cell(row.get(heading)) for heading in headings))
    write_file(
        path, "".join(f"{line}\n" for line in lines).encode("utf-8-sig"), overwrite=overwrite
    )


def _format_cell(value: Any) -> str:
    if isinstance(value, list):
        value = "; ".join(map(_format_list_item, value))
    return (
        "" if value is None else escape_text_cell(value) if isinstance(value, str) else str(value)
    )


def _format_list_item(value: Any) -> str:
    return " ".join(map(str, value.values())) if isinstance(value, dict) else str(value)
