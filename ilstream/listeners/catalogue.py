"""Creates a `Listener` from a name, an age or an audiogram."""

import os
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path

import numpy as np

from ilstream.errors import InputError
from ilstream.hearing.audiogram import (
    RANGE_DB_HL,
    RANGE_HZ,
    Audiogram,
    select_better_ear,
    validate_audiogram,
)
from ilstream.listeners.audiogram_csv import read_audiograms
from ilstream.listeners.listener import EAR_NAMES, Listener
from ilstream.paths import expand_home

ListenerLike = Listener | str | float | Mapping | os.PathLike | None

# Bisgaard, Vlaming and Dahlquist (2010), in dB HL: N is flat or gently sloping, S is steep.
_STANDARD_HZ = (250, 375, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000)
_STANDARD_DB_HL = {
    "N1": (10, 10, 10, 10, 10, 10, 15, 20, 30, 40),
    "N2": (20, 20, 20, 22.5, 25, 30, 35, 40, 45, 50),
    "N3": (35, 35, 35, 35, 40, 45, 50, 55, 60, 65),
    "N4": (55, 55, 55, 55, 55, 60, 65, 70, 75, 80),
    "N5": (65, 67.5, 70, 72.5, 75, 80, 80, 80, 80, 80),
    "N6": (75, 77.5, 80, 82.5, 85, 90, 90, 95, 100, 100),
    "N7": (90, 92.5, 95, 100, 105, 105, 105, 105, 105, 105),
    "S1": (10, 10, 10, 10, 10, 10, 15, 30, 55, 70),
    "S2": (20, 20, 20, 22.5, 25, 35, 55, 75, 95, 95),
    "S3": (30, 30, 35, 47.5, 60, 70, 75, 80, 80, 85),
}

# ISO 7029:2017 puts the median threshold at a * (age - 18) ** b. Hz: men's (a, b), women's.
_AGEING_COEFFICIENTS = {
    125: ((2.5e-6, 3.841), (6.16e-4, 2.451)),
    250: ((1.39e-4, 2.832), (3.98e-4, 2.568)),
    500: ((4.59e-4, 2.537), (2.61e-4, 2.708)),
    750: ((5.70e-4, 2.512), (2.25e-4, 2.775)),
    1000: ((7.02e-4, 2.494), (2.21e-4, 2.805)),
    1500: ((1.09e-3, 2.446), (2.53e-4, 2.813)),
    2000: ((1.56e-3, 2.404), (3.12e-4, 2.792)),
    3000: ((2.54e-3, 2.350), (4.88e-4, 2.728)),
    4000: ((3.40e-3, 2.325), (7.37e-4, 2.660)),
    6000: ((4.53e-3, 2.315), (1.47e-3, 2.539)),
    8000: ((5.06e-3, 2.328), (2.53e-3, 2.439)),
}
_ADULT_YEARS, _MAX_AGE_YEARS = 18, 100
# Age in years: the additional dB of SNR that children need for sentences, in two published studies.
_CHILD_SHIFT_DB = {6: 3.4, 7: 2.0, 13: 0.4, _ADULT_YEARS: 0.0}

_NORMAL_AUDIOGRAM = dict.fromkeys(map(float, RANGE_HZ), 0.0)
NORMAL = Listener("normal")
_CHILD = Listener("child", shift_db=(_CHILD_SHIFT_DB[6] + _CHILD_SHIFT_DB[7]) / 2)
# Midway in van Wijngaarden, Steeneken and Houtgast's ranges: 1 to 7 dB, 12.6 to 7.5 points a dB.
_NON_NATIVE = Listener("non-native", shift_db=4.0, steepness=0.8)
_STANDARD_LISTENERS = {
    name: Listener(name, validate_audiogram(dict(zip(_STANDARD_HZ, loss_db, strict=True))))
    for name, loss_db in _STANDARD_DB_HL.items()
}
# The listeners whose scores every summary shows.
COMPARED_LISTENERS = {"normal": NORMAL, "mild_loss": _STANDARD_LISTENERS["N2"], "child": _CHILD}

_LISTENERS_BY_NAME = {
    listener.name.lower(): listener
    for listener in (NORMAL, _CHILD, _NON_NATIVE, *_STANDARD_LISTENERS.values())
}
NAMES = tuple(listener.name for listener in _LISTENERS_BY_NAME.values())

_CHOICES_HINT = "normal, child, non-native, an age, N1 to N7, S1 to S3, or an audiogram's CSV file"


def get_listener(listener: ListenerLike) -> Listener:
    """Return the `Listener` that `listener` describes.

    Args:
        listener: "normal", "child", "non-native", an age, "N1" to "N7", "S1" to "S3", a mapping
            from Hz to dB HL, or the path of a CSV audiogram. For unequal ears, a mapping from
            "left" and "right" to any of these that describes hearing.

    Returns:
        The listener. None gives normal hearing.

    Raises:
        InputError: if `listener` is none of these, or its audiogram is invalid.

    Example:
        >>> from ilstream.listeners import get_listener
        >>> get_listener("N3").audiogram[4000]
        60.0
        >>> get_listener({"left": "N1", "right": "N3"}).audiogram[4000]
        30.0
    """
    if listener is None or isinstance(listener, Listener):
        return listener or NORMAL
    if isinstance(listener, Real) and not isinstance(listener, bool):
        return _create_listener_by_age(float(listener))
    if hasattr(listener, "items"):  # a mapping, or a pandas Series
        return _create_listener("custom audiogram", _split_ears(dict(listener.items())))
    if isinstance(listener, str):
        name = re.sub("^non[ _]?native$", _NON_NATIVE.name, listener.strip().lower())
        if known := _LISTENERS_BY_NAME.get(name) or COMPARED_LISTENERS.get(name):
            return known
        if age := re.fullmatch(r"(?:age ?)?(-?\d+(?:\.\d+)?)", name):
            return _create_listener_by_age(float(age[1]))
    if isinstance(listener, str | os.PathLike):
        path = Path(expand_home(listener))
        if path.suffix or os.path.isfile(path):  # noqa: PTH113, which raises for long names
            return _create_listener(path.name, read_audiograms(path))
    raise InputError(f"there is no listener {listener!r}: give {_CHOICES_HINT}")


def _split_ears(mapping: dict) -> list[Audiogram]:
    """Return the audiogram that `mapping` is, or those of its keys "left" and "right"."""
    ears = {str(key).lower(): value for key, value in mapping.items()}
    if ears.keys().isdisjoint(EAR_NAMES):
        return [mapping]
    if ears.keys() != set(EAR_NAMES):
        raise InputError(
            f"an audiogram for each ear needs the keys 'left' and 'right', got {[*ears]}"
        )
    listeners = [get_listener(ears[name]) for name in EAR_NAMES]
    if any(listener.shift_db for listener in listeners):
        raise InputError(
            "an ear must be 'normal', a standard audiogram, an adult age or thresholds"
        )
    return [
        listener.select_ear(index).audiogram or _NORMAL_AUDIOGRAM
        for index, listener in enumerate(listeners)
    ]


def _create_listener(name: str, ears: Sequence[Mapping]) -> Listener:
    """Return a listener for one audiogram, or for those of the left and the right ear."""
    audiograms: list[Audiogram] = [validate_audiogram(ear) for ear in ears]
    if len(set().union(*audiograms)) < 2:
        raise InputError("an audiogram needs thresholds at two frequencies or more")
    left, right = audiograms[0], audiograms[-1]
    ear_audiograms = None if left == right else (left, right)
    return Listener(name, select_better_ear(audiograms), ear_audiograms=ear_audiograms)


def _create_listener_by_age(years: float) -> Listener:
    """Return a child, or an adult with the mean of men's and women's median thresholds."""
    if not min(_CHILD_SHIFT_DB) <= years <= _MAX_AGE_YEARS:
        limits = f"{min(_CHILD_SHIFT_DB)} to {_MAX_AGE_YEARS} years"
        raise InputError(f"a listener's age must be {limits}, not {years:g}")
    name = f"age {years:g}"
    if years < _ADULT_YEARS:
        shift_db = np.interp(years, [*_CHILD_SHIFT_DB], [*_CHILD_SHIFT_DB.values()])
        return Listener(name, shift_db=float(shift_db))
    audiogram = {
        hz: min(sum(a * (years - _ADULT_YEARS) ** b for a, b in sexes) / 2, RANGE_DB_HL[1])
        for hz, sexes in _AGEING_COEFFICIENTS.items()
    }
    return _create_listener(name, [audiogram])
