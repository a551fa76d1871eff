"""Random synthetic sounds at an RMS of 1, which cover what recorded noise leaves out."""

import numpy as np
from scipy import ndimage, signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.filters import Response, draw_equalizer
from ilstream.research.augmentation.maskers import generate_shaped_noise
from ilstream.research.augmentation.signals import (
    Rng,
    draw_log_uniform,
    draw_random_curve,
    invert_stft,
    normalize_rms,
)

_WAVETABLE_SAMPLES = 4096


def _draw_noise_spectrum(rng: Rng) -> Response:
    frequencies_hz, gains = draw_equalizer(rng, 8)
    gains = gains / (1 + frequencies_hz / draw_log_uniform(rng, 60, 8000)) ** rng.uniform(0, 2)
    if rng.random() < 0.2:  # a single band
        octaves = np.log2((frequencies_hz + 20) / draw_log_uniform(rng, 150, 6000))
        gains *= np.exp(-((octaves / rng.uniform(0.3, 1.5)) ** 2)) + 1e-3
    return frequencies_hz, gains / gains.max()


def generate_coloured_noise(rng: Rng, length: int) -> np.ndarray:
    """Generate steady noise with a random spectrum."""
    return generate_shaped_noise(rng, length, *_draw_noise_spectrum(rng))


def modulate_randomly(rng: Rng, noise: np.ndarray) -> np.ndarray:
    """Multiply `noise` by a log-normal envelope, as gusts of wind do."""
    curve = draw_random_curve(rng, len(noise), draw_log_uniform(rng, 1, 40))
    return normalize_rms(noise * np.exp(rng.uniform(0.2, 1.3) * curve))


def generate_rumble(rng: Rng, length: int) -> np.ndarray:
    """Generate traffic, wind or mains hum, mostly under the cochlea's lowest channel."""
    if rng.random() < 0.25:
        mains_hz = rng.choice([50, 60]) * rng.uniform(0.95, 1.05)
        return _play_wavetable(_draw_wavetable(rng, 1500), np.full(length, mains_hz))
    frequencies_hz = np.geomspace(8, SAMPLE_RATE_HZ / 2, 40)
    gains = 1 / (1 + (frequencies_hz / draw_log_uniform(rng, 15, 140)) ** rng.uniform(1.2, 5))
    noise = generate_shaped_noise(rng, length, frequencies_hz, gains)
    return modulate_randomly(rng, noise) if rng.random() < 0.3 else noise


def generate_buzz(rng: Rng, length: int) -> np.ndarray:
    """Generate a steady harmonic series, as of the mains, a dimmer or a motor."""
    is_mains = rng.random() < 0.7
    pitch_hz = rng.choice([50, 50, 60, 60, 100, 120]) if is_mains else rng.uniform(30, 400)
    harmonics = np.arange(1, int(min(draw_log_uniform(rng, 1500, 20_000), 7800) / pitch_hz))
    gains = np.interp(harmonics * pitch_hz, *draw_equalizer(rng, rng.uniform(0, 6)))
    gains /= harmonics ** rng.uniform(0, 1.4)
    if rng.random() < 0.25:  # a square wave has no even harmonics
        gains[1::2] *= rng.uniform(0, 0.3)
    cycles = rng.random(len(gains) if rng.random() < 0.35 else 1)  # equal phases give pulses
    wavetable = np.fft.irfft(np.r_[0, gains * np.exp(2j * np.pi * cycles)], _WAVETABLE_SAMPLES)
    return _play_wavetable(normalize_rms(wavetable), np.full(length, pitch_hz))


def generate_tones(rng: Rng, length: int) -> np.ndarray:
    """Generate one to three steady tones, sometimes clipped as in acoustic feedback."""
    phases = np.arange(length) * (2 * np.pi / SAMPLE_RATE_HZ)
    pitches_hz = [draw_log_uniform(rng, 200, 6000) for _ in range(rng.choice([1, 1, 2, 3]))]
    tones = np.sum([rng.uniform(0.3, 1) * np.sin(hz * phases) for hz in pitches_hz], axis=0)
    return normalize_rms(tones.clip(-0.3, 0.3) if rng.random() < 0.4 else tones)


def generate_texture(rng: Rng, length: int) -> np.ndarray:
    """Generate noise bands with partly correlated envelopes, as in wind, water and crowds."""
    hop, size = 128, 256
    frame_count, bins_hz = length // hop + 3, np.fft.rfftfreq(size, 1 / SAMPLE_RATE_HZ)
    knots_hz = np.geomspace(80, SAMPLE_RATE_HZ / 2, rng.integers(3, 30))
    levels = ndimage.gaussian_filter1d(
        rng.standard_normal((len(knots_hz) + 1, frame_count)), draw_log_uniform(rng, 0.7, 25)
    )
    levels = normalize_rms(levels[1:] + rng.uniform(0, 1.5) * levels[0])
    weights = np.array([np.interp(bins_hz, knots_hz, row) for row in np.eye(len(knots_hz))], "f4")
    gains = np.exp(draw_log_uniform(rng, 0.15, 1.2) * levels.T @ weights)
    gains *= np.interp(bins_hz, *_draw_noise_spectrum(rng))
    spectra = rng.standard_normal((frame_count, 2 * len(bins_hz)), np.float32).view(np.complex64)
    return normalize_rms(invert_stft(spectra * gains, length))


def _draw_wavetable(rng: Rng, pitch_hz: float) -> np.ndarray:
    """Return one period of a tone with a random spectrum."""
    count = int(np.clip(6500 / pitch_hz, 1, rng.choice([1, 4, 12, 60, 60])))
    harmonics = np.arange(1, count + 1)
    gains = np.interp(harmonics * pitch_hz, *draw_equalizer(rng, 12))
    gains /= harmonics ** rng.uniform(0, 1.5)
    phases = np.exp(2j * np.pi * rng.random(count))
    return normalize_rms(np.fft.irfft(np.r_[0, gains / gains.max() * phases], _WAVETABLE_SAMPLES))


def _play_wavetable(wavetable: np.ndarray, pitch_hz: np.ndarray) -> np.ndarray:
    positions = np.cumsum(pitch_hz, dtype=float) * (_WAVETABLE_SAMPLES / SAMPLE_RATE_HZ)
    return wavetable[positions.astype(int) % _WAVETABLE_SAMPLES]


def _compute_decay(length: int, time_constant_s: float) -> np.ndarray:
    return np.exp(np.arange(length, dtype="f4") / np.float32(-time_constant_s * SAMPLE_RATE_HZ))


def mix_into(track: np.ndarray, start: int, sound: np.ndarray) -> None:
    """Add `sound` to `track` at `start`, dropping what passes the end of `track`."""
    track[start : start + len(sound)] += sound[: len(track) - start]


def generate_calls(rng: Rng, length: int) -> np.ndarray:
    """Generate gliding harmonic calls, as of animals, sirens and squeaks."""
    track = np.zeros(length, np.float32)
    pitch_hz, duration_s = draw_log_uniform(rng, 120, 5000), draw_log_uniform(rng, 0.05, 1.2)
    wavetables = _draw_wavetable(rng, pitch_hz), _draw_wavetable(rng, pitch_hz)
    glide_depth, start = rng.uniform(0, 0.3), 0
    while start < length:
        size = int(duration_s * rng.uniform(0.5, 1.5) * SAMPLE_RATE_HZ)
        contour = np.exp(glide_depth * draw_random_curve(rng, size, draw_log_uniform(rng, 1, 15)))
        first, last = (_play_wavetable(table, pitch_hz * contour) for table in wavetables)
        call = first + np.linspace(0, rng.random(), size) * (last - first)
        call *= (1 + 0.3 * draw_random_curve(rng, size, 60)) * rng.uniform(0.4, 1)
        mix_into(track, start, call * signal.windows.tukey(size, rng.random()))
        start += size + int(rng.exponential(duration_s) * SAMPLE_RATE_HZ)
    return normalize_rms(track)


def _generate_impact(rng: Rng, length: int) -> np.ndarray:
    """Generate a decaying noise burst, or six decaying partials."""
    if rng.random() < 0.5:
        decay = _compute_decay(length, draw_log_uniform(rng, 0.003, 0.12))
        return generate_coloured_noise(rng, length) * decay
    phases = np.arange(length, dtype=np.float32) * np.float32(2 * np.pi / SAMPLE_RATE_HZ)
    lowest_hz = draw_log_uniform(rng, 100, 3000)
    partials_hz = [draw_log_uniform(rng, lowest_hz, min(8 * lowest_hz, 7000)) for _ in range(6)]
    partials = np.sum([rng.random() ** 2 * np.sin(hz * phases) for hz in partials_hz], axis=0)
    return normalize_rms(partials) * _compute_decay(length, draw_log_uniform(rng, 0.01, 0.25))


def generate_impacts(rng: Rng, length: int, interval_s: float | None = None) -> np.ndarray:
    """Generate drums, steps or ticks; periodic if `interval_s` is given."""
    track = np.zeros(length, np.float32)
    mean_interval_s, start = draw_log_uniform(rng, 0.03, 1), 0
    impacts = [_generate_impact(rng, SAMPLE_RATE_HZ // 2) for _ in range(3)]
    if interval_s is None and rng.random() < 0.4:
        interval_s = mean_interval_s
    while start < length:
        mix_into(track, start, impacts[rng.integers(3)] * rng.uniform(0.3, 1))
        start += int((interval_s or rng.exponential(mean_interval_s)) * SAMPLE_RATE_HZ) + 1
    return normalize_rms(track)


def generate_music(rng: Rng, length: int) -> np.ndarray:
    """Generate up to four instruments on one beat, often with drums."""
    beat_s = rng.uniform(0.12, 0.4)
    track = generate_impacts(rng, length, beat_s) * np.float32(rng.choice([0, 0.5, 1.2]))
    for _ in range(rng.integers(1, 5)):
        root_hz, part, start = draw_log_uniform(rng, 45, 700), np.zeros(length, np.float32), 0
        wavetable, decay_s = _draw_wavetable(rng, 1.5 * root_hz), draw_log_uniform(rng, 0.08, 3)
        vibrato_depth, legato = rng.choice([0, 0, 0.015]), rng.uniform(0.7, 2)
        while start < length:
            step = int(beat_s * rng.choice([1, 1, 2, 4]) * SAMPLE_RATE_HZ)
            size = int(step * legato)
            vibrato = 1 + vibrato_depth * np.sin(np.arange(size, dtype="f4") * np.float32(0.0022))
            note = _play_wavetable(wavetable, root_hz * 2 ** (rng.integers(13) / 12) * vibrato)
            note *= _compute_decay(size, decay_s)
            mix_into(part, start, note * signal.windows.tukey(size, 0.06))
            start += step
        track += normalize_rms(part) * np.float32(rng.uniform(0.3, 1))
    return normalize_rms(track)
