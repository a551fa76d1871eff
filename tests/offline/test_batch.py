"""Many files at once, through `ilstream.rank` and the `analyze` command."""

import csv
import os
import shutil
from pathlib import Path

import joblib
import numpy as np
import pytest
import soundfile
from joblib.externals.loky import get_reusable_executor

import ilstream
from ilstream.cli import main
from ilstream.offline.workers import run_tasks
from tests.support.recordings import (
    SAMPLE_RATE,
    add_noise,
    create_half_masked_clip,
    parse_json_lines,
)

NAMES = ["clean.wav", "day 2/noisy.FLAC", "masked.wav", "silent.wav", "broken.wav"]
*ORDER, BROKEN = (str(Path("in", name)) for name in NAMES)


@pytest.fixture(autouse=True)
def input_directory(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/day 2").mkdir(parents=True)
    clip = speech[: 3 * SAMPLE_RATE]
    clips = [clip, add_noise(clip, 0), add_noise(clip, -8), np.zeros(SAMPLE_RATE)]
    for name, samples in zip(ORDER, clips, strict=True):
        soundfile.write(name, samples, SAMPLE_RATE)
    for name in ("broken.wav", "notes.txt", "._clean.wav"):
        Path("in", name).write_text("Not audio.")
    if os.name == "posix":
        Path("in/day 2/back").symlink_to("..")


def run_analyze(capsys, *arguments):
    code = main(["analyze", *arguments])
    return code, *capsys.readouterr()


def test_rank_sorts_a_directory_and_keeps_errors():
    ranking = ilstream.rank("in")
    assert [result.file for result in ranking] == ORDER
    assert list(ranking.errors) == [BROKEN]
    assert [row["file"] for row in ranking.summaries()] == [*ORDER, BROKEN]
    assert "silent: no signal" in repr(ranking)


def test_notebook_escapes_file_names():
    shutil.copy("in/clean.wav", "&lt;.wav")
    assert "<td>&amp;lt;.wav</td>" in ilstream.rank([Path("&lt;.wav")])._repr_html_()


def test_bad_file_is_reported_and_the_rest_are_scored(capsys):
    Path("empty").mkdir()
    code, out, err = run_analyze(capsys, "in", "absent.wav", "empty", "--json")
    rows = {row["file"]: row for row in parse_json_lines(out)}
    failed = {BROKEN, "absent.wav", "empty"}
    assert code == 1
    assert set(rows) == {*ORDER, *failed}
    assert {name for name, row in rows.items() if "error" in row} == failed
    assert rows[ORDER[0]] == ilstream.analyze(ORDER[0]).summary()
    assert rows[ORDER[-1]]["reason"].startswith("silent")
    assert "absent.wav: no such file" in err
    assert "3 of 7 files failed" in err


def test_table_is_sorted_by_rank(capsys):
    code, out, err = run_analyze(capsys, *reversed(ORDER))
    assert (code, err) == (0, "")
    assert all(name in line for name, line in zip(ORDER, out.splitlines()[1:], strict=True))


@pytest.mark.parametrize(
    ("files", "limit", "expected"),
    [
        (["clean"], "0.7", 0),
        (["masked"], "0.7", 3),
        (["clean", "masked"], "0.7", 3),
        (["silent"], "0", 3),
        (["broken", "masked"], "0.7", 1),
    ],
)
def test_fail_under_has_its_own_exit_code(capsys, files, limit, expected):
    assert (
        run_analyze(capsys, *(f"in/{name}.wav" for name in files), "--fail-under", limit)[0]
        == expected
    )


@pytest.mark.parametrize(
    "option", ["--fail-under=90", "--threshold=nan", "--channel=0", "--csv=", "--plot=a.gif"]
)
def test_invalid_option_is_a_usage_error(capsys, option):
    with pytest.raises(SystemExit, match="2"):
        run_analyze(capsys, "in", option)


@pytest.mark.parametrize("option", ["--model=absent.npz", "--jobs=0"])
def test_invalid_setting_gives_one_error_for_the_run(capsys, option):
    code, out, err = run_analyze(capsys, "in", option)
    assert (code, out, len(err.splitlines())) == (1, "", 1)


@pytest.mark.slow
def test_single_file_writes_all_records(capsys, speech):
    soundfile.write(
        "talk.wav",
        np.stack([np.zeros(6 * SAMPLE_RATE), create_half_masked_clip(speech)], 1),
        SAMPLE_RATE,
    )
    records = ["--csv=out/a.csv", "--report=out/a.html", "--plot=out/a.svg", "--labels=out/a.txt"]
    code, out, _ = run_analyze(capsys, "talk.wav", *records)
    result = ilstream.analyze("talk.wav")
    assert code == 0
    assert f"{result.score:.2f}" in out
    assert "channel 2 of 2" in out
    log = np.genfromtxt("out/a.csv", delimiter=",", names=True)
    np.testing.assert_allclose(log["il"], result.il, atol=1e-5)
    assert float(Path("out/a.txt").read_text().split()[0]) == pytest.approx(result.onsets_s[0])
    assert len(list(Path("out").iterdir())) == 4


def test_each_file_gets_its_own_record(capsys):
    soundfile.write("in/clean.flac", np.zeros(SAMPLE_RATE), SAMPLE_RATE)
    code, _, err = run_analyze(capsys, "in", "--csv", "log.csv")
    assert code == 1
    assert "{name}.csv" in err
    run_analyze(capsys, "in", "--csv", "logs/{name}.csv")
    names = {str(path.relative_to("logs").with_suffix("")) for path in Path("logs").rglob("*.csv")}
    assert names == {"clean.wav", "clean.flac", str(Path("day 2/noisy")), "masked", "silent"}


def test_overwriting_needs_the_option_and_never_affects_an_input(capsys):
    Path("log.csv").write_text("user data")
    audio = Path("in/clean.wav").read_bytes()
    assert run_analyze(capsys, "in/clean.wav", "--csv=log.csv")[0] == 1
    assert run_analyze(capsys, "absent.wav", "--csv=log.csv", "--overwrite")[0] == 1
    assert (
        run_analyze(capsys, "in/clean.wav", "--channel=2", "--csv=log.csv", "--overwrite")[0] == 1
    )
    assert run_analyze(capsys, "in", "--labels=in/{name}.wav", "--overwrite")[0] == 1
    assert Path("log.csv").read_text() == "user data"
    assert Path("in/clean.wav").read_bytes() == audio
    assert run_analyze(capsys, "in/clean.wav", "--csv=log.csv", "--overwrite")[0] == 0
    assert Path("log.csv").read_text().startswith("time_s,il,")


@pytest.mark.slow
def test_dask_cluster_gives_the_same_results(capsys):
    distributed = pytest.importorskip("distributed", reason='pip install ".[cluster]"')
    expected = run_analyze(capsys, "in", "--json")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert (
            run_analyze(capsys, "in", "--json", "--cluster", cluster.scheduler_address) == expected
        )
        assert cluster.scheduler.n_tasks > 0


@pytest.mark.slow
def test_parallel_ranking_works_from_any_directory(monkeypatch):
    assert ilstream.rank("in", jobs=2).summaries() == ilstream.rank("in").summaries()
    monkeypatch.chdir("in")
    assert ilstream.rank(["silent.wav", "clean.wav"], jobs=2)[0].file == "clean.wav"
    get_reusable_executor(reuse=True).shutdown()


@pytest.mark.slow
def test_worker_crash_fails_only_its_task():
    def double_or_crash(n):
        return os._exit(9) if n == 3 else 2 * n

    outcomes = run_tasks(double_or_crash, range(8), jobs=2, prepare_retry=int, report_crash=str)
    assert sorted(outcomes) == list(enumerate([0, 2, 4, "3", 8, 10, 12, 14]))
    get_reusable_executor(reuse=True).shutdown()


def test_joblib_backend_is_used():
    class CountingBackend(joblib.parallel.ThreadingBackend):
        batch_count = 0

        def batch_completed(self, *_):
            CountingBackend.batch_count += 1

    with joblib.parallel_config(backend=CountingBackend()):
        assert ilstream.rank("in", jobs=2).summaries() == ilstream.rank("in").summaries()
    assert CountingBackend.batch_count == 5


def test_rank_accepts_lists_and_dicts_of_arrays(speech):
    clean = speech[: 2 * SAMPLE_RATE]
    noisy = add_noise(clean, -5)
    ranking = ilstream.rank([noisy, "in/silent.wav", clean, np.zeros((2, 2, 2))], SAMPLE_RATE)
    assert [result.file for result in ranking] == ["2", "0", "in/silent.wav"]
    assert ranking[1].score == ilstream.analyze(noisy, SAMPLE_RATE).score
    assert ranking.errors["3"].startswith("3: ")
    named = ilstream.rank({"a": (noisy, SAMPLE_RATE), "b": Path("in/clean.wav")})
    assert [result.file for result in named] == ["b", "a"]
    assert [result.file for result in ilstream.rank(np.array(ORDER))] == ORDER
    with pytest.raises(ilstream.IlstreamError, match="sample_rate="):
        ilstream.rank([clean, noisy])


def test_table_escapes_names_and_has_no_absolute_path(capsys, tmp_path):
    names = ["=1+1,語.wav", "@a.wav", "007"]
    for name in names:
        shutil.copy("in/silent.wav", Path("in", name))
    run_analyze(capsys, str(tmp_path / "in"), "--table=scores.csv")
    text = Path("scores.csv").read_text(encoding="utf-8-sig")
    rows = {row["file"]: row for row in csv.DictReader(text.splitlines())}
    assert list(rows)[:3] == NAMES[:3]
    assert {f"'{name}" for name in names} < set(rows)
    assert float(rows["masked.wav"]["score"]) == ilstream.analyze(ORDER[2]).summary()["score"]
    assert rows["broken.wav"]["error"]
    assert tmp_path.name not in text


def test_log_can_go_to_standard_output(capsys):
    code, out, err = run_analyze(capsys, "in/clean.wav", "--csv", "-")
    log = [float(row["il"] or "nan") for row in csv.DictReader(out.splitlines())]
    np.testing.assert_allclose(log, ilstream.analyze("in/clean.wav").il, atol=1e-5)
    assert (code, "Score" in err, Path("-").exists()) == (0, True, False)
    assert run_analyze(capsys, "in/clean.wav", "--csv", "-", "--json")[:2] == (1, "")
    assert run_analyze(capsys, "in", "--csv", "-")[:2] == (1, "")


def test_alert_is_printed_as_text_without_json(capsys):
    _, out, err = run_analyze(capsys, "in/masked.wav", "--alert-after=1")
    assert "Score" in out
    assert "ALERT: under 0.75 for 1 s" in err


@pytest.mark.slow
def test_model_in_the_home_directory_reaches_the_workers(monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path(__file__).parents[1] / "data"))
    ranking = ilstream.rank(["in/masked.wav", "in/clean.wav"], model="~/v1/default.npz", jobs=2)
    assert [result.model_version for result in ranking] == ["3c2f73d3"] * 2


def test_alerts_need_a_single_recording(capsys):
    _, out, _ = run_analyze(capsys, "in/masked.wav", "--json", "--alert-after=1")
    assert [e["type"] for e in parse_json_lines(out) if e["type"] != "reading"][-2:] == [
        "alert",
        "summary",
    ]
    assert run_analyze(capsys, "in", "--alert-after=1")[:2] == (1, "")


def test_unsupported_joblib_backend_is_a_clear_error():
    with (
        joblib.parallel_config("multiprocessing"),
        pytest.raises(ilstream.IlstreamError, match="loky"),
    ):
        ilstream.rank("in", jobs=2)


def test_unexpected_exception_fails_only_its_item():
    class FailingArray:
        def __array__(self, *_, **__):
            raise MemoryError("too large")

    ranking = ilstream.rank({"a": FailingArray(), "b": "in/clean.wav", "c": "in"}, SAMPLE_RATE)
    assert [result.file for result in ranking] == ["b"]
    assert ranking.errors["a"] == "a: MemoryError: too large"
    assert "a directory" in ranking.errors["c"]


@pytest.mark.slow
def test_damaged_clip_in_a_dataset_fails_alone():
    pytest.importorskip("torch", reason="datasets decodes with torchcodec")
    import datasets

    paths = [ORDER[1], BROKEN, ORDER[0]]
    clips = [{"bytes": Path(path).read_bytes(), "path": None} for path in paths]
    dataset = datasets.Dataset.from_dict({"audio": clips}).cast_column("audio", datasets.Audio())
    undecoded = dataset.cast_column("audio", datasets.Audio(decode=False))
    iterable = dataset.to_iterable_dataset()
    expected_scores = [ilstream.analyze(path).score for path in ORDER[:2]]
    for source in dataset, dataset["audio"], undecoded, iterable, iterable["audio"]:
        ranking = ilstream.rank(source, jobs=2)
        assert [result.file for result in ranking] == ["2", "0"]
        assert [result.score for result in ranking] == pytest.approx(expected_scores, abs=1e-3)
        assert list(ranking.errors) == ["1"]
    assert [bool(result.score) for result in ilstream.analyze_many(dataset)] == [True, False, True]
    assert len(ilstream.compare(dataset, undecoded).errors) == 2
    get_reusable_executor(reuse=True).shutdown()
