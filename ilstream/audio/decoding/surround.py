"""The stereo downmix of ITU-R BS.775."""

from functools import lru_cache

import numpy as np

_MINUS_3_DB = 0.5**0.5
_SURROUND_CODECS = {"ac3", "eac3", "dts", "truehd"}
_COUNT_LABELLED_CODECS = {"flac", "vorbis", "opus"}  # label any three channels as L, R and C


@lru_cache(maxsize=8)
def get_downmix_gains(speakers: tuple[str, ...], codec: str) -> np.ndarray | None:
    """Return gains [channels, 2], or None if `speakers` is not a surround mix.

    Converters label any three or four microphones as "2.1" or "quad", which have no centre.
    """
    has_centre = "FC" in speakers and (len(speakers) > 3 or codec not in _COUNT_LABELLED_CODECS)
    is_mix = len(speakers) > 4 or has_centre or (len(speakers) > 2 and codec in _SURROUND_CODECS)
    if not (is_mix and {"FL", "FR"} <= set(speakers)):
        return None
    return np.array([_get_speaker_gains(speaker) for speaker in speakers], np.float32)


def _get_speaker_gains(speaker: str) -> tuple[float, float]:
    if speaker.startswith("LFE"):
        return 0.0, 0.0
    if speaker in ("FL", "FLC", "FR", "FRC"):
        return (1.0, 0.0) if "L" in speaker else (0.0, 1.0)
    if speaker.endswith(("L", "R")):
        return (_MINUS_3_DB, 0.0) if speaker.endswith("L") else (0.0, _MINUS_3_DB)
    return (_MINUS_3_DB, _MINUS_3_DB) if speaker == "FC" else (0.5, 0.5)
