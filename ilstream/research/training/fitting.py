"""The training loop, on a GPU if there is one."""

from collections.abc import Iterator
from math import ceil
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from ilstream.models.storage import ModelFile
from ilstream.research.training.batches import (
    PAIRED_SCENE_COUNT,
    SINGLE_SCENE_COUNT,
    BatchSampler,
    Plan,
)
from ilstream.research.training.examples import Examples
from ilstream.research.training.losses import Loss
from ilstream.research.training.network import LSTM_UNITS, Network
from ilstream.research.training.optimizer import Optimizer, create_autocast_context

_LEARNING_RATE, _FINE_TUNING_LEARNING_RATE = 2e-3, 6e-4
_CHECKPOINT_INTERVAL_STEPS = 250

# So that a reading depends little on what the LSTMs heard long before, or on the first block:
_CARRIED_SHARE = 0.25  # of rows start from the final state of another scene
_REPEATED_SHARE = 0.18  # of pairs start their second view from the final state of their first
_LATE_SHARE = 0.4  # of pairs lack the first block in their second view
_FORGETTING_BLOCKS = 12  # are unweighted after a start from such a state
_OPENING_BLOCKS, _OPENING_WEIGHT = 15, 2.0  # after a start from zeros: all of a short recording


class _BatchRunner:
    """Runs the network on batches, and keeps the LSTM states that are carried between them.

    The even carried rows are never reset, as in a live meter. The odd ones are reset in turn, so
    that a pair compares an old state with a young one that has the same recent input.
    """

    def __init__(self, network: Network, block_count: int, *, is_paired: bool) -> None:
        self._network, device = network, network.mean.device
        row_count = 2 * PAIRED_SCENE_COUNT if is_paired else SINGLE_SCENE_COUNT
        self._is_paired, pair_count = is_paired, row_count // 2
        self._carried_rows = carried = 2 * round(_CARRIED_SHARE * pair_count)
        first_repeated = row_count - 2 * ceil(_REPEATED_SHARE * pair_count) * is_paired
        self._first_views = slice(first_repeated, None, 2)
        self._second_views = slice(first_repeated + 1, None, 2)
        late_rows = slice(carried + 1, carried + 2 * round(_LATE_SHARE * pair_count) * is_paired, 2)
        self._is_late = torch.zeros(row_count, 1, 1, dtype=torch.bool, device=device)
        self._is_late[late_rows] = True
        self.block_weights = torch.ones(row_count, block_count, 1, device=device)
        self.block_weights[carried:, :_OPENING_BLOCKS] = _OPENING_WEIGHT
        for rows in slice(carried), self._second_views:
            self.block_weights[rows, :_FORGETTING_BLOCKS] = 0
        self.block_weights[late_rows, :2] = 0
        self.states = [torch.zeros(2, 1, row_count, n, device=device) for n in LSTM_UNITS.values()]

    def run(self, features: Tensor) -> Tensor:
        """Return the outputs for a batch of stored features."""
        with create_autocast_context():
            if self._is_paired:
                self._run_first_views(features)
                features = torch.where(self._is_late, features.roll(-1, 1), features)
            outputs, final = self._network(features, [state.clone() for state in self.states])
        carried = self._carried_rows
        for state, after in zip(self.states, final, strict=True):
            state[:, :, :carried] = after[:, :, :carried].roll(2, 2)
            state[:, :, 1] = 0
        return torch.where(self._is_late, outputs.roll(1, 1), outputs)

    @torch.no_grad()
    def _run_first_views(self, features: Tensor) -> None:
        initial = [state[:, :, self._first_views] for state in self.states]
        _, final = self._network(features[self._first_views], initial)
        for state, after in zip(self.states, final, strict=True):
            state[:, :, self._second_views] = after


def fit_network(
    shards: Iterator[Examples],
    plan: Plan,
    slope_per_db: float,
    checkpoint_path: Path,
    initial_model: ModelFile | None = None,
) -> Network:
    """Train as `shards` arrive, resuming from `checkpoint_path` if it exists."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_float32_matmul_precision("high" if device.type == "cuda" else "highest")
    torch.set_flush_denormal(True)  # subnormal gradients slow a CPU by a fifth
    torch.manual_seed(plan.seed)
    sampler = BatchSampler(shards, plan)
    network = Network(sampler.first_shard.features[:, 0])
    if initial_model:
        network.import_layers(initial_model)
    network.to(device)
    learning_rate = _FINE_TUNING_LEARNING_RATE if initial_model else _LEARNING_RATE
    optimizer = Optimizer(network, plan.step_count, learning_rate)
    loss, block_count = Loss(slope_per_db).to(device), sampler.first_shard.features.shape[2]
    single, paired = (
        _BatchRunner(network, block_count, is_paired=is_paired) for is_paired in (False, True)
    )
    if checkpoint_path.exists():
        optimizer_state, single.states, paired.states = torch.load(checkpoint_path, device)
        optimizer.load_state_dict(optimizer_state)
    for step in tqdm(range(optimizer.completed_steps, plan.step_count), "network", mininterval=10):
        is_paired = plan.is_paired(step)
        runner = paired if is_paired else single
        features, targets = (torch.from_numpy(array).to(device) for array in sampler.draw(step))
        optimizer.step(loss(runner.run(features), targets, runner.block_weights, is_paired))
        if (plan.step_count - optimizer.completed_steps) % _CHECKPOINT_INTERVAL_STEPS == 0:
            temporary_path = checkpoint_path.with_suffix(".partial")
            torch.save((optimizer.state_dict(), single.states, paired.states), temporary_path)
            temporary_path.replace(checkpoint_path)
    torch.set_flush_denormal(False)
    network.load_state_dict(optimizer.averaged.module.state_dict())
    return network.cpu().eval()
