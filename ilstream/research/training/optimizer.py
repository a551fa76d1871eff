"""The optimizer: Muon for the hidden matrices, AdamW for the rest, and weight averaging."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW
from torch.optim.swa_utils import AveragedModel

_WARM_UP_STEPS = 100
_WEIGHT_DECAY = 0.05
_MOMENTUM = 0.95
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # Jordan et al. (2024): five iterations suffice
_AVERAGED_SHARE, _AVERAGING_INTERVAL_STEPS = 0.08, 10  # the last steps, and how they are sampled
# bfloat16 is three times as fast where the processor has it, and far slower where it has not.
_HAS_BFLOAT16 = torch.cpu.get_capabilities().get("avx512_bf16", False)


def create_autocast_context() -> torch.autocast:
    """Disable the cache: weights cached in a pass without gradients would get none in the next."""
    return torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16, cache_enabled=False)


class _Muon(torch.optim.Optimizer):
    """PyTorch's own always works in bfloat16, which is 100 times slower on most processors."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in group["params"]:
            state = self.state[matrix]
            if not state:
                state["momentum"] = torch.zeros_like(matrix)
            state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalize(matrix.grad.lerp(state["momentum"], _MOMENTUM))
            scale = 0.2 * max(matrix.shape) ** 0.5  # gives the RMS of an AdamW update
            matrix.mul_(1 - group["lr"] * _WEIGHT_DECAY).sub_(direction, alpha=group["lr"] * scale)


def _orthogonalize(matrix: Tensor) -> Tensor:
    if len(matrix) > len(matrix.T):
        return _orthogonalize(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    with create_autocast_context():
        for _ in range(5):
            gram = matrix @ matrix.T
            polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
            matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix


class Optimizer:
    """Runs `step_count` steps, with a short warm-up and then a linear decay to 0.

    Attributes:
        averaged: Its `module` has the mean weights of the last steps.
        completed_steps: The number of steps taken.
    """

    def __init__(self, network: nn.Module, step_count: int, learning_rate: float) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, parameter in network.named_parameters():
            is_hidden_matrix = parameter.ndim == 2 and "output" not in name
            (matrices if is_hidden_matrix else others).append(parameter)
        self._optimizers = AdamW(others, weight_decay=_WEIGHT_DECAY), _Muon(matrices, {})
        self._network, self._step_count, self._learning_rate = network, step_count, learning_rate
        self.averaged = AveragedModel(network)
        self.completed_steps = 0
        self._stateful_parts: list[Any] = [network, self.averaged, *self._optimizers]

    def step(self, loss: Tensor) -> None:
        """Take one step down the gradient of `loss`."""
        self._network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        remaining_share = 1 - self.completed_steps / self._step_count
        self.completed_steps += 1
        share = min(self.completed_steps / _WARM_UP_STEPS, remaining_share)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = share * self._learning_rate
            optimizer.step()
        remaining_steps = self._step_count - self.completed_steps
        is_sampled = remaining_steps % _AVERAGING_INTERVAL_STEPS == 0
        if is_sampled and remaining_steps <= _AVERAGED_SHARE * self._step_count:
            self.averaged.update_parameters(self._network)

    def state_dict(self) -> dict[str, Any]:
        """Return all that is needed to resume, including the network's weights."""
        states = [part.state_dict() for part in self._stateful_parts]
        return {"parts": states, "steps": self.completed_steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume from the result of `state_dict`."""
        for part, saved in zip(self._stateful_parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        self.completed_steps = state["steps"]
