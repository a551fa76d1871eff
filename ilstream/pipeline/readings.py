"""The meter's reading for one block of audio.

`Reading` is the one place where a field is declared. A field that has a `Column` is also an array
of `Result`, a column of the log and a key of `as_dict`; a stage only has to set it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag, StrEnum
from itertools import chain, zip_longest
from math import isfinite, nan
from typing import Annotated, Any, NamedTuple, get_origin, get_type_hints

import numpy as np

from ilstream.acoustics.bands import BAND_HZ
from ilstream.acoustics.stipa.measurement import Measurement
from ilstream.listeners import COMPARED_LISTENERS, NORMAL
from ilstream.pipeline.causes import CAUSE_BY_CODE, CAUSES

BLOCK_S = 0.125
HOP_S = 0.1

Vector = tuple[float, ...] | None  # in the order of its column's `parts`
# Consecutive readings as an array for each field that has a `Column`. It also has "channel_il",
# [readings, channels], "skipped_s", the time before each reading that has no readings, and
# "stipa".
BlockColumns = dict[str, np.ndarray]


class State(StrEnum):
    """Whether a block has anything to score. Each member equals its text in the log.

    Example:
        >>> ilstream.Meter(16_000).process(np.zeros(2000))[0].state == "no signal"
        True
    """

    SPEECH = "speech"  # a talker is heard, or is pausing
    MASKED = "masked"  # loud sound with no detectable talker
    NO_SPEECH = "no speech"
    NO_SIGNAL = "no signal"  # digital silence, or a constant
    TEST_SIGNAL = "test signal"  # STIPA, which is measured and not scored


class Flag(IntFlag):
    """Faults of the input that qualify a reading, as bits that can be combined.

    Example:
        >>> reading = ilstream.Meter(16_000).process(np.full(2000, np.nan))[0]
        >>> ilstream.Flag.BAD_SAMPLES in reading.flags
        True
    """

    NONE = 0
    CLIPPING = 1
    LOST_SAMPLES = 2
    NARROW_BAND = 4
    WEAK_INPUT = 8
    BAD_SAMPLES = 16  # NaN or infinity in the input, replaced by silence
    SUPPRESSED = 32  # the input has been through a noise suppressor
    DROPOUTS = 64  # pieces of the speech are missing from the input
    OVERLAPPING_SPEECH = 128  # a second talker speaks at the same time, at a similar level


def get_flag_names(flags: int) -> list[str]:
    """Return the flags that are set, as logs and JSON spell them: "clipping", "lost_samples"..."""
    return [str(flag.name).lower() for flag in Flag(flags)]


class Column(NamedTuple):
    """How a field of `Reading` is stored and written."""

    decimals: int = 0
    dtype: type = float  # of its array, in which None becomes NaN; `object` for text
    parts: tuple[str, ...] = ()  # a vector's entries, which the log heads "field_part"
    choices: tuple[str | None, ...] = ()  # the possible values; stages store the index


@dataclass(frozen=True, eq=False, slots=True)
class StipaBlock:
    """What a reading holds of the STIPA test signal."""

    progress: float  # from 0 to 1, over the 15 s of a standard measurement
    measurement: Measurement | None  # of the last 15 s; None for the first 5 s
    envelopes: np.ndarray  # [frames of 10 ms, analysed channels, octaves]; NaN if lost
    is_confirmed: bool  # False while the detector only holds on to a signal that it has lost
    # On a signal's first reading: the envelopes of the blocks before it that held the signal too.
    lead_in: tuple[np.ndarray, ...] | None


class Reading(NamedTuple):
    """One block's result, as `Meter.process` returns it. Its fields are those of the CSV log.

    Example:
        >>> reading = ilstream.Meter(16_000).process(speech[:32_000])[-1]
        >>> reading.time_s, reading.state.value, reading.il > 0.9
        (1.925, 'speech', True)
    """

    # New fields go at the end, with a default.

    # The end of the block, from the start of the stream.
    time_s: Annotated[float, Column(3)]
    # 0..1, the listener's share of the words that normal ears get in quiet; NaN for no reading.
    il: Annotated[float, Column(5)]
    # Equivalent SNR in speech-shaped noise, above the SNR at which il is 0.5; NaN likewise.
    margin_db: Annotated[float, Column(2, np.float32)]
    # RMS without DC; a full-scale sine is -3.
    level_dbfs: Annotated[float, Column(1)]
    state: Annotated[State, Column(dtype=object, choices=tuple(State))]
    flags: Annotated[Flag, Column(dtype=np.uint16)]
    # On the reading that detects an onset or a recovery: when that began.
    onset_s: Annotated[float | None, Column(3)] = None
    recovery_s: Annotated[float | None, Column(3)] = None
    # [20 frames of 5 ms, 128 channels], on request.
    spectrogram: np.ndarray | None = None
    # The input channel that this reading came from, counting from 1.
    channel: Annotated[int, Column(dtype=np.uint16)] = 1
    # Each input channel's own `il`; None where it has no talker, or is not being scored.
    channel_il: tuple[float | None, ...] = ()
    # Whom `il` and `margin_db` are for.
    listener: Annotated[str, Column(dtype=object)] = NORMAL.name
    # The main cause of the loss; None where no cause is worth removing.
    cause: Annotated[str | None, Column(dtype=object, choices=CAUSE_BY_CODE)] = None
    # `il` with each cause removed in turn.
    il_without: Annotated[Vector, Column(3, np.float32, CAUSES)] = None
    il_by_listener: Annotated[Vector, Column(3, np.float32, tuple(COMPARED_LISTENERS))] = None
    # The model's estimates at this moment; None where they cannot be trusted.
    sti: Annotated[float | None, Column(3, np.float32)] = None
    sti_uncertainty: Annotated[float | None, Column(3, np.float32)] = None
    rt60_s: Annotated[float | None, Column(2, np.float32)] = None
    snr_db: Annotated[float | None, Column(1, np.float32)] = None
    band_snr_db: Annotated[Vector, Column(1, np.float32, tuple(map(str, BAND_HZ)))] = None
    # The level of recent speech, if the input is calibrated.
    talker_db_spl: Annotated[float | None, Column(1, np.float32)] = None
    # A word is being said, as against a pause.
    is_speaking: Annotated[bool, Column(dtype=bool)] = False
    # The masking sound began in mid-speech, so it probably hides some.
    cuts_off: Annotated[bool, Column(dtype=bool)] = False
    # From an onset to its recovery: how far `il` has fallen at its lowest so far.
    onset_depth: Annotated[float | None, Column(3, np.float32)] = None
    # With `binaural`: how far `margin_db` is above that of the better ear alone.
    binaural_gain_db: Annotated[float | None, Column(2, np.float32)] = None
    # The A-weighted level in dB SPL, if the input is calibrated.
    laeq_db: Annotated[float | None, Column(1, np.float32)] = None
    # The level in each octave, if the input is calibrated or ambient noise is given.
    band_level_dbfs: Annotated[Vector, Column(1, np.float16, tuple(map(str, BAND_HZ)))] = None
    # Half the width of the interval around `rt60_s`.
    rt60_uncertainty_s: Annotated[float | None, Column(2, np.float32)] = None
    # In the state "test signal": the measurement's progress and details. `sti` is then measured.
    stipa: StipaBlock | None = None

    @property
    def onset(self) -> bool:
        """Whether this is the reading that detects an onset."""
        return self.onset_s is not None

    @property
    def score_without(self) -> dict[str, float] | None:
        """`il_without`, by cause."""
        return None if self.il_without is None else dict(zip(CAUSES, self.il_without, strict=True))

    def as_dict(self) -> dict[str, Any]:
        """Convert the log's fields to plain values.

        Returns:
            A dict that strict JSON can hold. A vector becomes a dict of its parts.

        Example:
            >>> ilstream.Meter(16_000).process(np.zeros(2000))[0].as_dict()["il"] is None
            True
        """
        values = {
            name: to_json_value(getattr(self, name), c.decimals) for name, c in COLUMNS.items()
        }
        return values | {
            name: dict(zip(column.parts, values[name], strict=True))
            for name, column in COLUMNS.items()
            if column.parts and values[name]
        }


COLUMNS: dict[str, Column] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Reading, include_extras=True).items()
    if get_origin(hint) is Annotated
}


def convert_readings_to_columns(readings: Sequence[Reading]) -> BlockColumns:
    """Return `readings` as arrays. "skipped_s" is zero until the accumulator sets it."""
    fields = dict(zip(Reading._fields, zip(*readings, strict=True), strict=False))
    columns = {name: _create_array(fields.get(name, ()), c) for name, c in COLUMNS.items()}
    by_channel = list(zip_longest(*fields.get("channel_il", ())))
    channel_il = np.array(by_channel, np.float32).reshape(len(by_channel), len(readings)).T
    return columns | {
        "channel_il": channel_il,
        "skipped_s": np.zeros(len(readings), np.float32),
        "stipa": np.fromiter(fields.get("stipa", ()), object, len(readings)),
    }


def _create_array(values: Sequence[Any], column: Column) -> np.ndarray:
    if not column.parts:
        return np.fromiter(values, column.dtype, len(values))
    missing = (nan,) * len(column.parts)
    entries = chain.from_iterable([row or missing for row in values])
    return np.fromiter(entries, column.dtype).reshape(-1, len(missing))


def to_json_value(value: Any, decimals: int) -> Any:
    """Return `value` for strict JSON: numbers rounded, None for NaN, and flags by name."""
    if isinstance(value, float | np.floating):
        return round(float(value), decimals) if isfinite(value) else None
    if hasattr(value, "_asdict"):
        return to_json_value(value._asdict(), decimals)
    if isinstance(value, list | tuple | np.ndarray):
        return [to_json_value(entry, decimals) for entry in value]
    if isinstance(value, dict):
        return {key: to_json_value(entry, decimals) for key, entry in value.items()}
    if isinstance(value, Flag):
        return get_flag_names(value)
    return str(value) if isinstance(value, str) else value
