"""The bundled demo: clean speech, played twice, with noise, a room and dropouts added in turn."""

from pathlib import Path

import numpy as np
import soundfile

from ilstream.audio.arrays import ArrayAudio
from ilstream.audio.sources.added_noise import AddedImpairment, NoisePlan
from ilstream.audio.sources.replay import Replay
from ilstream.audio.sources.source import Source

DEMO_PATH = Path(__file__).parents[1] / "demo.flac"
DEMO_NOISE = NoisePlan("white", snr_db=-5.0, switches_s=(8.86, 21.0))
ROOM = AddedImpairment("room", 26.0, 40.0)
DROPOUTS = AddedImpairment("dropouts", 45.0, 53.0)

_RT60_S = 2.0
_DIRECT_TO_REVERBERANT_DB = -12.0
_PACKET_S, _LOST_SHARE = 0.08, 0.45
_FADE_S = 0.1


class Demo(Replay):
    """Its samples exclude the noise, which is a `NoisePlan` that the user may change."""

    additions = (ROOM, DROPOUTS)

    def __init__(self, *, loop: bool = False, muted: bool = False) -> None:
        speech, sample_rate = soundfile.read(DEMO_PATH, dtype="float32")
        audio = ArrayAudio(
            _add_impairments(np.tile(speech, 2), sample_rate), sample_rate, str(DEMO_PATH)
        )
        super().__init__(audio, name="Demo", loop=loop, muted=muted)

    def reopen(self) -> Demo:
        """Return the demo at its start."""
        return Demo(loop=self.loop, muted=self.muted)

    def is_continuation_of(self, earlier: Source) -> bool:
        """Return whether `earlier` was also the demo."""
        return isinstance(earlier, Demo)


def _add_impairments(speech: np.ndarray, sample_rate: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    for impairment, impair in ((ROOM, _add_reverberation), (DROPOUTS, _add_dropouts)):
        segment = speech[
            round(impairment.start_s * sample_rate) : round(impairment.end_s * sample_rate)
        ]
        ramp = np.arange(len(segment)) / (_FADE_S * sample_rate)
        segment += np.minimum(ramp, ramp[::-1]).clip(max=1) * (
            impair(segment, sample_rate, rng) - segment
        )
    return speech


def _add_reverberation(
    speech: np.ndarray, sample_rate: int, rng: np.random.Generator
) -> np.ndarray:
    decay = 10 ** (-3 * np.linspace(0, 1, round(_RT60_S * sample_rate)))
    response = rng.standard_normal(len(decay)) * decay
    response[0] = np.linalg.norm(response) * 10 ** (_DIRECT_TO_REVERBERANT_DB / 20)
    size = len(speech) + len(response)
    reverberant = np.fft.irfft(np.fft.rfft(speech, size) * np.fft.rfft(response, size))[
        : len(speech)
    ]
    return reverberant * speech.std() / reverberant.std()


def _add_dropouts(speech: np.ndarray, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    packet_length = round(_PACKET_S * sample_rate)
    is_received = rng.random(len(speech) // packet_length + 1) > _LOST_SHARE
    return speech * is_received.repeat(packet_length)[: len(speech)]
