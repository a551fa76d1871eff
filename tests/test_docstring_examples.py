"""Runs every example in the package's docstrings.

An example has `ilstream`, `np` and `speech` (clean, 16 kHz) in its namespace, and runs in a
temporary directory that holds the same speech as talk.wav.
"""

import doctest
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import soundfile
from matplotlib import pyplot

import ilstream
from tests.support.recordings import SAMPLE_RATE

PACKAGE_DIRECTORY = Path(ilstream.__file__).parent
MODULE_NAMES = [
    ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts)
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def agg_backend():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_examples_give_their_documented_output(module_name, speech, tmp_path, monkeypatch):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    namespace = {"ilstream": ilstream, "np": np, "speech": speech}
    module = import_module(module_name.removesuffix(".__init__"))
    for test in doctest.DocTestFinder().find(module, extraglobs=namespace):
        if test.examples:
            (tmp_path / test.name).mkdir()
            monkeypatch.chdir(tmp_path / test.name)
            soundfile.write("talk.wav", speech, SAMPLE_RATE)
            runner.run(test)
    assert (runner.failures, runner.skips) == (0, 0)
    assert runner.tries > 0
