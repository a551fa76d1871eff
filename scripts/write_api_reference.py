"""Write docs/api.md from the docstrings of the public functions and classes.

python scripts/write_api_reference.py
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import ilstream

OUTPUT_PATH = Path(__file__).parents[1] / "docs" / "api.md"
PUBLIC_NAMES = [
    *(f"ilstream.{name}" for name in sorted(ilstream.__all__, key=lambda name: name[0].isupper())),
    "ilstream.offline.ranking.Ranking",
    "ilstream.reports.survey.comparison.Comparison",
    "ilstream.offline.impulse_response.ImpulseResponseResult",
    "ilstream.hearing.nerve.NerveStream",
    "ilstream.hearing.nerve.maps.RateMaps",
    "ilstream.meter.warm_up",
    "ilstream.reports.csv_table.write_table",
    "ilstream.reports.labels.write_labels",
    "ilstream.reports.markers.write_markers",
    "ilstream.reports.page.write_report",
    "ilstream.reports.plot.write_plot",
    "ilstream.reports.stretches.worst_stretches",
]
_INTRODUCTION = """# API reference

`scripts/write_api_reference.py` writes this page from the docstrings, and the tests run its
examples. They use `import ilstream` and `import numpy as np`. `speech` is an array of clean
speech at 16 kHz, and `talk.wav` holds the same. [The library](library.md) is the guide.
"""


def list_public_objects() -> Iterator[tuple[str, Any]]:
    """Yield each public name and its object. A method is public if it has an example."""
    for name in PUBLIC_NAMES:
        yield name, (value := resolve_name(name))
        if inspect.isclass(value):
            for method_name, method in vars(value).items():
                if inspect.isfunction(method) and ">>>" in (method.__doc__ or ""):
                    yield f"{value.__name__}.{method_name}", method


def _parse_definition(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def list_parameters(function: Any) -> list[str]:
    """Return the parameters of `function` with their defaults, as in its source."""
    arguments = _parse_definition(function).args
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return [text for text in ast.unparse(arguments).split(", ") if text not in ("self", "")]


def _format_docstring(docstring: str) -> str:
    summary, *sections = re.split(r"^(\w+):\n", docstring, flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, indented_body in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented_body).strip()
        if title == "Example":
            parts.append(f"```pycon\n{body}\n```")
        elif title == "Returns":
            parts.append(f"**Returns:** {body}")
        else:
            items = re.sub(r"^(\S[^:\n]*):", r"- `\1`:", body, flags=re.MULTILINE)
            parts.append(f"**{title}**\n\n{items}")
    return "\n\n".join(parts)


def _list_attributes(class_: type) -> Iterator[tuple[str, str]]:
    """Yield the name and the docstring of each documented field, property and descriptor."""
    for base in class_.__mro__:
        if not base.__module__.startswith("ilstream"):
            continue
        body = _parse_definition(base).body
        for node, following in pairwise(body):
            if isinstance(node, ast.AnnAssign) and isinstance(following, ast.Expr):
                yield ast.unparse(node.target), ast.literal_eval(following.value)
        for name, value in vars(base).items():
            is_descriptor = hasattr(value, "__get__") and not inspect.isfunction(value)
            docstring = value.__doc__ if is_descriptor and not name.startswith("_") else None
            if docstring and not docstring.startswith("Alias for field"):
                yield name, docstring


def _format_object(name: str, value: Any) -> str:
    parts = [f"{'##' if name.startswith('ilstream.') else '###'} `{name}`"]
    function = vars(value).get("__init__") if inspect.isclass(value) else value
    if function is value or "Args:" in value.__doc__:
        call = f"{name.rpartition('.')[2]}({', '.join(list_parameters(function))})"
        parts.append(f"```text\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```")
    parts.append(_format_docstring(inspect.cleandoc(value.__doc__)))
    if inspect.isclass(value) and (attributes := list(_list_attributes(value))):
        rows = [f"| `{key}` | {' '.join(text.split())} |" for key, text in attributes]
        parts.append("\n".join(["| Attribute | Meaning |", "| --- | --- |", *rows]))
    return "\n\n".join(parts) + "\n"


def format_reference() -> str:
    """Return the whole page."""
    sections = [_format_object(name, value) for name, value in list_public_objects()]
    return "\n".join([_INTRODUCTION, *sections])


if __name__ == "__main__":
    OUTPUT_PATH.write_text(format_reference(), "utf-8")
