"""Expanding paths, directories and patterns to recordings, and giving those short names."""

import glob
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from ilstream.audio.files import STANDARD_INPUT, is_recording
from ilstream.audio.urls import is_url, redact_url
from ilstream.paths import expand_home
from ilstream.reports.output_files import PathLike


def find_recordings(sources: Iterable[PathLike]) -> list[str]:
    """Return named files as given, and each directory's recordings at any depth, sorted by name.

    A directory that has none, or cannot be listed, stays in the list so that it is reported.
    """
    files: list[str] = []
    for source in map(os.fsdecode, sources):
        for name in _expand_pattern(expand_home(source)):
            files += (_search_directory(name) if is_directory(name) else []) or [name]
    return list(dict.fromkeys(files))


def _expand_pattern(name: str) -> list[str]:
    """Return the matches of a pattern such as *.wav, which Windows' shells do not expand."""
    if is_url(name) or os.path.lexists(name):
        return [name]
    return sorted(glob.glob(name, recursive=True)) or [name]  # noqa: PTH207 (it may be absolute)


def is_directory(name: str) -> bool:
    """Return whether `name` is the path of a directory."""
    return name != STANDARD_INPUT and os.path.isdir(name)  # noqa: PTH112 (this one never raises)


def _search_directory(root: str) -> list[str]:
    files: list[str] = []
    visited_paths = set()
    walk = os.walk(root, onerror=lambda error: files.append(error.filename), followlinks=True)
    for directory, subdirectories, names in walk:
        if (real_path := os.path.realpath(directory)) in visited_paths:  # a cycle of links
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        prefix = directory.rstrip(os.sep) + os.sep
        paths = (prefix + name for name in sorted(names) if not name.startswith("."))
        files += filter(is_recording, paths)
    return files


def get_display_names(files: Iterable[str]) -> list[str]:
    """Return each path as it is and each URL redacted, numbered from the second of one host."""
    names, counts = [], Counter[str]()
    for file in files:
        counts[name := redact_url(file)] += 1
        names.append(f"{name} ({counts[name]})" if name != file and counts[name] > 1 else name)
    return names


def get_relative_paths(files: Sequence[str], sources: Iterable[str] = ()) -> list[Path]:
    """Return paths below the directory that all `files`, and any directory in `sources`, share."""
    directories = _split_paths(list(filter(is_directory, map(expand_home, sources))))
    paths = _split_paths(files)
    levels = zip(*(path[:-1] for path in paths), *directories, strict=False)
    shared_count = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [Path(*path[shared_count:]) for path in paths]


def _split_paths(files: Sequence[str]) -> list[list[str]]:
    """Return the components of each absolute path. A drive or a scheme counts as a directory."""
    paths = []
    for file, name in zip(files, get_display_names(files), strict=True):
        if is_url(file) or name != file:  # a mistyped or unsupported URL is redacted too
            paths.append(name.replace("*", "").replace(":", "_").split("_//", 1))
        else:  # not Path.resolve, so that links keep their names
            drive, *names = Path(os.path.abspath(file)).parts  # noqa: PTH100
            paths.append([drive.replace(":", "").strip("\\/"), *names])
    return paths


def get_short_names(files: Sequence[str], sources: Iterable[str] = ()) -> list[str]:
    """Return `get_relative_paths`, with a suffix only where it distinguishes two files."""
    paths = get_relative_paths(files, sources)
    stems = [(path.parent / path.stem).as_posix() for path in paths]
    counts = Counter(stem.casefold() for stem in stems)
    return [
        stem if counts[stem.casefold()] == 1 and not is_url(file) else path.as_posix()
        for file, stem, path in zip(files, stems, paths, strict=True)
    ]


def get_distinct_suffixes(files: Sequence[str]) -> list[str]:
    """Return the fewest trailing components of each path that distinguish them."""
    paths = _split_paths(files)
    component_count, distinct_count = 1, len(set(map(tuple, paths)))
    while len({tuple(path[-component_count:]) for path in paths}) < distinct_count:
        component_count += 1
    return ["/".join(path[-component_count:]) for path in paths]
