"""Reads audiograms from CSV files, in the layouts that spreadsheets and audiometers produce.

The frequencies are located first, in a row or a column. Each number opposite a frequency is a
threshold. The words in that number's row and column identify its ear and its test.
"""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ilstream.errors import InputError
from ilstream.hearing.audiogram import RANGE_HZ, validate_audiogram

MAX_FILE_BYTES = 200_000
NO_RESPONSE_DB_HL = 120.0  # an audiometer's maximum level

_AUDIOMETRIC_HZ = {125, 250, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000, 8000}
_EAR_WORDS = {
    "left": {
        "left",
        "leftear",
        "l",
        "le",
        "links",
        "li",
        "gauche",
        "izquierdo",
        "sinistro",
        "venstre",
    },
    "right": {"right", "rightear", "r", "re", "rechts", "droite", "derecho", "destro", "højre"},
}
_THRESHOLD_WORDS = {"db", "hl", "dbhl", "threshold", "thresholds", "level", "loss", "ac", "air"}
_THRESHOLD_WORDS |= _EAR_WORDS["left"] | _EAR_WORDS["right"]
_FREQUENCY_WORDS = {"hz", "k", "khz", "f", "freq", "frequency", "x"} | _THRESHOLD_WORDS
_OTHER_TEST_WORDS = {"bone", "bc", "ucl", "ull", "ldl", "mcl", "aided"}
_NOT_TESTED = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "nt", "dnt"}  # noqa: RUF001
_SUMMARY_WORDS = {"pta", "average", "avg", "mean", "total", "sum"}
_NO_RESPONSE = {"nr", "no response"}
_NUMBER_PATTERN = r"\d{0,9}[.,]?\d{1,20}(?:e[-+]?\d{1,2})?"
_FORMAT_HINT = "give a column of frequencies in Hz, and a column of dB HL for each ear"


class _Cell(NamedTuple):
    text: str  # in lower case
    line: int


_Table = list[tuple[_Cell, ...]]


def read_audiograms(path: Path) -> list[dict[float, float]]:
    """Return unaided air-conduction thresholds, from Hz to dB HL: one ear, or left and right."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the audiogram {path}: {error.strerror}") from error
    try:
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"it is over {MAX_FILE_BYTES // 1000} kB")
        text = data.decode(json.detect_encoding(data), "replace")
        if "\0" in text:
            raise InputError("it is not text; save it as CSV")
        return [validate_audiogram(ear) for ear in _group_by_ear(*_parse_table(text)).values()]
    except (InputError, csv.Error) as error:
        raise InputError(f"cannot use {path} as an audiogram: {error}") from None


def _extract_words(*texts: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", " ".join(texts)))


def _parse_frequency_hz(cell: _Cell) -> float | None:
    """Return the frequency in "500", "0,5", "1.000", "4 kHz" or "left_250"; None for "pta4"."""
    ungrouped = re.sub(r"(?<=\d)\W(?<![.,])(?=\d{3})", "", cell.text)  # as in 1 000 or 1'000
    match = re.fullmatch(rf"(\D*?)({_NUMBER_PATTERN})(\D*)", ungrouped)
    if not match:
        return None
    number, words = float(match[2].replace(",", ".")), _extract_words(match[1], match[3])
    in_khz = number <= RANGE_HZ[1] / 1000
    hz = round(number * 1000, 3) if in_khz else number
    is_explicit = not in_khz or words & {"k", "khz"}
    return (
        hz
        if hz and (words <= _FREQUENCY_WORDS or (is_explicit and hz in _AUDIOMETRIC_HZ))
        else None
    )


def _parse_threshold_db(cell: _Cell) -> float | None:
    if cell.text in _NO_RESPONSE:
        return NO_RESPONSE_DB_HL
    text = re.sub(r"[−–]", "-", cell.text).replace(",", ".")  # noqa: RUF001
    match = re.fullmatch(rf"['>]?\s*([-+]?{_NUMBER_PATTERN})\s*(?:db\s*(?:hl)?)?", text)
    return float(match[1]) if match else None


def _count_frequencies(cells: tuple[_Cell, ...]) -> tuple[int, int]:
    """Return the counts of audiometric frequencies: those that cannot be row numbers, and all."""
    text_by_hz = {
        _parse_frequency_hz(cell): cell.text
        for cell in cells
        if _parse_frequency_hz(cell) in _AUDIOMETRIC_HZ
    }
    return sum(len(text) > 1 for text in text_by_hz.values()), len(text_by_hz)


def _parse_table(text: str) -> tuple[_Table, int]:
    """Return the table, transposed to put the frequencies in a column, and that column's index."""
    candidates = []
    for delimiter in "\t;|, ":
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        rows = [[_Cell(cell.strip().lower(), reader.line_num) for cell in row] for row in reader]
        rows = [row for row in rows if any(cell.text for cell in row)]
        if len(rows) * max(map(len, rows), default=0) > MAX_FILE_BYTES:
            continue
        columns: _Table = list(zip_longest(*rows, fillvalue=_Cell("", 0)))
        if min(len(rows), len(columns)) > 1:
            for lines in (columns, list(zip(*columns, strict=True))):
                frequency_counts = [_count_frequencies(line) for line in lines]
                index = frequency_counts.index(max(frequency_counts))
                start = 0 if lines is columns else index  # rows above a header are a title
                candidates.append((frequency_counts[index], lines[start:], index - start))
    (_, count), lines, index = max(
        candidates, key=lambda candidate: candidate[0], default=((0, 0), [], 0)
    )
    if count < 2:
        raise InputError(f"it has no row or column of frequencies; {_FORMAT_HINT}")
    return list(zip(*lines, strict=True)), index


def _group_by_ear(table: _Table, frequency_column: int) -> dict[str, dict[float, float]]:
    ears: dict[str, dict[float, float]] = {}
    for hz, cell, words in _iterate_thresholds(table, frequency_column):
        if cell.text in _NOT_TESTED or words & _OTHER_TEST_WORDS:
            continue
        if words & {"spl", "dbspl"}:
            raise InputError("its levels are in dB SPL; give thresholds in dB HL")
        if (loss_db := _parse_threshold_db(cell)) is None:
            raise InputError(f"{cell.text!r} on line {cell.line} is not a threshold in dB HL")
        ear = " and ".join(name for name, spellings in _EAR_WORDS.items() if words & spellings)
        if (previous_db := ears.setdefault(ear, {}).setdefault(hz, loss_db)) != loss_db:
            raise InputError(
                f"it has both {previous_db:g} and {loss_db:g} dB at {hz:g} Hz (line {cell.line}); "
                "keep one test of one person, and label the ears left and right"
            )
    if not ears:
        raise InputError(f"it has no air-conduction thresholds; {_FORMAT_HINT}")
    if ears.keys() >= _EAR_WORDS.keys():  # any other column is their mean, a norm or the like
        return {name: ears[name] for name in _EAR_WORDS}
    if len(ears) > 1:
        raise InputError("only some of its levels name their ear; label them left and right")
    return ears


def _is_summary(row: tuple[_Cell, ...], frequency_column: int) -> bool:
    """Return whether the label before the row's numbers is "PTA" or similar."""
    summary_words = (
        _extract_words(*(cell.text for cell in row[: frequency_column + 1])) & _SUMMARY_WORDS
    )
    return bool(summary_words) and _parse_frequency_hz(row[frequency_column]) not in _AUDIOMETRIC_HZ


def _iterate_thresholds(
    table: _Table, frequency_column: int
) -> Iterator[tuple[float, _Cell, set[str]]]:
    """Yield each cell that should hold a threshold, with its frequency and its label words."""
    table = [row for row in table if not _is_summary(row, frequency_column)]
    frequencies = [_parse_frequency_hz(row[frequency_column]) for row in table]
    rows = [(hz, row) for hz, row in zip(frequencies, table, strict=True) if hz]
    first, last = table.index(rows[0][1]), table.index(rows[-1][1])
    numeric_columns = [
        column
        for column in range(len(table[0]))
        if column != frequency_column
        and any(_parse_threshold_db(row[column]) is not None for _, row in rows)
    ]
    headings = [  # a title or a note does not span the columns
        row
        for index, row in enumerate(table)
        if not frequencies[index]
        and (index == first - 1 or all(row[c].text for c in numeric_columns))
    ]
    labels = {
        column: _extract_words(*(row[column].text for row in headings))
        for column in numeric_columns
    }
    # Beside columns that are named as thresholds, other numbers are ages, row numbers and so on.
    columns = [
        column for column in numeric_columns if labels[column] & _THRESHOLD_WORDS
    ] or numeric_columns
    for hz, row in zip(frequencies[first:last], table[first:last], strict=True):
        if not hz and any(_parse_threshold_db(row[column]) is not None for column in columns):
            cell = row[frequency_column]
            raise InputError(f"{cell.text!r} on line {cell.line} is not a frequency")
    for hz, row in rows:
        for column in labels.keys() - columns:
            if column > max(columns) and not labels[column] and row[column].text:
                raise InputError(
                    f"{row[column].text!r} on line {row[column].line} has no heading; "
                    "if it follows a decimal comma, separate the columns by semicolons"
                )
        row_words = _extract_words(
            *(cell.text for column, cell in enumerate(row) if column not in labels)
        )
        for column in columns:
            yield hz, row[column], labels[column] | row_words
