"""What every kind of model offers the meter."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from ilstream.errors import ModelError
from ilstream.hearing.front_end import Blocks
from ilstream.models.storage import ModelFile
from ilstream.models.thresholds import Thresholds

Scorer = Callable[[Blocks], np.ndarray]  # from one stream's blocks, in order, to `OUTPUT` records


class Model(ABC):
    """Pretrained and unchanging, so that any number of meters can share it."""

    outputs: tuple[str, ...] = ("margin_db", "talker")  # every model gives these; `OUTPUTS` has all
    thresholds = Thresholds()
    # Version 2 weights rely on rules of the speech-state tracker that later weights have learnt.
    needs_corrections = False

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.name = file.path.stem
        self.version = file.digest  # the start of the file's SHA-256
        self.thresholds, self.needs_corrections = Thresholds.read(file), file.format_version == 2
        self.threshold = float(file.get_array("threshold"))
        # In steady speech-shaped noise, il = logistic(slope_per_db * margin_db).
        self.slope_per_db = float(file.get_array("slope_per_db"))
        if not (0 <= self.threshold <= 1 and 0 < self.slope_per_db < 5):
            raise ModelError(f"{file.path} is damaged: its threshold or slope is out of range")

    @abstractmethod
    def start(self) -> Scorer:
        """Return a scorer for a new stream."""
