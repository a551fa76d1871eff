"""`analyze_many` keeps the order, and one result for each source."""

import numpy as np
import pytest

import ilstream
from ilstream.errors import InputError
from tests.support.recordings import SAMPLE_RATE, add_noise


def test_results_are_those_of_analyze_in_the_order_given(speech):
    clips = [add_noise(speech[: 3 * SAMPLE_RATE], snr_db) for snr_db in (-4, 20, -2)]
    results = ilstream.analyze_many(iter(clips), SAMPLE_RATE, listener="child", threshold=0.5)
    expected = [ilstream.analyze(clip, SAMPLE_RATE, listener="child").score for clip in clips]
    assert [result.score for result in results] == expected
    assert [(result.file, result.threshold) for result in results] == [(n, 0.5) for n in "012"]


def test_repeated_and_unreadable_sources_keep_their_positions(speech, wav):
    path = wav(speech[: 2 * SAMPLE_RATE])
    first, missing, repeated, pair = ilstream.analyze_many(
        [path, "missing.wav", path, (speech[: 2 * SAMPLE_RATE], SAMPLE_RATE)]
    )
    assert first.score == repeated.score == pytest.approx(pair.score, abs=0.01)
    assert (missing.score, missing.summary()["reason"]) == (None, "missing.wav: no such file")


def test_one_array_is_refused_with_a_hint():
    with pytest.raises(InputError, match=r"list\(batch\)"):
        ilstream.analyze_many(np.zeros((4, SAMPLE_RATE)), SAMPLE_RATE)
