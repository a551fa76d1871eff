"""Fit the model of hearing loss, and print its parameters and the table of docs/causes.md.

python scripts/fit_hearing_loss.py DATA/listeners/hearing_loss.csv
"""

import argparse
from pathlib import Path

import numpy as np

from ilstream.research.hearing_loss import (
    METHODS,
    cross_validate_method,
    fit_parameters,
    load_listener_data,
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit and cross-validate hearing loss.")
    parser.add_argument("table", type=Path, help="audiograms and thresholds, one row per listener")
    parser.add_argument("--seed", type=int, default=0, help="for the assignment to folds")
    arguments = parser.parse_args()

    listeners = load_listener_data(arguments.table)
    print("| Method | Fitted parameters | r | Residual, dB RMS | r with digits |")
    print("| --- " * 5 + "|")
    for name, method in METHODS.items():
        parameters = ", ".join(
            f"{x:.3g}" for x in fit_parameters(method, listeners.loss_db, listeners.sentences_db)
        )
        predicted_db = cross_validate_method(
            method, listeners, np.random.default_rng(arguments.seed)
        )
        _, r, r_digits = np.corrcoef([predicted_db, listeners.sentences_db, listeners.digits_db])[0]
        residual_db = np.sqrt(np.mean((predicted_db - listeners.sentences_db) ** 2))
        print(f"| {name} | {parameters} | {r:.2f} | {residual_db:.2f} | {r_digits:.2f} |")


if __name__ == "__main__":
    main()
