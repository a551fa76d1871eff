"""Recognises the STIPA signal in the auditory spectrogram that the meter already computes.

In STIPA each octave is modulated at two frequencies of its own. In speech, music and noise, the
octaves share their modulations. So each of the 12 cells from 250 Hz up is compared with the same
octave at other octaves' frequencies, and with other octaves at the same frequency. The score is
the mean log ratio: about -0.2 for any other sound, and up to 2.5 for the test signal.

This runs on all audio, so it is a few small matrix products a second, and compiles nothing.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ilstream.acoustics.bands import BAND_HZ, SPEECH_SPECTRUM_DB
from ilstream.acoustics.stipa.signal import MODULATION_HZ
from ilstream.hearing.cochlea import CENTRES_HZ, FRAME_S

_POOLED_FRAME_COUNT = 5  # spectrogram frames in one envelope sample
_ENVELOPE_RATE_HZ = round(1 / (FRAME_S * _POOLED_FRAME_COUNT))
_BAND_COUNT = len(BAND_HZ) - 1  # the cochlea starts above the 125 Hz octave
# [pooled frames * channels, bands]: sums the channels within each half-octave carrier.
_POOLING = np.tile(
    np.abs(np.log2(CENTRES_HZ[:, None] / BAND_HZ[1:])) <= 0.25, (_POOLED_FRAME_COUNT, 1)
).astype(np.float32)
_BAND_GAINS = 10 ** (-SPEECH_SPECTRUM_DB[1:] / 40)  # so that more octaves share the level


@dataclass(frozen=True)
class DetectorParameters:
    """The detector's tunable constants."""

    # A clear signal is found in the shortest window, and a buried one in a longer window.
    windows_s: tuple[int, ...] = (2, 4, 8, 14)
    log_ratio_range: tuple[float, float] = (-1.0, 2.5)  # so that no few cells can decide alone
    # The signal has no pauses, so a second whose amplitude spans more than this is not tested.
    pause_ratio: float = 0.25
    # Hysteresis. Other sounds have a standard deviation of 0.21, and reached 0.62 in four hours.
    enter_score: float = 0.9
    stay_score: float = 0.4
    # An added sound can hide the signal for this long without ending the detection.
    hold_s: int = 6
    # No added sound lowers the level, so a fall to this fraction of the amplitude ends the hold.
    stop_amplitude_ratio: float = 0.4


PARAMETERS = DetectorParameters()
_HISTORY_LENGTH = max(PARAMETERS.windows_s) * _ENVELOPE_RATE_HZ


@cache
def _design_basis() -> np.ndarray:
    """Return [history, windows * 25]: for each window, 12 complex correlators and a mean."""
    time_s = np.arange(_HISTORY_LENGTH, 0, -1)[:, None] / _ENVELOPE_RATE_HZ
    phasors = np.exp(2j * np.pi * time_s * MODULATION_HZ[1:].T.ravel())
    columns = []
    for window_s in PARAMETERS.windows_s:
        taper = (np.minimum(time_s, window_s - time_s) / window_s * 8).clip(0, 1)
        taper /= taper.sum()
        correlators = (phasors - taper.T @ phasors) * taper
        columns += [correlators.real, correlators.imag, taper]
    return np.hstack(columns).astype(np.float32)


@cache
def _design_comparison() -> np.ndarray:
    """Return [72, 3 * 12]: each cell's own power, its octave's mean and its frequency's mean."""
    band, speed, owner = np.indices((_BAND_COUNT, 2, _BAND_COUNT)).reshape(3, -1, 1)
    cell_speed, cell_band = np.indices((2, _BAND_COUNT)).reshape(2, -1)
    in_band, at_frequency = band == cell_band, owner == cell_band
    groups = [in_band & at_frequency, in_band & ~at_frequency, ~in_band & at_frequency]
    weights = np.hstack([group & (speed == cell_speed) for group in groups])
    return weights / weights.sum(axis=0)


def compute_scores(envelopes: np.ndarray) -> list[float]:
    """Return the score in each window that ends with `envelopes`, [history, bands]."""
    window_count = len(PARAMETERS.windows_s)
    sums = (envelopes.T @ _design_basis()).reshape(_BAND_COUNT, window_count, -1)
    squares = np.square(sums.swapaxes(0, 1), dtype=float)
    powers = (squares[..., :12] + squares[..., 12:24]) / (squares[..., 24:] + 1e-30) + 1e-5
    logs = np.log(powers.reshape(window_count, -1) @ _design_comparison())
    log_ratios = logs[:, :12] - 0.5 * (logs[:, 12:24] + logs[:, 24:])
    lowest, highest = PARAMETERS.log_ratio_range
    return (np.minimum(np.maximum(log_ratios, lowest), highest).sum(axis=1) / 12).tolist()


class StipaDetector:
    """One channel's detector. `append` every block, and `update` once a second.

    Attributes:
        window_s: the shortest window that has recognised the signal; 0 before it and after it.
        is_confirmed: whether the last update found the signal, rather than only holding on to it.
        has_fallen: whether the level has lately been too low for the signal to be playing.
    """

    def __init__(self) -> None:
        self.window_s = 0
        self.is_confirmed = self.has_fallen = False
        self._history = np.zeros((_HISTORY_LENGTH, _BAND_COUNT), np.float32)
        self._pending: list[np.ndarray] = []
        self._unconfirmed_s = 0
        self._signal_amplitude = 0.0
        self._has_envelopes = False

    def append(self, spectrogram: np.ndarray) -> None:
        """Take in consecutive blocks of the auditory spectrogram, [blocks, frames, channels]."""
        self._pending.append(spectrogram)

    def replace_history(self, powers: np.ndarray) -> None:
        """Continue from the analyser's recent envelopes, [frames, octaves], with no spectrogram."""
        # Each envelope sample spans 2.5 frames.
        halves = np.sqrt(np.fmax(powers[:, 1:], 0)).repeat(2, axis=0)[-5 * _HISTORY_LENGTH :]
        pooled = halves[len(halves) % 5 :].reshape(-1, 5, _BAND_COUNT).sum(axis=1)
        self._history = np.zeros_like(self._history)
        self._history[_HISTORY_LENGTH - len(pooled) :] = pooled * _BAND_GAINS
        if not self._has_envelopes:  # the spectrogram's amplitudes have another scale
            self._has_envelopes, self._signal_amplitude = True, 0.0

    def update(self) -> None:
        """Decide whether the signal is playing."""
        if self._pending:
            envelopes = np.concatenate(self._pending).reshape(-1, len(_POOLING)) @ _POOLING
            self._history = np.concatenate([self._history, envelopes])[-_HISTORY_LENGTH:]
            self._pending.clear()
        last_second = self._history[-_ENVELOPE_RATE_HZ:].reshape(10, -1).sum(axis=1).tolist()
        if not self.window_s and min(last_second) < PARAMETERS.pause_ratio * max(last_second):
            return
        scores = compute_scores(self._history)
        if not self.window_s and max(scores) <= PARAMETERS.enter_score:
            return
        score_by_window = dict(zip(PARAMETERS.windows_s, scores, strict=True))
        windows_s = [s for s, score in score_by_window.items() if score > PARAMETERS.enter_score]
        self.window_s = min([*windows_s, self.window_s or windows_s[0]])
        recent = self._history[-self.window_s * _ENVELOPE_RATE_HZ :]
        amplitudes = recent.reshape(self.window_s * 10, -1).sum(axis=1)  # for each 100 ms
        self.is_confirmed = score_by_window[self.window_s] > PARAMETERS.stay_score
        if self.is_confirmed:
            self._signal_amplitude = float(np.sort(amplitudes)[len(amplitudes) // 2])
        self._unconfirmed_s = 0 if self.is_confirmed else self._unconfirmed_s + 1
        lowest = amplitudes[-20:].min()
        self.has_fallen = bool(lowest < PARAMETERS.stop_amplitude_ratio * self._signal_amplitude)
        if self._unconfirmed_s > (0 if self.has_fallen else PARAMETERS.hold_s):
            self.window_s = 0
