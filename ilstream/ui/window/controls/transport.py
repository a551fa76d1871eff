"""The pause, seek, loop and mute controls of a replay."""

from PyQt6.QtWidgets import QWidget

from ilstream.audio.sources.replay import Replay
from ilstream.live.session import Session
from ilstream.text import tooltips
from ilstream.text.formatting import format_timestamp
from ilstream.ui.window import theme, widgets

SEEK_STEP_S = 5
_SLIDER_STEPS_PER_S = 10


class Transport(QWidget):
    """Hidden unless the source is a replay."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.play_button = widgets.create_button("Pause", tooltips.PLAY, "Space", self._toggle_play)
        self.play_button.setFixedWidth(70)
        self.slider = widgets.Slider(tooltips.SEEK)
        self.slider.setSingleStep(SEEK_STEP_S * _SLIDER_STEPS_PER_S)
        self.slider.sliderReleased.connect(self._seek_to_slider)
        self.slider.actionTriggered.connect(self._seek_to_slider)
        self.time_label = widgets.ValueLabel(
            "00:00 / 00:00", theme.MUTED, background=theme.BACKGROUND
        )
        self.loop_button = widgets.create_button(
            "Loop", tooltips.LOOP, "L", self._apply_switches, checkable=True
        )
        self.mute_button = widgets.create_button(
            "Mute", tooltips.MUTE, "S", self._apply_switches, checkable=True
        )
        buttons = self.play_button, self.loop_button, self.mute_button
        layout = widgets.create_row(*buttons, self.slider, self.time_label, parent=self)
        layout.setStretchFactor(self.slider, 1)

    def refresh(self) -> None:
        """Update the controls from the session."""
        replay = self._session.replay
        self.setVisible(replay is not None)
        if replay is None:
            return
        self.play_button.setText("Play" if replay.paused or replay.has_ended else "Pause")
        self.loop_button.setChecked(replay.loop)
        has_speaker = replay.playback_error is None
        self.mute_button.setChecked(replay.muted or not has_speaker)
        if self.mute_button.isEnabled() != has_speaker:
            self.mute_button.setEnabled(has_speaker)
            widgets.set_tooltip(self.mute_button, replay.playback_error or tooltips.MUTE, "S")
        for control in (self.slider, self.loop_button):
            control.setEnabled(replay.duration_s is not None)
        self._show_position(replay)

    def _show_position(self, replay: Replay) -> None:
        if not self.slider.isSliderDown():
            self.slider.setMaximum(round((replay.duration_s or 0) * _SLIDER_STEPS_PER_S))
            self.slider.setValue(round(replay.position_s * _SLIDER_STEPS_PER_S))
        times_s = [replay.position_s]
        if replay.duration_s is not None:
            times_s = [self.slider.sliderPosition() / _SLIDER_STEPS_PER_S, replay.duration_s]
        self.time_label.set_text(" / ".join(format_timestamp(time_s, 0) for time_s in times_s))

    def seek_to(self, time_s: float) -> None:
        """Seek to `time_s`, if the source is a replay."""
        if replay := self._session.replay:
            replay.seek(time_s)

    def seek_by(self, offset_s: float) -> None:
        """Seek by `offset_s` from the current position, if the source is a replay."""
        if replay := self._session.replay:
            replay.seek(replay.position_s + offset_s)

    def _seek_to_slider(self, _action: int = 0) -> None:
        if not self.slider.isSliderDown():
            self.seek_to(self.slider.sliderPosition() / _SLIDER_STEPS_PER_S)

    def _toggle_play(self) -> None:
        if replay := self._session.replay:
            replay.paused = not (replay.paused or replay.has_ended)
            if replay.has_ended:
                replay.seek(0)

    def _apply_switches(self) -> None:
        if replay := self._session.replay:
            replay.loop = self.loop_button.isChecked()
            if self.mute_button.isEnabled():
                replay.muted = self.mute_button.isChecked()
