"""The STIPA analyser, against the verification tests of IEC 60268-16 and phonometry."""

import numpy as np
import pytest
import soxr
from scipy import signal

from ilstream.acoustics.bands import BAND_EDGES_HZ, BAND_HZ
from ilstream.acoustics.sti import compute_sti
from ilstream.acoustics.stipa.envelopes import FRAME_RATE_HZ, EnvelopeExtractor
from ilstream.acoustics.stipa.measurement import Disturbance, measure_signals
from tests.support.acoustics import (
    SAMPLE_RATE,
    create_noise,
    create_room,
    create_sine_carrier,
    create_sine_stipa,
    create_stipa,
    play_in_room,
)


def measure(samples):
    return measure_signals([EnvelopeExtractor(SAMPLE_RATE).process(samples)[20:]])


def measure_sti(samples):
    return compute_sti(measure(samples).transfer)


@pytest.mark.slow
def test_modulation_depth_c_3_2():
    expected = [0, 0.18, 0.3, 0.38, 0.44, 0.5, 0.56, 0.62, 0.7, 0.82, 1]
    for tenths, expected_sti in enumerate(expected):
        transfer = measure(create_sine_stipa(tenths / 10)).transfer
        assert transfer == pytest.approx(tenths / 10, abs=0.005)
        assert compute_sti(transfer) == pytest.approx(expected_sti, abs=0.005)


@pytest.mark.parametrize("ratio", [0.5, 2])
def test_filter_slope_c_4_2(ratio):
    for index, band_hz in enumerate(BAND_HZ):
        if band_hz * ratio < SAMPLE_RATE / 2:
            interferer = 10 ** (41 / 20) * create_sine_carrier(band_hz * ratio, index, 0)
            measurement = measure(create_sine_carrier(band_hz, index, 1) + interferer)
            assert measurement.transfer[index].min() > 0.6  # the limit is 0.5


def test_filter_slope_c_4_2_above_the_top_octave():
    tones = np.sin(2 * np.pi * np.outer([8000, 16_000], np.arange(24_000) / 48_000))
    passed, stopped = (EnvelopeExtractor(48_000).process(tone)[20:, -1].mean() for tone in tones)
    assert stopped * 10**4.1 < 0.05 * passed


def test_band_weights_a_2_2():
    for index, expected in enumerate([0.127, 0.279, 0.398, 0.531, 0.486, 0.302]):
        transfers = np.isin(np.arange(7), (index, index + 1))
        assert measure_sti(create_sine_stipa(transfers)) == pytest.approx(expected, abs=0.001)


@pytest.mark.slow
def test_filter_phase_a_3_1_2():
    for expected in np.arange(1, 10) / 10:
        transfer = 1 / (1 + 10 ** (1.5 - 3 * expected))
        samples = create_sine_stipa(transfer, ratios=(2**-0.25, 2**0.25))
        assert measure_sti(samples) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("sample_rate", [22_550, 44_100, 384_000])
def test_filters_match_scipy_at_any_rate(sample_rate):
    noise = create_noise(sample_rate // 2, 0.1)
    powers = EnvelopeExtractor(sample_rate).process(noise).mean(axis=0)
    for index, power in enumerate(powers):
        edges_hz = np.minimum(BAND_EDGES_HZ[index : index + 2], 0.49 * sample_rate)
        sections = signal.butter(10, edges_hz, "band", fs=sample_rate, output="sos")
        assert power == pytest.approx(np.mean(signal.sosfilt(sections, noise) ** 2), rel=0.01)


def test_envelopes_do_not_depend_on_the_chunks():
    noise, extractor = create_noise(22_550, 0.1), EnvelopeExtractor(22_550)
    chunks = np.split(noise, np.sort(np.random.default_rng(0).integers(len(noise), size=200)))
    chunked = np.concatenate([extractor.process(chunk) for chunk in chunks])
    assert len(chunked) == FRAME_RATE_HZ
    assert np.array_equal(chunked, EnvelopeExtractor(22_550).process(noise))


@pytest.mark.slow
@pytest.mark.parametrize(("rt60_s", "noise_rms"), [(0.4, 0.001), (2.0, 0.02)])
def test_agrees_with_phonometry(rt60_s, noise_rms):
    from phonometry.speech import stipa

    samples = play_in_room(create_stipa(), create_room(rt60_s))
    samples += create_noise(len(samples), noise_rms)
    assert measure(samples).disturbance is None
    assert measure_sti(samples) == pytest.approx(stipa(samples, SAMPLE_RATE).sti, abs=0.01)


@pytest.mark.slow
def test_tolerates_a_clock_error_of_200_ppm_over_any_duration():
    samples = play_in_room(create_stipa(80), create_room(0.3))
    drifting = soxr.resample(samples, SAMPLE_RATE, SAMPLE_RATE * 1.0002)
    assert measure_sti(drifting) == pytest.approx(measure_sti(samples), abs=0.003)


def test_an_impulsive_noise_is_reported_and_excluded():
    clean = play_in_room(create_stipa(), create_room(1.0))
    disturbed = clean.copy()
    disturbed[7 * SAMPLE_RATE : 8 * SAMPLE_RATE] += 30 * create_room(0.5, duration_s=1, seed=5)
    assert measure(disturbed).disturbance is Disturbance.EXCLUDED
    assert measure_sti(disturbed) == pytest.approx(measure_sti(clean), abs=0.01)


def test_a_voice_throughout_is_reported_as_fluctuating(speech):
    voice = np.resize(soxr.resample(speech, 16_000, SAMPLE_RATE), len(create_stipa()))
    measurement = measure(create_stipa() + voice)
    assert measurement.disturbance is Disturbance.FLUCTUATING
    assert measurement.uncertainty >= 0.04


def test_a_player_that_restarts_is_reported_as_fluctuating():
    first_part = create_stipa()[: round(8.7 * SAMPLE_RATE)]
    assert measure(np.tile(first_part, 2)).disturbance is Disturbance.FLUCTUATING


def test_under_5_s_gives_no_measurement():
    assert measure(create_stipa()[: 5 * SAMPLE_RATE]) is None
