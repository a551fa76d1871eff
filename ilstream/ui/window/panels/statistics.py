"""Running statistics of the speech since the last reset."""

from ilstream.results.diagnosis import Diagnosis
from ilstream.results.verdict import get_failure_reason
from ilstream.text import tooltips
from ilstream.text.formatting import format_timestamp
from ilstream.text.ratings import get_rating
from ilstream.ui.window import theme, widgets
from ilstream.ui.window.panels.base import Panel, PanelContext


class StatisticsPanel(Panel):
    """The mean, the spread, the share rated good, and the speech and masked durations."""

    key, title = "statistics", "Statistics"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.reset_button = widgets.create_button(
            "Reset", tooltips.RESET_STATISTICS, "R", self._reset_statistics, flat=True
        )
        title = widgets.create_title(self.title)
        self.column.setSpacing(2)
        self.verdict = widgets.ValueLabel("pass, mark 100%")
        widgets.set_tooltip(self.verdict, tooltips.VERDICT)
        heading = widgets.create_row(title, widgets.STRETCH, self.verdict, self.reset_button)
        self.column.addLayout(heading)
        self.mean = self._add_row("Mean", "0.00, masked ")
        self.spread = self._add_row("Middle 80%", "0.00 - 0.00 ")
        self.good_share = self._add_row("Good", "100%")
        self.speech_duration = self._add_row("Speech heard", "00:00:00")
        self.masked_duration = self._add_row("Masked, not scored", "00:00:00")

    def _add_row(self, name: str, widest_text: str) -> widgets.ValueLabel:
        value = widgets.ValueLabel(widest_text)
        row = widgets.create_row(widgets.create_label(name), widgets.STRETCH, value)
        self.column.addLayout(row)
        return value

    def _reset_statistics(self) -> None:
        self.session.history.reset_statistics()
        self.context.summary_invalidated.emit()

    def _show_verdict(self) -> None:
        statistics, mark = self.context.statistics, self.context.pass_mark
        if mark is None:
            self.verdict.set_text("")
        elif statistics.score is None and not statistics.masked_s:
            self.verdict.set_text(f"mark {mark:.0%}", theme.MUTED)
        elif get_failure_reason(vars(statistics), mark):
            self.verdict.set_text(f"fail, mark {mark:.0%}", theme.FAULT)
        else:
            self.verdict.set_text(f"pass, mark {mark:.0%}", theme.GOOD)

    def show_summary(self, diagnosis: Diagnosis | None) -> None:
        statistics = self.context.statistics
        self.speech_duration.set_text(format_timestamp(statistics.speech_s, 0))
        self.masked_duration.set_text(format_timestamp(statistics.masked_s, 0))
        self._show_verdict()
        if statistics.score is None:
            for label in (self.mean, self.spread, self.good_share):
                label.set_text(widgets.NO_VALUE)
            return
        low, high = statistics.percentiles[10], statistics.percentiles[90]
        rating = get_rating(statistics.score, statistics.masked_s, statistics.speech_s)
        self.mean.set_text(f"{statistics.score:.2f}, {rating}")
        self.spread.set_text(f"{low:.2f} \N{EN DASH} {high:.2f}")
        self.good_share.set_text(f"{statistics.share_good:.0%}")
