"""What the shipped models read, on a voice and on noises that they were not trained on."""

from pathlib import Path

import numpy as np
import pytest
import soxr
from scipy import signal, stats

import ilstream
from ilstream.reports.stretches import worst_stretches
from ilstream.research.augmentation import maskers
from ilstream.research.augmentation.activity import remove_pauses
from ilstream.research.augmentation.rooms import (
    apply_room,
    generate_diffuse_room,
)
from ilstream.research.augmentation.signals import (
    change_speed,
    db_to_gain,
    normalize_rms,
)
from ilstream.results.verdict import get_failure_reason

RATE_HZ = 16_000


@pytest.fixture(scope="module")
def fluent_speech(speech):
    return remove_pauses(speech)[: 12 * RATE_HZ]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def analyze_at_level(samples, level_dbfs=-26, **options):
    return ilstream.analyze(normalize_rms(samples) * 10 ** (level_dbfs / 20), RATE_HZ, **options)


def add_at_snr(fluent_speech, noise, snr_db):
    return fluent_speech + maskers.scale_to_snr(fluent_speech, noise, snr_db)


def select_interval(result, start_s, end_s):
    return (result.time_s > start_s) & (result.time_s < end_s)


def generate_babble(rng, fluent_speech):
    voices = [change_speed(fluent_speech, speed) for speed in np.linspace(0.6, 1.1, 11)]
    return maskers.generate_babble(rng, len(fluent_speech), voices, 10)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["default", "paper"])
@pytest.mark.parametrize(
    "generate_noise", [maskers.generate_white_noise, maskers.generate_pink_noise]
)
def test_the_score_rises_with_snr(fluent_speech, rng, model, generate_noise):
    snrs_db, noise = range(-15, 21, 5), generate_noise(rng, len(fluent_speech))
    scores = [
        analyze_at_level(add_at_snr(fluent_speech, noise, snr_db), model=model).score or 0
        for snr_db in snrs_db
    ]
    assert stats.spearmanr(snrs_db, scores).statistic >= 0.95
    assert scores[0] < 0.1
    assert scores[-1] - scores[0] >= 0.6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "version", "scores"),
    [
        ("default", "837e84fe", [0.3615, 0.7833, 0.9981]),
        (Path(__file__).parents[1] / "data/v2/default.npz", "8e9501f3", [0.3413, 0.6683, 0.9935]),
        (Path(__file__).parents[1] / "data/v1/default.npz", "3c2f73d3", [0.2709, 0.6472, 0.9831]),
        ("paper", "481343e9", [0.0194, 0.1656, 0.6302]),
    ],
)
def test_scores_move_only_with_the_models_version(speech, rng, model, version, scores):
    clean = speech[: 6 * RATE_HZ]
    noise = clean.std() * rng.standard_normal(len(clean))
    mixtures = [clean + noise * 10 ** (-snr_db / 20) for snr_db in (-5, 0, 10)]
    results = [ilstream.analyze(mixture, RATE_HZ, model=model) for mixture in mixtures]
    assert results[0].model_version == version
    assert [result.score for result in results] == pytest.approx(scores, abs=0.002)


def test_the_margin_is_the_snr_above_the_half_way_point_and_moves_on_past_il_1(fluent_speech, rng):
    noise = maskers.generate_matched_noise(rng, fluent_speech)
    results = [
        analyze_at_level(add_at_snr(fluent_speech, noise, snr_db)) for snr_db in (-3, 3, 9, 15)
    ]
    assert results[0].score == pytest.approx(0.5, abs=0.15)
    assert [result.margin_db for result in results] == pytest.approx([0, 6, 12, 18], abs=2)


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 48_000])
def test_clean_speech_reads_near_1_through_its_pauses(speech, rate_hz):
    result = ilstream.analyze(soxr.resample(speech, RATE_HZ, rate_hz), rate_hz)
    assert result.il[result.time_s > 1].min() > 0.95
    assert result.onsets_s == []


@pytest.mark.parametrize("floor_db", [-200, -35])
def test_a_pause_is_bridged_and_a_long_one_gives_no_reading(fluent_speech, rng, floor_db):
    gap = np.zeros(RATE_HZ)
    samples = np.r_[
        fluent_speech[:64_000],
        gap,
        fluent_speech[64_000:96_000],
        np.tile(gap, 8),
        fluent_speech[96_000:],
    ]
    result = analyze_at_level(
        samples + 10 ** (floor_db / 20) * maskers.generate_pink_noise(rng, len(samples))
    )
    assert result.il[select_interval(result, 1, 8)].min() > 0.95
    assert np.isnan(result.il[select_interval(result, 11, 15)]).all()
    assert result.il[select_interval(result, 16, 21)].min() > 0.95
    assert result.onsets_s == []


def test_silence_around_noisy_speech_does_not_raise_its_score(fluent_speech, rng):
    mixture = add_at_snr(fluent_speech, maskers.generate_pink_noise(rng, len(fluent_speech)), -3)
    padded = analyze_at_level(
        np.concatenate([np.pad(part, (0, 32_000)) for part in np.split(mixture, 2)])
    )
    assert padded.score == pytest.approx(analyze_at_level(mixture).score, abs=0.08)
    assert padded.recoveries_s == []
    assert np.nanmax(padded.il) < 0.95


def test_loud_sound_from_a_pause_is_masked_and_not_scored(fluent_speech, rng):
    noise = 10 * maskers.generate_pink_noise(rng, len(fluent_speech))
    result = analyze_at_level(
        np.r_[fluent_speech[:80_000], 0.01 * maskers.generate_pink_noise(rng, 64_000), noise]
    )
    assert result.il[result.time_s > 10.5].max() < 0.1
    assert result.score > 0.95
    assert result.masked_s == pytest.approx(11.5, abs=0.6)
    assert (result.onsets_s, result.cut_off_s) == ([], 0)
    assert [stretch.masked for stretch in worst_stretches(result)] == [True]
    assert "is masked" in get_failure_reason(result.summary(), 0.9)
    assert get_failure_reason(result.summary(), 0.9, allow_masked=True) is None


def test_loud_sound_that_cuts_a_talker_off_is_an_onset_and_fails_any_mark(fluent_speech, rng):
    noise = maskers.scale_to_snr(
        fluent_speech, maskers.generate_pink_noise(rng, len(fluent_speech)), -25
    )
    noise[: 7 * RATE_HZ] = noise[11 * RATE_HZ :] = 0
    result = analyze_at_level(fluent_speech + noise)
    assert result.onsets_s == pytest.approx([7], abs=0.3)
    assert result.onset_durations_s == pytest.approx([4], abs=0.6)
    assert result.onset_depths == pytest.approx([1], abs=0.05)
    assert result.cut_off_s == pytest.approx(4, abs=0.8)
    assert worst_stretches(result)[0][:2] == pytest.approx((7, 11), abs=0.6)
    assert "is masked" in get_failure_reason(result.summary(), 0.1)


def test_input_gain_does_not_move_the_score(fluent_speech, rng):
    mixture = add_at_snr(fluent_speech, maskers.generate_pink_noise(rng, len(fluent_speech)), 0)
    assert np.ptp([analyze_at_level(mixture, dbfs).score for dbfs in (-60, -40, -20)]) < 0.002


@pytest.mark.slow
@pytest.mark.parametrize(
    "generate_noise", [maskers.generate_white_noise, maskers.generate_pink_noise]
)
@pytest.mark.parametrize("snr_db", [-6, -3, 0])
def test_where_the_blocks_fall_hardly_moves_the_score(fluent_speech, rng, generate_noise, snr_db):
    mixture = add_at_snr(fluent_speech, generate_noise(rng, len(fluent_speech)), snr_db)[
        : 7 * RATE_HZ
    ]
    trimmed = [analyze_at_level(mixture[cut:]).score for cut in range(100, 1600, 100)]
    np.testing.assert_allclose(trimmed, analyze_at_level(mixture).score, atol=0.05)


@pytest.mark.parametrize("snr_db", [-20, -5, 0])
def test_noise_is_placed_in_time_as_it_comes_and_goes(fluent_speech, rng, snr_db):
    noise = maskers.scale_to_snr(
        fluent_speech, maskers.generate_pink_noise(rng, len(fluent_speech)), snr_db
    )
    noise[: 3 * RATE_HZ] = noise[9 * RATE_HZ :] = 0
    result = analyze_at_level(fluent_speech + noise)
    assert result.onsets_s == pytest.approx([3], abs=0.3)
    assert result.recoveries_s == pytest.approx([9], abs=0.5)
    assert np.isfinite(result.il[result.time_s > 1]).all()
    assert snr_db > -20 or result.il[select_interval(result, 4, 9)].max() < 0.1


def test_sounds_without_a_talker_get_no_credit(fluent_speech, rng):
    time_s = np.arange(len(fluent_speech)) / RATE_HZ
    siren = signal.sawtooth(2 * np.pi * 700 * time_s + 90 * np.sin(2 * np.pi * time_s))
    ticks = (np.arange(len(fluent_speech)) % 8000 < 60) * maskers.generate_white_noise(
        rng, len(fluent_speech)
    )
    for samples in (
        generate_babble(rng, fluent_speech),
        siren,
        ticks,
        np.sin(2 * np.pi * 50 * time_s),
    ):
        result = analyze_at_level(samples)
        assert result.masked_s > 10 if result.score is None else result.score < 0.2


def test_the_papers_model_mistakes_babble_for_speech(fluent_speech, rng):
    assert analyze_at_level(generate_babble(rng, fluent_speech), model="paper").score > 0.5


def test_gaps_in_noise_help_and_reverberation_harms(fluent_speech, rng):
    steady = maskers.generate_matched_noise(rng, fluent_speech)
    gated = maskers.modulate_periodically(rng, steady, 8, is_square=True)
    assert (
        analyze_at_level(add_at_snr(fluent_speech, gated, -8)).score
        > analyze_at_level(add_at_snr(fluent_speech, steady, -8)).score + 0.2
    )
    rooms = [generate_diffuse_room(rng, rt60_s, -15) for rt60_s in (0.3, 1, 3)]
    margins_db = [analyze_at_level(apply_room(fluent_speech, room)).margin_db for room in rooms]
    assert (np.diff(margins_db) < -2).all()


@pytest.mark.parametrize("snrs_db", [(8, -2), (-2, 8)])
def test_a_talker_who_moves_in_the_same_noise_is_followed(fluent_speech, rng, snrs_db):
    noise = normalize_rms(maskers.generate_pink_noise(rng, len(fluent_speech)))
    before, after = (
        noise + normalize_rms(fluent_speech) * db_to_gain(snr_db) for snr_db in snrs_db
    )
    moved, steady = analyze_at_level(np.r_[before, after]), analyze_at_level(np.r_[after, after])
    lag_db = (moved.block_margin_db - steady.block_margin_db)[select_interval(moved, 15, 17)]
    assert abs(lag_db.mean()) < 2


@pytest.mark.slow
def test_readings_do_not_drift_in_a_long_run(fluent_speech, rng):
    loop = 0.03 * add_at_snr(fluent_speech, maskers.generate_pink_noise(rng, len(fluent_speech)), 0)
    meter = ilstream.Meter(RATE_HZ)
    repetitions = np.array(
        [[reading.il for reading in meter.process(loop)][-100:] for _ in range(60)]
    )
    assert abs(repetitions[-1] - repetitions[1]).max() < 0.05
    assert abs(repetitions[-1].mean() - repetitions[0].mean()) < 0.05
