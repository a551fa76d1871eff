"""Checks whether a window can open. Qt aborts the process if not, so a child process tries."""

import os
import subprocess
import sys

from ilstream.text import live as text

_PROBE_CODE = "from PyQt6.QtWidgets import QApplication; QApplication([])"
_PROBE_TIMEOUT_S = 30
QT_PACKAGES = (
    "libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libx11-xcb1 libxcb-cursor0 "
    "libxcb-icccm4 libxcb-keysyms1 libxcb-randr0 libxcb-shape0 libxcb-xkb1 libxkbcommon-x11-0"
)


def get_window_unavailable_reason() -> str | None:
    """Return why no window can open and what to install, or None if one can."""
    is_linux = sys.platform == "linux"
    install_hint = text.QT_INSTALL_HINT.format(packages=QT_PACKAGES) if is_linux else ""
    if is_linux and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        return text.NO_DISPLAY + install_hint
    try:
        command = [sys.executable, "-P", "-c", _PROBE_CODE]
        probe = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        return text.DISPLAY_TIMEOUT.format(timeout_s=_PROBE_TIMEOUT_S)
    if probe.returncode == 0:
        return None
    if b"ModuleNotFoundError" in probe.stderr:
        return text.PYQT_MISSING
    return text.QT_FAILED + install_hint
