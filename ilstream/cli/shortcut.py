"""`ilstream shortcut`: add the meter to the desktop's application menu."""

import argparse
import io
import shlex
import sys
from contextlib import redirect_stdout
from importlib.resources import files
from pathlib import Path

from ilstream.cli.output import ExitCode, print_result
from ilstream.paths import get_config_directory
from ilstream.text.formatting import escape_unprintable

_PYTHON_ARGUMENTS = "-P -m ilstream.cli.desktop_launcher"


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `shortcut`."""
    parser = subparsers.add_parser(
        "shortcut",
        help="add the meter to the Start menu, Applications or the application menu",
        description="Create a shortcut that opens the window on the microphone.",
    )
    parser.add_argument("--desktop", action="store_true", help="put it on the desktop instead")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from ilstream.reports.output_files import convert_write_errors

    with convert_write_errors("the shortcut"), redirect_stdout(io.StringIO()):
        path = _create_shortcut(on_desktop=args.desktop)  # the library prints notes on conda
    print_result(escape_unprintable(f"Created {path}. Delete that file to remove the shortcut."))
    return ExitCode.OK


def _create_shortcut(*, on_desktop: bool) -> Path:
    import platformdirs
    import pyshortcuts
    from PIL import Image

    icon_path = get_config_directory() / f"icon.{pyshortcuts.ico_ext[-1]}"
    icon_path.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(str(files("ilstream.ui") / "icon.png")) as icon:
        icon.save(icon_path)
    # pythonw has no console. The library quotes the path only on Windows.
    is_windows, is_macos = sys.platform == "win32", sys.platform == "darwin"
    python = Path(sys.executable)
    executable = str(python.with_name("pythonw.exe")) if is_windows else shlex.quote(str(python))
    documents_directory = platformdirs.user_documents_path()
    shortcut = pyshortcuts.make_shortcut(
        _PYTHON_ARGUMENTS,
        executable=executable,
        name="ilstream",
        description="Speech intelligibility meter",
        icon=str(icon_path),
        working_dir=str(documents_directory if documents_directory.is_dir() else Path.home()),
        terminal=is_macos,  # the library's own bundle cannot ask for microphone permission
        desktop=on_desktop,
        startmenu=not on_desktop,
        macos_app=not on_desktop,
    )
    menu_directory = "/Applications" if is_macos else shortcut.startmenu_dir
    return Path(shortcut.desktop_dir if on_desktop else menu_directory, shortcut.target)
