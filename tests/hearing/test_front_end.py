"""Frequency and modulation responses of the cochlea and the cortex."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

from ilstream.audio.dsp.resample import Resampler
from ilstream.hearing import cochlea, cortex
from ilstream.hearing.cochlea import CENTRES_HZ, Cochlea
from ilstream.hearing.front_end import FrontEnd
from ilstream.models.pooling import STEP_INDEX, Pooler
from tests.support import reference_front_end


def create_tone(frequency_hz, duration_s=0.25, rate_hz=16_000):
    return np.sin(
        2 * np.pi * frequency_hz * np.arange(int(duration_s * rate_hz)) / rate_hz, dtype="f4"
    )


def measure_excitation(frequency_hz):
    return Cochlea().process(create_tone(frequency_hz))[25:].mean(axis=0)


def test_a_tone_peaks_in_its_own_channel():
    peaks = [measure_excitation(centre_hz).argmax() for centre_hz in CENTRES_HZ[:127]]
    assert peaks == list(range(127))


@pytest.mark.parametrize(("centre_hz", "rate_hz"), [(200, 2000), (1000, 4000), (4000, 16_000)])
def test_filters_have_a_q10_near_3_and_a_steep_upper_skirt(centre_hz, rate_hz):
    octaves = np.linspace(-1, 0.5, 601)
    sos = cochlea.design_filters(np.array([centre_hz]), rate_hz)[0]
    gain_db = 20 * np.log10(abs(signal.sosfreqz(sos, centre_hz * 2**octaves, fs=rate_hz)[1]))
    passband = 2 ** octaves[gain_db > -10]
    assert gain_db.max() == pytest.approx(0, abs=0.1)
    assert abs(octaves[gain_db.argmax()]) < 1 / 24
    assert 1 / np.ptp(passband) == pytest.approx(2.9, abs=0.35)
    assert -25 < gain_db[0] < -14  # an octave below
    assert gain_db[octaves > 0.25].max() < -28


def test_channel_groups_have_no_level_steps_or_aliases():
    noise = np.random.default_rng(0).standard_normal(160_000, "f4")
    level_db = 20 * np.log10(Cochlea().process(noise).mean(axis=0))
    assert abs(np.diff(level_db[:124])).max() < 1
    for frequency_hz in (1500, 3000, 6000):  # each would fold onto a channel of a slower group
        response = measure_excitation(frequency_hz)
        assert response[0.7 * frequency_hz > CENTRES_HZ].max() < 0.02 * response.max()


@pytest.mark.slow
def test_the_spectrogram_of_speech_correlates_with_naplib(speech):
    """The reference is naplib's auditory_spectrogram(speech[:32000], 16000, frame_len=5, tc=8)."""
    expected = np.load(Path(__file__).parents[1] / "data" / "naplib_spectrogram.npy")
    assert np.corrcoef(Cochlea().process(speech[:32_000]).ravel(), expected.ravel())[0, 1] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scale", "rate_hz"), [(0.25, 2), (0.5, -4), (1, 8), (1, -8), (2, -16), (2, 32), (4, 4)]
)
def test_a_moving_ripple_peaks_at_its_scale_rate_and_direction(scale, rate_hz):
    """A positive rate moves down in frequency."""
    rng = np.random.default_rng(0)
    time_s = np.arange(32_000) / 16_000
    samples = np.zeros(len(time_s))
    for octave in np.arange(0, 5.4, 1 / 40):
        depth = 1 + 0.9 * np.sin(2 * np.pi * (rate_hz * time_s + scale * octave))
        samples += depth * np.sin(2 * np.pi * (180 * 2**octave * time_s + rng.random()))
    strength = FrontEnd().process(samples.astype("f4")).tensor[10:, ..., 32:96].mean(axis=(0, 3))
    best_scale, best_rate = np.unravel_index(strength.argmax(), strength.shape)
    assert (cortex.SCALES_PER_OCTAVE[best_scale], cortex.RATES_HZ[best_rate]) == (scale, rate_hz)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["speech", "sudden speech", "noise", "tone"])
def test_blocks_are_within_2_percent_of_the_scipy_reference(kind, speech):
    noise = np.random.default_rng(0).standard_normal(32_000, "f4")
    samples = {
        "speech": speech[:32_000],
        "sudden speech": np.pad(speech[20_000:36_000], (1500, 4000)),
        "noise": noise,
        "tone": create_tone(770, 0.5),
    }[kind]
    actual = FrontEnd().process(samples).tensor
    expected = reference_front_end.compute_tensors(samples)
    assert actual.shape == expected.shape
    assert actual[0].size > 7000
    error = ((actual - expected) ** 2).sum(axis=(1, 2, 3)) / (expected**2).sum(axis=(1, 2, 3))
    assert np.sqrt(error.max()) < 0.02


def test_channels_match_the_scipy_reference_for_any_chunking():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(16_000, "f4")
    stream, split_indices = Cochlea(), 80 * np.cumsum([1, 0, 2, 3, 19, 20, 21, 47])
    frames = np.concatenate([stream.process(chunk) for chunk in np.split(noise, split_indices)])
    np.testing.assert_array_equal(frames, Cochlea().process(noise))
    np.testing.assert_allclose(
        frames[5:], reference_front_end.compute_spectrogram(noise)[5:], rtol=1e-3
    )


def test_pooled_features_equal_numpy_means(speech):
    blocks = FrontEnd().process(speech[:16_000])
    count, reference = len(blocks.reference), blocks.reference[:, None]
    scales = np.split(blocks.columns, np.cumsum(cortex.POSITIONS_PER_SCALE)[:-1], axis=2)
    bands = np.dstack([scale.reshape(count, 10, 8, -1).mean(axis=3) for scale in scales])
    levels = [
        blocks.spectrogram.reshape(count, 4, 5, 128).mean(axis=2).reshape(count, -1) / reference,
        blocks.spectrogram.reshape(count, 160, 16).mean(axis=2) / reference,
        bands.reshape(count, -1) / np.sqrt(reference),
    ]
    features = Pooler()(blocks)[:, :STEP_INDEX]
    np.testing.assert_allclose(features, np.log(np.hstack(levels) + 1e-3), atol=1e-5)


@pytest.mark.parametrize(("frequency_hz", "band"), [(33, 1), (55, 2), (77, 3), (134, 5), (170, 6)])
def test_a_low_tone_peaks_in_its_bass_band_at_a_constant_level(frequency_hz, band):
    def measure_bass(hz):
        hum = np.sin(2 * np.pi * hz * np.arange(16_000) / 16_000)
        return FrontEnd().process(hum.astype("f4")).bass[-1]

    assert measure_bass(frequency_hz).argmax() == band
    assert np.linalg.norm(measure_bass(frequency_hz)) == pytest.approx(
        np.linalg.norm(measure_bass(100)), rel=0.1
    )
    assert measure_bass(10 * frequency_hz).max() < measure_bass(frequency_hz).max() / 100


@pytest.mark.slow
def test_a_cpu_with_narrow_vectors_gives_the_same_blocks(tmp_path):
    noise = np.random.default_rng(0).standard_normal(8000, "f4")
    np.save(tmp_path / "samples.npy", noise)
    script = (
        "import sys, numpy; from ilstream.hearing.front_end import FrontEnd;"
        "numpy.save(sys.argv[2], FrontEnd().process(numpy.load(sys.argv[1])).columns)"
    )
    command = [sys.executable, "-c", script, tmp_path / "samples.npy", tmp_path / "columns.npy"]
    subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)
    expected = np.load(tmp_path / "columns.npy")
    np.testing.assert_allclose(expected, FrontEnd().process(noise).columns, rtol=1e-3)


@pytest.mark.parametrize("gain", [100, 1e12])  # 1e12 approaches the largest valid sample
def test_gain_only_scales_the_blocks(speech, gain):
    samples = 0.01 * speech[:32_000]
    quiet, loud = FrontEnd().process(samples), FrontEnd().process(gain * samples)
    np.testing.assert_allclose(gain * quiet.reference, loud.reference, rtol=1e-4)
    tolerance = 1e-3 * loud.columns.max()
    np.testing.assert_allclose(np.sqrt(gain) * quiet.columns, loud.columns, atol=tolerance)


def test_silence_after_sound_leaves_no_denormal_numbers(speech):
    blocks = FrontEnd().process(np.pad(speech[:16_000], (0, 320_000)))
    for values in (blocks.columns, blocks.spectrogram):
        assert not ((values != 0) & (abs(values) < np.finfo("f4").tiny)).any()
        assert values[-1].max() < 1e-6


@pytest.mark.parametrize("rate_hz", [8000, 11_025, 22_050, 44_100, 48_000, 192_000])
def test_resampling_preserves_a_tone_and_rejects_aliases(rate_hz):
    out = Resampler(rate_hz, 16_000).process(create_tone(1000, 1, rate_hz))
    spectrum = abs(np.fft.rfft(out[8000:])) / 4000
    assert len(out) == 16_000
    assert spectrum[500] == pytest.approx(1, abs=0.01)
    assert np.delete(spectrum, 500).max() < 1e-3
    if rate_hz > 20_000:
        assert Resampler(rate_hz, 16_000).process(create_tone(9500, 1, rate_hz))[99:].std() < 2e-3
