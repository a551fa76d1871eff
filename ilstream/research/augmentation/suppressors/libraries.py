"""Suppressors that libraries implement. Each takes samples on a full scale of 1."""

from contextlib import suppress
from ctypes import POINTER, c_float
from pathlib import Path

import numpy as np
import soxr

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.signals import Rng

_FULL_SCALE_INT16 = 2**15
_RNNOISE_RATE_HZ = 48_000
_RNNOISE_FRAME_SAMPLES = 480
_RNNOISE_DELAY_SAMPLES = 960
_ARNNDN_DELAY_SAMPLES = 480
_WEBRTC_FRAME_SAMPLES = 160
_WEBRTC_DELAY_SAMPLES = 96


def _split_frames(samples: np.ndarray, frame_samples: int, delay_samples: int) -> np.ndarray:
    """Return [frames, frame_samples], padded so that the output covers the delay."""
    padding = delay_samples + -(len(samples) + delay_samples) % frame_samples
    return np.pad(samples, (0, padding)).reshape(-1, frame_samples)


def _split_rnnoise_frames(samples: np.ndarray, delay_samples: int) -> np.ndarray:
    resampled = soxr.resample(samples, SAMPLE_RATE_HZ, _RNNOISE_RATE_HZ)
    return _split_frames(resampled, _RNNOISE_FRAME_SAMPLES, delay_samples)


def _join_rnnoise_frames(frames: np.ndarray, delay_samples: int, sample_count: int) -> np.ndarray:
    aligned = frames.ravel()[delay_samples:]
    return soxr.resample(aligned, _RNNOISE_RATE_HZ, SAMPLE_RATE_HZ)[:sample_count]


def apply_rnnoise(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Apply Xiph's RNNoise with its built-in model."""
    from pyrnnoise import rnnoise

    frames = _split_rnnoise_frames(samples * _FULL_SCALE_INT16, _RNNOISE_DELAY_SAMPLES)
    state = rnnoise.create()
    for frame in frames:  # in place, since the package's own wrapper overflows int16
        pointer = frame.ctypes.data_as(POINTER(c_float))
        rnnoise.lib.rnnoise_process_frame(state, pointer, pointer)
    rnnoise.destroy(state)
    return _join_rnnoise_frames(frames, _RNNOISE_DELAY_SAMPLES, len(samples)) / _FULL_SCALE_INT16


def apply_arnndn(model_path: Path, samples: np.ndarray) -> np.ndarray:
    """Apply FFmpeg's implementation of RNNoise with the model at `model_path`."""
    from av import AudioFrame
    from av.filter import Graph

    frames = _split_rnnoise_frames(samples, _ARNNDN_DELAY_SAMPLES)
    audio = AudioFrame.from_ndarray(frames.reshape(1, -1), "fltp", "mono")
    audio.sample_rate = _RNNOISE_RATE_HZ
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_abuffer(format="fltp", sample_rate=_RNNOISE_RATE_HZ, layout="mono"),
        graph.add("arnndn", model=str(model_path)),
        graph.add("abuffersink"),
    ).configure()
    graph.push(audio)
    graph.push(None)
    blocks = []
    with suppress(EOFError):
        while True:
            blocks.append(graph.pull().to_ndarray())
    return _join_rnnoise_frames(np.hstack(blocks), _ARNNDN_DELAY_SAMPLES, len(samples))


def apply_webrtc(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Apply the suppressor of browsers' calls at a random strength."""
    from webrtc_noise_gain import AudioProcessor

    processor = AudioProcessor(0, int(rng.choice([1, 2, 3, 4, 4])))
    integers = (samples * _FULL_SCALE_INT16).clip(-32767, 32767).astype(np.int16)
    frames = _split_frames(integers, _WEBRTC_FRAME_SAMPLES, _WEBRTC_DELAY_SAMPLES)
    output = b"".join(processor.Process10ms(frame.tobytes()).audio for frame in frames)
    aligned = np.frombuffer(output, np.int16)[_WEBRTC_DELAY_SAMPLES:]
    return aligned[: len(samples)] / _FULL_SCALE_INT16


def apply_noisereduce(rng: Rng, samples: np.ndarray) -> np.ndarray:
    """Apply spectral gating, mostly with the package's defaults."""
    from noisereduce import reduce_noise

    return reduce_noise(
        samples,
        SAMPLE_RATE_HZ,
        stationary=rng.random() < 0.35,
        prop_decrease=1.0 if rng.random() < 0.75 else rng.uniform(0.7, 1),
        padding=4096,
    )
