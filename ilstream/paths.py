"""Paths as users type them, and where their settings are kept."""

import os
from pathlib import Path

import platformdirs


def get_config_directory() -> Path:
    """Return the user's directory for ilstream's settings, which may not exist yet."""
    return platformdirs.user_config_path("ilstream", appauthor=False)


def expand_home(path: str | os.PathLike[str]) -> str:
    """Replace a leading "~" by the home directory, unless a file has that name.

    Neither Python nor a Windows shell does this. "~draft.csv" is a file's name, not a user's.
    """
    name = os.fspath(path)
    if Path(name).parts[:1] != ("~",) or os.path.lexists(name):
        return name
    return os.path.expanduser(name)  # noqa: PTH111, which would drop a trailing separator
