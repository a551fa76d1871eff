"""Random draws and signal processing that the other modules share. Audio is float32 at 16 kHz."""

from collections.abc import Mapping, Sequence

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from ilstream.hearing.cochlea import FRAME_SAMPLES, SAMPLE_RATE_HZ

Rng = np.random.Generator


def compute_rms(samples: np.ndarray) -> float:
    """Return the root mean square, with a floor of 1e-10."""
    return float(np.sqrt(np.mean(np.square(samples)) + 1e-20))


def normalize_rms(samples: np.ndarray) -> np.ndarray:
    """Return `samples` as float32 at an RMS of 1."""
    return (samples / compute_rms(samples)).astype(np.float32, copy=False)


def db_to_gain(level_db: float) -> np.float32:
    """Return the factor that changes an amplitude by `level_db`."""
    return np.float32(10 ** (level_db / 20))


def draw_choice[T](rng: Rng, options: Sequence[T]) -> T:
    """Return one of `options` with its own type, which `rng.choice` converts to numpy's."""
    return options[int(rng.integers(len(options)))]


def draw_log_uniform(rng: Rng, low: float, high: float) -> float:
    """Draw a value whose logarithm is uniform between those of `low` and `high`."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_weighted[Key](rng: Rng, weights: Mapping[Key, float]) -> Key:
    """Draw a key with a probability proportional to its value."""
    values = np.array(list(weights.values()))
    return list(weights)[rng.choice(len(weights), p=values / values.sum())]


def draw_sample_index(rng: Rng, earliest_s: float, latest_s: float) -> int:
    """Draw a sample index that lies on the boundary of a 5 ms frame."""
    return int(rng.uniform(earliest_s, latest_s) * SAMPLE_RATE_HZ / FRAME_SAMPLES) * FRAME_SAMPLES


def draw_excerpt(rng: Rng, samples: np.ndarray, length: int) -> np.ndarray:
    """Return `length` samples from a random offset, repeating `samples` if it is shorter."""
    if len(samples) < length:
        samples = np.tile(samples, length // len(samples) + 2)
    start = rng.integers(len(samples) - length + 1)
    return samples[start : start + length]


def draw_random_curve(rng: Rng, length: int, rate_hz: float) -> np.ndarray:
    """Interpolate linearly between standard normal values, `rate_hz` of them each second."""
    knots = rng.standard_normal(int(length / SAMPLE_RATE_HZ * rate_hz) + 2)
    positions = np.arange(length) * (rate_hz / SAMPLE_RATE_HZ)
    return np.interp(positions, np.arange(len(knots)), knots).astype(np.float32)


def compute_stft(samples: np.ndarray, size: int) -> np.ndarray:
    """Return [frames, bins], from sine-windowed frames of `size` samples that overlap by half."""
    frames = sliding_window_view(np.pad(samples, (size // 2, size)), size)[:: size // 2]
    return fft.rfft(frames * signal.windows.cosine(size).astype(np.float32))


def invert_stft(spectra: np.ndarray, length: int) -> np.ndarray:
    """Return the first `length` samples of the inverse of `compute_stft`."""
    hop = spectra.shape[1] - 1
    frames = fft.irfft(spectra.astype(np.complex64)) * signal.windows.cosine(2 * hop).astype("f4")
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[:length]


def compute_spectral_envelopes(spectra: np.ndarray, order: int) -> np.ndarray:
    """Return cepstrally smoothed log magnitudes. An `order` of 30 keeps only the formants."""
    magnitudes = abs(spectra)
    cepstra = fft.irfft(np.log(magnitudes + 1e-4 * magnitudes.max(initial=1e-6)))
    cepstra[:, order : 1 - order] = 0
    return fft.rfft(cepstra).real


def change_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Resample to play `speed` times as fast, which also scales pitch and formants."""
    rate_hz = round(speed * 40) * SAMPLE_RATE_HZ // 40
    return soxr.resample(samples, rate_hz, SAMPLE_RATE_HZ, "MQ")


def apply_filter(samples: np.ndarray, frequencies_hz: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Apply a zero-phase filter that has `gains` at `frequencies_hz`."""
    response = np.interp(np.linspace(0, SAMPLE_RATE_HZ / 2, 513), frequencies_hz, gains)
    taps = np.roll(np.fft.irfft(response), 256)[:513] * np.blackman(513)
    return signal.oaconvolve(samples, taps.astype(np.float32), "same")
