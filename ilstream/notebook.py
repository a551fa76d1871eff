"""What every `plot` and `to_dataframe` needs. Neither library loads until it is used."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ilstream.errors import IlstreamError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_TICKS_HZ = (100, 250, 500, 1000, 2000, 4000, 7000)


def create_data_frame(data: Any) -> DataFrame:
    """Return `pandas.DataFrame(data)`, or raise IlstreamError if pandas is missing."""
    try:
        import pandas
    except ImportError:
        raise IlstreamError("a data frame needs pandas: pip install pandas") from None
    return pandas.DataFrame(data)


def get_or_create_axes(ax: Axes | None, height_in: float = 3.6) -> Axes:
    """Return `ax`, or else the axes of a new pyplot figure, which a notebook shows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(9, height_in), layout="constrained")[1]


def draw_map(
    ax: Axes | None,
    values: np.ndarray,
    time_s: np.ndarray,
    frequency_hz: np.ndarray,
    limits: tuple[float, float],
    unit: str,
    column_count: int,
) -> Axes:
    """Draw [frames, channels] in about `column_count` columns. New axes get a colour bar."""
    if not len(values):
        raise IlstreamError("there is nothing to draw: the audio is too short")
    axes, channel_count = get_or_create_axes(ax), len(frequency_hz)
    means, remainder = average_frame_groups(values, max(1, round(len(values) / column_count)))
    frame_s = np.ptp(time_s) / (len(time_s) - 1) if len(time_s) > 1 else time_s[0]
    extent = time_s[0] - frame_s, time_s[-1 - len(remainder)], -0.5, channel_count - 0.5
    image = axes.imshow(means.T, "magma", origin="lower", aspect="auto", extent=extent)
    image.set_clim(limits)
    ticks_hz = [hz for hz in _TICKS_HZ if 0.99 * frequency_hz[0] <= hz <= 1.01 * frequency_hz[-1]]
    axes.set_yticks(np.interp(ticks_hz, frequency_hz, np.arange(channel_count)), map(str, ticks_hz))
    axes.set(xlabel="Time (s)", ylabel="Frequency (Hz)")
    if ax is None:
        axes.figure.colorbar(image, label=unit, pad=0.01)
    return axes


def average_frame_groups(frames: np.ndarray, group_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of each `group_size` consecutive frames, and the remaining frames."""
    length = len(frames) // group_size * group_size
    means = frames[:length].reshape(-1, group_size, frames.shape[1]).mean(axis=1)
    return means, frames[length:].copy()
