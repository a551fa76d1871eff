"""A corpus of the demo's speech, white noise and one room, as directories of audio."""

import numpy as np
import soundfile

from ilstream.research.augmentation.rooms import generate_diffuse_room
from ilstream.research.data.corpus import Corpus
from ilstream.research.data.directories import load_directories

LISTENERS_TABLE = """study,masker,snr_db,score,ceiling
a,none,,0.8,0.8
a,speech_shaped_noise,-9,0.04,0.8
a,speech_shaped_noise,-3,0.4,0.8
a,speech_shaped_noise,3,0.9,
a,speech_modulated_noise,-3,0.65,
a,babble_8_talkers,0,0.5,
"""


def write_toy_corpus(directory, speech):
    rng = np.random.default_rng(0)
    recordings = {
        "speech": np.array_split(speech, 4),
        "noise": [rng.normal(0, 0.1, 32_000)],
        "room": [0.3 * generate_diffuse_room(rng, 0.5, 0)],
    }
    clips = []
    for kind, arrays in recordings.items():
        (directory / kind).mkdir()
        for index, samples in enumerate(arrays):
            soundfile.write(directory / kind / f"{index}.flac", samples, 16_000)
        clips += load_directories([directory / kind], kind)
    (directory / "listeners.csv").write_text(LISTENERS_TABLE)
    return Corpus(directory, "train", "toy", clips)
