"""Reading version 1 of the journal, which has summaries but no checksums of outputs."""

import csv
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ilstream.offline.batch import Summary, Task
from ilstream.pipeline.options import Options
from ilstream.text.tables import flatten_summary

_OPTION_NAMES = "threshold", "channel", "track", "listener", "full_scale_db_spl"
_LISTENER_FIELDS = "name", "audiogram", "shift_db", "steepness"
_LOG_HEADER = b"time_s,il,margin_db,level_dbfs,state,flags,"


def compute_digest(*parts: object) -> str:
    """Return a key for the text of `parts`."""
    return hashlib.sha256(ascii(list(map(str, parts))).encode()).hexdigest()[:32]


def get_task_identity(task: Task) -> tuple[object, ...]:
    """Return the path, size and modification time of a file and its records; () for a stream."""
    with suppress(OSError, ValueError):
        if (path := Path(task.source)).is_file():
            status = path.stat()
            records = task.records._replace(overwrite=False).map_paths(os.path.abspath)
            return path.absolute(), status.st_size, status.st_mtime_ns, *filter(None, records)
    return ()


class VersionOneEntries:
    """Lines of [key, summary]. An empty summary marks the start of a run, keyed by its outputs."""

    def __init__(self, options: Options, model_version: str) -> None:
        self._options, self._model_version = options, model_version
        self._summaries: dict[str, tuple[Summary, int]] = {}  # with the index of the run
        self._last_run_by_length: dict[object, int] = {}
        self._run_keys: list[str] = []

    def add_entry(self, key: str, summary: Summary) -> None:
        """Add the next line of the journal."""
        if summary:
            self._last_run_by_length[summary.get("duration_s")] = len(self._run_keys)
            self._summaries[key] = summary, len(self._run_keys)
        else:
            self._run_keys.append(key)

    def find_summary(self, task: Task) -> Summary | None:
        """Return the summary of `task`, unless a later run may have replaced its records."""
        known_values = {name: getattr(self._options, name) for name in ("model", *_OPTION_NAMES)}
        if not self._summaries or self._options != replace(Options(), **known_values):
            return None
        key = self._compute_key(task, self._model_version)
        summary, run_index = self._summaries.get(key, ({}, 0))
        # An entry does not name its file, so its duration stands for it.
        is_latest = self._last_run_by_length.get(summary.get("duration_s")) == run_index
        return summary if summary and (is_latest or not task.records.paths) else None

    def find_outputs(
        self, journal_path: Path, tasks: Sequence[Task], templates: Iterable[str], table: str | None
    ) -> Iterator[str]:
        """Yield the unchanged outputs that an earlier run of the same command wrote."""
        paths = filter(None, [*templates, table])
        if compute_digest(*map(os.path.abspath, paths)) not in self._run_keys:
            return
        journal_time_ns = journal_path.stat().st_mtime_ns
        versions = {str(summary.get("model_version")) for summary, _ in self._summaries.values()}
        for task in tasks:
            is_scored = any(self._compute_key(task, each) in self._summaries for each in versions)
            for path in filter(os.path.isfile, task.records.paths):
                if is_scored and Path(path).stat().st_mtime_ns <= journal_time_ns:
                    yield path  # records were written before their entry
                elif not is_scored and path == task.records.csv and _is_log(path):
                    yield path  # the log that was being written when the run was killed
        if table and Path(table).is_file() and self._is_own_table(table):
            yield table

    def _compute_key(self, task: Task, model_version: str) -> str:
        """Return the key, which included the `repr` of that release's Options and Listener."""
        listener = self._options.listener
        texts = {name: repr(getattr(self._options, name)) for name in _OPTION_NAMES}
        listener_text = ", ".join(
            f"{name}={getattr(listener, name)!r}" for name in _LISTENER_FIELDS
        )
        texts["listener"] = f"Listener({listener_text})"
        middle = ", ".join(f"{name}={text}" for name, text in texts.items())
        options_text = f"Options(model={model_version!r}, {middle}, keep_spectrogram=False)"
        identity = get_task_identity(task)
        return compute_digest(*identity[:3], options_text, *identity[3:])

    def _is_own_table(self, path: str) -> bool:
        """Return whether every row of the table is an error, or has a stored summary's figures."""
        flat_summaries = [flatten_summary(summary) for summary, _ in self._summaries.values()]
        headings = {"file", "error", "onsets_s"}.union(*flat_summaries)
        figures = {
            (str(each["duration_s"]), str(each["score"]).replace("None", ""))
            for each in flat_summaries
        }
        with (
            suppress(ValueError, LookupError, csv.Error),
            Path(path).open(encoding="utf-8-sig", newline="") as file,
        ):
            rows = list(csv.DictReader(file))
            return bool(rows) and all(
                row.keys() <= headings
                and (row.get("error") or (row["duration_s"], row["score"]) in figures)
                for row in rows
            )
        return False


def _is_log(path: str) -> bool:
    with Path(path).open("rb") as file:
        return _LOG_HEADER.startswith(file.read(len(_LOG_HEADER)))
