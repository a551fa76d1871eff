"""Every public name is documented in full, and docs/api.md matches the docstrings."""

import inspect
import re

import pytest

from scripts import write_api_reference as reference

PUBLIC_OBJECTS = dict(reference.list_public_objects())


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_a_public_docstring_has_arguments_returns_and_an_example(name):
    value = PUBLIC_OBJECTS[name]
    assert "Example:" in value.__doc__
    if inspect.isfunction(value):
        arguments_text = value.__doc__.partition("Args:")[2]
        for parameter in re.findall(
            r"(?:^|, )\**(\w+)", ", ".join(reference.list_parameters(value))
        ):
            assert re.search(rf"\b{parameter}\b", arguments_text), parameter
        returns_nothing = ") -> None:" in inspect.getsource(value)
        assert returns_nothing or "Returns:" in value.__doc__


def test_the_reference_is_up_to_date():
    assert reference.OUTPUT_PATH.read_text("utf-8") == reference.format_reference()
