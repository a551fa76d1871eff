"""The spectrum, level and timing of added noise."""

import numpy as np
import pytest
from scipy.signal import welch

from ilstream.audio.sources.added_noise import (
    KINDS,
    NoiseAdder,
    NoisePlan,
    SpeechLevel,
    get_noise_loop,
)
from ilstream.errors import InputError


def convert_to_db(power):
    return 10 * np.log10(power)


def get_added_noise(speech, plan, chunk=1600):
    adder = NoiseAdder(16_000, plan)
    adder.level.add_frames(speech)
    parts = [adder.process(speech[n : n + chunk], n) for n in range(0, len(speech), chunk)]
    return np.concatenate(parts) - speech


@pytest.mark.slow
@pytest.mark.parametrize("rate", [16_000, 48_000])
@pytest.mark.parametrize(("kind", "db_per_octave"), list(zip(KINDS, (0, -3, -9), strict=True)))
def test_each_noise_has_its_slope(kind, db_per_octave, rate):
    hz, density = welch(get_noise_loop(kind, rate), rate, nperseg=rate // 50)
    low, high = np.interp([1500, 6000], hz, convert_to_db(density))
    assert (high - low) / 2 == pytest.approx(db_per_octave, abs=0.5)
    assert density[hz > 8200].sum() < 1e-4 * density.sum()


@pytest.mark.parametrize("snr_db", [-10, 0, 15])
@pytest.mark.parametrize("gain", [0.03, 1])
def test_the_snr_is_against_the_speech_whatever_its_gain(speech, snr_db, gain):
    noise = get_added_noise(gain * speech, NoisePlan("pink", snr_db, (0.0,)))
    long_term_db = convert_to_db(np.var(gain * speech) / noise.var())
    assert snr_db - 1.2 < long_term_db < snr_db  # pauses lower the long-term level a little


def test_silence_does_not_lower_the_speech_level(speech):
    alone, with_silence = SpeechLevel(16_000), SpeechLevel(16_000)
    alone.add_frames(speech)
    with_silence.add_frames(np.concatenate((speech, 1e-3 * speech)))
    assert convert_to_db(with_silence.power / alone.power) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("chunk", [333, 16_000])
def test_noise_starts_and_stops_on_the_sample(speech, chunk):
    sounding = np.flatnonzero(get_added_noise(speech, NoisePlan(switches_s=(1.25, 2.5)), chunk))
    assert (sounding[0], sounding[-1]) == (20_000, 39_999)


def test_the_noise_does_not_depend_on_the_chunk_size(speech):
    def add_in_chunks(size):
        adder = NoiseAdder(16_000, NoisePlan(switches_s=(0.5,)))
        return np.concatenate(
            [adder.process(speech[n : n + size], n) for n in range(0, 64_000, size)]
        )

    np.testing.assert_allclose(add_in_chunks(400), add_in_chunks(64_000), atol=1e-6)


def test_a_noise_file_is_resampled_and_looped(speech, wav):
    hum = wav(0.3 + np.sin(2 * np.pi * 440 * np.arange(44_100) / 44_100), rate=44_100)
    noise = get_added_noise(speech, NoisePlan(str(hum), 0, (0.0,)))[-16_000:]
    assert np.abs(np.fft.rfft(noise)).argmax() == 440
    assert convert_to_db(noise.var() / speech.var()) == pytest.approx(0, abs=1.2)


def test_a_silent_noise_file_is_refused(wav):
    with pytest.raises(InputError, match="silent"):
        get_noise_loop(str(wav(np.zeros(1000))), 16_000)


def test_a_switch_overrides_what_was_planned_after_it():
    plan = NoisePlan(switches_s=(9.0, 21.0))
    assert plan.switch_at(3, on=True).get_spans_s() == [(3, np.inf)]
    assert plan.switch_at(12, on=False).get_spans_s() == [(9, 12)]
    assert plan.switch_at(25, on=True).get_spans_s() == [(9, 21), (25, np.inf)]
