"""Scoring many recordings, where a failure affects only its own recording."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

from ilstream.audio.files import STANDARD_INPUT, open_audio, unpack_dataset_item
from ilstream.audio.urls import is_url, redact_url
from ilstream.errors import IlstreamError, InputError, OutputError
from ilstream.models.catalogue import SHIPPED, load_model
from ilstream.offline.analysis import analyze_audio
from ilstream.offline.file_discovery import get_display_names, get_short_names, is_directory
from ilstream.offline.interrupts import interrupt_guard
from ilstream.offline.mix import NO_MIX_OPTIONS, MixOptions, ReadingListener
from ilstream.offline.workers import run_tasks
from ilstream.paths import expand_home
from ilstream.pipeline.options import Options
from ilstream.pipeline.readings import Reading
from ilstream.reports.csv_log import CsvLog
from ilstream.reports.records import Records
from ilstream.results.result import Result

NAME_FIELD = "{name}"

Summary = dict[str, Any]


@dataclass(frozen=True)
class DeferredSource:
    """A source that `load` returns on demand, such as a row of a dataset."""

    load: Callable[[], Any]


class Task(NamedTuple):
    """A recording, and the records to write for it."""

    source: Any  # what `analyze` takes, with a path as a str; a DeferredSource; or its error
    name: str  # for display, so a URL is redacted
    records: Records = Records()
    sample_rate: float | None = None  # of samples
    mix_options: MixOptions = NO_MIX_OPTIONS


class Outcome(NamedTuple):
    """`Result.summary`, with an "error" if it could not be read or a record was not written."""

    summary: Summary
    result: Result | None = None

    @property
    def error(self) -> str | None:
        """The error message, or None on success."""
        return self.summary.get("error")


type OutcomeHook = Callable[[int, Outcome], Outcome]


def create_tasks(files: Sequence[str], records: Records) -> list[Task]:
    """Return a task for each file, with its short name for "{name}" in the records' paths."""
    for path in records.paths:
        if len(files) > 1 and NAME_FIELD not in path:
            example = Path(path).parent / f"{NAME_FIELD}{Path(path).suffix or '.csv'}"
            raise OutputError(f'{len(files)} files cannot share {path}: write "{example}" instead')
    short_names = get_short_names(files) if records.paths else files
    return [
        Task(file, name, records.map_paths(methodcaller("replace", NAME_FIELD, short_name)))
        for file, name, short_name in zip(files, get_display_names(files), short_names, strict=True)
    ]


def score_tasks(
    tasks: Sequence[Task],
    options: Options,
    *,
    jobs: int = 1,
    keep_results: bool = True,
    on_outcome: OutcomeHook = lambda _, outcome: outcome,
) -> Generator[Outcome]:
    """Yield each task's outcome, in task order. Invalid options raise before any is scored.

    `on_outcome` gets each index and outcome in order of completion, and returns the outcome to
    yield. Without `keep_results`, workers return only summaries, which are much smaller.
    """
    load_model(options.model)
    if jobs < 1 and jobs != -1:
        raise InputError(f"jobs must be 1 or more, or -1 for every core, not {jobs}")
    if jobs == 1 or len(tasks) < 2 or not all(map(_is_serializable, tasks)):
        score = partial(_score_isolated, options, keep_results)
        indexed_outcomes = ((index, score(load_source(task))) for index, task in enumerate(tasks))
    else:
        directory = Path.cwd()  # a worker may have started in another one
        if isinstance(options.model, str | os.PathLike) and options.model not in SHIPPED:
            options = replace(options, model=directory / expand_home(options.model))
        indexed_outcomes = run_tasks(
            partial(_score_isolated, options, keep_results),
            (_make_paths_absolute(load_source(task), directory) for task in tasks),
            jobs=jobs,
            prepare_retry=_allow_overwrite,
            report_crash=partial(
                _create_failure, error="its worker was killed, perhaps out of memory"
            ),
        )
    completed, next_index = {}, 0
    with closing(indexed_outcomes):
        for index, outcome in indexed_outcomes:
            completed[index] = on_outcome(index, outcome)
            while next_index in completed:
                yield completed.pop(next_index)
                next_index += 1


def _is_serializable(task: Task) -> bool:
    if isinstance(task.source, str):
        return task.source != STANDARD_INPUT
    return not hasattr(task.source, "read")


def load_source(task: Task) -> Task:
    """Return `task` with a dataset's item unpacked: its decoder cannot be sent to a worker."""
    try:
        source = task.source.load() if isinstance(task.source, DeferredSource) else task.source
        return task._replace(source=unpack_dataset_item(source))
    except Exception as error:
        return task._replace(source=InputError(_describe_error(error)))


def _make_paths_absolute(task: Task, directory: Path) -> Task:
    if isinstance(task.source, Path):
        task = task._replace(source=directory / expand_home(task.source))
    elif isinstance(task.source, str) and not is_url(task.source):
        task = task._replace(source=os.path.join(directory, task.source))  # noqa: PTH118 (a str)
    return task._replace(records=task.records.map_paths(partial(os.path.join, directory)))


def _allow_overwrite(task: Task) -> Task:
    """Paths are checked before a run, so a record that exists now is the first attempt's."""
    return task._replace(records=task.records._replace(overwrite=True))


def _describe_error(error: Exception) -> str:
    message = str(error).strip().partition("\n")[0]
    return message if isinstance(error, IlstreamError) else f"{type(error).__name__}: {message}"


def _create_failure(task: Task, error: str) -> Outcome:
    if isinstance(task.source, str | Path):
        error = error.removeprefix(f"{redact_url(str(task.source))}: ")
    unscored: Summary = {"score": None, "margin_db": None, "onsets_s": []}
    return Outcome({"file": task.name, **unscored, "error": f"{task.name}: {error}"})


def _score_isolated(options: Options, keep_result: bool, task: Task) -> Outcome:
    """Call `score_task`, and convert any exception to the failure of this task alone."""
    try:
        outcome = score_task(options, task)
    except BrokenPipeError:
        raise
    except Exception as error:
        return _create_failure(task, _describe_error(error))
    return outcome if keep_result else Outcome(outcome.summary)


def score_task(options: Options, task: Task, on_readings: ReadingListener | None = None) -> Outcome:
    """Score one recording and write its records, passing its readings to `on_readings`."""
    if isinstance(task.source, Exception):
        return _create_failure(task, _describe_error(task.source))
    if isinstance(task.source, str) and is_directory(task.source):
        return _create_failure(task, "no recordings were found in this directory")
    errors: list[str] = []
    try:
        result = _analyze_source(options, task, [on_readings] if on_readings else [], errors)
    except (InputError, OutputError) as error:
        return _create_failure(task, str(error))
    try:
        task.records.write(result)
    except OutputError as error:
        errors.append(str(error))
    return Outcome(result.summary() | ({"error": "; ".join(errors)} if errors else {}), result)


def _analyze_source(
    options: Options, task: Task, listeners: list[ReadingListener], errors: list[str]
) -> Result:
    def notify_listeners(readings: list[Reading]) -> None:
        for listener in listeners.copy():
            try:
                listener(readings)
            except OutputError as error:  # a full disk affects neither the score nor other records
                errors.append(str(error))
                listeners.remove(listener)

    with ExitStack() as stack:
        with interrupt_guard.interruptible():
            audio = stack.enter_context(
                open_audio(task.source, task.sample_rate, **options.decoding)
            )
            options.check_channel(audio.channels)  # before a log is overwritten
            if task.records.csv:
                log = CsvLog(task.records.csv, overwrite=task.records.overwrite)
                listeners.append(stack.enter_context(log).add)
        on_readings = notify_listeners if listeners else None
        result = analyze_audio(audio, options, on_readings, task.mix_options)
        return replace(result, file=task.name)
