"""The basilar membrane: fourth-order gammatone filters, weighted by the human audiogram."""

import numpy as np

from ilstream.compiled import create_aligned_zeros, kernel
from ilstream.hearing.audiogram import Audiogram, interpolate_loss_db

SAMPLE_RATE_HZ = 16_000
FRAME_SAMPLES = 160
FRAME_S = FRAME_SAMPLES / SAMPLE_RATE_HZ
CHANNEL_COUNT = 64

# Glasberg and Moore (1990): a filter's equivalent rectangular bandwidth grows as f + 229 Hz.
_ERB_CORNER_HZ = 1000 / 4.37
CENTRES_HZ = (
    np.geomspace(100 + _ERB_CORNER_HZ, 7000 + _ERB_CORNER_HZ, CHANNEL_COUNT) - _ERB_CORNER_HZ
)
BANDWIDTHS_HZ = 24.7 * (1 + CENTRES_HZ / _ERB_CORNER_HZ)

# The threshold of hearing in a free field, from ISO 226:2003, in Hz: dB SPL.
THRESHOLD_DB_SPL_BY_HZ = {
    100: 26.5, 125: 22.1, 160: 17.9, 200: 14.4, 250: 11.4, 315: 8.6, 400: 6.2,
    500: 4.4, 630: 3.0, 800: 2.2, 1000: 2.4, 1250: 3.5, 1600: 1.7, 2000: -1.3,
    2500: -4.2, 3150: -6.0, 4000: -5.4, 5000: -1.5, 6300: 6.0, 8000: 12.6,
}  # fmt: skip
THRESHOLDS_DB_SPL = np.interp(
    np.log(CENTRES_HZ), np.log([*THRESHOLD_DB_SPL_BY_HZ]), [*THRESHOLD_DB_SPL_BY_HZ.values()]
)

_ORDER = 4
# A constant input that prevents slow denormal numbers in silence.
_DENORMAL_GUARD = np.float32(1e-9)

# The offset of each row of `CHANNEL_COUNT` values in the flat state array. The compiler vectorizes
# across channels only if it can prove that rows do not overlap, as constant offsets allow.
_GAIN, _POLE_REAL, _POLE_IMAG, _ENERGY, _REAL = range(0, 5 * CHANNEL_COUNT, CHANNEL_COUNT)
_IMAG = _REAL + _ORDER * CHANNEL_COUNT
_STATE_SIZE = _IMAG + _ORDER * CHANNEL_COUNT


@kernel
def _apply_gammatones(
    samples: np.ndarray, state: np.ndarray, displacement: np.ndarray, power: np.ndarray
) -> None:
    """Run each gammatone as the real part of four identical complex one-pole filters in series."""
    channel_count = displacement.shape[1]
    for frame in range(len(power)):
        for n in range(frame * FRAME_SAMPLES, (frame + 1) * FRAME_SAMPLES):
            sample = samples[n]
            for channel in range(channel_count):
                pole_real, pole_imag = state[_POLE_REAL + channel], state[_POLE_IMAG + channel]
                real, imag = sample * state[_GAIN + channel] + _DENORMAL_GUARD, np.float32(0)
                for stage in range(_ORDER):
                    offset = stage * CHANNEL_COUNT + channel
                    old_real, old_imag = state[_REAL + offset], state[_IMAG + offset]
                    real += pole_real * old_real - pole_imag * old_imag
                    imag += pole_real * old_imag + pole_imag * old_real
                    state[_REAL + offset], state[_IMAG + offset] = real, imag
                displacement[n, channel] = real
                state[_ENERGY + channel] += real * real + imag * imag
        for channel in range(channel_count):
            power[frame, channel] = state[_ENERGY + channel] / (2 * FRAME_SAMPLES)
            state[_ENERGY + channel] = 0


class GammatoneBank:
    """Filters 16 kHz audio so that a tone at the listener's threshold has an RMS of 1."""

    def __init__(self, full_scale_db_spl: float, audiogram: Audiogram) -> None:
        radius = np.exp(-2 * np.pi * 1.019 * BANDWIDTHS_HZ / SAMPLE_RATE_HZ)
        pole = radius * np.exp(2j * np.pi * CENTRES_HZ / SAMPLE_RATE_HZ)
        thresholds_db_spl = THRESHOLDS_DB_SPL + interpolate_loss_db(audiogram, CENTRES_HZ)
        peak_gain = np.sqrt(2) * 10 ** ((full_scale_db_spl - thresholds_db_spl) / 20)
        gain = 2 * (1 - radius) ** _ORDER * peak_gain
        self._state = create_aligned_zeros(_STATE_SIZE)
        self._state[:_ENERGY] = np.concatenate((gain, pole.real, pole.imag))

    def process(self, samples: np.ndarray, displacement: np.ndarray) -> np.ndarray:
        """Write [samples, channels] to `displacement`; return each whole frame's power."""
        power = np.empty((len(samples) // FRAME_SAMPLES, CHANNEL_COUNT), np.float32)
        _apply_gammatones(samples, self._state, displacement, power)
        return power
