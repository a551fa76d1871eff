"""The plot of a run's curve, with its threshold and onsets.

No function changes matplotlib's rcParams, which all threads share.
"""

import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ilstream.pipeline.readings import HOP_S
from ilstream.reports.figures import (
    create_figure,
    encode_figure,
    extract_svg_element,
    get_image_format,
    get_literal_text_style,
)
from ilstream.reports.output_files import PathLike, write_file
from ilstream.reports.scale import TICKS, convert_height_to_il, convert_il_to_height, get_band_spans
from ilstream.reports.stretches import worst_stretches
from ilstream.results.result import Result
from ilstream.text.formatting import escape_unprintable, format_threshold, format_timestamp
from ilstream.text.page import MASKED_LEGEND, format_caption
from ilstream.text.ratings import MASKED_COLOUR

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ("#0b3c5d", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")  # one per set

_MAX_POINTS = 600  # longer runs are binned, and drawn as mean and range
_MAX_CAUSE_LABELS = 5
_MAX_ONSET_LINES = 4  # more would hide the curve, so only their triangles are drawn
_TICK_STEPS_S = (10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400)
_CURVE_COLOUR, _ONSET_COLOUR, _RECOVERY_COLOUR, _GREY = "#0b3c5d", "#d55e00", "#009e73", "#666666"


def write_plot(
    result: Result, path: PathLike, *, title: str | None = None, overwrite: bool = False
) -> None:
    """Write the intelligibility curve and the level as an image.

    Args:
        result: from `ilstream.analyze`.
        path: an SVG file if it ends in .svg, else PNG. Missing parent directories are created.
        title: the heading; by default the file's name.
        overwrite: whether an existing file may be replaced.

    Returns:
        None. Raises IlstreamError if the file exists or cannot be written.

    Example:
        >>> result = ilstream.analyze(np.zeros(16_000), 16_000)
        >>> write_plot(result, "curve.png")
        >>> open("curve.png", "rb").read(4)
        b'\\x89PNG'
    """
    image = _render_image(result, get_image_format(path), format_caption(result, title))
    write_file(path, image, overwrite=overwrite)


def render_inline_svg(result: Result) -> str:
    """Return the plot as an <svg> element without a title."""
    return extract_svg_element(_render_image(result, "svg", None))


def _render_image(result: Result, image_format: str, title: str | None) -> bytes:
    figure = create_figure()
    curve, level = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    draw_result(curve, result, title)
    level.set_xlabel(curve.get_xlabel())
    curve.set_xlabel("")
    _draw_level(level, result)
    figure.align_ylabels()
    figure.legend(loc="outside lower center", ncols=6, frameon=False, fontsize="small")
    if title:
        model = (
            f"model {escape_unprintable(result.model)} {escape_unprintable(result.model_version)}"
        )
        figure.text(
            0.995, 0.08, model, ha="right", size="x-small", color=_GREY, **get_literal_text_style()
        )
    return encode_figure(figure, image_format, title or "Intelligibility")


def draw_result(axes: Axes, result: Result, title: str | None) -> None:
    """Draw the curve on `axes`, in units of seconds and `il`."""
    draw_scale(axes, "y")
    _draw_curve(axes, result)
    _draw_events(axes, result)
    _draw_causes(axes, result)
    _draw_time_axis(axes, max(result.duration_s, 1))
    if title:
        axes.set_title(
            textwrap.fill(title, 100), loc="left", size="medium", **get_literal_text_style()
        )


def draw_scale(axes: Axes, axis_name: str) -> None:
    """Draw the score bands along `axis_name`, which is "x" or "y"."""
    functions = _extrapolate_scale(convert_il_to_height), _extrapolate_scale(convert_height_to_il)
    getattr(axes, f"set_{axis_name}scale")("function", functions=functions)
    axes.set(**{f"{axis_name}lim": (-0.03, 1.03)})
    getattr(axes, f"set_{axis_name}ticks")(TICKS, [f"{il:g}" for il in TICKS])
    for band, top, middle in get_band_spans():
        if axis_name == "y":
            axes.axhspan(band.lowest, top, color=band.colour, alpha=0.13, linewidth=0)
            axes.text(1.008, middle, band.name, transform=axes.get_yaxis_transform(), va="center")
        else:
            axes.axvspan(band.lowest, top, color=band.colour, alpha=0.13, linewidth=0)
            axes.text(middle, 1.01, band.name, transform=axes.get_xaxis_transform(), ha="center")
    axes.spines[["top", "right"]].set_visible(False)


def _extrapolate_scale(
    scale: Callable[[np.ndarray], np.ndarray],
) -> Callable[[np.ndarray], np.ndarray]:
    """Extend `scale` linearly below 0 and above 1, where event markers are drawn."""
    return lambda value: scale(value) + value - np.clip(value, 0, 1)


def _bin_values(time_s: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each bin's time, mean, minimum and maximum; NaN for a bin with no finite value."""
    hops = np.rint((time_s - time_s[:1]) / HOP_S).astype(int)
    width = hops.max(initial=0) // _MAX_POINTS + 1
    finite = np.isfinite(values)
    index, values = hops[finite] // width, values[finite]
    size = hops.max(initial=-1) // width + 1
    minimum, maximum = np.full((2, size), np.nan)
    np.fmin.at(minimum, index, values)
    np.fmax.at(maximum, index, values)
    with np.errstate(invalid="ignore"):
        mean = np.bincount(index, values, size) / np.bincount(index, minlength=size)
    centres_s = time_s[:1] + (np.arange(size) * width + (width - 1) / 2) * HOP_S
    return centres_s, mean, minimum, maximum


def _draw_curve(axes: Axes, result: Result) -> None:
    time_s, mean, minimum, maximum = _bin_values(
        result.time_s, np.where(result.is_scored, result.il, np.nan)
    )
    axes.fill_between(time_s, minimum, maximum, color=_CURVE_COLOUR, alpha=0.25, linewidth=0)
    label = "speech: mean and range" if (minimum < maximum).any() else "speech"
    axes.plot(time_s, mean, color=_CURVE_COLOUR, linewidth=1.5, label=label)
    time_s, mean, *_ = _bin_values(result.time_s, np.where(result.is_masked, result.il, np.nan))
    if np.isfinite(mean).any():
        axes.plot(time_s, mean, color=MASKED_COLOUR, linestyle=":")
        spans_s = [(start_s, end_s - start_s) for start_s, end_s, _ in result.masked_stretches]
        label = MASKED_LEGEND
        axes.broken_barh(spans_s, (0, 1), color=MASKED_COLOUR, alpha=0.2, linewidth=0, label=label)
    label = format_threshold(result.threshold)
    axes.axhline(result.threshold, color=_GREY, linestyle="--", linewidth=1, label=label)
    axes.set(ylim=(-0.07, 1.07), ylabel="intelligibility")


def _draw_events(axes: Axes, result: Result) -> None:
    if len(result.onsets_s) <= _MAX_ONSET_LINES:
        axes.vlines(result.onsets_s, 0, 1.04, color=_ONSET_COLOUR, linewidth=0.8, zorder=1)
    for times_s, height, marker, colour, label in (
        (result.onsets_s, 1.04, "v", _ONSET_COLOUR, "onset"),
        (result.recoveries_s, -0.04, "^", _RECOVERY_COLOUR, "recovery"),
    ):
        if times_s:
            axes.plot(times_s, [height] * len(times_s), marker, color=colour, label=label)


def _draw_causes(axes: Axes, result: Result) -> None:
    """Label the worst stretches with their causes, omitting labels that would overlap."""
    label_positions: list[float] = []
    for stretch in worst_stretches(result, _MAX_CAUSE_LABELS):
        label_position = np.clip(
            (stretch.start_s + stretch.end_s) / 2 / result.duration_s, 0.06, 0.94
        )
        if (
            stretch.cause
            and not stretch.masked
            and all(abs(label_position - other) > 0.12 for other in label_positions)
        ):
            label_positions.append(label_position)
            text_layout: Any = {"transform": axes.transAxes, "ha": "center"}
            axes.text(
                label_position, 0.08, stretch.cause, size="small", style="italic", **text_layout
            )


def _draw_level(axes: Axes, result: Result) -> None:
    time_s, mean, *_ = _bin_values(result.time_s, np.clip(result.level_dbfs, -90, 0))
    axes.fill_between(time_s, -90, mean, color=_GREY, alpha=0.45, linewidth=0)
    time_s, *_, flagged = _bin_values(result.time_s, np.where(result.flags, 0.0, np.nan))
    if np.isfinite(flagged).any():
        axes.plot(time_s, flagged, "|", color="#cc79a7", label="flagged")
    axes.set(ylim=(-90, 6), yticks=(-80, -40, 0), ylabel="level, dBFS")
    axes.spines[["top", "right"]].set_visible(False)


def _draw_time_axis(axes: Axes, duration_s: float) -> None:
    axes.set_xlim(0, duration_s)
    if duration_s <= 60:
        axes.set_xlabel("time, s")
        return
    longest_s = 86_400 * np.ceil(duration_s / 864_000)
    step_s = next((step for step in _TICK_STEPS_S if duration_s <= 12 * step), longest_s)
    ticks_s = np.arange(0, duration_s + HOP_S, step_s)
    axes.set_xticks(ticks_s, [format_timestamp(tick_s, 0) for tick_s in ticks_s])
    axes.set_xlabel("time, min:s" if duration_s < 3600 else "time, h:min:s")
