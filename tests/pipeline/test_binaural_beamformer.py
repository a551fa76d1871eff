"""The beamformer alone, with no model: its SNR gain, transparency, causality and chunking."""

import numpy as np
import pytest
from scipy import signal

from ilstream.pipeline.binaural.beamformer import DELAY_SAMPLES, BinauralBeamformer
from ilstream.pipeline.binaural.weights import compute_weights, estimate_steering

RNG_SEED = 0


def combine_ears(ears):
    return BinauralBeamformer().process(np.asarray(ears, np.float32))


def create_noise(*shape):
    return np.random.default_rng(RNG_SEED).normal(0, 0.05, shape).astype(np.float32)


def draw_complex(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def to_covariance(matrix):
    return matrix[0, 0].real, matrix[1, 1].real, matrix[0, 1]


def measure_snr_db(mixture, speech, band_hz):
    """From the coherence of `mixture` with `speech`, after the first 3 s."""
    frequencies_hz, coherence = signal.coherence(mixture[48_000:], speech[48_000:], 16_000)
    coherence = coherence[(frequencies_hz >= band_hz[0]) & (frequencies_hz <= band_hz[1])]
    return np.mean(10 * np.log10(coherence / (1 - coherence)))


def test_weights_pass_the_talker_and_gain_the_masking_level_difference():
    rng = np.random.default_rng(RNG_SEED)
    for _ in range(200):
        sources, steering = draw_complex(rng, 2, 2), draw_complex(rng, 2)
        noise, k = sources @ sources.conj().T, rng.uniform(1.06, 5)
        weights = np.array(compute_weights(to_covariance(noise), tuple(steering), k, 1.0))
        powers = noise.diagonal().real
        coherence = abs(noise[0, 1]) / np.sqrt(powers.prod())
        phase = np.angle(steering[0] / steering[1] / noise[0, 1])
        unmasking = max((k - np.cos(phase)) / (k - coherence), 1)
        max_snr = (steering.conj() @ np.linalg.solve(noise, steering)).real
        expected_snr = min(unmasking * (abs(steering) ** 2 / powers).max(), max_snr)
        assert weights.conj() @ steering == pytest.approx(1)
        assert 1 / (weights.conj() @ noise @ weights).real == pytest.approx(expected_snr)


def test_steering_recovers_the_direction_of_a_source_added_to_the_noise():
    rng = np.random.default_rng(RNG_SEED)
    for _ in range(200):
        sources, expected = draw_complex(rng, 2, 2), draw_complex(rng, 2)
        noise = sources @ sources.conj().T
        active = to_covariance(noise + np.outer(expected, expected.conj()))
        actual = estimate_steering(to_covariance(noise), active, 0.0)
        assert actual[0] / actual[1] == pytest.approx(expected[0] / expected[1])


def test_identical_ears_pass_unchanged_with_a_fixed_delay(speech):
    samples = speech[:32_000] + create_noise(32_000)
    output = combine_ears([samples, samples])
    np.testing.assert_allclose(output[DELAY_SAMPLES:], samples[:-DELAY_SAMPLES], atol=1e-5)


@pytest.mark.slow
def test_antiphasic_speech_gains_at_low_frequencies_only(speech):
    talker, noise = speech[:160_000], 0.4 * create_noise(160_000)
    output = combine_ears([noise + talker, noise - talker])[DELAY_SAMPLES:]
    low_db, high_db = (
        measure_snr_db(output, talker[: len(output)], band_hz)
        - measure_snr_db(noise + talker, talker, band_hz)
        for band_hz in ((700, 1200), (4000, 6000))
    )
    assert 5 < low_db < 12
    assert abs(high_db) < 3


def test_output_is_independent_of_chunking_and_so_causal(speech):
    ears = speech[:32_000] + create_noise(2, 32_000)
    split_indices = np.sort([0, 1, 2, *np.random.default_rng(RNG_SEED).integers(0, 32_000, 150)])
    beamformer = BinauralBeamformer()
    chunks = [beamformer.process(chunk) for chunk in np.split(ears, split_indices, axis=1)]
    np.testing.assert_allclose(np.concatenate(chunks), combine_ears(ears), atol=1e-6)


@pytest.mark.parametrize("gain", [2.0**-16, 2.0**30])
def test_gain_only_scales_the_output(speech, gain):
    ears = speech[:32_000] + create_noise(2, 32_000)
    np.testing.assert_allclose(combine_ears(gain * ears) / gain, combine_ears(ears), atol=1e-5)


@pytest.mark.parametrize("scales", [(0, 0), (1, 0), (0, 1), (1, -1), (1, 1e-9)])
def test_degenerate_ears_give_bounded_output(speech, scales):
    samples = np.r_[np.zeros(4000), speech[:16_000], np.zeros(8000), np.ones(4000)]
    assert abs(combine_ears(np.outer(scales, samples))).max() < 3
