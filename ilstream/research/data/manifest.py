"""The manifest: each source's repository, commit, licence and rules, from `sources/*.toml`."""

import re
import tomllib
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path

from ilstream.errors import InputError
from ilstream.research.data.corpus import KINDS

MANIFEST_DIRECTORY = Path(__file__).with_name("sources")


@dataclass(frozen=True)
class Source:
    """Files of one kind in one public repository.

    Attributes:
        name: The collection's name. Entries that share talkers share a name.
        repository: Its owner and name on GitHub.
        commit: The full hash of the commit to read.
        licence: The files' licence.
        credit: Who made them.
        kind: One of `corpus.KINDS`, or "file" for files that are copied as they are.
        patterns: Regular expressions, of which a path must match one. The named groups `group`
            and `label` give those attributes of the clip. Without `group`, the path is used.
        reader: The key in `readers.READERS` of the function that applies the source's tables.
        label: The label of clips whose pattern gives none.
        max_file_bytes: Larger files are left out.
        min_range_db: Voices with less dynamic range are left out as noisy.
        max_group_s: No further clip of a group is added once it has this much audio.
        max_group_clips: Nor once it has this many clips.
        max_total_s: Nor once the source has this much audio.
        is_lossless: Whether the `train` split is stored without loss, as the other two always are.
        validation: Wildcard patterns, separated by spaces, for the groups of that split.
        train: Likewise, for groups that are not in `validation`.
        test: Likewise, for groups that are in neither.
        evaluation_share: Of the remaining groups, the share that goes to `validation`, and to
            `test`. A hash of the group decides. The rest go to `train`.
    """

    name: str
    repository: str
    commit: str
    licence: str
    credit: str
    kind: str
    patterns: list[str]
    reader: str = "paths"
    label: str = ""
    max_file_bytes: int | None = None
    min_range_db: float = 30.0
    max_group_s: float = float("inf")
    max_group_clips: float = float("inf")
    max_total_s: float = float("inf")
    is_lossless: bool = False
    validation: str = ""
    train: str = ""
    test: str = ""
    evaluation_share: float = 0.0

    def __post_init__(self) -> None:
        if self.kind not in (*KINDS, "file"):
            raise ValueError(f"kind of {self.name}: expected 'file' or one of {KINDS}")
        for pattern in self.patterns:
            re.compile(pattern)

    def assign_split(self, group: str) -> str:
        """Return the split of a talker, recording or room."""
        for split in ("validation", "train", "test"):
            if any(fnmatchcase(group, pattern) for pattern in getattr(self, split).split()):
                return split
        fraction = int(compute_hash(group)[:8], 16) / 16**8
        if fraction < 2 * self.evaluation_share:
            return "validation" if fraction < self.evaluation_share else "test"
        return "train"

    def describe_selection(self) -> str:
        """Return every setting that affects the prepared audio."""
        return repr(asdict(self) | {"licence": None, "credit": None})


def compute_hash(text: str) -> str:
    """Return the SHA-256 of `text` in hexadecimal."""
    return sha256(text.encode()).hexdigest()


def load_manifest(directory: Path = MANIFEST_DIRECTORY) -> list[Source]:
    """Read the `[[source]]` tables of every TOML file in `directory`."""
    sources = []
    for path in sorted(directory.glob("*.toml")):
        try:
            tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))["source"]
            sources += [Source(**table) for table in tables]
        except (ValueError, KeyError, TypeError, re.error) as error:
            raise InputError(f"{path} is not a valid manifest: {error}") from None
    if not sources:
        raise InputError(f"no sources are listed in {directory}/*.toml")
    return sources
