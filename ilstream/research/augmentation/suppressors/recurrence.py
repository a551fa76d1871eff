"""A compiled GRU. For layers this small, PyTorch spends its time on each step's overhead."""

import numpy as np

from ilstream.compiled import inner_kernel, kernel

_HALF = np.float32(0.5)


@inner_kernel
def _approximate_tanh(value: np.float32) -> np.float32:
    """Return tanh to within 1e-4, by a Padé approximant that the compiler can vectorise."""
    x = min(max(value, np.float32(-4.97)), np.float32(4.97))
    square = x * x
    numerator = ((square + np.float32(378)) * square + np.float32(17325)) * square
    denominator = (
        (np.float32(28) * square + np.float32(3150)) * square + np.float32(62370)
    ) * square
    return x * (numerator + np.float32(135135)) / (denominator + np.float32(135135))


@inner_kernel
def _update_state(drive: np.ndarray, feedback: np.ndarray, state: np.ndarray) -> None:
    """Advance `state` by one step. The others are flat [reset, update, candidate] blocks."""
    size = len(state)
    for i in range(size):
        j, k = np.uint64(i + size), np.uint64(i + 2 * size)
        reset = _HALF + _HALF * _approximate_tanh(_HALF * (drive[i] + feedback[i]))
        update = _HALF + _HALF * _approximate_tanh(_HALF * (drive[j] + feedback[j]))
        candidate = _approximate_tanh(drive[k] + reset * feedback[k])
        state[i] = candidate + update * (state[i] - candidate)


@kernel
def run_gru(drives: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Return the states, [steps, units, batch], of a GRU as PyTorch defines it.

    `drives`, [steps, 3 * units, batch], are the inputs after their own weight and bias. `weight`
    and `bias` are the recurrent ones. All are contiguous float32.
    """
    step_count, gate_count, batch_size = drives.shape
    states = np.empty((step_count, gate_count // 3, batch_size), np.float32)
    state = np.zeros((gate_count // 3, batch_size), np.float32)
    feedback = np.empty((gate_count, batch_size), np.float32)
    for step in range(step_count):
        np.dot(weight, state, feedback)
        for gate in range(gate_count):
            for item in range(batch_size):
                feedback[gate, item] += bias[gate]
        _update_state(drives[step].reshape(-1), feedback.reshape(-1), state.reshape(-1))
        for unit in range(len(state)):
            for item in range(batch_size):
                states[step, unit, item] = state[unit, item]
    return states
