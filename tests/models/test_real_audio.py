"""What the default model reads for faults other than added noise, on a held-out voice."""

import numpy as np
import pytest
from scipy.special import logit

from ilstream import Flag
from ilstream.acoustics import sti
from ilstream.research.augmentation import maskers
from ilstream.research.augmentation.activity import remove_pauses
from ilstream.research.augmentation.codecs import CODECS, apply_codec
from ilstream.research.augmentation.distortions import apply_vocoder, invert_spectrum
from ilstream.research.augmentation.filters import design_band_pass
from ilstream.research.augmentation.rooms import (
    apply_room,
    generate_diffuse_room,
)
from ilstream.research.augmentation.signals import (
    apply_filter,
    normalize_rms,
)
from ilstream.research.augmentation.suppressors import load_suppressors
from ilstream.research.augmentation.synthetic_sounds import generate_music
from ilstream.research.augmentation.voices import synthesize_whisper
from ilstream.research.training import room_acoustics
from tests.models.test_scores import RATE_HZ, add_at_snr, analyze_at_level, generate_babble


@pytest.fixture(scope="module")
def fluent_speech(speech):
    return remove_pauses(speech)[: 20 * RATE_HZ]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_flagged_share(result, flag):
    return np.mean(result.flags[result.is_speech] & flag > 0)


def test_a_suppressor_hides_the_noise_but_not_the_loss(fluent_speech, rng):
    mixture = normalize_rms(
        add_at_snr(fluent_speech, maskers.generate_pink_noise(rng, len(fluent_speech)), -3)
    )
    unprocessed, results = (
        analyze_at_level(mixture),
        [
            analyze_at_level(load_suppressors(None, ["spectral"])["spectral"](rng, mixture))
            for _ in "abcd"
        ],
    )
    assert np.mean([result.score for result in results]) == pytest.approx(
        unprocessed.score, abs=0.1
    )
    assert all(get_flagged_share(result, Flag.SUPPRESSED) > 0.5 for result in results)
    assert all((result.cause, result.sti) == ("distortion", None) for result in results)
    assert get_flagged_share(unprocessed, Flag.SUPPRESSED) == 0


@pytest.mark.parametrize(("gap_s", "period_s"), [(0.5, 1.0), (0.7, 1.0)])
def test_long_dropouts_take_their_share_of_the_words(fluent_speech, gap_s, period_s):
    result = analyze_at_level(
        fluent_speech * (np.arange(len(fluent_speech)) / RATE_HZ % period_s >= gap_s)
    )
    assert result.score == pytest.approx(1 - gap_s / period_s, abs=0.15)
    assert result.cause == "dropouts"
    assert get_flagged_share(result, Flag.DROPOUTS) > 0.5


def test_a_few_lost_packets_cost_nothing(fluent_speech, rng):
    assert (
        analyze_at_level(
            fluent_speech * np.repeat(rng.random(len(fluent_speech) // 320) > 0.05, 320)
        ).score
        > 0.95
    )


@pytest.mark.parametrize("rt60_s", [1, 3])
def test_a_room_reads_like_the_noise_with_the_same_sti(fluent_speech, rng, rt60_s):
    room = generate_diffuse_room(rng, rt60_s, -40)
    snr_db = 30 * sti.compute_sti(room_acoustics.compute_modulation_transfer(room)) - 15
    results = (
        analyze_at_level(apply_room(fluent_speech, room)),
        analyze_at_level(
            add_at_snr(fluent_speech, maskers.generate_matched_noise(rng, fluent_speech), snr_db)
        ),
    )
    assert np.ptp([logit(result.score) for result in results]) < 1.5 * results[0].slope_per_db
    assert results[0].onsets_s == []


@pytest.mark.parametrize(("high_hz", "max_score"), [(300, 0.15), (500, 0.4), (1000, 0.9)])
def test_a_low_pass_costs_words_and_is_flagged(fluent_speech, high_hz, max_score):
    result = analyze_at_level(apply_filter(fluent_speech, *design_band_pass(10, high_hz, 30)))
    assert result.score < max_score
    assert get_flagged_share(result, Flag.NARROW_BAND) > 0.8


def test_gibberish_is_not_good_speech(fluent_speech):
    for samples in (fluent_speech[::-1], invert_spectrum(fluent_speech, 8000)):
        assert analyze_at_level(samples).score < 0.3


def test_a_vocoder_costs_more_with_fewer_bands(fluent_speech):
    vocoded = [
        apply_vocoder(np.random.default_rng(0), fluent_speech, bands) for bands in (12, 4, 2)
    ]
    scores = [analyze_at_level(samples).score for samples in vocoded]
    assert scores[0] > 0.8
    assert (np.diff(scores) < -0.1).all()


def test_a_whisper_and_a_telephones_codec_are_good(fluent_speech, rng):
    short = fluent_speech[: 6 * RATE_HZ]
    assert analyze_at_level(synthesize_whisper(rng, short)).score > 0.9
    assert analyze_at_level(apply_codec(short, CODECS[-1])).score > 0.95


def test_clipping_is_flagged_after_it_has_been_turned_down(fluent_speech):
    assert (
        get_flagged_share(analyze_at_level(fluent_speech.clip(-0.5, 0.5), -35), Flag.CLIPPING) > 0.5
    )


def test_faint_sound_is_never_speech(fluent_speech):
    assert analyze_at_level(fluent_speech, -111).reason == "no speech was heard"


def test_a_drowned_talker_is_heard_as_far_down_as_listeners_hear_one(fluent_speech, rng):
    assert (
        analyze_at_level(
            add_at_snr(fluent_speech, maskers.generate_matched_noise(rng, fluent_speech), -6)
        ).is_speech.mean()
        > 0.9
    )


def test_other_sound_between_passages_is_not_in_the_score(fluent_speech, rng):
    for samples in (generate_music(rng, len(fluent_speech)), generate_babble(rng, fluent_speech)):
        result = analyze_at_level(np.insert(fluent_speech, len(fluent_speech) // 2, samples))
        assert result.score > 0.95
        assert result.masked_s == pytest.approx(20, abs=2)
