"""Which examples each training step reads. The plan alone decides, so a run can be repeated."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from ilstream.research.training.examples import Examples

SINGLE_SCENE_COUNT, PAIRED_SCENE_COUNT = 32, 24  # in a batch of one view of each, and of both
# Scenes are generated during training, so the set in use grows over this share of the steps.
_GROWTH_SHARE = 0.9
_INITIAL_SCENE_COUNT = 250
# Only this share of the steps, the last, reads both views of a scene: those cost twice as much.
_PAIRED_SHARE = 0.3


class Plan(NamedTuple):
    """The size and the seed of a run."""

    scene_count: int
    step_count: int
    seed: int
    is_growing: bool = True  # otherwise the first step waits for all the scenes

    def count_scenes(self, step: int) -> int:
        """Return the number of scenes, from the first, that `step` draws from."""
        count = ceil(self.scene_count * step / (_GROWTH_SHARE * self.step_count))
        least_count = _INITIAL_SCENE_COUNT if self.is_growing else self.scene_count
        return min(max(count, least_count), self.scene_count)

    def is_paired(self, step: int) -> bool:
        """Return whether `step` reads both views of each scene."""
        return step >= (1 - _PAIRED_SHARE) * self.step_count


class BatchSampler:
    """Draws batches, and waits for each shard only when a step first needs it."""

    def __init__(self, shards: Iterator[Examples], plan: Plan) -> None:
        self._shards, self._plan, self.first_shard = shards, plan, next(shards)
        self._scenes = list(zip(*self.first_shard, strict=True))

    def draw(self, step: int) -> Examples:
        """Return arrays of [rows, blocks, values]: one view of each scene, or both in turn."""
        count = self._plan.count_scenes(step)
        while len(self._scenes) < count:
            self._scenes.extend(zip(*next(self._shards), strict=True))
        rng = np.random.default_rng([self._plan.seed, step])
        # Newer scenes are drawn more often, as they have been available for fewer steps.
        size, view_count = (
            (PAIRED_SCENE_COUNT, 2) if self._plan.is_paired(step) else (SINGLE_SCENE_COUNT, 1)
        )
        indices = (count * np.sqrt(rng.random(size))).astype(int)
        views = [rng.permutation(2)[:view_count] for _ in indices]
        rows = [
            [array[view] for array in self._scenes[index]]
            for index, scene_views in zip(indices, views, strict=True)
            for view in scene_views
        ]
        return Examples(*map(np.array, zip(*rows, strict=True)))
