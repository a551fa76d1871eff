"""Each source's own tables decide which files are used, and who speaks in them."""

import csv
import json
from contextlib import closing
from io import BytesIO
from zipfile import ZipFile

import pytest

from ilstream.research.data.listener_scores import write_listener_table
from ilstream.research.data.readers import READERS
from ilstream.research.data.repository import Repository
from tests.research.data.repositories import commit_files, create_source


@pytest.fixture
def list_recordings(tmp_path):
    def list_recordings(reader, pattern, files, **settings):
        source = create_source(commit_files(tmp_path, files), "speech", pattern, **settings)
        with closing(Repository(tmp_path, source.commit)) as repository:
            return list(READERS[reader](repository, source))

    return list_recordings


def test_files_over_the_size_limit_are_left_out(list_recordings):
    recordings = list_recordings("paths", ".*", {"a": "1234", "b": "12345"}, max_file_bytes=4)
    assert [recording.path for recording in recordings] == ["a"]


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        ("common_voice", ["ann"]),
        ("common_voice_unrejected", ["ann", "cy"]),
        ("common_voice_unlabelled", ["de/clips/3.mp3", "de/clips/4.mp3"]),
    ],
)
def test_common_voice_never_gives_rejected_clips(list_recordings, reader, expected):
    header = "client_id\tpath\tsentence\n"
    files = {f"de/clips/{n}.mp3": "" for n in range(1, 5)} | {
        "de/validated.tsv": header + 'ann\t1.mp3\t"an unclosed quote\n',
        "de/invalidated.tsv": header + "bob\t2.mp3\tx\n",
        "de/other.tsv": header + "cy\t3.mp3\tx\n",
    }
    assert [item.group for item in list_recordings(reader, r".*\.mp3", files)] == expected


def test_speechocean_leaves_out_its_test_split(list_recordings):
    files = {"W/1/a.WAV": "", "W/2/b.WAV": "", "train/wav.scp": "a\tW/1/a.WAV\n"}
    files["train/spk2age"] = "1\t7\n"
    (recording,) = list_recordings("speechocean", r"W/(?P<group>\d)/.*", files)
    assert (recording.group, recording.annotations) == ("1", {"age_years": 7})


def test_esc50_leaves_out_non_commercial_clips(list_recordings):
    clips = {"1-1-A": ("CC0", "rain"), "1-2-A": ("CC-BY-NC", "dog"), "1-3-A": ("CC-BY", "dog")}
    files = {f"audio/{name}-0.wav": "" for name in clips} | {
        "LICENSE": "".join(f"- [{n}.ogg]: from x by y [{v[0]}]\n" for n, v in clips.items()),
        "meta/esc50.csv": "filename,category\n"
        + "".join(f"{name}-0.wav,{value[1]}\n" for name, value in clips.items()),
    }
    assert [(r.path, r.kind, r.label) for r in list_recordings("esc50", "audio/.*", files)] == [
        ("audio/1-1-A-0.wav", "noise", "rain"),
        ("audio/1-3-A-0.wav", "event", "dog"),
    ]


def test_street_recordings_that_mention_people_are_marked(list_recordings):
    files = {"audio/AAAAAAAA.wav": "", "metadata/AAAAAAAA.yml": "what: cars"}
    files |= {"audio/BBBBBBBB.wav": "", "metadata/BBBBBBBB.yml": "what: People talking"}
    recordings = list_recordings("berlin_noise", r"audio/(?P<group>\w+)\.wav", files)
    assert [item.annotations["may_contain_speech"] for item in recordings] == [False, True]


def test_a_call_side_has_only_its_own_talkers_words(list_recordings):
    keys = "speaker_role", "start_ms", "duration_ms", "human_transcript"
    segments = [
        ("agent", 1000, 3000, "hello there"),
        ("caller", 4000, 3000, "hello"),
        ("agent", 8000, 3000, "[noise]"),
        ("agent", 12_000, 500, "yes"),
    ]
    files = {
        "data/audio/agent/x.wav": "",
        "data/metadata/x.json": json.dumps({"agent": {"speaker_id": 46}}),
        "data/transcript/x.json": json.dumps([dict(zip(keys, s, strict=True)) for s in segments]),
    }
    (call,) = list_recordings("calls", r".*\.wav", files)
    assert call.annotations == {"segments": [[1, 4, "46"], [12, 12.5, "46"]]}
    (utterance,) = list_recordings("call_utterances", r".*\.wav", files)
    assert (utterance.group, utterance.span_s) == ("46", (0.8, 4.2))


def test_a_meeting_has_its_own_timings(list_recordings):
    lines = [f"SPEAKER trn0{n} 1 {n}.5 2 <NA> <NA> MEE <NA> <NA>" for n in (0, 1)]
    files = {"trn01.wav": "", "tests/data/debug.train.rttm": "\n".join(lines)}
    (meeting,) = list_recordings("meetings", r"trn(?P<group>\d\d)\.wav", files)
    assert meeting.annotations == {"segments": [[1.5, 3.5, "MEE"]]}


def test_a_pin_stimulus_has_the_score_of_its_sentence_at_its_snr(list_recordings):
    name, archive = "1_babble_-5_utt_7.wav", BytesIO()
    with ZipFile(archive, "w") as file:
        file.writestr(f"PiN_audio_stimuli/{name}", "audio")
    files = {
        "stimuli.zip": archive.getvalue(),
        "PiN.tsv": "Noise_ID\tWER\tShort Utterance\n2\t0.25\tgood day\n0\t1\tgood day\n",
        "PiN_experiment_clean_data.tsv": "filename.1\tShort Utterance\tchallengelevel\n"
        f"{name}\tgood day\tne_2\n{name}\tgood day\t2\n",
    }
    (stimulus,) = list_recordings("pin", r".*\.zip", files)
    assert stimulus.annotations == {"snr_db": -5, "word_accuracy": 0.25, "sentence": "good day"}
    assert stimulus.member == (name, b"audio")


def test_the_listeners_table_holds_each_conditions_mean(tmp_path):
    tables = {
        "saddler2024": "background_condition,correct_word,snr\n1,0.2,-3\n1,0.4,-3\n1,0.8,inf\n",
        "mccloy2018": "score,snr\n1,2\n0,2\n1,2\n1,2\n",
    }
    for study, text in tables.items():
        (tmp_path / "files" / study).mkdir(parents=True)
        (tmp_path / "files" / study / "scores.csv").write_text(text)
    write_listener_table(tmp_path)
    assert list(csv.reader((tmp_path / "listeners.csv").read_text().splitlines()))[:3] == [
        ["study", "masker", "snr_db", "score", "ceiling"],
        ["saddler2024", "babble_8_talkers", "-3.0", "0.3", "0.8"],
        ["mccloy2018", "speech_shaped_noise", "2.0", "0.75", ""],
    ]
