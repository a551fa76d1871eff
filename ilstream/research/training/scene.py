"""A training scene: a mixture, and the separate parts from which the teacher labels it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ilstream.hearing.cochlea import FRAME_SAMPLES, SAMPLE_RATE_HZ
from ilstream.research.augmentation.devices import Interval
from ilstream.research.augmentation.talkers import SpeechTrack

SCENE_SAMPLES = 12 * SAMPLE_RATE_HZ
SCENE_FRAMES = SCENE_SAMPLES // FRAME_SAMPLES


class Fault(NamedTuple):
    """A fault that the teacher cannot derive from the speech and the noise."""

    snr_db: float  # of the matched noise that costs as many words
    is_dropout: bool = False  # otherwise its cause is distortion
    start: int = 0
    end: int = SCENE_SAMPLES


@dataclass
class Scene:
    """Every array has `SCENE_SAMPLES`. Stages replace arrays, and never write into them."""

    source: SpeechTrack  # as it left the mouth
    speech: np.ndarray  # this and `noise` are as they reach the meter, before any fault
    noise: np.ndarray
    room: np.ndarray | None = None
    dry_turn_start: int | None = None  # of a turn that is outside the room
    echo_snr_db: float | None = None  # the general label of the room's discrete echoes
    noise_changes: list[int] = field(default_factory=list)  # where a noise starts or stops
    has_babble: bool = False
    interferer: SpeechTrack | None = None  # competing speech, which is part of `noise`
    wideband: tuple[np.ndarray, np.ndarray] | None = None  # speech and noise before a band limit
    distortion: np.ndarray | float = 0.0  # of codecs and overload, as a share of the power
    fault: Fault | None = None
    gaps: list[Interval] = field(default_factory=list)
    is_suppressed: bool = False
    is_gated: bool = False
    is_clipped: np.ndarray | None = None  # for each sample
    mixture: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
