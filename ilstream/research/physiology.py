"""Physiological measurements of the nerve model's fibres and choppers."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, lfilter

from ilstream.audio.devices.calibration import DEFAULT_FULL_SCALE_DB_SPL
from ilstream.hearing.nerve.choppers import UNIT_COUNT, ChopperParameters, Choppers
from ilstream.hearing.nerve.fibres import BUNDLE_COUNT, REFRACTORY_STEPS, Fibres
from ilstream.hearing.nerve.gammatone import (
    CENTRES_HZ,
    CHANNEL_COUNT,
    FRAME_SAMPLES,
    SAMPLE_RATE_HZ,
)
from ilstream.hearing.nerve.hair_cells import (
    HIGH_THRESHOLD,
    LOW_THRESHOLD,
    STEP_S,
    STEP_SAMPLES,
    HairCellParameters,
    HairCells,
)
from ilstream.hearing.nerve.stream import NerveStream

LEVELS_DB = np.linspace(
    -30, 159, CHANNEL_COUNT
)  # above the threshold of hearing; one for each cell
_TONE_HZ = 2470.0  # too high for phase locking, and no simple fraction of the sample rate


class RateLevel(NamedTuple):
    """The four parameters of a rate-level function."""

    spontaneous_rate: float
    saturated_rate: float
    threshold_db: float  # where the rate has risen 10% of the way from spontaneous to saturated
    range_db: float  # from there to 90%

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.1f}" for name, value in self._asdict().items())


def summarize_rate_level(levels_db: np.ndarray, rates: np.ndarray) -> RateLevel:
    """Measure a rate-level function that runs from well below threshold into saturation."""
    sorted_rates = np.sort(rates)  # removes the non-monotonicity due to random firing
    threshold_db, top_db = np.interp(
        np.interp([0.1, 0.9], [0, 1], rates[[0, -1]]), sorted_rates, levels_db
    )
    return RateLevel(rates[0], rates[-1], threshold_db, top_db - threshold_db)


def find_channel(frequency_hz: float) -> int:
    """Return the index of the channel whose centre is nearest to `frequency_hz`."""
    return int(np.abs(CENTRES_HZ - frequency_hz).argmin())


def scale_to_db_spl(samples: np.ndarray, level_db_spl: float) -> np.ndarray:
    """Return `samples` at `level_db_spl`, given the default full-scale level."""
    return (
        samples
        * 10 ** ((level_db_spl - DEFAULT_FULL_SCALE_DB_SPL) / 20)
        / np.sqrt(2)
        / samples.std()
    )


def generate_tone(frequency_hz: float, level_db_spl: float, duration_s: float) -> np.ndarray:
    """Return a sine wave sampled at 16 kHz."""
    time_s = np.arange(round(duration_s * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
    return scale_to_db_spl(np.sin(2 * np.pi * frequency_hz * time_s), level_db_spl)


def generate_paper_noise(sample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return white noise through a first-order 500 Hz Butterworth low-pass, with an RMS of 1."""
    noise = lfilter(*butter(1, 500, fs=SAMPLE_RATE_HZ), rng.standard_normal(sample_count))
    return noise / noise.std()


def measure_rate_level_function(
    population: str, channel: int, levels_db_spl: np.ndarray, background: np.ndarray | None = None
) -> np.ndarray:
    """Return the sustained spike rate for a tone at the channel's centre, at each level.

    The model first adapts to `background`, and then holds that shift.
    """
    stream = NerveStream(SAMPLE_RATE_HZ, populations=[population])
    if background is not None:
        stream.process(background)
    stream.tracking = False
    stream.process(np.zeros(SAMPLE_RATE_HZ))
    steps = (
        stream.process(generate_tone(CENTRES_HZ[channel], level, 3)) for level in levels_db_spl
    )
    return np.array([maps[population].adapted[30:, channel].mean() for maps in steps])


def measure_rate_change(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the change in low-threshold rates when speech at 65 dB SPL is added to noise.

    Rows are adapted and unadapted. Columns, in spikes/s, are the mean change, and the mean size of
    the change in 50 ms averages and in single frames. The noise is the paper's at 6 dB SNR, and
    starts 4 s before the speech.
    """
    speech = np.pad(scale_to_db_spl(speech, 65), (4 * SAMPLE_RATE_HZ, 0))
    noise = scale_to_db_spl(generate_paper_noise(len(speech), rng), 59)
    mixed, noise_only = (
        NerveStream(SAMPLE_RATE_HZ).process(x)["low"] for x in (noise + speech, noise)
    )
    change = np.subtract(mixed, noise_only)[:, 400:]
    smoothed = uniform_filter1d(change, 5, axis=1)
    return np.mean([change, np.abs(smoothed), np.abs(change)], axis=(2, 3)).T


def compute_spike_probability(
    cell: HairCellParameters, levels_db: np.ndarray, duration_s: float
) -> np.ndarray:
    """Return [steps, channels] for a tone burst, with each cell at its own level."""
    time_s = np.arange(round(duration_s * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
    burst = np.sqrt(2) * np.sin(2 * np.pi * _TONE_HZ * time_s) * np.minimum(time_s / 0.0016, 1)
    motion = np.outer(burst, 10 ** (levels_db / 20)).astype(np.float32)
    probability = np.empty((len(burst) // STEP_SAMPLES, CHANNEL_COUNT), np.float32)
    gain = np.ones((len(burst) // FRAME_SAMPLES, CHANNEL_COUNT), np.float32)
    HairCells(cell).process(motion, gain, probability)
    return probability


def compute_sustained_rates(cell: HairCellParameters) -> np.ndarray:
    """Return the expected rate at each of `LEVELS_DB`, after the onset response."""
    probability = compute_spike_probability(cell, LEVELS_DB, 1.0)[round(0.5 / STEP_S) :].mean(
        axis=0, dtype=float
    )
    return probability / (1 + (REFRACTORY_STEPS - 1) * probability) / STEP_S


def simulate_chopper_trials(
    unit: ChopperParameters, level_db: float, duration_s: float
) -> np.ndarray:
    """Return spikes, [trials, steps], for a tone burst. Each unit of each channel is a trial."""
    inputs = []
    for seed, cell in enumerate((LOW_THRESHOLD, HIGH_THRESHOLD)):
        probability = compute_spike_probability(cell, np.full(CHANNEL_COUNT, level_db), duration_s)
        inputs.append(np.empty((len(probability), BUNDLE_COUNT, CHANNEL_COUNT), np.float32))
        Fibres((seed,)).process(probability, inputs[-1])
    spikes = np.empty((len(probability), UNIT_COUNT, CHANNEL_COUNT), np.float32)
    Choppers(unit).process(inputs[0], inputs[1], spikes)
    return spikes.reshape(len(spikes), -1).T


def measure_regularity(trials: np.ndarray, start_s: float, stop_s: float) -> tuple[float, float]:
    """Return the mean (s) and coefficient of variation of intervals that start in a window."""
    trial, step = np.nonzero(trials)
    starts_s, intervals_s = step[:-1] * STEP_S, np.diff(step) * STEP_S
    selected_s = intervals_s[(np.diff(trial) == 0) & (starts_s >= start_s) & (starts_s < stop_s)]
    return float(selected_s.mean()), float(selected_s.std() / selected_s.mean())
