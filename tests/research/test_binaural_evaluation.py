"""The formulas and the rendering against which binaural scoring is measured."""

import numpy as np
import pytest
from scipy import io

from ilstream.research.evaluation.binaural import HEADPHONES
from ilstream.research.evaluation.binaural_formula import predict_effective_snr_db
from ilstream.research.evaluation.binaural_heads import load_cipic_head

SPEECH, NOISE, OTHER_NOISE = np.random.default_rng(0).standard_normal((3, 48_000))


@pytest.mark.parametrize(
    ("speech_gains", "noise", "min_db", "max_db"),
    [
        ((1, 1), (NOISE, NOISE), -0.2, 0.2),
        ((1, -1), (NOISE, NOISE), 4, 6),  # listeners gain 5 to 6 dB
        ((1, 1), (NOISE, 0.1 * NOISE), 19.8, 20.2),
        ((1, 1), (NOISE, OTHER_NOISE), 0, 2),
    ],
    ids=["diotic", "antiphasic", "better ear", "uncorrelated"],
)
def test_the_formulas_give_the_known_advantages(speech_gains, noise, min_db, max_db):
    snr_db = predict_effective_snr_db(np.outer(SPEECH, speech_gains), np.transpose(noise))
    assert min_db < snr_db < max_db


def test_rendering_selects_the_nearest_azimuth():
    np.testing.assert_allclose(HEADPHONES.render(SPEECH, -170), np.outer(SPEECH, (1, -1)))
    np.testing.assert_allclose(HEADPHONES.render(SPEECH, 350), np.outer(SPEECH, (1, 1)))


def test_cipic_azimuths_are_converted_to_counterclockwise(tmp_path):
    """CIPIC's first lateral angle is on the left, and its elevation index 40 is behind."""
    left, right = np.zeros((2, 25, 50, 200))
    left[0, 8, 50] = right[24, 40, 50] = 1
    io.savemat(tmp_path / "hrir_final.mat", {"hrir_l": left, "hrir_r": right})
    head = load_cipic_head(tmp_path / "hrir_final.mat")
    assert (head.render(SPEECH, 80).std(axis=0) > 0.1).tolist() == [True, False]
    assert (head.render(SPEECH, -100).std(axis=0) > 0.1).tolist() == [False, True]
