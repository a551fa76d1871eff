"""Impulse responses and sweeps, against closed forms and phonometry."""

import json

import numpy as np
import pytest
import soundfile
import soxr

import ilstream
from ilstream.acoustics.bands import BAND_HZ
from ilstream.acoustics.sti import MODULATIONS_HZ
from ilstream.acoustics.sweep import generate_sweep
from ilstream.cli import main
from tests.support.acoustics import create_noise, create_room, play_in_room

SAMPLE_RATE = 48_000
ROOM = create_room(0.8, SAMPLE_RATE, duration_s=1.5)
PEAK_RMS = ROOM[:480].std()


def analyze(samples, sample_rate=SAMPLE_RATE, **options):
    return ilstream.analyze_impulse_response((samples, sample_rate), **options)


def add_floor(range_db):
    return ROOM + create_noise(len(ROOM), PEAK_RMS * 10 ** (-range_db / 20), seed=3)


@pytest.fixture(scope="module")
def reference():
    return analyze(ROOM)


@pytest.fixture(scope="module")
def sweep_recording():
    recording = play_in_room(generate_sweep(), ROOM / 4)
    return recording + create_noise(len(recording), 3e-4)


@pytest.mark.slow
def test_decaying_sines_c_3_3():
    expected = {0.125: 0.942, 0.25: 0.856, 0.5: 0.736, 1: 0.588, 2: 0.437, 4: 0.304, 8: 0.188}
    for rt60_s, expected_sti in expected.items():
        time_s = np.arange(round(max(rt60_s, 0.5) * SAMPLE_RATE)) / SAMPLE_RATE
        sines = np.sin(2 * np.pi * np.outer(BAND_HZ, time_s)).mean(axis=0)
        room = analyze(sines * 10 ** (-3 * time_s / rt60_s))
        transfer = 1 / np.hypot(1, 2 * np.pi * MODULATIONS_HZ * rt60_s / 13.8)
        assert np.abs(room.transfer - transfer).max() < 0.03
        assert room.sti == pytest.approx(expected_sti, abs=0.005)
        assert room.t20_s[1:] == pytest.approx([rt60_s] * 6, rel=0.02)


def test_agrees_with_phonometry_without_noise(reference):
    from phonometry.room import room_parameters
    from phonometry.speech import sti_from_impulse_response

    expected = room_parameters(ROOM, SAMPLE_RATE, limits=(125, 8000))
    assert reference.band_hz == [125, 250, 500, 1000, 2000, 4000, 8000]
    assert reference.edt_s == pytest.approx(expected.edt, rel=0.01)
    assert reference.t20_s == pytest.approx(expected.t20, rel=0.01)
    assert reference.t30_s == pytest.approx(expected.t30, rel=0.01)
    assert reference.c50_db == pytest.approx(expected.c50, abs=0.1)
    assert reference.sti == pytest.approx(sti_from_impulse_response(ROOM, 48_000).sti, abs=0.005)
    assert (reference.echoes, reference.reasons) == ([], {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("range_db", "withheld"),
    [(52, set()), (40, {"t30_s"}), (30, {"t20_s", "t30_s"}), (16, {"sti", "edt_s", "c50_db"})],
)
def test_a_figure_in_noise_is_right_or_withheld(reference, range_db, withheld):
    room = analyze(add_floor(range_db))
    assert withheld <= room.reasons.keys()
    assert (room.sti is None) == ("sti" in withheld)
    assert room.sti is None or room.sti == pytest.approx(reference.sti, abs=0.005)
    for name in ("edt_s", "t20_s", "t30_s"):
        for value, expected in zip(getattr(room, name), getattr(reference, name), strict=True):
            assert value is None or value == pytest.approx(expected, rel=0.05)
        assert (getattr(room, name)[4] is None) == (name in withheld or "sti" in withheld)
    assert all("dB of range" in reason for reason in room.reasons.values())


@pytest.mark.slow
@pytest.mark.parametrize("sample_rate", [48_000, 44_100])
@pytest.mark.parametrize("ending", ["zeros", "fade"])
def test_an_edited_ending_does_not_hide_the_noise_floor(reference, ending, sample_rate):
    response = soxr.resample(add_floor(40), SAMPLE_RATE, sample_rate)
    if ending == "zeros":
        response = np.pad(response, sample_rate)
    else:
        response[-sample_rate // 3 :] *= np.linspace(1, 0, sample_rate // 3) ** 2
    room = analyze(response, sample_rate)
    assert room.t20_s[3:] == pytest.approx(reference.t20_s[3:], rel=0.05)
    assert room.t30_s[3:] == [None] * 4


def test_an_echo_is_found():
    response = create_room(0.4, SAMPLE_RATE, duration_s=0.8)
    response[[0, 8640]] += 1.0, 0.5
    (echo,) = (room := analyze(response)).echoes
    assert echo.delay_s == pytest.approx(0.18, abs=0.003)
    assert echo.level_db == pytest.approx(-6.5, abs=1.5)
    assert "Echo 1" in repr(room)


def test_a_perfect_channel_has_an_sti_of_1_and_no_decay_time():
    room = analyze(np.r_[0.5, np.zeros(100)])
    assert room.sti == pytest.approx(1, abs=0.005)
    assert room.t20_s == [None] * 7
    assert "too short" in room.reasons["t20_s"]


@pytest.mark.slow
def test_a_low_sample_rate_withholds_the_octaves_that_it_lacks(reference):
    wideband, narrowband = (analyze(soxr.resample(ROOM, 48_000, hz), hz) for hz in (16_000, 8000))
    assert wideband.sti == pytest.approx(reference.sti, abs=0.005)
    assert wideband.t20_s[:-1] == pytest.approx(reference.t20_s[:-1], rel=0.01)
    assert wideband.t20_s[-1] is None
    assert narrowband.sti is None
    assert "8000 Hz does not cover" in narrowband.reasons["sti"]


@pytest.mark.slow
def test_a_sweep_gives_the_figures_of_its_room(reference, sweep_recording):
    delayed = np.r_[create_noise(70_001, 3e-4), sweep_recording]
    room = analyze(soxr.resample(delayed, SAMPLE_RATE, 44_100 * 1.0002), 44_100)
    assert room.signal == "sweep"
    assert room.sti == pytest.approx(reference.sti, abs=0.005)
    assert room.t30_s == pytest.approx(reference.t30_s, rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("part", [slice(4 * SAMPLE_RATE, None), slice(9 * SAMPLE_RATE)])
def test_part_of_a_sweep_is_refused(sweep_recording, part):
    with pytest.raises(ilstream.IlstreamError, match="only part of the sweep"):
        analyze(sweep_recording[part])


@pytest.mark.slow
def test_other_sounds_are_refused(speech):
    for samples, message in [
        (speech, "neither an impulse response"),
        (create_noise(48_000, 0.1), "neither an impulse response"),
        (np.zeros(100), "silent"),
        (np.r_[1, np.nan, 0.5], "NaN or infinite"),
        (np.zeros(301 * 16_000, np.int16), "over 300 s"),
    ]:
        with pytest.raises(ilstream.IlstreamError, match=message):
            analyze(samples, 16_000)


@pytest.mark.slow
def test_ambient_noise_agrees_with_phonometry():
    from phonometry.speech import sti_from_impulse_response

    ambient = create_noise(2 * SAMPLE_RATE, 0.003), SAMPLE_RATE
    room = analyze(ROOM, ambient=ambient, full_scale_db_spl=100, speech_level_db=65)
    assert room.ambient_level_db[3] == pytest.approx(
        100 + 10 * np.log10(2 * 0.003**2 * 707 / 24_000), abs=0.3
    )
    expected = sti_from_impulse_response(
        ROOM, SAMPLE_RATE, levels=room.speech_level_db, ambient=room.ambient_level_db
    )
    assert room.sti == pytest.approx(expected.sti, abs=0.005)
    assert room.sti < room.sti_without_ambient - 0.05
    with pytest.raises(ilstream.IlstreamError, match="must be calibrated"):
        analyze(ROOM, ambient=ambient)


@pytest.mark.slow
def test_commands_generate_and_measure_a_sweep(reference, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["generate", "sweep", "sweep.wav"]) == 0
    assert main(["generate", "sweep", "sweep.wav"]) == 1
    sweep, sample_rate = soundfile.read("sweep.wav")
    soundfile.write("seat.wav", play_in_room(sweep, ROOM / 4), sample_rate, "PCM_24")
    capsys.readouterr()
    records = ["--plot", "decay.png", "--report", "decay.html", "--title", "<b>"]
    assert main(["impulse", "seat.wav", "--json", "--fail-under-sti", "0.7", *records]) == 3
    summary = json.loads(capsys.readouterr().out)
    assert summary["sti"] == pytest.approx(reference.sti, abs=0.005)
    assert summary["sti_method"] == "impulse_response"
    assert (tmp_path / "decay.png").read_bytes().startswith(b"\x89PNG")
    assert "<h1>&lt;b&gt;</h1>" in (tmp_path / "decay.html").read_text("utf-8")


def test_a_ragged_list_of_speech_levels_is_refused():
    with pytest.raises(ilstream.IlstreamError, match="speech level must be"):
        ilstream.analyze_impulse_response([0.5, 0, 0], 48_000, speech_level_db=[[60, 60], [60]])
