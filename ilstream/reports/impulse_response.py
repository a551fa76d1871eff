"""The picture and the page of an impulse response."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ilstream.acoustics.decay import CELL_RATE_HZ
from ilstream.reports import figures, html
from ilstream.results.impulse_response import RoomFigures
from ilstream.text import impulse_response as room_text
from ilstream.text.formatting import format_frequency

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FLOOR_DB = -65
_ECHO_COLOUR = "#d55e00"
_LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}


def draw_decay(axes: Axes, room: RoomFigures) -> None:
    """Draw each octave's decay down to its noise, over the level of the response and its echoes."""
    from matplotlib import colormaps

    time_s = np.arange(len(room.energy_db)) / CELL_RATE_HZ
    axes.fill_between(
        time_s, room.energy_db, _FLOOR_DB - 1, color="#dde2e7", linewidth=0.8, label="response"
    )
    end_s = max([0.1, *(echo.delay_s for echo in room.echoes)])
    colours = colormaps["viridis"](np.linspace(0, 0.92, len(room.bands)))
    for band_hz, band, colour in zip(room.band_hz, room.bands, colours, strict=True):
        decay_db = band.decay_db[band.decay_db > _FLOOR_DB]
        label = format_frequency(band_hz)
        axes.plot(np.arange(len(decay_db)) / CELL_RATE_HZ, decay_db, color=colour, label=label)
        end_s = max(end_s, len(decay_db) / CELL_RATE_HZ)
    for echo in room.echoes:
        axes.plot(*echo, "v", color=_ECHO_COLOUR)
        label = f"echo, {echo.delay_s * 1000:.0f} ms"
        axes.annotate(
            label, echo, (8, 6), textcoords="offset points", color=_ECHO_COLOUR, bbox=_LABEL_BOX
        )
    axes.set(xlim=(-0.01 * end_s, 1.1 * end_s), ylim=(_FLOOR_DB, 5))
    axes.set(xlabel="Time from the direct sound (s)", ylabel="Level (dB)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False, fontsize="small")


def render_image(room: RoomFigures, image_format: str, title: str = "") -> bytes:
    """Return the decay as a "png" or "svg" file."""
    figure = figures.create_figure()
    draw_decay(axes := figure.subplots(), room)
    axes.set_title(title, loc="left", size="medium", **figures.get_literal_text_style())
    return figures.encode_figure(figure, image_format)


def render_page(room: RoomFigures, title: str | None) -> str:
    """Return a self-contained HTML page. It names the file but not its directory."""
    return html.render_template(
        "impulse_response",
        title=title or Path(room.file).name or "Impulse response",
        headline=room_text.format_headline(room),
        svg=figures.extract_svg_element(render_image(room, "svg")),
        band_table=room_text.format_band_table(room),
        remarks=room_text.format_remarks(room),
        method_text=room_text.METHOD_TEXT,
    )
