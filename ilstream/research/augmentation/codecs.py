"""Speech and audio codecs, through FFmpeg."""

import io
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
import soxr
from scipy import signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.signals import normalize_rms


class Codec(NamedTuple):
    """An FFmpeg encoder and its settings."""

    name: str
    rate_hz: int
    bits_per_s: int


CODECS = (
    Codec("libopus", 8000, 6000),
    Codec("libopus", 16_000, 8000),
    Codec("libopus", 16_000, 12_000),
    Codec("libopus", 16_000, 24_000),
    Codec("aac", 16_000, 10_000),
    Codec("aac", 16_000, 24_000),
    Codec("libmp3lame", 8000, 8000),
    Codec("libmp3lame", 16_000, 16_000),
    Codec("libmp3lame", 16_000, 32_000),
    Codec("pcm_mulaw", 8000, 64_000),
    Codec("pcm_alaw", 8000, 64_000),
    Codec("g722", 16_000, 64_000),
    Codec("g726", 8000, 16_000),
    Codec("g726", 8000, 32_000),
)
_CONTAINERS = {"libopus": "ogg", "aac": "mp4", "libmp3lame": "mp3"}
_ENCODED_RMS = 0.06
_MAX_DELAY_SAMPLES = 2400


def apply_codec(mixture: np.ndarray, codec: Codec) -> np.ndarray:
    """Encode `mixture` at -24 dBFS, decode it, and remove the codec's delay."""
    scaled = _ENCODED_RMS * normalize_rms(mixture)
    samples = soxr.resample(scaled, SAMPLE_RATE_HZ, codec.rate_hz).clip(-1, 1)
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate, frame.time_base, frame.pts = codec.rate_hz, Fraction(1, codec.rate_hz), 0
    file = io.BytesIO()
    with av.open(file, "w", _CONTAINERS.get(codec.name, "wav")) as container:
        stream: Any = container.add_stream(codec.name, codec.rate_hz, layout="mono")
        stream.cctx.bit_rate = codec.bits_per_s
        container.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE_HZ)
    with av.open(file, "r") as decoded:
        parts = [
            part.to_ndarray()[0]
            for decoded_frame in decoded.decode(audio=0)
            for part in resampler.resample(decoded_frame)
        ]
    output = np.concatenate([*parts, np.zeros(len(mixture) + _MAX_DELAY_SAMPLES, np.float32)])
    padded = output[: len(mixture) + _MAX_DELAY_SAMPLES]
    delay = abs(signal.correlate(padded, scaled, "valid", "fft")).argmax()
    return output[delay : delay + len(mixture)]
