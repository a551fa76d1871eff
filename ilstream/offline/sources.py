"""The inputs of `rank` and `compare`: one recording, or a directory, a list or a dict of them."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from operator import getitem
from typing import Any

from ilstream.audio.arrays import is_samples, is_samples_and_rate
from ilstream.errors import InputError
from ilstream.offline.batch import DeferredSource, Task
from ilstream.offline.file_discovery import find_recordings, get_display_names, is_directory
from ilstream.paths import expand_home


def is_path(source: Any) -> bool:
    """Return whether `source` names a file, a directory, a pattern or a URL."""
    return isinstance(source, str | os.PathLike)


def is_collection(source: Any) -> bool:
    """Return whether `source` holds several recordings, and is not one recording or a path."""
    if isinstance(source, Mapping):
        return not _is_dataset_item(source)
    if isinstance(source, list | tuple):
        return not source or not (isinstance(source[0], Real) or is_samples_and_rate(source))
    is_numeric = getattr(getattr(source, "dtype", None), "kind", "f") not in "OUT"
    is_array = hasattr(source, "__array__") and is_numeric
    is_single = is_array or is_path(source) or isinstance(source, bytes) or hasattr(source, "read")
    return isinstance(source, Iterable) and not is_single


def _is_dataset_item(item: Mapping[Any, Any]) -> bool:
    audio = item.get("audio")
    is_row = isinstance(audio, Mapping) or hasattr(audio, "get_all_samples")
    return is_row or "sampling_rate" in item or {"bytes", "path"} <= set(item)


def list_sources(collection: Any) -> list[Any]:
    """Return the items of `collection`, such that a damaged row of `datasets` fails by itself.

    That library opens a clip when its row is accessed, and an error there ends an iteration.
    """
    if not any(base.__module__.startswith("datasets.") for base in type(collection).__mro__):
        return list(collection)
    if hasattr(collection, "__len__"):
        loaders = (partial(getitem, collection, index) for index in range(len(collection)))
        return list(map(DeferredSource, loaders))
    if hasattr(collection, "column_name"):  # a column of an IterableDataset
        return [row[collection.column_name] for row in list_sources(collection.source)]
    return list(collection.decode(False) if collection.features else collection)


def create_source_tasks(sources: Any, sample_rate: float | None) -> list[Task]:
    """Return a task for each recording, named by its key, its path or its index."""
    if not is_collection(sources):
        sources = [sources]
    if isinstance(sources, Mapping):
        return [_create_task(source, str(name), sample_rate) for name, source in sources.items()]
    tasks: dict[str | int, Task] = {}
    for index, source in enumerate(list_sources(sources)):
        if is_path(source):
            tasks |= {file: Task(file, file) for file in find_recordings([source])}
        else:
            tasks[index] = _create_task(source, str(index), sample_rate)
    names = get_display_names(task.name for task in tasks.values())
    return [task._replace(name=name) for task, name in zip(tasks.values(), names, strict=True)]


def _create_task(source: Any, name: str, sample_rate: float | None) -> Task:
    if is_path(source):
        source = expand_home(os.fsdecode(source))
        if is_directory(source):
            return Task(InputError("a directory, where one recording is expected"), name)
        return Task(source, name)
    if is_samples_and_rate(source):
        source, sample_rate = source
    elif not is_samples(source):
        return Task(source, name)  # it has its own sample rate, or fails when it is opened
    if sample_rate is None:
        raise InputError("samples need their rate: add sample_rate=, or give (samples, rate) pairs")
    return Task(source, name, sample_rate=sample_rate)
