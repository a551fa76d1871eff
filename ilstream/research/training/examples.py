"""Turns scenes into the network's inputs and targets, and caches them on disk in shards."""

from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ilstream.hearing.cochlea import FRAME_SAMPLES
from ilstream.hearing.cortex import BLOCK_FRAMES, HOP_FRAMES
from ilstream.hearing.front_end import FrontEnd
from ilstream.models.pooling import Pooler
from ilstream.research.augmentation.signals import Rng, draw_choice
from ilstream.research.augmentation.suppressors import Suppressor
from ilstream.research.data.corpus import Corpus
from ilstream.research.training.conversations import draw_conversation_excerpt
from ilstream.research.training.labels import Labels, label_scene
from ilstream.research.training.scene import SCENE_FRAMES
from ilstream.research.training.scene_generation import SceneGenerator
from ilstream.research.training.teacher import Teacher

# Features are stored as int8, so that 120 hours take 10 GB.
STEPS_PER_NEPER = 24
ZERO_NEPERS = -2.0
SHARD_SCENE_COUNT = 250

_BLOCK_END_FRAMES = np.arange(BLOCK_FRAMES - 1, SCENE_FRAMES, HOP_FRAMES)
_SHIFT_RANGE_SAMPLES = (200, 1200)  # with a larger shift, the second view would lose a block
_CONVERSATION_PROBABILITY = 0.02


class Examples(NamedTuple):
    """Arrays of [scenes, 2 views, blocks, values].

    The second view starts part of a block later, in either polarity, which no listener can hear.
    """

    features: np.ndarray  # int8
    targets: np.ndarray  # float16: the outputs side by side, with NaN where unlabelled


class ExampleGenerator(NamedTuple):
    """Everything that the examples depend on. It is sent to worker processes."""

    corpus: Corpus
    suppressors: Mapping[str, Suppressor]
    teacher: Teacher
    seed: int

    def generate_shard(self, index: int, scene_count: int) -> Examples:
        """Return the first `scene_count` examples of shard `index`."""
        rng = np.random.default_rng([self.seed, index])
        with threadpool_limits(1):
            scenes = islice(self._generate_scenes(rng), scene_count)
            examples = [_compute_views(rng, *scene) for scene in scenes]
        return Examples(*map(np.array, zip(*examples, strict=True)))

    def _generate_scenes(self, rng: Rng) -> Iterator[tuple[np.ndarray, Labels]]:
        generator = SceneGenerator(rng, self.corpus, self.suppressors)
        conversations = self.corpus.select("conversation")
        while True:
            if conversations and rng.random() < _CONVERSATION_PROBABILITY:
                yield draw_conversation_excerpt(rng, draw_choice(rng, conversations))
            for scene in generator.draw(rng):
                yield scene.mixture, label_scene(scene, self.teacher)


def _compute_views(rng: Rng, mixture: np.ndarray, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    shift = rng.integers(*_SHIFT_RANGE_SAMPLES)
    views = mixture, mixture[shift:] * np.float32(rng.choice([-1, 1]))
    nepers = np.array([Pooler()(FrontEnd().process(view.astype(np.float32))) for view in views])
    features = np.rint((nepers - ZERO_NEPERS) * STEPS_PER_NEPER).clip(-127, 127).astype(np.int8)
    end_frames = np.array([_BLOCK_END_FRAMES, _BLOCK_END_FRAMES + shift // FRAME_SAMPLES])
    return features, np.hstack(list(labels.values()))[end_frames].astype(np.float16)


def _write_shard(generator: ExampleGenerator, index: int, count: int, paths: list[Path]) -> None:
    for path, array in zip(paths, generator.generate_shard(index, count), strict=True):
        np.save(temporary_path := path.with_suffix(".partial.npy"), array)
        temporary_path.replace(path)


def generate_shards(
    generator: ExampleGenerator, scene_count: int, cache_directory: Path, job_count: int
) -> Generator[Examples]:
    """Yield memory-mapped shards in order, while workers write those that the cache lacks.

    The shards do not depend on `job_count`, the number of worker processes.
    """
    executor, shards = ProcessPoolExecutor(job_count, get_context("spawn")), []
    for index, start in enumerate(range(0, scene_count, SHARD_SCENE_COUNT)):
        count = min(SHARD_SCENE_COUNT, scene_count - start)
        stem = f"scenes-{generator.seed}-{index}-{count}"
        paths = [cache_directory / f"{stem}.{name}.npy" for name in Examples._fields]
        task = partial(_write_shard, generator, index, count, paths)
        shards.append((paths, None if paths[-1].exists() else executor.submit(task)))
    try:
        for paths, future in shards:
            if future:
                future.result()
            yield Examples(*(np.load(path, mmap_mode="c") for path in paths))
    finally:
        executor.shutdown(cancel_futures=True)
