"""The auditory spectrogram and the cortical tensor of a whole recording."""

from typing import Any

import numpy as np

from ilstream.audio.files import open_audio
from ilstream.hearing.features import Features, FeatureStream
from ilstream.offline.analysis import read_selected_channel
from ilstream.pipeline.readings import BLOCK_S


def features(
    source: Any,
    sample_rate: float | None = None,
    *,
    channel: int | None = None,
    track: int | None = None,
) -> Features:
    """Compute the models' input: the auditory spectrogram and the cortical tensor.

    Args:
        source, sample_rate, channel, track: as in `analyze`.

    Returns:
        The features, on the same axes at any input rate.

    Example:
        >>> features = ilstream.features(np.zeros(44_100), 44_100)
        >>> features.spectrogram.shape, features.cortex.shape
        ((200, 128), (9, 6, 10, 128))
    """
    with open_audio(source, sample_rate, track=track, downmix=channel is None) as audio:
        stream, parts, sample_count = FeatureStream(audio.sample_rate), [], 0
        for samples, _ in read_selected_channel(audio, channel):
            parts.append(stream.process(samples))
            sample_count += len(samples)
    # The last frames complete no block. Padding flushes them, and cannot alter them.
    tail = stream.process(np.zeros(round(BLOCK_S * audio.sample_rate), np.float32))
    is_in_audio = tail.frame_time_s <= (sample_count + 1e-3) / audio.sample_rate
    parts.append(
        Features(
            tail.spectrogram[is_in_audio],
            tail.frame_time_s[is_in_audio],
            tail.cortex[:0],
            np.zeros(0),
        )
    )
    arrays = zip(*(vars(part).values() for part in parts), strict=True)
    return Features(*map(np.concatenate, arrays))
