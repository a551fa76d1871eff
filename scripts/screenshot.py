"""Take the manual's pictures of the window: the demo, ten seconds into its noise.

xvfb-run -a -s "-screen 0 2560x1600x24" python scripts/screenshot.py docs/images
"""

import argparse
import os
import tempfile
from pathlib import Path

from PyQt6.QtCore import QCoreApplication, QEventLoop

from ilstream.audio.sources.demo import DEMO_NOISE, Demo
from ilstream.live.monitor import LiveOptions
from ilstream.live.session import Session
from ilstream.pipeline.options import Options
from ilstream.reports.records import Records
from ilstream.ui.window.app import open_window
from ilstream.ui.window.main_window import MainWindow
from ilstream.ui.window.panels.curve import CurvePanel


def save_screenshot(window: MainWindow, time_s: float, path: Path) -> None:
    """Let the demo play until `time_s`, and save the window as `path`."""
    curve = window.dashboard.get_panel(CurvePanel).plot
    while not (curve.end_s >= time_s and window.dashboard.status.has_value):
        if window.session.has_ended:
            raise SystemExit(f"the demo has no reading from {time_s:g} s on")
        QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    window.grab().save(str(path))


def main() -> None:
    parser = argparse.ArgumentParser(description="Save pictures of both views on the demo.")
    parser.add_argument("output_directory", type=Path, help="for window.png and simple-view.png")
    parser.add_argument("--at", type=float, default=19.0, help="seconds into the demo")
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 800), help="width and height")
    args = parser.parse_args()

    session = Session(Demo(muted=True), LiveOptions.from_options(Options()), DEMO_NOISE, Records())
    with tempfile.TemporaryDirectory() as config_directory:
        os.environ["XDG_CONFIG_HOME"] = config_directory  # ignore the stored settings
        with open_window(session) as window:
            window.showNormal()
            window.dashboard.set_panel_visible("spectrogram", False)
            window.resize(*args.size)
            save_screenshot(window, args.at, args.output_directory / "window.png")
            window.dashboard.set_simple(True)
            window.resize(900, 480)
            save_screenshot(window, args.at + 0.5, args.output_directory / "simple-view.png")


if __name__ == "__main__":
    main()
