"""Measures the test signal while it plays, in place of the speech stages."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ilstream.acoustics.bands import MIN_SAMPLE_RATE_HZ
from ilstream.acoustics.stipa import measurement
from ilstream.acoustics.stipa.envelopes import FRAME_RATE_HZ, EnvelopeExtractor
from ilstream.acoustics.stipa.modulation import find_signal_start
from ilstream.hearing.channel import ChannelFrontEnd
from ilstream.hearing.clock import Batch
from ilstream.pipeline.options import Options
from ilstream.pipeline.readings import HOP_S, StipaBlock
from ilstream.pipeline.rows import TEST_SIGNAL, ScoredBlocks
from ilstream.pipeline.signal_quality import measure_input
from ilstream.pipeline.stipa.detector import StipaDetector


class StipaParameters(NamedTuple):
    """The stage's tunable constants. Counts are of blocks."""

    update_count: int = 10  # between decisions of the detector, and between running measurements
    history_count: int = 200  # of input, from which a signal that is recognised late is measured
    max_history_bytes: int = 2**26
    onset_count: int = 10  # before the steady signal, which hold its onset and are no speech
    settling_count: int = 2  # after lost samples, in which the filters ring


PARAMETERS = StipaParameters()
_BLOCK_FRAME_COUNT = round(HOP_S * FRAME_RATE_HZ)
_STANDARD_BLOCK_COUNT = round(measurement.PARAMETERS.standard_s / HOP_S)


class StipaAnalyser:
    """Measures one uninterrupted test signal on every channel, and reads the best one.

    With no `detector`, all input is taken for the signal. Channels count from 0 here.
    """

    def __init__(
        self,
        sample_rate: int,
        options: Options,
        detector: StipaDetector | None = None,
        channel: int = 0,
        history: Iterable[Batch] = (),
    ) -> None:
        self.options = options
        self.channel = self._detected_channel = options.channel - 1 if options.channel else channel
        # Only a fixed channel is analysed, so its envelopes are the first.
        self._detected_index = 0 if options.channel else channel
        self._sample_rate, self._detector = sample_rate, detector
        self._front_end: ChannelFrontEnd | None = None  # only for a display of the spectrogram
        self._extractors: list[EnvelopeExtractor] = []
        self._input_channel_count = self._sample_count = 0
        self._unsettled_count = PARAMETERS.settling_count
        self._measurement: measurement.Measurement | None = None
        blocks = [block for batch in history for block in self._extract_envelopes(batch)]
        start = self._find_start(blocks, detector.window_s) if detector and blocks else 0
        self._lead_in: tuple[np.ndarray, ...] | None = tuple(
            blocks[max(0, start - PARAMETERS.onset_count) :]
        )
        self._recent = deque(blocks, maxlen=_STANDARD_BLOCK_COUNT)
        self._signal_block_count = len(blocks) - start

    def _find_start(self, blocks: list[np.ndarray], window_s: int) -> int:
        envelopes = np.concatenate(blocks)[:, self._detected_index]
        detected_index = max(0, len(envelopes) - window_s * FRAME_RATE_HZ)
        return find_signal_start(envelopes, detected_index) // _BLOCK_FRAME_COUNT

    def _extract_envelopes(self, batch: Batch) -> list[np.ndarray]:
        """Return [frames, channels, octaves] for each block, with NaN where samples were lost."""
        samples = batch.samples[[self.channel]] if self.options.channel else batch.samples
        if not self._extractors:
            self._extractors = [EnvelopeExtractor(self._sample_rate) for _ in samples]
            self._input_channel_count = len(batch.samples)
        pairs = zip(self._extractors, samples, strict=True)
        envelopes = np.stack([extractor.process(each) for extractor, each in pairs], axis=1)
        edges = (np.array(batch.edges) + self._sample_count) * FRAME_RATE_HZ // self._sample_rate
        self._sample_count += batch.edges[-1]
        blocks = np.split(envelopes, edges[1:-1] - edges[0])
        for block, lost_share in zip(blocks, batch.lost_share, strict=True):
            if lost_share:
                self._unsettled_count = 1 + PARAMETERS.settling_count
            if self._unsettled_count:
                block[:], self._unsettled_count = np.nan, self._unsettled_count - 1
        return blocks

    def process(self, batch: Batch) -> ScoredBlocks | None:
        """Return the first blocks of `batch`, up to the next update; None if the signal is over."""
        if self._input_channel_count not in (0, len(batch.samples)):
            return None
        offset = batch.first_block % PARAMETERS.update_count
        if not offset and not self._update():
            return None
        batch = batch.select_blocks(0, batch.first_block - offset + PARAMETERS.update_count)
        spectrogram = None
        if self.options.keep_spectrogram:
            self._front_end = self._front_end or ChannelFrontEnd(self._sample_rate)
            spectrogram = self._front_end.process(batch, self._detected_channel).spectrogram
        else:
            self._front_end = None
        rows = measure_input(batch, self.channel)
        rows["state"], rows["channel"] = TEST_SIGNAL, self.channel + 1
        if running := self._measurement:
            options = self.options
            rows["sti"] = running.compute_sti(options.full_scale_db_spl, options.ambient_power)
            rows["sti_uncertainty"] = running.uncertainty
        is_confirmed = self._detector is None or self._detector.is_confirmed
        blocks = []
        for envelopes in self._extract_envelopes(batch):
            self._recent.append(envelopes)
            self._signal_block_count += 1
            progress = min(self._signal_block_count / _STANDARD_BLOCK_COUNT, 1.0)
            blocks.append(StipaBlock(progress, running, envelopes, is_confirmed, self._lead_in))
            self._lead_in = None
        channel_il: list[np.ndarray | None] = [None] * len(batch.samples)
        return ScoredBlocks(rows, spectrogram, self.options.listener.name, channel_il, blocks)

    def _update(self) -> bool:
        """Update the detector and the running measurement. Return whether the signal goes on."""
        if not self._recent:
            return True
        channels = np.concatenate(self._recent).swapaxes(0, 1)
        if detector := self._detector:
            detector.replace_history(channels[self._detected_index])
            detector.update()
            if not detector.window_s:
                return False
            if detector.has_fallen:  # the signal may have stopped within the last second
                return True
        if self._sample_rate >= MIN_SAMPLE_RATE_HZ:
            start = max(0, channels.shape[1] - self._signal_block_count * _BLOCK_FRAME_COUNT)
            index, self._measurement = measurement.measure_best_channel(
                [[each[start:]] for each in channels]
            )
            if self._measurement and not self.options.channel:
                self.channel = index
        return True
