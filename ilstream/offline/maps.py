"""Rate maps of a whole recording: the nerve model, fed from a file or an array."""

from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from ilstream.audio.devices.calibration import DEFAULT_FULL_SCALE_DB_SPL
from ilstream.audio.files import open_audio
from ilstream.errors import InputError
from ilstream.hearing.nerve import CENTRES_HZ, FRAME_S, POPULATIONS, NerveStream, RatePair
from ilstream.hearing.nerve.maps import PLOT_COLUMN_COUNT, RateMaps
from ilstream.listeners import ListenerLike, get_listener
from ilstream.notebook import average_frame_groups
from ilstream.offline.analysis import read_selected_channel


class _FrameBuffer:
    """Collects frames, and averages adjacent ones whenever it holds twice `min_count`."""

    def __init__(self, min_count: float) -> None:
        self.group_size = 1  # input frames per stored frame
        self._min_count = min_count
        self._parts: list[np.ndarray] = []
        self._count = 0
        self._remainder = np.zeros((0, len(CENTRES_HZ)), np.float32)

    def add(self, frames: np.ndarray) -> None:
        means, self._remainder = average_frame_groups(
            np.concatenate([self._remainder, frames]), self.group_size
        )
        self._parts.append(means)
        self._count += len(means)
        while self._count >= 2 * self._min_count:
            means, odd = average_frame_groups(self.pop_frames(), 2)
            self._remainder = np.concatenate([odd.repeat(self.group_size, axis=0), self._remainder])
            self._parts, self._count, self.group_size = [means], len(means), 2 * self.group_size

    def pop_frames(self) -> np.ndarray:
        """Remove and return all stored frames."""
        parts, self._parts = self._parts, []
        return np.concatenate([self._remainder[:0], *parts])


def rate_maps(
    source: Any,
    sample_rate: float | None = None,
    *,
    full_scale_db_spl: float | None = None,
    populations: Iterable[str] = POPULATIONS,
    channel: int | None = None,
    track: int | None = None,
    listener: ListenerLike = "normal",
    seed: int = 0,
    for_picture: bool = False,
    progress: Callable[[float], object] | None = None,
) -> RateMaps:
    """Model how the auditory nerve fires to a recording, with and without adaptation to noise.

    Args:
        source, sample_rate, track: as in `analyze`.
        full_scale_db_spl: the level of a full-scale sine; by default 90 dB SPL is assumed.
        populations: any of "low", "high", "sustained" and "transient".
        channel: from 1; by default the one that `analyze` selects at each moment.
        listener: as in `analyze`. Their audiogram raises the ear's thresholds.
        seed: of the random spikes.
        for_picture: whether to average a long recording's frames, which bounds the memory.
        progress: called with the duration in seconds of each block that has been processed.

    Returns:
        The firing rates of each population, in 10 ms frames of 64 channels.

    Example:
        >>> maps = ilstream.rate_maps(speech[:16_000], 16_000, populations=["low"])
        >>> maps.low.adapted.shape
        (100, 64)
    """
    level_db = DEFAULT_FULL_SCALE_DB_SPL if full_scale_db_spl is None else full_scale_db_spl
    profile = get_listener(listener)
    with open_audio(source, sample_rate, track=track, downmix=channel is None) as audio:
        stream = NerveStream(
            audio.sample_rate,
            populations=populations,
            full_scale_db_spl=level_db,
            audiogram=profile.audiogram,
            seed=seed,
        )
        create_buffer = partial(_FrameBuffer, 4 * PLOT_COLUMN_COUNT if for_picture else inf)
        buffers = {name: (create_buffer(), create_buffer()) for name in stream.populations}
        shifts_db, last_channel = create_buffer(), 1
        for block, selected_channel in read_selected_channel(audio, channel):
            last_channel = selected_channel
            for name, pair in stream.process(block).items():
                for frames, rates in zip(buffers[name], pair, strict=True):
                    frames.add(rates)
            shifts_db.add(stream.frame_shifts_db)
            if progress:
                progress(len(block) / audio.sample_rate)
    if not len(shift_db := shifts_db.pop_frames()):
        raise InputError(f"{audio.name or 'the audio'} is shorter than one frame of {FRAME_S} s")
    return RateMaps(
        populations={
            name: RatePair(*map(_FrameBuffer.pop_frames, pair)) for name, pair in buffers.items()
        },
        shift_db=shift_db,
        full_scale_db_spl=level_db,
        calibrated=full_scale_db_spl is not None,
        channel=last_channel,
        seed=seed,
        listener=profile.name,
        frame_s=FRAME_S * shifts_db.group_size,
    )
