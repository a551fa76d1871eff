"""The complete nerve model: audio in, adapted and unadapted rate maps out."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ilstream.audio.devices.calibration import DEFAULT_FULL_SCALE_DB_SPL, validate_full_scale
from ilstream.audio.dsp.repair import copy_without_bad_samples
from ilstream.audio.dsp.resample import Resampler
from ilstream.compiled import create_aligned_zeros
from ilstream.errors import InputError
from ilstream.hearing.audiogram import Audiogram, validate_audiogram
from ilstream.hearing.nerve import background
from ilstream.hearing.nerve.background import CHOPPER_INPUT_THETA_DB, THETA_DB
from ilstream.hearing.nerve.choppers import SUSTAINED, TRANSIENT, Choppers
from ilstream.hearing.nerve.fibres import (
    BUNDLE_COUNT,
    FIBRES_PER_BUNDLE,
    Fibres,
    compute_mean_rates,
)
from ilstream.hearing.nerve.gammatone import (
    CHANNEL_COUNT,
    FRAME_SAMPLES,
    SAMPLE_RATE_HZ,
    GammatoneBank,
)
from ilstream.hearing.nerve.hair_cells import (
    FRAME_STEPS,
    HIGH_THRESHOLD,
    LOW_THRESHOLD,
    HairCells,
)

TITLES = {
    "low": "Low-threshold fibres",
    "high": "High-threshold fibres",
    "sustained": "Sustained choppers",
    "transient": "Transient choppers",
}
POPULATIONS = tuple(TITLES)
# The limits of each population's colour scale, in spikes/s. Only onsets exceed them.
COLOUR_RANGES = {
    "low": (120, 300),
    "high": (0, 220),
    "sustained": (60, 330),
    "transient": (40, 280),
}

_HAIR_CELLS = {"low": LOW_THRESHOLD, "high": HIGH_THRESHOLD}
_CHOPPERS = {"sustained": SUSTAINED, "transient": TRANSIENT}
_UNADAPTED_THETA_DB = np.inf  # a theta that no background reaches
_BATCH_FRAMES = 8  # small enough for the intermediate arrays to fit in the CPU cache
_MAX_SAMPLE = 1e5  # 100 dB over full scale; a louder sample would ring for too long in the filters


class RatePair(NamedTuple):
    """One population's firing rates in spikes/s, each [frames, channels]."""

    adapted: np.ndarray
    unadapted: np.ndarray


class _FibrePopulation:
    """Hair cells of one kind with their fibres, adapting to backgrounds above `theta_db`."""

    def __init__(self, kind: str, theta_db: float, seed: int) -> None:
        self._theta_db = theta_db
        self._hair_cells = HairCells(_HAIR_CELLS[kind])
        # Adapted and unadapted fibres use the same random numbers, so only the shift differs.
        self._fibres = Fibres((seed, POPULATIONS.index(kind)))
        self._probability = create_aligned_zeros(_BATCH_FRAMES * FRAME_STEPS, CHANNEL_COUNT)
        self._spikes = create_aligned_zeros(
            _BATCH_FRAMES * FRAME_STEPS, BUNDLE_COUNT, CHANNEL_COUNT
        )

    def process(self, displacement: np.ndarray, background_db: np.ndarray) -> np.ndarray:
        step_count = len(background_db) * FRAME_STEPS
        probability, spikes = self._probability[:step_count], self._spikes[:step_count]
        gain = 10 ** (background.compute_shift_db(background_db, self._theta_db) / -20)
        self._hair_cells.process(displacement, gain, probability)
        self._fibres.process(probability, spikes)
        return spikes


def _list_fibre_inputs(population: str, adapted: bool) -> list[tuple[str, float]]:
    """Return the (kind, theta_db) of each fibre population that one map needs."""
    if population in _CHOPPERS:
        fibre_inputs = [("low", THETA_DB), ("high", CHOPPER_INPUT_THETA_DB)]
    else:
        fibre_inputs = [(population, THETA_DB)]
    return [(kind, theta_db if adapted else _UNADAPTED_THETA_DB) for kind, theta_db in fibre_inputs]


class NerveStream:
    """Converts mono audio, in chunks of any size, to 10 ms frames of 64 firing rates.

    Args:
        sample_rate: of the input, in Hz.
        populations: the names to compute: "low", "high", "sustained" or "transient".
        full_scale_db_spl: the level of a full-scale sine.
        audiogram: a mapping from Hz to dB HL, which raises the ear's thresholds.
        seed: of the random spikes.

    Attributes:
        tracking: set it to False to freeze the current shift.
        frame_shifts_db: the shift in each frame of the last chunk, [frames, 64].

    Example:
        >>> from ilstream.hearing.nerve import NerveStream
        >>> NerveStream(48_000, populations=["low", "high"]).populations
        ('low', 'high')
    """

    def __init__(
        self,
        sample_rate: int,
        *,
        populations: Iterable[str] = ("low",),
        full_scale_db_spl: float = DEFAULT_FULL_SCALE_DB_SPL,
        audiogram: Audiogram | None = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}")
        self.tracking = True
        self.frame_shifts_db = np.zeros((0, CHANNEL_COUNT), np.float32)
        self._seed = seed
        self._resampler = Resampler(sample_rate, SAMPLE_RATE_HZ)
        self._filters = GammatoneBank(
            validate_full_scale(full_scale_db_spl), validate_audiogram(audiogram or {})
        )
        self._background = background.BackgroundTracker()
        self._pending_samples = np.zeros(0, np.float32)
        self._displacement = create_aligned_zeros(_BATCH_FRAMES * FRAME_SAMPLES, CHANNEL_COUNT)
        self._chopper_spikes = create_aligned_zeros(
            _BATCH_FRAMES * FRAME_STEPS, BUNDLE_COUNT, CHANNEL_COUNT
        )
        self._fibre_populations: dict[tuple[str, float], _FibrePopulation] = {}
        self._choppers: dict[tuple[str, bool], Choppers] = {}
        self.populations = populations

    @property
    def populations(self) -> tuple[str, ...]:
        """The names computed. One added mid-stream starts at rest, with the current shift."""
        return self._populations

    @populations.setter
    def populations(self, names: Iterable[str]) -> None:
        names = (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))
        for name in names:
            if name not in POPULATIONS:
                raise InputError(f"no population {name!r}: choose from {', '.join(POPULATIONS)}")
        self._populations = names
        self._inputs_by_map = {
            (name, adapted): _list_fibre_inputs(name, adapted)
            for name in names
            for adapted in (True, False)
        }
        fibre_keys = {key for inputs in self._inputs_by_map.values() for key in inputs}
        self._fibre_populations = {
            key: self._fibre_populations.get(key) or _FibrePopulation(*key, self._seed)
            for key in fibre_keys
        }
        self._choppers = {
            key: self._choppers.get(key) or Choppers(_CHOPPERS[key[0]])
            for key in self._inputs_by_map
            if key[0] in _CHOPPERS
        }

    @property
    def shift_db(self) -> np.ndarray:
        """The current shift of each channel's dynamic range."""
        return background.compute_shift_db(self._background.level_db)

    def process(self, samples: np.ndarray) -> dict[str, RatePair]:
        """Process the next samples.

        Args:
            samples: mono floats with a full scale of 1. NaN and infinity count as silence.

        Returns:
            Each population's rates, for the frames that `samples` completes, possibly none.

        Example:
            >>> from ilstream.hearing.nerve import NerveStream
            >>> NerveStream(16_000).process(np.zeros(1600))["low"].adapted.shape
            (10, 64)
        """
        valid_samples = copy_without_bad_samples(samples).clip(-_MAX_SAMPLE, _MAX_SAMPLE)
        samples = np.concatenate((self._pending_samples, self._resampler.process(valid_samples)))
        frame_count = len(samples) // FRAME_SAMPLES
        self._pending_samples = samples[frame_count * FRAME_SAMPLES :].copy()
        rates = {
            key: np.empty((frame_count, CHANNEL_COUNT), np.float32) for key in self._inputs_by_map
        }
        background_db = np.empty((frame_count, CHANNEL_COUNT), np.float32)
        for start in range(0, frame_count, _BATCH_FRAMES):
            batch = slice(start, min(start + _BATCH_FRAMES, frame_count))
            displacement, background_db[batch] = self._filter_and_track(
                samples[batch.start * FRAME_SAMPLES : batch.stop * FRAME_SAMPLES]
            )
            spikes = {
                key: fibres.process(displacement, background_db[batch])
                for key, fibres in self._fibre_populations.items()
            }
            for key, inputs in self._inputs_by_map.items():
                rates[key][batch] = self._compute_rates(key, *(spikes[fibres] for fibres in inputs))
        self.frame_shifts_db = background.compute_shift_db(background_db)
        return {name: RatePair(rates[name, True], rates[name, False]) for name in self._populations}

    def _filter_and_track(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the membrane displacement and the background level, shared by all populations."""
        displacement = self._displacement[: len(samples)]
        power = self._filters.process(samples, displacement)
        tracker = self._background
        return displacement, tracker.process(power) if self.tracking else tracker.level_db

    def _compute_rates(self, key: tuple[str, bool], *inputs: np.ndarray) -> np.ndarray:
        if key not in self._choppers:
            return compute_mean_rates(inputs[0], FIBRES_PER_BUNDLE)
        spikes = self._chopper_spikes[: len(inputs[0])]
        self._choppers[key].process(inputs[0], inputs[1], spikes)
        return compute_mean_rates(spikes, 1)
