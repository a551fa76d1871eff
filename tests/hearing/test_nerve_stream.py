"""The nerve model as a stream, and `rate_maps` and `ilstream maps` on top of it."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from matplotlib.image import imread

import ilstream
from ilstream.cli import main
from ilstream.errors import InputError
from ilstream.hearing.nerve import CENTRES_HZ, POPULATIONS, NerveStream
from ilstream.reports.rate_maps import draw_rate_maps
from ilstream.research.physiology import generate_tone


@pytest.fixture(scope="module")
def noisy_speech(speech):
    """Long enough for adaptation to start."""
    noise = np.random.default_rng(0).standard_normal(56_000, np.float32)
    return speech[: len(noise)] + 0.03 * noise


@pytest.fixture(scope="module")
def reference_maps(noisy_speech):
    return ilstream.rate_maps(noisy_speech, sample_rate=16_000)


@pytest.fixture
def recording_path(noisy_speech, tmp_path):
    soundfile.write(tmp_path / "talk.wav", noisy_speech, 16_000, subtype="FLOAT")
    return str(tmp_path / "talk.wav")


def test_all_four_populations_have_the_expected_shape_and_axes(reference_maps):
    for pair in (
        reference_maps.low,
        reference_maps.high,
        reference_maps.sustained,
        reference_maps.transient,
    ):
        assert pair.adapted.shape == pair.unadapted.shape == (350, 64)
        np.testing.assert_array_equal(pair.adapted[:150], pair.unadapted[:150])
        assert pair.adapted[300:].mean() < 0.9 * pair.unadapted[300:].mean()
    assert reference_maps.time_s[[0, -1]] == pytest.approx([0.01, 3.5])
    assert reference_maps.frequency_hz[[0, -1]] == pytest.approx([100, 7000])
    assert reference_maps.shift_db.shape == (350, 64)
    assert not reference_maps.calibrated


@pytest.mark.slow
@pytest.mark.parametrize("rate_hz", [8000, 16_000, 44_100])
def test_any_chunking_gives_identical_maps(noisy_speech, rate_hz):
    samples = soxr.resample(noisy_speech, 16_000, rate_hz)
    expected = ilstream.rate_maps(samples, sample_rate=rate_hz)
    split_indices = np.random.default_rng(rate_hz).integers(0, len(samples), 200)
    stream = NerveStream(rate_hz, populations=POPULATIONS)
    parts = [
        stream.process(chunk) for chunk in np.split(samples, np.sort([0, 1, 2, *split_indices]))
    ]
    for name, pair in expected.populations.items():
        np.testing.assert_array_equal(np.concatenate([part[name] for part in parts], axis=1), pair)
    np.testing.assert_array_equal(stream.shift_db, expected.shift_db[-1])


@pytest.mark.slow
@pytest.mark.parametrize("name", POPULATIONS)
def test_a_population_does_not_depend_on_the_others(noisy_speech, reference_maps, name):
    alone = ilstream.rate_maps(noisy_speech, sample_rate=16_000, populations=[name])
    assert list(alone.populations) == [name]
    np.testing.assert_array_equal(getattr(alone, name), getattr(reference_maps, name))


def test_changing_populations_keeps_the_background_and_the_running_fibres(
    noisy_speech, reference_maps
):
    stream = NerveStream(16_000)
    stream.process(noisy_speech[:48_000])
    stream.populations = ["low", "high"]
    maps = stream.process(noisy_speech[48_000:])
    np.testing.assert_array_equal(maps["low"].adapted, reference_maps.low.adapted[300:])
    assert maps["high"].adapted.mean() == pytest.approx(
        reference_maps.high.adapted[300:].mean(), rel=0.2
    )


def test_the_seed_changes_the_spikes_but_not_the_rates(noisy_speech, reference_maps):
    other = ilstream.rate_maps(
        noisy_speech, sample_rate=16_000, populations=["low"], seed=1
    ).low.adapted
    assert np.mean(other == reference_maps.low.adapted) < 0.2
    np.testing.assert_allclose(
        other.mean(axis=0), reference_maps.low.adapted.mean(axis=0), rtol=0.03
    )


@pytest.mark.parametrize("rate_hz", [8000, 48_000, 192_000])
def test_a_tone_peaks_in_its_channel_at_any_sample_rate(rate_hz):
    samples = soxr.resample(generate_tone(CENTRES_HZ[30], 35, 1), 16_000, rate_hz)
    assert (
        NerveStream(rate_hz, populations=["high"]).process(samples)["high"][0].mean(0).argmax()
        == 30
    )


def test_only_the_level_in_db_spl_matters(noisy_speech, reference_maps):
    maps = ilstream.rate_maps(noisy_speech / 10, sample_rate=16_000, full_scale_db_spl=110)
    assert maps.calibrated
    assert np.abs(maps.low.adapted - reference_maps.low.adapted).mean() < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("full_scale_db_spl", [0, 90, 200])
def test_rates_recover_after_extreme_samples(full_scale_db_spl):
    extreme_samples = np.repeat([np.nan, np.inf, -1e30, 9e4, 1.0, -1.0], 100)
    stream = NerveStream(44_100, populations=POPULATIONS, full_scale_db_spl=full_scale_db_spl)
    maps = stream.process(np.pad(extreme_samples, (0, 4 * 44_100)))
    assert np.isfinite(list(maps.values())).all()
    at_rest = NerveStream(16_000).process(np.zeros(16_000))["low"].adapted.mean()
    assert maps["low"].adapted[-100:].mean() == pytest.approx(at_rest, abs=1)


def test_files_integers_and_channels_agree(noisy_speech, reference_maps, recording_path):
    np.testing.assert_array_equal(
        ilstream.rate_maps(recording_path).transient, reference_maps.transient
    )
    stereo = np.column_stack((0 * noisy_speech, noisy_speech * 2**15)).round().astype(np.int16)
    maps = ilstream.rate_maps(stereo, sample_rate=16_000, populations=["low"])
    assert maps.channel == 2
    assert np.abs(maps.low.adapted - reference_maps.low.adapted)[100:].mean() < 1
    assert not hasattr(maps, "high")


def test_maps_use_the_talkers_channel_throughout(speech):
    talker = speech[:64_000] / 4
    bursts = np.random.default_rng(0).normal(0, 0.1, 64_000) * (np.arange(64_000) % 4000 < 1500)
    options = {"sample_rate": 16_000, "populations": ["low"]}
    maps = ilstream.rate_maps(np.column_stack((bursts, talker)), **options)
    assert maps.channel == 2
    np.testing.assert_array_equal(maps.low, ilstream.rate_maps(talker, **options).low)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample_rate": None}, "sample_rate"),
        ({"populations": ["medium"]}, "no population 'medium'"),
        ({"full_scale_db_spl": float("nan")}, "full-scale level"),
        ({"seed": -1}, "seed"),
        ({"source": np.zeros(100)}, "shorter than one frame"),
        ({"source": np.zeros(0)}, "shorter than one frame"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        ilstream.rate_maps(**{"source": np.zeros(1600), "sample_rate": 16_000} | options)


def test_the_figure_shares_a_colour_scale_per_pair_and_is_labelled_uncalibrated(reference_maps):
    figure = draw_rate_maps(reference_maps)
    images = [image for axes in figure.axes for image in axes.images]
    assert len(images) == 8
    assert [image.get_clim() for image in images[::2]] == [i.get_clim() for i in images[1::2]]
    np.testing.assert_array_equal(images[1].get_array(), reference_maps.low.adapted.T)
    assert any("Uncalibrated" in text.get_text() for axes in figure.axes for text in axes.texts)


@pytest.mark.slow
def test_the_command_saves_arrays_and_an_image(recording_path, reference_maps, tmp_path, capsys):
    arrays, image_path = tmp_path / "maps.npz", tmp_path / "maps.png"
    assert main(["maps", recording_path, str(arrays), str(image_path), "--population", "high"]) == 0
    assert "uncalibrated" in capsys.readouterr().err
    with np.load(arrays) as saved:
        np.testing.assert_array_equal(saved["high_adapted"], reference_maps.high.adapted)
        np.testing.assert_array_equal(saved["time_s"], reference_maps.time_s)
        assert saved["format_version"] == 1
        assert "low_adapted" not in saved
        assert {"frequency_hz", "shift_db", "full_scale_db_spl", "calibrated", "seed"} < {*saved}
    assert imread(image_path).std() > 0.1


def test_saved_maps_contain_every_version_1_array(tmp_path):
    sound = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(3200) / 16_000)
    soundfile.write(tmp_path / "tone.wav", sound, 16_000, "FLOAT")
    paths = [str(tmp_path / name) for name in ("tone.wav", "maps.npz")]
    assert main(["maps", *paths, "--full-scale-db-spl", "105"]) == 0
    with np.load(Path(__file__).parents[1] / "data/v1/maps.npz") as old, np.load(paths[1]) as new:
        for name, array in old.items():
            assert (new[name].shape, new[name].dtype) == (array.shape, array.dtype)
            assert new[name].mean() == pytest.approx(array.mean(), rel=0.02)  # spikes may flip


def test_maps_apply_the_listeners_audiogram(recording_path, reference_maps, tmp_path):
    arrays = tmp_path / "maps.npz"
    assert (
        main(["maps", recording_path, str(arrays), "--population", "low", "--listener", "S2"]) == 0
    )
    treble = reference_maps.frequency_hz > 3000
    with np.load(arrays) as saved:
        assert saved["listener"] == "S2"
        assert (
            saved["low_unadapted"][:, treble].mean()
            < reference_maps.low.unadapted[:, treble].mean() - 20
        )


def test_the_command_overwrites_only_with_the_option(recording_path, tmp_path, capsys):
    output = tmp_path / "maps.npz"
    output.write_text("existing")
    command = ["maps", recording_path, str(output), "--full-scale-db-spl", "105"]
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert output.read_text() == "existing"
    assert main([*command, "--overwrite"]) == 0
    with np.load(output) as saved:
        assert saved["full_scale_db_spl"] == 105
