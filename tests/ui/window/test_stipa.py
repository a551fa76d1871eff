"""The window and the terminal view with the STIPA signal."""

import re
from contextlib import closing

import numpy as np
import pytest

from ilstream.audio.devices import portaudio as portaudio_module
from ilstream.ui.terminal import LineView, TerminalView
from tests.support.acoustics import SAMPLE_RATE, create_room, create_stipa, play_in_room
from tests.support.live import QueueSource, create_session, wait_until
from tests.support.window import (
    Key,
    QApplication,
    answer_dialogs,
    feed,
    get_panel,
    get_status,
    press_key,
)


def create_source():
    source = QueueSource()
    source.sample_rate = SAMPLE_RATE
    return source


@pytest.fixture(scope="module")
def recording():
    samples = play_in_room(create_stipa(), create_room(1.0))
    samples[12 * SAMPLE_RATE : 13 * SAMPLE_RATE] += 20 * create_room(0.3, duration_s=1, seed=5)
    return samples


@pytest.mark.slow
def test_a_position_is_measured_kept_and_saved(show, recording, tmp_path):
    window = show(create_source())
    window.dashboard.set_panel_visible("maps", False)
    panel = get_panel(window, "stipa")
    feed(window, recording[: 8 * SAMPLE_RATE])
    window.dashboard.refresh()
    assert panel.isVisible() and not get_panel(window, "cause").isVisible()
    assert re.fullmatch("STIPA: [78] of 15 s", panel.heading.text)
    feed(window, recording[8 * SAMPLE_RATE :])
    assert get_status(window).sti == pytest.approx(0.59, abs=0.021)
    assert (panel.progress_bar.progress, len(panel.table.rows)) == (1, 4)
    assert "a bang or a voice" in panel.remark.text
    assert window.minimumSizeHint().width() <= 1024

    answer_dialogs("Gallery")
    press_key(window, Key.Key_K)
    window.dashboard.refresh()
    assert window.session.positions.results["Gallery"].sti_method == "stipa"
    assert panel.heading.text == "STIPA: 0 of 15 s"
    window.settings_menu.details_action.trigger()
    dialog = wait_until(QApplication.activeModalWidget)
    dialog.fields["client"].setText("St Mary")
    dialog.accept()
    answer_dialogs(tmp_path / "survey.html")
    assert window.save_controller.save_survey()
    page = (tmp_path / "survey.html").read_text("utf-8")
    assert "St Mary" in page and "1 of 1 pass the STI mark of 0.5" in page


def test_the_button_loops_the_signal_until_portaudio_restarts(queue_window, monkeypatch):
    streams, signal = [], np.arange(1, 6, dtype=np.float32)
    monkeypatch.setattr(portaudio_module, "get_output_sample_rate", lambda: 48_000)
    monkeypatch.setattr(portaudio_module, "close_stream", streams.remove)
    monkeypatch.setattr(
        portaudio_module,
        "start_stream",
        lambda *_, **keywords: streams.append(keywords) or keywords,
    )
    monkeypatch.setattr("ilstream.ui.window.controls.stipa_button.generate_stipa", lambda _: signal)
    press_key(queue_window, Key.Key_T)
    output = np.zeros((7, 1), np.float32)
    wait_until(lambda: streams[0]["callback"](output, 7, None, None) or output.any())
    streams[0]["callback"](output, 7, None, None)
    assert output[:, 0].tolist() == [3, 4, 5, 1, 2, 3, 4]
    portaudio_module.restart_portaudio()
    queue_window.stipa_button.refresh(is_offered=True)
    assert not streams and not queue_window.stipa_button.button.isChecked()


@pytest.mark.parametrize("view_type", [LineView, TerminalView])
def test_the_terminal_shows_the_sti_and_the_octaves(view_type, recording, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")  # makes rich treat the capture as a terminal
    monkeypatch.setenv("TERM", "xterm")
    session = create_session(create_source())
    view = view_type(session)
    session.start()
    with closing(session):
        view.start()
        session.source.feed(recording[: 11 * SAMPLE_RATE])
        view.refresh()
        view.finish()
    output = capsys.readouterr().out
    assert re.search(r"STI 0\.\d\d \([DE]\)", output)
    assert "of 15 s" in output and "Fast modulation" in output
