"""The default model's recipe: generate scenes, train the network, and fit its scale."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from math import ceil
from os import process_cpu_count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ilstream.models.network import NetworkModel
from ilstream.models.outputs import COLUMNS, MARGINS, OUTPUTS
from ilstream.models.storage import ModelFile
from ilstream.models.thresholds import Thresholds
from ilstream.research.augmentation.suppressors import Suppressor
from ilstream.research.data.corpus import BACKGROUND_KINDS, Corpus
from ilstream.research.training.batches import Plan
from ilstream.research.training.examples import ExampleGenerator, generate_shards
from ilstream.research.training.fitting import fit_network
from ilstream.research.training.listeners import Condition, StandIns
from ilstream.research.training.scale import analyze_at_level, fit_scale, get_scored_margins_db
from ilstream.research.training.teacher import Teacher

_ONSET_THRESHOLD = 0.97  # the `il` at which words begin to be lost
_THRESHOLDS = Thresholds(  # chosen on the `validation` split
    enter_probability=0.8, certain_probability=0.95, stay_probability=0.5, flag_probability=0.75
)
_SCENE_COUNT = 36_000
_STEP_COUNT, _FINE_TUNING_STEP_COUNT = 13_500, 5_000
_TRIAL_COUNT = 60  # for each of the listeners' conditions


@dataclass(frozen=True)
class TrainingRun:
    """The inputs of one run. The same inputs and `cache_directory` resume it.

    Attributes:
        effort: Scales the numbers of scenes and steps.
        initial_model: Weights to start from, in place of random ones.
    """

    corpus: Corpus
    suppressors: Mapping[str, Suppressor]
    conditions: list[Condition]
    cache_directory: Path
    seed: int = 0
    effort: float = 1.0
    initial_model: ModelFile | None = None

    def create_stand_ins(self) -> StandIns:
        """Return the generator of the listeners' trials."""
        return StandIns(self.corpus.select("speech"), self.corpus.select(*BACKGROUND_KINDS))


def fit_default(run: TrainingRun) -> dict[str, Any]:
    """Return the arrays of a model file."""
    teacher, stand_ins = Teacher(), run.create_stand_ins()
    directory = run.cache_directory / f"{run.corpus.data_hash}-{len(run.suppressors)}-suppressors"
    directory.mkdir(parents=True, exist_ok=True)
    generator = ExampleGenerator(run.corpus, run.suppressors, teacher, run.seed)
    initial = run.initial_model
    step_count = ceil(run.effort * (_FINE_TUNING_STEP_COUNT if initial else _STEP_COUNT))
    plan = Plan(ceil(run.effort * _SCENE_COUNT), step_count, run.seed, is_growing=not initial)
    job_count = max((process_cpu_count() or 1) // 2, 1)  # the other half of the cores trains
    torch.set_num_threads(job_count)
    name = f"network-{run.seed}-{plan.step_count}-{initial.digest if initial else 'new'}.pt"
    with closing(generate_shards(generator, plan.scene_count, directory, job_count)) as shards:
        network = fit_network(shards, plan, teacher.slope_per_db, directory / name, initial)
    arrays = describe_model(network.export_layers(), teacher)
    return calibrate_scale(
        arrays, stand_ins, run.conditions, ceil(min(4 * run.effort, 1) * _TRIAL_COUNT)
    )


def describe_model(layers: dict[str, np.ndarray], teacher: Teacher) -> dict[str, Any]:
    """Return `layers` with the other arrays of a model file, on the teacher's scale."""
    return {
        **layers,
        **{f"teacher_{name}": value for name, value in asdict(teacher).items()},
        **_THRESHOLDS.to_arrays(),
        "output_names": list(OUTPUTS),
        "threshold": _ONSET_THRESHOLD,
        "slope_per_db": teacher.slope_per_db,
    }


def calibrate_scale(
    arrays: dict[str, Any], stand_ins: StandIns, conditions: list[Condition], trial_count: int
) -> dict[str, Any]:
    """Return `arrays` with the slope and the zero of the margins fitted to the listeners."""
    model = NetworkModel(ModelFile.create("network", arrays))
    margins_db = [
        [
            get_scored_margins_db(analyze_at_level(speech + noise, model))
            for speech, noise in stand_ins.generate_trials(condition, trial_count)
        ]
        for condition in tqdm(conditions, "scale")
    ]
    slope_per_db, shift_db = fit_scale(conditions, margins_db)
    output = arrays["output"].copy()
    for name in MARGINS:
        output[-1, COLUMNS[name]] += shift_db
    return arrays | {"output": output, "slope_per_db": np.clip(slope_per_db, 0.1, 1)}
