"""A corpus prepared from a git repository holds the right audio in the right splits."""

import pickle
import runpy
import shutil
import sys
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import av
import numpy as np
import pytest
import soxr
from scipy.io import savemat
from scipy.signal import correlate

from ilstream.errors import InputError
from ilstream.research.data.corpus import SPLITS, group_clips, load_corpus
from ilstream.research.data.preparation import prepare_corpus
from tests.research.data.repositories import (
    REPOSITORY,
    commit_files,
    create_noise,
    create_source,
    encode_wav,
)

SCRIPT = Path(__file__).parents[3] / "scripts" / "prepare_data.py"
TALKER_PATTERN = r"speech/(?P<group>\w+)/.*\.wav"


def encode_m4a(samples):
    file = BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("aac", 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate = 16_000
        container.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()


@pytest.fixture(scope="module")
def response():
    tail = create_noise(0.5) * 10 ** (-3 * np.arange(8000) / 8000)
    return np.r_[np.zeros(500), 1, tail]


@pytest.fixture(scope="module")
def clones(tmp_path_factory, speech, response):
    """The directory of clones, and the sources that are in it."""
    directory, sentence = tmp_path_factory.mktemp("clones"), speech[:48_000]
    room = BytesIO()
    savemat(room, {"h_air": response, "air_info": {"fs": 16_000}})
    files = {f"speech/{t}/{n}.wav": encode_wav(sentence) for t in "abc" for n in range(3)} | {
        "speech/noisy/0.wav": encode_wav(sentence + create_noise(3, level=0.01)),
        "phone/ñ 0.wav": encode_wav(soxr.resample(sentence, 16_000, 8000), 8000),
        "noise/long.wav": encode_wav(create_noise(5, seed=1)),
        "noise/short.wav": encode_wav(np.pad(create_noise(1, seed=2), 8000)),
        "noise/silent.wav": encode_wav(np.zeros(16_000)),
        "noise/street.m4a": encode_m4a(create_noise(1)),
        "rooms/hall.mat": room.getvalue(),
        "weights/model.bin": b"weights",
    }
    commit = commit_files(directory / REPOSITORY, files)
    return directory, [
        create_source(commit, "speech", TALKER_PATTERN, max_group_s=4, validation="b", test="c"),
        create_source(commit, "speech", "phone/.*", "phone", test="*"),
        create_source(commit, "noise", r"noise/(?P<label>\w+)\..*", "noise"),
        create_source(commit, "room", "rooms/.*", "rooms"),
        create_source(commit, "file", "weights/.*", "network"),
    ]


@pytest.fixture(scope="module")
def corpora(clones, tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    prepare_corpus(clones[1], clones[0], directory)
    return {split: load_corpus(directory, split) for split in SPLITS}


def test_talkers_are_split_screened_and_capped(corpora):
    counts = {
        split: {group: len(clips) for group, clips in group_clips(corpus.select("speech")).items()}
        for split, corpus in corpora.items()
    }
    assert counts == {
        "train": {"toy/a": 2},
        "validation": {"toy/b": 2},
        "test": {"toy/c": 2, "phone/phone/ñ 0.wav": 1},
    }


def test_a_source_that_is_absent_from_train_is_held_out(corpora):
    attributes = {(c.source, c.is_held_out, c.bandwidth_hz) for c in corpora["test"].clips}
    assert attributes == {("toy", False, 8000), ("phone", True, 4000)}


@pytest.mark.parametrize(("split", "min_correlation"), [("train", 0.98), ("test", 0.9999)])
def test_clips_hold_the_original_audio_at_unit_rms(corpora, speech, split, min_correlation):
    for clip in corpora[split].select("speech")[:2]:
        start = correlate(speech[:48_000], clip.samples, "valid").argmax()
        original = speech[start : start + clip.sample_count]
        assert np.corrcoef(original[80:-80], clip.samples[80:-80])[0, 1] > min_correlation
        assert clip.samples.std() == pytest.approx(1, abs=0.01)


def test_backgrounds_lose_their_padding_and_silent_ones_are_dropped(corpora):
    durations_s = {clip.label: clip.duration_s for clip in corpora["train"].select("noise")}
    assert durations_s == pytest.approx({"long": 5, "short": 1, "street": 1}, abs=0.1)


def test_a_room_keeps_its_decay(corpora, response):
    samples = corpora["train"].select("room")[0].samples
    assert abs(samples).argmax() == 8
    assert len(samples) > 6000
    np.testing.assert_allclose(samples[8:6000] / samples[8], response[500:6492], 2e-3, 1e-6)


def test_files_are_copied(corpora):
    assert (corpora["train"].directory / "files/network/model.bin").read_bytes() == b"weights"


def test_a_clip_is_pickled_without_its_samples_and_reads_only_its_own(corpora):
    clip = corpora["train"].select("speech")[0]
    content = pickle.dumps(clip)
    assert len(content) < 1000
    tail = pickle.loads(content).read(clip.sample_count - 10, 500)
    np.testing.assert_array_equal(tail, clip.samples[-10:])


def test_the_data_hash_repeats_and_follows_the_rules(clones, corpora, tmp_path):
    directory, (talkers, *others) = clones
    expected = corpora["train"].data_hash
    assert prepare_corpus([*others, replace(talkers, credit="X")], directory, tmp_path) == expected
    assert prepare_corpus([*others, replace(talkers, test="")], directory, tmp_path) != expected
    assert len(load_corpus(tmp_path, "train").select("speech")) == 4


def test_a_second_run_reuses_finished_sources(clones, corpora, monkeypatch):
    monkeypatch.delattr("ilstream.research.data.preparation.Repository")
    train = corpora["train"]
    assert prepare_corpus(clones[1], clones[0], train.directory) == train.data_hash


def test_a_missing_commit_or_an_unmatched_pattern_is_named(clones, tmp_path):
    directory, (source, *_) = clones
    with pytest.raises(InputError, match="no clone of owner/name@111111111111"):
        prepare_corpus([replace(source, commit="1" * 40)], directory, tmp_path)
    with pytest.raises(InputError, match="unknown readers"):
        prepare_corpus([replace(source, reader="other")], directory, tmp_path)
    with pytest.raises(InputError, match="no file of owner/name matches"):
        prepare_corpus([replace(source, patterns=["absent"])], directory, tmp_path)
    with pytest.raises(InputError, match=r"cannot decode weights/model\.bin"):
        prepare_corpus([replace(source, patterns=["weights/.*"])], directory, tmp_path)


def test_a_missing_or_truncated_corpus_is_refused(corpora, tmp_path):
    with pytest.raises(InputError, match=r"run scripts/prepare_data\.py"):
        load_corpus(tmp_path, "train")
    ignore = shutil.ignore_patterns("*.npy")
    shutil.copytree(corpora["train"].directory / "train", tmp_path / "train", ignore=ignore)
    shard = next(tmp_path.glob("train/noise-*.ogg"))
    shard.write_bytes(shard.read_bytes()[:20_000])
    with pytest.raises(InputError, match="train is damaged"):
        load_corpus(tmp_path, "train")


def test_the_command_downloads_and_prepares(clones, tmp_path, monkeypatch, capsys):
    directory, (source, *_) = clones
    (tmp_path / "toy.toml").write_text(
        f"[[source]]\nname = 'toy'\nrepository = '{REPOSITORY}'\ncommit = '{source.commit}'\n"
        f"licence = 'CC0'\ncredit = 'Nobody'\nkind = 'speech'\npatterns = ['{TALKER_PATTERN}']\n"
    )
    options = ["--download", "--server", directory.as_uri(), "--manifest", tmp_path, "--jobs", 1]
    arguments = [SCRIPT, tmp_path / "clones", tmp_path / "corpus", *options]
    monkeypatch.setattr(sys, "argv", [str(argument) for argument in arguments])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    corpus = load_corpus(tmp_path / "corpus", "train")
    assert len(corpus.clips) == 9
    assert f"data hash: {corpus.data_hash}" in capsys.readouterr().out
