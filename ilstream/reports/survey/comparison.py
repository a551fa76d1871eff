"""Recordings side by side: a survey of positions, or several sets of them paired by name."""

from __future__ import annotations  # so that `inspect.signature` needs no pandas or matplotlib

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ilstream.notebook import create_data_frame, get_or_create_axes
from ilstream.pipeline.readings import to_json_value
from ilstream.reports import html
from ilstream.reports.output_files import PathLike, write_file
from ilstream.reports.survey import page
from ilstream.reports.survey.entries import Entry, Summarizable
from ilstream.reports.survey.floor_plan import read_floor_plan
from ilstream.reports.survey.marks import create_marks
from ilstream.reports.survey.plot import compute_figure_height_in, draw_comparison
from ilstream.reports.survey.statistics import (
    MeanChange,
    StiStatistics,
    compute_mean_change,
    compute_sti_statistics,
    find_estimates,
)
from ilstream.results.result import Result
from ilstream.text import survey as survey_text
from ilstream.text import tables
from ilstream.text.formatting import escape_unprintable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class Comparison:
    """Each position's result in each set, against the pass marks and against the first set.

    `compare` returns one. It shows as a table, in a notebook too.

    Args:
        sets: by a set's name and then by position, a result or the message of an error. Sets whose
            one position has no name are single recordings, each compared with the first.
        mark: the score that passes, as in `compare`.
        sti_mark: the STI that passes.
        allow_masked: whether a recording with much masked time can pass.

    Example:
        >>> survey = ilstream.compare("talk.wav")
        >>> survey.entries[0].passed
        True
    """

    def __init__(
        self,
        sets: Mapping[str, Mapping[str, Summarizable | str]],
        mark: float | None = None,
        sti_mark: float | None = None,
        allow_masked: bool = False,
    ) -> None:
        self.sets, self.marks = sets, create_marks(mark, sti_mark, allow_masked)
        self.positions: dict[str, list[Entry]] = {}
        self.by_set: dict[str, list[Entry]] = {}
        baselines: dict[str, Entry] = {}
        for set_index, (name, outcomes) in enumerate(sets.items()):
            for position, outcome in outcomes.items():
                names = (name, position) if position else ("", name)
                result, error = (None, outcome) if isinstance(outcome, str) else (outcome, None)
                entry = Entry(*names, result, error, self.marks, baselines.get(position))
                self.positions.setdefault(entry.position, []).append(entry)
                self.by_set.setdefault(entry.set_name, []).append(entry)
                if set_index == 0:
                    baselines[position] = entry
        self.entries = [entry for entries in self.positions.values() for entry in entries]

    @property
    def errors(self) -> list[str]:
        """A message for each recording that could not be read."""
        return [entry.error for entry in self.entries if entry.error]

    @property
    def scored_results(self) -> list[Result]:
        """The results that have a score."""
        results = (entry.result for entry in self.entries if entry.score is not None)
        return [result for result in results if isinstance(result, Result)]

    @cached_property
    def mean_changes(self) -> dict[str, dict[str, MeanChange]]:
        """By set, the mean change of its "score" and "sti": `mean`, `low`, `high`, `pair_count`."""
        return {
            name: {
                quantity: compute_mean_change(changes)
                for quantity in ("score", "sti")
                if (changes := [e.changes[quantity] for e in entries if quantity in e.changes])
            }
            for name, entries in self.by_set.items()
            if name  # single recordings are alternatives, and have no mean
        }

    @cached_property
    def sti_statistics(self) -> dict[str, StiStatistics | None]:
        """By set, the STI's `mean`, `standard_deviation`, `minimum` and `letters`."""
        return {name: compute_sti_statistics(entries) for name, entries in self.by_set.items()}

    def summaries(self) -> list[dict[str, Any]]:
        """Collect each recording's figures, verdict and changes, with its set's statistics.

        Returns:
            A dict of plain values for each recording, as `ilstream compare --json` prints them.

        Example:
            >>> ilstream.compare("talk.wav", "talk.wav").summaries()[1]["score_changed"]
            False
        """
        by_set = {name: self._summarize_set(name) for name in self.by_set}
        return [entry.summary() | by_set[entry.set_name] for entry in self.entries]

    def _summarize_set(self, name: str) -> dict[str, Any]:
        changes = self.mean_changes.get(name, {})
        figures = {f"set_{key}_change": changes.get(key) for key in ("score", "sti")}
        return to_json_value(figures | {"set_sti": self.sti_statistics[name]}, 4)

    def to_dataframe(self) -> DataFrame:
        """Tabulate `summaries`. This needs pandas.

        Returns:
            A row for each recording, and a column for each figure.

        Example:
            >>> ilstream.compare("talk.wav", "talk.wav").to_dataframe().shape[0]
            2
        """
        return create_data_frame(map(tables.flatten_summary, self.summaries()))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each position's scores against the mark; its STI if none has a score.

        Args:
            ax: the matplotlib axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Example:
            >>> ilstream.compare("talk.wav").plot().get_xlabel()
            'score (dashed: the mark, 0.9)'
        """
        ax = get_or_create_axes(ax, compute_figure_height_in(len(self.positions)))
        draw_comparison(ax, list(self.positions), self.by_set, self.marks)
        return ax

    def write_report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        client: str | None = None,
        site: str | None = None,
        instrument: str | None = None,
        notes: str | None = None,
        plan: PathLike | None = None,
        positions: PathLike | None = None,
        plan_width_m: float | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the survey as one self-contained HTML page.

        Args:
            path: the output file. Missing parent directories are created.
            title: the heading.
            client: shown as text. With any of these four, the page has a line to sign.
            site: the same.
            instrument: the same.
            notes: the same.
            plan: a picture of the floor plan, on which to map the results.
            positions: a CSV file with the columns position, x and y, in pixels of `plan`.
            plan_width_m: the width that `plan` shows, if `positions` is in metres.
            overwrite: whether an existing file may be replaced.

        Returns:
            None. Raises IlstreamError if an input cannot be used, or the file cannot be written.

        Example:
            >>> ilstream.compare("talk.wav").write_report("survey.html", client="St Mary's")
        """
        details = {"client": client, "site": site, "instrument": instrument, "notes": notes}
        floor_plan = read_floor_plan(plan, positions, plan_width_m)
        if floor_plan:
            floor_plan.check_positions(self.positions)
        content = page.render_page(self, title or "Survey", details, floor_plan)
        write_file(path, content.encode(), overwrite=overwrite)

    def format_headlines(self) -> dict[str, list[str]]:
        """Return the sentences that sum up each set, by its name; any mean change comes first."""
        headlines = {}
        for set_index, (name, entries) in enumerate(self.by_set.items()):
            changes, statistics = self.mean_changes.get(name), self.sti_statistics[name]
            unpaired_count = sum(entry.baseline is None for entry in entries) if set_index else 0
            sentences = [
                survey_text.format_mean_changes(changes, next(iter(self.sets))) if changes else "",
                survey_text.format_directions(entries, unpaired_count),
                survey_text.format_verdict(entries, self.marks),
                survey_text.format_sti_statistics(statistics) if statistics and name else "",
            ]
            headlines[name] = list(filter(None, sentences))
        return dict(sorted(headlines.items(), key=lambda item: not self.mean_changes.get(item[0])))

    def format_cells(self) -> dict[Entry, dict[str, str]]:
        """Return each entry's cells, without empty columns or names that are all alike."""
        estimates: dict[Entry, Entry] = {}
        for entries in self.by_set.values():
            estimates |= find_estimates(entries)
        rows = {e: survey_text.format_cells(e, estimates.get(e)) for e in self.entries}
        headings = [
            heading
            for heading in next(iter(rows.values()), ())
            if len({row[heading] for row in rows.values()} - {""})
            > (heading in ("set", "listener"))
        ]
        return {entry: {name: row[name] for name in headings} for entry, row in rows.items()}

    def _format_table(self) -> tuple[tables.Row, list[tables.Row]]:
        cells = self.format_cells()
        rows: list[tables.Row] = [
            [
                *(escape_unprintable(text) or "-" for text in row.values()),
                escape_unprintable("; ".join(survey_text.format_remarks(entry))),
            ]
            for entry, row in cells.items()
        ]
        return [*next(iter(cells.values()), ()), ""], rows

    def _format_lines(self) -> list[str]:
        lines = [
            escape_unprintable(f"{name}: {sentence}" if len(self.by_set) > 1 else sentence)
            for name, sentences in self.format_headlines().items()
            for sentence in sentences
        ]
        if results := self.scored_results:
            listeners = tables.format_listeners(results)
            lines.append(survey_text.LISTENER_NOTE.format(listeners=listeners))
        return lines

    def __repr__(self) -> str:
        return "\n".join([*self._format_lines(), "", tables.format_table(*self._format_table())])

    def _repr_html_(self) -> str:
        return html.render_table(*self._format_table(), self._format_lines())
