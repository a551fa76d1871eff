"""Regions for editors, read back by third-party parsers."""

import csv
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pycmx
import pytest
import soundfile
import srt
import timecode

from ilstream.audio.reader import Video
from ilstream.cli import main
from ilstream.errors import OutputError
from ilstream.reports.markers import write_markers
from ilstream.reports.stretches import worst_stretches
from tests.support.recordings import (
    SAMPLE_RATE,
    create_half_masked_clip,
    create_readings,
    create_result,
    run_tool,
)
from tests.support.scripted_model import CLEAN, HALL, NOISY, analyze_scenes


@pytest.fixture(scope="module")
def film():
    return analyze_scenes((3, CLEAN), (2, NOISY), (4, CLEAN), (4, HALL), (1, CLEAN))


def parse_clock_time(clock):
    return float(np.polyval([float(part) for part in clock.split(":")], 60))


def parse_audacity(file):
    return [(float(a), float(b), text) for a, b, text in csv.reader(file, delimiter="\t")]


def parse_reaper(file):
    rows = list(csv.DictReader(file))
    assert [row["#"] for row in rows] == [f"R{n + 1}" for n in range(len(rows))]
    return [
        (parse_clock_time(row["Start"]), parse_clock_time(row["End"]), row["Name"]) for row in rows
    ]


def parse_srt(file):
    return [(s.start.total_seconds(), s.end.total_seconds(), s.content) for s in srt.parse(file)]


def parse_edl(file, rate="25", start="00:00:00:00"):
    def convert_to_seconds(label):
        frames = timecode.Timecode(rate, label).frames - timecode.Timecode(rate, start).frames
        return frames / float(Fraction(rate))

    edits = [edit for event in pycmx.parse_cmx3600(file).events for edit in event.edits]
    return [
        (convert_to_seconds(edit.record_in), convert_to_seconds(edit.record_out), edit.clip_name)
        for edit in edits
    ]


PARSERS = {"txt": parse_audacity, "csv": parse_reaper, "SRT": parse_srt, "edl": parse_edl}


def write_and_parse(result, path):
    write_markers(result, path)
    with path.open(encoding="utf-8") as file:
        return PARSERS[path.suffix[1:]](file)


@pytest.mark.parametrize("suffix", PARSERS)
def test_each_bad_stretch_is_a_region_with_its_score_cause_and_action(film, tmp_path, suffix):
    regions = write_and_parse(film, tmp_path / f"film.{suffix}")
    hall, noisy = (f"{stretch.mean_il:.2f} poor" for stretch in worst_stretches(film))
    reduction_db = film.stretches[0].noise_reduction_db
    expected = [
        (
            3,
            5.1,
            f"{noisy} (noise): Lower the background by {reduction_db:.0f} dB",
        ),
        (9, 13.1, f"{hall} (reverberation): {worst_stretches(film)[0].action}"),
    ]
    assert regions == [pytest.approx(region, abs=0.1) for region in expected]
    assert write_and_parse(analyze_scenes((2, CLEAN)), tmp_path / f"clean.{suffix}") == []
    named = replace(film, listener="a,\t|<b>\n")
    assert write_and_parse(named, tmp_path / f"named.{suffix}")[0][2].endswith(" for a____b__")


def test_an_edl_follows_the_videos_rate_and_start(speech, tmp_path):
    wav, mov, edl = (str(tmp_path / f"film.{suffix}") for suffix in ("wav", "mov", "edl"))
    soundfile.write(wav, create_half_masked_clip(speech), SAMPLE_RATE)
    video_arguments = [
        "-f",
        "lavfi",
        "-i",
        "color=s=16x16:r=30000/1001:d=6",
        "-timecode",
        "00:58:58;00",
    ]
    run_tool("ffmpeg", "-i", wav, *video_arguments, "-c:v", "mjpeg", "-c:a", "pcm_s16le", mov)
    assert main(["analyze", mov, "--markers", edl]) == 0
    lines = (tmp_path / "film.edl").read_text(encoding="utf-8").splitlines()
    assert lines[1] == "FCM: DROP FRAME"
    with (tmp_path / "film.edl").open(encoding="utf-8") as file:
        start_s, end_s, text = parse_edl(file, "30000/1001", "00:58:58;00")[-1]
    assert (start_s, end_s) == pytest.approx((3, 6), abs=0.4)
    assert lines[-2].endswith(f" |M:{text} |D:{round((end_s - start_s) * 30000 / 1001)}")


@pytest.mark.parametrize(
    ("rate", "start", "expected"),
    [
        ("24000/1001", "00:59:58:00", "01:00:00:23"),
        ("25", "23:59:58:00", "00:00:01:00"),
        ("30000/1001", "00:00:58:00", "00:01:00:29"),
        ("30000/1001", "00:00:58;00", "00:01:01;01"),  # frames 00 and 01 are dropped
        ("30000/1001", "00:09:58.00", "00:10:00;29"),  # but not in every tenth minute
        ("60000/1001", "00:00:58;00", "00:01:01;03"),
        ("25", "not a timecode", "00:00:03:00"),
    ],
)
def test_a_region_at_three_seconds_gets_its_smpte_timecode(tmp_path, rate, start, expected):
    result = create_result(create_readings([1.0] * 30 + [0.2] * 30))
    write_markers(replace(result, video=Video(Fraction(rate), start)), tmp_path / "film.edl")
    assert (tmp_path / "film.edl").read_text().splitlines()[3].split()[4] == expected


def test_ffmpeg_reads_the_subtitles(film, tmp_path):
    write_markers(film, tmp_path / "film.srt")
    with av.open(tmp_path / "film.srt") as file:
        starts_s = [float(p.pts * p.time_base) for p in file.demux() if p.size]
    assert starts_s == pytest.approx([3, 9], abs=0.15)


def test_an_unknown_suffix_is_refused(film, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["analyze", "film.mov", "--markers", "film.xml"])
    assert ".txt, .csv, .edl or .srt" in capsys.readouterr().err
    with pytest.raises(OutputError, match="must end in"):
        write_markers(film, tmp_path / "film.xml")
