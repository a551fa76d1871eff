"""Sets of recordings, paired by name and analysed for a comparison."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ilstream.audio.files import STANDARD_INPUT
from ilstream.audio.urls import is_url, redact_url
from ilstream.errors import InputError
from ilstream.listeners import ListenerLike, get_listener
from ilstream.offline.ambient import measure_ambient
from ilstream.offline.batch import Task, load_source, score_tasks
from ilstream.offline.file_discovery import get_distinct_suffixes, get_short_names, is_directory
from ilstream.offline.sources import create_source_tasks, is_collection, is_path, list_sources
from ilstream.paths import expand_home
from ilstream.pipeline.options import ModelChoice, Options
from ilstream.reports.survey.comparison import Comparison
from ilstream.reports.survey.entries import Summarizable
from ilstream.reports.survey.marks import create_marks
from ilstream.reports.survey.names import get_natural_sort_key, normalize_name


class Pairing:
    """The tasks of each set, by position. A position has one spelling in all the sets."""

    def __init__(self, sources: Sequence[Any], sample_rate: float | None = None) -> None:
        if len(sources) == 1 and is_collection(sources[0]):
            sources = sources[0]
        source_by_name = _name_sets(sources)
        if not source_by_name:
            raise InputError("there is nothing to compare")
        are_single = all(map(_is_single_recording, source_by_name.values()))
        spellings: dict[str, str] = {}
        self._sets: dict[str, dict[str, Task]] = {name: {} for name in source_by_name}
        for name, source in source_by_name.items():
            if are_single and not is_path(source):
                source = {name: source}
            tasks, pairs = self._sets[name], _list_positions(name, source, sample_rate)
            own_spellings = {position for position, _ in pairs}
            for position, task in pairs:
                spelling = spellings.setdefault(normalize_name(position), position)
                if spelling in tasks or spelling in own_spellings:  # as with seat1 beside seat01
                    spelling = position
                tasks["" if are_single else spelling] = task
        self.tasks = [task for tasks in self._sets.values() for task in tasks.values()]
        self.positions = [key or name for name, tasks in self._sets.items() for key in tasks]

    def analyze_impulse_responses(self, **options: Any) -> list[Summarizable | str]:
        """Return each task's result, or the message of its error. Invalid `options` raise."""
        from ilstream.offline.impulse_response import measure_response, resolve_conditions

        conditions = resolve_conditions(**options)
        rooms: list[Summarizable | str] = []
        for task in map(load_source, self.tasks):
            if isinstance(task.source, InputError):
                rooms.append(f"{task.name}: {task.source}")
                continue
            try:
                rooms.append(measure_response(task.source, task.sample_rate, conditions))
            except InputError as error:
                rooms.append(str(error))
        return rooms

    def create_comparison(self, results: Iterable[Summarizable | str], *marks: Any) -> Comparison:
        """Return the comparison of `results`, one for each task; `marks` as in `Comparison`."""
        remaining = iter(results)
        sets = {
            name: dict(zip(tasks, remaining, strict=False)) for name, tasks in self._sets.items()
        }
        return Comparison(sets, *marks)


def _name_sets(sources: Any) -> dict[str, Any]:
    if isinstance(sources, Mapping):
        return {str(name): source for name, source in sources.items()}
    sources = list_sources(sources)
    paths = [expand_home(os.fsdecode(source)) for source in sources if is_path(source)]
    names, source_by_name = iter(get_distinct_suffixes(paths)), {}
    for index, source in enumerate(sources):
        name = next(names) if is_path(source) else str(index)
        source_by_name[f"{name} ({index})" if name in source_by_name else name] = source
    return source_by_name


def _is_single_recording(source: Any) -> bool:
    if not is_path(source):
        return not is_collection(source)
    name = expand_home(os.fsdecode(source))
    is_file = os.path.lexists(name) and not is_directory(name)
    return name == STANDARD_INPUT or is_url(name) or is_file


def _list_positions(name: str, source: Any, sample_rate: float | None) -> list[tuple[str, Task]]:
    tasks = create_source_tasks(source, sample_rate)
    is_unmatched_path = (
        is_path(source) and len(tasks) == 1 and not _is_single_recording(tasks[0].source)
    )
    if not tasks or is_unmatched_path:
        location = redact_url(str(source)) if is_path(source) else name
        raise InputError(f"{location}: no recordings were found there")
    if isinstance(source, Mapping) or not all(is_path(task.source) for task in tasks):
        return [(task.name, task) for task in tasks]
    directories = [os.fsdecode(source)] if is_path(source) else []
    names = get_short_names([task.source for task in tasks], directories)
    pairs = list(zip(names, tasks, strict=True))
    return sorted(pairs, key=lambda pair: get_natural_sort_key(pair[0])) if directories else pairs


def compare(
    *sets: Any,
    sample_rate: float | None = None,
    mark: float | None = None,
    sti_mark: float | None = None,
    allow_masked: bool = False,
    impulse: bool = False,
    model: ModelChoice = "default",
    threshold: float | None = None,
    channel: int | None = None,
    track: int | None = None,
    listener: ListenerLike = "normal",
    full_scale_db_spl: float | None = None,
    binaural: bool = False,
    stipa: bool = False,
    ambient: Any = None,
    speech_level_db: float | None = None,
    jobs: int = 1,
) -> Comparison:
    """Analyse sets of recordings, and compare each with the one of its name in the first set.

    Args:
        sets: each is one recording, or many as `rank` takes them. Lists of arrays are paired by
            index, and single recordings with each other. One list or dict alone holds the sets, so
            a dict can name them.
        sample_rate: in Hz, for arrays that do not come as `(samples, rate)` pairs.
        mark: the score that passes. If neither mark is given, they are 0.9 and 0.5.
        sti_mark: the STI that passes.
        allow_masked: whether a recording with much masked time can pass.
        impulse: whether the recordings are sweeps or impulse responses.
        speech_level_db: with `impulse`, as in `analyze_impulse_response`.
        jobs: as in `rank`.
        model, threshold, channel, track, listener, full_scale_db_spl, binaural, stipa, ambient:
            as in `analyze`.

    Returns:
        A `Comparison`. A recording that cannot be read is listed in its `errors`.

    Example:
        >>> noisy = speech + np.random.default_rng(0).normal(0, 0.1, len(speech))
        >>> comparison = ilstream.compare({"noisy": noisy, "clean": speech}, sample_rate=16_000)
        >>> comparison.summaries()[1]["score_changed"]
        True
    """
    marks = mark, sti_mark, allow_masked
    create_marks(*marks)  # raises before any recording is read
    if speech_level_db is not None and not impulse:
        raise InputError("speech_level_db applies only with impulse=True")
    pairing = Pairing(sets, sample_rate)
    if impulse:
        rooms = pairing.analyze_impulse_responses(
            channel=channel,
            ambient=ambient,
            full_scale_db_spl=full_scale_db_spl,
            speech_level_db=speech_level_db,
            sample_rate=sample_rate,
            track=track,
        )
        return pairing.create_comparison(rooms, *marks)
    options = Options(
        model=model,
        threshold=threshold,
        channel=channel,
        track=track,
        listener=get_listener(listener),
        full_scale_db_spl=full_scale_db_spl,
        binaural=binaural,
        stipa=stipa,
        ambient_power=measure_ambient(ambient, channel, sample_rate),
    )
    outcomes = list(score_tasks(pairing.tasks, options, jobs=jobs))
    return pairing.create_comparison((each.result or str(each.error) for each in outcomes), *marks)
