"""Scores a recording of two ears: each ear alone, and both through the beamformer."""

from dataclasses import replace

import numpy as np

from ilstream.audio.dsp.repair import fade_in_offset
from ilstream.audio.dsp.resample import Resampler
from ilstream.hearing.clock import Batch, get_block_end_frame
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.models.interface import Model
from ilstream.pipeline.binaural.beamformer import BinauralBeamformer
from ilstream.pipeline.binaural.selection import BinauralSelector
from ilstream.pipeline.channel import ChannelPipeline
from ilstream.pipeline.options import Options
from ilstream.pipeline.rows import ChannelResults

# A stream that starts between whole seconds can be one input frame short of a block, which is up
# to 16 samples at 16 kHz.
_RESERVE_SAMPLES = 16


class BinauralPipeline:
    """A `ChannelScorer` for batches whose two channels are the left and the right ear."""

    def __init__(self, sample_rate: int, model: Model, options: Options) -> None:
        ear_options = [replace(options, listener=options.listener.select_ear(n)) for n in (0, 1)]
        self._ear_scorers = [ChannelPipeline(sample_rate, model, each) for each in ear_options]
        self._combined_scorer = ChannelPipeline(SAMPLE_RATE_HZ, model, options)
        self._resamplers = [Resampler(sample_rate, SAMPLE_RATE_HZ) for _ in range(2)]
        self._beamformer = BinauralBeamformer()
        self._selector = BinauralSelector(options.listener, model.slope_per_db)
        self._pending_samples = np.zeros(_RESERVE_SAMPLES, np.float32)
        self._has_started = False

    def __call__(self, batch: Batch, _channel: int) -> ChannelResults:
        channels = 0, len(batch.samples) - 1  # a gap before the first chunk has only one channel
        left, right = (
            score(batch, n) for score, n in zip(self._ear_scorers, channels, strict=True)
        )
        combined = self._combined_scorer(self._combine_ears(batch, channels), 0)
        rows = self._selector.process(left.rows, right.rows, combined.rows)
        is_right = rows["channel"][:, None, None] == 2
        return ChannelResults(rows, np.where(is_right, right.spectrogram, left.spectrogram))

    def _combine_ears(self, batch: Batch, channels: tuple[int, int]) -> Batch:
        """Return the same blocks, with the beamformer's output at 16 kHz as their one channel."""
        ears = [batch.samples[channel] for channel in channels]
        if not self._has_started:
            self._has_started = True
            ears = [fade_in_offset(ear, batch.edges[1]) for ear in ears]
        ears = [each.process(ear) for each, ear in zip(self._resamplers, ears, strict=True)]
        samples = np.concatenate((self._pending_samples, self._beamformer.process(np.array(ears))))
        start = (
            get_block_end_frame(batch.first_block - 1, SAMPLE_RATE_HZ) if batch.first_block else 0
        )
        blocks = range(batch.first_block, batch.end_block)
        edges = [0, *(get_block_end_frame(block, SAMPLE_RATE_HZ) - start for block in blocks)]
        self._pending_samples = samples[edges[-1] :].copy()
        return batch._replace(samples=samples[None, : edges[-1]], edges=edges)
