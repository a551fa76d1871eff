"""The target of the desktop shortcut: `ilstream live`, with errors in a dialog."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress

from ilstream import cli
from ilstream.cli.output import ExitCode, print_message
from ilstream.ui.display import get_window_unavailable_reason


def main() -> int:
    """Run the window until it closes without an error, or the user declines to retry."""
    if reason := get_window_unavailable_reason():  # do not fall back to an invisible terminal view
        print_message(reason)
        return ExitCode.ERROR
    from ilstream.audio.devices.portaudio import restart_portaudio
    from ilstream.errors import DeviceError
    from ilstream.ui.window.app import ask_to_retry, get_application

    _application = get_application()  # the reference keeps it alive between attempts
    while True:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
            code = cli.main(["live"])
        last_message = messages.getvalue().strip().rpartition("\n")[2].removeprefix("ilstream: ")
        if code != ExitCode.ERROR or not ask_to_retry(last_message):
            return code
        with suppress(DeviceError):  # the next attempt reports it
            restart_portaudio()


if __name__ == "__main__":
    sys.exit(main())
