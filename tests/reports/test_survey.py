"""Surveys and comparisons: pairing, verdicts, changes and the page."""

import csv
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image
from scipy import stats

import ilstream
from ilstream.cli import main
from ilstream.reports.survey.comparison import Comparison
from ilstream.text.survey import DIRECTIONS
from tests.support.acoustics import create_room, create_stipa, play_in_room
from tests.support.recordings import (
    SAMPLE_RATE,
    add_noise,
    create_readings,
    create_result,
    parse_json_lines,
    posix_only,
)
from tests.support.scripted_model import HALL, NOISY, analyze_scenes


@pytest.fixture
def hall(speech, tmp_path, monkeypatch):
    """Seat 1 improves, seat 2 is unchanged, seat 10 degrades, and the gallery is new."""
    monkeypatch.chdir(tmp_path)
    snrs_db = {"before/seat1.wav": -6, "before/seat2.wav": 0, "before/seat10.wav": 40}
    snrs_db |= {"after/Seat 01.flac": 40, "after/seat2.wav": 0, "after/seat10.wav": -6}
    snrs_db |= {"after/gallery/front.wav": 40}
    for seed, (name, snr_db) in enumerate(snrs_db.items()):
        Path(name).parent.mkdir(exist_ok=True)
        soundfile.write(name, add_noise(speech[: 6 * SAMPLE_RATE], snr_db, seed), SAMPLE_RATE)
    return tmp_path


def get_directions(comparison):
    return {
        (e.set_name, e.position): DIRECTIONS[e.changes["score"].sign] if e.changes else None
        for e in comparison.entries
    }


def read_page_text(path):
    return " ".join(re.sub(r"<[^>]*>", " ", Path(path).read_text(encoding="utf-8")).split())


def test_positions_are_paired_by_name_and_only_real_changes_count(hall):
    comparison = ilstream.compare("before/", hall / "after")
    assert list(comparison.positions) == ["seat1", "seat2", "seat10", "gallery/front"]
    assert {
        position: direction
        for (name, position), direction in get_directions(comparison).items()
        if name == "after"
    } == {
        "seat1": "better",
        "seat2": "within uncertainty",
        "seat10": "worse",
        "gallery/front": None,
    }
    alone = ilstream.analyze("after/Seat 01.flac")
    assert comparison.sets["after"]["seat1"].score == alone.score
    assert "1 with no pair" in repr(comparison)


def test_the_command_writes_one_page_that_names_no_path(hall, capsys):
    Path("after/broken.wav").write_text("Not audio.")
    sets = [str(hall / "before"), str(hall / "after")]
    assert main(["compare", *sets, "--report=a.html", "--title=<St Mary's>", "--json"]) == 1
    rows = parse_json_lines(capsys.readouterr().out)
    page = Path("a.html").read_text(encoding="utf-8")
    assert [row["passed"] for row in rows[:2]] == [False, True]
    assert rows[1]["score_change"] == pytest.approx(rows[1]["score"] - rows[0]["score"], abs=2e-4)
    assert all(f"{row['score']:.2f}" in page for row in rows if row["score"])
    assert "<h1>&lt;St Mary&#39;s&gt;</h1>" in page
    assert "could not be read" in page
    assert hall.name not in page
    assert not re.search(r"<script|<link|src=|href=|url\(", page)


def test_one_directory_is_a_survey_with_its_own_mark(hall, capsys):
    assert main(["compare", "before"]) == 0
    assert "change" not in capsys.readouterr().out
    assert main(["compare", "before", "--fail-under=0.01"]) == 0
    assert "3 of 3 pass the mark of 0.01" in capsys.readouterr().out
    assert main(["compare", "before", "--fail-under=0.95"]) == 3


def test_sets_are_named_by_the_shortest_distinct_suffix_of_their_paths(hall):
    shutil.copytree("after/gallery", "secret/client/gallery")
    assert list(ilstream.compare("before", "secret/client/gallery").sets) == ["before", "gallery"]
    names = list(ilstream.compare("after/gallery", "secret/client/gallery").sets)
    assert names == ["after/gallery", "client/gallery"]


@posix_only
def test_a_name_keeps_its_colon(hall):
    shutil.copy("before/seat1.wav", "before/at 9:30.wav")
    assert "at 9:30" in ilstream.compare("before").positions


def test_single_files_are_compared_with_the_first_and_unpaired_positions_are_not(hall):
    single = ilstream.compare("before/seat1.wav", "before/seat10.wav", "before/seat1.wav")
    assert list(get_directions(single).values()) == [None, "better", "within uncertainty"]
    Path("other").mkdir()
    shutil.copy("before/seat1.wav", "other")
    assert not any(get_directions(ilstream.compare("other", "after/gallery")).values())


def test_arrays_come_alone_in_lists_or_in_dicts(speech):
    clean = speech[: 3 * SAMPLE_RATE]
    noisy, file = add_noise(clean, -6), io.BytesIO()
    soundfile.write(file, clean, SAMPLE_RATE, format="WAV")
    file.seek(0)
    for sets, better in (
        ((noisy, clean), ("", "1")),
        (([noisy, file],), ("", "1")),
        (({"raw": noisy, "enhanced": (clean.repeat(2), 2 * SAMPLE_RATE)},), ("", "enhanced")),
        (([clean, noisy], [clean, clean]), ("1", "1")),
        (({"a": noisy, "b": clean}, {"b": clean, "a": clean}), ("1", "a")),
        (
            ({"raw": [noisy], "enhanced": [{"array": clean, "sampling_rate": SAMPLE_RATE}]},),
            ("enhanced", "0"),
        ),
    ):
        directions = get_directions(ilstream.compare(*sets, sample_rate=SAMPLE_RATE))
        assert [key for key, direction in directions.items() if direction == "better"] == [better]


@pytest.mark.parametrize(
    ("sets", "options", "cause"),
    [
        ((), {}, "nothing to compare"),
        (("before", "missing"), {}, "missing: no recordings"),
        (("before", []), {}, "no recordings"),
        ((np.zeros(9), np.zeros(9)), {}, "sample_rate"),
        (("before",), {"mark": 90}, "from 0 to 1"),
        (("before",), {"sti_mark": "G"}, "sti_mark must be"),
        (("before",), {"speech_level_db": 60}, "only with impulse"),
    ],
)
def test_invalid_sets_and_marks_raise_before_scoring(hall, sets, options, cause):
    with pytest.raises(ilstream.IlstreamError, match=cause):
        ilstream.compare(*sets, **options)


def test_the_page_gives_the_rooms_numbers_and_the_listener(tmp_path):
    before, after = (analyze_scenes((8, scene), listener="child") for scene in (HALL, NOISY))
    comparison = Comparison({"before": {"<i>": before}, "after": {"<i>": after}}, mark=0.3)
    comparison.write_report(tmp_path / "survey.html")
    text = read_page_text(tmp_path / "survey.html")
    for fact in ("0.40 poor", "2.4 s", "reverberation", "a child of", before.advice, "&lt;i&gt;"):
        assert fact in text
    assert "0.45 fair +0.05 better" in text
    assert "&lt;i&gt;" in comparison._repr_html_()


def test_a_score_that_rounds_up_to_the_mark_shows_why_it_fails():
    comparison = Comparison({"": {"seat": create_result(create_readings([0.897] * 50))}})
    assert re.search(r"0\.8970 fair +fail", repr(comparison))


def test_a_small_change_shows_sooner_in_the_same_speech(speech):
    clip, other = speech[: 8 * SAMPLE_RATE], speech[8 * SAMPLE_RATE : 16 * SAMPLE_RATE]
    versions = [add_noise(clip, -3), add_noise(clip, 0, seed=1), add_noise(other, 0, seed=1)]
    _, same, different = ilstream.compare(versions, sample_rate=SAMPLE_RATE).summaries()
    assert same["score_changed"]
    assert same["score_change_uncertainty"] < 0.8 * different["score_change_uncertainty"]


def test_a_short_or_unsteady_recording_is_less_certain():
    fluctuating = 0.7 + 0.2 * np.random.default_rng(0).uniform(-1, 1, 60).repeat(20)
    curves = {"steady": [0.7] * 100, "long": fluctuating, "short": fluctuating[:100]}
    results = {name: create_result(create_readings(il)) for name, il in curves.items()}
    steady, long, short = Comparison({"": results}).to_dataframe()["score_uncertainty"]
    assert max(steady, long) < short


def test_two_sets_lead_with_the_mean_change_and_its_confidence_interval():
    before = np.linspace(0.5, 0.7, 12)
    after = before + np.random.default_rng(0).normal(0.1, 0.05, 12)
    sets = {
        name: {f"seat{n}": create_result(create_readings([il] * 50)) for n, il in enumerate(scores)}
        for name, scores in (("before", before), ("after", after))
    }
    comparison, expected = Comparison(sets), stats.ttest_rel(after, before).confidence_interval()
    change = comparison.mean_changes["after"]["score"]
    assert change == pytest.approx((np.mean(after - before), *expected, 12), abs=2e-4)
    assert repr(comparison).startswith(
        f"after: Mean change from before: score {change.mean:+.3f} (95% confidence interval"
    )
    assert comparison.summaries()[1]["set_score_change"]["low"] == round(change.low, 4)


def test_a_seat_needs_an_sti_of_0_5_unless_a_mark_is_given():
    seats = {"": {"seat": analyze_scenes((8, NOISY | {"margin_db": 25}))}}
    (entry,) = Comparison(seats).entries
    assert entry.score > 0.9 and entry.sti < 0.5
    assert entry.failure_reason == f"the STI is {entry.sti:.3f}"
    assert Comparison(seats, mark=0.9).entries[0].passed
    assert Comparison(seats, sti_mark=0.4).entries[0].passed


def test_the_page_gives_common_advice_once(tmp_path):
    seats = {f"seat{number}": analyze_scenes((8, HALL)) for number in range(3)}
    Comparison({"hall": seats}).write_report(tmp_path / "survey.html")
    text = read_page_text(tmp_path / "survey.html")
    assert text.count(seats["seat0"].advice) == 1
    assert "All 3 positions" in text


@pytest.mark.slow
def test_a_stipa_survey_with_a_plan_details_and_a_table(speech, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("hall").mkdir()
    for name, rt60_s in ("seat1 stipa", 0.5), ("seat2", 1.0), ("3-4", 2.5):
        recording = play_in_room(create_stipa(), create_room(rt60_s))
        soundfile.write(f"hall/{name}.wav", recording, 24_000)
    soundfile.write("hall/seat1 speech.wav", speech[: 10 * SAMPLE_RATE], SAMPLE_RATE)
    Image.new("RGB", (800, 400), "white").save("plan.png")
    Path("seats.csv").write_text("Seat;X;Y\nSeat 01;200;100\n2;400,5;300\n")
    page = ["--report=a.html", "--plan=plan.png", "--positions=seats.csv", "--client=<b>&"]
    assert main(["compare", "hall", "--fail-under-sti=0.5", "--table=a.csv", *page]) == 3

    with Path("a.csv").open(encoding="utf-8-sig") as file:
        rows = {row["position"]: row for row in csv.DictReader(file)}
    assert [rows[name]["passed"] for name in ("'3-4", "seat2")] == ["False", "True"]
    measured = [float(row["sti"]) for row in rows.values() if row["sti_method"] == "stipa"]
    assert sorted(measured) == pytest.approx([0.39, 0.59, 0.74], abs=0.03)
    output = capsys.readouterr().out
    assert f"Measured STI: mean {np.mean(measured):.2f}" in output
    assert (
        f"standard deviation {np.std(measured, ddof=1):.2f}, minimum {min(measured):.2f}" in output
    )
    both = [f"{float(rows[name]['sti']):.2f}" for name in ("seat1 stipa", "seat1 speech")]
    assert re.search("seat1 stipa .* pass +{} +{}".format(*both), output)

    html = Path("a.html").read_text("utf-8")
    assert re.findall(r"left: (.*)%; top: (.*)%", html) == [("25.0", "25.0"), ("50.06", "75.0")]
    for expected in ("Not on the plan: 3-4.", "&lt;b&gt;&amp;", "not a certified instrument"):
        assert expected in html


@pytest.mark.slow
def test_a_survey_of_impulse_responses(tmp_path):
    rooms = {"near": (create_room(0.5), 24_000), "far": (create_room(2.5), 24_000)}
    survey = ilstream.compare({"hall": rooms | {"none": (np.zeros(9), 24_000)}}, impulse=True)
    assert [entry.passed for entry in survey.entries] == [True, False, False]
    assert survey.sti_statistics["hall"].minimum == pytest.approx(0.39, abs=0.02)
    assert survey.errors == ["it is silent"]
    survey.write_report(tmp_path / "survey.html")
    assert "measured from impulse responses" in read_page_text(tmp_path / "survey.html")
    assert survey.plot().get_xlabel().startswith("STI")


def test_a_survey_of_impulse_responses_applies_the_sample_rate_and_the_track(tmp_path):
    rooms = {"hall": {"near": create_room(0.5), "directory": tmp_path}}
    options = {"sample_rate": 24_000, "impulse": True}
    ambient = np.random.default_rng(0).normal(0, 0.01, 48_000)
    survey = ilstream.compare(rooms, ambient=ambient, full_scale_db_spl=100, **options)
    assert survey.entries[0].sti < survey.entries[0].figures["sti_without_ambient"]
    assert survey.errors == ["directory: a directory, where one recording is expected"]
    assert "there is no track 2" in ilstream.compare(rooms, track=2, **options).errors[0]


def test_two_spellings_of_a_position_in_one_set_are_both_kept():
    silence = np.zeros(160)
    sets = {"before": {"seat1": silence}, "after": {"seat01": silence, "seat1": silence}}
    survey = ilstream.compare(sets, sample_rate=SAMPLE_RATE)
    files = {position: result.file for position, result in survey.sets["after"].items()}
    assert files == {"seat01": "seat01", "seat1": "seat1"}


def test_the_table_gives_a_whole_error_message_without_the_path(hall):
    assert main(["compare", "before/seat1.wav", "--track=2", "--table=table.csv"]) == 1
    (row,) = csv.DictReader(Path("table.csv").read_text("utf-8-sig").splitlines())
    assert row["error"] == "there is no track 2: it has 1"
