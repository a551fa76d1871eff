"""The front end for one input channel, at any sample rate."""

import numpy as np

from ilstream.audio.dsp.repair import fade_in_offset
from ilstream.audio.dsp.resample import Resampler
from ilstream.hearing.clock import Batch, get_block_end_frame
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.hearing.front_end import HOP_SAMPLES, Blocks, FrontEnd


class ChannelFrontEnd:
    """Resamples one channel of a `BlockClock`'s batches and runs `FrontEnd`, from any batch on."""

    def __init__(self, sample_rate: int) -> None:
        self.front_end = FrontEnd()
        self._sample_rate = sample_rate
        self._resampler = Resampler(sample_rate, SAMPLE_RATE_HZ)
        self._has_started = False

    def process(self, batch: Batch, channel: int) -> Blocks:
        """Return the blocks of `batch` for the zero-based `channel`."""
        samples = batch.samples[channel]
        if not self._has_started:
            self._has_started = True
            self._align_to_block(batch.first_block)
            samples = fade_in_offset(samples, batch.edges[1])
        return self.front_end.process(self._resampler.process(samples))

    def _align_to_block(self, first_block: int) -> None:
        """Feed silence from the last whole second, where the pattern of hop lengths repeats."""
        if first_block:
            elapsed_whole_s = first_block * HOP_SAMPLES // SAMPLE_RATE_HZ
            skipped_frame_count = (
                get_block_end_frame(first_block - 1, self._sample_rate)
                - elapsed_whole_s * self._sample_rate
            )
            self.front_end.process(
                self._resampler.process(np.zeros(skipped_frame_count, np.float32))
            )
