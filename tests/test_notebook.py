"""Data frames, plots and the notebook's view, and the example that shows them."""

import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import ilstream
from ilstream.reports.csv_log import HEADINGS
from ilstream.reports.plot import write_plot
from ilstream.reports.scale import convert_il_to_height
from tests.support.recordings import SAMPLE_RATE, create_half_masked_clip


@pytest.fixture(autouse=True)
def agg_backend():
    pyplot.switch_backend("agg")
    pyplot.close("all")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def result(speech):
    return ilstream.analyze(create_half_masked_clip(speech), SAMPLE_RATE)


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_the_example_runs():
    names = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "notebook.py"))
    assert names["comparison"].to_dataframe()["score_changed"].tolist() == [None, True, True]
    assert names["spectrogram"].images
    assert names["nerve"].images
    assert len(pyplot.get_fignums()) == 2


def test_a_results_frame_has_the_logs_columns(result):
    frame = result.to_dataframe()
    assert list(frame) == HEADINGS
    np.testing.assert_array_equal(frame["il"], result.il)
    assert (frame["state"] == "speech").sum() == (result.state == "speech").sum() > 0


def test_only_data_frames_need_pandas(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert f"{result.score:.2f}" in result._repr_html_()
    assert "<svg" in result._repr_html_()
    with pytest.raises(ilstream.IlstreamError, match="pip install pandas"):
        result.to_dataframe()


def test_a_plot_is_in_seconds_and_il_on_the_windows_scale(result):
    ax = Figure().subplots()
    assert result.plot(ax=ax) is ax
    assert not pyplot.get_fignums()
    np.testing.assert_allclose(
        ax.lines[0].get_ydata()[result.is_speech], result.il[result.is_speech]
    )
    il = [0, 0.5, 0.9, 0.99, 1]
    np.testing.assert_allclose(ax.yaxis.get_transform().transform(il), convert_il_to_height(il))


def test_a_rankings_plot_and_frame_put_the_best_first(speech):
    clips = {
        "$noisy_$": create_half_masked_clip(speech),
        "clean": speech[: 3 * SAMPLE_RATE],
        "silence": np.zeros(SAMPLE_RATE),
    }
    ranking = ilstream.rank(clips, SAMPLE_RATE)
    ax = ranking.plot()
    ax.figure.canvas.draw()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ranking.to_dataframe()["file"].tolist() == ["clean", "$noisy_$", "silence"]
    assert list(ax.lines[0].get_xdata()) == pytest.approx([r.score for r in ranking[:2]], abs=1e-4)


def test_plots_on_threads_never_touch_matplotlibs_settings(result, tmp_path, monkeypatch):
    def reject_change(*_):
        raise AssertionError("a setting was changed")

    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(matplotlib.RcParams, "__setitem__", reject_change)
        list(pool.map(lambda name: write_plot(result, tmp_path / name), ["a.svg", "b.svg"]))
    assert len(list(tmp_path.iterdir())) == 2


def test_maps_for_a_picture_are_the_means_of_the_whole(speech, monkeypatch):
    monkeypatch.setattr("ilstream.offline.maps.PLOT_COLUMN_COUNT", 13)
    clip, options = speech[: 9 * SAMPLE_RATE + 999], {"populations": ["low"]}
    whole = ilstream.rate_maps(clip, SAMPLE_RATE, **options)
    averaged = ilstream.rate_maps(clip, SAMPLE_RATE, **options, for_picture=True)
    frames, width = len(averaged.time_s), round(averaged.frame_s / whole.frame_s)
    assert (frames, width) == (56, 16)
    means = whole.low.adapted[: frames * width].reshape(frames, width, -1).mean(axis=1)
    np.testing.assert_allclose(averaged.low.adapted, means, rtol=1e-5)
