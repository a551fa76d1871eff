"""A prepared corpus: its clips by split, memory-mapped so that worker processes share them.

Each split is a directory with `index.json` and one audio file (a shard) for each source, in which
that source's clips follow one another. The first load decodes each shard to a `.npy` cache.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from ilstream.errors import InputError
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ

SPLITS = ("train", "validation", "test")
VOICE_KINDS = ("speech", "word", "singing")
BACKGROUND_KINDS = ("noise", "event", "babble", "music", "song")
KINDS = (*VOICE_KINDS, *BACKGROUND_KINDS, "room", "conversation", "listening_test")
INDEX_NAME = "index.json"


@dataclass(frozen=True, eq=False, slots=True)
class Clip:
    """One mono recording at 16 kHz.

    Attributes:
        name: Unique in the corpus: the repository and the path in it.
        kind: One of `KINDS`.
        source: The name of the collection that it comes from.
        group: The talker, recording or room. All clips of a group are in one split.
        storage: The shard's cache file, or the samples themselves.
        sample_count: Its length.
        offset: The index of its first sample in `storage`.
        label: The language of a voice, or the class of a sound.
        bandwidth_hz: Half the sample rate of the original, and 8000 at most.
        is_held_out: Whether the `train` split has no clip of `source`.
        annotations: Measurements, and what the source says of the clip.
    """

    name: str
    kind: str
    source: str
    group: str
    storage: Path | np.ndarray = field(repr=False)
    sample_count: int
    offset: int = 0
    label: str = ""
    bandwidth_hz: int = SAMPLE_RATE_HZ // 2
    is_held_out: bool = False
    annotations: dict[str, Any] = field(default_factory=dict)

    @property
    def duration_s(self) -> float:
        return self.sample_count / SAMPLE_RATE_HZ

    @property
    def samples(self) -> np.ndarray:
        """A new float32 array with an RMS of 1."""
        return self.read(0, self.sample_count)

    def read(self, start: int, count: int) -> np.ndarray:
        """Return `samples[start : start + count]` without reading the rest."""
        stored = _map_cache(self.storage) if isinstance(self.storage, Path) else self.storage
        clip = stored[self.offset : self.offset + self.sample_count]
        return clip[start : start + count].astype(np.float32)


@dataclass(frozen=True)
class Corpus:
    """One split. `data_hash` identifies the contents of all three."""

    directory: Path
    split: str
    data_hash: str
    clips: list[Clip] = field(repr=False)

    def select(self, *kinds: str) -> list[Clip]:
        """Return the clips of `kinds`, in a fixed order."""
        if unknown := set(kinds) - set(KINDS):
            raise ValueError(f"unknown kinds {sorted(unknown)}: expected some of {KINDS}")
        return [clip for clip in self.clips if clip.kind in kinds]


def load_corpus(directory: Path, split: str) -> Corpus:
    """Load one of `SPLITS` from the output directory of `scripts/prepare_data.py`."""
    index_path = directory / split / INDEX_NAME
    if not index_path.is_file():
        raise InputError(f"{index_path} does not exist: run scripts/prepare_data.py first")
    clips = []
    try:
        index = json.loads(index_path.read_bytes())
        for shard_name, records in index["shards"].items():
            storage = decode_shard(index_path.resolve().with_name(shard_name), records)
            clips += [Clip(storage=storage, **record) for record in records]
        return Corpus(directory, split, index["data_hash"], clips)
    except (ValueError, KeyError, TypeError, soundfile.LibsndfileError) as error:
        raise InputError(f"{index_path.parent} is damaged: {error}") from None


def decode_shard(shard_path: Path, records: list[dict[str, Any]]) -> Path:
    """Write the shard's cache unless it exists, and return its path.

    The cache holds each clip at an RMS of 1 in float16, whose rounding error stays 66 dB under
    the signal even in the tail of an impulse response.
    """
    cache_path = shard_path.with_suffix(".npy")
    if cache_path.exists():
        return cache_path
    decoded = np.empty(sum(record["sample_count"] for record in records), np.float16)
    with soundfile.SoundFile(shard_path) as shard:
        if shard.frames != len(decoded):
            raise ValueError(f"{shard_path.name} has {shard.frames} samples, not {len(decoded)}")
        for record in records:
            samples = shard.read(record["sample_count"], dtype="float32")
            decoded[record["offset"] :][: len(samples)] = scale_to_unit_rms(samples)
    temporary_path = cache_path.with_suffix(f".{os.getpid()}.npy")
    np.save(temporary_path, decoded)
    temporary_path.replace(cache_path)
    return cache_path


@cache
def _map_cache(cache_path: Path) -> np.ndarray:
    return np.asarray(np.load(cache_path, mmap_mode="r"))


def scale_to_unit_rms(samples: np.ndarray) -> np.ndarray:
    """Return `samples` as float32 with an RMS of 1. Silence stays silence."""
    return (samples / np.sqrt(np.mean(np.square(samples)) + 1e-20)).astype(np.float32)


def group_clips(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    """Return the clips of each talker, recording or room."""
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.group].append(clip)
    return dict(groups)
