"""Saving a run or a survey from the window."""

import numpy as np
import pytest

from ilstream.audio.sources.replay import Replay
from tests.support.live import QueueSource, read_log
from tests.support.recordings import add_noise
from tests.support.window import (
    CONTROL,
    Key,
    answer_dialogs,
    click,
    feed,
    get_curve,
    get_panel,
    press_key,
    process_events_until,
)

# isort: split
from PyQt6.QtWidgets import QMessageBox

pytestmark = pytest.mark.slow

Button = QMessageBox.StandardButton


def test_the_save_button_writes_a_report_of_the_run_so_far(show, speech, wav, tmp_path):
    window = show(Replay(wav(speech, "talk.wav")))
    process_events_until(lambda: get_curve(window).end_s > 1)
    answer_dialogs(tmp_path / "report")
    click(window.save_button)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "talk.wav" in page
    assert window.session.options.model.version in page
    process_events_until(lambda: "report.html" in window.banner.label.text())


def test_a_survey_is_collected_and_offered_for_saving(queue_window, speech, tmp_path):
    window = queue_window
    press_key(window, Key.Key_K)
    assert "nothing to keep" in window.banner.label.text()
    for name, samples in (("<b>Front", speech), ("Back", add_noise(speech, -3)), ("Back", speech)):
        feed(window, samples[: 18 * 16_000])
        answer_dialogs(name)
        press_key(window, Key.Key_K)
    front, back, _ = (results := window.session.positions.results).values()
    assert list(results) == ["<b>Front", "Back", "Back (2)"]
    assert (front.score > 0.9 > back.score, back.cause, back.duration_s) == (True, "noise", 15)
    panel = get_panel(window, "positions")
    process_events_until(panel.isVisible)
    panel.table.setCurrentItem(panel.table.topLevelItem(0))
    press_key(window, Key.Key_Delete)

    answer_dialogs(Button.Save, tmp_path / "hall")
    assert window.close()
    page = (tmp_path / "hall.html").read_text("utf-8")
    assert "&lt;b&gt;Front" in page
    assert "1 of 2 pass" in page


def test_quitting_offers_to_save_a_long_run_and_is_cancelled_if_that_fails(
    queue_window, speech, tmp_path
):
    window = queue_window
    feed(window, np.tile(speech, 3))
    answer_dialogs(Button.Cancel)
    press_key(window, Key.Key_Q, CONTROL)
    assert window.isVisible()
    window.session.records = window.session.records._replace(csv=str(tmp_path / "taken.html"))
    answer_dialogs(Button.Save, tmp_path / "taken")
    press_key(window, Key.Key_Q, CONTROL)
    assert window.isVisible()
    assert "choose another name" in window.banner.label.text()
    answer_dialogs(Button.Save, tmp_path / "lesson")
    press_key(window, Key.Key_Q, CONTROL)
    assert not window.isVisible()
    assert "Queue" in (tmp_path / "lesson.html").read_text("utf-8")


@pytest.mark.parametrize(("duration_s", "has_log"), [(50, False), (70, True)])
def test_a_short_or_logged_run_quits_without_a_prompt(show, tmp_path, duration_s, has_log):
    window = show(QueueSource(), **{"csv": tmp_path / "log.csv"} if has_log else {})
    window.session.source.feed(np.zeros(16_000), lost_s=duration_s)
    assert window.close()


def test_the_readings_are_saved_as_the_log_would_have_them(show, speech, tmp_path):
    window = show(QueueSource(), csv=tmp_path / "log.csv")
    feed(window, np.r_[np.zeros(8000), speech[:96_000], add_noise(speech, -5)[96_000:128_000]])
    answer_dialogs(tmp_path / "saved.csv")
    click(window.save_button)
    logged_rows, saved_rows = read_log(tmp_path / "log.csv"), read_log(tmp_path / "saved.csv")
    assert len(saved_rows) == 84
    assert saved_rows == [{name: row[name] for name in saved_rows[0]} for row in logged_rows]
