"""The meter with the STIPA signal: recognition, results, levels and ambient noise."""

import json

import numpy as np
import pytest
import soundfile
import soxr

import ilstream
from ilstream.acoustics.stipa.signal import LOOP_S, generate_stipa
from ilstream.cli import main
from ilstream.pipeline.readings import convert_readings_to_columns
from ilstream.results.accumulator import create_result
from tests.support.acoustics import (
    SAMPLE_RATE,
    create_noise,
    create_room,
    create_sine_stipa,
    create_stipa,
    play_in_room,
)


def analyze(samples, **options):
    return ilstream.analyze(samples, SAMPLE_RATE, **options)


@pytest.fixture(scope="module")
def recording():
    return play_in_room(create_stipa(), create_room(1.0))


@pytest.fixture(scope="module")
def expected_sti(recording):
    return analyze(recording, stipa=True).sti


@pytest.fixture(scope="module")
def talk(speech):
    return soxr.resample(speech[:160_000], 16_000, SAMPLE_RATE)


def test_the_signal_is_measured_and_never_scored(recording):
    result = analyze(recording)
    assert (result.sti_method, result.sti_letter) == ("stipa", "E")
    assert result.sti == pytest.approx(0.588, abs=0.015)  # of an exponential decay of 1 s
    assert (result.score, result.advice, result.onsets_s, result.notes) == (None, None, [], [])
    assert (result.speech_s, result.masked_s) == (0, 0)
    assert set(result.state) == {"test signal"}


def test_the_noise_around_the_signal_is_left_out(recording, expected_sti):
    padded = np.pad(recording, (round(6.3 * SAMPLE_RATE), 4 * SAMPLE_RATE))
    result = analyze(padded + create_noise(len(padded), 0.0005))
    assert result.sti == pytest.approx(expected_sti, abs=0.01)
    assert result.stipa_s == pytest.approx(17, abs=1)
    assert (result.score, result.masked_s, result.stipa_disturbance) == (None, 0, None)


def test_speech_beside_the_signal_keeps_its_score_and_its_estimate(recording, expected_sti, talk):
    alone, result = analyze(talk), analyze(np.concatenate([talk, recording, talk]))
    assert result.sti == pytest.approx(expected_sti, abs=0.01)
    assert result.speech_sti == pytest.approx(alone.sti, abs=0.03)
    assert result.score == pytest.approx(alone.score, abs=0.02)
    assert 15 < result.speech_s < 20
    assert result.onsets_s == []


def test_chunks_give_the_result_of_the_file(recording, talk):
    samples = np.concatenate([talk[:100_000], recording, talk])
    meter = ilstream.Meter(SAMPLE_RATE, full_scale_db_spl=90)
    readings = [each for chunk in np.array_split(samples, 777) for each in meter.process(chunk)]
    expected = analyze(samples, full_scale_db_spl=90)
    metadata = {"file": "", "duration_s": expected.duration_s, **meter.get_result_metadata(1)}
    result = create_result(convert_readings_to_columns(readings), **metadata)
    assert result.summary() == expected.summary()
    measured = [reading for reading in readings if reading.stipa]
    assert measured[0].time_s < 100_000 / SAMPLE_RATE + 3.5
    assert measured[0].stipa.progress < 0.3 and measured[-1].stipa.progress == 1
    assert measured[-1].sti == pytest.approx(expected.sti, abs=0.02)


def test_the_better_channel_is_measured(recording, expected_sti, talk):
    noisy = recording + create_noise(len(recording), 0.03)
    channels = np.c_[np.resize(talk, len(recording)), noisy, recording]
    best, fixed = analyze(channels), analyze(channels, channel=2)
    assert (best.channel, fixed.channel) == (3, 2)
    assert best.sti == pytest.approx(expected_sti, abs=0.01)
    assert fixed.sti < expected_sti - 0.1


def test_lost_samples_do_not_lower_the_sti(recording, expected_sti):
    meter = ilstream.Meter(SAMPLE_RATE)
    meter.process(recording[: 8 * SAMPLE_RATE])
    meter.skip(SAMPLE_RATE // 2)
    reading = meter.process(recording[round(8.5 * SAMPLE_RATE) :])[-1]
    assert reading.sti == pytest.approx(expected_sti, abs=0.015)


def test_a_remark_is_reported_and_does_not_end_the_measurement(recording, expected_sti, talk):
    disturbed = recording.copy()
    disturbed[8 * SAMPLE_RATE : 11 * SAMPLE_RATE] += 3 * talk[SAMPLE_RATE : 4 * SAMPLE_RATE]
    result = analyze(disturbed)
    assert (result.score, result.stipa_disturbance) == (None, "excluded")
    assert result.sti == pytest.approx(expected_sti, abs=0.02)
    assert "a bang or a voice" in result.notes[0]


def test_a_buried_signal_is_measured_on_request(recording):
    buried = recording + create_noise(len(recording), 1.0)
    assert analyze(buried / 8).sti_method == "speech"
    assert analyze(buried / 8, stipa=True).sti < 0.2


def test_silence_gets_no_sti_even_on_request():
    result = analyze(np.zeros(8 * SAMPLE_RATE), stipa=True)
    assert (result.sti, np.isnan(result.block_sti).all()) == (None, True)
    assert "silent" in result.sti_reason


def test_the_verification_signals_are_recognised():
    assert analyze(create_sine_stipa(0.5)).sti == pytest.approx(0.5, abs=0.005)


def test_a_low_sample_rate_is_refused_with_the_reason(recording):
    samples = soxr.resample(recording, SAMPLE_RATE, 16_000)
    result = ilstream.analyze(samples, 16_000)
    assert (result.sti, result.score, result.sti_method) == (None, None, "stipa")
    assert "22.5 kHz" in result.sti_reason and "22.5 kHz" in result.headline
    with pytest.raises(ilstream.IlstreamError, match=r"22\.5 kHz"):
        ilstream.analyze(samples, 16_000, stipa=True)


@pytest.mark.slow
@pytest.mark.parametrize("beats_per_minute", [60, 75, 96, 120, 150])
def test_music_on_stipas_frequencies_is_not_taken_for_it(beats_per_minute):
    rng, time_s = np.random.default_rng(0), np.arange(16 * SAMPLE_RATE) / SAMPLE_RATE
    music = 0
    for band_hz in 125 * 2 ** np.arange(7):  # an instrument with its own rhythm in each octave
        period_s = 60 / beats_per_minute / rng.choice([0.5, 1, 2, 4])
        music += 0.03 * np.exp(-8 * (time_s % period_s)) * np.sin(2 * np.pi * band_hz * time_s)
    assert not analyze(music).has_test_signal


def test_levels_need_no_speech():
    tone = 0.1 * np.sin(2 * np.pi * 250 * np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE)
    result = analyze(tone, full_scale_db_spl=100)
    assert result.laeq_db == pytest.approx(80 - 8.7, abs=0.1)  # IEC 61672-1's weighting
    assert result.band_level_db[1] == pytest.approx(80, abs=0.1)
    assert max(result.band_level_db[2:]) < 50
    assert analyze(tone).laeq_db is None
    assert ilstream.analyze(tone, 16_000, full_scale_db_spl=100).band_level_db[-1] is None


def test_a_click_has_one_level_wherever_it_falls():
    expected_db = 100 + 10 * np.log10(2 * 0.5**2 / (2 * SAMPLE_RATE) * 707 / (SAMPLE_RATE / 2))
    for index in range(SAMPLE_RATE, SAMPLE_RATE + 2400, 600):
        click = 0.5 * (np.arange(2 * SAMPLE_RATE) == index)
        level_db = analyze(click, full_scale_db_spl=100).band_level_db[3]
        assert level_db == pytest.approx(expected_db, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("full_scale_db_spl", [55, 125])
def test_masking_and_the_threshold_agree_with_phonometry(
    recording, expected_sti, full_scale_db_spl
):
    from phonometry.speech import stipa

    result = analyze(recording, full_scale_db_spl=full_scale_db_spl)
    expected = stipa(recording, SAMPLE_RATE, levels=result.band_level_db).sti
    assert result.sti == pytest.approx(expected, abs=0.01)
    assert result.sti < expected_sti - 0.04


def test_ambient_noise_predicts_the_sti_with_that_noise(recording, expected_sti):
    noise = create_noise(len(recording), 0.02)
    result = analyze(recording, ambient=noise[: 3 * SAMPLE_RATE])
    assert result.sti == pytest.approx(analyze(recording + noise).sti, abs=0.015)
    assert result.sti_without_ambient == pytest.approx(expected_sti, abs=0.002)
    assert result.sti < expected_sti - 0.1


def test_ambient_noise_lowers_an_estimate_from_speech(talk):
    noise = create_noise(len(talk), 0.03)
    result = analyze(talk, ambient=(noise, SAMPLE_RATE))
    assert result.sti == pytest.approx(analyze(talk + noise).sti, abs=0.08)
    assert (result.sti_method, result.sti_without_ambient) == ("speech", analyze(talk).sti)


def test_the_command_gates_on_the_sti(recording, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    soundfile.write("seat.wav", recording, SAMPLE_RATE)
    soundfile.write("crowd.wav", create_noise(2 * SAMPLE_RATE, 0.03), SAMPLE_RATE)
    command = ["analyze", "seat.wav", "--fail-under-sti", "0.5"]
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sti_method"] == "stipa"
    assert main([*command, "--ambient", "crowd.wav"]) == 3
    assert "with the ambient noise" in capsys.readouterr().out
    assert main([*command, "--ambient=crowd.wav", "--csv=crowd.wav", "--overwrite"]) == 1


@pytest.mark.slow
def test_the_generated_signal_loops_without_a_discontinuity():
    signal = generate_stipa(SAMPLE_RATE)
    assert len(signal) == LOOP_S * SAMPLE_RATE
    assert np.abs(signal).max() < 0.9
    result = analyze(np.roll(signal, 9 * SAMPLE_RATE)[: 18 * SAMPLE_RATE])
    assert result.sti > 0.98
    assert result.stipa_disturbance is None
