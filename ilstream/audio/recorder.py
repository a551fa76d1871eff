"""A WAV writer whose file is valid after every write, even if the process is killed.

libsndfile updates the header only on closing, so this module writes the header itself.
"""

import struct
from typing import BinaryIO

import numpy as np

_SAMPLE_BYTES = 4
_FLOAT_FORMAT = 3
_RF64_SIZE_MARKER = 0xFFFF_FFFF
_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHHH 4sII 4sI")


class Recorder:
    """Writes the meter's input as mono 32-bit floats. A file larger than 4 GiB becomes RF64."""

    def __init__(self, file: BinaryIO, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.frames = 0
        self._file = file
        self._write_header()

    def write(self, samples: np.ndarray, *, after_silent_frames: int = 0) -> None:
        """Append `samples`. `after_silent_frames` is skipped with a seek, so it is not written."""
        if len(samples):
            start = self.frames + after_silent_frames
            self._file.seek(_HEADER.size + start * _SAMPLE_BYTES)
            self._file.write(samples.astype("<f4").tobytes())
            self.frames = start + len(samples)
            self._write_header()

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def _write_header(self) -> None:
        data_bytes = self.frames * _SAMPLE_BYTES
        riff_bytes = _HEADER.size - 8 + data_bytes
        is_large = riff_bytes >= _RF64_SIZE_MARKER
        rate = self.sample_rate
        header = _HEADER.pack(
            *(
                (b"RF64", _RF64_SIZE_MARKER, b"WAVE")
                if is_large
                else (b"RIFF", riff_bytes, b"WAVE")
            ),
            *(b"ds64" if is_large else b"JUNK", 28, riff_bytes, data_bytes, self.frames, 0),
            *(b"fmt ", 18, _FLOAT_FORMAT, 1, rate, rate * _SAMPLE_BYTES, _SAMPLE_BYTES, 32, 0),
            *(b"fact", 4, min(self.frames, _RF64_SIZE_MARKER)),
            *(b"data", _RF64_SIZE_MARKER if is_large else data_bytes),
        )
        self._file.seek(0)
        self._file.write(header)
        self._file.flush()
