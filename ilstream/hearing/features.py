"""The auditory spectrogram and the cortical tensor, as public arrays."""

from __future__ import annotations  # so that `inspect.signature` needs no pandas or matplotlib

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ilstream.audio.dsp.samples import to_float_frames, validate_sample_rate
from ilstream.errors import InputError
from ilstream.hearing.channel import ChannelFrontEnd
from ilstream.hearing.clock import BlockClock
from ilstream.hearing.cochlea import CENTRES_HZ, CHANNEL_COUNT, FRAME_S
from ilstream.hearing.cortex import RATES_HZ, SCALES_PER_OCTAVE
from ilstream.notebook import draw_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """The models' input, with its axes. `ilstream.features` and `FeatureStream` return it.

    Attributes:
        spectrogram: [frames, 128 channels]; proportional to the input gain.
        frame_time_s: the end of each 5 ms frame.
        cortex: [blocks, 6 scales, 10 rates, 128 channels]; proportional to the gain's square root.
        time_s: the end of each 125 ms block, one every 100 ms.

    Example:
        >>> features = ilstream.features(np.zeros(16_000), 16_000)
        >>> features.spectrogram.shape, features.cortex.shape
        ((200, 128), (9, 6, 10, 128))
    """

    spectrogram: np.ndarray
    frame_time_s: np.ndarray
    cortex: np.ndarray
    time_s: np.ndarray

    @property
    def frequency_hz(self) -> np.ndarray:
        """Each channel's centre frequency, ascending."""
        return CENTRES_HZ.copy()

    @property
    def scale_per_octave(self) -> np.ndarray:
        """Each scale, in cycles per octave."""
        return np.array(SCALES_PER_OCTAVE)

    @property
    def rate_hz(self) -> np.ndarray:
        """Each modulation rate. A positive rate responds to downward sweeps."""
        return np.array(RATES_HZ)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the top 40 dB of the auditory spectrogram.

        Args:
            ax: the axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Example:
            >>> ax = ilstream.features(np.zeros(16_000), 16_000).plot()
            >>> len(ax.images)
            1
        """
        peak = max(float(self.spectrogram.max(initial=0)), 1e-20)
        level_db = 20 * np.log10(np.maximum(self.spectrogram / peak, 0.01))
        return draw_map(ax, level_db, self.frame_time_s, CENTRES_HZ, (-40, 0), "dB", 4000)

    def __repr__(self) -> str:
        return f"Features(spectrogram={self.spectrogram.shape}, cortex={self.cortex.shape})"


class FeatureStream:
    """Computes the features of one channel as its samples arrive.

    Args:
        sample_rate: of the input, in Hz, from 1000 to 384000.

    Example:
        >>> stream = ilstream.FeatureStream(48_000)
        >>> stream.process(np.zeros(48_000)).cortex.shape
        (9, 6, 10, 128)
    """

    def __init__(self, sample_rate: int) -> None:
        self.sample_rate = validate_sample_rate(sample_rate)
        self._clock = BlockClock(self.sample_rate)
        self._front_end = ChannelFrontEnd(self.sample_rate)
        self._frame_count = 0

    def process(self, chunk: ArrayLike) -> Features:
        """Process the next samples.

        Args:
            chunk: mono samples, of any length.

        Returns:
            The blocks that `chunk` completes, possibly none, and the frames up to their end.

        Example:
            >>> stream = ilstream.FeatureStream(16_000)
            >>> [len(stream.process(np.zeros(1000)).time_s) for _ in range(4)]
            [0, 1, 0, 1]
        """
        samples = to_float_frames(chunk)
        if samples.size != len(samples):
            raise InputError("a FeatureStream takes one channel: pass chunk[:, n]")
        frames, time_s = [np.zeros((0, CHANNEL_COUNT), np.float32)], []
        cortex = [np.zeros((0, len(SCALES_PER_OCTAVE), len(RATES_HZ), CHANNEL_COUNT), np.float32)]
        for batch in self._clock.process(samples):
            blocks = self._front_end.process(batch, 0)
            if not batch.first_block:
                frames.append(self._front_end.front_end.initial_frames)
            frames += list(blocks.spectrogram)
            cortex.append(blocks.tensor)
            time_s += batch.time_s
        spectrogram = np.concatenate(frames)
        frame_time_s = FRAME_S * (self._frame_count + 1 + np.arange(len(spectrogram)))
        self._frame_count += len(spectrogram)
        return Features(spectrogram, frame_time_s, np.concatenate(cortex), np.array(time_s))
