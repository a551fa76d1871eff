"""Streaming octave-band intensity envelopes: the front half of the STIPA analyser."""

from functools import lru_cache

import numpy as np

from ilstream.acoustics.bands import BAND_COUNT, BAND_EDGES_HZ
from ilstream.compiled import copy_aligned, create_aligned_zeros, kernel
from ilstream.vectors import load, store, zeros

FRAME_RATE_HZ = 100

# Second-order sections for each band. Fewer than 9 fail the standard's slope or phase test.
_SECTION_COUNT = 10
_LANE_COUNT = 8  # one for each band, padded to a power of 2
_DITHER_LENGTH = 1024
# Added to the input at -180 dBFS, so that digital silence produces no slow denormal numbers.
_DITHER = (1e-9 * np.sin(np.arange(_DITHER_LENGTH) ** 2)).astype(np.float32)


@lru_cache(maxsize=4)
def _design_filters(sample_rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Butterworth band-pass coefficients, [sections, 3, lanes], and each band's power gain.

    The sections are trapezoidal state-variable filters. They have the response of the bilinear
    transform, and unlike direct-form biquads stay accurate in float32 at 125 Hz and 384 kHz.
    """
    edges = np.tan(np.pi * np.minimum(BAND_EDGES_HZ / sample_rate, 0.49))
    bandwidth, centre_squared = np.diff(edges), edges[:-1] * edges[1:]
    angles = np.pi * (np.arange(_SECTION_COUNT // 2) + 0.5) / _SECTION_COUNT
    offsets = 1j * np.exp(1j * angles)[:, None] * bandwidth / 2
    roots = np.sqrt(offsets**2 - centre_squared)
    poles = np.concatenate([offsets + roots, offsets - roots])
    frequency = np.abs(poles)
    feedback = 1 / (1 + frequency**2 - 2 * poles.real)
    coefficients = np.zeros((_SECTION_COUNT, 3, _LANE_COUNT))
    coefficients[..., :BAND_COUNT] = np.stack([feedback, frequency * feedback, 2 * frequency], 1)
    return copy_aligned(coefficients), np.prod(bandwidth / frequency, axis=0) ** 2


@kernel
def _accumulate_energy(
    samples: np.ndarray,
    position: int,
    frame_ends: np.ndarray,
    coefficients: np.ndarray,
    state: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Add the squared filter outputs to `energy`, [frames, lanes].

    `state[section]` holds two integrators and the section's input. Each section reads the output
    that its predecessor gave one sample earlier, so that all sections run in parallel.
    """
    start = 0
    for frame in range(len(frame_ends)):
        total = load(energy, (frame, 0), _LANE_COUNT)
        for index in range(start, frame_ends[frame]):
            sample = samples[index] + _DITHER[(position + index) & (_DITHER_LENGTH - 1)]
            store(state, (0, 2, 0), zeros(_LANE_COUNT) + sample)
            for section in range(_SECTION_COUNT - 1, -1, -1):
                band_state = load(state, (section, 0, 0), _LANE_COUNT)
                low_state = load(state, (section, 1, 0), _LANE_COUNT)
                drive = load(state, (section, 2, 0), _LANE_COUNT) - low_state
                output = load(coefficients, (section, 0, 0), _LANE_COUNT) * band_state
                output += load(coefficients, (section, 1, 0), _LANE_COUNT) * drive
                low_state += load(coefficients, (section, 2, 0), _LANE_COUNT) * output
                store(state, (section, 0, 0), output * 2.0 - band_state)
                store(state, (section, 1, 0), low_state)
                store(state, (section + 1, 2, 0), output)
            output = load(state, (_SECTION_COUNT, 2, 0), _LANE_COUNT)
            total += output * output
        store(energy, (frame, 0), total)
        start = frame_ends[frame]


class EnvelopeExtractor:
    """Converts mono chunks to each octave's mean square in frames of 10 ms.

    The output does not depend on how the input is divided into chunks.
    """

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._coefficients, self._power_gains = _design_filters(sample_rate)
        self._state = create_aligned_zeros(_SECTION_COUNT + 1, 3, _LANE_COUNT)
        self._partial_energy = np.zeros(_LANE_COUNT, np.float32)
        self._position = 0

    def process(self, samples: np.ndarray) -> np.ndarray:
        """Return the frames that the finite `samples` complete, as float32 [frames, bands]."""
        start, end = self._position, self._position + len(samples)
        first_frame, end_frame = (n * FRAME_RATE_HZ // self._sample_rate for n in (start, end))
        edges = -(-np.arange(first_frame, end_frame + 1) * self._sample_rate // FRAME_RATE_HZ)
        energy = np.zeros((len(edges), _LANE_COUNT), np.float32)
        energy[0] = self._partial_energy
        _accumulate_energy(
            np.require(samples, np.float32, ["C", "W"]),
            start,
            np.append(edges[1:], end) - start,
            self._coefficients,
            self._state,
            energy,
        )
        self._position, self._partial_energy = end, energy[-1]
        scale = self._power_gains / np.diff(edges)[:, None]
        return (energy[:-1, :BAND_COUNT] * scale).astype(np.float32)
