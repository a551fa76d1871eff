"""Measures the input itself, block by block: its level and its quality flags."""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import create_record, inner_kernel, kernel
from ilstream.hearing.clock import Batch
from ilstream.hearing.cochlea import CENTRES_HZ
from ilstream.pipeline.readings import Flag
from ilstream.pipeline.rows import SPEECH, create_rows


class SignalQualityParameters(NamedTuple):
    """The thresholds of the flags."""

    floor_dbfs: float = -140.0  # the lowest level that is reported
    weak_dbfs: float = -60.0  # speech under this is close to the noise of 16-bit audio
    min_clipped_sample_count: int = 3  # within 1% of full scale, in one hop
    min_flat_sample_count: int = 8  # equal to a hop's minimum or maximum
    close_share: float = 0.01  # of a hop's peak-to-peak range; see `_is_flat_at`
    near_share: float = 0.07
    # Of the top band's level to the middle one's: what the filters' skirts pass of a 4 kHz band.
    narrow_band_ratio: float = 0.09
    narrow_band_rate_hz: int = 12_000  # any lower sample rate is flagged
    mean_block_count: int = 50  # the time constant of the band levels and the power
    settling_block_count: int = 15  # of speech, before those means raise a flag
    # The time constants of the model's probabilities, in the order of `_MODEL_FLAGS`.
    probability_block_counts: tuple[int, ...] = (10, 3, 3, 10, 10)


PARAMETERS = SignalQualityParameters()

_MIDDLE_CHANNELS, _TOP_CHANNELS = (
    tuple(CENTRES_HZ.searchsorted(range_hz).tolist()) for range_hz in ((2000, 3400), (5200, 6500))
)
_CLIPPING, _LOST, _BAD = int(Flag.CLIPPING), int(Flag.LOST_SAMPLES), int(Flag.BAD_SAMPLES)
_NARROW_BAND, _WEAK_INPUT = int(Flag.NARROW_BAND), int(Flag.WEAK_INPUT)
_SUPPRESSED, _DROPOUTS = int(Flag.SUPPRESSED), int(Flag.DROPOUTS)
_MODEL_FLAGS = (_SUPPRESSED, _DROPOUTS, _CLIPPING, _NARROW_BAND, int(Flag.OVERLAPPING_SPEECH))

_INITIAL_MEANS = create_record(
    flag_probability=0.0,
    block_count=0,
    top=0.0,
    middle=0.0,
    power=0.0,
    probabilities=np.zeros(len(_MODEL_FLAGS)),
)


@inner_kernel
def _is_flat_at(hop: np.ndarray, limit: np.float32, peak_to_peak: np.float32) -> bool:
    """Return whether more samples equal `limit` than are near it.

    Coarse quantisation flattens a wave too, so one sample must be close to `limit` but unequal.
    """
    close_distance = np.float32(PARAMETERS.close_share) * peak_to_peak
    near_distance = np.float32(PARAMETERS.near_share) * peak_to_peak
    flat_count = close_count = near_count = np.int32(0)
    for n in range(len(hop)):
        distance = abs(hop[n] - limit)
        flat_count = np.int32(flat_count + (distance == 0))
        close_count = np.int32(close_count + (distance < close_distance))
        near_count = np.int32(near_count + (distance < near_distance))
    has_plateau = close_count > flat_count >= PARAMETERS.min_flat_sample_count
    return bool(has_plateau and flat_count > near_count - flat_count)


@inner_kernel
def _has_flat_tops(hop: np.ndarray) -> bool:
    """Detect clipping at any gain. Dither, resampling and codecs hide it."""
    lowest = highest = hop[0]
    for n in range(len(hop)):
        lowest, highest = min(lowest, hop[n]), max(highest, hop[n])
    peak_to_peak = highest - lowest
    return _is_flat_at(hop, lowest, peak_to_peak) or _is_flat_at(hop, highest, peak_to_peak)


@kernel
def _measure_hops(samples: np.ndarray, edges: np.ndarray, rows: np.ndarray) -> None:
    for block, row in enumerate(rows):
        hop = samples[edges[block] : edges[block + 1]]
        total = square_total = full_scale_count = over_range_count = np.float32(0)
        for n in range(len(hop)):
            deviation = hop[n] - hop[0]  # so that a large offset cannot cancel a small signal
            total += deviation
            square_total += deviation * deviation
            full_scale_count += np.float32(abs(hop[n]) > np.float32(0.99))
            over_range_count += np.float32(abs(hop[n]) > np.float32(1.001))
        variance = square_total / len(hop) - (total / len(hop)) ** 2
        row.level_dbfs = 10 * np.log10(max(float(variance), 10 ** (PARAMETERS.floor_dbfs / 10)))
        # Floats that exceed full scale were not limited by it.
        is_limited = full_scale_count >= PARAMETERS.min_clipped_sample_count
        row.flags = _CLIPPING * ((is_limited and over_range_count == 0) or _has_flat_tops(hop))


def measure_input(batch: Batch, channel: int) -> np.ndarray:
    """Return new rows with each block's time, its level without DC, and its samples' flags."""
    rows = create_rows(len(batch.time_s))
    rows["time_s"] = batch.time_s
    _measure_hops(batch.samples[channel], np.array(batch.edges), rows)
    for bit, faults in (_LOST, batch.lost_share), (_BAD, batch.repaired[channel]):
        if any(faults):
            rows["flags"][np.flatnonzero(faults)] |= bit
    return rows


def invalidate_lost_blocks(lost_share: list[float], rows: np.ndarray) -> None:
    """Remove the reading of each block that lies mostly in a gap."""
    if any(lost_share):
        is_lost = np.array(lost_share) > 0.5
        rows["normal_margin_db"][is_lost], rows["is_speaking"][is_lost] = np.nan, False


@inner_kernel
def _compute_band_level(frames: np.ndarray, channel_range: tuple[int, ...]) -> float:
    total = np.float32(0)
    for frame in range(len(frames)):
        for channel in range(channel_range[0], channel_range[1]):
            total += frames[frame, np.uint64(channel)]
    return float(total) / (channel_range[1] - channel_range[0])


@kernel
def _update_speech_flags(
    frames: np.ndarray, outputs: np.ndarray, rows: np.ndarray, states: np.ndarray, rate_flags: int
) -> None:
    means = states[0]
    for block, row in enumerate(rows):
        if row.state != SPEECH:
            continue
        row.flags |= rate_flags
        means.block_count += 1
        weight = 1 / min(means.block_count, PARAMETERS.mean_block_count)
        means.top += weight * (_compute_band_level(frames[block], _TOP_CHANNELS) - means.top)
        middle = _compute_band_level(frames[block], _MIDDLE_CHANNELS)
        means.middle += weight * (middle - means.middle)
        means.power += weight * (10 ** (row.level_dbfs / 10) - means.power)
        if means.block_count >= PARAMETERS.settling_block_count:
            row.flags |= _NARROW_BAND * (means.top < PARAMETERS.narrow_band_ratio * means.middle)
            row.flags |= _WEAK_INPUT * (means.power < 10 ** (PARAMETERS.weak_dbfs / 10))
        output = outputs[block]
        probabilities = output.suppressed, output.dropouts, output.clipped, output.narrow_band
        for n, probability in enumerate((*probabilities, output.overlapping)):
            step = (probability - means.probabilities[n]) / PARAMETERS.probability_block_counts[n]
            means.probabilities[n] += step
            row.flags |= _MODEL_FLAGS[n] * (means.probabilities[n] > means.flag_probability)


class SignalQualityDetector:
    """Raises the flags that need speech: narrow band, weak input, and those of the model."""

    def __init__(self, sample_rate: int, flag_probability: float) -> None:
        self._rate_flags = _NARROW_BAND * (sample_rate < PARAMETERS.narrow_band_rate_hz)
        self._means = _INITIAL_MEANS.copy()
        self._means["flag_probability"] = flag_probability

    def process(self, spectrogram: np.ndarray, outputs: np.ndarray, rows: np.ndarray) -> None:
        """Add to the "flags" of the rows that have speech."""
        _update_speech_flags(spectrogram, outputs, rows, self._means, self._rate_flags)
