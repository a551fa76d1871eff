"""The monitor, on a scripted source without pacing."""

from dataclasses import replace

import numpy as np
import pytest

import ilstream
from ilstream.audio.sources.added_noise import NoiseAdder, NoisePlan
from ilstream.audio.sources.demo import DEMO_NOISE
from ilstream.audio.sources.microphone import Microphone
from ilstream.audio.sources.source import Chunk, Source
from ilstream.errors import DeviceError
from ilstream.live.monitor import Monitor
from ilstream.models.catalogue import load_model
from ilstream.pipeline.readings import Flag
from ilstream.ui.status import get_status
from tests.support.live import create_options, wait_until
from tests.support.recordings import create_stereo_call


class ScriptedSource(Source):
    """Delivers `steps`: chunks, and dicts of option changes. Then it raises DeviceError."""

    name, sample_rate, channels = "script", 16_000, 1

    def __init__(self, steps):
        self.steps, self.is_closed = iter(steps), False

    def read(self, requested_frame_count):
        step = next(self.steps, None)
        if step is None:
            raise DeviceError("the end")
        if isinstance(step, dict):
            self.monitor.options = replace(self.monitor.options, **step)
            return self.read(requested_frame_count)
        return step

    def open(self):
        pass

    def reopen(self):
        return self

    def close(self):
        self.is_closed = True


def split_into_chunks(samples, size=700):
    return [Chunk(samples[n : n + size]) for n in range(0, len(samples), size)]


def run_monitor(steps, plan=None, options=None, **limits):
    source, updates = ScriptedSource(steps), []
    noise = NoiseAdder(16_000, plan or NoisePlan())
    source.monitor = Monitor(source, options or create_options(), noise, updates.append, **limits)
    source.monitor.start()
    wait_until(lambda: source.monitor.is_done)
    assert source.is_closed
    assert isinstance(source.monitor.fault, DeviceError | None)
    return updates, [reading for update in updates for reading in update.readings]


def get_values(readings, name="il"):
    return np.array([getattr(reading, name) for reading in readings])


def test_the_readings_equal_those_of_analyze_and_no_extra_output_is_computed(speech):
    updates, readings = run_monitor(split_into_chunks(speech))
    np.testing.assert_allclose(get_values(readings), ilstream.analyze(speech, 16_000).il, atol=1e-4)
    np.testing.assert_array_equal(np.concatenate([update.samples for update in updates]), speech)
    assert all(update.maps is None for update in updates)
    assert all(reading.spectrogram is None for reading in readings)


def test_the_duration_limit_is_sample_accurate(speech):
    updates, _ = run_monitor(split_into_chunks(speech), limit_s=1.5)
    assert sum(len(update.samples) for update in updates) == 24_000


def test_a_loss_keeps_the_clock_and_marks_the_readings_it_touches(speech):
    steps = [*split_into_chunks(speech[:32_000]), Chunk(speech[40_000:41_000], lost_frames=8000)]
    _, readings = run_monitor(steps + split_into_chunks(speech[41_000:64_000]))
    np.testing.assert_allclose(np.diff(get_values(readings, "time_s")), 0.1)
    marked_s = [reading.time_s for reading in readings if reading.flags & Flag.LOST_SAMPLES]
    assert marked_s == pytest.approx([2.025, 2.125, 2.225, 2.325, 2.425, 2.525])


def test_the_curve_is_continuous_when_the_model_changes(speech):
    change = {"model": load_model("paper")}
    _, readings = run_monitor(
        [*split_into_chunks(speech[:160_123]), change, *split_into_chunks(speech[160_123:240_000])]
    )
    paper = ilstream.analyze(speech[:240_000], 16_000, model="paper")
    np.testing.assert_allclose(get_values(readings, "time_s"), paper.time_s)
    np.testing.assert_allclose(get_values(readings)[100:], paper.il[100:], atol=0.02)


def test_a_call_reads_as_in_analyze_and_both_parties_are_in_the_samples(speech):
    stereo = create_stereo_call(speech)
    updates, readings = run_monitor(split_into_chunks(stereo))
    np.testing.assert_allclose(get_values(readings), ilstream.analyze(stereo, 16_000).il, atol=1e-4)
    mono = np.concatenate([update.samples for update in updates])
    np.testing.assert_array_equal(mono[:64_000], stereo[:64_000, 0])
    np.testing.assert_array_equal(mono[96_000:], stereo[96_000:, 1])


def test_noise_is_added_to_every_channel(speech):
    stereo = np.stack([speech, np.roll(speech, 9) / 10], axis=1)[:128_000]
    _, readings = run_monitor(split_into_chunks(stereo), NoisePlan(switches_s=(4.0,)))
    assert get_values(readings)[50:].mean() < 0.7


def test_only_the_selected_population_is_computed(speech):
    second = split_into_chunks(speech[:16_000])
    steps = [*second, {"population": "high"}, *second, {"population": None}, *second]
    updates, _ = run_monitor(steps, options=create_options(population="low"))
    shown = [update.maps and update.maps.population for update in updates]
    assert list(dict.fromkeys(shown)) == ["low", "high", None]


@pytest.mark.parametrize(("hiss", "state"), [(0, "no signal"), (1e-4, "no speech")])
def test_a_silent_channel_status_names_the_active_channel(speech, hiss, state):
    idle = np.random.default_rng(0).normal(0, hiss, len(speech)).astype(np.float32)
    stereo = np.stack((idle, speech), axis=1)[:16_000]
    updates, _ = run_monitor(split_into_chunks(stereo), options=create_options(channel=1))
    status = get_status(updates[5], Microphone)
    assert (status.state, status.has_value) == (state, False)
    assert "channel 2" in status.detail


def test_exact_zeros_suggest_the_mute_switch_and_the_permission():
    updates, _ = run_monitor(split_into_chunks(np.zeros((16_000, 2), np.float32)))
    detail = get_status(updates[5], Microphone).detail
    assert "mute" in detail
    assert "permission" in detail


@pytest.mark.slow
def test_the_demo_shows_an_onset_adaptation_and_recovery(speech):
    updates, readings = run_monitor(
        split_into_chunks(speech), DEMO_NOISE, create_options(population="low")
    )
    start_s, end_s = DEMO_NOISE.switches_s
    assert [r.onset_s for r in readings if r.onset] == pytest.approx([start_s], abs=0.3)
    assert [r.recovery_s for r in readings if r.recovery_s] == pytest.approx([end_s], abs=0.7)

    def compute_variation(name):
        """Return the deviation of the rates between updates, after adaptation."""
        settled = [update.maps.rates for update in updates if start_s + 4 < update.end_s < end_s]
        return np.var([getattr(pair, name).mean(axis=0) for pair in settled], axis=0).mean() ** 0.5

    assert compute_variation("adapted") > 1.5 * compute_variation("unadapted")
