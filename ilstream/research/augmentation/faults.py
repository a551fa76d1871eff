"""Random operations on frames, bands and spectra, and chains of them.

Each keeps its output time-aligned with its input, so that one intrusive measure can label any
chain. The mild settings are harmless, which teaches that an unfamiliar sound need not be a fault.
The kinds that `research.evaluation` holds out must not be added here.
"""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.distortions import apply_vocoder, invert_spectrum
from ilstream.research.augmentation.signals import (
    Rng,
    compute_spectral_envelopes,
    compute_stft,
    draw_choice,
    draw_log_uniform,
    draw_random_curve,
    draw_weighted,
    invert_stft,
    normalize_rms,
)

# An operation's random draws must not depend on the sample values: a chain is replayed.
Operation = Callable[[Rng, np.ndarray], np.ndarray]


def split_frames(samples: np.ndarray, duration_s: float) -> np.ndarray:
    """Return [frames, samples], with the last frame padded by zeros."""
    size = round(duration_s * SAMPLE_RATE_HZ)
    return np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)


def draw_frame_mask(rng: Rng, frame_count: int) -> np.ndarray:
    """Return which frames are retained: one in every few, all but one in every few, or random."""
    if rng.random() < 0.5:
        return rng.random(frame_count) < rng.uniform(0.25, 0.88)
    is_first = np.arange(frame_count) % rng.integers(2, 5) == 0
    return is_first if rng.random() < 0.7 else ~is_first


def repeat_frames(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Replace lost buffers with the last one that was retained."""
    frames = split_frames(samples, draw_log_uniform(rng, 0.015, 0.6))
    indices = np.maximum.accumulate(np.arange(len(frames)) * draw_frame_mask(rng, len(frames)))
    return frames[indices].ravel()[: len(samples)]


def loop_frame(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Repeat one buffer throughout: the strongest of the first three."""
    frames = split_frames(samples, draw_log_uniform(rng, 0.05, 0.6))
    frame = frames[frames[:3].var(axis=1).argmax()]
    window = signal.windows.tukey(len(frame), draw_choice(rng, [0, rng.uniform(0, 0.7)]))
    return np.resize(frame * window.astype(np.float32), len(samples))


def substitute_frames(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Replace lost buffers with those of another part of the signal."""
    frames = split_frames(samples, draw_log_uniform(rng, 0.01, 0.12))
    others = np.roll(frames, int(len(frames) * rng.uniform(0.3, 0.7)), axis=0)
    is_retained = draw_frame_mask(rng, len(frames))
    return np.where(is_retained[:, None], frames, others).ravel()[: len(samples)]


def reorder_frames(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Displace each buffer by a random number of buffers."""
    frames = split_frames(samples, draw_log_uniform(rng, 0.01, 0.15))
    keys = np.arange(len(frames)) + rng.normal(0, draw_log_uniform(rng, 0.7, 6), len(frames))
    return frames[keys.argsort()].ravel()[: len(samples)]


def vocode(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Apply a noise or tone vocoder of 1 to 20 bands."""
    bands = draw_choice(rng, [1, 2, 2, 3, 4, 4, 5, 6, 8, 10, 12, 16, 20])
    return apply_vocoder(rng, samples, bands, tones=rng.random() < 0.25)


def invert(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Mirror the spectrum under 3 to 8 kHz."""
    return invert_spectrum(samples, draw_choice(rng, [8000, 4000, rng.uniform(3000, 6000)]))


def shift_frequency(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Shift the spectrum as a mistuned single-sideband radio does, or ring-modulate."""
    shift_hz = draw_log_uniform(rng, 20, 2500) * draw_choice(rng, [-1, 1, 1])
    phases = 2 * np.pi * shift_hz / SAMPLE_RATE_HZ * np.arange(len(samples))
    if rng.random() < 0.4:
        return samples * np.cos(phases)
    return (signal.hilbert(samples) * np.exp(1j * phases)).real


def modulate_amplitude(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Apply a deep random tremolo."""
    curve = draw_random_curve(rng, len(samples), draw_log_uniform(rng, 10, 200))
    return samples * np.exp(rng.uniform(0.4, 2) * curve.clip(-2, 1))


def modulate_delay(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Apply flutter or, mixed with the input, a flanger."""
    rate_hz = draw_log_uniform(rng, 2, 100)
    depth_samples = min(draw_log_uniform(rng, 0.01, 0.5) * SAMPLE_RATE_HZ / rate_hz, 150)
    indices = np.arange(len(samples))
    positions = indices + depth_samples * draw_random_curve(rng, len(samples), rate_hz)
    return np.interp(positions, indices, samples) + samples * (rng.random() < 0.4)


def shape_waveform(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Rectify, fold or wrap around as an integer overflow does."""
    driven, kind = normalize_rms(samples) * draw_log_uniform(rng, 0.3, 8), rng.integers(3)
    if kind == 0:
        return signal.lfilter([1, -1], [1, -0.98], np.maximum(driven, -rng.random() * driven))
    return np.sin(2 * driven) if kind == 1 else (driven + 1) % 2 - 1


def _transform_spectra(transform: Callable[[Rng, np.ndarray], np.ndarray]) -> Operation:
    """Make an operation from a function of the STFT."""

    @wraps(transform)
    def operation(rng: Rng, samples: np.ndarray) -> np.ndarray:
        spectra = compute_stft(samples, draw_choice(rng, [256, 320, 512, 512]))
        return invert_stft(transform(rng, spectra), len(samples))

    return operation


@_transform_spectra
def smear_spectrum(rng: Rng, spectra: np.ndarray) -> np.ndarray:
    """Spread each bin's power over its neighbours, on a carrier of noise or of the input."""
    octaves = np.log2(np.arange(spectra.shape[1], dtype=np.float32) + 4)
    weights = np.exp(-abs(octaves[:, None] - octaves) / draw_log_uniform(rng, 0.03, 1.5))
    weights = np.maximum(weights / weights.sum(axis=1, keepdims=True), 1e-12)
    magnitudes = np.sqrt(abs(spectra) ** 2 @ weights)
    if rng.random() < 0.3:
        return magnitudes * spectra / (abs(spectra) + 1e-9)
    return magnitudes * rng.standard_normal((len(spectra), 2 * len(octaves)), "f4").view("c8")


def _transform_envelopes(transform: Callable[[Rng, np.ndarray], np.ndarray]) -> Operation:
    """Make an operation that retains the pitch from a function of the log spectral envelopes."""

    @wraps(transform)
    def replace_envelopes(rng: Rng, spectra: np.ndarray) -> np.ndarray:
        envelopes = compute_spectral_envelopes(spectra, int(rng.integers(24, 44)))
        return spectra * np.exp(transform(rng, envelopes) - envelopes)

    return _transform_spectra(replace_envelopes)


@_transform_envelopes
def flatten_formants(rng: Rng, envelopes: np.ndarray) -> np.ndarray:
    """Replace part or all of each frame's spectral shape with the long-term one."""
    levels = np.log(np.exp(envelopes).mean(axis=1, keepdims=True))
    mean_shape = np.log(np.exp(envelopes).mean(axis=0) / np.exp(levels).mean())
    return envelopes + min(rng.uniform(0.5, 2), 1) * (levels + mean_shape - envelopes)


@_transform_envelopes
def smooth_envelopes(rng: Rng, envelopes: np.ndarray) -> np.ndarray:
    """Remove the faster modulations of the spectral envelope."""
    exponent, width_frames = rng.uniform(0.3, 2), draw_log_uniform(rng, 1, 30)
    smoothed = ndimage.gaussian_filter1d(np.exp(exponent * envelopes), width_frames, axis=0)
    return np.log(smoothed + 1e-30) / exponent


@_transform_envelopes
def displace_formants(rng: Rng, envelopes: np.ndarray) -> np.ndarray:
    """Scale the formants' frequencies by a factor that varies at random."""
    frame_count, bin_count = envelopes.shape
    curve = draw_random_curve(rng, frame_count, SAMPLE_RATE_HZ / draw_log_uniform(rng, 3, 20))
    factors = np.exp(draw_log_uniform(rng, 0.1, 0.9) * curve.clip(-1.5, 1.5))
    indices = np.rint(np.outer(factors, np.arange(bin_count))).astype(int)
    return np.take_along_axis(envelopes, indices.clip(max=bin_count - 1), axis=1)


@_transform_spectra
def freeze_spectra(rng: Rng, spectra: np.ndarray) -> np.ndarray:
    """Hold one frame's magnitudes for several frames, as a stalled decoder does."""
    hold_count = round(draw_log_uniform(rng, 3, 50))
    magnitudes = abs(spectra)[np.arange(len(spectra)) // hold_count * hold_count]
    if rng.random() < 0.5:
        return magnitudes * spectra / (abs(spectra) + 1e-9)
    return magnitudes * np.exp(2j * np.pi * rng.random(spectra.shape, np.float32))


@_transform_spectra
def modulate_spectrum(rng: Rng, spectra: np.ndarray) -> np.ndarray:
    """Multiply by a smooth log-normal field over time and frequency."""
    widths = draw_log_uniform(rng, 0.5, 8), draw_log_uniform(rng, 1, 25)
    field = ndimage.gaussian_filter(rng.standard_normal(spectra.shape, np.float32), widths)
    return spectra * np.exp(rng.uniform(0.7, 3.5) * normalize_rms(field).clip(max=1))


@_transform_spectra
def keep_spectral_peaks(rng: Rng, spectra: np.ndarray) -> np.ndarray:
    """Keep only the strongest bins of each frame, as a starved transform codec does."""
    magnitudes = abs(spectra) * np.arange(spectra.shape[1], dtype="f4") ** rng.uniform(0, 1)
    count = int(draw_log_uniform(rng, 1, 30))
    return spectra * (magnitudes >= np.partition(magnitudes, -count)[:, -count, None])


@_transform_spectra
def remove_phase(rng: Rng, spectra: np.ndarray) -> np.ndarray:
    """Give every frame zero phase, for a monotone, and raise the magnitudes to a power."""
    signs = 1 - 2 * (np.arange(spectra.shape[1]) % 2)
    return abs(spectra) ** draw_choice(rng, [1, rng.uniform(0.3, 2)]) * signs


BUFFER_OPERATIONS: dict[Operation, float] = {
    repeat_frames: 10,
    loop_frame: 4,
    substitute_frames: 4,
    reorder_frames: 4,
}
SIGNAL_OPERATIONS: dict[Operation, float] = {
    vocode: 9,
    invert: 3,
    shift_frequency: 3,
    modulate_amplitude: 1.5,
    modulate_delay: 2.5,
    shape_waveform: 2,
    smear_spectrum: 5,
    flatten_formants: 4,
    smooth_envelopes: 4,
    displace_formants: 3,
    freeze_spectra: 3,
    modulate_spectrum: 4,
    keep_spectral_peaks: 2,
    remove_phase: 1.5,
}


class FaultChain(NamedTuple):
    """Operations in order, with the seed that fixes their settings."""

    operations: tuple[Operation, ...]
    seed: int

    def apply(self, samples: np.ndarray) -> np.ndarray:
        """Return the result at an RMS of 1. Every call uses the same settings."""
        rng = np.random.default_rng(self.seed)
        for operation in self.operations:
            samples = normalize_rms(operation(rng, samples))
        return samples


def draw_fault_chain(rng: Rng, *, is_buffer_fault: bool) -> FaultChain:
    """Draw one operation on buffers if `is_buffer_fault`, else one to three on the signal."""
    weights = BUFFER_OPERATIONS if is_buffer_fault else SIGNAL_OPERATIONS
    count = 1 if is_buffer_fault else rng.choice([1, 2, 3], p=[0.68, 0.25, 0.07])
    operations = tuple(draw_weighted(rng, weights) for _ in range(count))
    return FaultChain(operations, int(rng.integers(2**63)))
