"""The self-similarity features, against their definition and on echoes."""

import numpy as np
import pytest

from ilstream.hearing.front_end import FrontEnd
from ilstream.models.pooling import SIMILARITY_INDEX, Pooler


def compute_peaks(samples):
    """Return the last block's correlation in each range of lags, over about 2 s."""
    features = np.exp(Pooler()(FrontEnd().process(samples.astype(np.float32)))[-1])
    levels = features[SIMILARITY_INDEX + 8 :]
    return (1.05 * levels - 0.1) / (levels + 0.1)


@pytest.mark.parametrize(("delay_s", "lag_range"), [(0.12, 3), (0.2, 4), (0.3, 5), (0.6, 7)])
def test_an_echo_peaks_at_its_delay(speech, delay_s, lag_range):
    clean = speech[:96_000]
    peaks = compute_peaks(clean + np.roll(clean, round(delay_s * 16_000)))
    assert peaks[2:].argmax() + 2 == lag_range
    assert peaks[lag_range] > 0.25


def test_a_second_utterance_gives_no_peak_and_a_loop_gives_the_highest(speech):
    assert compute_peaks(speech[:96_000] + speech[96_000:192_000])[2:].max() < 0.2
    assert compute_peaks(np.tile(speech[16_000:19_200], 60))[4] > 0.95


def test_the_features_do_not_depend_on_the_gain_and_are_zero_in_silence(speech):
    clean = speech[:48_000]
    np.testing.assert_allclose(compute_peaks(1e-4 * clean), compute_peaks(clean), atol=1e-3)
    np.testing.assert_allclose(compute_peaks(np.zeros(400_000)), 0, atol=1e-3)
