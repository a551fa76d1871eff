"""Copies the model's STI, reverberation time and SNR to the rows where they can be trusted."""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import kernel
from ilstream.pipeline.readings import Flag
from ilstream.pipeline.rows import SPEECH


class RoomEstimateParameters(NamedTuple):
    """When an estimate is trusted, and how its uncertainty is derived."""

    settling_block_count: int = 25  # of speech, before the first STI and reverberation time
    snr_settling_block_count: int = 10  # the same for the SNR, which converges sooner
    uncertainty_per_error: float = 1.7  # covers 90% of errors over 15 s, on the training rooms
    min_sti_uncertainty: float = 0.01
    rt60_uncertainty_per_error: float = 4.0  # of the logarithm; chosen on the validation rooms


PARAMETERS = RoomEstimateParameters()
_SUPPRESSED = int(Flag.SUPPRESSED)


@kernel
def _copy_room_estimates(
    outputs: np.ndarray, rows: np.ndarray, speech_block_count: int, max_log_rt60_error: float
) -> int:
    """Return `speech_block_count` plus the speech blocks in `rows`."""
    for block, row in enumerate(rows):
        output = outputs[block]
        if row.state != SPEECH or np.isnan(row.il) or np.isnan(output.sti):
            continue
        speech_block_count += 1
        if speech_block_count <= PARAMETERS.snr_settling_block_count or row.flags & _SUPPRESSED:
            continue
        row.snr_db = output.snr_db
        for band in range(len(output.band_snr_db)):
            row.band_snr_db[band] = output.band_snr_db[band]
        if speech_block_count <= PARAMETERS.settling_block_count:
            continue
        row.sti = min(max(output.sti, 0.0), 1.0)
        row.sti_uncertainty = max(
            PARAMETERS.uncertainty_per_error * output.sti_error, PARAMETERS.min_sti_uncertainty
        )
        if output.log_rt60_error < max_log_rt60_error:
            row.rt60_s = np.exp(output.log_rt60_s)
            relative_uncertainty = PARAMETERS.rt60_uncertainty_per_error * output.log_rt60_error
            row.rt60_uncertainty_s = relative_uncertainty * row.rt60_s
    return speech_block_count


class RoomEstimateFilter:
    """The stage for one channel."""

    def __init__(self, max_log_rt60_error: float) -> None:
        self._max_log_rt60_error, self._speech_block_count = max_log_rt60_error, 0

    def process(self, outputs: np.ndarray, rows: np.ndarray) -> None:
        """Set the STI, the reverberation time, their uncertainties and the SNRs in `rows`."""
        self._speech_block_count = _copy_room_estimates(
            outputs, rows, self._speech_block_count, self._max_log_rt60_error
        )
