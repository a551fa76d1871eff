"""Training scenes and their labels, on a toy corpus."""

import numpy as np
import pytest

from ilstream.models.catalogue import load_model
from ilstream.research.augmentation import faults, maskers
from ilstream.research.augmentation.codecs import CODECS, apply_codec
from ilstream.research.augmentation.signals import (
    compute_spectral_envelopes,
    compute_stft,
    invert_stft,
    normalize_rms,
)
from ilstream.research.augmentation.suppressors import load_suppressors
from ilstream.research.augmentation.voices import augment_voice
from ilstream.research.training import examples
from ilstream.research.training.estoi import EstoiReference
from ilstream.research.training.formant_similarity import label_fault
from ilstream.research.training.labels import label_scene
from ilstream.research.training.scale import analyze_at_level
from ilstream.research.training.scene_generation import SceneGenerator
from ilstream.research.training.teacher import HALF_WORDS_SNR_DB, Teacher
from ilstream.research.training.themes import THEMES
from tests.research.toy_corpus import write_toy_corpus

SUPPRESSORS = load_suppressors(None, ["spectral"])


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, speech):
    return write_toy_corpus(tmp_path_factory.mktemp("corpus"), speech)


@pytest.fixture(scope="module")
def generator(corpus):
    return SceneGenerator(np.random.default_rng(0), corpus, SUPPRESSORS)


@pytest.fixture(scope="module")
def clean(speech):
    return normalize_rms(speech[:80_000])


@pytest.mark.slow
@pytest.mark.parametrize("theme", THEMES)
def test_removing_a_cause_never_lowers_a_scenes_margin(generator, theme):
    (scene,) = generator.draw(np.random.default_rng(1), theme)
    labels = label_scene(scene, Teacher())
    assert np.isfinite(scene.mixture).all()
    assert not (labels["margin_without_db"] < labels["margin_db"]).any()
    assert (labels["talker"] == 1).any() == THEMES[theme].has_talker


@pytest.mark.slow
def test_only_a_second_talker_is_labelled_as_overlapping(generator):
    def count_overlapping(theme):
        scenes = [generator.draw(np.random.default_rng(seed), theme)[0] for seed in range(4)]
        return sum((label_scene(scene, Teacher())["overlapping"] == 1).any() for scene in scenes)

    assert count_overlapping("overlap") >= 2
    assert count_overlapping("echo") == 0


@pytest.mark.slow
def test_examples_depend_only_on_the_seed_and_are_cached(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "SHARD_SCENE_COUNT", 3)
    generator = examples.ExampleGenerator(corpus, SUPPRESSORS, Teacher(), seed=3)
    shards = list(examples.generate_shards(generator, 5, tmp_path, job_count=1))
    assert [len(shard.features) for shard in shards] == [3, 2]
    cached = list(examples.generate_shards(generator._replace(corpus=None), 5, tmp_path, 1))
    for other in cached[1], generator.generate_shard(1, 2):
        for actual, expected in zip(other, shards[1], strict=True):
            np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("snr_db", [-8, 0, 8])
def test_estoi_equals_pystois_and_matched_noise_is_labelled_with_its_snr(clean, snr_db):
    from pystoi import stoi

    noise = maskers.generate_matched_noise(np.random.default_rng(1), clean)
    noisy, reference = clean + maskers.scale_to_snr(clean, noise, snr_db), EstoiReference(clean)
    expected = stoi(clean, noisy, 16_000, extended=True)
    assert reference.compute_similarity(noisy) == pytest.approx(expected, abs=0.03)
    assert reference.compute_equivalent_snr_db(noisy) == pytest.approx(snr_db, abs=2)


@pytest.mark.parametrize("snr_db", [-6, 0, 6])
def test_a_faults_label_is_the_snr_where_the_fault_is_matched_noise(clean, snr_db):
    noise = maskers.generate_matched_noise(np.random.default_rng(1), clean)
    noisy = clean + maskers.scale_to_snr(clean, noise, snr_db)
    assert label_fault(clean, noisy) == pytest.approx(snr_db, abs=2)


def test_flattened_formants_pass_estoi_but_not_a_faults_label(clean):
    spectra = compute_stft(clean, 512)
    envelopes = np.exp(compute_spectral_envelopes(spectra, 30))
    gains = envelopes.mean(axis=0) * envelopes.mean(axis=1, keepdims=True) / envelopes
    flattened = invert_stft(spectra * gains, len(clean))
    assert EstoiReference(clean).compute_equivalent_snr_db(flattened) > 0
    assert label_fault(clean, flattened) < HALF_WORDS_SNR_DB


@pytest.mark.parametrize("operation", [*faults.BUFFER_OPERATIONS, *faults.SIGNAL_OPERATIONS])
def test_a_fault_chain_keeps_the_length_and_repeats_its_settings(clean, operation):
    chain = faults.FaultChain((operation,), seed=2)
    output = chain.apply(clean)
    assert (output.shape, output.dtype) == (clean.shape, np.float32)
    assert output.std() == pytest.approx(1, abs=0.3)
    np.testing.assert_allclose(chain.apply(2 * clean), output, atol=0.1)


@pytest.mark.parametrize("codec", [c for c in CODECS if c.bits_per_s >= 24_000 <= 2 * c.rate_hz])
def test_a_good_codec_is_time_aligned_and_costs_nothing(clean, codec):
    assert EstoiReference(clean).compute_equivalent_snr_db(apply_codec(clean, codec)) > 20


@pytest.mark.parametrize("seed", range(8))
def test_an_augmented_voice_is_still_clear(clean, seed):
    voice = augment_voice(np.random.default_rng(seed), clean)
    assert voice.dtype == np.float32
    assert analyze_at_level(voice, load_model("default")).score > 0.95
