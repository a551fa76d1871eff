"""The scorecard's targets, cache and sections, on a corpus made of the demo's speech."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ilstream.errors import InputError
from ilstream.models.catalogue import load_model
from ilstream.research.augmentation.signals import normalize_rms
from ilstream.research.data.corpus import Clip, Corpus
from ilstream.research.evaluation import scorecard
from ilstream.research.evaluation.material import Material, sample_by_source
from ilstream.research.evaluation.measurements.held_out_faults import get_held_out_faults
from ilstream.research.evaluation.sections import Row, Section, Trials, create_stimulus

VERSION_1_MODEL_PATH = Path(__file__).parents[2] / "data/v1/default.npz"


def create_clip(kind, source, group, samples):
    return Clip(group, kind, source, group, normalize_rms(samples), len(samples))


@pytest.fixture
def corpus(speech, tmp_path):
    rng = np.random.default_rng(0)
    clips = [create_clip("speech", "demo", f"talker {n}", np.roll(speech, n)) for n in (0, 99_999)]
    clips += [
        create_clip(kind, "white", kind, rng.standard_normal(160_000))
        for kind in ("noise", "babble", "music")
    ]
    return Corpus(tmp_path, "validation", "0123abcd", clips)


@pytest.mark.parametrize(
    ("row", "expected_value", "expected_target"),
    [
        (Row("at its limit", 0.1 + 0.2, maximum=0.3), "0.30", "≤ 0.30"),
        (Row("under", 0.849, "{:.0%}", minimum=0.85), "**85%**", "≥ 85%"),
        (Row("outside", -2, "{:+.1f} dB", -1.5, 1.5), "**-2.0 dB**", "-1.5 dB to +1.5 dB"),
        (Row("no output", np.nan, maximum=1), "**none**", "≤ 1.00"),
        (Row("no target", np.nan), "none", ""),
    ],
)
def test_a_miss_is_bold_and_a_missing_value_is_a_miss(row, expected_value, expected_target):
    assert scorecard.format_value(row) == expected_value
    assert scorecard.format_target(row) == expected_target


def test_stimuli_are_built_once_for_each_split_and_corpus(corpus):
    built_splits = []

    def build_stimuli(material):
        built_splits.append(material.corpus.split)
        yield create_stimulus("ramp", np.arange(100.0))

    section = Section("example", build_stimuli, list)
    others = replace(corpus, split="test"), replace(corpus, data_hash="other")
    loaded = [scorecard.load_stimuli(section, Material(c), None) for c in (corpus, corpus, *others)]
    assert built_splits == ["validation", "test", "validation"]
    np.testing.assert_array_equal(loaded[0][0].samples, loaded[1][0].samples)
    scorecard.load_stimuli(section, Material(corpus), None, rebuild=True)
    assert len(built_splits) == 4


def test_validation_and_test_share_no_held_out_fault(corpus, speech):
    validation, test = (
        get_held_out_faults(Material(replace(corpus, split=s))) for s in ("validation", "test")
    )
    assert not set(validation.values()) & set(test.values())
    clean = normalize_rms(speech[:48_000])
    for apply_fault in (validation | test).values():
        faulty = apply_fault(np.random.default_rng(0), clean)
        assert faulty.shape == clean.shape
        assert np.std(normalize_rms(faulty) - clean) > 0.3


def test_a_large_source_does_not_dominate_a_sample():
    sources = ["large"] * 50 + ["small"] * 3
    clips = [create_clip("noise", source, str(n), np.ones(1)) for n, source in enumerate(sources)]
    sample = sample_by_source(clips, 8)
    assert len(set(sample)) == 8
    assert sum(clip.source == "small" for clip in sample) == 3


def test_passages_longer_than_any_talker_are_refused(corpus):
    with pytest.raises(InputError, match="no talker with 600 s"):
        next(Material(corpus).generate_passages(1, 600))


def test_a_stimulus_without_a_talker_counts_as_0(speech):
    stimuli = [create_stimulus("any", x) for x in (speech[:48_000], np.zeros(48_000))]
    trials = Trials(stimuli, load_model("default"))
    assert trials.get_scores("any") == pytest.approx([1, 0], abs=0.02)
    assert np.isnan(trials.get_estimates("any", "score")).tolist() == [False, True]


@pytest.mark.slow
def test_a_model_without_causes_is_scored_beside_one_with_them(corpus, monkeypatch):
    monkeypatch.setattr(Material, "scale_count", lambda _, count: min(count, 5))
    models = {"new": load_model("default"), "old": load_model(VERSION_1_MODEL_PATH)}
    table, *totals = scorecard.generate_scorecard(Material(corpus), models, None, ["causes"])
    assert "| The right cause: dropouts | 100.0% | **0.0%** | ≥ 90.0% |" in table
    assert totals[1].startswith("old misses 12 of 12 targets")
