"""The parts of a scorecard: stimuli, a model's results for them, and rows with targets."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import ilstream
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.models.interface import Model
from ilstream.research.evaluation.material import Material, scale_to_level
from ilstream.results.result import Result


@dataclass(frozen=True)
class Stimulus:
    """One input of `ilstream.analyze`, with the true values that its result is compared with."""

    condition: str
    samples: np.ndarray
    truth: dict[str, Any] = field(default_factory=dict)
    sample_rate: int = SAMPLE_RATE_HZ


def create_stimulus(condition: str, samples: np.ndarray, **truth: Any) -> Stimulus:
    """Return a 16 kHz stimulus at the standard recording level."""
    return Stimulus(condition, scale_to_level(samples), truth)


def get_score(result: Result) -> float:
    """Return `result.score`, or 0 if no talker was found."""
    return 0.0 if result.score is None else result.score


def compute_mean(values: ArrayLike) -> float:
    """Return the mean of the finite `values`, or NaN if there are none."""
    array = np.asarray(values, float)
    return float(array[np.isfinite(array)].mean()) if np.isfinite(array).any() else np.nan


class Trials:
    """One model's results for a section's stimuli, grouped by condition."""

    def __init__(self, stimuli: Iterable[Stimulus], model: Model) -> None:
        self.model = model
        self.stimuli: dict[str, list[Stimulus]] = {}
        self._results: dict[str, list[Result]] = defaultdict(list)
        for stimulus in stimuli:
            self.stimuli.setdefault(stimulus.condition, []).append(stimulus)
            result = self.analyze_samples(stimulus.samples, stimulus.sample_rate)
            self._results[stimulus.condition].append(result)

    def analyze_samples(self, samples: np.ndarray, sample_rate: int = SAMPLE_RATE_HZ) -> Result:
        """Score `samples` through the public API."""
        return ilstream.analyze(samples, sample_rate, model=self.model)

    def get_results(self, *conditions: str) -> list[Result]:
        """Return the results of `conditions`, in the order of their stimuli."""
        return [result for condition in conditions for result in self._results[condition]]

    def get_scores(self, *conditions: str) -> np.ndarray:
        """Return the scores of `conditions`; a stimulus with no score counts as 0."""
        return np.array([get_score(result) for result in self.get_results(*conditions)])

    def get_estimates(self, condition: str, attribute: str) -> np.ndarray:
        """Return a numeric attribute of each result; NaN where the model gives none."""
        return np.array([getattr(r, attribute, None) for r in self.get_results(condition)], float)

    def get_truth(self, condition: str, key: str) -> np.ndarray:
        """Return `truth[key]` of each stimulus of `condition`."""
        return np.array([stimulus.truth[key] for stimulus in self.stimuli[condition]])

    def compute_flagged_share(self, flag_name: str, *conditions: str) -> float:
        """Return the share of the stimuli in which the flag was raised at any time."""
        return compute_mean([flag_name in r.flagged_s for r in self.get_results(*conditions)])


class Row(NamedTuple):
    """One figure. It meets its target if it is within `minimum` to `maximum`, inclusive."""

    label: str
    value: float | np.floating  # NaN if the model lacks the output
    number_format: str = "{:.2f}"
    minimum: float = -inf
    maximum: float = inf

    @property
    def has_target(self) -> bool:
        """False for a figure that is only reported."""
        return isfinite(self.minimum) or isfinite(self.maximum)

    @property
    def is_miss(self) -> bool:
        """Whether there is a target that `value` does not meet. NaN meets none."""
        return self.has_target and not self.minimum <= round(float(self.value), 9) <= self.maximum


class Section(NamedTuple):
    """Rows that share their stimuli. The stimuli do not depend on the model, and are cached."""

    name: str
    build_stimuli: Callable[[Material], Iterable[Stimulus]]
    compute_rows: Callable[[Trials], Iterable[Row]]
    uses_teacher: bool = False  # the teacher's source is then part of the cache key


PERCENT = "{:.1%}"
DECIBELS = "{:+.1f} dB"
SIGNED = "{:+.2f}"
THOUSANDTHS = "{:.3f}"
COUNT = "{:.0f}"
