"""Fits the STIPA modulations to octave envelopes, and finds where the envelopes depart from them.

A least-squares fit equals the standard's correlation over whole periods, and also allows frames
to be left out. Envelopes are [frames, octaves] at `FRAME_RATE_HZ`, with NaN for lost frames.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ilstream.acoustics.bands import BAND_COUNT, BAND_HZ
from ilstream.acoustics.stipa.envelopes import FRAME_RATE_HZ
from ilstream.acoustics.stipa.signal import MODULATION_DEPTH, MODULATION_HZ

MAX_FRAME_COUNT = 40 * FRAME_RATE_HZ  # in one fit
CELL_FRAME_COUNT = 5  # boundaries and disturbances are found in cells of 50 ms
_PIECE_CELL_COUNT = 10  # the signal's presence is tested in pieces of 0.5 s
PIECE_FRAME_COUNT = CELL_FRAME_COUNT * _PIECE_CELL_COUNT
_FLOOR_POWER = 1e-24


@dataclass(frozen=True)
class OutlierParameters:
    """The tunable constants of the searches for disturbances and for the signal's start."""

    # 100 ms is disturbed if an octave exceeds the fit by a factor of
    # base_ratio + deviation_count / sqrt(bandwidth * 0.1 s): a noise carrier fluctuates by itself.
    base_ratio: float = 1.8
    deviation_count: float = 9.0
    decay_cell_count: int = 6  # also left out after a disturbance, for its reverberation
    # Evidence that the signal is present is a log-likelihood ratio.
    max_band_evidence: float = 6.0  # from one octave in one piece
    disturbed_evidence: float = -4.0  # at most, for a disturbed piece before the detection
    min_absence_evidence: float = 8.0  # summed over the pieces that are trimmed


PARAMETERS = OutlierParameters()
_CARRIER_BANDWIDTH_HZ = np.array(BAND_HZ) * (2**0.25 - 2**-0.25)
_OUTLIER_RATIOS = PARAMETERS.base_ratio + PARAMETERS.deviation_count / np.sqrt(
    0.1 * _CARRIER_BANDWIDTH_HZ
)


class Fit(NamedTuple):
    """Each octave's mean and its two sinusoids."""

    coefficients: np.ndarray  # [octaves, 5]: the mean, two cosines and two sines
    basis: np.ndarray  # [octaves, 5, samples]

    @property
    def mean_power(self) -> np.ndarray:
        """The mean square in each octave."""
        return np.maximum(self.coefficients[:, 0], _FLOOR_POWER)

    @property
    def transfer(self) -> np.ndarray:
        """The modulation transfer, [octaves, 2], for a fit to frames. It may exceed 1."""
        amplitudes = np.hypot(self.coefficients[:, 1:3], self.coefficients[:, 3:])
        frame_gain = np.sinc(MODULATION_HZ / FRAME_RATE_HZ)
        return amplitudes / (self.mean_power[:, None] * MODULATION_DEPTH * frame_gain)

    def predict(self) -> np.ndarray:
        """Return the fitted envelopes, [samples, octaves]."""
        return (self.coefficients[:, None] @ self.basis)[:, 0].T


@cache
def _design_basis(step: int) -> np.ndarray:
    time_s = np.arange(0, MAX_FRAME_COUNT, step) / FRAME_RATE_HZ
    phases = 2 * np.pi * MODULATION_HZ[..., None] * time_s
    return np.hstack([np.ones((BAND_COUNT, 1, len(time_s))), np.cos(phases), np.sin(phases)])


def fit_modulations(envelopes: np.ndarray, is_used: np.ndarray, step: int = 1) -> Fit:
    """Fit the rows of `envelopes` where `is_used`. The rows are `step` frames apart."""
    basis = _design_basis(step)[..., : len(envelopes)]
    indices: Any = np.flatnonzero(is_used)
    if len(indices) and indices[-1] - indices[0] < len(indices):  # a slice needs no copy
        indices = slice(indices[0], indices[-1] + 1)
    used_basis, used = basis[..., indices], envelopes[indices]
    gram = used_basis @ used_basis.swapaxes(1, 2) + 1e-9 * np.eye(5)
    correlations = used_basis @ np.ascontiguousarray(used.T, float)[..., None]
    return Fit(np.linalg.solve(gram, correlations)[..., 0], basis)


def _pool_cells(envelopes: np.ndarray) -> np.ndarray:
    starts = np.arange(0, len(envelopes) - CELL_FRAME_COUNT + 1, CELL_FRAME_COUNT)
    whole = envelopes[: len(starts) * CELL_FRAME_COUNT]
    return np.add.reduceat(whole, starts, dtype=float) / CELL_FRAME_COUNT


def _fit_robustly(cells: np.ndarray, is_used: np.ndarray) -> tuple[Fit, np.ndarray]:
    """Fit `cells` where `is_used`, limiting loud ones. Also return which cells are disturbed."""
    is_used = is_used & np.isfinite(cells[:, 0])
    used = np.sort(cells[is_used], axis=0)
    ceiling = _OUTLIER_RATIOS * used[len(used) * 2 // 3] if len(used) else 0
    fit = fit_modulations(np.minimum(cells, ceiling), is_used, CELL_FRAME_COUNT)
    expected = np.maximum(fit.predict(), 0) + 0.3 * fit.mean_power
    # An octave 50 dB under the loudest holds only leakage and quantisation noise.
    excess = cells - _OUTLIER_RATIOS * expected - 1e-5 * fit.mean_power.max()
    return fit, np.r_[False, (excess[1:] + excess[:-1] > 0).any(axis=1)]


def find_disturbed_frames(envelopes: np.ndarray) -> np.ndarray:
    """Return a mask of the frames in which a sound much louder than the signal was added."""
    cells = _pool_cells(envelopes)
    _, is_disturbed = _fit_robustly(cells, np.ones(len(cells), bool))
    if not is_disturbed.any():
        return np.zeros(len(envelopes), bool)
    lead_cell_count = 2
    spread = np.ones(lead_cell_count + 1 + PARAMETERS.decay_cell_count)
    is_affected = np.convolve(is_disturbed, spread)[lead_cell_count:] > 0
    return is_affected.repeat(CELL_FRAME_COUNT)[: len(envelopes)]


def find_signal_start(envelopes: np.ndarray, detected_index: int) -> int:
    """Return the index of the first frame of the steady signal; reverse `envelopes` for its end.

    Most frames from `detected_index` on must hold the signal. Each piece gives evidence for or
    against the fitted modulation, and the start is where the cumulative evidence is lowest.
    """
    piece_count = min(len(envelopes), MAX_FRAME_COUNT) // PIECE_FRAME_COUNT
    if piece_count < 3:
        return 0
    cells = _pool_cells(envelopes[: piece_count * PIECE_FRAME_COUNT])
    first_piece = min(detected_index // PIECE_FRAME_COUNT, piece_count - 3)
    is_early = np.arange(piece_count) < first_piece
    for _ in range(2):
        is_used = np.arange(len(cells)) >= first_piece * _PIECE_CELL_COUNT
        fit, is_disturbed = _fit_robustly(cells, is_used)
        pieces = np.stack([cells, cells - fit.predict()]).reshape(2, piece_count, -1, BAND_COUNT)
        without_fit, with_fit = np.log(pieces.var(axis=2) + (0.01 * fit.mean_power) ** 2)
        band_evidence = np.nan_to_num((_PIECE_CELL_COUNT - 1) / 2 * (without_fit - with_fit))
        limit = PARAMETERS.max_band_evidence
        evidence = band_evidence.clip(-limit, limit).sum(axis=1)
        is_early_disturbance = is_early & is_disturbed.reshape(piece_count, -1).any(axis=1)
        evidence[is_early_disturbance] += PARAMETERS.disturbed_evidence
        cumulative = evidence[:-2].cumsum()
        is_trimmed = cumulative.min() < -PARAMETERS.min_absence_evidence
        # The piece after the last one without the signal holds its onset.
        previous, first_piece = first_piece, int(cumulative.argmin()) + 2 if is_trimmed else 0
        if first_piece == previous:
            break
    return first_piece * PIECE_FRAME_COUNT
