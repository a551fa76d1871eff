"""Recordings from best to worst."""

from __future__ import annotations  # so that `inspect.signature` needs no pandas or matplotlib

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ilstream.listeners import ListenerLike, get_listener
from ilstream.notebook import create_data_frame
from ilstream.offline.ambient import measure_ambient
from ilstream.offline.batch import Outcome, Summary, score_tasks
from ilstream.offline.sources import create_source_tasks
from ilstream.pipeline.options import ModelChoice, Options
from ilstream.reports import html
from ilstream.reports.survey.comparison import Comparison
from ilstream.results.result import Result
from ilstream.text import tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class Ranking(list[Result]):
    """Results, best first, then those with no score. It shows as a table, in a notebook too.

    `rank` returns one. `errors` maps each recording that could not be read to the reason.

    Example:
        >>> ranking = ilstream.rank(["talk.wav", "absent.wav"])
        >>> len(ranking), list(ranking.errors)
        (1, ['absent.wav'])
    """

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        ranked = sorted(outcomes, key=lambda outcome: tables.get_rank_key(outcome.summary))
        super().__init__(outcome.result for outcome in ranked if outcome.result)
        self._failures = [outcome.summary for outcome in ranked if not outcome.result]
        self.errors = {summary["file"]: summary["error"] for summary in self._failures}

    def summaries(self) -> list[Summary]:
        """Collect each recording's summary.

        Returns:
            A dict of plain values for each recording, unreadable ones last.

        Example:
            >>> ilstream.rank(["talk.wav"]).summaries()[0]["file"]
            'talk.wav'
        """
        return [result.summary() for result in self] + self._failures

    def to_dataframe(self) -> DataFrame:
        """Tabulate `summaries`. This needs pandas.

        Returns:
            A row for each recording, and a column for each figure.

        Example:
            >>> list(ilstream.rank(["talk.wav"]).to_dataframe().columns[:2])
            ['file', 'score']
        """
        return create_data_frame(map(tables.flatten_summary, self.summaries()))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the scores, best at the top.

        Args:
            ax: the matplotlib axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Example:
            >>> len(ilstream.rank(["talk.wav"]).plot().get_yticks())
            1
        """
        return Comparison({"": {result.file: result for result in self}}).plot(ax)

    def __repr__(self) -> str:
        rows = tables.truncate_rows(self._format_rows())
        return tables.format_table(tables.RANKING_HEADINGS, rows)

    def _repr_html_(self) -> str:
        return html.render_table(tables.RANKING_HEADINGS, self._format_rows())

    def _format_rows(self) -> list[tables.Row]:
        return list(map(tables.format_ranking_row, self.summaries()))


def rank(
    sources: Any,
    sample_rate: float | None = None,
    *,
    model: ModelChoice = "default",
    threshold: float | None = None,
    channel: int | None = None,
    track: int | None = None,
    listener: ListenerLike = "normal",
    full_scale_db_spl: float | None = None,
    binaural: bool = False,
    stipa: bool = False,
    ambient: Any = None,
    jobs: int = 1,
) -> Ranking:
    """Score many recordings, and sort the results from best to worst.

    Args:
        sources: a directory; a list of directories and of whatever `analyze` takes; or a dict of
            recordings by name. A result's `file` is its name, its path or its index in the list.
            Those that cannot be read go to `.errors`.
        sample_rate: in Hz, for arrays that do not come as `(samples, rate)` pairs.
        jobs: how many are scored at a time, on joblib's backend if `joblib.parallel_config` names
            one; -1 means one for each core.
        model, threshold, channel, track, listener, full_scale_db_spl, binaural, stipa, ambient:
            as in `analyze`.

    Returns:
        A `Ranking`.

    Example:
        >>> sources = {"silence": np.zeros(16_000), "talk": speech}
        >>> [result.file for result in ilstream.rank(sources, 16_000)]
        ['talk', 'silence']
    """
    options = Options(
        model=model,
        threshold=threshold,
        channel=channel,
        track=track,
        listener=get_listener(listener),
        full_scale_db_spl=full_scale_db_spl,
        binaural=binaural,
        stipa=stipa,
        ambient_power=measure_ambient(ambient, channel, sample_rate),
    )
    return Ranking(score_tasks(create_source_tasks(sources, sample_rate), options, jobs=jobs))
