"""Decay times, clarity, modulation transfer and echoes of an impulse response (ISO 3382-1).

Responses are mono at 48 kHz. The octave filters are phonometry's, which meet IEC 61260-1.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ilstream.acoustics.bands import BAND_HZ
from ilstream.acoustics.decay import CELL_RATE_HZ, Decay, fit_decay_time_s, remove_noise
from ilstream.acoustics.sti import MODULATIONS_HZ
from ilstream.acoustics.sweep import SAMPLE_RATE_HZ
from ilstream.errors import InputError

_SAMPLES_PER_MS = SAMPLE_RATE_HZ // CELL_RATE_HZ
_LEAD_MS = 20  # kept before the direct sound


@dataclass(frozen=True)
class ImpulseResponseParameters:
    """The analysis' tunable constants."""

    # The range of the decay over the noise that each figure needs. Those of the decay times are
    # ISO 3382's: the noise lies 10 dB or more under the end of the evaluated part.
    required_range_db: dict[str, float] = field(
        default_factory=lambda: {"edt_s": 25, "t20_s": 35, "t30_s": 45, "c50_db": 20, "sti": 20}
    )
    # Under this product of bandwidth and decay time, the filter's own ringing is measured.
    min_bandwidth_time_product: float = 16.0
    decay_filter_order: int = 6
    transfer_filter_order: int = 4  # longer ringing fails the 0.03 limit of the standard's C.3.3
    max_duration_s: float = 20.0  # after the direct sound; the rest is ignored
    min_duration_s: float = 0.4  # a shorter response is padded, for the filters to decay
    # An echo arrives this late after the direct sound, this far over the reverberation around it,
    # and this close to the strongest arrival.
    min_echo_delay_ms: int = 50
    min_echo_prominence_db: float = 10.0
    min_echo_level_db: float = -20.0
    max_echo_count: int = 3


PARAMETERS = ImpulseResponseParameters()


class Echo(NamedTuple):
    """A distinct late reflection."""

    delay_s: float  # after the direct sound
    level_db: float  # relative to the strongest arrival


class BandDecay(NamedTuple):
    """One octave's figures, NaN where they cannot be evaluated."""

    edt_s: float
    t20_s: float
    t30_s: float
    c50_db: float
    range_db: float  # of the decay over the noise
    decay_db: np.ndarray  # the backward integral, for each millisecond from the direct sound


def _compute_mean_squares(samples: np.ndarray, cell_length: int) -> np.ndarray:
    cells = samples[: len(samples) // cell_length * cell_length].reshape(-1, cell_length)
    return np.mean(cells**2, axis=1) + 1e-30


def _find_onset(samples: np.ndarray) -> int:
    """Return the index of the first sample within 20 dB of the peak, as ISO 3382-1 defines it."""
    magnitudes = np.abs(samples)
    return int(np.argmax(magnitudes >= 0.1 * magnitudes.max()))


def validate_decay(samples: np.ndarray) -> None:
    """Raise InputError unless `samples` hold one impulse and its decay, as speech does not."""
    padded = np.pad(samples - np.median(samples), (0, SAMPLE_RATE_HZ // 10))
    level_db = 10 * np.log10(_compute_mean_squares(padded, SAMPLE_RATE_HZ // 10))
    level_db = level_db[(level_db > level_db.max() - 10).argmax() :] - level_db.max()
    rise_db = level_db - np.minimum.accumulate(level_db)
    is_late = np.arange(len(level_db)) >= 10  # in the first second, a rise may be an echo
    has_rise = (is_late & (rise_db > 10) & (level_db > -15)).any()
    is_sustained = len(level_db) > 3 and np.quantile(level_db[:-1], 0.25) > -10
    if has_rise or is_sustained:
        raise InputError(
            "neither an impulse response nor a recording of `ilstream generate sweep`: "
            "the sound does not decay from a single peak"
        )


def trim_response(samples: np.ndarray) -> np.ndarray:
    """Return the response from just before its direct sound to the end of its noise floor.

    The noise is estimated from the end, so padding and a fade-out after the floor are removed.
    """
    samples = np.trim_zeros(samples, "b")
    onset = _find_onset(samples)
    end = onset + round(PARAMETERS.max_duration_s * SAMPLE_RATE_HZ)
    lead_length = _LEAD_MS * _SAMPLES_PER_MS
    response = samples[onset:end]
    if (cell_length := len(response) // 24) >= 10 * _SAMPLES_PER_MS:
        level_db = 10 * np.log10(_compute_mean_squares(np.diff(response, prepend=0), cell_length))
        flat_starts = np.flatnonzero(np.ptp(sliding_window_view(level_db, 4), axis=1) < 1)
        if len(flat_starts):
            floor_db = level_db[flat_starts[0] + 3]
            if level_db[-1] < floor_db - 6:
                end = onset + (np.flatnonzero(level_db > floor_db - 2)[-1] + 1) * cell_length
    response = samples[max(0, onset - lead_length) : end]
    missing_length = round(PARAMETERS.min_duration_s * SAMPLE_RATE_HZ) - len(samples[onset:end])
    return np.pad(response, (max(0, lead_length - onset), max(0, missing_length)))


def _extract_decays(response: np.ndarray, filter_order: int) -> list[Decay]:
    from phonometry.filters import OctaveFilterBank

    limits = [BAND_HZ[0], BAND_HZ[-1]]
    bank = OctaveFilterBank(SAMPLE_RATE_HZ, fraction=1, order=filter_order, limits=limits)
    filtered = bank.filter(response, sigbands=True, detrend=False, calculate_level=False)
    decays = []
    for band in map(np.asarray, filtered.require_bands()):
        # The direct sound is sought in each band, because the filters delay the low ones most.
        onset = min(_find_onset(band), len(band) - 200 * _SAMPLES_PER_MS)
        decays.append(remove_noise(_compute_mean_squares(band[onset:], _SAMPLES_PER_MS)))
    return decays


def analyze_bands(response: np.ndarray) -> list[BandDecay]:
    """Return the figures of each octave in `BAND_HZ`, for a response from `trim_response`."""
    return list(map(_evaluate_decay, _extract_decays(response, PARAMETERS.decay_filter_order)))


def _evaluate_decay(decay: Decay) -> BandDecay:
    decay_db = decay.integrate_db()
    early_fraction = np.clip(decay.energy[:50].sum(), 1e-9, 1 - 1e-9)
    return BandDecay(
        edt_s=fit_decay_time_s(decay_db, 1, -10),
        t20_s=fit_decay_time_s(decay_db, -5, -25),
        t30_s=fit_decay_time_s(decay_db, -5, -35),
        c50_db=float(10 * np.log10(early_fraction / (1 - early_fraction))),
        range_db=max(0.0, float(-decay_db[-1])),
        decay_db=decay_db,
    )


def compute_transfer(response: np.ndarray) -> np.ndarray:
    """Return the modulation transfer, [octaves, modulations], of a trimmed response."""
    rows = []
    for decay in _extract_decays(response, PARAMETERS.transfer_filter_order):
        time_s = np.arange(len(decay.energy)) / CELL_RATE_HZ
        rows.append(np.abs(decay.energy @ np.exp(-2j * np.pi * np.outer(time_s, MODULATIONS_HZ))))
    return np.minimum(rows, 1)


def compute_energy_curve(response: np.ndarray) -> np.ndarray:
    """Return the 500 Hz to 4 kHz octaves' level for each millisecond from the direct sound.

    It is smoothed over about 5 ms, and is relative to the strongest arrival.
    """
    from scipy import signal

    sections = signal.butter(2, (354, 5657), "band", fs=SAMPLE_RATE_HZ, output="sos")
    power = _compute_mean_squares(signal.sosfilt(sections, response), _SAMPLES_PER_MS)
    onset = (power >= 0.01 * power.max()).argmax()
    smoothed = np.convolve(power, np.hanning(9), "same")[onset:]
    return 10 * np.log10(smoothed / smoothed.max())


def find_echoes(energy_db: np.ndarray) -> list[Echo]:
    """Return the strongest echoes in a curve from `compute_energy_curve`, in order of time."""
    from scipy import ndimage, signal

    peaks, _ = signal.find_peaks(energy_db, height=PARAMETERS.min_echo_level_db, distance=20)
    prominence_db = energy_db - ndimage.median_filter(energy_db, 61, mode="nearest")
    peaks = peaks[peaks >= PARAMETERS.min_echo_delay_ms]
    peaks = peaks[prominence_db[peaks] >= PARAMETERS.min_echo_prominence_db]
    strongest = peaks[np.argsort(-energy_db[peaks])[: PARAMETERS.max_echo_count]]
    return [Echo(int(index) / 1000, float(energy_db[index])) for index in np.sort(strongest)]
