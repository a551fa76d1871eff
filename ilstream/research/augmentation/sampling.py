"""Weighted sampling of corpus clips."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ilstream.research.augmentation.signals import Rng
from ilstream.research.data.corpus import Clip


class GroupSampler:
    """Draws the clips of one talker or recording.

    Each source, and each group within its source, is weighted by the square root of its
    duration, so that a large one does not crowd out the small ones.
    """

    def __init__(self, clips: Sequence[Clip]) -> None:
        sources: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
        for clip in clips:
            sources[clip.source][clip.group].append(clip)
        self._groups = [group for groups in sources.values() for group in groups.values()]
        weights = []
        for groups in sources.values():
            counts = np.array([sum(c.sample_count for c in group) for group in groups.values()])
            weights.append(np.sqrt(counts.sum() * counts) / np.sqrt(counts).sum())
        self._cumulative_weights = np.concatenate(weights).cumsum()

    def draw_group(self, rng: Rng) -> list[Clip]:
        """Return one group's clips."""
        weights = self._cumulative_weights
        return self._groups[weights.searchsorted(rng.random() * weights[-1])]
