"""The statistics of a live run."""

from contextlib import closing

import numpy as np

from ilstream.audio.sources.added_noise import NoiseAdder, NoisePlan
from ilstream.audio.sources.replay import Replay
from ilstream.live.history import History
from ilstream.live.monitor import Monitor, Update
from tests.support.live import create_options
from tests.support.recordings import create_readings


def test_after_a_reset_a_long_looped_replay_counts_each_instant_once(wav):
    with closing(Replay(wav(np.zeros(1600)))) as source:
        noise = NoiseAdder(source.sample_rate, NoisePlan())
        history = History(Monitor(source, create_options(), noise, lambda _: None))
    history.reset_statistics()
    for il in (0.25, 0.75):
        readings = create_readings([il] * 9000)
        history.add_update(Update(readings, np.zeros(0), 0.0, readings[-1].time_s))
        statistics = history.compute_statistics()
        assert (statistics.speech_s, statistics.score) == (900, il)
