"""Noise added on purpose, at known instants, to demonstrate onset detection."""

from bisect import bisect_left, bisect_right
from collections import deque
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple, Self

import numpy as np

from ilstream.audio.dsp.repair import copy_without_bad_samples
from ilstream.audio.dsp.resample import Resampler
from ilstream.audio.files import open_audio
from ilstream.errors import InputError

KINDS = ("white", "pink", "speech-shaped")

_LOOP_S = 20
_BAND_HZ = (50.0, 8000.0)  # the same at every sample rate, so that SNRs are comparable
_SPEECH_PLATEAU_HZ = (100.0, 500.0)
_SPEECH_SLOPE = 3.0  # power falls with this power of frequency: 9 dB an octave
_MAX_FILE_S = 120


class AddedImpairment(NamedTuple):
    """An impairment added on purpose, and its interval."""

    name: str  # "noise", "room" or "dropouts"
    start_s: float
    end_s: float


@dataclass(frozen=True)
class NoisePlan:
    """Which noise is added, how loud and when."""

    kind: str = "white"  # one of KINDS, or the path of a recording
    snr_db: float = -5.0
    switches_s: tuple[float, ...] = ()  # on, off, on, ... in the source's own time

    def is_on(self, time_s: float) -> bool:
        """Return whether there is noise at `time_s`."""
        return bisect_right(self.switches_s, time_s) % 2 == 1

    def switch_at(self, time_s: float, *, on: bool) -> Self:
        """Return this plan up to `time_s`, with the noise `on` or off after that."""
        earlier_s = self.switches_s[: bisect_left(self.switches_s, time_s)]
        return replace(
            self, switches_s=earlier_s if len(earlier_s) % 2 == on else (*earlier_s, time_s)
        )

    def get_spans_s(self) -> list[tuple[float, float]]:
        """Return the start and end of each interval of noise; the last may end at infinity."""
        return list(pairwise((*self.switches_s, np.inf)))[::2]


@lru_cache(maxsize=2)
def get_noise_loop(kind: str, sample_rate: int) -> np.ndarray:
    """Return noise with an RMS of 1, to be looped."""
    noise = (
        _synthesise_noise(kind, sample_rate) if kind in KINDS else _read_noise(kind, sample_rate)
    )
    return (noise / noise.std()).astype(np.float32)


def _synthesise_noise(kind: str, sample_rate: int) -> np.ndarray:
    length = _LOOP_S * sample_rate
    hz = np.fft.rfftfreq(length, 1 / sample_rate)
    hz = hz[hz <= _BAND_HZ[1]].clip(1.0)
    power = (hz >= _BAND_HZ[0]).astype(float)
    if kind == "pink":
        power /= hz
    elif kind == "speech-shaped":
        low_hz, high_hz = _SPEECH_PLATEAU_HZ
        power /= (1 + (low_hz / hz) ** 4) * (1 + (hz / high_hz) ** _SPEECH_SLOPE)
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, len(hz))
    return np.fft.irfft((np.sqrt(power) * np.exp(1j * phases)).astype(np.complex64), length)


def _read_noise(path: str, sample_rate: int) -> np.ndarray:
    with open_audio(path) as audio:
        resampler, blocks, loudest_index = Resampler(audio.sample_rate, sample_rate), [], None
        for block in islice(audio.iter_blocks(audio.sample_rate), _MAX_FILE_S):
            frames = copy_without_bad_samples(block).reshape(len(block), -1)
            if loudest_index is None and frames.any():  # in the first second that has a signal
                loudest_index = int(frames.var(axis=0).argmax())
            blocks.append(resampler.process(frames[:, loudest_index or 0].copy()))
    noise = np.concatenate([np.zeros(0), *blocks])
    if len(noise) < 2 or not noise.std():
        raise InputError(f"{path}: it is silent, so it cannot be used as noise")
    return noise - noise.mean()


class SpeechLevel:
    """The power of each channel's last minute of signal, excluding pauses."""

    _FRAME_S = 0.1
    _HISTORY_FRAMES = 600
    _MAX_PENDING_COUNT = 30  # measured together, since most runs never ask for the level
    _PAUSE_POWER_RATIO = 10 ** (-25 / 10)

    def __init__(self, sample_rate: int) -> None:
        self._frame_length = round(self._FRAME_S * sample_rate)
        self._pending: list[np.ndarray] = []
        self._powers: dict[int, deque[float]] = {}
        self._power: np.ndarray | None = None

    def add_frames(self, frames: np.ndarray) -> None:
        """Add [frames] or [frames, channels]."""
        if len(frames):
            self._pending.append(frames.reshape(len(frames), -1).copy())
        if len(self._pending) > self._MAX_PENDING_COUNT:
            self._measure_pending()

    def find_frame_boundaries(self, sample_count: int) -> range:
        """Return the indices within the next `sample_count` samples at which the level changes."""
        pending_count = sum(map(len, self._pending)) % self._frame_length
        return range(self._frame_length - pending_count, sample_count, self._frame_length)

    def _measure_pending(self) -> None:
        if sum(map(len, self._pending)) < self._frame_length:
            return
        pending = np.concatenate(self._pending)
        end = len(pending) - len(pending) % self._frame_length
        self._pending, self._power = [pending[end:]], None
        for channel, samples in enumerate(pending[:end].T):
            powers = samples.reshape(-1, self._frame_length).var(axis=1).tolist()
            history = self._powers.setdefault(channel, deque(maxlen=self._HISTORY_FRAMES))
            history.extend(power for power in powers if 0 < power < np.inf)

    @property
    def power(self) -> np.ndarray:
        """Each channel's mean square; 0 until there is a signal."""
        self._measure_pending()
        if self._power is None:
            self._power = np.array(
                list(map(self._compute_active_power, self._powers.values())) or [0.0]
            )
        return self._power

    def _compute_active_power(self, history: deque[float]) -> float:
        if not history:
            return 0.0
        powers = np.sort(np.array(history))
        peak_power = powers[int(0.98 * len(powers))]
        return float(powers[powers > peak_power * self._PAUSE_POWER_RATIO].mean())


class NoiseAdder:
    """Applies a plan. Each channel gets the SNR relative to its own level."""

    def __init__(self, sample_rate: int, plan: NoisePlan) -> None:
        self.level = SpeechLevel(sample_rate)
        self._sample_rate = sample_rate
        self._last_end_frame = 0
        self.plan = plan  # any thread may replace it

    def process(self, samples: np.ndarray, first_frame: int) -> np.ndarray:
        """Return `samples`, which start at `first_frame` of the source, with the planned noise.

        The gain depends only on earlier level frames, and so not on the chunk size.
        """
        plan, self._last_end_frame = self.plan, first_frame + len(samples)
        if not plan.switches_s:
            self.level.add_frames(samples)
            return samples
        parts = []
        for part in np.split(samples, self.level.find_frame_boundaries(len(samples))):
            parts.append(self._add_noise(part, first_frame, plan))
            self.level.add_frames(part)
            first_frame += len(part)
        return np.concatenate(parts)

    def process_lead_in(self, samples: np.ndarray, first_frame: int) -> np.ndarray:
        """Return a seek's lead-in with the planned noise. Repeating it gives the same output."""
        if (end_frame := first_frame + len(samples)) != self._last_end_frame:
            self.level.add_frames(samples)
        self._last_end_frame = end_frame
        return self._add_noise(samples, first_frame, self.plan)

    def _add_noise(self, samples: np.ndarray, first_frame: int, plan: NoisePlan) -> np.ndarray:
        end_frame = first_frame + len(samples)
        for span_s in plan.get_spans_s():
            start, end = (
                round(min(max(time_s * self._sample_rate, first_frame), end_frame))
                for time_s in span_s
            )
            if start == end:
                continue
            loop = get_noise_loop(plan.kind, self._sample_rate)
            noise = loop[np.arange(start, end) % len(loop)]
            gains = (np.sqrt(self.level.power) * 10 ** (-plan.snr_db / 20)).astype(np.float32)
            noise = np.pad(noise, (start - first_frame, end_frame - end))
            samples = samples + gains * (noise if samples.ndim == 1 else noise[:, None])
        return samples
