"""Other measures, for comparison. They require the `evidence` extra."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.evaluation.material import count_samples, scale_to_level

type Pairs = list[tuple[np.ndarray, np.ndarray]]  # each trial's speech and noise
type Measure = Callable[[Pairs], np.ndarray]

_DNSMOS_WINDOW_SAMPLES = count_samples(9.01)
_DNSMOS_WINDOW_COUNT = 2  # DNSMOS is a hundred times slower than the other measures


def compute_stoi(pairs: Pairs, *, extended: bool) -> np.ndarray:
    """Return each trial's STOI, or its ESTOI if `extended`."""
    from pystoi import stoi

    return np.array([stoi(s, s + noise, SAMPLE_RATE_HZ, extended) for s, noise in pairs])


def compute_dnsmos(pairs: Pairs) -> np.ndarray:
    """Return the overall quality, 1 to 5, of each window of the concatenated mixtures."""
    from speechmos import dnsmos

    joined = np.concatenate([scale_to_level(speech + noise) for speech, noise in pairs]).clip(-1, 1)
    windows = np.resize(joined, (_DNSMOS_WINDOW_COUNT, _DNSMOS_WINDOW_SAMPLES))
    return np.array([dnsmos.run(window, SAMPLE_RATE_HZ)["ovrl_mos"] for window in windows])


PEERS: dict[str, Measure] = {
    "STOI": partial(compute_stoi, extended=False),
    "ESTOI": partial(compute_stoi, extended=True),
    "DNSMOS": compute_dnsmos,
}
