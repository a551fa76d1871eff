"""Binaural scoring through the meter. Assertions compare scores, so they hold for any model."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

import ilstream
from ilstream.cli import main
from ilstream.errors import InputError

SAMPLE_COUNT = 128_000
DEAF = {250: 120, 8000: 120}


@pytest.fixture(scope="module")
def talker(speech):
    return speech[:SAMPLE_COUNT]


@pytest.fixture(scope="module")
def noises(talker):
    """Two independent steady noises, each with the talker's spectrum and level."""
    spectrum = np.fft.rfft(talker)
    magnitudes = np.sqrt(np.convolve(abs(spectrum) ** 2, np.ones(801) / 801, "same"))
    phases = np.random.default_rng(0).random((2, len(spectrum)))
    return np.fft.irfft(magnitudes * np.exp(2j * np.pi * phases)).astype(np.float32)


@pytest.fixture(scope="module")
def antiphasic(talker, noises):
    return np.column_stack((noises[0] + 0.7 * talker, noises[0] - 0.7 * talker))


def analyze_ears(left, right, **options):
    return ilstream.analyze(np.column_stack((left, right)), 16_000, binaural=True, **options)


def analyze_mono(samples, **options):
    return ilstream.analyze(samples, 16_000, **options)


def render_at_side(samples):
    """Return [2 ears, samples] for a source on the left: 0.6 ms and 6 dB between the ears."""
    return np.array([samples, 0.5 * np.roll(samples, 10)])


def test_antiphasic_speech_gains_what_listeners_do(talker, noises):
    def analyze_at(gain_db, polarity):
        scaled = 10 ** (gain_db / 20) * talker
        return analyze_ears(noises[0] + scaled, noises[0] + polarity * scaled)

    antiphasic = analyze_at(-5, -1)
    assert analyze_at(-5 + 4, 1).score < antiphasic.score < analyze_at(-5 + 8, 1).score
    assert 3 < antiphasic.binaural_gain_db < 8


def test_unmasking_is_large_for_delayed_and_small_for_uncorrelated_noise(talker, noises):
    delayed = analyze_ears(*(0.7 * talker + render_at_side(noises[0])))
    assert delayed.channel == 2
    assert delayed.binaural_gain_db > 2
    assert analyze_ears(*(talker + noises)).binaural_gain_db < min(delayed.binaural_gain_db, 3)


@pytest.mark.parametrize("model", ["default", "paper"])
@pytest.mark.parametrize("noise_gain", [0, 1])
def test_identical_channels_score_as_mono(talker, noises, noise_gain, model):
    mixture = talker + noise_gain * noises[0]
    result = analyze_ears(mixture, mixture, model=model)
    assert result.score == pytest.approx(analyze_mono(mixture, model=model).score, abs=0.03)
    assert result.binaural_gain_db < 0.5


def test_a_second_talker_never_costs_more_than_1_db_against_the_better_ear(speech, talker):
    ears = render_at_side(talker) + render_at_side(speech[-SAMPLE_COUNT:])[::-1]
    assert analyze_ears(*ears).margin_db > max(analyze_mono(ear).margin_db for ear in ears) - 1


def test_noise_alone_has_no_score(noises):
    assert analyze_ears(*(render_at_side(noises[0]) + 0.3 * noises[1])).score is None


def test_each_ear_reports_its_own_mono_score(talker, noises):
    left, right = talker + noises[0], talker + 0.5 * noises[1]
    expected = {"left": analyze_mono(left).score, "right": analyze_mono(right).score}
    assert analyze_ears(left, right).ear_scores == pytest.approx(expected, abs=1e-4)


def test_a_deaf_ear_adds_nothing(talker, noises):
    left, listener = talker + noises[0], {"left": "normal", "right": DEAF}
    result = analyze_ears(left, talker, listener=listener)
    assert result.score == pytest.approx(analyze_mono(left).score, abs=0.03)
    assert (result.channel, result.binaural_gain_db) == (1, 0)
    assert result.ear_scores["right"] < 0.01
    assert result.score_by_listener["normal"] > 0.95
    assert analyze_ears(0 * talker, talker, listener=listener).score < 0.01


def test_the_gain_falls_with_hearing_loss(antiphasic):
    listeners = "normal", "N2", "N3", "N4", {"left": "normal", "right": DEAF}
    gains_db = [analyze_ears(*antiphasic.T, listener=each).binaural_gain_db for each in listeners]
    assert (np.diff(gains_db) < 0).all()
    assert gains_db[-1] == 0
    assert analyze_ears(*antiphasic.T, listener="S1").binaural_gain_db < gains_db[0]


@pytest.mark.parametrize(("name", "listener"), [("normal", "normal"), ("mild_loss", "N2")])
def test_compared_listeners_get_their_own_binaural_score(antiphasic, name, listener):
    expected = analyze_ears(*antiphasic.T, listener=listener).score
    actual = analyze_ears(*antiphasic.T, listener="child").score_by_listener[name]
    assert actual == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("sample_rate", [11_025, 48_000])
def test_readings_are_independent_of_chunking(antiphasic, sample_rate):
    ears = soxr.resample(antiphasic[:64_000], 16_000, sample_rate)
    meter = ilstream.Meter(sample_rate, binaural=True)
    split_indices = np.sort(np.random.default_rng(0).integers(0, len(ears), 100))
    readings = [each for chunk in np.split(ears, split_indices) for each in meter.process(chunk)]
    expected = ilstream.analyze(ears, sample_rate, binaural=True)
    assert expected.binaural_gain_db > 2
    np.testing.assert_allclose([reading.il for reading in readings], expected.il, atol=1e-3)


def test_scoring_continues_after_a_gap_and_after_binaural_is_switched_on(antiphasic):
    ears = soxr.resample(antiphasic, 16_000, 11_025)
    meter = ilstream.Meter(11_025)
    meter.skip(500)
    meter.process(ears[:60_001])
    meter.options = replace(meter.options, binaural=True)
    meter.skip(3000)
    last = meter.process(ears[63_001:])[-1]
    assert last.binaural_gain_db > 2
    assert len(last.channel_il) == 2


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [((4000,), {}, "has 1"), ((4000, 6), {}, "has 6"), ((4000, 2), {"channel": 1}, "excludes")],
)
def test_input_that_is_not_two_ears_is_rejected(shape, options, cause):
    with pytest.raises(InputError, match=cause):
        ilstream.analyze(np.zeros(shape), 16_000, binaural=True, **options)
    with pytest.raises(InputError, match=cause):
        ilstream.Meter(16_000, binaural=True, **options).process(np.zeros(shape))


def test_without_binaural_unequal_ears_get_a_note_and_no_gain(antiphasic):
    result = analyze_mono(antiphasic, listener={"left": DEAF, "right": "N1"})
    assert any("right ear" in note and "--binaural" in note for note in result.notes)
    assert (result.binaural_gain_db, result.ear_scores) == (None, None)
    assert analyze_mono(antiphasic).notes == []


def test_the_command_reports_the_gain_and_each_ear(antiphasic, tmp_path, capsys):
    soundfile.write(tmp_path / "head.wav", antiphasic, 16_000, "FLOAT")
    (tmp_path / "ears.csv").write_text("Hz,left,right\n500,0,20\n4000,10,40\n")
    command = ["analyze", str(tmp_path / "head.wav"), "--binaural"]
    assert main([*command, "--listener", str(tmp_path / "ears.csv"), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["score"] > summary["ear_scores"]["left"] > summary["ear_scores"]["right"]
    assert summary["binaural_gain_db"] > 2
    assert main(command) == 0
    assert "over the better ear" in capsys.readouterr().out


def test_an_inaudible_talker_scores_0_and_the_advice_is_to_raise_the_level(talker):
    result = analyze_mono(talker, full_scale_db_spl=24)
    assert result.talker_db_spl == pytest.approx(1, abs=3)
    assert result.score < 0.02
    assert result.advice.startswith("Raise the speech level")


def test_a_dialogue_stem_keeps_the_gain_and_each_ears_score(talker, noises):
    ears = talker + render_at_side(noises[0])
    expected, actual = analyze_ears(*ears), analyze_ears(*ears, dialogue=talker)
    assert actual.ear_scores == pytest.approx(expected.ear_scores, abs=0.05)
    assert actual.binaural_gain_db == pytest.approx(expected.binaural_gain_db, abs=0.5)
