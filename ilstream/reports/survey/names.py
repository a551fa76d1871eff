"""Matches the names of positions across directories, file names and spreadsheets."""

import re
import unicodedata

_METHOD_WORD = re.compile(r"(?<![^\W\d_])(?:stipa|speech|talker)(?![^\W\d_])", re.IGNORECASE)


def normalize_name(name: str) -> str:
    """Return a key that is equal for "Seat 01" and "seat_1", in any Unicode normal form."""
    name = re.sub(r"(?<![\d.])0+(?=\d)", "", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"(?<=[^\W\d_])[ _-](?=\d)", "", name).replace("_", " ")


def get_location_key(name: str) -> str:
    """Return a key that is also equal for "seat 1", "seat1 stipa" and "speech/seat1"."""
    key = " ".join(normalize_name(_METHOD_WORD.sub("", name)).split()).strip(" -/.()")
    return key or normalize_name(name)


def get_natural_sort_key(name: str) -> str:
    """Return a key that sorts "seat 2" before "seat 10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), normalize_name(name))
