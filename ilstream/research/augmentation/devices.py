"""What devices and networks do to a mixture: packet loss, gain control and overload."""

import numpy as np
from scipy import ndimage, signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.filters import design_band_pass
from ilstream.research.augmentation.signals import (
    Rng,
    apply_filter,
    compute_rms,
    compute_stft,
    db_to_gain,
    draw_log_uniform,
    invert_stft,
    normalize_rms,
)

Interval = tuple[int, int]  # start and end, in samples

_PACKET_SAMPLES = 320
_CONCEALED_SAMPLES = 480  # concealment replaces this much of a gap, and fades out after it
_GAIN_STEP_SAMPLES = 160


def draw_gaps(rng: Rng, length: int) -> list[Interval]:
    """Draw lost intervals: single packets, bursts, or periodic interruptions."""
    is_short = rng.random() < 0.25
    size_s = draw_log_uniform(rng, 0.015, 0.08) if is_short else rng.uniform(0.08, 0.7)
    size = max(1, round(size_s * SAMPLE_RATE_HZ / _PACKET_SAMPLES)) * _PACKET_SAMPLES
    share = draw_log_uniform(rng, 0.02, 0.7) if is_short else rng.uniform(0.15, 0.8)
    pattern, count = rng.choice(3, p=[0.5, 0.25, 0.25]), length // size + 2
    sizes: np.ndarray
    if pattern == 0:  # independent losses
        sizes = size * np.column_stack([rng.geometric(p, count) for p in (share, 1 - share)])
    else:
        sizes = np.tile([size * (1 - share) / share, size], (count, 1))
        sizes = sizes * (rng.gamma(3, 1 / 3, sizes.shape) if pattern == 2 else 1)
    first = rng.uniform(1, 8) * SAMPLE_RATE_HZ if rng.random() < 0.2 else -rng.random() * size
    last = rng.uniform(5, 10) * SAMPLE_RATE_HZ + first if rng.random() < 0.25 else length
    edges = (first + np.cumsum(sizes)).clip(0, length).astype(int).reshape(-1, 2)
    return [(start, end) for start, end in edges.tolist() if start < min(end, last)]


def apply_gaps(
    rng: Rng, samples: np.ndarray, gaps: list[Interval], *, is_concealed: bool
) -> tuple[np.ndarray, list[Interval]]:
    """Return the samples and the intervals still lost. Concealment repeats a pitch period."""
    gains = np.ones(len(samples), np.float32)
    for start, end in gaps:
        gains[start:end] = 0
    if not is_concealed:
        return samples * ndimage.uniform_filter1d(gains, rng.choice([1, 1, 1, 32, 80])), gaps
    output, fade_samples = samples * gains, draw_log_uniform(rng, 0.02, 0.12) * SAMPLE_RATE_HZ
    for start, end in gaps:
        if start >= 2 * _PACKET_SAMPLES:
            history = output[start - 2 * _PACKET_SAMPLES : start]
            best_offset = np.correlate(history[:-40], history[-_PACKET_SAMPLES:]).argmax()
            output[start:end] = np.resize(history[best_offset - _PACKET_SAMPLES :], end - start)
            output[start:end] *= np.exp(-np.arange(end - start) / fade_samples)
    return output, [(min(start + _CONCEALED_SAMPLES, end), end) for start, end in gaps]


def apply_gain_control(rng: Rng, mixture: np.ndarray) -> np.ndarray:
    """Apply anything from slow levelling to fast compression, which raises noise in pauses."""
    power = ndimage.uniform_filter1d(mixture**2, _GAIN_STEP_SAMPLES)[::_GAIN_STEP_SAMPLES]
    pole = np.exp(-_GAIN_STEP_SAMPLES / SAMPLE_RATE_HZ / draw_log_uniform(rng, 0.03, 2))
    smoothed = signal.lfilter([1 - pole], [1, -pole], power, zi=[power.mean() * pole])[0]
    floor = power.mean() * db_to_gain(-2 * rng.uniform(8, 25)) + 1e-20
    gains = (np.maximum(smoothed, 0.3 * power) + floor) ** (-rng.uniform(0.4, 1) / 2)
    positions = np.arange(len(mixture)) / _GAIN_STEP_SAMPLES
    return mixture * np.interp(positions, np.arange(len(gains)), gains).astype(np.float32)


def apply_overload(rng: Rng, mixture: np.ndarray) -> tuple[np.ndarray, bool]:
    """Apply a random nonlinearity. Also return whether it is hard clipping at ±1."""
    kind, rms = rng.choice(5, p=[0.5, 0.2, 0.12, 0.08, 0.1]), compute_rms(mixture)
    driven = mixture * np.float32(draw_log_uniform(rng, 0.4, 150) / rms)
    if kind == 0:
        return driven.clip(-1, 1), True
    if kind == 1:  # a small loudspeaker or a radio: asymmetric saturation, then a band-pass
        bias = np.float32(rng.uniform(0, 0.7))
        limits_hz = draw_log_uniform(rng, 100, 500), draw_log_uniform(rng, 2800, 8000)
        saturated = np.tanh(driven + bias) - np.tanh(bias)
        return apply_filter(saturated, *design_band_pass(*limits_hz, 3)), False
    if kind == 2:  # coarse quantization
        return np.rint(mixture / np.float32(rms * draw_log_uniform(rng, 0.3, 4))), False
    if kind == 3:  # centre clipping
        dead_zone = rms * draw_log_uniform(rng, 0.2, 2)
        return mixture - mixture.clip(-dead_zone, dead_zone), False
    integrated = normalize_rms(signal.lfilter([1], [1, -rng.uniform(0.7, 0.99)], mixture))
    return (integrated * np.float32(draw_log_uniform(rng, 2, 100))).clip(-1, 1), True


def apply_post_filter(rng: Rng, suppressed: np.ndarray, unprocessed: np.ndarray) -> np.ndarray:
    """Raise a suppressor's gains to a power, which removes more noise, as larger models do."""
    output, before = compute_stft(suppressed, 512), compute_stft(unprocessed, 512)
    output_power, input_power = (
        abs(ndimage.uniform_filter(abs(spectra) ** 2, 3)) for spectra in (output, before)
    )
    gains = np.minimum(output_power / (input_power + 1e-12), 1) ** rng.uniform(0.15, 0.6)
    return invert_stft(output * gains, len(suppressed))
