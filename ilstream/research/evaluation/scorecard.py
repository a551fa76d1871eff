"""Builds and caches each section's stimuli, scores them, and formats the rows as Markdown."""

import hashlib
import inspect
from collections.abc import Iterable, Iterator, Sequence
from math import isfinite, isnan
from pathlib import Path

import joblib

from ilstream.models.interface import Model
from ilstream.research.evaluation.material import Material
from ilstream.research.evaluation.measurements import (
    causes,
    clean_speech,
    degradations,
    faults,
    listener_agreement,
    onsets,
    recognition,
    room_estimates,
    speech_detection,
    stability,
    suppression,
    teacher_agreement,
    what_if,
)
from ilstream.research.evaluation.sections import Row, Section, Stimulus, Trials
from ilstream.research.training import teacher

SECTIONS = {
    section.name: section
    for module in (
        listener_agreement,
        teacher_agreement,
        suppression,
        faults,
        degradations,
        clean_speech,
        speech_detection,
        causes,
        room_estimates,
        what_if,
        onsets,
        stability,
        recognition,
    )
    for section in module.SECTIONS
}
DEFAULT_SECTION_NAMES = tuple(name for name in SECTIONS if name != "whisper")  # it is downloaded


def load_stimuli(
    section: Section, material: Material, cache_directory: Path | None, *, rebuild: bool = False
) -> list[Stimulus]:
    """Return the section's stimuli from the cache, after building them if they are not there.

    The key covers the corpus, `section.build_stimuli` and, where it is used, the teacher. A change
    to another function that they call requires `rebuild`. The default `cache_directory` is in
    the corpus's directory.
    """
    key = material.corpus.data_hash + inspect.getsource(section.build_stimuli)
    key += inspect.getsource(teacher) if section.uses_teacher else ""
    digest = hashlib.sha256(key.encode()).hexdigest()[:12]
    cache_directory = cache_directory or material.corpus.directory / "scorecard"
    path = cache_directory / material.corpus.split / f"{section.name}-{digest}.joblib"
    if path.exists() and not rebuild:
        return joblib.load(path)
    stimuli = list(section.build_stimuli(material))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_suffix(".partial")
    joblib.dump(stimuli, partial_path)
    partial_path.replace(path)
    return stimuli


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_value(row: Row) -> str:
    """Return the row's value, in bold if it misses its target."""
    text = "none" if isnan(row.value) else row.number_format.format(row.value)
    return f"**{text}**" if row.is_miss else text


def format_target(row: Row) -> str:
    """Return the row's limits, or an empty string if it has none."""
    minimum, maximum = map(row.number_format.format, (row.minimum, row.maximum))
    if isfinite(row.minimum) and isfinite(row.maximum):
        return f"{minimum} to {maximum}"
    if isfinite(row.minimum):
        return f"≥ {minimum}"
    return f"≤ {maximum}" if row.has_target else ""


def generate_scorecard(
    material: Material,
    models: dict[str, Model],
    cache_directory: Path | None,
    section_names: Iterable[str] = DEFAULT_SECTION_NAMES,
    *,
    rebuild: bool = False,
) -> Iterator[str]:
    """Yield a table for each section with a column for each model, then the counts of misses."""
    rows_by_model: dict[str, list[Row]] = {name: [] for name in models}
    for section in (SECTIONS[name] for name in section_names):
        stimuli = load_stimuli(section, material, cache_directory, rebuild=rebuild)
        columns = [list(section.compute_rows(Trials(stimuli, m))) for m in models.values()]
        for rows, column in zip(rows_by_model.values(), columns, strict=True):
            rows.extend(column)
        yield format_table(
            [section.name, *models, "Target"],
            (
                [rows[0].label, *map(format_value, rows), format_target(rows[0])]
                for rows in zip(*columns, strict=True)
            ),
        )
    for name, rows in rows_by_model.items():
        miss_count, target_count = sum(r.is_miss for r in rows), sum(r.has_target for r in rows)
        yield f"{name} misses {miss_count} of {target_count} targets on {material.corpus.split}."
