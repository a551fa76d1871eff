"""The early auditory stage, after Chi, Ru and Shamma (2005): sound to auditory spectrogram.

Constant-Q filters, hair cells, lateral inhibition, leaky integration. The hair cells operate in
their linear range, so a change of gain only multiplies the spectrogram. Linear stages commute,
so one hair cell ahead of the filters replaces 129 after them.

The channels run in groups, each at the lowest sample rate that carries its band. A channel is the
difference of two neighbouring filters, so a group has one more filter than it has channels. Its
filters run in banks, each of which is a few vectors.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ilstream.compiled import copy_aligned, create_aligned_zeros, inner_kernel, kernel
from ilstream.vectors import WIDTH, get_even_lanes, load, rectify, store, zeros

SAMPLE_RATE_HZ = 16_000
FRAME_SAMPLES = 80
FRAME_S = FRAME_SAMPLES / SAMPLE_RATE_HZ
CHANNEL_COUNT = 128
CHANNELS_PER_OCTAVE = 24


class CochleaParameters(NamedTuple):
    """The cochlea's design. Models are trained on it, so a change needs a new `FRONT_END` name."""

    lowest_centre_hz: float = 180.0
    cilia_cutoff_hz: float = 60.0  # of the hair cell's high-pass
    membrane_cutoff_hz: float = 5000.0  # of its low-pass
    integration_s: float = 0.008
    # For each biquad: pole frequency, pole Q, and the frequency of its pair of zeros. Frequencies
    # are relative to the filter's centre. The zeros above the centre give the steep upper slope.
    sections: tuple[tuple[float, float, float], ...] = (
        (0.70, 0.8, 0.0),
        (0.945, 3.6, 1.55),
        (1.025, 11.0, 1.18),
    )


PARAMETERS = CochleaParameters()
_FILTER_OCTAVES = np.arange(CHANNEL_COUNT + 1) / CHANNELS_PER_OCTAVE
FILTER_CENTRES_HZ = PARAMETERS.lowest_centre_hz * 2**_FILTER_OCTAVES
CENTRES_HZ = FILTER_CENTRES_HZ[1:]  # a channel responds most at the upper of its two filters
CILIA_POLE = np.float32(np.exp(-2 * np.pi * PARAMETERS.cilia_cutoff_hz / SAMPLE_RATE_HZ))
MEMBRANE_POLE = np.float32(np.exp(-2 * np.pi * PARAMETERS.membrane_cutoff_hz / SAMPLE_RATE_HZ))

# For each group, highest first: its lowest channel, and its number of decimations by 2.
CHANNEL_GROUPS = ((97, 0), (66, 1), (35, 2), (0, 3))
DECIMATION_STAGE_COUNT = 3

_BATCH_FRAMES = 20  # processed together by each stage; small enough for the CPU cache
_BATCH_SAMPLES = _BATCH_FRAMES * FRAME_SAMPLES
_BANK_SIZE = 32  # filters
_FILTERED_SAMPLES = 160  # of a bank's output; they fit in the L1 cache until inhibition

# An impulse at -240 dBFS in every frame prevents slow denormal numbers in silence.
_DENORMAL_GUARD = np.float32(1e-12)

_TAP_COUNT = 31
_CENTRE_TAP = _TAP_COUNT // 2
DECIMATION_FILTER = np.sinc((np.arange(_TAP_COUNT) - _CENTRE_TAP) / 2) * np.kaiser(_TAP_COUNT, 6.0)
DECIMATION_FILTER = (DECIMATION_FILTER / DECIMATION_FILTER.sum()).astype(np.float32)
_SPAN = 16  # output samples per iteration of `_apply_hair_cell` and `_decimate`
_DOUBLE_SPAN = 2 * _SPAN

# To avoid a dependency between adjacent samples, `_apply_hair_cell` computes each span as the
# previous span times `_SPAN_DECAY`, plus this FIR filter of the input's first difference. The
# membrane's response is truncated where it falls below float32 precision.
_SPAN_DECAY = CILIA_POLE**_SPAN
_HAIR_CELL_FILTER = np.convolve(CILIA_POLE ** np.arange(_SPAN), MEMBRANE_POLE ** np.arange(9))
_HAIR_CELL_FILTER = _HAIR_CELL_FILTER.astype(np.float32)


def design_filters(centres_hz: np.ndarray, rate_hz: float) -> np.ndarray:
    """Return biquads in scipy's layout, [filters, sections, 6]. Each filter's peak gain is 1."""
    centre = 2 * np.pi * centres_hz[:, None] / rate_hz
    pole_ratio, pole_q, zero_ratio = np.array(PARAMETERS.sections).T
    angle = np.minimum(centre * pole_ratio, np.pi)
    radius = np.exp(-angle / (2 * pole_q))
    one = np.ones_like(angle)
    numerator = [one, -2 * np.cos(np.minimum(centre * zero_ratio, np.pi)), one]
    sos = np.stack([*numerator, one, -2 * radius * np.cos(angle), radius**2], axis=-1)
    near_peak = np.exp(-1j * centre * np.linspace(0.85, 1.05, 41))
    delays = near_peak[:, None, :] ** np.arange(3)[:, None]
    response = np.prod((sos[..., :3] @ delays) / (sos[..., 3:] @ delays), axis=1)
    sos[:, 0, :3] /= np.abs(response).max(axis=1, keepdims=True)
    return sos


def _design_bank(first: int, rate_hz: float) -> np.ndarray:
    """Return the coefficients for `_apply_filters` and `_apply_inhibition`, [4, 3, _BANK_SIZE].

    The filters run without their gains. Each sample needs only the ratio of adjacent filters'
    gains. The remaining gain is applied once per frame.
    """
    centres_hz = FILTER_CENTRES_HZ[first] * 2 ** (np.arange(_BANK_SIZE + 1) / CHANNELS_PER_OCTAVE)
    sos = design_filters(centres_hz, rate_hz).T
    _, b1, _, _, a1, a2 = sos[..., :-1]
    gain, gain_above = sos[0, 0, :-1], sos[0, 0, 1:]
    decay = np.full(_BANK_SIZE, np.exp(-1 / (rate_hz * PARAMETERS.integration_s)))
    return np.array([-a1, -a2, b1, [gain / gain_above, decay, (1 - decay) * gain_above]])


@cache
def _design_banks() -> tuple[np.ndarray, np.ndarray]:
    """Return each bank's (first channel, decimation stage, filter count), and its coefficients.

    Banks are in ascending order, so that each overwrites the previous bank's unused lanes.
    """
    banks, coefficients = [], []
    for (lowest, stage), (top, _) in pairwise([*reversed(CHANNEL_GROUPS), (CHANNEL_COUNT, 0)]):
        for first in range(lowest, top, _BANK_SIZE - 1):
            banks.append((first, stage, min(top + 1 - first, _BANK_SIZE)))
            coefficients.append(_design_bank(first, SAMPLE_RATE_HZ >> stage))
    return np.array(banks), copy_aligned(np.array(coefficients))


@inner_kernel
def _apply_hair_cell(
    samples: np.ndarray, last_sample: np.ndarray, difference: np.ndarray, out: np.ndarray
) -> None:
    """Apply the cilia's high-pass and the membrane's low-pass.

    `difference` and `out` begin with `_TAP_COUNT` values of history.
    """
    gain = np.float32(1) - MEMBRANE_POLE
    difference[_TAP_COUNT], last_sample[0] = gain * (samples[0] - last_sample[0]), samples[-1]
    for n in range(len(samples) - 1):
        difference[_TAP_COUNT + 1 + n] = gain * (samples[n + 1] - samples[n])
    for n in range(_TAP_COUNT, _TAP_COUNT + len(samples), FRAME_SAMPLES):
        difference[n] += CILIA_POLE * _DENORMAL_GUARD
    previous_span = load(out, (_TAP_COUNT - _SPAN,), _SPAN)
    for n in range(_TAP_COUNT, _TAP_COUNT + len(samples), _SPAN):
        total = zeros(_SPAN)
        for tap in range(len(_HAIR_CELL_FILTER)):
            total += load(difference, (n - tap,), _SPAN) * _HAIR_CELL_FILTER[tap]
        previous_span = previous_span * _SPAN_DECAY + total
        store(out, (n,), previous_span)
    _shift_history(difference, len(samples))


@inner_kernel
def _shift_history(samples: np.ndarray, count: int) -> None:
    """After `count` new samples, move the last `_TAP_COUNT` to the start, as history."""
    for n in range(_TAP_COUNT):
        samples[n] = samples[count + n]


@inner_kernel
def _decimate(samples: np.ndarray, count: int, out: np.ndarray) -> None:
    """Low-pass `count` samples and decimate by 2. Both arrays begin with history."""
    for n in range(0, count, _DOUBLE_SPAN):
        total = load(samples, (n + 2 + _CENTRE_TAP,), _DOUBLE_SPAN) * DECIMATION_FILTER[_CENTRE_TAP]
        for tap in range(0, _TAP_COUNT, 2):  # odd taps are zero, except the centre
            total += load(samples, (n + 2 + tap,), _DOUBLE_SPAN) * DECIMATION_FILTER[tap]
        store(out, (_TAP_COUNT + n // 2,), get_even_lanes(total))


@inner_kernel
def _apply_second_difference(samples: np.ndarray, count: int, out: np.ndarray) -> None:
    """Apply the first biquad's zeros, which are at 0 Hz in every filter, once for all filters."""
    for n in range(count):
        before = samples[_TAP_COUNT - 2 + n]
        middle = samples[_TAP_COUNT - 1 + n]
        after = samples[_TAP_COUNT + n]
        out[n] = before - np.float32(2) * middle + after


@inner_kernel
def _load_sections(rows: np.ndarray, lane: int) -> tuple:
    return load(rows, (0, lane), WIDTH), load(rows, (1, lane), WIDTH), load(rows, (2, lane), WIDTH)


@inner_kernel
def _apply_filters(
    samples: np.ndarray, design: np.ndarray, state: np.ndarray, lane: int, out: np.ndarray
) -> None:
    """Run one vector of a bank's filters, starting at `lane`.

    `u`, `v` and `w` are the three biquads' outputs, and `u1` is `u` delayed by one sample. The
    feedback terms come last in each sum, which shortens the dependency chain.
    """
    ua1, va1, wa1 = _load_sections(design[0], lane)
    ua2, va2, wa2 = _load_sections(design[1], lane)
    _, vb1, wb1 = _load_sections(design[2], lane)
    (u1, v1, w1), (u2, v2, w2) = _load_sections(state, lane), _load_sections(state[3:], lane)
    for n in range(len(samples)):
        u = u2 * ua2 + samples[n] + u1 * ua1
        v = u2 + u1 * vb1 + u + v2 * va2 + v1 * va1
        w = v2 + v1 * wb1 + v + w2 * wa2 + w1 * wa1
        store(out, (n * _BANK_SIZE + lane,), w)
        u1, u2, v1, v2, w1, w2 = u, u1, v, v1, w, w1
    for row, value in enumerate((u1, v1, w1, u2, v2, w2)):
        store(state, (row, lane), value)


@inner_kernel
def _apply_inhibition(
    filtered: np.ndarray, bank: np.ndarray, design: np.ndarray, state: np.ndarray, out: np.ndarray
) -> None:
    """Subtract each of a bank's filters from the next, rectify, and integrate into frames."""
    first, size = bank[0], (FRAME_SAMPLES >> bank[1]) * _BANK_SIZE
    gain_ratio, decay = load(design, (3, 0, 0), _BANK_SIZE), load(design, (3, 1, 0), _BANK_SIZE)
    integral = load(state, (6, 0), _BANK_SIZE)
    for frame in range(len(out)):
        for offset in range(frame * size, (frame + 1) * size, _BANK_SIZE):
            below = load(filtered, (offset,), _BANK_SIZE)
            above = load(filtered, (offset + 1,), _BANK_SIZE)
            integral = integral * decay + rectify(above - below * gain_ratio)
        store(out, (frame, first), integral * load(design, (3, 2, 0), _BANK_SIZE))
    store(state, (6, 0), integral)


@inner_kernel
def _process_bank(
    bank_input: np.ndarray,
    bank: np.ndarray,
    design: np.ndarray,
    state: np.ndarray,
    filtered: np.ndarray,
    out: np.ndarray,
) -> None:
    count = FRAME_SAMPLES >> bank[1]
    for start in range(0, len(out), _FILTERED_SAMPLES // count):
        frames = out[start : start + _FILTERED_SAMPLES // count]
        samples = bank_input[start * count : (start + len(frames)) * count]
        for lane in range(0, bank[2], WIDTH):
            _apply_filters(samples, design, state, lane, filtered)
        _apply_inhibition(filtered, bank, design, state, frames)


@kernel
def _compute_spectrogram(
    samples: np.ndarray,
    design: tuple[np.ndarray, ...],
    state: tuple[np.ndarray, ...],
    scratch: tuple[np.ndarray, ...],
    out: np.ndarray,
) -> np.ndarray:
    (banks, coefficients), (last_sample, difference, octaves, filters) = design, state
    decimated = np.empty(len(samples) >> DECIMATION_STAGE_COUNT, np.float32)
    bank_input, filtered, padded = scratch
    for start in range(0, len(out), _BATCH_FRAMES):
        frames = padded[: len(out) - start]
        batch = samples[start * FRAME_SAMPLES : (start + len(frames)) * FRAME_SAMPLES]
        _apply_hair_cell(batch, last_sample, difference, octaves[0])
        for stage in range(DECIMATION_STAGE_COUNT + 1):
            count = len(batch) >> stage
            if stage < DECIMATION_STAGE_COUNT:
                _decimate(octaves[stage], count, octaves[stage + 1])
            _apply_second_difference(octaves[stage], count, bank_input[stage])
            _shift_history(octaves[stage], count)
        first = start * FRAME_SAMPLES >> DECIMATION_STAGE_COUNT
        for n in range(len(batch) >> DECIMATION_STAGE_COUNT):
            decimated[first + n] = octaves[DECIMATION_STAGE_COUNT, _TAP_COUNT + n]
        for n in range(len(banks)):
            _process_bank(
                bank_input[banks[n, 1]], banks[n], coefficients[n], filters[n], filtered, frames
            )
        for frame in range(len(frames)):
            for channel in range(0, CHANNEL_COUNT, WIDTH):
                store(out, (start + frame, channel), load(frames, (frame, channel), WIDTH))
    return decimated


class Cochlea:
    """Converts 16 kHz audio to 5 ms frames of 128 channels. It keeps its state between calls."""

    def __init__(self) -> None:
        self._coefficients = banks, _ = _design_banks()
        last_sample = create_aligned_zeros(1)
        difference = create_aligned_zeros(_TAP_COUNT + _BATCH_SAMPLES)
        # `_decimate` reads whole vectors, so it reads past the last sample.
        octaves = create_aligned_zeros(
            DECIMATION_STAGE_COUNT + 1, _TAP_COUNT + _BATCH_SAMPLES + _DOUBLE_SPAN
        )
        filters = create_aligned_zeros(len(banks), 2 * len(PARAMETERS.sections) + 1, _BANK_SIZE)
        self._state = last_sample, difference, octaves, filters
        bank_input = create_aligned_zeros(DECIMATION_STAGE_COUNT + 1, _BATCH_SAMPLES)
        filtered = create_aligned_zeros(_FILTERED_SAMPLES * _BANK_SIZE + 1)
        padded = create_aligned_zeros(
            _BATCH_FRAMES, CHANNEL_COUNT + WIDTH
        )  # padded for unused lanes
        self._scratch = bank_input, filtered, padded
        self.decimated = np.zeros(0, np.float32)  # the last call's hair cell output, at 2 kHz

    def process(self, samples: np.ndarray) -> np.ndarray:
        """Return amplitudes, [frames, channels], for a whole number of frames of float32."""
        out = np.empty((len(samples) // FRAME_SAMPLES, CHANNEL_COUNT), np.float32)
        self.decimated = _compute_spectrogram(
            samples, self._coefficients, self._state, self._scratch, out
        )
        return out
