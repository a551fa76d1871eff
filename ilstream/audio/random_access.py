"""Reads any span of a recording, in any order."""

import numpy as np

from ilstream.audio.dsp.repair import copy_without_bad_samples
from ilstream.audio.files import open_audio
from ilstream.audio.reader import Audio


def make_seekable(audio: Audio) -> Audio:
    """Return `audio`, or for a pipe a copy in memory with the same name, notes and metadata."""
    if not audio.is_pipe:
        return audio
    blocks = [block.reshape(-1, audio.channels) for block in audio.iter_blocks()]
    samples = np.concatenate(blocks) if blocks else np.zeros(0, np.float32)
    copy = open_audio(samples, audio.sample_rate)
    copy.name, copy.track, copy.video = audio.name, audio.track, audio.video
    copy.missing_s, copy.total_s = audio.missing_s, audio.total_s
    copy.is_incomplete = audio.is_incomplete
    for note in audio.notes:
        if note not in copy.notes:  # the note on missing time is derived
            copy.add_note(note)
    return copy


def read_span(audio: Audio, start_frame: int, frame_count: int) -> np.ndarray:
    """Return [frame_count, channels] finite samples, with zeros outside the recording."""
    span = np.zeros((frame_count, audio.channels), np.float32)
    position = max(0, -start_frame)
    if position < frame_count and start_frame < (audio.frame_count or 0):
        audio.seek(start_frame + position)
        while position < frame_count and len(samples := audio.read(frame_count - position)):
            span[position : position + len(samples)] = samples.reshape(len(samples), -1)
            position += len(samples)
    return copy_without_bad_samples(span)
