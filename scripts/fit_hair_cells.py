"""Fit Meddis's hair cell to the two populations of Ainsworth and Meyer.

    python scripts/fit_hair_cells.py

Prints the parameters that belong in ilstream/hearing/nerve/hair_cells.py.
"""

import numpy as np
from scipy.optimize import least_squares

from ilstream.hearing.nerve.hair_cells import HairCellParameters
from ilstream.research.physiology import (
    LEVELS_DB,
    RateLevel,
    compute_sustained_rates,
    summarize_rate_level,
)

# The paper gives thresholds and ranges; the rates are assumed. Phase locking narrows the
# range by 2 dB near 1 kHz, so the fit, at a higher frequency, aims 1 dB over.
LOW_TARGET = RateLevel(spontaneous_rate=85, saturated_rate=220, threshold_db=0, range_db=31)
HIGH_TARGET = RateLevel(spontaneous_rate=2, saturated_rate=220, threshold_db=15, range_db=67)


def measure_cell(cell: HairCellParameters) -> RateLevel:
    """Return the parameters of the cell's rate-level function."""
    return summarize_rate_level(LEVELS_DB, compute_sustained_rates(cell))


def fit_cell(target: RateLevel, is_compressed: bool) -> HairCellParameters:
    """Fit the logarithms of A, B, h and, if `is_compressed`, the compression by least squares."""

    def create_cell(log_parameters: np.ndarray) -> HairCellParameters:
        offset, half_open, firing_per_s, compression = np.exp(log_parameters)
        return HairCellParameters(offset, half_open, firing_per_s, compression * is_compressed)

    def compute_errors(log_parameters: np.ndarray) -> np.ndarray:
        tolerances = target.spontaneous_rate / 10, 2, 0.2, 0.2
        return np.subtract(measure_cell(create_cell(log_parameters)), target) / tolerances

    start = np.log([0.3, 300, 1e5, 0.1])
    return create_cell(least_squares(compute_errors, start, diff_step=0.01, max_nfev=60).x)


def main() -> None:
    for name, target, is_compressed in (
        ("LOW_THRESHOLD", LOW_TARGET, False),
        ("HIGH_THRESHOLD", HIGH_TARGET, True),
        ("# without compression, the best high-threshold cell", HIGH_TARGET, False),
    ):
        cell = fit_cell(target, is_compressed)
        values = ", ".join(str(float(f"{value:.4g}")) for value in cell)
        print(f"{name} = HairCellParameters({values})")
        print("#", measure_cell(cell))


if __name__ == "__main__":
    main()
