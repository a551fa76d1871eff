"""Imports point one way, and the public names can be inspected."""

import ast
import inspect
from pathlib import Path

import pytest

import ilstream

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "ilstream"

# At run time, a module may import from its own line and from the lines below it.
LAYERS = [
    "research",
    "__main__ cli",
    "__init__",
    "ui",
    "live",
    "offline",
    "reports",
    "results",
    "text",
    "meter",
    "pipeline",
    "models listeners",
    "hearing",
    "acoustics",
    "audio",
    "dense_layers",
    "compilation_progress compiled errors notebook paths version",
    "vectors",
]
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}
# A result displays itself in a notebook, so its methods import their implementation.
ALLOWED_UPWARD_IMPORTS = {("results/result.py", "ilstream.reports.result_display")}


def find_runtime_imports(node):
    """Yield the name of each module that `node` imports outside `if TYPE_CHECKING`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "relative imports would escape this check"
        is_root = node.module == "ilstream"
        yield from [f"ilstream.{alias.name}" for alias in node.names] if is_root else [node.module]
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from find_runtime_imports(child)


def find_upward_imports(relative_path, source):
    own_depth = DEPTHS[Path(relative_path.split("/")[0]).stem]
    for name in find_runtime_imports(ast.parse(source)):
        root, subpackage, *_ = *name.split("."), ""
        if root == "ilstream" and DEPTHS.get(subpackage, DEPTHS["__init__"]) < own_depth:
            yield relative_path, name


def test_no_module_imports_from_a_layer_above_it():
    upward_imports = set()
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        relative_path = path.relative_to(PACKAGE_DIRECTORY).as_posix()
        upward_imports.update(find_upward_imports(relative_path, path.read_text("utf-8")))
    assert upward_imports == ALLOWED_UPWARD_IMPORTS


@pytest.mark.parametrize(
    "source",
    [
        "import ilstream",
        "import ilstream.cli",
        "from ilstream import analyze",
        "from ilstream import cli",
        "def run():\n    from ilstream.cli import main",
    ],
)
def test_every_form_of_upward_import_is_found(source):
    assert list(find_upward_imports("pipeline/stage.py", source))


def test_no_public_signature_names_a_library_that_is_imported_late(speech):
    clip = speech[:16_000]
    results = [f(clip, 16_000) for f in (ilstream.analyze, ilstream.features, ilstream.rate_maps)]
    results += [f([clip, clip], sample_rate=16_000) for f in (ilstream.rank, ilstream.compare)]
    for result in results:
        assert "ax" in inspect.signature(result.plot).parameters
    for owner in ilstream, ilstream.Meter, *map(type, results):
        for _, function in inspect.getmembers(owner, inspect.isfunction):
            inspect.signature(function)
