"""Events, alerts, failing outputs and bounded memory."""

import csv
import json
import os
import subprocess
import sys
import threading
from contextlib import redirect_stdout
from math import nan

import numpy as np
import pytest

import ilstream
from ilstream.audio.sources.replay import Replay
from ilstream.cli import main
from ilstream.cli.queued_output import QueuedOutput
from ilstream.live.overview import Overview
from ilstream.pipeline.readings import Flag, State
from ilstream.reports.alert_command import AlertCommand
from ilstream.reports.events import EventEmitter
from ilstream.results.alerts import AlertRule
from tests.support.live import TIMEOUT_S, read_log, wait_until
from tests.support.recordings import add_noise, create_readings, parse_json_lines, posix_only


@pytest.fixture
def episode(speech, wav, monkeypatch):
    """Speech with noise from 4 to 10 s, which is replayed as fast as it will go."""
    monkeypatch.setattr(Replay, "_wait_until_due", lambda *_: None)
    samples = speech[: 16 * 16_000].copy()
    samples[64_000:160_000] = add_noise(speech, -4)[64_000:160_000]
    return str(wav(samples, "$(touch a) & b.wav"))


def detect_alerts(readings, after_s=2, allow_masked=False):
    events = []
    EventEmitter("x", [events.append], AlertRule(0.75, after_s, allow_masked)).add(readings)
    return [(e["status"], round(e["time_s"])) for e in events if e["type"] == "alert"]


def test_an_alert_is_raised_once_and_cleared_once_despite_jitter():
    jitter = np.random.default_rng(0).normal(0, 0.12, 900)
    il = (np.repeat([0.9, 0.6, 0.9], 300) + jitter).clip(0, 1)
    (raised, raised_s), (cleared, cleared_s) = detect_alerts(create_readings(il), after_s=5)
    assert (raised, cleared) == ("raised", "cleared")
    assert 35 <= raised_s <= 38
    assert 65 <= cleared_s <= 68


def test_short_dips_and_silence_raise_no_alert():
    assert detect_alerts(create_readings(([0.1] * 19 + [1.0] * 19) * 5)) == []
    assert detect_alerts(create_readings([nan] * 50, State.NO_SPEECH)) == []


def test_masked_time_raises_an_alert_unless_it_is_allowed():
    masked = create_readings([0.0] * 50, State.MASKED)
    assert detect_alerts(masked) == [("raised", 2)]
    assert detect_alerts(masked, allow_masked=True) == []


def test_an_outage_is_a_fault_and_then_an_alert():
    events = []
    gap = create_readings([nan] * 50, State.NO_SIGNAL, Flag.LOST_SAMPLES)
    EventEmitter("x", [events.append], AlertRule(0.75, 2)).add(gap)
    fault, alert = (event for event in events if event["type"] != "reading")
    assert (fault["type"], fault["fatal"]) == ("fault", False)
    assert (alert["state"], alert["score"]) == ("gap", None)


def test_json_has_every_event_and_the_alert_program_gets_it_on_stdin(
    episode, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "on alert.py").write_text(
        "import os, pathlib, sys\nstatus = os.environ['ILSTREAM_ALERT']\n"
        "pathlib.Path(status).write_text(input())\nos.rename(status, status + sys.argv[1])"
    )
    command = f'"{sys.executable}" "on alert.py" ;$HOME'
    assert main(["replay", episode, "--json", "--alert-after", "2", "--on-alert", command]) == 0
    events = parse_json_lines(capsys.readouterr().out)
    other_events = [event for event in events if event["type"] != "reading"]
    assert [e["type"] for e in other_events] == ["onset", "alert", "recovery", "alert", "summary"]
    offline = ilstream.analyze(episode)
    assert len(events) - len(other_events) == len(offline.il)
    assert other_events[-1]["score"] == pytest.approx(offline.score, abs=1e-3)
    assert (other_events[1]["cause"], other_events[1]["source"]) == ("noise", "$(touch a) & b.wav")
    for event in other_events[1], other_events[3]:
        received = tmp_path / f"{event['status']};$HOME"
        wait_until(received.exists)
        assert json.loads(received.read_text("utf-8")) == event
    assert not (tmp_path / "a").exists()


def test_the_alert_program_does_not_block_and_its_failure_is_a_fault(tmp_path):
    script = (
        "import os, sys, time\nwhile not os.path.exists(sys.argv[1]): time.sleep(0.02)\nexit(7)"
    )
    (tmp_path / "wait.py").write_text(script)
    command = AlertCommand(f'"{sys.executable}" "{tmp_path / "wait.py"}" "{tmp_path / "go"}"')
    received_events = []
    events = EventEmitter("x", [received_events.append], AlertRule(0.75, 1), command)
    events.add(create_readings([0.1] * 20))
    assert received_events[-1]["type"] == "reading"
    (tmp_path / "go").touch()
    wait_until(lambda: events.add([]) or received_events[-1]["type"] == "fault")
    assert received_events[-1]["message"].endswith("exited with 7")


def test_the_log_can_be_the_standard_output(episode, capsys):
    assert main(["replay", episode, "--csv", "-"]) == 0
    out, err = capsys.readouterr()
    logged = [float(row["il"] or "nan") for row in csv.DictReader(out.splitlines())]
    np.testing.assert_allclose(logged, ilstream.analyze(episode).il, atol=2e-4)
    assert "Score" in err


def test_the_text_view_names_the_cause_and_the_alert(episode, capsys):
    assert main(["replay", episode, "--no-window", "--alert-after", "2"]) == 0
    out = capsys.readouterr().out
    for words in ("dBFS  noise", "ALERT: under 0.75 for 2 s (noise)", "alert cleared", "STI"):
        assert words in out


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("failure_mode", ["full", "closed", "unread"])
@pytest.mark.parametrize("view_option", ["--no-window", "--json"])
def test_a_failing_stdout_is_reported_and_loses_no_record(
    episode, tmp_path, capsys, failure_mode, view_option
):
    reader, writer = os.pipe()
    os.close(reader)
    raw = open("/dev/full" if failure_mode == "full" else os.dup(writer), "w")  # noqa: PTH123, SIM115
    os.close(writer)
    with raw, redirect_stdout(None if failure_mode == "closed" else raw):
        code = main(["replay", episode, view_option, "--csv", str(tmp_path / "a.csv")])
    assert len(read_log(tmp_path / "a.csv")) == 159
    assert code == (view_option == "--json")
    assert capsys.readouterr().err.count("cannot write to the standard output") == 1


@posix_only
def test_a_full_stdout_ends_a_run_with_no_other_output(capsys):
    with open("/dev/full", "w") as full, redirect_stdout(full):  # noqa: PTH123
        assert main(["demo", "--loop", "--json"]) == 1
    assert "No space left" in capsys.readouterr().err


def test_a_blocked_reader_does_not_block_writes_and_loss_is_reported():
    class BlockingStream(list):
        resumed = threading.Event()
        write = list.append

        def flush(self):
            self.resumed.wait(TIMEOUT_S)

    with QueuedOutput(stream := BlockingStream()) as output:
        for number in range(12_000):
            output.write(f"{number}\n")
        stream.resumed.set()
    assert "fell behind" in str(output.failure)
    assert stream[:3] == ["0\n", "1\n", "2\n"]
    assert 10_000 <= len(stream) < 10_005


@pytest.mark.slow
@posix_only
def test_a_full_disk_under_the_log_affects_no_other_output(launch, tmp_path):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    arguments = ("demo", "--json", "--duration", 2, "--csv", "a.csv", "--labels", "a.txt")
    process = launch(*arguments, preexec_fn=limit_file_size, stdout=subprocess.PIPE)
    out, err = process.communicate(timeout=TIMEOUT_S)
    kinds = [event["type"] for event in parse_json_lines(out)]
    assert (process.returncode, kinds.count("reading"), kinds.count("fault")) == (1, 19, 1)
    assert parse_json_lines(out)[-1]["score"] > 0.9
    assert "cannot write a.csv" in err
    assert (tmp_path / "a.txt").exists()


def test_the_overview_of_a_week_still_shows_its_start():
    overview, readings = Overview(), create_readings([0.3] * 600)
    overview.add_readings(readings)
    overview.add_readings(r._replace(time_s=r.time_s + 604_800, il=0.8) for r in readings)
    mean_il = overview.compute_columns(0, 604_860, 100).mean_il
    assert (mean_il[0], mean_il[-1]) == pytest.approx((0.3, 0.8))
    assert np.isnan(mean_il[1:-1]).all()
