"""Reads the octave levels of a recording of ambient noise."""

from typing import Any

import numpy as np

from ilstream.acoustics.levels import FLOOR_POWER, LevelMeter
from ilstream.audio.arrays import is_samples
from ilstream.audio.dsp.repair import copy_without_bad_samples
from ilstream.audio.files import open_audio_or_pair, prefix_errors
from ilstream.errors import InputError

_MIN_SAMPLE_RATE_HZ = 16_000
_MIN_DURATION_S = 1.0


def measure_ambient(
    source: Any, channel: int | None = None, sample_rate: float | None = None
) -> tuple[float, ...] | None:
    """Return the mean square in each octave of `source`, which is anything that `analyze` takes.

    It is that of `channel`, from 1, if the recording has it, and else of the loudest channel.
    `sample_rate` applies to bare samples only. A `source` of None gives None.
    """
    if source is None:
        return None
    sample_rate = sample_rate if is_samples(source) else None
    with open_audio_or_pair(source, sample_rate, downmix=False) as audio:
        meters = [LevelMeter(audio.sample_rate) for _ in range(audio.channels)]
        block_length, powers = audio.sample_rate // 10, []
        for samples in audio.iter_blocks(40 * block_length):
            frames = copy_without_bad_samples(samples).reshape(len(samples), -1)
            if ends := list(range(block_length, len(frames) + 1, block_length)):
                channels = zip(meters, frames[: ends[-1]].T, strict=True)
                powers.append([meter.process(each, ends) for meter, each in channels])
    with prefix_errors(audio.name or "ambient"):
        if audio.sample_rate < _MIN_SAMPLE_RATE_HZ:
            raise InputError(
                f"ambient noise needs a sample rate of {_MIN_SAMPLE_RATE_HZ} Hz or more, "
                f"not {audio.sample_rate} Hz"
            )
        if sum(len(block[0]) for block in powers) < 10 * _MIN_DURATION_S:
            raise InputError(f"ambient noise needs {_MIN_DURATION_S:g} s of sound or more")
        means = np.concatenate(powers, axis=1).mean(axis=1)
        index = channel - 1 if channel and channel <= len(means) else means[:, 0].argmax()
        if means[index, 0] < FLOOR_POWER:
            raise InputError("the ambient recording is digital silence")
    return tuple(means[index, 1:].tolist())
