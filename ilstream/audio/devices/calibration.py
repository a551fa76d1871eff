"""The level of a full-scale sine in dB SPL: the default, and the stored level of each device."""

import json
from numbers import Real
from pathlib import Path

from ilstream.errors import InputError, OutputError
from ilstream.paths import get_config_directory

DEFAULT_FULL_SCALE_DB_SPL = 90.0  # so speech at the customary -26 dBFS is at 67 dB SPL
FULL_SCALE_RANGE_DB_SPL = (0.0, 200.0)
_FORMAT_VERSION = 1


def validate_full_scale(full_scale_db_spl: float) -> float:
    """Return the level as a float. Raise InputError if it is out of range."""
    lowest, highest = FULL_SCALE_RANGE_DB_SPL
    if not (isinstance(full_scale_db_spl, Real) and lowest <= float(full_scale_db_spl) <= highest):
        raise InputError(
            f"the full-scale level must be {lowest:g} to {highest:g} dB SPL, "
            f"not {full_scale_db_spl!r}"
        )
    return float(full_scale_db_spl)


def get_calibration_path() -> Path:
    """Return the path of the JSON file that stores every device's calibration."""
    return get_config_directory() / "calibration.json"


def load_calibration(device_name: str) -> float | None:
    """Return the device's stored full-scale level in dB SPL, or None."""
    return _read_levels().get(device_name)


def save_calibration(device_name: str, full_scale_db_spl: float) -> None:
    """Store the device's full-scale level, and keep those of other devices."""
    _write_levels(_read_levels() | {device_name: validate_full_scale(full_scale_db_spl)})


def delete_calibration(device_name: str) -> None:
    """Delete the device's calibration, if it has one."""
    levels = _read_levels()
    if levels.pop(device_name, None) is not None:
        _write_levels(levels)


def _read_levels() -> dict[str, float]:
    path = get_calibration_path()
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > _FORMAT_VERSION:
            raise InputError("it was written by a newer ilstream")
        return {name: validate_full_scale(db) for name, db in stored["full_scale_db_spl"].items()}
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (OSError, ValueError) as error:
        raise InputError(f"cannot use {path}: {error}; repair or delete it") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a table of calibrations; repair or delete it") from error


def _write_levels(levels: dict[str, float]) -> None:
    path = get_calibration_path()
    text = json.dumps({"version": _FORMAT_VERSION, "full_scale_db_spl": levels}, indent=2)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(".new")  # a full disk must not truncate the old file
        temporary_path.write_text(text + "\n", encoding="utf-8")
        temporary_path.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
