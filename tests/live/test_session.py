"""Records remain correct through seeks, changes of source and write errors."""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile

import ilstream
from ilstream.audio.devices.calibration import get_calibration_path, save_calibration
from ilstream.audio.sources.added_noise import NoisePlan
from ilstream.audio.sources.demo import DEMO_NOISE, Demo
from ilstream.audio.sources.microphone import Microphone
from ilstream.audio.sources.replay import Replay
from ilstream.errors import OutputError
from ilstream.live.session import Session
from ilstream.models.catalogue import load_model
from ilstream.reports.records import Records
from tests.support.fake_portaudio import create_device
from tests.support.live import create_options, create_session, get_column, read_log, wait_until


@contextmanager
def start_session(source, **options):
    session = create_session(source, **options)
    session.start()
    try:
        yield session
    finally:
        session.close()


def play_for(session, duration_s):
    until_s = session.monitor.elapsed_s + duration_s
    wait_until(lambda: session.monitor.elapsed_s >= until_s)


@pytest.mark.slow
def test_after_seeks_the_result_is_in_file_time_with_each_moment_once(speech, wav):
    with start_session(Replay(wav(speech))) as session:
        for target_s in (25.0, 12.0, 12.2):
            session.replay.seek(target_s)
            play_for(session, 0.5)
    result, straight = session.history.create_result(), ilstream.analyze(speech, 16_000)
    assert (np.diff(result.time_s) > 0.09).all()
    assert 25.3 < result.time_s[-1] < result.duration_s + 0.01
    expected = straight.il[np.searchsorted(straight.time_s, result.time_s - 0.01)]
    np.testing.assert_allclose(result.il, expected, atol=0.02)
    assert "of the recording's 28 s were played" in result.notes[-1]


@pytest.mark.slow
def test_an_onset_that_is_passed_again_is_listed_once():
    with start_session(Demo(), noise=DEMO_NOISE) as session:
        for target_s in (15.0, 12.0, 8.8):
            session.replay.seek(target_s)
            play_for(session, 0.7)
            (onset,) = session.history.get_onsets()
            assert onset.true_s == DEMO_NOISE.switches_s[0]


@pytest.mark.slow
def test_a_stereo_replay_takes_the_channel_that_analyze_takes(speech, wav, tmp_path):
    hiss = np.random.default_rng(0).normal(0, 0.1, 24_000)
    path = wav(np.stack((hiss, speech[:24_000]), axis=1))
    with start_session(Replay(path)) as session:
        wait_until(lambda: session.has_ended)
    assert session.history.create_result().channel == 2
    np.testing.assert_allclose(
        session.history.create_result().il, ilstream.analyze(path).il, atol=1e-4
    )


@pytest.mark.slow
def test_log_and_recording_keep_one_clock_across_devices(portaudio, speech, wav, tmp_path):
    tone = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(48_000) / 48_000)
    portaudio.devices += [
        create_device("A", 1, sound=speech),
        create_device("B", 1, 48_000, sound=tone),
    ]
    log, record = tmp_path / "log.csv", tmp_path / "record.wav"
    with start_session(Microphone("A"), csv=log, record=record) as session:
        play_for(session, 0.5)
        session.switch_source(Replay(wav(speech)))
        logged = len(read_log(log))
        play_for(session, 0.5)
        assert len(read_log(log)) == logged  # another file stays out of the microphone's log
        session.switch_source(Microphone("B"))
        wait_until(lambda: "lost" in log.read_text() and "lost" not in read_log(log)[-1]["flags"])
        play_for(session, 0.3)
    rows, (samples, rate) = read_log(log), soundfile.read(record)
    time_s = get_column(rows, "time_s")
    assert (np.diff(time_s) > 0.09).all()
    assert len(session.main_history.create_result().il) == len(rows)
    assert (rate, len(samples) / rate) == (16_000, pytest.approx(time_s[-1] + 0.05, abs=0.06))
    assert np.abs(np.fft.rfft(samples[-1600:])).argmax() == 100


@pytest.mark.slow
def test_another_file_does_not_end_a_timed_run_or_use_up_its_time(portaudio, speech, wav):
    portaudio.devices += [create_device("A", 1, sound=speech)]
    with start_session(Microphone("A"), duration_s=600) as session:
        session.switch_source(Replay(wav(speech[:8000])))
        wait_until(lambda: session.has_ended)
        assert not session.is_over
        session.switch_source(Microphone("A"))
        play_for(session, 0.2)
    assert session.monitor.elapsed_s == pytest.approx(session.monitor.position_s, abs=0.11)


@pytest.mark.slow
def test_a_timed_run_ends_on_time_while_it_is_on_hold(portaudio, speech, wav):
    portaudio.devices += [create_device("A", 1, sound=speech)]
    with start_session(Microphone("A"), duration_s=1) as session:
        session.switch_source(Replay(wav(speech), loop=True))
        wait_until(lambda: session.is_over)
        assert not session.monitor.is_done


def test_the_named_file_resumes_its_records(speech, wav, tmp_path):
    path, log = wav(speech), tmp_path / "log.csv"
    with start_session(Replay(path), csv=log) as session:
        session.switch_source(Demo())
        logged = len(read_log(log))
        session.switch_source(Replay(path))
        wait_until(lambda: len(read_log(log)) > logged + 2)
        assert session.history is session.main_history


def test_a_microphone_reopens_on_its_fixed_channel(portaudio, speech, wav):
    portaudio.devices += [create_device("pulse", 32, sound=np.tile(speech[:, None], 5))]
    with start_session(Microphone("pulse", channel=5)) as session:
        session.update_options(channel=5)
        session.switch_source(Replay(wav(speech)))
        assert session.options.channel is None
        session.switch_source(Microphone("pulse"))
        play_for(session, 0.2)
        assert session.monitor.meter.channel == 5


def test_a_talker_on_input_5_of_32_is_scored(portaudio, speech):
    portaudio.devices += [
        create_device("Desk", 32, sound=np.pad(speech[:48_000, None], ((0, 0), (4, 27))))
    ]
    with start_session(Microphone("Desk")) as session:
        wait_until(lambda: session.history.create_result().score)
    assert session.history.create_result().channel == 5


def test_a_lost_microphone_remains_a_fault_until_it_reconnects(portaudio, speech, wav):
    portaudio.devices += [create_device("A", 1, sound=speech)]
    with start_session(Microphone("A")) as session:
        portaudio.streams[-1].unplug()
        wait_until(lambda: session.monitor.fault)
        session.switch_source(Replay(wav(speech)))
        (fault,) = session.faults
        assert "lost the input" in str(fault)
        session.switch_source(Microphone("A"))
        assert session.faults == []


@pytest.mark.slow
def test_the_gap_of_a_frozen_device_starts_when_it_froze(portaudio, speech):
    portaudio.devices += [create_device("A", 1)]
    with start_session(Microphone("A")) as session:
        portaudio.streams[-1].deliver(speech[:2000, None])
        wait_until(lambda: session.updates)
        frozen_s = time.monotonic()
        portaudio.streams[-1].deliver(speech[:100, None])  # too few for a reading
        wait_until(lambda: session.monitor.fault)
        at_least_s = time.monotonic() - frozen_s
        session.reconnect()
        assert session.monitor.position_s >= at_least_s


@pytest.mark.slow
@pytest.mark.parametrize("change", ["reconnect", "model"])
def test_added_noise_and_its_onset_persist_through_a_change(portaudio, speech, change):
    portaudio.devices += [create_device("A", 1, sound=speech)]
    with start_session(Microphone("A"), noise=NoisePlan(switches_s=(2.0,))) as session:
        wait_until(lambda: session.history.get_onsets())
        session.reconnect() if change == "reconnect" else session.update_options(
            model=load_model("paper")
        )
        assert session.noise.switches_s == (2.0,)
        session.switch_noise(on=False)
        wait_until(lambda: session.history.create_result().recoveries_s)
    assert len(session.history.create_result().onsets_s) == 1


def test_a_paused_replay_follows_the_snr_and_the_threshold_and_nothing_else():
    def get_lead_in_after(change, **values):
        session.updates.clear()
        change(**values)
        return wait_until(lambda: session.updates and session.updates[-1].readings)

    source = Demo()
    source.paused = True
    with start_session(source, noise=DEMO_NOISE) as session:
        first = get_lead_in_after(source.seek, time_s=14)
        assert any(reading.onset for reading in first)
        assert get_lead_in_after(session.update_noise, snr_db=18)[-1].il > 0.95 > first[-1].il
        assert (
            get_lead_in_after(session.update_noise, snr_db=DEMO_NOISE.snr_db)[-1].il == first[-1].il
        )
        assert not any(
            reading.onset for reading in get_lead_in_after(session.update_options, threshold=0.06)
        )


def test_no_report_is_saved_over_a_record_that_is_yet_to_be_written(tmp_path):
    report = str(tmp_path / "room.html")
    session = Session(Demo(), create_options(), NoisePlan(), Records(report=report))
    session.start()
    session.close()
    session.check_output(str(tmp_path / "other.html"))
    with pytest.raises(OutputError, match="a record of this run"):
        session.check_output(report)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_ends_one_record_and_not_the_other(speech, wav, tmp_path):
    log = tmp_path / "log.csv"
    with start_session(Replay(wav(speech)), csv=log, record=tmp_path / "a.wav") as session:
        with session.writers._lock:
            session.writers._recorder.close()
            session.writers._recorder._file = Path("/dev/full").open("wb")  # noqa: SIM115
        wait_until(lambda: session.writers.failures)
        logged = len(read_log(log))
        wait_until(lambda: len(read_log(log)) > logged + 2)
    assert "a.wav: No space left" in str(session.writers.failures[0])


def test_the_maps_use_the_devices_calibration_or_report_an_invalid_one(portaudio, speech):
    portaudio.devices += [create_device("A", 1, sound=speech), create_device("B", 1, sound=speech)]
    save_calibration("A", 111.0)
    with start_session(Microphone("A")) as session:
        session.update_options(population="low")
        assert session.monitor.options.full_scale_db_spl == 111
        session.switch_source(Microphone("B"))
        assert session.monitor.options.full_scale_db_spl is None
        get_calibration_path().write_text("{")
        session.switch_source(Microphone("A"))
        assert "uncalibrated" in session.notices.pop()
        play_for(session, 0.2)
