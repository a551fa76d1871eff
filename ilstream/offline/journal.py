"""The journal of `--resume`: each file's summary, and a checksum of each output that it wrote."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from ilstream.errors import OutputError
from ilstream.models.catalogue import load_model
from ilstream.offline.batch import Outcome, Summary, Task
from ilstream.offline.journal_v1 import VersionOneEntries, compute_digest, get_task_identity
from ilstream.pipeline.options import Options
from ilstream.reports.output_files import check_outputs, convert_write_errors

_HEADER_V1, _HEADER = b'["ilstream journal", 1]', b'["ilstream journal", 2]'

type Checksums = dict[str, str]  # by real path


class Journal:
    """After the header, each line is JSON: a key, a summary, and the checksums of its records.

    A key is a digest of everything that the summary depends on. Each line starts with its line
    break, so a line that a crash truncates affects no other. An output is written as a draft,
    entered in the journal and then renamed, so every output that exists has its checksum here.
    """

    def __init__(self, path: str, options: Options, *, overwrite: bool = False) -> None:
        self._path, self._overwrite = Path(path), overwrite
        # Defaults are omitted, so that an option added in a later release changes no key.
        values = {field.name: getattr(options, field.name) for field in fields(options)}
        values["model"] = load_model(options.model).version
        self._options = repr({n: v for n, v in values.items() if v != getattr(Options(), n)})
        self._entries: dict[str, tuple[Summary, Checksums]] = {}
        self._own_checksums: dict[str, set[str]] = defaultdict(set)
        self._keys: dict[str, str] = {}  # by source
        self._version_one = VersionOneEntries(options, values["model"])
        self._header = b""
        with convert_write_errors(path), suppress(FileNotFoundError), self._path.open("rb") as file:
            self._header = (first_line := file.readline(100)).strip()
            if first_line and self._header not in (_HEADER, _HEADER_V1):
                raise OutputError(f"{path} is not a journal of --resume; choose another name")
            for line in file:
                with suppress(ValueError, TypeError, AttributeError):
                    key, summary, *checksums = json.loads(line)
                    if checksums:
                        self._add_entry(key, dict(summary), *checksums)
                    else:
                        self._version_one.add_entry(key, dict(summary))

    def start_run(self, tasks: Sequence[Task], templates: Iterable[str], table: str | None) -> None:
        """Migrate a version 1 journal, and raise OutputError if `table` cannot be replaced.

        `templates` are the records' paths as the command line gives them.
        """
        checksums: Checksums = {}
        if self._header == _HEADER_V1:
            outputs = self._version_one.find_outputs(self._path, tasks, templates, table)
            checksums = _compute_checksums(outputs)
            self._add_entry("", {}, checksums)
        if table and _is_regular_output(table):
            self._check_replaceable(table)
        self._append_entry("", {}, checksums)  # also shows that the journal is writable

    def find_summary(self, task: Task, *, accept_version_one: bool = True) -> Summary | None:
        """Return the stored summary, if the file, the options and the records are unchanged."""
        # The key is computed before the file is scored, since the file may be growing.
        if not (identity := get_task_identity(task)):
            return None
        extras = [name for name, is_set in vars(task.mix_options).items() if is_set]
        key = self._keys[task.source] = compute_digest(*identity, self._options, *extras)
        checksums = _compute_checksums(task.records.paths)
        summary, expected_checksums = self._entries.get(key, (None, {}))
        if not summary and accept_version_one and not extras:
            summary = self._version_one.find_summary(task)
            adopted_checksums = self._entries.get("", ({}, {}))[1]
            expected_checksums = {path: adopted_checksums.get(path, "") for path in checksums}
        is_complete = len(checksums) == len(task.records.paths) and checksums == expected_checksums
        return {"file": task.name, **summary} if summary and is_complete else None

    def redirect_records(self, task: Task) -> Task:
        """Return `task` with its records written to drafts, for `commit_outcome` to rename."""
        self.remove_drafts(task.records.paths)
        return task._replace(records=task.records.map_paths(self._get_draft_path))

    def commit_outcome(self, task: Task, outcome: Outcome) -> Outcome:
        """Store `outcome`, and rename its drafts. A failed task is scored again by the next run."""
        summary, errors = outcome.summary, [outcome.error] if outcome.error else []
        drafts = {path: self._get_draft_path(path) for path in task.records.paths}
        for path in task.records.paths:
            errors = [error.replace(drafts[path], path) for error in errors]
            try:
                if "duration_s" not in summary or not Path(drafts[path]).is_file():
                    del drafts[path]
                else:
                    self._check_replaceable(path)
            except OutputError as error:
                errors.append(str(error))
                del drafts[path]
        key = "" if errors else self._keys.get(task.source, "")
        stored_summary = {name: value for name, value in summary.items() if key and name != "file"}
        self._rename_drafts(drafts, key or "-", stored_summary)
        return outcome._replace(summary=summary | ({"error": "; ".join(errors)} if errors else {}))

    def write_output(self, path: str, write: Callable[[str], object]) -> None:
        """Create or replace the output at `path` with the file that `write(draft_path)` creates."""
        self.remove_drafts([path])
        write(draft_path := self._get_draft_path(path))
        if draft_path != path:
            try:
                self._check_replaceable(path)
                self._rename_drafts({path: draft_path}, "-", {})
            finally:
                self.remove_drafts([path])

    def remove_drafts(self, paths: Iterable[str]) -> None:
        """Delete the drafts of `paths` that an unfinished task left."""
        for path in filter(_is_regular_output, paths):
            with suppress(OSError):
                Path(self._get_draft_path(path)).unlink()

    def _get_draft_path(self, path: str) -> str:
        if not _is_regular_output(path):
            return path
        real_path = Path(os.path.realpath(path))  # a link stays a link
        digest = compute_digest(self._path.absolute(), real_path)
        return str(real_path.with_name(f".ilstream-{digest[:16]}{Path(path).suffix}"))

    def _check_replaceable(self, path: str) -> None:
        real_path, checksums = os.path.realpath(path), _compute_checksums([path])
        is_own = checksums.get(real_path) in self._own_checksums[real_path]
        if checksums and self._own_checksums[real_path] and not (is_own or self._overwrite):
            raise OutputError(
                f"{path} has changed since it was written; move it, or add --overwrite"
            )
        check_outputs([path], overwrite=is_own or self._overwrite)

    def _rename_drafts(self, drafts: dict[str, str], key: str, summary: Summary) -> None:
        real_drafts = {os.path.realpath(path): draft for path, draft in drafts.items()}
        checksums = {path: _compute_checksum(draft) for path, draft in real_drafts.items()}
        self._append_entry(key, summary, checksums)
        for path, draft in real_drafts.items():
            with convert_write_errors(path):
                Path(draft).replace(path)

    def _add_entry(self, key: str, summary: Summary, checksums: Checksums) -> None:
        if summary or (checksums and not key):  # "" holds the outputs adopted from version 1
            self._entries[key] = summary, checksums
        for path, checksum in checksums.items():
            self._own_checksums[path].add(checksum)

    def _append_entry(self, key: str, summary: Summary, checksums: Checksums) -> None:
        self._add_entry(key, summary, checksums)
        with convert_write_errors(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                line = json.dumps([key, summary, checksums]).encode()
                file.write(_HEADER * (not file.tell()) + b"\n" + line)
            if self._header == _HEADER_V1:
                with self._path.open("r+b") as file:
                    file.write(_HEADER)
                self._header = _HEADER


def _is_regular_output(path: str) -> bool:
    """Return False for standard output, a device or a named pipe, which are written directly."""
    return path != "-" and (os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113


def _compute_checksum(path: str) -> str:
    with convert_write_errors(path), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _compute_checksums(paths: Iterable[str]) -> Checksums:
    """Return the checksum of each of `paths` that is an existing regular file."""
    files = filter(os.path.isfile, filter(_is_regular_output, paths))
    return {os.path.realpath(path): _compute_checksum(path) for path in files}
