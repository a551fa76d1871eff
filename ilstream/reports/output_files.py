"""Output path validation, locked and atomic writes, and conversion of write errors."""

import os
import shutil
import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, BinaryIO, cast
from uuid import uuid4

from ilstream.errors import OutputError
from ilstream.paths import expand_home

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

PathLike = str | os.PathLike[str]

_MIN_FREE_BYTES = 2**16
# Windows blocks reads of a locked byte, so the lock is far past the end of any log.
_LOCK_OFFSET = 2**31 - 2


def check_outputs(
    outputs: Iterable[PathLike | None],
    inputs: Iterable[PathLike] = (),
    reserved: Iterable[PathLike] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Raise OutputError for any of `outputs` that is unwritable or would destroy a file.

    `overwrite` allows an existing file, but never an input, a reserved path or another output.
    """
    paths = [Path(expand_home(output)) for output in outputs if output is not None]
    if not paths:
        return
    conflicts = {
        get_file_identity(source): "is an input, and is never overwritten" for source in inputs
    }
    conflicts |= {
        get_file_identity(path): "is a record of this run; choose another name" for path in reserved
    }
    for path in paths:
        with convert_write_errors(path):
            if _is_device(path):
                continue
            if conflict := conflicts.get(get_file_identity(path)):
                raise OutputError(f"{path} {conflict}")
            conflicts[get_file_identity(path)] = "is named for two outputs"
            _check_writable(path, overwrite)


def get_file_identity(path: PathLike) -> Hashable:
    """Return a key that is equal for every path to one file, including links."""
    real_path = os.path.realpath(expand_home(path))
    try:
        status = os.fstat(0) if path == "-" else Path(real_path).stat()
    except OSError:
        return os.path.normcase(real_path)
    return status.st_dev, status.st_ino


def _is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _check_writable(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise OutputError(f"{path} is a directory; name a file in it")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # raises OSError for an invalid name
    existing_path = next(parent for parent in (path, *path.absolute().parents) if parent.exists())
    if existing_path != path and not existing_path.is_dir():
        raise OutputError(f"cannot write {path}: {existing_path} is not a directory")
    if not os.access(existing_path, os.W_OK):
        raise OutputError(f"cannot write {path}: no permission, or a read-only disk")
    _check_unlocked(path)


@contextmanager
def convert_write_errors(path: PathLike) -> Iterator[None]:
    """Convert an OSError on `path`, such as a full disk, into an OutputError."""
    try:
        yield
    except FileExistsError:
        raise OutputError(f"{path} exists; choose another name, or add --overwrite") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from None


def create_locked_file(path: PathLike, *, overwrite: bool = False) -> BinaryIO:
    """Open a file that grows during a run, such as a log, and lock it against other runs."""
    path = Path(expand_home(path))
    with convert_write_errors(path), ExitStack() as cleanup:
        if _is_device(path):
            return path.open("wb")
        path.parent.mkdir(parents=True, exist_ok=True)
        if overwrite and path.exists():
            # Fail on a full disk before the existing file is truncated.
            with TemporaryFile(dir=path.resolve().parent) as probe_file:
                probe_file.write(bytes(_MIN_FREE_BYTES))
                probe_file.flush()
        mode = "wb" if overwrite else "xb"
        file = cleanup.enter_context(open(path, mode, opener=_open_without_truncating))
        _lock_file(file, path)
        file.truncate(0)
        cleanup.pop_all()
        return cast(BinaryIO, file)


def _open_without_truncating(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_TRUNC, 0o666)


def _lock_file(file: IO[bytes], path: Path) -> None:
    """Lock `file` until it is closed or the process exits."""
    try:
        if sys.platform == "win32":
            file.seek(_LOCK_OFFSET)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError, PermissionError:
        raise OutputError(f"another run is writing {path}; choose another name") from None
    except OSError:  # some network drives have no locks
        pass
    file.seek(0)


def _check_unlocked(path: Path) -> None:
    if path.is_file():
        with path.open("ab") as file:
            _lock_file(file, path)


@contextmanager
def write_atomically(path: PathLike, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a temporary file in the same directory, which replaces `path` on success."""
    path = Path(expand_home(path))
    with convert_write_errors(path), ExitStack() as cleanup:
        if _is_device(path):
            yield cleanup.enter_context(path.open("wb"))
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        real_path = Path(os.path.realpath(path))  # preserves a symbolic link
        temporary_path = real_path.with_name(f".ilstream-{uuid4().hex[:12]}.part")
        with temporary_path.open("xb") as file:
            cleanup.callback(temporary_path.unlink, missing_ok=True)
            with suppress(OSError):
                shutil.copymode(real_path, temporary_path)
            yield file
        if overwrite:
            _check_unlocked(path)
        else:
            path.touch(exist_ok=False)
        temporary_path.replace(real_path)


def write_file(path: PathLike, content: bytes, *, overwrite: bool = False) -> None:
    """Write `content` to `path` atomically."""
    with write_atomically(path, overwrite=overwrite) as file:
        file.write(content)
