"""The STIPA test signal."""

import numpy as np

from ilstream.acoustics.bands import MIN_SAMPLE_RATE_HZ

# [octaves, 2]: the slow and the fast modulation of each octave's carrier.
MODULATION_HZ = np.array([1.6, 1, 0.63, 2, 1.25, 0.8, 2.5])[:, None] * [1, 5]
MODULATION_DEPTH = 0.55
LOOP_S = 100  # the shortest duration that holds whole periods of every modulation

_CROSSFADE_S = 0.2


def format_sample_rate_refusal(sample_rate: int) -> str:
    """Return why input at `sample_rate` cannot be measured."""
    return (
        f"STIPA needs a sample rate of {MIN_SAMPLE_RATE_HZ / 1000:g} kHz or more, as its top "
        f"octave ends at 11.2 kHz; this input has {sample_rate / 1000:g} kHz"
    )


def generate_stipa(sample_rate: int) -> np.ndarray:
    """Return `LOOP_S` of the signal at -20 dBFS RMS, as float32 that loops seamlessly."""
    from phonometry.speech import stipa_signal

    samples = stipa_signal(sample_rate, duration_s=LOOP_S + _CROSSFADE_S, seed=0)
    loop, overlap = np.split(samples, [LOOP_S * sample_rate])
    # The two ends have equal envelopes and independent carriers, so the crossfade is equal-power.
    angle = np.linspace(0, np.pi / 2, len(overlap))
    loop[: len(overlap)] = loop[: len(overlap)] * np.sin(angle) + overlap * np.cos(angle)
    return loop.astype(np.float32)
