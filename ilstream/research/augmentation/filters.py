"""Frequency responses between a talker and the meter: microphones, walls and telephone lines."""

import numpy as np

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.signals import Rng, apply_filter, db_to_gain, draw_log_uniform

Response = tuple[np.ndarray, np.ndarray]  # frequencies in Hz, and the gain at each

_GRID_HZ = np.linspace(0, SAMPLE_RATE_HZ / 2, 513)
_EQUALIZER_HZ = np.r_[0, np.geomspace(40, SAMPLE_RATE_HZ / 2, 16)]


def design_band_pass(low_hz: float, high_hz: float, order: float = 8) -> Response:
    """Return a band-pass whose skirts fall by 6 dB an octave for each `order`."""
    with np.errstate(divide="ignore", over="ignore"):
        rejection = (low_hz / _GRID_HZ) ** (2 * order) + (_GRID_HZ / high_hz) ** (2 * order)
    return _GRID_HZ, 1 / np.sqrt(1 + rejection)


def apply_telephone_band(samples: np.ndarray) -> np.ndarray:
    """Limit `samples` to 300 to 3400 Hz."""
    return apply_filter(samples, *design_band_pass(300, 3400, 12))


def draw_equalizer(rng: Rng, depth_db: float) -> Response:
    """Draw a tilt with a standard deviation of `depth_db`, and ripple with half of that."""
    tilt_db = rng.normal(0, depth_db) * np.linspace(-1, 1, len(_EQUALIZER_HZ))
    return _EQUALIZER_HZ, 10 ** ((tilt_db + rng.normal(0, depth_db / 2, len(tilt_db))) / 20)


def draw_band_limit(rng: Rng, *, is_mild: bool) -> Response:
    """Draw mostly a telephone's or a codec's band if `is_mild`, and else a far narrower one."""
    order = draw_log_uniform(rng, 3, 60)
    low_hz = draw_log_uniform(rng, 200, 2500)
    designs = [
        (rng.uniform(200, 350), rng.uniform(3200, 3700), max(order, 6)),
        (10, rng.uniform(3600, 3950), 40),
        (10, rng.uniform(5000, 7800), 40),
        (10, draw_log_uniform(rng, 220, 3000), order),
        (draw_log_uniform(rng, 400, 5000), 20_000, order),
        (low_hz, low_hz * draw_log_uniform(rng, 1.25, 5), order),
    ]
    shares = [0.36, 0.3, 0.2, 0.07, 0.04, 0.03] if is_mild else [0.04, 0.03, 0, 0.53, 0.22, 0.18]
    gains = design_band_pass(*designs[rng.choice(len(designs), p=shares)])[1]
    # A wall or a mask leaks. A weaker leak would be hidden by the cochlear filters' own skirts.
    stop_band_gain = db_to_gain(rng.uniform(-26, -10)) * (rng.random() < 0.15)
    return _GRID_HZ, np.maximum(gains, stop_band_gain)


def draw_microphone(rng: Rng) -> Response:
    """Draw a mild equalizer with a second-order high-pass."""
    gains = np.interp(_GRID_HZ, *draw_equalizer(rng, rng.uniform(0, 6)))
    return _GRID_HZ, gains * design_band_pass(draw_log_uniform(rng, 10, 200), 20_000, 2)[1]
