"""Onsets and recoveries as an Audacity label track (File > Import > Labels)."""

import re

from ilstream.listeners import NORMAL
from ilstream.reports.output_files import PathLike, write_file
from ilstream.results.result import Result


def write_labels(result: Result, path: PathLike, *, overwrite: bool = False) -> None:
    """Write each onset and recovery as a point label for Audacity.

    Args:
        result: from `ilstream.analyze`.
        path: the output file. Missing parent directories are created.
        overwrite: whether an existing file may be replaced.

    Returns:
        None. Raises IlstreamError if the file exists or cannot be written.

    Example:
        >>> result = ilstream.analyze(np.zeros(16_000), 16_000)
        >>> write_labels(result, "onsets.txt")
        >>> open("onsets.txt").read()  # silence has no onset
        ''
    """
    onsets = zip(result.onsets_s, result.onset_causes, strict=True)
    events = [(time_s, f"{cause or 'noise'} onset") for time_s, cause in onsets]
    events += [(time_s, "recovery") for time_s in result.recoveries_s]
    lines = [
        format_label_line(time_s, time_s, text + format_listener_suffix(result))
        for time_s, text in sorted(events)
    ]
    write_file(path, "".join(f"{line}\n" for line in lines).encode(), overwrite=overwrite)


def format_label_line(start_s: float, end_s: float, text: str) -> str:
    """Return one label: start, end and text, separated by tabs."""
    return f"{start_s:.6f}\t{end_s:.6f}\t{text}"


def format_listener_suffix(result: Result) -> str:
    """Return " for LISTENER" without special characters, or "" for the default listener."""
    name = re.sub(r"[^\w .-]", "_", result.listener)
    return "" if result.listener == NORMAL.name else f" for {name}"
