"""What the default model reads for faults that sound like speech, on a held-out voice."""

import numpy as np
import pytest

import ilstream
from ilstream.research.evaluation.material import scale_to_level
from ilstream.research.evaluation.measurements.playback_faults import PLAYBACK_FAULTS
from tests.support.recordings import SAMPLE_RATE

# For these two, the model raises the flag but reads too high: see docs/evidence.md.
FLAGS_BY_UNDERRATED_FAULT = {
    "overlapping utterances": "overlapping_speech",
    "deleted buffers": "dropouts",
}


def analyze_fault(speech, name):
    fault = PLAYBACK_FAULTS[name]
    samples = fault.apply(np.random.default_rng(0), speech[: 16 * SAMPLE_RATE])
    return ilstream.analyze(scale_to_level(samples), fault.sample_rate)


@pytest.mark.parametrize(("name", "flag"), FLAGS_BY_UNDERRATED_FAULT.items())
def test_an_underrated_fault_is_flagged(speech, name, flag):
    assert flag in analyze_fault(speech, name).flagged_s


@pytest.mark.parametrize("name", sorted(PLAYBACK_FAULTS.keys() - FLAGS_BY_UNDERRATED_FAULT))
def test_a_playback_fault_gets_its_expected_result(speech, name):
    result = analyze_fault(speech, name)
    assert PLAYBACK_FAULTS[name].is_expected(result), (result.score, result.cause, result.flagged_s)


def test_a_second_utterance_is_flagged_as_overlapping(speech):
    first, second = np.split(speech[: 16 * SAMPLE_RATE], 2)
    result = ilstream.analyze(first + second, SAMPLE_RATE)
    assert "overlapping_speech" in result.flagged_s


def test_clean_speech_raises_no_flag_and_meets_no_faults_expectation(speech):
    result = ilstream.analyze(speech, SAMPLE_RATE)
    assert result.flagged_s == {}
    assert [name for name, fault in PLAYBACK_FAULTS.items() if fault.is_expected(result)] == []
