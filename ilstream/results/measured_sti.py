"""The measured STI and the sound levels of accumulated readings."""

from itertools import takewhile
from typing import Any

import numpy as np

from ilstream.acoustics.sti import compute_level_factors, compute_sti
from ilstream.acoustics.stipa.envelopes import FRAME_RATE_HZ
from ilstream.acoustics.stipa.measurement import Measurement, measure_best_channel
from ilstream.acoustics.stipa.modulation import find_signal_start
from ilstream.pipeline.readings import HOP_S, BlockColumns, Flag, State, StipaBlock
from ilstream.pipeline.rows import NO_SIGNAL, NO_SPEECH, TEST_SIGNAL, ScoredBlocks, create_rows

# The columns that describe the input itself, and so are never relabelled.
_INPUT_COLUMNS = (
    *("time_s", "level_dbfs", "channel", "listener", "skipped_s"),
    *("laeq_db", "band_level_dbfs"),
)
_INPUT_FLAGS = (Flag.LOST_SAMPLES | Flag.BAD_SAMPLES).value
_MIN_SPEECH_S = 5.0  # less is the position's spoken name, or the noise before the signal


def _relabel(columns: BlockColumns, states: Any, blocks: list[Any]) -> BlockColumns:
    """Return `columns` with no scores, and with these state codes and STIPA blocks."""
    rows = create_rows(len(blocks))
    rows["state"], rows["flags"] = states, columns["flags"] & _INPUT_FLAGS
    channel_il: list[np.ndarray | None] = [None] * columns["channel_il"].shape[1]
    relabelled = ScoredBlocks(rows, None, "", channel_il, blocks).to_columns()
    return relabelled | {name: columns[name] for name in _INPUT_COLUMNS}


def relabel_lead_in(columns: BlockColumns, first: StipaBlock, first_s: float) -> BlockColumns:
    """Return `columns`, which precede the block `first` at `first_s`, as test-signal readings."""
    assert first.lead_in
    indices = np.round((columns["time_s"] - first_s) / HOP_S).astype(int)
    blocks = [StipaBlock(0.0, None, first.lead_in[index], True, None) for index in indices]
    return _relabel(columns, TEST_SIGNAL, blocks)


def is_test_signal_only(columns: BlockColumns, speech_s: float) -> bool:
    """Return whether a test signal is accompanied by too little speech for a score of its own."""
    return speech_s < _MIN_SPEECH_S and any(columns["stipa"])


def clear_speech_scores(columns: BlockColumns) -> BlockColumns:
    """Return `columns` with no score or masking for the sound around the test signal."""
    is_signal = columns["state"] == State.TEST_SIGNAL
    states = np.where(columns["state"] == State.NO_SIGNAL, NO_SIGNAL, NO_SPEECH)
    relabelled = _relabel(columns, states, [None] * len(states))
    for name, values in relabelled.items():
        values[is_signal] = columns[name][is_signal]
    return relabelled


def measure_stipa(columns: BlockColumns) -> tuple[int, Measurement | None]:
    """Return the index of the best analysed channel and its measurement, over all test signals."""
    indices = np.flatnonzero(np.not_equal(columns["stipa"], None))  # type: ignore[call-overload]
    if not len(indices):
        return 0, None
    blocks, time_s = columns["stipa"][indices], columns["time_s"][indices]
    channel_counts = [block.envelopes.shape[1] for block in blocks]
    is_break = (np.abs(np.diff(time_s) - HOP_S) > HOP_S / 2) | (np.diff(channel_counts) != 0)
    by_channel: list[list[np.ndarray]] = [[] for _ in range(max(channel_counts))]
    for run in np.split(blocks, np.flatnonzero(is_break) + 1):
        unconfirmed = takewhile(lambda block: not block.is_confirmed, run[::-1])
        # The detector confirms a signal for up to a second after its end.
        uncertain_frame_count = sum(len(block.envelopes) for block in unconfirmed) + FRAME_RATE_HZ
        channels = np.concatenate([block.envelopes for block in run]).swapaxes(0, 1)
        for signals, envelopes in zip(by_channel, channels, strict=False):
            end = len(envelopes) - find_signal_start(envelopes[::-1], uncertain_frame_count)
            signals.append(envelopes[find_signal_start(envelopes[:end], 0) : end])
    return measure_best_channel(by_channel)


def compute_mean_level_db(levels_db: np.ndarray) -> np.ndarray | None:
    """Return the energy mean of [blocks] or [blocks, octaves]; None if no block has a level."""
    known_db = levels_db[np.isfinite(levels_db if levels_db.ndim == 1 else levels_db[:, 0])]
    if not len(known_db):
        return None
    return 10 * np.log10(np.mean(10 ** (known_db.astype(float) / 10), axis=0))


def add_ambient_to_estimate(
    sti: float, speech_db: np.ndarray, ambient_db: np.ndarray, *, is_calibrated: bool
) -> float:
    """Return an STI that was estimated from speech, as it would be with `ambient_db` added.

    The estimate has no modulation transfer, so a uniform one with the same STI stands for it.
    """
    transfer = np.full((len(speech_db), 1), 1 / (1 + 10 ** (1.5 - 3 * sti)))
    factors = compute_level_factors(speech_db, ambient_db, is_calibrated=is_calibrated)
    return compute_sti(transfer * factors)
