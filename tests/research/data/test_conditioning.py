"""The screen keeps clean voices only, and trimming keeps what matters."""

import numpy as np
import pytest
from scipy import signal

from ilstream.research.data.conditioning import convert_to_mono, screen_voice, trim_response
from tests.research.data.repositories import create_noise


def add_noise(samples, snr_db):
    return samples + create_noise(len(samples) / 16_000, level=0.05 * 10 ** (-snr_db / 20))


def test_the_dynamic_range_follows_the_noise(speech):
    ranges_db = [screen_voice(add_noise(speech[:96_000], snr), 0)[1] for snr in (10, 20)]
    assert ranges_db[1] - ranges_db[0] == pytest.approx(10, abs=1.5)


@pytest.mark.parametrize(
    "damage",
    [
        lambda samples: add_noise(samples, 15),
        lambda samples: np.pad(add_noise(samples, 15), 32_000),
        lambda samples: samples.clip(-0.1, 0.1),
        lambda samples: signal.sosfilt(signal.butter(8, 900, fs=16_000, output="sos"), samples),
        lambda samples: samples[:1000],
        np.zeros_like,
    ],
    ids=["noisy", "noisy and padded", "clipped", "muffled", "short", "silent"],
)
def test_a_damaged_voice_is_rejected(speech, damage):
    assert screen_voice(speech[:96_000], 30) is not None
    assert screen_voice(damage(speech[:96_000]), 30) is None


def test_pauses_at_the_ends_are_trimmed_despite_a_click(speech):
    padded = add_noise(np.pad(speech[16_000:48_000], 32_000), 50)
    padded[3000:3020] = 0.3
    assert 2 <= len(screen_voice(padded, 30)[0]) / 16_000 <= 2.55


def test_a_response_ends_at_its_noise_floor():
    decay = create_noise(3, seed=1) * 10 ** (-3 * np.arange(48_000) / 16_000)  # 60 dB a second
    response = trim_response(decay + create_noise(3, level=0.05 / 100))
    assert len(response) / 16_000 == pytest.approx(40 / 60, abs=0.1)


def test_opposite_channels_do_not_cancel():
    tone = np.sin(2 * np.pi * 1000 * np.arange(48_000) / 48_000)
    mono = convert_to_mono(np.c_[tone, -tone], 48_000)
    assert (len(mono), mono.std()) == (16_000, pytest.approx(tone.std(), rel=0.01))
