"""Audiograms: hearing thresholds in dB above the normal ones, by frequency."""

from collections.abc import Mapping

import numpy as np

from ilstream.errors import InputError

Audiogram = Mapping[float, float]  # from Hz to dB HL; empty for normal hearing

RANGE_HZ = (50, 20_000)
RANGE_DB_HL = (-30, 130)


def validate_audiogram(audiogram: Mapping) -> dict[float, float]:
    """Return `audiogram` as floats in ascending frequency. Raise InputError if out of range."""
    try:
        points = sorted((float(hz), float(loss_db)) for hz, loss_db in audiogram.items())
    except TypeError, ValueError, AttributeError:
        raise InputError("an audiogram maps Hz to dB HL, as in {500: 20, 4000: 55}") from None
    for hz, loss_db in points:
        if not RANGE_HZ[0] <= hz <= RANGE_HZ[1]:
            limits = "{} to {} Hz".format(*RANGE_HZ)
            raise InputError(f"an audiogram's frequencies must be {limits}, not {hz:g}")
        if not RANGE_DB_HL[0] <= loss_db <= RANGE_DB_HL[1]:
            limits = "{} to {} dB HL".format(*RANGE_DB_HL)
            raise InputError(f"the threshold at {hz:g} Hz must be {limits}, not {loss_db:g}")
    return dict(points)


def interpolate_loss_db(audiogram: Audiogram, hz: np.ndarray) -> np.ndarray:
    """Return the loss at `hz`: linear in log frequency, and constant beyond the first and last."""
    if not audiogram:
        return np.zeros(len(hz))
    return np.interp(np.log(hz), np.log([*audiogram]), [*audiogram.values()])


def select_better_ear(ears: list[Audiogram]) -> dict[float, float]:
    """Return the lowest threshold at each frequency, among the ears whose range includes it."""
    hz = np.unique([frequency_hz for ear in ears for frequency_hz in ear])
    losses_db = [
        np.where((hz >= min(ear)) & (hz <= max(ear)), interpolate_loss_db(ear, hz), np.inf)
        for ear in ears
    ]
    return dict(zip(hz.tolist(), np.min(losses_db, axis=0).tolist(), strict=True))
