"""A mix with its dialogue stem: alignment, buried lines, measured ducking, loudness, excerpts."""

import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile
import soxr
from phonometry.broadcast import integrated_loudness
from scipy.signal import lfilter

import ilstream
from ilstream.audio.files import open_audio
from ilstream.audio.stems import SeparatedMix
from ilstream.cli import main
from ilstream.errors import InputError
from tests.support.recordings import SAMPLE_RATE


def create_noise(speech, snr_db, seed=0):
    noise = np.random.default_rng(seed).standard_normal(len(speech))
    return (noise * speech.std() * 10 ** (-snr_db / 20)).astype(np.float32)


def select_seconds(start_s, end_s):
    return slice(start_s * SAMPLE_RATE, end_s * SAMPLE_RATE)


@pytest.fixture(scope="module")
def parts(speech):
    """Clean dialogue to 8 s, an interlude to 14 s, and buried dialogue to 22 s."""
    dialogue, background = np.zeros((2, 22 * SAMPLE_RATE), np.float32)
    dialogue[select_seconds(0, 8)] = speech[select_seconds(0, 8)]
    dialogue[select_seconds(14, 22)] = speech[select_seconds(8, 16)]
    background[select_seconds(8, 22)] = create_noise(speech, -18)[select_seconds(0, 14)]
    return dialogue / 4, background / 4


@pytest.fixture(scope="module")
def result(parts):
    return ilstream.analyze(sum(parts), SAMPLE_RATE, dialogue=parts[0], excerpts=True)


def test_buried_lines_count_as_lost_and_an_interlude_as_nothing(result):
    assert np.nanmean(result.il[result.time_s < 7.5]) > 0.95
    assert np.isnan(result.il[(result.time_s > 11) & (result.time_s < 13.9)]).all()
    assert np.nanmean(result.il[result.time_s > 15]) < 0.1
    assert (result.masked_s, result.cause) == (0, "noise")
    assert result.score == pytest.approx(0.55, abs=0.1)
    assert result.stretches[-1][:2] == pytest.approx((14, 22), abs=0.6)


def test_the_advised_ducking_reaches_a_good_score_when_it_is_applied(parts, result):
    dialogue, background = (part[select_seconds(14, 22)] for part in parts)
    reduction_db = result.stretches[-1].noise_reduction_db
    enough, too_little = (
        ilstream.analyze(dialogue + background * 10 ** (-db / 20), SAMPLE_RATE).score
        for db in (reduction_db, reduction_db - 3)
    )
    assert too_little < 0.9
    assert enough == pytest.approx(0.92, abs=0.06)
    assert result.stretches[-1].action == f"Lower the background by {reduction_db:.0f} dB"
    assert result.what_if(noise_db=-result.noise_reduction_db).score >= 0.9


def test_a_stem_does_not_change_the_sound_levels_of_the_mix(parts):
    dialogue, background = (part[select_seconds(4, 12)] for part in parts)
    alone, with_stem = (
        ilstream.analyze(dialogue + background, SAMPLE_RATE, full_scale_db_spl=100, dialogue=stem)
        for stem in (None, dialogue)
    )
    assert with_stem.laeq_db == pytest.approx(alone.laeq_db, abs=0.01)
    assert with_stem.band_level_db == pytest.approx(alone.band_level_db, abs=0.01)


def test_dialogue_under_a_louder_voice_is_lost(speech):
    dialogue, other_voice = speech[select_seconds(0, 8)] / 8, speech[select_seconds(12, 20)]
    assert ilstream.analyze(dialogue + other_voice, SAMPLE_RATE, dialogue=dialogue).score < 0.2


def test_a_line_that_is_muted_in_the_mix_is_lost_but_not_to_noise(speech):
    dialogue, mix = speech[select_seconds(0, 14)], speech[select_seconds(0, 14)].copy()
    mix[select_seconds(5, 9)] = 0
    result = ilstream.analyze(mix, SAMPLE_RATE, dialogue=dialogue)
    (stretch,) = result.stretches
    assert stretch[:2] == pytest.approx((5, 9), abs=0.7)
    assert (stretch.cause, stretch.noise_reduction_db) == ("dropouts", None)


def test_a_model_without_causes_gives_no_advice_with_a_stem(speech):
    dialogue = speech[select_seconds(0, 5)]
    mix = dialogue + create_noise(dialogue, 0)
    assert ilstream.analyze(mix, SAMPLE_RATE, dialogue=dialogue, model="paper").advice is None


def test_loudness_agrees_with_the_whole_signal_measurement(parts, result):
    dialogue, background = parts
    expected = [integrated_loudness(x, SAMPLE_RATE) for x in (dialogue + background, dialogue)]
    assert result.programme_lufs == pytest.approx(expected[0], abs=0.05)
    assert result.dialogue_lufs == pytest.approx(expected[1], abs=0.5)
    assert result.background_lufs == pytest.approx(
        integrated_loudness(background, SAMPLE_RATE), abs=0.5
    )


def test_without_a_stem_dialogue_loudness_needs_clean_dialogue(speech):
    stereo = np.tile(soxr.resample(speech[select_seconds(0, 10)], SAMPLE_RATE, 44_100), (2, 1))
    clean = ilstream.analyze(stereo.T, 44_100, loudness=True)
    assert clean.programme_lufs == pytest.approx(integrated_loudness(stereo, 44_100), abs=0.05)
    assert clean.dialogue_lufs == pytest.approx(clean.programme_lufs, abs=1)
    noisy = ilstream.analyze(speech + create_noise(speech, 0), SAMPLE_RATE, loudness=True)
    assert (noisy.dialogue_lufs, noisy.background_lufs) == (None, None)
    assert ilstream.analyze(speech[::2], 8000, loudness=True).programme_lufs is None


@pytest.mark.slow
@pytest.mark.parametrize("offset_s", [-1.2345, 0.5])
def test_a_stem_is_subtracted_despite_offset_rate_gain_eq_and_panning(speech, offset_s):
    padded = np.pad(speech[select_seconds(0, 8)], 2 * SAMPLE_RATE)
    equalised = soxr.resample(lfilter([-0.8, 0.4], 1, padded), SAMPLE_RATE, 48_000)
    dialogue = np.outer(equalised, (1, 0.5)).astype(np.float32)
    background = np.random.default_rng(0).normal(0, dialogue.std(), dialogue.shape)
    stem = soxr.resample(np.pad(padded, (2 * SAMPLE_RATE, 0)), SAMPLE_RATE, 44_100)
    stem = stem[round((2 + offset_s) * 44_100) :]
    separated = SeparatedMix(open_audio(dialogue + background, 48_000), open_audio(stem, 44_100))
    assert separated.offset_s == pytest.approx(offset_s, abs=0.001)
    error = separated.read_parts(100_001, 200_000).dialogue - dialogue[100_001:300_001]
    assert 20 * np.log10(error.std() / dialogue.std()) < -20


@pytest.mark.parametrize(
    ("create_stem", "message"),
    [
        (lambda speech: speech[select_seconds(14, 26)], "not in the mix"),
        (lambda speech: soxr.resample(speech[select_seconds(0, 12)], 1000, 1001), "not in the mix"),
        (lambda speech: speech[:100], "no speech|not in the mix"),
        (lambda speech: np.zeros(SAMPLE_RATE), "is silent"),
        (lambda speech: create_noise(speech, 10)[select_seconds(0, 12)], "no speech"),
    ],
)
def test_a_wrong_stem_is_refused(speech, create_stem, message):
    mix = (speech + create_noise(speech, 10))[select_seconds(0, 12)]
    with pytest.raises(InputError, match=message):
        ilstream.analyze(mix, SAMPLE_RATE, dialogue=create_stem(speech))


def test_the_stem_can_be_samples_with_their_own_rate(speech):
    mix = speech[select_seconds(0, 5)]
    stem = soxr.resample(mix, SAMPLE_RATE, 24_000), 24_000
    assert ilstream.analyze(mix, SAMPLE_RATE, dialogue=stem).dialogue_offset_s == 0


def test_a_stem_is_refused_for_a_test_signal(speech):
    with pytest.raises(InputError, match="not both"):
        ilstream.analyze(speech, 32_000, dialogue=speech, stipa=True)


def test_the_stem_can_be_a_pipe(speech, pipe_bytes):
    dialogue, file = speech[select_seconds(0, 4)], io.BytesIO()
    soundfile.write(file, dialogue, SAMPLE_RATE, "FLOAT", format="WAV")
    mix = dialogue + create_noise(dialogue, -3)
    expected = ilstream.analyze(mix, SAMPLE_RATE, dialogue=dialogue).score
    assert (
        ilstream.analyze(mix, SAMPLE_RATE, dialogue=pipe_bytes(file.getvalue())).score == expected
    )


@pytest.mark.slow
def test_the_command_embeds_each_stretch_as_it_is_and_ducked(parts, wav, tmp_path, capsys):
    mix, stem, page = wav(sum(parts), "mix.wav"), wav(parts[0], "dx.wav"), tmp_path / "mix.html"
    command = ["analyze", str(mix), "--json", "--report", str(page), "--overwrite"]
    assert main([*command, "--dialogue", str(stem), "--excerpts", "--fail-stretch-under=0.5"]) == 3
    worst = json.loads(capsys.readouterr().out)["stretches"][-1]
    html = page.read_text("utf-8")
    original, ducked, *_ = (
        soundfile.read(io.BytesIO(base64.b64decode(text)))[0]
        for text in re.findall(r'data:audio/mpeg;base64,([^"]+)', html)
    )
    assert len(original) / 32_000 == pytest.approx(9, abs=0.7)
    assert 12 < 20 * np.log10(original.std() / ducked.std()) < worst["noise_reduction_db"]
    assert html.index("Worst stretches") < html.index("<svg") < html.index("Details")
    assert main([*command, "--dialogue", str(stem)]) == 0
    assert "<audio" not in page.read_text("utf-8")


def test_excerpts_without_a_stem_have_no_remix(clip):
    excerpts = ilstream.analyze(clip, SAMPLE_RATE, excerpts=True).excerpts
    assert excerpts and all(excerpt.original and not excerpt.remixed for excerpt in excerpts)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mix.wav --excerpts", "needs --report"),
        ("mix.wav dx.wav --dialogue dx.wav", "exactly one"),
        ("mix.wav --dialogue dx.wav --labels dx.wav --overwrite", "is an input"),
        ("mix.wav --dialogue missing.wav", "missing.wav: no such file"),
    ],
)
def test_a_wrong_command_names_its_cause(speech, wav, arguments, message, capsys, monkeypatch):
    monkeypatch.chdir(wav(speech[:SAMPLE_RATE], "mix.wav").parent)
    wav(speech[:SAMPLE_RATE], "dx.wav")
    assert main(["analyze", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
