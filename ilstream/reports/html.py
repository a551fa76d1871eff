"""Renders the Jinja templates, with all text escaped."""

from base64 import b64encode
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from ilstream.reports import plot
from ilstream.text import diagnosis as diagnosis_text
from ilstream.text import formatting as formatting_text
from ilstream.text import page as page_text
from ilstream.text import ratings, tables
from ilstream.version import VERSION

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _get_environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("ilstream.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "printable": formatting_text.escape_unprintable,
        "listener": diagnosis_text.format_listener,
        "listeners": tables.format_listeners,
        "base64": lambda content: b64encode(content).decode(),
    }
    environment.globals |= {
        "bands": ratings.SCORE_BANDS,
        "page_text": page_text,
        "colours": plot.COLOURS,
    }
    return environment


def render_template(template: str, **values: Any) -> str:
    """Render templates/`template`.html with `values`."""
    date = f"{datetime.now().astimezone():%Y-%m-%d at %H:%M %Z}"
    page = _get_environment().get_template(f"{template}.html")
    return page.render(version=VERSION, date=date, **values)


def render_table(headings: tables.Row, rows: list[tables.Row], lines: Iterable[str] = ()) -> str:
    """Render a table for a notebook, followed by `lines` as paragraphs."""
    return render_template(
        "notebook", headings=headings, rows=tables.truncate_rows(rows), lines=lines, svg=""
    )
