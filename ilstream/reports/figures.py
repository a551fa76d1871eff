"""What all matplotlib figures share: their size, their encoding and the style of users' text."""

import io
import warnings
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ilstream.reports.output_files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CJK_FONTS = {"Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP"}


def create_figure() -> Figure:
    """Return an empty figure that pyplot does not track."""
    from matplotlib.figure import Figure

    return Figure(figsize=(10, 4.6), dpi=140, layout="constrained")


def get_image_format(path: PathLike) -> str:
    """Return "svg" if `path` has that suffix, and else "png"."""
    return "svg" if Path(path).suffix.lower() == ".svg" else "png"


def encode_figure(figure: Figure, image_format: str, title: str | None = None) -> bytes:
    """Return `figure` as a "png" or "svg" file, with `title` in its metadata."""
    omitted_keys = ("Creator", "Date", "Format", "Type") if image_format == "svg" else ()
    metadata = dict.fromkeys(omitted_keys) | ({"Title": title} if title else {})
    figure.savefig(buffer := io.BytesIO(), format=image_format, metadata=metadata)
    return buffer.getvalue()


def extract_svg_element(svg_file: bytes) -> str:
    """Return the <svg> element of `svg_file`, without the XML prologue."""
    return svg_file[svg_file.index(b"<svg") :].decode()


def get_literal_text_style() -> dict[str, Any]:
    """Return Text properties for user-supplied text: no math parsing, and CJK fallback fonts."""
    warnings.filterwarnings("ignore", "Glyph .* missing", module=r"ilstream\.reports\.")
    return {"parse_math": False, "usetex": False, "family": ["sans-serif", *_find_cjk_fonts()]}


@cache
def _find_cjk_fonts() -> list[str]:
    from matplotlib.font_manager import get_font_names

    return sorted(_CJK_FONTS.intersection(get_font_names()))
