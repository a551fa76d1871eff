"""The CSV log: one row per reading, flushed at once so that a killed process loses no row."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from math import isfinite
from typing import Any, Self

from ilstream.pipeline.readings import COLUMNS, Column, Flag, Reading, get_flag_names
from ilstream.reports.output_files import (
    PathLike,
    convert_write_errors,
    create_locked_file,
    write_file,
)
from ilstream.results.result import Result
from ilstream.text.formatting import escape_unprintable

STANDARD_OUTPUT = "-"

# Later releases may add columns at the end, but never rename or redefine these.
HEADINGS = [
    heading
    for name, column in COLUMNS.items()
    for heading in [f"{name}_{part}" for part in column.parts] or [name]
]
_CLOCK_INDEX = 8


class CsvLog:
    """An open log file. With `clock=True`, each row also has the local date and time."""

    def __init__(self, path: PathLike, *, clock: bool = False, overwrite: bool = False) -> None:
        self.path = "the log to standard output" if path == STANDARD_OUTPUT else path
        self._has_clock = clock
        self._last_write_time = datetime.min.replace(tzinfo=UTC)
        self._file = (
            None if path == STANDARD_OUTPUT else create_locked_file(path, overwrite=overwrite)
        )
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._write_rows(
                [[*HEADINGS[:_CLOCK_INDEX], *["clock"] * clock, *HEADINGS[_CLOCK_INDEX:]]]
            )
            on_failure.pop_all()

    def add(self, readings: Sequence[Reading]) -> None:
        """Append `readings`. The clock column assumes that the last one ended now."""
        if not readings:
            return
        rows = [_format_row(reading) for reading in readings]
        if self._has_clock:
            now = datetime.now().astimezone()
            for row, reading in zip(rows, readings, strict=True):
                clock = now - timedelta(seconds=readings[-1].time_s - reading.time_s)
                clock = max(clock, min(self._last_write_time, now))  # monotonic after a backlog
                row.insert(_CLOCK_INDEX, clock.isoformat(timespec="milliseconds"))
            self._last_write_time = now
        self._write_rows(rows)

    def _write_rows(self, rows: Sequence[Sequence[str]]) -> None:
        text = "".join(",".join(row) + "\n" for row in rows)
        with convert_write_errors(self.path):
            if self._file is None:
                print(text, end="", flush=True)
            else:
                self._file.write(text.encode())
                self._file.flush()

    def close(self) -> None:
        """Close the file."""
        if self._file is not None:
            with suppress(OSError):  # `add` has flushed every row, or raised
                self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def write_log(result: Result, path: PathLike, *, overwrite: bool = False) -> None:
    """Write the readings of `result` in the log's format."""
    columns = {name: result.arrays[name].tolist() for name in COLUMNS}
    columns["flags"] = map(Flag, columns["flags"])
    rows = zip(*columns.values(), strict=True)
    readings = [Reading(**dict(zip(columns, row, strict=True))) for row in rows]
    lines = [",".join(cells) + "\n" for cells in (HEADINGS, *map(_format_row, readings))]
    write_file(path, "".join(lines).encode(), overwrite=overwrite)


def _format_row(reading: Reading) -> list[str]:
    cells = []
    for name, column in COLUMNS.items():
        value = getattr(reading, name)
        if not column.parts:
            cells.append(_format_cell(value, column))
        elif value is None:
            cells += [""] * len(column.parts)
        else:
            cells += [_format_cell(entry, column) for entry in value]
    return cells


@lru_cache(maxsize=64)
def escape_text_cell(text: str) -> str:
    """Quote `text` so that it neither splits the row nor runs as a spreadsheet formula."""
    text = "'" * text.lstrip().startswith(("=", "+", "-", "@")) + escape_unprintable(text)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;"') else text


def _format_cell(value: Any, column: Column) -> str:
    if isinstance(value, Flag):
        return " ".join(get_flag_names(value))
    if isinstance(value, str):
        return escape_text_cell(value)
    return "" if value is None or not isfinite(value) else f"{value:.{column.decimals}f}"
