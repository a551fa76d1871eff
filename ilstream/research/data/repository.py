"""Reads files at one commit of a git repository, which needs no working tree."""

import csv
import subprocess
from pathlib import Path
from typing import NamedTuple

from ilstream.errors import InputError

SERVER_URL = "https://github.com"


class Blob(NamedTuple):
    """`size_bytes` is None if the clone lacks the contents, as a filtered clone may."""

    object_id: str
    size_bytes: int | None


class Repository:
    """The files of `commit` in the clone at `directory`. Call `close` after reading."""

    def __init__(self, directory: Path, commit: str) -> None:
        self._directory = directory
        self.blobs: dict[str, Blob] = {}
        for line in _run_git(directory, "ls-tree", "-rlz", commit).split("\0")[:-1]:
            header, path = line.split("\t", 1)
            _, object_type, object_id, size = header.split()
            if object_type == "blob":
                self.blobs[path] = Blob(object_id, int(size) if size.isdigit() else None)
        self._process = subprocess.Popen(
            ["git", "-C", directory, "cat-file", "--batch"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def read_bytes(self, path: str) -> bytes:
        """Return the contents of the file at `path`."""
        object_id, size_bytes = self.blobs.get(path, ("", None))
        if size_bytes is None:
            raise InputError(f"the clone {self._directory} lacks the file {path}")
        requests, responses = self._process.stdin, self._process.stdout
        assert requests and responses
        requests.write(f"{object_id}\n".encode())
        requests.flush()
        responses.readline()
        return responses.read(size_bytes + 1)[:-1]

    def read_text(self, path: str) -> str:
        """Return the contents of a UTF-8 file."""
        return self.read_bytes(path).decode("utf-8-sig")

    def read_table(self, path: str) -> list[dict[str, str]]:
        """Return the rows of a CSV file, or of an unquoted TSV file."""
        lines = self.read_text(path).split("\n")
        if path.endswith(".tsv"):
            return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
        return list(csv.DictReader(lines))

    def close(self) -> None:
        """End the git process."""
        self._process.communicate()


def has_commit(directory: Path, commit: str) -> bool:
    """Return whether `directory` is a clone that holds `commit`."""
    command = ["git", "-C", str(directory), "cat-file", "-e", f"{commit}^{{commit}}"]
    return subprocess.run(command, capture_output=True).returncode == 0


def download_commit(url: str, commit: str, directory: Path) -> None:
    """Fetch `commit` without its history into `directory`, a bare repository if it is new."""
    directory.mkdir(parents=True, exist_ok=True)
    if not any(directory.iterdir()):
        _run_git(directory, "init", "--bare")
    _run_git(directory, "fetch", "--depth=1", "--", url, f"{commit}:refs/pinned/{commit}")


def _run_git(directory: Path, *arguments: str) -> str:
    process = subprocess.run(["git", "-C", directory, *arguments], capture_output=True)
    if process.returncode:
        reason = " ".join(process.stderr.decode(errors="replace").split())
        raise InputError(f"git {arguments[0]} failed in {directory}: {reason}")
    return process.stdout.decode(errors="replace")
