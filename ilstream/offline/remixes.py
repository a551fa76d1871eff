"""Finds each poor stretch's margins with less background, by remixing it and metering it again."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ilstream.audio.stems import SeparatedMix
from ilstream.meter import Meter
from ilstream.offline import stem_truth
from ilstream.offline.stem_truth import StemTruth, relabel_rows
from ilstream.pipeline.options import Options
from ilstream.pipeline.readings import HOP_S
from ilstream.pipeline.rows import create_rows
from ilstream.results.result import Result
from ilstream.results.stretches import find_spans
from ilstream.results.what_if import REMIX_REDUCTIONS_DB
from ilstream.text.ratings import GOOD_IL


class RemixParameters(NamedTuple):
    """How the reductions to measure are chosen."""

    lead_in_count: int = 40  # blocks metered before a span, so that the model has settled
    margin_db_per_reduction_db: float = 0.85  # beyond the largest reduction that was measured


PARAMETERS = RemixParameters()


def compute_rows(meter: Meter, samples: np.ndarray) -> np.ndarray:
    """Return the rows that `samples`, [frames, channels], complete."""
    meter.input_channels = samples.shape[1]
    batches = meter.process_blocks(samples[:, 0] if samples.shape[1] == 1 else samples)
    return np.concatenate([create_rows(0), *(batch.rows for batch in batches)])


def convert_blocks_to_frames(first: int, end: int, sample_rate: int) -> tuple[int, int]:
    """Return the first frame and the frame count that give the blocks in [first, end)."""
    return round(first * HOP_S * sample_rate), round((end - first + 1) * HOP_S * sample_rate)


def measure_remixes(
    separated: SeparatedMix, options: Options, truth: StemTruth, result: Result
) -> np.ndarray:
    """Return REMIX_COLUMN, which is NaN outside the stretches that are not good."""
    margins_db = np.full((len(result.il), len(REMIX_REDUCTIONS_DB)), np.nan, np.float32)
    for span in find_spans(result, GOOD_IL):
        margins_db[span] = _measure_span(separated, options, truth, result, span).T
    return margins_db


def _measure_span(
    separated: SeparatedMix, options: Options, truth: StemTruth, result: Result, span: np.ndarray
) -> np.ndarray:
    """Return margins, [reductions, blocks], after measuring the one whose score is nearest good."""
    rate, slope_per_db = separated.mix.sample_rate, result.slope_per_db
    first = max(span[0] - PARAMETERS.lead_in_count, 0)
    end = min(span[-1] + 1 + stem_truth.PARAMETERS.max_detection_delay_count, len(result.il))
    parts = separated.read_parts(*convert_blocks_to_frames(first, end, rate))
    span_truth = StemTruth._make(values[first:end] for values in truth)
    ceiling_db = np.where(truth.is_muted, -np.inf, truth.stem_rows["margin_db"])[span]
    measured_db = {0: result.block_margin_db[span]}
    while True:
        margins_db = _estimate_margins_db(measured_db, ceiling_db)
        scores = expit(slope_per_db * margins_db).mean(axis=1).clip(1e-6, 1 - 1e-6)
        # Of equal scores, the largest reduction shows best whether any would be enough.
        distances = abs(logit(scores) - logit(GOOD_IL))[::-1]
        reduction_db = REMIX_REDUCTIONS_DB[::-1][distances.argmin()]
        if reduction_db in measured_db:
            return margins_db
        rows = compute_rows(Meter(rate, options), parts.remix(reduction_db))[: end - first]
        remix_truth = span_truth._replace(voice_snr_db=span_truth.voice_snr_db + reduction_db)
        rows = relabel_rows(rows, remix_truth, slope_per_db)
        measured_db[reduction_db] = rows["margin_db"][span - first]


def _estimate_margins_db(measured_db: dict[int, np.ndarray], ceiling_db: np.ndarray) -> np.ndarray:
    """Interpolate between the measured reductions, and extrapolate up to the stem's own margins."""
    reductions_db = sorted(measured_db)
    known_db = np.array([measured_db[reduction_db] for reduction_db in reductions_db])
    weights = [np.interp(REMIX_REDUCTIONS_DB, reductions_db, row) for row in np.eye(len(known_db))]
    further_db = np.subtract(REMIX_REDUCTIONS_DB, reductions_db[-1]).clip(0)[:, None]
    headroom_db = np.fmax(ceiling_db - known_db[-1], 0)
    gains_db = np.minimum(PARAMETERS.margin_db_per_reduction_db * further_db, headroom_db)
    return np.transpose(weights) @ known_db + gains_db
