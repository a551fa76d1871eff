"""Scores many recordings, and keeps their order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ilstream.audio.files import open_audio
from ilstream.audio.urls import redact_url
from ilstream.errors import InputError
from ilstream.listeners import ListenerLike, get_listener
from ilstream.offline.analysis import analyze_audio
from ilstream.offline.batch import Outcome, score_tasks
from ilstream.offline.sources import create_source_tasks, is_collection, is_path, list_sources
from ilstream.pipeline.options import Options
from ilstream.results.result import Result


def analyze_many(
    sources: Any,
    sample_rate: float | None = None,
    *,
    jobs: int = 1,
    listener: ListenerLike = "normal",
    **options: Any,
) -> list[Result]:
    """Score many recordings, and return one result for each, in the order given.

    Args:
        sources: a list or a dict of whatever `analyze` takes, or of `(samples, rate)` pairs.
        sample_rate: in Hz, for arrays that come without a rate.
        jobs: how many are scored at a time; -1 means one for each core.
        listener: as in `analyze`.
        **options: `model`, `threshold`, `channel`, `track`, `full_scale_db_spl` or `binaural`, as
            in `analyze`.

    Returns:
        A list as long as `sources`. A recording that cannot be read has a `score` of None, and
        its error as the `reason`.

    Example:
        >>> results = ilstream.analyze_many([np.zeros(16_000), speech], 16_000)
        >>> [result.rating for result in results]
        [None, 'good']
    """
    if not is_collection(sources):
        raise InputError(
            "sources must be a list or a dict of recordings; use list(batch) for an array with "
            "one recording in each row, and rank() for a directory"
        )
    if isinstance(sources, Mapping):
        tasks = create_source_tasks(sources, sample_rate)
    else:
        tasks = [
            create_source_tasks({_get_name(source, index): source}, sample_rate)[0]
            for index, source in enumerate(list_sources(sources))
        ]
    meter_options = Options(listener=get_listener(listener), **options)
    outcomes = score_tasks(tasks, meter_options, jobs=jobs)
    return [outcome.result or _create_error_result(outcome, meter_options) for outcome in outcomes]


def _get_name(source: Any, index: int) -> str:
    return redact_url(str(source)) if is_path(source) else str(index)


def _create_error_result(outcome: Outcome, options: Options) -> Result:
    """Return a result without readings, whose `reason` is the outcome's error."""
    empty_options = Options(model=options.model, listener=options.listener)
    result = analyze_audio(open_audio(np.zeros(0, np.float32), 16_000), empty_options)
    return replace(result, file=outcome.summary["file"], read_error=outcome.error)
