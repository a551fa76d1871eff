"""Cochlea and cortex together: 16 kHz samples in, a 125 ms block out every 100 ms."""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import kernel
from ilstream.hearing.bass import compute_bass_levels
from ilstream.hearing.cochlea import CHANNEL_COUNT, FRAME_SAMPLES, Cochlea
from ilstream.hearing.cortex import BLOCK_FRAMES, HOP_FRAMES, Cortex, expand_columns

# Stored in model files. Change it whenever the content of `Blocks` changes.
FRONT_END = "cochlea128-cortex6x10-1"

HOP_SAMPLES = HOP_FRAMES * FRAME_SAMPLES
BLOCK_SAMPLES = BLOCK_FRAMES * FRAME_SAMPLES
REFERENCE_BLOCK_COUNT = 40


class Blocks(NamedTuple):
    """Consecutive blocks. The first axis of every array is the block."""

    columns: np.ndarray  # [rates, columns]: cortical output, which grows as the root of the gain
    spectrogram: np.ndarray  # [HOP_FRAMES, channels]: the block's last 100 ms
    amplitude: np.ndarray  # the RMS of `spectrogram`
    reference: np.ndarray  # the same over the last 4 s; models divide by it to ignore input gain
    bass: np.ndarray  # [bands]: amplitudes under 195 Hz in the last 100 ms

    @property
    def tensor(self) -> np.ndarray:
        """The full cortical output: [blocks, 6 scales, 10 rates, 128 channels]."""
        return expand_columns(self.columns)


@kernel
def _track_amplitude(spectrogram: np.ndarray, powers: np.ndarray, hop_count: int) -> np.ndarray:
    """Return [2, hops]: each hop's RMS, and the RMS over the last `REFERENCE_BLOCK_COUNT` hops."""
    out = np.empty((2, len(spectrogram)), np.float32)
    for hop in range(len(spectrogram)):
        total = np.float32(0)
        for frame in range(HOP_FRAMES):
            for channel in range(CHANNEL_COUNT):
                total += spectrogram[hop, frame, channel] ** 2
        power = total / (HOP_FRAMES * CHANNEL_COUNT) + 1e-24
        powers[(hop_count + hop) % REFERENCE_BLOCK_COUNT] = power
        recent_total = 0.0
        for n in range(REFERENCE_BLOCK_COUNT):
            recent_total += powers[n]
        out[0, hop] = np.sqrt(power)
        out[1, hop] = np.sqrt(recent_total / min(hop_count + hop + 1, REFERENCE_BLOCK_COUNT))
    return out


class FrontEnd:
    """The signal path shared by files, live inputs and training."""

    def __init__(self) -> None:
        self._cochlea = Cochlea()
        self._cortex = Cortex()
        self._powers = np.zeros(REFERENCE_BLOCK_COUNT)
        self._hop_count = 0
        # Leading silence aligns hops with the ends of blocks. The first hop completes no block.
        self._pending_samples = np.zeros(2 * HOP_SAMPLES - BLOCK_SAMPLES, np.float32)
        self.initial_frames = np.zeros(
            (0, CHANNEL_COUNT), np.float32
        )  # before the first block's hop

    def process(self, samples: np.ndarray) -> Blocks:
        """Return the blocks, possibly none, that finite mono float32 `samples` complete."""
        if len(self._pending_samples):
            samples = np.concatenate((self._pending_samples, samples))
        hop_count = len(samples) // HOP_SAMPLES
        self._pending_samples = samples[hop_count * HOP_SAMPLES :].copy()
        frames = self._cochlea.process(samples[: hop_count * HOP_SAMPLES])
        columns = self._cortex.process(frames)
        spectrogram = frames.reshape(hop_count, HOP_FRAMES, CHANNEL_COUNT)
        levels = _track_amplitude(spectrogram, self._powers, self._hop_count)
        bass = compute_bass_levels(self._cochlea.decimated)
        if is_first_hop := not self._hop_count:
            self.initial_frames = frames[2 * HOP_FRAMES - BLOCK_FRAMES : HOP_FRAMES].copy()
        self._hop_count += hop_count
        blocks = Blocks(columns, spectrogram, levels[0], levels[1], bass)
        return Blocks(*(values[1:] for values in blocks)) if is_first_hop else blocks
