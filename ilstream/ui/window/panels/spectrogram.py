"""The auditory spectrogram, which is the model's input."""

import numpy as np

from ilstream.hearing.cochlea import CENTRES_HZ, FRAME_S
from ilstream.live.monitor import Update
from ilstream.text import tooltips
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext
from ilstream.ui.window.plots.heat_map import HeatMap

_RANGE_DB = 66.0
_MIN_PEAK_DB = -50.0  # limits the display gain in silence
_ATTACK, _RELEASE = 0.6, 0.003  # the peak follower's coefficients, per reading


class SpectrogramPanel(Panel):
    """The colour scale follows the recent peak level, so it suits any input gain."""

    key, title, stretch = "spectrogram", "Spectrogram", 7

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.plot = HeatMap(CENTRES_HZ, theme.SPECTROGRAM_COLOURS, frame_s=FRAME_S, column_s=0.02)
        self._peak_db = _MIN_PEAK_DB
        widgets.set_tooltip(self.plot, tooltips.SPECTROGRAM.format(range_db=_RANGE_DB))
        title, unit = widgets.create_title("Auditory spectrogram"), widgets.create_label("Hz")
        self.column.addLayout(widgets.create_row(title, unit, widgets.STRETCH))
        self.column.addWidget(self.plot, 1)

    def clear(self) -> None:
        self._peak_db = _MIN_PEAK_DB
        self.plot.clear()

    def add_update(self, update: Update) -> None:
        for reading in () if self.isHidden() else update.readings:
            if reading.spectrogram is not None:
                level_db = 20 * np.log10(np.maximum(reading.spectrogram, np.float32(1e-9)))
                excess_db = max(float(level_db.max()), _MIN_PEAK_DB) - self._peak_db
                self._peak_db += excess_db * (_ATTACK if excess_db > 0 else _RELEASE)
                brightness = np.maximum(1 + (level_db - self._peak_db) / _RANGE_DB, 0) ** 2
                self.plot.add_frames(brightness, reading.time_s)
