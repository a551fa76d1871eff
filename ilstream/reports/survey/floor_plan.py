"""Reads a picture of a floor plan, and a table of the positions on it."""

import csv
import io
import json
import re
import unicodedata
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ilstream.errors import InputError
from ilstream.paths import expand_home
from ilstream.reports.output_files import PathLike
from ilstream.reports.survey.names import get_location_key

MAX_TABLE_BYTES = 1_000_000
MAX_PIXEL_COUNT = 80_000_000  # an A1 sheet at 300 dpi has 70 million

_MAX_SIDE_PIXELS = 2400  # as embedded in the page
_MIN_EXTENT = 0.08  # of the picture. Positions that lie closer to its corner are not in pixels.
_UNITS = {"px": "px", "pixel": "px", "pixels": "px", "%": "%", "percent": "%", "m": "m"}
_UNITS |= dict.fromkeys(("metre", "metres", "meter", "meters"), "m")
_NAME_WORDS = {"position", "name", "seat", "file", "label", "location", "point", "mic"}
_SUMMARY_NAMES = {"total", "sum", "mean", "average"}
_COORDINATE = re.compile(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(px|%|m)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_EXAMPLE = "give the columns position, x and y, in pixels from the picture's top left corner"

_Row = tuple[int, list[str]]  # a line number and its cells


class FloorPlan(NamedTuple):
    """A picture, and each position as fractions of its width and height."""

    data_url: str
    aspect_ratio: float
    points: dict[str, tuple[float, float]]  # by `get_location_key`

    def get_point(self, position: str) -> tuple[float, float] | None:
        """Return the point of `position`. A bare number in the table also matches "seat 7"."""
        key = get_location_key(position)
        return self.points.get(key) or self.points.get(re.sub(r"^[^\W\d]+(?=\d+$)", "", key))

    def check_positions(self, positions: Iterable[str]) -> None:
        """Raise InputError unless one of `positions` at least is on the plan."""
        if (names := list(positions)) and not any(map(self.get_point, names)):
            raise InputError(
                f"no name in the table of positions matches a recording: it has "
                f"{next(iter(self.points))!r}, and the first recording is {names[0]!r}"
            )


def read_floor_plan(
    picture_path: PathLike | None, table_path: PathLike | None, width_m: float | None = None
) -> FloorPlan | None:
    """Return the plan, or None if neither path is given. `width_m` is the picture's width."""
    if picture_path is None and table_path is None:
        return None
    if picture_path is None or table_path is None:
        raise InputError("a map needs both --plan, a picture, and --positions, a CSV file")
    if width_m is not None and not 0 < width_m < 1e5:
        raise InputError(f"the plan's width must be a positive number of metres, not {width_m!r}")
    data_url, size = _read_picture(Path(expand_home(picture_path)))
    try:
        with Path(expand_home(table_path)).open("rb") as file:
            data = file.read(MAX_TABLE_BYTES + 1)
        if len(data) > MAX_TABLE_BYTES:
            raise InputError(f"it is over {MAX_TABLE_BYTES // 1000} kB")
        points = _parse_points(data.decode(json.detect_encoding(data), "replace"), size, width_m)
    except OSError as error:
        raise InputError(f"cannot read {table_path}: {error.strerror}") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"cannot use {table_path} as positions: {error}") from None
    return FloorPlan(data_url, size[0] / size[1], points)


def _read_picture(path: Path) -> tuple[str, tuple[int, int]]:
    """Return the upright picture without its metadata as a data URL, and its original size."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")) as opened:
            if opened.width * opened.height > MAX_PIXEL_COUNT:
                raise Image.DecompressionBombError
            image_format = "JPEG" if opened.format in ("JPEG", "MPO") else "PNG"
            upright = ImageOps.exif_transpose(opened).convert("RGBA")
    except Image.DecompressionBombError:
        raise InputError(f"{path} has over {MAX_PIXEL_COUNT // 10**6} million pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or "export the plan as a PNG or JPEG picture"
        raise InputError(f"cannot read {path}: {cause}") from None
    size = upright.size
    upright.thumbnail((_MAX_SIDE_PIXELS, _MAX_SIDE_PIXELS))
    picture = Image.new("RGB", upright.size, "white")
    picture.paste(upright, mask=upright)
    picture.save(buffer := io.BytesIO(), image_format)
    return f"data:image/{image_format.lower()};base64,{b64encode(buffer.getvalue()).decode()}", size


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|%", text.lower())


def _find_table(text: str) -> tuple[list[str], list[int], list[_Row]]:
    """Return the headings, the indices of the name, x and y columns, and the rows under them."""
    tables = []
    for delimiter in "\t;|,":
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        tables.append([row for row in rows if any(row[1])])
    for rows in tables:
        for row_index, (_, cells) in enumerate(rows):
            words = [set(_split_words(cell)) for cell in cells]
            x, y = ([i for i, each in enumerate(words) if each & {"x", "y"} == {a}] for a in "xy")
            if len(x) == len(y) == 1 and len(cells) > 2:
                others = [i for i in range(len(cells)) if i not in x + y]
                name = max(others, key=lambda i: (bool(words[i] & _NAME_WORDS), bool(words[i])))
                body = [row for row in rows[row_index + 1 :] if row[1] != cells]
                return cells, [name, *x, *y], body
    for rows in tables:  # without a header
        if rows and all(len(row) == 3 and _COORDINATE.fullmatch(row[2]) for _, row in rows):
            return [""] * 3, [0, 1, 2], rows
    raise InputError(f"it has no header with x and y; {_EXAMPLE}")


def _parse_points(
    text: str, size: tuple[int, int], width_m: float | None
) -> dict[str, tuple[float, float]]:
    headings, columns, rows = _find_table(text)
    points: dict[str, tuple[float, float]] = {}
    for line, cells in rows:
        if any(cells[len(headings) :]):
            raise InputError(
                f"line {line} has more cells than the header; with decimal commas, separate the "
                "columns by semicolons"
            )
        name, *texts = (cells[index] if index < len(cells) else "" for index in columns)
        if not any(re.search(r"\d", each) for each in texts):  # a note, or a position not placed
            continue
        if name.lower() in _SUMMARY_NAMES:
            continue
        if not name or "\ufffd" in name:
            cause = 'is not legible; save the file as "CSV UTF-8"' if name else "is empty"
            raise InputError(f"the name on line {line} {cause}")
        try:
            x, y = (
                _parse_coordinate(each, headings[column], length, size[0], width_m)
                for each, column, length in zip(texts, columns[1:], size, strict=True)
            )
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
        key = get_location_key(re.sub(r"^'|\.(wav|flac|mp3|m4a)$", "", name, flags=re.IGNORECASE))
        if points.setdefault(key, (x, y)) != (x, y):
            raise InputError(f"line {line} gives {name!r} a second point")
    if not points:
        raise InputError(f"it has no positions; {_EXAMPLE}")
    if width_m is None and len(points) > 1 and max(map(max, points.values())) < _MIN_EXTENT:
        raise InputError(
            "as pixels, all positions lie in the picture's corner; for metres add --plan-width, "
            "and for percentages add % to the headings"
        )
    return points


def _parse_coordinate(
    text: str, heading: str, length_pixels: int, width_pixels: int, width_m: float | None
) -> float:
    """Return `text` as a fraction of the picture's side of `length_pixels`."""
    ungrouped = re.sub(
        r"(?<=\d)[\s'\u2019](?=\d{3})", "", unicodedata.normalize("NFKC", text).lower()
    )
    if not (match := _COORDINATE.fullmatch(ungrouped)):
        raise InputError(f"{text!r} is not a coordinate")
    units = [match[2], *map(_UNITS.get, _split_words(heading)), "m" if width_m else "px"]
    unit = next(filter(None, units))
    if unit == "m" and not width_m:
        raise InputError("metres need --plan-width, the width that the whole picture shows")
    extent = {"px": length_pixels, "%": 100, "m": (width_m or 0) * length_pixels / width_pixels}
    if _GROUPED.fullmatch(match[1]) and int(re.sub(r"\D", "", match[1])) <= extent[unit]:
        raise InputError(f"{text!r} is ambiguous; write it without a thousands separator")
    fraction = float(match[1].replace(",", ".")) / extent[unit]
    if not 0 <= fraction <= 1:
        raise InputError(
            f"{text!r} is outside the picture, which spans 0 to {extent[unit]:g} {unit} "
            "from its top left corner"
        )
    return fraction
