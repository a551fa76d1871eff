"""The headline, the pass marks and the stretches behind them."""

import numpy as np
import pytest

import ilstream
from ilstream import State
from ilstream.cli import main
from ilstream.reports.records import Records
from ilstream.results.verdict import get_failure_reason, get_stretch_failure_reason
from ilstream.text.page import format_caption
from ilstream.text.summary import format_summary
from ilstream.text.tables import format_ranking_row, get_rank_key
from tests.support.recordings import SAMPLE_RATE, add_noise, create_readings, create_result


def create_programme(*parts, threshold=0.97):
    """Each part is (seconds, il); an `il` of 0 is masked sound that starts in a pause."""
    readings = create_readings(
        [il for duration_s, il in parts for _ in range(int(10 * duration_s))]
    )
    masked = {"state": State.MASKED, "is_speaking": False}
    readings = [reading if reading.il else reading._replace(**masked) for reading in readings]
    return create_result(readings, threshold=threshold)


def test_excess_masking_replaces_the_rating_in_every_view_and_record(tmp_path):
    result = create_programme((5, 1), (11, 0))
    summary = result.summary()
    assert (summary["score"], summary["rating"]) == (1, "masked")
    assert summary["headline"].startswith("masked for 11 s of 16 s")
    assert "masked" in format_ranking_row(summary)[:2]
    assert "rating='masked'" in repr(result)
    Records(report=str(tmp_path / "a.html")).write(result)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<big>Masked</big>" in page
    for text in format_summary(result), format_caption(result), result._repr_html_(), page:
        assert "for 11 s of 16 s" in text
        assert "nearly every word" not in text


@pytest.mark.parametrize(("masked_s", "is_excessive"), [(1.9, False), (2.1, True)])
def test_the_pass_mark_fails_once_a_tenth_of_the_speech_is_masked(masked_s, is_excessive):
    summary = create_programme((20, 1), (masked_s, 0)).summary()
    assert summary["has_excess_masking"] is is_excessive
    assert (get_failure_reason(summary, 0.9) is not None) is is_excessive
    assert get_failure_reason(summary, 0.9, allow_masked=True) is None


def test_a_buried_recording_ranks_below_a_fair_one():
    buried, fair = create_programme((5, 1), (11, 0)), create_programme((16, 0.8))
    assert get_rank_key(fair.summary()) < get_rank_key(buried.summary())


@pytest.mark.parametrize("threshold", [0.1, 0.97])
def test_the_stretch_mark_fails_half_a_minute_in_twenty(threshold):
    summary = create_programme((600, 1), (31, 0.25), (569, 1), threshold=threshold).summary()
    assert get_failure_reason(summary, 0.9) is None
    assert get_stretch_failure_reason(summary, 0.5) == "the worst stretch scores 0.2500"
    assert get_stretch_failure_reason(summary, 0.2) is None


def test_the_stretch_mark_fails_a_masked_stretch_unless_it_is_allowed():
    summary = create_programme((100, 1), (5, 0), (100, 1)).summary()
    assert "1:40.0 to 1:45.0 is masked" in get_stretch_failure_reason(summary, 0.5)
    assert get_stretch_failure_reason(summary, 0.5, allow_masked=True) is None


def test_the_held_reading_at_the_start_of_an_interlude_is_allowed_with_it():
    summary = create_programme((100, 1), (2.5, 0.3), (8, 0), (100, 1)).summary()
    assert get_stretch_failure_reason(summary, 0.5, allow_masked=True) is None
    summary = create_programme((100, 1), (6, 0.3), (8, 0), (100, 1)).summary()
    assert "scores 0.3000" in get_stretch_failure_reason(summary, 0.5, allow_masked=True)


def test_a_stretch_that_is_still_good_has_no_marker_but_can_fail_a_strict_mark():
    result = create_programme((20, 1), (10, 0.92), (20, 1))
    assert result.stretches == []
    assert result.worst_stretch_score == pytest.approx(0.92)


@pytest.mark.parametrize(
    ("options", "expected_code"),
    [
        ("--fail-under 0.5", 3),
        ("--fail-under 0.5 --allow-masked", 0),
        ("--fail-stretch-under 0.1", 3),
    ],
)
def test_buried_speech_fails_from_the_command_line(speech, wav, options, expected_code):
    samples = np.r_[
        speech[: 5 * SAMPLE_RATE], np.zeros(SAMPLE_RATE), speech[: 10 * SAMPLE_RATE] / 30
    ]
    samples[6 * SAMPLE_RATE :] += (
        add_noise(speech[: 10 * SAMPLE_RATE], -6) - speech[: 10 * SAMPLE_RATE]
    )
    assert main(["analyze", str(wav(samples)), *options.split()]) == expected_code


def test_quiet_dialogue_gets_a_marker_with_its_deficit(speech, tmp_path):
    programme = np.resize(speech, 100 * SAMPLE_RATE)
    assert ilstream.analyze(programme, SAMPLE_RATE).quiet_stretches == []
    programme[30 * SAMPLE_RATE : 70 * SAMPLE_RATE] *= 10 ** (-22 / 20)
    result = ilstream.analyze(programme, SAMPLE_RATE)
    assert result.quiet_stretches == [pytest.approx((30, 70, 22), abs=2.5)]
    Records(markers=str(tmp_path / "a.txt")).write(result)
    assert "quiet dialogue: Raise the dialogue by 2" in (tmp_path / "a.txt").read_text()
