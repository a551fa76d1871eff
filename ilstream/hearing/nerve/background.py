"""Tracks the steady background in each channel, and the shift of dynamic range that it causes.

The shift follows the paper. The paper takes the background level as given, so the tracker is ours.
"""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import create_aligned_zeros, kernel
from ilstream.hearing.nerve.gammatone import BANDWIDTHS_HZ, CENTRES_HZ, CHANNEL_COUNT, FRAME_S

THETA_DB = 20.0  # the paper's theta: a background below it causes no shift
CHOPPER_INPUT_THETA_DB = 30.0  # for the high-threshold fibres that feed choppers


class BackgroundParameters(NamedTuple):
    """The constants of the background tracker. Kernels compile them in."""

    shift_slope: float = 0.8  # the paper's A: dB of shift per dB of background
    neighbour_channel_count: int = 7  # summed into a channel's level, on each side: 3.2 ERB
    smoothing_s: float = 0.04
    window_s: float = 2.0  # in which the minimum level, the floor, is found
    near_floor_db: float = 7.0
    # A floor is a background if the level is near it for this fraction of the window:
    min_steady_share: float = 0.3  # in its own channel
    min_mean_steady_share: float = 0.5  # and on average over all channels
    # Speech raises a floor, so a rise stops below it by this times the unsteady fraction.
    unsteady_discount_db: float = 10.0
    rise_s: float = 0.4
    fall_s: float = 0.2


PARAMETERS = BackgroundParameters()

_WINDOW_FRAMES = round(PARAMETERS.window_s / FRAME_S)
_TIMES_S = np.array([PARAMETERS.smoothing_s, PARAMETERS.rise_s, PARAMETERS.fall_s], np.float32)
_SMOOTHING_RATE, _RISE_RATE, _FALL_RATE = -np.expm1(-FRAME_S / _TIMES_S)
_NEAR_FLOOR_RATIO = np.float32(10 ** (PARAMETERS.near_floor_db / 10))
_MIN_LEVEL_DB = THETA_DB - 1  # a lower level causes no shift, and would only delay the rise
# Filters overlap, so their powers sum to this multiple of the input power.
_OVERLAP = float(np.median(BANDWIDTHS_HZ / np.gradient(CENTRES_HZ)))

# The offset of each row of `CHANNEL_COUNT` values in the flat state array.
_SMOOTHED, _FLOOR, _NEAR_COUNT, _NEAR_SUM, _LEVEL_DB = range(0, 5 * CHANNEL_COUNT, CHANNEL_COUNT)


@kernel
def _track_background(
    power: np.ndarray, first_frame: int, window: np.ndarray, state: np.ndarray, out: np.ndarray
) -> None:
    channel_count = power.shape[1]
    for frame in range(len(power)):
        newest_slot = (first_frame + frame) % _WINDOW_FRAMES
        for channel in range(channel_count):
            band_power = 0.0
            for other in range(
                channel - PARAMETERS.neighbour_channel_count,
                channel + PARAMETERS.neighbour_channel_count + 1,
            ):
                band_power += power[frame, other] if 0 <= other < channel_count else 0.0
            smoothed = state[_SMOOTHED + channel]
            smoothed += _SMOOTHING_RATE * (band_power / _OVERLAP - smoothed)
            window[newest_slot, channel] = state[_SMOOTHED + channel] = smoothed
            state[_FLOOR + channel] = smoothed
            state[_NEAR_COUNT + channel] = state[_NEAR_SUM + channel] = 0
        for slot in range(_WINDOW_FRAMES):
            for channel in range(channel_count):
                state[_FLOOR + channel] = min(state[_FLOOR + channel], window[slot, channel])
        for slot in range(_WINDOW_FRAMES):
            for channel in range(channel_count):
                is_near_floor = np.float32(
                    window[slot, channel] <= _NEAR_FLOOR_RATIO * state[_FLOOR + channel]
                )
                state[_NEAR_COUNT + channel] += is_near_floor
                state[_NEAR_SUM + channel] += is_near_floor * window[slot, channel]
        is_steady_overall = (
            state[_NEAR_COUNT:_NEAR_SUM].mean() >= PARAMETERS.min_mean_steady_share * _WINDOW_FRAMES
        )
        for channel in range(channel_count):
            count, level_db = state[_NEAR_COUNT + channel], state[_LEVEL_DB + channel]
            floor_db = max(10 * np.log10(state[_NEAR_SUM + channel] / count), _MIN_LEVEL_DB)
            share = count / _WINDOW_FRAMES
            if floor_db < level_db:
                level_db += _FALL_RATE * (floor_db - level_db)
            elif is_steady_overall and share >= PARAMETERS.min_steady_share:
                level_db += _RISE_RATE * max(
                    floor_db - PARAMETERS.unsteady_discount_db * (1 - share) - level_db, 0
                )
            out[frame, channel] = state[_LEVEL_DB + channel] = level_db


def compute_shift_db(background_db: np.ndarray, theta_db: float = THETA_DB) -> np.ndarray:
    """Return the shift of a fibre's range for a background in dB above the hearing threshold."""
    return PARAMETERS.shift_slope * np.maximum(background_db - theta_db, 0)


class BackgroundTracker:
    """Tracks each channel's noise floor.

    In noise, a channel's level is near its minimum for much of the time, even during speech. In
    speech alone it is near its minimum only briefly, so speech does not count as a background.
    """

    def __init__(self) -> None:
        self._window = create_aligned_zeros(_WINDOW_FRAMES, CHANNEL_COUNT)
        self._state = create_aligned_zeros(_LEVEL_DB + CHANNEL_COUNT)
        self._frame_count = 0
        self.level_db = self._state[_LEVEL_DB:]  # a view of the current background
        self.level_db[:] = _MIN_LEVEL_DB

    def process(self, power: np.ndarray) -> np.ndarray:
        """Return the background after each frame, in dB above the hearing threshold."""
        out = np.empty_like(power)
        _track_background(power, self._frame_count, self._window, self._state, out)
        self._frame_count += len(power)
        return out
