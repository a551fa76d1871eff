"""The paper's model at run time, against the libraries that fitted it."""

import numpy as np
import pytest

from ilstream.hearing.front_end import FrontEnd
from ilstream.research.training import paper
from ilstream.research.training.listeners import read_conditions
from tests.research.toy_corpus import write_toy_corpus


@pytest.fixture(scope="module")
def fit(tmp_path_factory, speech):
    corpus = write_toy_corpus(tmp_path_factory.mktemp("corpus"), speech)
    conditions = read_conditions(corpus.directory / "listeners.csv")
    return paper.fit_paper(corpus.select("speech"), corpus.select("noise"), conditions, effort=0.03)


@pytest.fixture(scope="module")
def blocks(speech):
    return FrontEnd().process(
        speech[:80_000] + np.random.default_rng(1).normal(0, 0.02, 80_000).astype("f4")
    )


@pytest.mark.slow
def test_the_reducer_equals_the_papers_equation_2(fit, blocks):
    bases = [fit.arrays[f"{mode}_basis"] for mode in ("scale", "rate", "frequency")]
    core = np.einsum("nsrf,sa,rb,fc->nabc", blocks.tensor, *bases, optimize=True).reshape(-1, 140)
    expected = core / np.sqrt(blocks.reference)[:, None] @ fit.arrays["projection"]
    np.testing.assert_allclose(
        fit.create_model().reduce_blocks(blocks), expected + fit.arrays["offset"], atol=0.02
    )


def test_the_papers_classifiers_equal_scikit_learns(fit, blocks):
    model = fit.create_model()
    features = model.reduce_blocks(blocks)
    expected = np.column_stack([mixture.score_samples(features) for mixture in fit.mixtures])
    np.testing.assert_allclose(
        model.compute_log_likelihoods(features), expected, rtol=1e-3, atol=0.02
    )
    np.testing.assert_allclose(
        model.compute_svm_distance(features), fit.svm.decision_function(features), atol=1e-4
    )
    evidence = model.compute_evidence(features)
    np.testing.assert_allclose(model.compute_il(evidence), fit.network.predict(evidence), atol=1e-9)


def test_bins_are_of_equal_size_and_hold_their_share_of_the_class():
    likelihoods = np.random.default_rng(0).permutation(1000) ** 3.0
    edges, posteriors = paper.compute_bin_posteriors(likelihoods, likelihoods >= 510**3)
    assert set(np.bincount(edges.searchsorted(likelihoods))) == {20}
    assert posteriors.tolist() == [0] * 25 + [0.5] + [1] * 24


def test_mlda_finds_a_difference_of_means_and_then_one_of_variances():
    clean, noisy = np.random.default_rng(0).standard_normal((2, 20_000, 70))
    clean[:, 3] += 2
    clean[:, 8] *= 3
    projection, _ = paper.fit_mlda(clean, noisy)
    assert abs(projection[:, :2]).argmax(axis=0).tolist() == [3, 8]
