"""The terminal view's redrawn lines."""

import re
from contextlib import closing

import numpy as np
import pytest

from ilstream.ui.terminal import LineView, TerminalView
from tests.support.live import QueueSource, create_session
from tests.support.recordings import add_noise


@pytest.mark.parametrize("view_type", [LineView, TerminalView])
def test_a_view_shows_sized_advice_and_excess_masking(view_type, speech, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")  # makes rich treat the capture as a terminal
    monkeypatch.setenv("TERM", "xterm")
    masking_sound = np.random.default_rng(0).normal(0, 0.5, 96_000)
    session = create_session(QueueSource())
    view = view_type(session)
    session.start()
    with closing(session):
        view.start()
        session.source.feed(np.r_[speech[:64_000], masking_sound, add_noise(speech, -2)[:168_000]])
        view.refresh()
        view.finish()
    output = capsys.readouterr().out
    assert re.search(r"Lower the background by \d+ dB", output)
    assert "So far, masked for" in output
