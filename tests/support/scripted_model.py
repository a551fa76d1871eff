"""A model whose outputs are given by the test."""

import numpy as np

import ilstream
from ilstream.listeners.hearing_loss import TYPICAL_LEVEL_DB
from ilstream.models.interface import Model
from ilstream.models.outputs import create_outputs
from ilstream.pipeline.causes import CAUSES
from tests.support.recordings import SAMPLE_RATE

CLEAN = {
    "margin_db": 25.0,
    "talker": 1.0,
    "speaking": 1.0,
    **dict.fromkeys(("suppressed", "dropouts", "clipped", "narrow_band", "overlapping"), 0.0),
    "margin_without_db": [25.0] * 5,
    "sti": 0.95,
    "sti_error": 0.02,
    "log_rt60_s": np.log(0.1),
    "log_rt60_error": 0.1,
    "snr_db": 35.0,
    "band_snr_db": [35.0] * 7,
    "band_level_db": [-10, *TYPICAL_LEVEL_DB],
}


class ScriptedModel(Model):
    """Gives each scene's outputs for its number of seconds, whatever the input."""

    def __init__(self, *scenes):
        self.name = self.version = "scripted"
        self.outputs = tuple(CLEAN)
        self.threshold, self.slope_per_db = 0.97, 0.4
        self.rows = [scene for seconds, scene in scenes for _ in range(round(10 * seconds))]

    def start(self):
        rows = iter(self.rows)

        def score(blocks):
            scenes = [next(rows) for _ in blocks.spectrogram]
            return create_outputs(
                len(scenes), **{name: [row[name] for row in scenes] for name in CLEAN}
            )

        return score

    def create_audio(self, dbfs=-26):
        noise = np.random.default_rng(0).standard_normal(len(self.rows) * SAMPLE_RATE // 10)
        return (noise * 10 ** (dbfs / 20)).astype(np.float32)


def create_scene(margin_db, *, outputs=None, **without_db):
    without = [without_db.get(cause, margin_db) for cause in CAUSES]
    return CLEAN | {"margin_db": margin_db, "margin_without_db": without} | (outputs or {})


HALL = create_scene(0, noise=2.2, reverberation=8, outputs={"sti": 0.4, "log_rt60_s": np.log(2.4)})
NOISY = create_scene(2, noise=25, outputs={"sti": 0.45, "snr_db": -2, "band_snr_db": [-2] * 7})


def analyze_scenes(*scenes, dbfs=-26, **options):
    model = ScriptedModel(*scenes)
    return ilstream.analyze(model.create_audio(dbfs), SAMPLE_RATE, model=model, **options)


def process_scenes(*scenes, chunks=1, **options):
    model = ScriptedModel(*scenes)
    meter = ilstream.Meter(SAMPLE_RATE, model=model, **options)
    return [
        r for chunk in np.array_split(model.create_audio(), chunks) for r in meter.process(chunk)
    ]
