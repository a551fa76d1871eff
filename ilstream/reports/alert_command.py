"""Runs the `--on-alert` program: directly, without a shell, and without waiting for it."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

from ilstream.errors import InputError
from ilstream.paths import expand_home

_MAX_RUNNING_PROCESSES = 8
_STDERR_DESCRIPTOR = 2


class AlertCommand:
    """A parsed command line. Raises InputError if `command` names no executable program."""

    def __init__(self, command: str) -> None:
        lexer = shlex.shlex(command, posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        if sys.platform == "win32":  # a backslash is a path separator on Windows
            lexer.escape = ""
        try:
            self._program_name, *arguments = list(lexer) or [""]
        except ValueError:
            raise InputError(f"--on-alert: unmatched quotation mark in {command!r}") from None
        if not (program_path := shutil.which(expand_home(self._program_name))):
            raise InputError(f"--on-alert: no program named {self._program_name!r} was found")
        self._arguments = [program_path, *arguments]
        self._processes: list[subprocess.Popen[bytes]] = []
        self._errors: list[str] = []

    def start_process(self, status: str, stdin_text: str) -> None:
        """Start the program with ILSTREAM_ALERT=`status`. `stdin_text` must fit a pipe's buffer."""
        if len(self._processes) >= _MAX_RUNNING_PROCESSES:
            self._errors.append(f"was not started: {_MAX_RUNNING_PROCESSES} are still running")
            return
        try:
            process = subprocess.Popen(
                self._arguments,
                stdin=subprocess.PIPE,
                stdout=_STDERR_DESCRIPTOR,  # keeps the program's output out of --json and --csv -
                env=os.environ | {"ILSTREAM_ALERT": status},
            )
        except OSError as error:
            self._errors.append(f"could not be started: {error.strerror or error}")
            return
        self._processes.append(process)
        with suppress(OSError):  # the program may exit without reading its input
            assert process.stdin
            with process.stdin:
                process.stdin.write(stdin_text.encode())

    def poll_errors(self) -> Iterator[str]:
        """Yield a message for each failed start or nonzero exit since the last call."""
        for process in [process for process in self._processes if process.poll() is not None]:
            self._processes.remove(process)
            if process.returncode:
                self._errors.append(f"exited with {process.returncode}")
        while self._errors:
            yield f"the --on-alert program {self._program_name} {self._errors.pop(0)}"
