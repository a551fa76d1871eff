"""The true STI, against the standard's check values, a closed form, and pyrato."""

import numpy as np
import pyfar
import pyrato
import pytest

from ilstream.acoustics import sti
from ilstream.research.augmentation.rooms import (
    generate_box_room,
    generate_diffuse_room,
)
from ilstream.research.training import room_acoustics


@pytest.mark.parametrize(
    ("depth", "expected"), [(0, 0), (0.1, 0.18), (0.3, 0.38), (0.5, 0.5), (0.9, 0.82), (1, 1)]
)
def test_uniform_modulation(depth, expected):
    assert sti.compute_sti(np.full((7, 14), depth)) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("octave", "expected"), [*enumerate([0.127, 0.279, 0.398, 0.531, 0.486, 0.302])]
)
def test_the_weights_of_neighbouring_octaves(octave, expected):
    transfer = np.zeros((7, 14))
    transfer[octave : octave + 2] = 1
    assert sti.compute_sti(transfer) == pytest.approx(expected, abs=0.001)


def test_noise_alone_maps_30_db_to_the_whole_scale():
    dry = room_acoustics.compute_modulation_transfer(None)
    assert [sti.compute_sti(dry, snr_db) for snr_db in (-15, 0, 6, 15)] == pytest.approx(
        [0, 0.5, 0.7, 1]
    )


@pytest.mark.parametrize(("rt60_s", "expected"), [(0.5, 0.736), (1, 0.588), (2, 0.437), (4, 0.303)])
def test_an_exponential_decay(rt60_s, expected):
    rooms = [generate_diffuse_room(np.random.default_rng(seed), rt60_s, -60) for seed in range(4)]
    indices = [sti.compute_sti(room_acoustics.compute_modulation_transfer(room)) for room in rooms]
    assert np.mean(indices) == pytest.approx(expected, abs=0.01)
    assert room_acoustics.compute_rt60_s(rooms[0]) == pytest.approx(rt60_s, rel=0.05)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rt60_s", [0.6, 2.0])
def test_a_room_in_noise_agrees_with_pyrato(rt60_s):
    room, snr_db = generate_box_room(np.random.default_rng(0), rt60_s), np.linspace(0, 18, 7)
    response = pyfar.dsp.resample(pyfar.Signal(np.pad(room, (200, 32_000)), 16_000), 48_000)
    theirs = pyrato.parameters.speech_transmission_index_indirect(
        response, snr=snr_db, ambient_noise_correction=False
    )
    assert sti.compute_sti(
        room_acoustics.compute_modulation_transfer(room), snr_db
    ) == pytest.approx(theirs.item(), abs=0.015)


def test_octave_powers_add_up_and_find_a_tone():
    powers = room_acoustics.compute_octave_powers(np.sin(2 * np.pi / 16 * np.arange(16_384)))
    assert powers == pytest.approx([0, 0, 0, 0.5, 0, 0, 0], abs=0.002)
