"""Which examples a training step reads."""

import numpy as np

from ilstream.research.training.batches import (
    PAIRED_SCENE_COUNT,
    SINGLE_SCENE_COUNT,
    BatchSampler,
    Plan,
)
from ilstream.research.training.examples import Examples

PLAN = Plan(scene_count=1000, step_count=100, seed=0)


def generate_shards(requested_indices):
    """Yield shards of 250 scenes, in which each value is twice the scene's index plus its view."""
    for index in range(4):
        requested_indices.append(index)
        values = np.arange(500 * index, 500 * (index + 1)).reshape(250, 2, 1, 1)
        yield Examples(values, -values)


def test_a_shard_is_requested_only_when_a_step_needs_it():
    requested_indices = []
    sampler = BatchSampler(generate_shards(requested_indices), PLAN)
    for step, expected_count in (0, 1), (20, 1), (30, 2), (99, 4):
        sampler.draw(step)
        assert len(requested_indices) == expected_count


def test_a_batch_does_not_depend_on_how_many_shards_have_arrived():
    first, resumed = (BatchSampler(generate_shards([]), PLAN) for _ in range(2))
    resumed.draw(99)
    np.testing.assert_array_equal(first.draw(10), resumed.draw(10))


def test_early_steps_read_one_view_and_late_steps_both_in_adjacent_rows():
    sampler = BatchSampler(generate_shards([]), PLAN)
    single, paired = sampler.draw(0), sampler.draw(99)
    assert len(single.features) == SINGLE_SCENE_COUNT
    assert set(single.features.ravel() % 2) == {0, 1}
    pairs = paired.features.reshape(PAIRED_SCENE_COUNT, 2)
    np.testing.assert_array_equal(pairs[:, 0] ^ 1, pairs[:, 1])
    np.testing.assert_array_equal(paired.targets, -paired.features)
