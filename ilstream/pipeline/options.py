"""How audio is to be metered."""

import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from ilstream.audio.devices.calibration import validate_full_scale
from ilstream.errors import InputError
from ilstream.listeners import NORMAL, Listener
from ilstream.models.interface import Model

ModelChoice = str | os.PathLike[str] | Model


@dataclass(frozen=True, kw_only=True)
class Options:
    """The user's choices, validated once and then passed on as one object."""

    model: ModelChoice = "default"  # or "paper", or the path of a model file
    threshold: float | None = None  # the `il` under which noise is flagged; None: the model's own
    channel: int | None = None  # from 1; None follows the talker
    track: int | None = None  # of a file with several, from 1; None: the one that a player takes
    listener: Listener = NORMAL  # from `get_listener`
    full_scale_db_spl: float | None = None  # the level of a full-scale sine; None: uncalibrated
    binaural: bool = False  # the two channels are the left and the right ear
    stipa: bool = False  # take all input for the STIPA signal, instead of recognising it
    ambient_power: tuple[float, ...] | None = None  # by octave: noise to include in the STI
    keep_spectrogram: bool = False  # in each reading

    def __post_init__(self) -> None:
        threshold, channel = self.threshold, self.channel
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(f"threshold must be a number from 0 to 1, not {threshold!r}")
        if channel is not None and not (isinstance(channel, Integral) and channel >= 1):
            raise InputError(f"channels are numbered from 1, got channel={channel!r}")
        if self.binaural and channel is not None:
            raise InputError(
                f"binaural scoring uses both channels, so it excludes channel={channel}"
            )
        if self.full_scale_db_spl is not None:
            validate_full_scale(self.full_scale_db_spl)

    @property
    def decoding(self) -> dict[str, Any]:
        """The keywords of `open_audio`. A requested channel of a surround mix is not downmixed."""
        return {"track": self.track, "downmix": self.channel is None and not self.binaural}

    def check_channel(self, channel_count: int, source: str = "") -> None:
        """Raise InputError if `channel_count` does not suit `channel` or `binaural`."""
        name = source or "the audio"
        if self.binaural and channel_count != 2:
            raise InputError(
                f"binaural scoring needs 2 channels, left ear and right: {name} has {channel_count}"
            )
        if self.channel and self.channel > channel_count:
            raise InputError(f"{name} has no channel {self.channel}: it has {channel_count}")
