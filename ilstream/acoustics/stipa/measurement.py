"""From octave envelopes to a STIPA measurement."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from ilstream.acoustics.levels import convert_power_to_db
from ilstream.acoustics.sti import compute_level_factors, compute_sti
from ilstream.acoustics.stipa.envelopes import FRAME_RATE_HZ
from ilstream.acoustics.stipa.modulation import find_disturbed_frames, fit_modulations


@dataclass(frozen=True)
class MeasurementParameters:
    """The measurement's tunable constants."""

    standard_s: float = 15.0
    min_s: float = 5.0  # a shorter signal gets no STI
    silent_power: float = 1e-13  # nor does input that stays under this in every octave
    # A longer signal is measured in equal segments, so that a clock error cannot shift the phase.
    max_segment_s: float = 26.0
    repeatability: float = 0.02  # of the STI over `standard_s`
    # Up to this many disturbances, over this fraction of the time, are excluded as isolated events.
    # More are part of the room's noise, and are included.
    max_excluded_count: int = 3
    max_excluded_fraction: float = 0.35
    max_transfer: float = 1.3  # the standard's limit for a valid measurement
    max_part_deviation: float = 0.1  # of the STI of a third of `standard_s` from that of the whole
    unreliable_penalty: float = 0.25  # of the STI, when channels are ranked


PARAMETERS = MeasurementParameters()


class Disturbance(StrEnum):
    """What interfered with a measurement, from the least to the most serious."""

    EXCLUDED = "excluded"  # a bang or a voice, which was left out
    FLUCTUATING = "fluctuating"  # noise or a signal that kept changing, so the STI is unreliable


class Measurement(NamedTuple):
    """The channel as it was recorded, before any correction for level."""

    transfer: np.ndarray  # [octaves, 2], from 0 to 1
    band_power: np.ndarray  # the mean square in each octave
    duration_s: float  # of the signal, including any part that was left out
    uncertainty: float  # of the STI, either way
    disturbance: Disturbance | None

    @property
    def is_unreliable(self) -> bool:
        """Whether the measurement must be repeated."""
        return self.disturbance is Disturbance.FLUCTUATING

    def compute_sti(
        self, full_scale_db_spl: float | None = None, ambient_power: Sequence[float] | None = None
    ) -> float:
        """Return the STI with `ambient_power` added, and with masking if there is a calibration."""
        signal_db, noise_db = convert_power_to_db(self.band_power, full_scale_db_spl), None
        if ambient_power is not None:
            noise_db = convert_power_to_db(np.array(ambient_power), full_scale_db_spl)
        is_calibrated = full_scale_db_spl is not None
        factors = compute_level_factors(signal_db, noise_db, is_calibrated=is_calibrated)
        return compute_sti(self.transfer * factors)


def measure_best_channel(
    channels: Sequence[Sequence[np.ndarray]],
) -> tuple[int, Measurement | None]:
    """Return the index and measurement of the best of `channels`, as the standard does for ears.

    A channel with speech or clatter instead of the signal fluctuates, which lowers its rank.
    """
    measurements = list(map(measure_signals, channels))
    if len(measurements) == 1:
        return 0, measurements[0]
    ranks = [
        compute_sti(each.transfer) - PARAMETERS.unreliable_penalty * each.is_unreliable
        if each
        else -1
        for each in measurements
    ]
    index = ranks.index(max(ranks))
    return index, measurements[index]


def measure_signals(signals: Sequence[np.ndarray]) -> Measurement | None:
    """Measure envelopes, each [frames, octaves] of uninterrupted signal; None if too short."""
    segments = [
        segment
        for envelopes in signals
        for segment in np.array_split(
            envelopes, 1 + len(envelopes) // int(PARAMETERS.max_segment_s * FRAME_RATE_HZ)
        )
    ]
    parts = [part for part in map(_measure_segment, segments) if part]
    if len(parts) < 2:
        return parts[0] if parts else None
    weights = np.array([part.duration_s for part in parts])
    indices = np.array([compute_sti(part.transfer) for part in parts])
    disturbances = {part.disturbance for part in parts}
    if np.ptp(indices) > PARAMETERS.max_part_deviation:
        disturbances.add(Disturbance.FLUCTUATING)
    return Measurement(
        np.average([part.transfer for part in parts], axis=0, weights=weights),
        np.average([part.band_power for part in parts], axis=0, weights=weights),
        float(weights.sum()),
        max(
            float(np.average([p.uncertainty for p in parts], weights=weights)), float(indices.std())
        ),
        next((kind for kind in reversed(Disturbance) if kind in disturbances), None),
    )


def _measure_segment(envelopes: np.ndarray) -> Measurement | None:
    is_used = np.isfinite(envelopes[:, 0])
    duration_s = int(is_used.sum()) / FRAME_RATE_HZ
    if duration_s < PARAMETERS.min_s or np.nanmax(envelopes) < PARAMETERS.silent_power:
        return None
    disturbance = None
    if (is_disturbed := find_disturbed_frames(envelopes)).any():
        # Events less than a second apart, such as the words of a remark, count as one.
        event_count = 1 + np.count_nonzero(np.diff(np.flatnonzero(is_disturbed)) > FRAME_RATE_HZ)
        disturbance = Disturbance.FLUCTUATING
        if (
            event_count <= PARAMETERS.max_excluded_count
            and is_disturbed.mean() <= PARAMETERS.max_excluded_fraction
        ):
            disturbance, is_used = Disturbance.EXCLUDED, is_used & ~is_disturbed
    fit = fit_modulations(envelopes, is_used)
    used_s = max(int(is_used.sum()), 1) / FRAME_RATE_HZ
    error_scale = max(1.0, (PARAMETERS.standard_s / used_s) ** 0.5)
    uncertainty = PARAMETERS.repeatability * error_scale
    deviation = _compute_part_deviation(envelopes, is_used, compute_sti(fit.transfer))
    # The two lowest carriers are so narrow that their own fluctuation can pass the limit.
    is_invalid = fit.transfer[2:].max() > 1 + (PARAMETERS.max_transfer - 1) * error_scale
    if is_invalid or deviation > PARAMETERS.max_part_deviation:
        disturbance = Disturbance.FLUCTUATING
    if disturbance is Disturbance.FLUCTUATING:
        uncertainty = max(2 * uncertainty, deviation)
    transfer = np.minimum(fit.transfer, 1)
    return Measurement(transfer, fit.mean_power, duration_s, uncertainty, disturbance)


def _compute_part_deviation(envelopes: np.ndarray, is_used: np.ndarray, sti: float) -> float:
    """Return how far the STI of any part of about 5 s lies from `sti`."""
    indices = np.flatnonzero(is_used)
    part_count = round(len(indices) / (PARAMETERS.min_s * FRAME_RATE_HZ))
    if part_count < 2:
        return 0.0
    spans = [slice(part[0], part[-1] + 1) for part in np.array_split(indices, part_count)]
    fits = (fit_modulations(envelopes[span], is_used[span]) for span in spans)
    return max(abs(compute_sti(fit.transfer) - sti) for fit in fits)
