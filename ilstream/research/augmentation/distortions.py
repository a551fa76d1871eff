"""Distortions that listening tests use: vocoders, spectral inversion and changes of tempo."""

from contextlib import suppress
from itertools import pairwise

import av
import av.filter
import numpy as np
from scipy import signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.filters import design_band_pass
from ilstream.research.augmentation.maskers import generate_white_noise
from ilstream.research.augmentation.signals import (
    Rng,
    apply_filter,
    compute_rms,
    compute_stft,
    draw_choice,
    draw_log_uniform,
    invert_stft,
    normalize_rms,
)


def change_tempo(speech: np.ndarray, speed: float) -> np.ndarray:
    """Play `speed` times as fast at the same pitch, by FFmpeg's `atempo`."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE_HZ, format="flt", layout="mono")
    stages = [graph.add("atempo", f"{np.sqrt(speed):.4f}") for _ in range(2)]
    graph.link_nodes(source, *stages, graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(speech[None].astype(np.float32), "flt", "mono")
    frame.sample_rate = SAMPLE_RATE_HZ
    graph.push(frame)
    graph.push(None)
    parts = []
    with suppress(av.EOFError):
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    return np.concatenate(parts)


def change_tempo_by_stft(rng: Rng, speech: np.ndarray, speed: float) -> np.ndarray:
    """Play `speed` times as fast by skipping STFT frames, mostly as a phase vocoder."""
    spectra = compute_stft(speech, draw_choice(rng, [320, 512, 1024]))
    indices = np.arange(0, len(spectra) - 1, speed).astype(int)
    selected = spectra[indices]
    if rng.random() < 0.6:
        phase_steps = np.angle(spectra[indices + 1] * selected.conj())
        selected = abs(selected) * np.exp(1j * np.cumsum(phase_steps, axis=0))
    return invert_stft(selected, int(len(speech) / speed))


def apply_vocoder(rng: Rng, mixture: np.ndarray, bands: int, *, tones: bool = False) -> np.ndarray:
    """Keep the envelopes of `bands` bands, on carriers of noise or, with `tones`, on sines."""
    warp_hz = draw_choice(rng, [0, 165, 700])  # logarithmic, cochlear or mel spacing
    low_hz, high_hz = draw_log_uniform(rng, 70, 300), rng.uniform(5500, 7900)
    edges_hz = np.geomspace(low_hz + warp_hz, high_hz + warp_hz, bands + 1) - warp_hz
    smoothing = signal.butter(2, draw_log_uniform(rng, 25, 400), fs=SAMPLE_RATE_HZ, output="sos")
    order, noise = draw_choice(rng, [2, 3, 4, 6]), generate_white_noise(rng, len(mixture))
    time_s, output = np.arange(len(mixture)) / SAMPLE_RATE_HZ, np.zeros(len(mixture))
    is_filtered_after_modulation = rng.random() < 0.6
    for limits_hz in pairwise(edges_hz):
        sos = signal.butter(order, limits_hz, "band", fs=SAMPLE_RATE_HZ, output="sos")
        band = signal.sosfilt(sos, mixture + 1e-6 * noise)
        envelope = np.maximum(signal.sosfilt(smoothing, abs(band)), 0)
        if tones:
            part = envelope * np.sin(2 * np.pi * np.sqrt(np.prod(limits_hz)) * time_s)
        elif is_filtered_after_modulation:
            part = signal.sosfilt(sos, envelope * noise)
        else:
            part = envelope * signal.sosfilt(sos, noise)
        output += part * (compute_rms(band) / compute_rms(part))
    return normalize_rms(output)


def invert_spectrum(mixture: np.ndarray, top_hz: float) -> np.ndarray:
    """Mirror the band under `top_hz`, as a voice scrambler does."""
    carrier = np.cos(2 * np.pi * top_hz / SAMPLE_RATE_HZ * np.arange(len(mixture)))
    if top_hz == SAMPLE_RATE_HZ / 2:
        return normalize_rms(mixture * carrier)
    low_pass = design_band_pass(10, 0.97 * top_hz, 40)
    return normalize_rms(apply_filter(apply_filter(mixture, *low_pass) * carrier, *low_pass))
