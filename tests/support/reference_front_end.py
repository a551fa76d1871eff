"""A reference front end: float64, scipy, whole signals, all 128 channels."""

import numpy as np
from scipy import signal

from ilstream.hearing import cochlea, cortex


def compute_spectrogram(samples):
    cilia = signal.lfilter([1, -1], [1, -float(cochlea.CILIA_POLE)], samples.astype(float))
    pole = float(cochlea.MEMBRANE_POLE)
    octaves = [signal.lfilter([1 - pole], [1, -pole], cilia)]
    for _ in range(cochlea.DECIMATION_STAGE_COUNT):
        octaves.append(signal.lfilter(cochlea.DECIMATION_FILTER, 1, octaves[-1])[1::2])
    channels = []
    for channel in range(cochlea.CHANNEL_COUNT):
        stage = next(count for lowest, count in cochlea.CHANNEL_GROUPS if channel >= lowest)
        rate_hz, frame = 16_000 >> stage, 80 >> stage
        pair = cochlea.design_filters(cochlea.FILTER_CENTRES_HZ[channel : channel + 2], rate_hz)
        lower, upper = (signal.sosfilt(sos, octaves[stage]) for sos in pair)
        decay = np.exp(-1 / (rate_hz * cochlea.PARAMETERS.integration_s))
        integral = signal.lfilter([1 - decay], [1, -decay], np.maximum(upper - lower, 0))
        channels.append(integral[frame - 1 :: frame])
    return np.array(channels).T


def compute_tensors(samples):
    """[blocks, scales, rates, channels]."""
    difference = np.diff(np.sqrt(compute_spectrogram(samples)), axis=0, prepend=0)
    starts = range(0, len(difference) - 24, 20)
    out = np.zeros((len(starts), 6, 10, 128))
    for s, scale in enumerate(cortex.SCALES_PER_OCTAVE):
        scaled = difference @ cortex.design_scale_filter(scale, np.arange(128))
        for r, rate_hz in enumerate(cortex.RATES_HZ):
            pole, gain = cortex.design_rate_filter(rate_hz)
            strength = np.abs(signal.lfilter([gain], np.poly([pole] * 3), scaled, axis=0))
            out[:, s, r] = [strength[start : start + 25].mean(axis=0) for start in starts]
    return out
