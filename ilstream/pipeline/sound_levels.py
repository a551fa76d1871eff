"""The meter's sound-level stage, which runs only with a calibration or ambient noise."""

import numpy as np

from ilstream.acoustics.levels import FULL_SCALE_SINE_DBFS, LevelMeter, convert_power_to_db
from ilstream.hearing.clock import Batch


class SoundLevelStage:
    """Sets "band_level_dbfs" and, if the input is calibrated, "laeq_db"."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._meters: list[LevelMeter] = []

    def process(self, batch: Batch, rows: np.ndarray, full_scale_db_spl: float | None) -> None:
        """Measure each block of `batch` on the channel that its row was read from."""
        if len(self._meters) != len(batch.samples):
            self._meters = [LevelMeter(self._sample_rate) for _ in batch.samples]
        pairs = zip(self._meters, batch.samples, strict=True)
        by_channel = np.array([meter.process(each, batch.edges[1:]) for meter, each in pairs])
        levels_db = convert_power_to_db(by_channel[rows["channel"] - 1, np.arange(len(rows))])
        levels_db[np.array(batch.lost_share) > 0] = np.nan
        rows["band_level_dbfs"] = levels_db[:, 1:] + FULL_SCALE_SINE_DBFS
        if full_scale_db_spl is not None:
            rows["laeq_db"] = levels_db[:, 0] + full_scale_db_spl
