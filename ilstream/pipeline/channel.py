"""The stages that process each channel separately, in order."""

import numpy as np

from ilstream.hearing.channel import ChannelFrontEnd
from ilstream.hearing.clock import Batch
from ilstream.models.interface import Model
from ilstream.pipeline.level_based_speech_state import LevelBasedSpeechStateTracker
from ilstream.pipeline.listener_scores import ListenerScorer
from ilstream.pipeline.options import Options
from ilstream.pipeline.room_estimates import RoomEstimateFilter
from ilstream.pipeline.rows import ChannelResults
from ilstream.pipeline.signal_quality import (
    SignalQualityDetector,
    invalidate_lost_blocks,
    measure_input,
)
from ilstream.pipeline.speech_state import SpeechStateTracker


class ChannelPipeline:
    """Takes one channel's batches, in order."""

    def __init__(self, sample_rate: int, model: Model, options: Options) -> None:
        slope_per_db, full_scale_db_spl = model.slope_per_db, options.full_scale_db_spl
        self._front_end = ChannelFrontEnd(sample_rate)
        self._run_model = model.start()
        self._speech_state = (
            SpeechStateTracker(model)
            if "speaking" in model.outputs
            else LevelBasedSpeechStateTracker(slope_per_db)
        )
        self._signal_quality = SignalQualityDetector(sample_rate, model.thresholds.flag_probability)
        self._listener_scorer = ListenerScorer(options.listener, slope_per_db, full_scale_db_spl)
        self._room_filter = RoomEstimateFilter(model.thresholds.max_log_rt60_error)

    def __call__(self, batch: Batch, channel: int) -> ChannelResults:
        rows = measure_input(batch, channel)
        blocks = self._front_end.process(batch, channel)
        self.interpret_outputs(self._run_model(blocks), blocks.spectrogram, batch.lost_share, rows)
        return ChannelResults(rows, blocks.spectrogram)

    def interpret_outputs(
        self,
        outputs: np.ndarray,
        spectrogram: np.ndarray,
        lost_share: list[float],
        rows: np.ndarray,
    ) -> None:
        """Run the stages that follow the model, which fill in `rows`."""
        self._speech_state.process(outputs, rows)
        invalidate_lost_blocks(lost_share, rows)
        self._signal_quality.process(spectrogram, outputs, rows)
        self._listener_scorer.process(outputs, rows)
        self._room_filter.process(outputs, rows)
