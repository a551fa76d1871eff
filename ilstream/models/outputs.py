"""What a model can say about a block. Version 1 files and the paper's give only the first two."""

from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

# Each output's name and size, in the order of a version 2 file's last layer.
OUTPUTS = {
    "margin_db": 1,
    "talker": 1,  # the probability that someone was heard within the last 0.8 s
    "speaking": 1,  # the probability that a word is being said just now
    "suppressed": 1,  # these four are probabilities too, for the flags
    "dropouts": 1,
    "clipped": 1,
    "narrow_band": 1,
    "margin_without_db": 5,  # noise, reverberation, bandwidth, dropouts, distortion
    "sti": 1,
    "sti_error": 1,  # the mean absolute error to expect of this block's `sti`
    "log_rt60_s": 1,
    "snr_db": 1,
    "band_snr_db": 7,  # by octave, from 125 Hz
    "band_level_db": 7,  # the talker's, relative to its whole level
    "log_rt60_error": 1,  # as `sti_error` is to `sti`
    "overlapping": 1,  # the probability of a second talker at a similar level; from version 3
}
PROBABILITIES = (
    "talker",
    "speaking",
    "suppressed",
    "dropouts",
    "clipped",
    "narrow_band",
    "overlapping",
)
MARGINS = ("margin_db", "margin_without_db")
SNR_RANGE_DB = (-15.0, 35.0)  # of the targets of "snr_db" and "band_snr_db"

ERRORS = {"sti_error": "sti", "log_rt60_error": "log_rt60_s"}  # the network gives their logarithms

_ENDS = accumulate(OUTPUTS.values())
COLUMNS: dict[str, int | slice] = {
    name: end - 1 if size == 1 else slice(end - size, end)
    for (name, size), end in zip(OUTPUTS.items(), _ENDS, strict=True)
}
COLUMN_COUNT = sum(OUTPUTS.values())

# A block's outputs as one record. Those that a model does not give are NaN.
OUTPUT = np.dtype([(name, "f4", size if size > 1 else ()) for name, size in OUTPUTS.items()])


def create_outputs(count: int, **named: ArrayLike) -> np.ndarray:
    """Return records for `count` blocks, from one array for each output that the model has."""
    outputs = np.frombuffer(np.full((count, COLUMN_COUNT), np.nan, np.float32), OUTPUT)
    for name, values in named.items():
        outputs[name] = values
    return outputs
