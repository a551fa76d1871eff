"""The recognition experiment, on synthetic syllables."""

import numpy as np
import pytest

from ilstream.research import syllables
from ilstream.research.physiology import generate_tone

LABELS = np.tile(np.arange(9), 45)


@pytest.fixture
def split():
    tokens = syllables.Tokens(np.zeros((len(LABELS), 0)), LABELS, np.arange(len(LABELS)) // 4)
    return syllables.split_tokens(tokens, np.random.default_rng(0))


def test_a_split_is_balanced_and_shares_no_utterance(split):
    training, test = split
    assert not set(training.ravel() // 4) & set(test.ravel() // 4)
    for indices in split:
        assert (np.arange(9) == LABELS[indices].T).all()
        assert len(np.unique(indices)) == indices.size


@pytest.mark.slow
def test_plosives_and_vowels_are_scored_separately(split):
    pytest.importorskip("hmmlearn", reason="pip install 'ilstream[experiment]'")
    rates = np.random.default_rng(0).normal(100, 10, (len(LABELS), 10, 64))
    rates[:, 5:] += 20 * (LABELS % 3)[:, None, None]  # only the vowel is encoded
    syllable, plosive, vowel = syllables.compute_accuracy(rates, *split)
    assert vowel == 100
    assert syllable == plosive == pytest.approx(100 / 3, abs=12)


@pytest.mark.slow
def test_responses_cover_the_token_and_adapt_only_where_they_should():
    tokens = np.array([generate_tone(hz, 0, 0.1) for hz in (500, 2000)])
    rates_by_condition = dict(
        syllables.generate_responses(tokens / tokens.std(), np.random.default_rng(0))
    )
    clean = rates_by_condition[syllables.CLEAN]["high"]
    assert clean.shape == (2, 10, 64)
    assert clean.max(axis=2).min() > 100
    assert clean.mean(axis=1).argmax(axis=1) == pytest.approx([16, 39], abs=1)
    mean = {
        name: maps["high"].mean()
        for (name, snr_db), maps in rates_by_condition.items()
        if snr_db == 0
    }
    assert mean[syllables.CONTINUOUS] < mean[syllables.BURST] / 2
    assert mean[syllables.RUNNING_ADAPTED] < mean[syllables.RUNNING_UNADAPTED] / 2
