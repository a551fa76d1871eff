"""The log, statistics, report, plot and labels, and overwrite protection."""

import csv
import os
import re
import sys
from dataclasses import replace
from datetime import datetime
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.image import imread

from ilstream import Flag, Reading, State
from ilstream.errors import OutputError
from ilstream.reports.csv_log import CsvLog
from ilstream.reports.labels import write_labels
from ilstream.reports.output_files import check_outputs
from ilstream.reports.page import write_report
from ilstream.reports.plot import write_plot
from ilstream.reports.records import Records
from ilstream.reports.stretches import worst_stretches
from ilstream.text.formatting import format_timestamp
from ilstream.text.ratings import get_score_band
from tests.support.recordings import create_readings, create_result, posix_only

needs_full_disk = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


@pytest.fixture(scope="module")
def lecture():
    """Ten good minutes, but for a deep dip at 2:00 and a longer, shallow one at 7:00."""
    il = np.full(6000, 0.98)
    il[1200:1500], il[4200:4800] = 0.2, 0.8
    readings = create_readings(il)
    readings[1201] = readings[1201]._replace(onset_s=120.0, flags=Flag.CLIPPING)
    readings[1501] = readings[1501]._replace(recovery_s=150.0)
    readings[4201] = readings[4201]._replace(onset_s=420.0)
    return create_result(readings, file="/private/<b>$x_$ & 語\udce9.wav")


def test_the_log_is_on_disk_at_once_with_every_field(tmp_path):
    flags = Flag.CLIPPING | Flag.LOST_SAMPLES
    with CsvLog(tmp_path / "log.csv", clock=True) as log:
        log.add([])
        log.add(
            [
                Reading(0.125, np.nan, np.nan, -140.0, State.NO_SIGNAL, Flag.NONE),
                Reading(0.225, 0.25, -2.9, -20.0, State.SPEECH, flags, onset_s=0.1),
            ]
        )
        first, second = csv.DictReader((tmp_path / "log.csv").read_text().splitlines())
    for field in set(Reading._fields) - {"spectrogram", "channel_il", "stipa"}:
        assert any(heading.startswith(field) for heading in first)
    clocks = [datetime.fromisoformat(row.pop("clock")) for row in (first, second)]
    assert re.fullmatch(r"0.125,,,-140.0,no signal,,,,1,normal,+0,0,+", ",".join(first.values()))
    assert (
        ",".join(list(second.values())[:10])
        == "0.225,0.25000,-2.90,-20.0,speech,clipping lost_samples,0.100,,1,normal"
    )
    assert (clocks[1] - clocks[0]).total_seconds() == pytest.approx(0.1, abs=0.002)
    assert abs(datetime.now().astimezone() - clocks[1]).total_seconds() < 60


@pytest.mark.parametrize("clock", [False, True])
def test_the_log_begins_with_the_first_releases_columns(tmp_path, clock):
    CsvLog(tmp_path / "log.csv", clock=clock).close()
    columns = "time_s,il,margin_db,level_dbfs,state,flags,onset_s,recovery_s," + "clock," * clock
    assert (tmp_path / "log.csv").read_text(encoding="utf-8").startswith(columns)


def test_the_log_clock_is_monotonic_after_a_backlog(tmp_path):
    readings = create_readings(np.ones(200))
    with CsvLog(tmp_path / "log.csv", clock=True) as log:
        log.add(readings[:100])
        log.add(readings[100:])
    rows = csv.DictReader((tmp_path / "log.csv").read_text().splitlines())
    clocks = [datetime.fromisoformat(row["clock"]) for row in rows]
    assert clocks == sorted(clocks)


def test_the_worst_stretches_come_worst_first(lecture):
    deep, shallow = worst_stretches(lecture)
    assert deep[:4] == pytest.approx((120, 150, 0.2, 0.2), abs=0.03)
    assert shallow[:4] == pytest.approx((420, 480, 0.8, 0.8), abs=0.03)


def test_the_bad_minute_is_found_in_a_recording_that_is_poor_throughout():
    il = 0.6 + 0.05 * np.sin(np.arange(6000) / 30)
    il[3000:3600] = 0.1
    worst = worst_stretches(create_result(create_readings(il)))[0]
    assert (worst.start_s, worst.end_s) == pytest.approx((300, 360), abs=8)


def test_stretches_stay_short_and_follow_the_steps_of_eight_poor_hours(lecture):
    rng = np.random.default_rng(0)
    il = rng.uniform(0.6, 0.85, 48).repeat(6000) + rng.normal(0, 0.03, 288_000)
    il[200_000:200_150] = 0.1
    arrays = {
        name: np.resize(array, (len(il), *array.shape[1:]))
        for name, array in lecture.arrays.items()
    }
    result = replace(lecture, arrays=arrays | {"il": il, "time_s": 0.125 + np.arange(len(il)) / 10})
    assert worst_stretches(result)[0][:3] == pytest.approx((20_000, 20_015, 0.1), abs=0.3)
    assert worst_stretches(result)[0].mean_il < 0.12
    lengths_s = [stretch.end_s - stretch.start_s for stretch in result.stretches]
    assert max(lengths_s) < 61
    assert sum(lengths_s) == pytest.approx(8 * 3600, rel=0.01)


@pytest.mark.parametrize(("speech_s", "expected_starts_s"), [(200, [205]), (20, [0, 25])])
def test_masking_that_starts_in_a_pause_is_among_the_worst_only_in_excess(
    tmp_path, speech_s, expected_starts_s
):
    readings = [
        reading._replace(state=State.SPEECH if reading.il else State.MASKED, cuts_off=index >= 50)
        for index, reading in enumerate(create_readings([0] * 50 + [1] * 10 * speech_s + [0] * 50))
    ]
    result = create_result(readings)
    assert [round(stretch.start_s) for stretch in worst_stretches(result)] == expected_starts_s
    Records(markers=str(tmp_path / "a.txt"), report=str(tmp_path / "a.html")).write(result)
    assert (tmp_path / "a.txt").read_text(encoding="utf-8").count("masked") == 2
    assert "<td>in mid-speech</td>" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_the_report_is_complete_self_contained_and_keeps_names_as_text(lecture, tmp_path):
    write_report(lecture, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for fact in ("<svg", "0.92", "10th 0.80", "15% of the speech", "2:00.0", "2:30.0", "0123abcd"):
        assert fact in page
    assert "clipping 0.1 s" in page
    assert "&lt;b&gt;$x_$ &amp; 語\\udce9.wav" in page
    assert "private" not in page
    assert not re.search(r'<script|<link|src=|href="[^#]|url\([^#]', page)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_the_plot_draws_the_curve_as_png_or_svg(lecture, tmp_path):
    write_plot(lecture, tmp_path / "curve.png")
    pixels = imread(tmp_path / "curve.png")[..., :3]
    is_curve = np.abs(pixels - np.array([0x0B, 0x3C, 0x5D]) / 255).max(axis=2) < 0.02
    good, deep, shallow = (
        np.argmax(is_curve[:, round(share * pixels.shape[1])]) for share in (0.5, 0.27, 0.73)
    )
    assert 0 < good < shallow < deep
    write_plot(lecture, tmp_path / "curve.SVG")
    assert "<b>$x_$" in "".join(ElementTree.parse(tmp_path / "curve.SVG").getroot().itertext())


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("il", [[], [np.nan] * 20])
def test_a_report_with_no_score_gives_the_reason(tmp_path, il):
    result = create_result(create_readings(il, State.NO_SIGNAL))
    write_report(result, tmp_path / "report.html")
    assert result.reason in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_labels_are_in_audacitys_format(lecture, tmp_path):
    write_labels(lecture, tmp_path / "labels.txt")
    assert (tmp_path / "labels.txt").read_text().splitlines() == [
        "120.000000\t120.000000\tnoise onset",
        "150.000000\t150.000000\trecovery",
        "420.000000\t420.000000\tnoise onset",
    ]


@posix_only
def test_no_path_to_an_input_is_accepted_as_an_output(tmp_path):
    source = tmp_path / "talk.wav"
    source.touch()
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in ("talk.wav", "soft", "hard", f"../{tmp_path.name}/talk.wav", "new/../talk.wav"):
        with pytest.raises(OutputError, match="is an input"):
            check_outputs([tmp_path / name], [source], overwrite=True)


def test_invalid_output_paths_are_refused_before_the_run(tmp_path):
    (tmp_path / "old").touch()
    for names, message in (
        (["old"], "exists"),
        (["new", "sub/../new"], "two outputs"),
        (["."], "is a directory"),
        (["old/log.csv"], "not a directory"),
        (["x" * 300 if os.name == "posix" else "what?"], "cannot write"),
    ):
        with pytest.raises(OutputError, match=message):
            check_outputs([tmp_path / name for name in names])
    check_outputs([tmp_path / "old", tmp_path / "new/directory/log.csv", None], overwrite=True)


def test_a_file_that_appears_during_the_run_is_kept(lecture, tmp_path):
    (tmp_path / "taken").write_text("precious")
    with pytest.raises(OutputError, match="exists"):
        CsvLog(tmp_path / "taken")
    with pytest.raises(OutputError, match="exists"):
        write_labels(lecture, tmp_path / "taken")
    assert (tmp_path / "taken").read_text() == "precious"


@needs_full_disk
def test_a_full_disk_is_reported_and_other_records_are_written(lecture, tmp_path):
    with pytest.raises(OutputError, match="No space left"):
        CsvLog("/dev/full")
    with pytest.raises(OutputError, match="No space left"):
        Records(labels="/dev/full", report=str(tmp_path / "report.html")).write(lecture)
    assert (tmp_path / "report.html").stat().st_size


def test_band_names_and_timestamps_follow_the_displayed_digits():
    assert [get_score_band(il).name for il in (1, 0.896, 0.894, 0.5, 0)] == [
        "good",
        "good",
        "fair",
        "poor",
        "bad",
    ]
    assert [format_timestamp(s) for s in (0, 59.96, 187.44, 3787.4)] == [
        "0:00.0",
        "1:00.0",
        "3:07.4",
        "1:03:07.4",
    ]


@pytest.mark.parametrize(("onset_count", "expected_line_count"), [(3, 3), (18, 0)])
def test_many_onsets_are_drawn_without_lines_over_the_curve(onset_count, expected_line_count):
    readings = create_readings(np.ones(200))
    for index in range(0, 10 * onset_count, 10):
        readings[index] = readings[index]._replace(onset_s=index / 10)
    axes = create_result(readings).plot(Figure().subplots())
    lines = [each for each in axes.collections if isinstance(each, LineCollection)]
    assert sum(len(each.get_segments()) for each in lines) == expected_line_count
    (markers,) = (line for line in axes.lines if line.get_label() == "onset")
    assert len(markers.get_xdata()) == onset_count
