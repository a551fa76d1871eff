"""The attributes of a `Result` that need a dialogue stem, or another pass over the audio."""

from dataclasses import dataclass
from typing import NamedTuple


class Excerpt(NamedTuple):
    """The audio of one of the worst stretches, as MP3."""

    stretch_start_s: float
    original: bytes
    remixed: bytes | None  # with the advised reduction; None without a stem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixAttributes:
    """Each is empty unless `analyze` was given `dialogue`, `loudness` or `excerpts`."""

    dialogue_offset_s: float | None = None
    """Where the dialogue stem starts in the mix."""
    programme_lufs: float | None = None
    """The integrated loudness of the whole recording."""
    dialogue_lufs: float | None = None
    """The loudness of the dialogue alone. Without a stem, it needs mostly clean dialogue."""
    background_lufs: float | None = None
    """The loudness of everything else while someone speaks. It needs a stem."""
    excerpts: tuple[Excerpt, ...] = ()
    """The audio that `write_report` embeds."""
