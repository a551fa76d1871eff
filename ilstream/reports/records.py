"""The output files requested for one run."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ilstream.errors import OutputError
from ilstream.reports.labels import write_labels
from ilstream.reports.markers import write_markers
from ilstream.reports.page import write_report
from ilstream.reports.plot import write_plot
from ilstream.results.result import Result

# The writers that need a complete result, keyed by their field of `Records`.
WRITERS: dict[str, Callable[..., None]] = {
    "labels": write_labels,
    "markers": write_markers,
    "plot": write_plot,
    "report": write_report,
}
_FIELDS_WITH_TITLE = ("plot", "report")
_PATH_FIELDS = ("csv", "record", *WRITERS)


class Records(NamedTuple):
    """Output paths, named as their command-line options; None if not requested."""

    csv: str | None = None  # written incrementally; "-" is standard output
    record: str | None = None  # the audio of a live run, written incrementally
    labels: str | None = None
    markers: str | None = None
    plot: str | None = None
    report: str | None = None
    title: str | None = None  # of the plot and the report
    overwrite: bool = False

    @property
    def paths(self) -> list[str]:
        """The requested paths."""
        return [path for name in _PATH_FIELDS if (path := getattr(self, name))]

    def map_paths(self, transform: Callable[[str], str]) -> Records:
        """Return a copy with `transform` applied to each path."""
        paths: dict[str, Any] = {
            name: transform(path) for name in _PATH_FIELDS if (path := getattr(self, name))
        }
        return self._replace(**paths)

    def write(self, result: Result) -> None:
        """Write each record in WRITERS. Errors are collected, and raised together at the end."""
        errors = []
        for name, write in WRITERS.items():
            try:
                if path := getattr(self, name):
                    title = {"title": self.title} if name in _FIELDS_WITH_TITLE else {}
                    write(result, path, overwrite=self.overwrite, **title)
            except OutputError as error:
                errors.append(str(error))
        if errors:
            raise OutputError("; ".join(errors))
