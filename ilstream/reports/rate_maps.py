"""Writes rate maps as arrays or as an image."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ilstream.hearing.nerve.maps import RateMaps
from ilstream.reports.output_files import PathLike, write_atomically
from ilstream.text.formatting import escape_unprintable
from ilstream.text.page import format_calibration_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1


def write_rate_maps(maps: RateMaps, path: PathLike, *, overwrite: bool = False) -> None:
    """Write .npz, .png or .svg, according to the suffix of `path`."""
    file_format = Path(path).suffix.lower().lstrip(".")
    figure = None if file_format == "npz" else draw_rate_maps(maps)
    with write_atomically(path, overwrite=overwrite) as file:
        if figure is None:
            np.savez(file, **_collect_arrays(maps))
        else:
            figure.savefig(file, format=file_format)


def _collect_arrays(maps: RateMaps) -> dict[str, Any]:
    names = (
        "time_s",
        "frequency_hz",
        "shift_db",
        "full_scale_db_spl",
        "calibrated",
        "seed",
        "listener",
    )
    arrays = {"format_version": FORMAT_VERSION} | {name: getattr(maps, name) for name in names}
    for name, pair in maps.populations.items():
        arrays |= {f"{name}_adapted": pair.adapted, f"{name}_unadapted": pair.unadapted}
    return arrays


def draw_rate_maps(maps: RateMaps) -> Figure:
    """Draw each population's unadapted and adapted maps on one colour scale, then the shift."""
    from matplotlib.figure import Figure

    row_count = len(maps.populations)
    figure = Figure(figsize=(13, 1.7 + 2.1 * row_count), dpi=110, layout="constrained")
    grid = figure.subplots(row_count + 1, 2, sharex=True, height_ratios=[*[2] * row_count, 1])
    for name, row in zip(maps.populations, grid, strict=False):
        maps.plot(row[0], population=name, adapted=False).set(xlabel="")
        maps.plot(row[1], population=name).set(xlabel="", ylabel="")
        figure.colorbar(row[1].images[0], ax=row[1], label="spikes/s", extend="both", pad=0.01)
    note_axes, shift = grid[-1]
    shift.plot(maps.time_s, maps.shift_db.mean(axis=1), color="0.2")
    shift.set(xlabel="Time (s)", ylabel="Mean shift\n(dB)", xlim=(0, maps.time_s[-1]))
    shift.set_ylim(-1, max(10, shift.get_ylim()[1]))
    grid[-2, 0].tick_params(labelbottom=True)
    note = format_calibration_note(maps.full_scale_db_spl, is_calibrated=maps.calibrated)
    note_axes.text(0, 0.3, note)
    note_axes.text(0, 0, f"Listener: {escape_unprintable(maps.listener)}", parse_math=False)
    note_axes.set_axis_off()
    return figure
