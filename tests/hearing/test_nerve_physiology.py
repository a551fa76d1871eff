"""Physiological measurements of the nerve model: thresholds, ranges, adaptation and regularity."""

import numpy as np
import pytest
from scipy import integrate, signal

from ilstream.hearing.nerve import CENTRES_HZ, NerveStream, gammatone
from ilstream.hearing.nerve.choppers import SUSTAINED, TRANSIENT, Choppers
from ilstream.hearing.nerve.fibres import BUNDLE_COUNT, FIBRE_COUNT, FIBRES_PER_BUNDLE, Fibres
from ilstream.hearing.nerve.hair_cells import HIGH_THRESHOLD, LOW_THRESHOLD, STEP_S, HairCells
from ilstream.research import physiology
from ilstream.research.physiology import (
    find_channel,
    generate_paper_noise,
    generate_tone,
    measure_regularity,
    scale_to_db_spl,
    simulate_chopper_trials,
)

SAMPLE_RATE_HZ = 16_000
FREE_FIELD_THRESHOLDS_DB_SPL = {
    250: 11.4,
    500: 4.4,
    1000: 2.4,
    3150: -6.0,
    6300: 6.0,
}  # ISO 226:2003


def measure_rate_level(population, hz, levels_db_spl, background=None):
    rates = physiology.measure_rate_level_function(
        population, find_channel(hz), levels_db_spl, background
    )
    return physiology.summarize_rate_level(levels_db_spl, rates)


def create_noise(level_db_spl, duration_s):
    return scale_to_db_spl(
        generate_paper_noise(round(duration_s * SAMPLE_RATE_HZ), np.random.default_rng(0)),
        level_db_spl,
    )


def measure_shifts_db(*parts):
    stream = NerveStream(SAMPLE_RATE_HZ, populations=())
    stream.process(np.concatenate(parts))
    return stream.frame_shifts_db


@pytest.mark.slow
@pytest.mark.parametrize("channel", [0, 20, 40, 55])
def test_filters_match_scipy_gammatones(channel):
    click = (np.arange(3200) == 0).astype(np.float32)
    displacement = np.empty((len(click), 64), np.float32)
    gammatone.GammatoneBank(90, {}).process(click, displacement)
    taps, _ = signal.gammatone(CENTRES_HZ[channel], "fir", numtaps=len(click), fs=SAMPLE_RATE_HZ)
    actual, expected = (
        np.abs(np.fft.rfft(response)) for response in (displacement[:, channel], taps)
    )
    np.testing.assert_allclose(actual / actual.max(), expected / expected.max(), atol=0.01)


def test_hair_cell_solves_meddis_equations():
    offset, half_saturation, firing, _ = LOW_THRESHOLD

    def compute_stimulus(time_s):
        return 20 * np.sin(2 * np.pi * 200 * time_s) * (time_s > 0)

    def compute_derivatives(time_s, state):
        pool, cleft, store = state
        excitation = max(compute_stimulus(time_s) + offset, 0)
        released = 2000 * excitation / (excitation + half_saturation) * pool
        returned = 66.31 * store
        return [
            5.05 * (1 - pool) + returned - released,
            released - 9080 * cleft,
            6580 * cleft - returned,
        ]

    time_s = np.arange(1600) / SAMPLE_RATE_HZ
    rest = integrate.solve_ivp(
        compute_derivatives, (-5, 0), [1, 0, 0], method="LSODA", rtol=1e-8, atol=1e-12
    ).y
    solution = integrate.solve_ivp(
        compute_derivatives, (0, 0.1), rest[:, -1], t_eval=time_s, max_step=1e-4
    ).y
    probability = np.empty((400, 64), np.float32)
    displacement = np.outer(compute_stimulus(time_s), np.ones(64)).astype(np.float32)
    HairCells(LOW_THRESHOLD).process(displacement, np.ones((10, 64), np.float32), probability)
    rates = probability[:, 0].reshape(10, -1).mean(axis=1) / STEP_S
    np.testing.assert_allclose(rates, firing * solution[1].reshape(10, -1).mean(axis=1), rtol=0.02)


@pytest.mark.parametrize(("hz", "audiogram_db"), FREE_FIELD_THRESHOLDS_DB_SPL.items())
@pytest.mark.slow
def test_low_threshold_fibres_start_on_the_audiogram_and_span_30_db(hz, audiogram_db):
    fibre = measure_rate_level("low", hz, audiogram_db + np.arange(-12, 70, 3))
    assert fibre.threshold_db == pytest.approx(audiogram_db, abs=3)
    # A known departure from the paper, at 150 to 400 Hz: see "Fibres" in docs/nerve.md.
    assert fibre.range_db == pytest.approx(38 if hz == 250 else 30, abs=3)
    assert 60 < fibre.spontaneous_rate < 120


@pytest.mark.parametrize(("hz", "audiogram_db"), FREE_FIELD_THRESHOLDS_DB_SPL.items())
@pytest.mark.slow
def test_high_threshold_fibres_start_15_db_higher_and_span_60_db(hz, audiogram_db):
    fibre = measure_rate_level("high", hz, audiogram_db + np.arange(-20, 141, 5))
    assert fibre.threshold_db == pytest.approx(audiogram_db + 15, abs=3)
    assert fibre.range_db >= 60
    assert 0 < fibre.spontaneous_rate < 5


@pytest.mark.slow
@pytest.mark.parametrize("population", ["low", "high"])
def test_onset_response_decays(population):
    sound = np.pad(generate_tone(2000, 60, 0.4), 8000)
    maps = NerveStream(SAMPLE_RATE_HZ, populations=[population]).process(sound)
    rates = maps[population].unadapted[:, find_channel(2000)]
    onset, early, late = rates[50:52].mean(), rates[54:58].mean(), rates[80:90].mean()
    assert onset > early > late
    assert onset > 1.5 * late


def test_spontaneous_firing_pauses_after_a_tone_and_recovers():
    maps = NerveStream(SAMPLE_RATE_HZ).process(np.pad(generate_tone(2000, 60, 0.4), SAMPLE_RATE_HZ))
    rates = maps["low"].unadapted[:, find_channel(2000)]
    assert rates[142:148].mean() < 0.5 * rates[:100].mean()
    assert rates[200:].mean() == pytest.approx(rates[:100].mean(), rel=0.1)


def draw_spikes(probability, steps):
    spikes = np.empty((steps, BUNDLE_COUNT, 64), np.float32)
    Fibres((0,)).process(np.full((steps, 64), probability, np.float32), spikes)
    return spikes


def test_no_fibre_fires_twice_in_a_millisecond():
    assert draw_spikes(1e6, 12)[:, 0, 0].tolist() == [FIBRES_PER_BUNDLE, 0, 0, 0] * 3
    per_millisecond = np.lib.stride_tricks.sliding_window_view(
        draw_spikes(0.6, 400), 4, axis=0
    ).sum(-1)
    assert per_millisecond.max() == FIBRES_PER_BUNDLE


def test_fibres_fire_independently_at_the_rate_that_dead_time_allows():
    counts, probability = draw_spikes(0.05, 8000).sum(axis=1), 0.05 / (1 + 3 * 0.05)
    assert counts.mean() == pytest.approx(FIBRE_COUNT * probability, rel=0.005)
    assert counts.var() == pytest.approx(FIBRE_COUNT * probability * (1 - probability), rel=0.02)
    assert np.abs(np.corrcoef(counts.T) - np.eye(64)).max() < 0.06


@pytest.mark.parametrize("level_db", [10, 18, 30, 50, 70])
def test_a_steady_tone_shifts_its_channel_by_the_papers_formula(level_db):
    channel = find_channel(1000)
    sound = generate_tone(CENTRES_HZ[channel], gammatone.THRESHOLDS_DB_SPL[channel] + level_db, 5)
    shift_db = measure_shifts_db(sound)[-1]
    assert shift_db[channel] == pytest.approx(0.8 * max(level_db - 20, 0), abs=0.5)
    assert shift_db[find_channel(5000)] < 1


@pytest.mark.slow
def test_rate_level_functions_move_by_0_8_db_for_each_db_of_noise():
    noise_levels, levels = [40, 55, 70, 85], np.arange(-10, 125, 3)
    fibres = [
        measure_rate_level("low", 1000, levels, create_noise(level, 5)) for level in noise_levels
    ]
    slope = np.polyfit(noise_levels, [fibre.threshold_db for fibre in fibres], 1)[0]
    assert slope == pytest.approx(0.8, abs=0.05)
    assert [fibre.range_db for fibre in fibres] == pytest.approx([30] * 4, abs=3)


@pytest.mark.slow
def test_choppers_take_high_threshold_input_that_adapts_from_30_db():
    """Up to 30 dB only their low-threshold input is shifted, and `high` itself already is."""
    channel = find_channel(2000)
    stream = NerveStream(SAMPLE_RATE_HZ, populations=["high", "sustained"])
    stream.process(generate_tone(CENTRES_HZ[channel], gammatone.THRESHOLDS_DB_SPL[channel] + 29, 5))
    stream.tracking = False
    maps = stream.process(
        generate_tone(CENTRES_HZ[channel], 65, 2)
    )  # saturates the low-threshold fibres
    high, chopper = (np.divide(*np.mean(pair, axis=1)[:, channel]) for pair in maps.values())
    assert high < 0.95
    assert chopper == pytest.approx(1, abs=0.01)


def test_the_shift_settles_within_4_s_and_decays_within_2_s():
    shift_db = measure_shifts_db(
        np.zeros(SAMPLE_RATE_HZ), create_noise(60, 8), np.zeros(2 * SAMPLE_RATE_HZ)
    )
    settled_db = shift_db[700:900].mean(axis=0)
    assert settled_db.min() > 10
    np.testing.assert_allclose(shift_db[500], settled_db, atol=1.5)
    assert shift_db[-1].max() == 0


@pytest.mark.parametrize("snr_db", [6, 0])
def test_the_background_is_tracked_during_speech(speech, snr_db):
    masker = create_noise(65 - snr_db, 12)
    mixed = masker + scale_to_db_spl(speech, 65)[: len(masker)]
    np.testing.assert_allclose(
        measure_shifts_db(mixed)[500:], measure_shifts_db(masker)[500:], atol=4
    )


@pytest.mark.parametrize("level_db_spl", [55, 65, 80])
def test_speech_alone_shifts_under_3_db(speech, level_db_spl):
    assert measure_shifts_db(scale_to_db_spl(speech, level_db_spl)).max() < 3


def test_speech_without_a_pause_shifts_under_3_db(speech):
    blocks = speech[: len(speech) // 320 * 320].reshape(-1, 320)
    continuous = blocks[blocks.std(axis=1) > speech.std() / 10].ravel()
    assert measure_shifts_db(scale_to_db_spl(continuous, 65)).max() < 3


@pytest.mark.parametrize("background_db_spl", [0, 50])
def test_a_200_ms_burst_shifts_under_3_db(background_db_spl):
    background = create_noise(background_db_spl, 9)
    burst = np.pad(create_noise(90, 0.2), (5 * SAMPLE_RATE_HZ, round(3.8 * SAMPLE_RATE_HZ)))
    assert np.abs(measure_shifts_db(background + burst) - measure_shifts_db(background)).max() < 3


@pytest.mark.slow
def test_speech_in_noise_moves_adapted_rates_twice_as_much(speech):
    adapted, unadapted = physiology.measure_rate_change(speech, np.random.default_rng(0))
    assert (adapted > 2 * unadapted).all()


def find_histogram_peaks_s(trials):
    histogram = np.convolve(trials.mean(axis=0), np.ones(3) / 3, "same")
    return signal.find_peaks(histogram, prominence=histogram.mean())[0] * STEP_S


@pytest.mark.parametrize("unit", [SUSTAINED, TRANSIENT])
def test_chopping_intervals_are_independent_of_the_tone_period(unit):
    peaks_s = find_histogram_peaks_s(simulate_chopper_trials(unit, 30, 0.05))
    assert len(peaks_s) >= 3
    first_s, second_s = np.diff(peaks_s[:3])
    assert 0.001 < first_s < 0.005  # the tone's period is 0.4 ms
    assert second_s == pytest.approx(first_s, rel=0.25)


@pytest.mark.parametrize("level_db", [25, 30, 35])
def test_sustained_choppers_stay_regular(level_db):
    trials = simulate_chopper_trials(SUSTAINED, level_db, 0.1)
    variations = [
        measure_regularity(trials, start, start + 0.005)[1] for start in np.arange(0, 0.08, 0.005)
    ]
    assert max(variations) < 0.2
    assert find_histogram_peaks_s(trials)[-1] > 0.02


@pytest.mark.parametrize("level_db", [25, 30, 35])
def test_transient_choppers_lose_their_regularity(level_db):
    trials = simulate_chopper_trials(TRANSIENT, level_db, 0.1)
    early_s, early_variation = measure_regularity(trials, 0, 0.005)
    late_s, late_variation = measure_regularity(trials, 0.02, 0.05)
    assert early_variation < 0.2
    assert late_variation > 0.35
    assert late_s > 2 * early_s
    assert find_histogram_peaks_s(trials)[-1] < 0.02


@pytest.mark.parametrize("unit", [SUSTAINED, TRANSIENT])
def test_each_kind_of_fibre_drives_choppers(unit):
    def count_spikes(low, high):
        spikes = np.empty_like(low)
        Choppers(unit).process(low, high, spikes)
        return spikes.sum()

    high_rate, low_rate = draw_spikes(0.06, 400), draw_spikes(0.02, 400)
    assert (
        count_spikes(high_rate, high_rate)
        > count_spikes(high_rate, low_rate)
        > count_spikes(low_rate, low_rate)
    )
    assert (
        count_spikes(high_rate, high_rate)
        > count_spikes(low_rate, high_rate)
        > count_spikes(low_rate, low_rate)
    )


@pytest.mark.parametrize("population", ["sustained", "transient"])
@pytest.mark.slow
def test_choppers_code_a_wider_range_than_low_threshold_fibres(population):
    assert measure_rate_level(population, 1000, np.arange(-20, 121, 10)).range_db > 40


def test_fitted_hair_cells_meet_the_fit_targets():
    low, high = (
        physiology.summarize_rate_level(
            physiology.LEVELS_DB, physiology.compute_sustained_rates(cell)
        )
        for cell in (LOW_THRESHOLD, HIGH_THRESHOLD)
    )
    assert low[1:] == pytest.approx((220, 0, 31), abs=0.5)
    assert high == pytest.approx((2, 220, 15, 67), abs=0.5)
