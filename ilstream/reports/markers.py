"""Writes each bad stretch as a region for an audio or video editor."""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from math import ceil, floor
from pathlib import Path
from typing import NamedTuple

from timecode import Timecode

from ilstream.audio.reader import Video
from ilstream.errors import OutputError
from ilstream.reports.labels import format_label_line, format_listener_suffix
from ilstream.reports.output_files import PathLike, write_file
from ilstream.results.result import Result
from ilstream.text.page import format_marker, format_quiet_marker
from ilstream.text.ratings import MASKED_RATING, get_score_band

_DEFAULT_VIDEO = Video(Fraction(25), None)
_TIMECODE_PATTERN = re.compile(r"(\d+:\d+:\d+)([:;.])(\d+)")
_RESOLVE_COLOURS = {
    "quiet": "Sky",
    "fair": "Yellow",
    "poor": "Sand",
    "bad": "Red",
    MASKED_RATING: "Purple",
}


class _Region(NamedTuple):
    start_s: float
    end_s: float
    kind: str  # a key of _RESOLVE_COLOURS
    text: str


def write_markers(result: Result, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a region for each stretch that needs attention.

    Args:
        result: from `ilstream.analyze`.
        path: .txt for Audacity, .csv for Reaper, .edl for Resolve and Premiere, or .srt.
            Missing parent directories are created.
        overwrite: whether an existing file may be replaced.

    Returns:
        None. Raises IlstreamError if the file exists or cannot be written.

    Example:
        >>> result = ilstream.analyze(np.zeros(16_000), 16_000)
        >>> write_markers(result, "regions.csv")
        >>> open("regions.csv").readline().strip()
        '#,Name,Start,End,Length'
    """
    if (format_lines := _FORMATTERS.get(Path(path).suffix.lower())) is None:
        raise OutputError(f"{path} must end in one of {', '.join(_FORMATTERS)}")
    text = "".join(f"{line}\n" for line in format_lines(_list_regions(result), result))
    write_file(path, text.encode(), overwrite=overwrite)


def _list_regions(result: Result) -> list[_Region]:
    """Return the poor, masked and quiet stretches, in order of time."""
    regions = [
        _Region(
            stretch.start_s,
            stretch.end_s,
            MASKED_RATING if stretch.masked else get_score_band(stretch.mean_il).name,
            format_marker(stretch),
        )
        for stretch in result.stretches
    ]
    regions += [
        _Region(start_s, end_s, "quiet", format_quiet_marker(deficit_db))
        for start_s, end_s, deficit_db in result.quiet_stretches
    ]
    regions.sort()
    suffix = format_listener_suffix(result)
    previous_ends_s = [0.0, *(region.end_s for region in regions)]
    return [  # blocks overlap by 25 ms; regions must not
        region._replace(start_s=max(region.start_s, previous_end_s), text=region.text + suffix)
        for region, previous_end_s in zip(regions, previous_ends_s, strict=False)
    ]


def _format_clock_time(time_s: float) -> str:
    seconds, milliseconds = divmod(round(1000 * time_s), 1000)
    return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}.{milliseconds:03d}"


def _format_audacity_lines(regions: list[_Region], _result: Result) -> Iterator[str]:
    return (format_label_line(region.start_s, region.end_s, region.text) for region in regions)


def _format_reaper_lines(regions: list[_Region], _result: Result) -> Iterator[str]:
    yield "#,Name,Start,End,Length"
    for number, (start_s, end_s, _, text) in enumerate(regions, 1):
        times = map(_format_clock_time, (start_s, end_s, end_s - start_s))
        yield ",".join([f"R{number}", text, *times])


def _format_srt_lines(regions: list[_Region], _result: Result) -> Iterator[str]:
    for number, (start_s, end_s, _, text) in enumerate(regions, 1):
        times = f"{_format_clock_time(start_s)} --> {_format_clock_time(end_s)}".replace(".", ",")
        yield from (str(number), times, text, "")


def _parse_start_timecode(video: Video) -> Timecode:
    """Return the first frame's timecode, which is drop-frame if its last separator is not ":"."""
    match = _TIMECODE_PATTERN.fullmatch((video.start_timecode or "").strip())
    clock, separator, frames = match.groups() if match else ("00:00:00", ":", "00")
    nominal_rate = max(1, round(video.frame_rate))
    # The library counts drop-frame at NTSC rates only, and reads "." as a decimal point.
    is_drop_frame = separator != ":" and nominal_rate % 30 == 0
    rate = Fraction(1000 * nominal_rate, 1001) if is_drop_frame else nominal_rate
    return Timecode(rate, f"{clock}:{frames}")


def _format_edl_lines(regions: list[_Region], result: Result) -> Iterator[str]:
    """Yield CMX 3600 lines. Resolve imports each event as a marker, and Premiere as a clip."""
    video = result.video or _DEFAULT_VIDEO
    first_timecode, end = _parse_start_timecode(video), 0
    name = re.sub(r"[^ -~]", "_", Path(result.file).stem)[:40]
    yield f"TITLE: {name or 'ilstream'} at {float(video.frame_rate):.5g} fps"
    yield f"FCM: {'DROP' if first_timecode.drop_frame else 'NON-DROP'} FRAME"
    for number, region in enumerate(regions, 1):
        start = max(end, floor(round(region.start_s * video.frame_rate, 6)))
        end = max(start + 1, ceil(round(region.end_s * video.frame_rate, 6)))
        span = f"{first_timecode + start} {first_timecode + end}"
        yield ""
        yield f"{number:03d}  001      V     C        {span} {span}"
        yield f" |C:ResolveColor{_RESOLVE_COLOURS[region.kind]} |M:{region.text} |D:{end - start}"
        yield f"* FROM CLIP NAME: {region.text}"


_FORMATTERS: dict[str, Callable[[list[_Region], Result], Iterator[str]]] = {
    ".txt": _format_audacity_lines,
    ".csv": _format_reaper_lines,
    ".edl": _format_edl_lines,
    ".srt": _format_srt_lines,
}
