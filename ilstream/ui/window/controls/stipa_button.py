"""The button that plays the STIPA test signal."""

from PyQt6.QtCore import QObject

from ilstream.acoustics.stipa.signal import generate_stipa
from ilstream.audio.devices.loop_player import LoopPlayer
from ilstream.text import stipa as stipa_text
from ilstream.ui.window import widgets

_MIN_OUTPUT_RATE_HZ = 44_100


class StipaButton(QObject):
    """Owns `button`, which is checked while the signal plays."""

    def __init__(self) -> None:
        super().__init__()
        self._player: LoopPlayer | None = None
        self.button = widgets.create_button(
            stipa_text.PLAY_LABEL, stipa_text.PLAY_TOOLTIP, "T", self._toggle, checkable=True
        )

    def _toggle(self) -> None:
        if self._player:
            self.stop()
            return
        self.button.setChecked(False)  # remains so if there is no output
        self._player = LoopPlayer(generate_stipa, _MIN_OUTPUT_RATE_HZ)
        self.button.setChecked(True)

    def stop(self) -> None:
        """Stop the signal, if it is playing."""
        if player := self._player:
            self._player = None
            player.close()
        self.button.setChecked(False)
        self.button.setText(stipa_text.PLAY_LABEL)

    def refresh(self, *, is_offered: bool) -> None:
        """Follow the player's state. Unless `is_offered`, show the button only while it plays."""
        if (player := self._player) and (player.error or not player.is_open):
            self.stop()
            if player.error:
                raise player.error
        if player := self._player:
            self.button.setText(stipa_text.STOP_LABEL if player.is_ready else stipa_text.WAIT_LABEL)
        self.button.setVisible(bool(self._player) or is_offered)
