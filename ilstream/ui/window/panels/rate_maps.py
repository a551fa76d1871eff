"""The auditory nerve's rate maps, unadapted beside adapted, on one colour scale."""

from PyQt6.QtCore import QRect, Qt
from PyQt6.QtGui import QColor, QLinearGradient, QPainter
from PyQt6.QtWidgets import QGridLayout

from ilstream.hearing.nerve import (
    CENTRES_HZ,
    COLOUR_RANGES,
    DEFAULT_FULL_SCALE_DB_SPL,
    FRAME_S,
    POPULATIONS,
    TITLES,
)
from ilstream.live.monitor import Update
from ilstream.results.diagnosis import Diagnosis
from ilstream.text import tooltips
from ilstream.text.binaural import format_ear
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.dialogs.progress import apply_options
from ilstream.ui.window.panels.base import Panel, PanelContext
from ilstream.ui.window.plots.heat_map import HeatMap

_TITLE = "Auditory nerve"
_COLUMN_S = 0.05  # long enough to average out single spikes


class _ColourBar(widgets.OpaqueWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(64, 8)

    def draw(self, painter: QPainter, dirty_rect: QRect) -> None:
        gradient = QLinearGradient(0, 0, self.width(), 0)
        for index, name in enumerate(theme.RATE_MAP_COLOURS):
            gradient.setColorAt(index / (len(theme.RATE_MAP_COLOURS) - 1), QColor(name))
        painter.fillRect(self.rect(), gradient)


class RateMapPanel(Panel):
    """Shows one population. The session computes only that one, and none while this is hidden."""

    key, title, shortcut, stretch = "maps", "Rate maps", "M", 11

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.unadapted, self.adapted = (
            HeatMap(CENTRES_HZ, theme.RATE_MAP_COLOURS, frame_s=FRAME_S, column_s=_COLUMN_S)
            for _ in range(2)
        )
        self.selector = widgets.ComboBox(tooltips.POPULATION, self._select, width_chars=17)
        widgets.add_shortcut(self, "P", self.selector.select_next)
        self.shift_label = widgets.ValueLabel("mean shift 000 dB", theme.TEXT)
        self.calibration_label = widgets.ValueLabel("uncalibrated (00 dB SPL)", theme.MUTED)
        self._min_label, self._max_label = widgets.create_label(), widgets.create_label()
        widgets.set_tooltip(self.unadapted, tooltips.UNADAPTED_MAP)
        widgets.set_tooltip(self.adapted, tooltips.ADAPTED_MAP)
        widgets.set_tooltip(self.calibration_label, tooltips.CALIBRATION)
        legend = (self._min_label, _ColourBar(), self._max_label)
        self.title_label = widgets.create_title(_TITLE)
        heading = (self.title_label, self.selector, *legend)
        self.column.addLayout(widgets.create_row(*heading, widgets.STRETCH, self.calibration_label))
        self.column.addLayout(self._create_grid(), 1)
        self.set_population(POPULATIONS[0])

    def _create_grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setVerticalSpacing(0)
        grid.setRowStretch(1, 1)
        heat_maps = {"Unadapted": self.unadapted, "Adapted": self.adapted}
        for column, (name, heat_map) in enumerate(heat_maps.items()):
            unit = widgets.create_label("Hz")
            unit.setFixedWidth(32)
            unit.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            name_label = widgets.create_label(name, theme.TEXT)
            caption = widgets.create_row(unit, name_label, widgets.STRETCH)
            if heat_map is self.adapted:
                caption.addWidget(self.shift_label)
            grid.addLayout(caption, 0, column)
            grid.addWidget(heat_map, 1, column)
            grid.setColumnStretch(column, 1)
        return grid

    def set_population(self, population: str) -> None:
        """Label the maps for `population`, and erase them."""
        self.population = population
        self.selector.set_items(((title, name) for name, title in TITLES.items()), population)
        min_rate, max_rate = COLOUR_RANGES[population]
        self._min_label.setText(f"  {min_rate}")
        self._max_label.setText(f"{max_rate} spikes/s")
        self.clear()

    def _select(self, population: str) -> None:
        self.set_population(population)
        apply_options(self, self.session, population=population)

    def clear(self) -> None:
        self.unadapted.clear()
        self.adapted.clear()
        self.shift_label.set_text("")

    def add_update(self, update: Update) -> None:
        if (maps := update.maps) and maps.population == self.population:
            min_rate, max_rate = COLOUR_RANGES[maps.population]
            for heat_map, rates in (
                (self.unadapted, maps.rates.unadapted),
                (self.adapted, maps.rates.adapted),
            ):
                heat_map.add_frames((rates - min_rate) / (max_rate - min_rate), update.end_s)
            self.shift_label.set_text(f"mean shift {maps.shift_db.mean():.0f} dB")

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        meter = self.session.monitor.meter  # its options lag the session's, as its channel does
        ear = format_ear(meter.channel) if meter.options.binaural else None
        self.title_label.setText(f"Nerve, {ear}" if ear else _TITLE)
        full_scale_db_spl = self.session.options.full_scale_db_spl
        self.calibration_label.set_text(
            f"uncalibrated ({DEFAULT_FULL_SCALE_DB_SPL:g} dB SPL)"
            if full_scale_db_spl is None
            else f"full scale {full_scale_db_spl:.0f} dB SPL"
        )
