"""A user's own directories give the same clips as a prepared corpus."""

import numpy as np
import pytest
import soundfile

from ilstream.errors import InputError
from ilstream.research.data.directories import load_conversation_directory, load_directories
from tests.research.data.repositories import create_noise, encode_wav


def test_a_file_is_resampled_and_labelled_by_its_directory(tmp_path):
    (tmp_path / "music").mkdir()
    soundfile.write(tmp_path / "music" / "a.FLAC", create_noise(1) + 0.1, 8000)
    (tmp_path / "music" / "._a.flac").write_text("a resource fork")
    (clip,) = load_directories([tmp_path], "noise")
    assert (clip.label, clip.duration_s, clip.bandwidth_hz) == ("music", 2, 4000)
    assert (clip.samples.mean(), clip.samples.std()) == pytest.approx((0, 1), abs=1e-3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no audio files"),
        ({"a.wav": b"text"}, "cannot read"),
        ({"a.wav": encode_wav(np.zeros(1000))}, "is silent"),
        ({"a.wav": encode_wav(np.full(1000, np.nan))}, "not finite"),
    ],
    ids=["empty", "not audio", "silent", "NaN"],
)
def test_unusable_audio_is_refused(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_directories([tmp_path], "speech")


def test_conversations_take_their_timings_from_the_table(tmp_path):
    (tmp_path / "train").mkdir()
    for name in "ab":
        (tmp_path / "train" / f"{name}.wav").write_bytes(encode_wav(create_noise(2)))
    table = tmp_path / "timings.csv"
    table.write_text("file,start_s,end_s\ntrain/a.wav,0.5,1\n", encoding="utf-8-sig")
    clips = load_conversation_directory(tmp_path / "train")
    assert [clip.annotations["segments"] for clip in clips] == [[[0.5, 1, ""]], []]
    table.write_text("file;start_s;end_s\na.wav;0,5;1\n")
    with pytest.raises(InputError, match="no comma-separated column 'file'"):
        load_conversation_directory(tmp_path / "train")
