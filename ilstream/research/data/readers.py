"""Lists a source's recordings, with the talkers, classes and timings from its own tables."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any
from zipfile import ZipFile

from ilstream.research.data.manifest import Source
from ilstream.research.data.repository import Repository

_ESC50_CONTINUOUS_CLASSES = re.compile(
    "airplane|chainsaw|crackling_fire|crickets|engine|helicopter|insects|rain|sea_waves"
    "|thunderstorm|train|vacuum_cleaner|washing_machine|wind"
)
_BERLIN_VOICE_WORDS = re.compile(
    "people|ppl|person|talk|announce|child|kid|choir|guide|human|menschen|leute|kind|durchsage"
)
_MIN_UTTERANCE_MS = 2000
_UTTERANCE_MARGIN_S = 0.2


@dataclass(frozen=True)
class Recording:
    """A candidate for a clip: the file at `path`, a span of it, or a member of that archive."""

    path: str
    kind: str
    group: str
    label: str
    annotations: dict[str, Any] = field(default_factory=dict)
    span_s: tuple[float, float] | None = None
    member: tuple[str, bytes] | None = None

    @property
    def name(self) -> str:
        if self.span_s:
            return f"{self.path}#{self.span_s[0]:.2f}"
        return f"{self.path}#{self.member[0]}" if self.member else self.path


def list_paths(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield each file that matches one of `source.patterns`."""
    patterns = [re.compile(pattern) for pattern in source.patterns]
    limit = source.max_file_bytes
    for path, (_, size_bytes) in repository.blobs.items():
        if limit and (size_bytes is None or size_bytes > limit):
            continue
        if match := next(filter(None, (pattern.fullmatch(path) for pattern in patterns)), None):
            fields = match.groupdict()
            group, label = fields.get("group") or path, fields.get("label") or source.label
            yield Recording(path, source.kind, group, label)


def _read_talkers(repository: Repository, *table_names: str) -> dict[str, str]:
    """Return the talker of each clip's path in Common Voice tables of those names."""
    return {
        str(path.parent / "clips" / row["path"]): row["client_id"][:16]
        for path in map(PurePosixPath, repository.blobs)
        if path.name in table_names
        for row in repository.read_table(str(path))
    }


def list_common_voice(
    repository: Repository, source: Source, table_names: tuple[str, ...] = ("validated.tsv",)
) -> Iterator[Recording]:
    """Yield the clips that the tables list, with their talkers."""
    talkers = _read_talkers(repository, *table_names)
    for recording in list_paths(repository, source):
        if recording.path in talkers:
            yield replace(recording, group=talkers[recording.path])


def list_common_voice_unlabelled(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield the clips that listeners have neither approved nor rejected."""
    listed = _read_talkers(repository, "validated.tsv", "invalidated.tsv")
    return (item for item in list_paths(repository, source) if item.path not in listed)


def list_speechocean(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield the corpus's own training split, with each talker's age."""
    paths = set(repository.read_text("train/wav.scp").split()[1::2])
    ages = dict(line.split() for line in repository.read_text("train/spk2age").splitlines())
    for recording in list_paths(repository, source):
        if recording.path in paths:
            yield replace(recording, annotations={"age_years": int(ages[recording.group])})


def list_esc50(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield the clips that were cut from CC0 or CC BY recordings, with their classes."""
    licence_text = repository.read_text("LICENSE")
    free = set(re.findall(r"^- \[(\S+)\.ogg\].*\[(?:CC0|CC-BY)\]\s*$", licence_text, re.MULTILINE))
    classes = {row["filename"]: row["category"] for row in repository.read_table("meta/esc50.csv")}
    for recording in list_paths(repository, source):
        filename = PurePosixPath(recording.path).name
        if filename.rsplit("-", 1)[0] in free:
            kind = "noise" if _ESC50_CONTINUOUS_CLASSES.fullmatch(classes[filename]) else "event"
            yield replace(recording, kind=kind, label=classes[filename])


def list_berlin_noise(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield the recordings, marking those whose description mentions people."""
    descriptions = {
        PurePosixPath(path).name[:8]: repository.read_text(path).lower()
        for path in repository.blobs
        if path.startswith("metadata/")
    }
    for recording in list_paths(repository, source):
        has_people = _BERLIN_VOICE_WORDS.search(descriptions.get(recording.group, "people"))
        yield replace(recording, annotations={"may_contain_speech": bool(has_people)})


def _list_call_sides(
    repository: Repository, source: Source
) -> Iterator[tuple[Recording, list[dict[str, Any]]]]:
    """Yield each side of a HarperValleyBank call with its segments that hold words."""
    for recording in list_paths(repository, source):
        path = PurePosixPath(recording.path)
        role = path.parent.name
        metadata = json.loads(repository.read_text(f"data/metadata/{path.stem}.json"))
        segments = [
            segment
            for segment in json.loads(repository.read_text(f"data/transcript/{path.stem}.json"))
            if segment["speaker_role"] == role
            and re.sub(r"\[\w+\]", "", segment["human_transcript"]).strip()
        ]
        yield replace(recording, group=str(metadata[role]["speaker_id"])), segments


def _get_span_s(segment: dict[str, Any]) -> tuple[float, float]:
    return segment["start_ms"] / 1000, (segment["start_ms"] + segment["duration_ms"]) / 1000


def list_calls(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield whole sides of calls, with the times of their speech."""
    for recording, segments in _list_call_sides(repository, source):
        if timings := [[*_get_span_s(segment), recording.group] for segment in segments]:
            yield replace(recording, annotations={"segments": timings})


def list_call_utterances(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield the calls' longer segments that hold only words."""
    for recording, segments in _list_call_sides(repository, source):
        for segment in segments:
            is_plain = not re.search(r"[\[<]", segment["human_transcript"])
            if is_plain and segment["duration_ms"] >= _MIN_UTTERANCE_MS:
                start_s, end_s = _get_span_s(segment)
                span_s = max(start_s - _UTTERANCE_MARGIN_S, 0), end_s + _UTTERANCE_MARGIN_S
                yield replace(recording, span_s=span_s)


def list_meetings(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield pyannote's excerpts of AMI meetings, with the times of their speech."""
    segments = defaultdict(list)
    for line in repository.read_text("tests/data/debug.train.rttm").splitlines():
        _, excerpt, _, start_s, duration_s, _, _, talker, *_ = line.split()
        end_s = round(float(start_s) + float(duration_s), 3)
        segments[excerpt[-2:]].append([float(start_s), end_s, talker])
    for recording in list_paths(repository, source):
        yield replace(recording, annotations={"segments": segments[recording.group]})


def list_pin(repository: Repository, source: Source) -> Iterator[Recording]:
    """Yield the stimuli of Paraphrases in Noise, with the share of words that listeners got."""
    accuracies = {  # despite its name, the column WER holds the share of correct words
        (row["Short Utterance"], row["Noise_ID"]): float(row["WER"])
        for row in repository.read_table("PiN.tsv")
    }
    stimuli = {
        row["filename.1"]: (row["Short Utterance"], row["challengelevel"].removeprefix("ne_"))
        for row in repository.read_table("PiN_experiment_clean_data.tsv")
    }
    for recording in list_paths(repository, source):
        archive = ZipFile(BytesIO(repository.read_bytes(recording.path)))
        for filename, (sentence, condition) in stimuli.items():
            annotations = {
                "snr_db": int(filename.split("_")[-3]),
                "word_accuracy": accuracies[sentence, condition],
                "sentence": sentence,
            }
            member = filename, archive.read(f"PiN_audio_stimuli/{filename}")
            yield replace(recording, annotations=annotations, member=member)


READERS: dict[str, Callable[[Repository, Source], Iterator[Recording]]] = {
    "paths": list_paths,
    "common_voice": list_common_voice,
    "common_voice_unrejected": partial(
        list_common_voice, table_names=("validated.tsv", "other.tsv")
    ),
    "common_voice_unlabelled": list_common_voice_unlabelled,
    "speechocean": list_speechocean,
    "esc50": list_esc50,
    "berlin_noise": list_berlin_noise,
    "calls": list_calls,
    "call_utterances": list_call_utterances,
    "meetings": list_meetings,
    "pin": list_pin,
}
