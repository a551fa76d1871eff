"""The per-block arrays of a `Result`, declared by name."""

from dataclasses import dataclass
from typing import Self, overload

import numpy as np

from ilstream.pipeline.readings import BlockColumns


class _BlockArray:
    """A read-only attribute that returns the column of its own name, without "block_"."""

    def __init__(self, docstring: str) -> None:
        self.__doc__ = docstring

    def __set_name__(self, owner: type, name: str) -> None:
        self._column_name = name.removeprefix("block_")

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: BlockArrays, owner: type) -> np.ndarray: ...
    def __get__(self, instance: BlockArrays | None, owner: type) -> Self | np.ndarray:
        return self if instance is None else instance.arrays[self._column_name]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlockArrays:
    """Each field of the CSV log as an array with one entry every 100 ms, and NaN for no value.

    The "block_" prefix is optional where the bare name does not denote a summary figure.
    """

    arrays: BlockColumns
    """The same arrays, by the name of the log's field."""

    time_s = block_time_s = _BlockArray("The end of each block.")
    il = block_il = _BlockArray("Intelligibility, from 0 to 1.")
    block_margin_db = _BlockArray("The equivalent SNR above the point at which `il` is 0.5.")
    level_dbfs = block_level_dbfs = _BlockArray("The input's RMS level, without DC.")
    state = block_state = _BlockArray("`State` values.")
    flags = block_flags = _BlockArray("Bits of `Flag`.")
    onset_s = block_onset_s = _BlockArray("On a block that detects an onset: when it began.")
    recovery_s = block_recovery_s = _BlockArray("The same for a recovery.")
    onset_depth = block_onset_depth = _BlockArray("How far `il` has fallen since the onset.")
    block_channel = _BlockArray("The input channel of each reading, from 1.")
    block_listener = _BlockArray("The name of the listener that `il` is for.")
    block_cause = _BlockArray("The main cause of the loss, or None.")
    il_without = block_il_without = _BlockArray("`il` without each cause: [blocks, causes].")
    il_by_listener = block_il_by_listener = _BlockArray("`il` for normal, mild_loss and child.")
    block_sti = _BlockArray("The estimated STI.")
    block_sti_uncertainty = _BlockArray("Its uncertainty.")
    block_rt60_s = _BlockArray("The estimated reverberation time.")
    block_rt60_uncertainty_s = _BlockArray("Its uncertainty.")
    block_snr_db = _BlockArray("The estimated SNR.")
    block_band_snr_db = _BlockArray("The estimated SNR in each octave: [blocks, octaves].")
    block_talker_db_spl = _BlockArray("The level of recent speech, if the input is calibrated.")
    block_binaural_gain_db = _BlockArray("The margin that two ears gain over the better one.")
    block_laeq_db = _BlockArray("The A-weighted level in dB SPL, if the input is calibrated.")
    band_level_dbfs = block_band_level_dbfs = _BlockArray("Octave levels: [blocks, octaves].")
    is_speaking = block_is_speaking = _BlockArray("Whether a word is being said.")
    cuts_off = block_cuts_off = _BlockArray("Whether masking sound began in mid-speech.")
