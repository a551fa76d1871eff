"""The main cause of the loss in a set of readings, from sums that can be accumulated."""

from typing import NamedTuple

import numpy as np

from ilstream.pipeline.causes import CAUSES, NOISE, find_main_cause
from ilstream.pipeline.readings import BlockColumns, Flag

_MIN_SUPPRESSED_SHARE = 1 / 3  # a suppressor is detected only while it has noise to remove


class CauseTotals(NamedTuple):
    """Sums over readings that have a finite `il`."""

    reading_count: int = 0
    il_sum: float = 0.0
    explained_count: int = 0  # readings that have `il_without`
    gain_sums: np.ndarray = np.zeros(len(CAUSES))  # of `il_without - il`, by cause
    suppressed_count: int = 0
    has_noise: bool = False  # whether any reading's cause is noise

    def add(self, columns: BlockColumns, selection: np.ndarray) -> CauseTotals:
        """Return these totals plus the readings of `selection`, a mask or indices."""
        il, il_without = columns["il"][selection], columns["il_without"][selection]
        is_explained = np.isfinite(il_without[:, 0])
        suppressed_count = np.count_nonzero(columns["flags"][selection] & Flag.SUPPRESSED.value)
        return CauseTotals(
            self.reading_count + len(il),
            self.il_sum + float(il.sum()),
            self.explained_count + int(np.count_nonzero(is_explained)),
            self.gain_sums + (il_without - il[:, None])[is_explained].sum(axis=0),
            self.suppressed_count + int(suppressed_count),
            self.has_noise or NOISE in columns["cause"][selection],
        )

    @property
    def score(self) -> float | None:
        """The mean of `il`; None with no readings."""
        return self.il_sum / self.reading_count if self.reading_count else None

    @property
    def is_suppressed(self) -> bool:
        """Whether the input has been through a noise suppressor."""
        return self.suppressed_count > _MIN_SUPPRESSED_SHARE * self.reading_count

    def compute_score_without(self) -> dict[str, float] | None:
        """Return the score with each cause removed; None if most readings have no such value."""
        if self.score is None or 2 * self.explained_count <= self.reading_count:
            return None
        scores = np.clip(self.score + self.gain_sums / self.reading_count, self.score, 1)
        return dict(zip(CAUSES, scores.tolist(), strict=True))

    def find_cause(self) -> str | None:
        """Return one of `CAUSES`, or None if no cause is worth removing."""
        score_without = self.compute_score_without()
        if self.score is None or score_without is None:
            return NOISE if self.has_noise else None
        return find_main_cause(self.score, list(score_without.values()), self.is_suppressed)
