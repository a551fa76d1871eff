"""Looks for the test signal in all input, and retains enough input to measure it from its start."""

from collections import defaultdict, deque
from itertools import takewhile

import numpy as np

from ilstream.hearing.clock import Batch
from ilstream.pipeline.options import Options
from ilstream.pipeline.rows import ChannelResults
from ilstream.pipeline.stipa.analyser import PARAMETERS, StipaAnalyser
from ilstream.pipeline.stipa.detector import StipaDetector


def _detect_signal(
    detector: StipaDetector, spectrogram: np.ndarray, first_block: int
) -> int | None:
    """Return the number of blocks before the update that recognises the signal, if one does."""
    start, step = 0, PARAMETERS.update_count
    for end in range(-first_block % step, len(spectrogram), step):
        detector.append(spectrogram[start:end])
        detector.update()
        if detector.window_s:
            return end
        start = end
    detector.append(spectrogram[start:])
    return None


class StipaSearch:
    """Runs a detector on each distinct channel."""

    def __init__(self) -> None:
        self._detectors: dict[int, StipaDetector] = defaultdict(StipaDetector)
        self._history: deque[Batch] = deque()
        self._history_count = self._detected_channel = 0

    def process(
        self, batch: Batch, first_block: int, channels: dict[int, ChannelResults]
    ) -> int | None:
        """Take in the results of `batch` from `first_block` on.

        Returns the number of those blocks that precede a detection, or None with no detection.
        """
        if first_block == batch.first_block:
            self._retain_batch(batch)
        earliest_count, searched_ids = None, set()
        for channel, (_, spectrogram) in channels.items():
            if id(spectrogram) not in searched_ids:  # a copied channel shares its original's
                searched_ids.add(id(spectrogram))
                count = _detect_signal(self._detectors[channel], spectrogram, first_block)
                if count is not None and (earliest_count is None or count < earliest_count):
                    earliest_count, self._detected_channel = count, channel
        return earliest_count

    def _retain_batch(self, batch: Batch) -> None:
        block_bytes = 4 * len(batch.samples) * batch.edges[1]
        self._history_count = min(
            PARAMETERS.history_count, PARAMETERS.max_history_bytes // block_bytes
        )
        self._history.append(batch)
        while self._history[0].end_block <= batch.first_block - self._history_count:
            self._history.popleft()

    def start_analyser(self, block: int, sample_rate: int, options: Options) -> StipaAnalyser:
        """Return an analyser for the signal that was detected, to continue from `block`."""
        first_block = block - self._history_count
        channel_count = len(self._history[-1].samples)
        alike = takewhile(
            lambda batch: len(batch.samples) == channel_count, reversed(self._history)
        )
        history = [
            batch.select_blocks(first_block, block)
            for batch in reversed(list(alike))
            if batch.end_block > first_block and batch.first_block < block
        ]
        detector = self._detectors[self._detected_channel]
        return StipaAnalyser(sample_rate, options, detector, self._detected_channel, history)
