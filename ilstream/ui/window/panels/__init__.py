"""The dashboard's panels. To add one, subclass `Panel` and list it in a column here."""

from ilstream.ui.window.panels.base import Panel, PanelContext
from ilstream.ui.window.panels.binaural import BinauralPanel
from ilstream.ui.window.panels.curve import CurvePanel
from ilstream.ui.window.panels.diagnosis import DiagnosisPanel
from ilstream.ui.window.panels.input_level import InputLevelPanel
from ilstream.ui.window.panels.onsets import OnsetPanel
from ilstream.ui.window.panels.positions import PositionPanel
from ilstream.ui.window.panels.rate_maps import RateMapPanel
from ilstream.ui.window.panels.reading import ReadingPanel
from ilstream.ui.window.panels.run import RunPanel
from ilstream.ui.window.panels.spectrogram import SpectrogramPanel
from ilstream.ui.window.panels.statistics import StatisticsPanel
from ilstream.ui.window.panels.stipa import StipaPanel

__all__ = ["LEFT_COLUMN", "RIGHT_COLUMN", "Panel", "PanelContext"]

# From top to bottom.
LEFT_COLUMN: tuple[type[Panel], ...] = (
    ReadingPanel,
    BinauralPanel,
    InputLevelPanel,
    StatisticsPanel,
    OnsetPanel,
    PositionPanel,
)
RIGHT_COLUMN: tuple[type[Panel], ...] = (
    DiagnosisPanel,
    StipaPanel,
    CurvePanel,
    RunPanel,
    SpectrogramPanel,
    RateMapPanel,
)
