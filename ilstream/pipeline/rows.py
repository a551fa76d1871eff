"""The row that the meter's stages fill in for each block, and its conversions.

A row is a numpy record, so that kernels can name its fields. It has each `Column` of `Reading`,
with NaN for None and an index for each of a column's `choices`.
"""

from collections.abc import Sequence
from itertools import repeat
from operator import itemgetter
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from ilstream.pipeline.readings import (
    COLUMNS,
    BlockColumns,
    Column,
    Flag,
    Reading,
    State,
    StipaBlock,
)

SPEECH, MASKED, NO_SPEECH, NO_SIGNAL, TEST_SIGNAL = range(len(State))  # in the order of `State`

_ROW_COLUMNS = {name: column for name, column in COLUMNS.items() if name != "listener"}
_INTERMEDIATE_FIELDS = (
    "normal_margin_db",  # from the speech state; each listener's margin is derived from it
    "unheld_margin_db",  # the same, but held only through quiet blocks
    "speech_il",  # `il`, where there is a talker
    "left_il",  # with `binaural`, the "speech_il" of each ear
    "right_il",
)


def _is_float(column: Column) -> bool:
    return np.issubdtype(column.dtype, np.floating)


ROW = np.dtype(
    [(n, "f8" if _is_float(c) else "i8", len(c.parts) or ()) for n, c in _ROW_COLUMNS.items()]
    + [(name, "f8") for name in _INTERMEDIATE_FIELDS]
)
_FIELDS: Any = ROW.fields  # each one's type, and its offset in bytes
# Every value takes 8 bytes, so a row is also a flat run of floats and integers.
_FORMAT_CODES = "".join(("q" if ROW[n] == "i8" else "d") * (ROW[n].itemsize // 8) for n in _FIELDS)
_FLAT_ROW = Struct(_FORMAT_CODES)
_BLANK_ROW = bytearray(_FLAT_ROW.pack(*(0 if code == "q" else np.nan for code in _FORMAT_CODES)))
_EXTRA_FIELDS = "listener", "spectrogram", "channel_il", "stipa"  # those that no row holds
_DECODED_VALUES: dict[str, Sequence[Any]] = {  # of each integer that stands for something else
    "flags": [Flag(bits) for bits in range(2 * max(Flag))],
    **{name: (False, True) for name, column in COLUMNS.items() if column.dtype is bool},
    **{name: column.choices for name, column in COLUMNS.items() if column.choices},
}
_CHOICES = {name: np.array(c.choices, object) for name, c in COLUMNS.items() if c.choices}


def create_rows(count: int) -> np.ndarray:
    """Return `count` rows with NaN for each float and 0 for each integer."""
    return np.frombuffer(_BLANK_ROW * count, ROW)


def _get_flat_index(name: str) -> int | slice:
    """Return the position of a field of `Reading` in a flat row followed by `_EXTRA_FIELDS`."""
    if name in _EXTRA_FIELDS:
        return len(_FORMAT_CODES) + _EXTRA_FIELDS.index(name)
    start, part_count = _FIELDS[name][1] // 8, len(COLUMNS[name].parts)
    return slice(start, start + part_count) if part_count else start


_GET_READING_VALUES = itemgetter(*map(_get_flat_index, Reading._fields))
# By a field's index in `Reading`: its decoded values, or the flat index at which NaN means None.
_DECODERS = [(Reading._fields.index(name), values) for name, values in _DECODED_VALUES.items()]
_OPTIONAL_INDICES = [
    (Reading._fields.index(name), _FIELDS[name][1] // 8)
    for name, column in _ROW_COLUMNS.items()
    if _is_float(column) and Reading._field_defaults.get(name, 0) is None
]


def _create_reading(flat: tuple[Any, ...]) -> Reading:
    values = list(_GET_READING_VALUES(flat))
    for index, decoded_values in _DECODERS:
        values[index] = decoded_values[values[index]]
    for index, flat_index in _OPTIONAL_INDICES:
        if flat[flat_index] != flat[flat_index]:
            values[index] = None
    return tuple.__new__(Reading, values)


class ChannelResults(NamedTuple):
    """One channel's consecutive blocks."""

    rows: np.ndarray
    spectrogram: np.ndarray


class ScoredBlocks(NamedTuple):
    """Consecutive blocks as the meter gives them."""

    rows: np.ndarray  # each from the channel that was selected
    spectrogram: np.ndarray | None
    listener: str
    channel_il: list[np.ndarray | None]  # each channel's "speech_il"; None if it is not scored
    stipa: list[StipaBlock] | None = None  # if these blocks are of the test signal

    def to_readings(self) -> list[Reading]:
        """Return a `Reading` for each block."""
        channel_ils = [repeat(np.nan) if il is None else il.tolist() for il in self.channel_il]
        frames = repeat(None) if self.spectrogram is None else self.spectrogram
        readings = []
        stipa_blocks = self.stipa or repeat(None)
        for flat, frame, stipa, *ils in zip(
            _FLAT_ROW.iter_unpack(self.rows.tobytes()),
            frames,
            stipa_blocks,
            *channel_ils,
            strict=False,
        ):
            flat += self.listener, frame, tuple([il if il == il else None for il in ils]), stipa
            readings.append(_create_reading(flat))
        return readings

    def to_columns(self) -> BlockColumns:
        """Return what `convert_readings_to_columns` would, without creating a `Reading`."""
        rows = self.rows
        columns: BlockColumns = {
            name: _CHOICES[name][rows[name]] if c.choices else rows[name].astype(c.dtype)
            for name, c in _ROW_COLUMNS.items()
        }
        channel_il = np.full((len(rows), len(self.channel_il)), np.nan, np.float32)
        for channel, il in enumerate(self.channel_il):
            if il is not None:
                channel_il[:, channel] = il
        return columns | {
            "listener": np.array([self.listener], object).repeat(len(rows)),
            "channel_il": channel_il,
            "skipped_s": np.zeros(len(rows), np.float32),
            "stipa": np.fromiter(self.stipa or repeat(None), object, len(rows)),
        }
