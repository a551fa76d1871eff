"""The cortical stage: auditory spectrogram to modulation strength by scale, rate and frequency.

Each scale is a complex Gabor filter across channels; each signed rate is three complex one-pole
filters in time, which makes the stage causal. A positive rate responds to downward sweeps.

A coarse scale varies slowly across frequency, so it is computed at only a few positions. The
positions of all scales are the columns; `expand_columns` interpolates them to 128 channels.
The columns are processed in strips of one vector each.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ilstream.compiled import copy_aligned, create_aligned_zeros, inner_kernel, kernel
from ilstream.hearing.cochlea import CHANNEL_COUNT, CHANNELS_PER_OCTAVE, FRAME_S
from ilstream.vectors import WIDTH, load, sqrt, store, zeros


class CortexParameters(NamedTuple):
    """The filters' design. Models are trained on it, so a change needs a new `FRONT_END` name."""

    scale_bandwidth: float = 0.35  # the standard deviation of a passband, relative to its scale
    rate_bandwidth: float = 0.7  # the half-width of each pole, relative to its rate


PARAMETERS = CortexParameters()
SCALES_PER_OCTAVE = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
RATES_HZ = (-32.0, -16.0, -8.0, -4.0, -2.0, 2.0, 4.0, 8.0, 16.0, 32.0)
HOP_FRAMES = 20
BLOCK_FRAMES = 25

POSITIONS_PER_SCALE = (8, 16, 32, 56, 80, 128)
COLUMN_COUNT = sum(POSITIONS_PER_SCALE)

_COMPLEX_WIDTH = 2 * WIDTH  # a strip's real parts, then its imaginary parts
_POLE_COUNT = 3
_RATE_PAIR_COUNT = len(RATES_HZ) // 2  # of opposite rates
# For each pair, slowest first: the interval between sampled frames. Up to 4 Hz a magnitude changes
# little in 25 ms. At 8 Hz the same step would cause an error of 3% at a sudden onset.
_FRAME_STEPS = (5, 5, 1, 1, 1)
_OVERLAP_START = 2 * HOP_FRAMES - BLOCK_FRAMES  # the rest of a hop is also in the next block
_EPSILON = np.float32(1e-13)  # the floor of decays, above slow denormal numbers


def design_scale_filter(scale_per_octave: float, positions: np.ndarray) -> np.ndarray:
    """Return complex weights, [channels, positions], with no response to a flat spectrum.

    `positions` are fractional channel indices.
    """
    cycles = (
        (np.arange(CHANNEL_COUNT)[:, None] - positions) / CHANNELS_PER_OCTAVE * scale_per_octave
    )
    window = np.exp(-0.5 * (2 * np.pi * PARAMETERS.scale_bandwidth * cycles) ** 2)
    window[window < 1e-4] = 0
    window /= window.sum(axis=0)
    carrier = np.exp(-2j * np.pi * cycles)
    return 2 * window * (carrier - (window * carrier).sum(axis=0))


def design_rate_filter(rate_hz: float) -> tuple[complex, float]:
    """Return the triple pole, and the gain that makes the response 1 at `rate_hz`.

    The filter's input is the change from frame to frame, which favours fast rates, so the pole
    is detuned below `rate_hz` to keep the peak response at `rate_hz`.
    """
    detuning = (3 - np.sqrt(9 - 4 * PARAMETERS.rate_bandwidth**2)) / 2
    angle = 2 * np.pi * rate_hz * FRAME_S
    pole = np.exp(-PARAMETERS.rate_bandwidth * abs(angle) + 1j * angle * (1 - detuning))
    delay = np.exp(-1j * angle)
    return pole, abs(1 - pole * delay) ** _POLE_COUNT / abs(1 - delay)


def _compute_positions(count: int) -> np.ndarray:
    return np.linspace(0, CHANNEL_COUNT - 1, count)


@cache
def _design_scale_weights() -> tuple[np.ndarray, np.ndarray]:
    """Return each strip's weights, [channels, 2 parts, WIDTH], and its first and last channel."""
    pairs = zip(SCALES_PER_OCTAVE, POSITIONS_PER_SCALE, strict=True)
    weights = np.hstack(
        [design_scale_filter(scale, _compute_positions(count)) for scale, count in pairs]
    )
    strips = weights.reshape(CHANNEL_COUNT, -1, WIDTH).swapaxes(0, 1)
    channel_ranges = np.array([np.flatnonzero(strip.any(axis=1))[[0, -1]] for strip in strips])
    return copy_aligned(np.stack([strips.real, strips.imag], axis=2)), channel_ranges


@cache
def _design_rate_weights() -> np.ndarray:
    """Return [pairs, HOP_FRAMES, 5]: the parts of 1 / pole**n and pole**n, and frame n's weight."""
    positive_rates_hz = RATES_HZ[_RATE_PAIR_COUNT:]
    poles, gains = np.array([design_rate_filter(hz) for hz in positive_rates_hz]).T[..., None]
    powers = poles ** np.arange(1, HOP_FRAMES + 1)
    inverses = 1 / powers
    weights = abs(gains * powers) * np.array(_FRAME_STEPS)[:, None] / BLOCK_FRAMES
    return copy_aligned(
        np.dstack([inverses.real, inverses.imag, powers.real, powers.imag, weights])
    )


@cache
def build_expansion_matrix() -> np.ndarray:
    """Return the cubic interpolation from columns to channels: [columns, scales, channels]."""
    from scipy.interpolate import CubicSpline

    matrix = np.zeros((COLUMN_COUNT, len(POSITIONS_PER_SCALE), CHANNEL_COUNT), np.float32)
    for scale, (count, end) in enumerate(
        zip(POSITIONS_PER_SCALE, np.cumsum(POSITIONS_PER_SCALE), strict=True)
    ):
        spline = CubicSpline(_compute_positions(count), np.eye(count))
        matrix[end - count : end, scale] = spline(np.arange(CHANNEL_COUNT)).T
    return matrix


def expand_columns(columns: np.ndarray) -> np.ndarray:
    """Interpolate [blocks, rates, columns] to [blocks, scales, rates, channels]."""
    return np.maximum(np.tensordot(columns, build_expansion_matrix(), 1), 0).transpose(0, 2, 1, 3)


@inner_kernel
def _compress_frames(frames: np.ndarray, last: np.ndarray, difference: np.ndarray) -> None:
    """Write the frame-to-frame difference of one hop's square root to `difference`."""
    for frame in range(HOP_FRAMES):
        for channel in range(len(last)):
            root = np.sqrt(frames[frame, channel])
            difference[frame, channel], last[channel] = root - last[channel], root


@inner_kernel
def _apply_scale_filters(
    difference: np.ndarray, weights: np.ndarray, first: int, last: int, out: np.ndarray
) -> None:
    """Write one strip's output, [HOP_FRAMES, 2, WIDTH]. Five frames share each load of weights."""
    for frame in range(0, HOP_FRAMES, 5):
        a = b = c = d = e = zeros(_COMPLEX_WIDTH)
        for channel in range(first, last + 1):
            weight, offset = load(weights, (channel, 0, 0), _COMPLEX_WIDTH), np.uintp(channel)
            a += weight * difference[frame, offset]
            b += weight * difference[frame + 1, offset]
            c += weight * difference[frame + 2, offset]
            d += weight * difference[frame + 3, offset]
            e += weight * difference[frame + 4, offset]
        for n, total in enumerate((a, b, c, d, e)):
            store(out, (frame + n, 0, 0), total)


@inner_kernel
def _apply_rate_filter(
    scaled: np.ndarray, design: np.ndarray, state: np.ndarray, out: np.ndarray
) -> None:
    """Run a positive rate's filter over one hop of a strip's real and imaginary parts.

    With frame n divided by pole**n, a one-pole filter is a plain running sum. Multiplying back
    changes only the weight of each magnitude, and the state at the end of the hop.
    """
    re1, im1 = load(state, (0, 0), _COMPLEX_WIDTH), load(state, (1, 0), _COMPLEX_WIDTH)
    re2, im2 = load(state, (2, 0), _COMPLEX_WIDTH), load(state, (3, 0), _COMPLEX_WIDTH)
    re3, im3 = load(state, (4, 0), _COMPLEX_WIDTH), load(state, (5, 0), _COMPLEX_WIDTH)
    for frame in range(HOP_FRAMES):
        parts = load(scaled, (frame, 0, 0), _COMPLEX_WIDTH)
        re1, im1 = re1 + parts * design[frame, 0], im1 + parts * design[frame, 1]
        re2, im2 = re2 + re1, im2 + im1
        re3, im3 = re3 + re2, im3 + im2
        store(out, (frame * 4 * WIDTH,), re3)
        store(out, ((frame * 4 + 2) * WIDTH,), im3)
    power_re, power_im = design[-1, 2], design[-1, 3]
    for pole, (re, im) in enumerate(((re1, im1), (re2, im2), (re3, im3))):
        store(state, (2 * pole, 0), re * power_re + _EPSILON - im * power_im)
        store(state, (2 * pole + 1, 0), re * power_im + _EPSILON + im * power_re)


@inner_kernel
def _sum_magnitudes(
    filtered: np.ndarray, design: np.ndarray, first: int, end: int, step: int
) -> tuple:
    """Return the sums over frames [first, end), at a positive rate and at its negative.

    Their poles are conjugates, so they differ only in the signs that join the filtered parts.
    """
    down = up = zeros(WIDTH)
    frame = first + step // 2
    while frame < end:
        offset = frame * 4 * WIDTH
        a, b = load(filtered, (offset,), WIDTH), load(filtered, (offset + WIDTH,), WIDTH)
        c = load(filtered, (offset + 2 * WIDTH,), WIDTH)
        d = load(filtered, (offset + 3 * WIDTH,), WIDTH)
        down += sqrt((a - d) * (a - d) + _EPSILON * _EPSILON + (b + c) * (b + c)) * design[frame, 4]
        up += sqrt((a + d) * (a + d) + _EPSILON * _EPSILON + (b - c) * (b - c)) * design[frame, 4]
        frame += step
    return down, up


@inner_kernel
def _finish_block(
    filtered: np.ndarray, design: np.ndarray, step: int, overlap: np.ndarray
) -> tuple:
    """Return a rate pair's mean magnitudes. `overlap` holds the sums shared with the next block."""
    head_down, head_up = _sum_magnitudes(filtered, design, 0, _OVERLAP_START, step)
    down, up = _sum_magnitudes(filtered, design, _OVERLAP_START, HOP_FRAMES, step)
    previous_down, previous_up = load(overlap, (0, 0), WIDTH), load(overlap, (1, 0), WIDTH)
    store(overlap, (0, 0), down)
    store(overlap, (1, 0), up)
    return previous_down + head_down + down, previous_up + head_up + up


@kernel
def _compute_columns(
    spectrogram: np.ndarray,
    design: tuple[np.ndarray, ...],
    state: tuple[np.ndarray, ...],
    scratch: tuple[np.ndarray, ...],
    out: np.ndarray,
) -> None:
    (weights, channel_ranges, rates), (last, filters, overlap) = design, state
    difference, scaled, filtered = scratch
    for hop in range(len(out)):
        _compress_frames(spectrogram[hop * HOP_FRAMES :], last, difference)
        for strip in range(len(weights)):
            _apply_scale_filters(
                difference,
                weights[strip],
                channel_ranges[strip, 0],
                channel_ranges[strip, 1],
                scaled,
            )
            for pair in range(_RATE_PAIR_COUNT):
                _apply_rate_filter(scaled, rates[pair], filters[strip, pair], filtered[pair])
            for pair, step in enumerate(_FRAME_STEPS):
                down, up = _finish_block(filtered[pair], rates[pair], step, overlap[strip, pair])
                store(out, (hop, _RATE_PAIR_COUNT + pair, strip * WIDTH), down)
                store(out, (hop, _RATE_PAIR_COUNT - 1 - pair, strip * WIDTH), up)


class Cortex:
    """Converts spectrogram frames to one block per 100 ms hop. It keeps its state between calls."""

    def __init__(self) -> None:
        self._coefficients = (*_design_scale_weights(), _design_rate_weights())
        filters = create_aligned_zeros(
            COLUMN_COUNT // WIDTH, _RATE_PAIR_COUNT, 2 * _POLE_COUNT, _COMPLEX_WIDTH
        )
        overlap = create_aligned_zeros(COLUMN_COUNT // WIDTH, _RATE_PAIR_COUNT, 2, WIDTH)
        self._state = create_aligned_zeros(CHANNEL_COUNT), filters, overlap
        difference = create_aligned_zeros(HOP_FRAMES, CHANNEL_COUNT)
        scaled = create_aligned_zeros(HOP_FRAMES, 2, WIDTH)
        self._scratch = (
            difference,
            scaled,
            create_aligned_zeros(_RATE_PAIR_COUNT, HOP_FRAMES * 4 * WIDTH),
        )

    def process(self, spectrogram: np.ndarray) -> np.ndarray:
        """Return mean magnitudes over the 125 ms up to each hop's end: [hops, rates, columns]."""
        out = np.empty((len(spectrogram) // HOP_FRAMES, len(RATES_HZ), COLUMN_COUNT), np.float32)
        _compute_columns(spectrogram, self._coefficients, self._state, self._scratch, out)
        return out
