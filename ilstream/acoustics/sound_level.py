"""Derives the full-scale level from a recording of a sound whose level is known.

A calibration is stored and reused, so a recording that fails any check is refused.
"""

from dataclasses import dataclass

import numpy as np

from ilstream.acoustics.levels import compute_weighting
from ilstream.errors import InputError


@dataclass(frozen=True)
class CalibrationParameters:
    """The calibration's tunable constants."""

    recording_s: float = 4.0
    settling_s: float = 0.5  # skipped at the start, where a device may click or fade in
    block_s: float = 0.5
    silence_dbfs: float = -100.0
    clipping_amplitude: float = 0.99
    # Calibrators play 250 or 1000 Hz. Mains hum is lower.
    tone_range_hz: tuple[float, float] = (150, 1300)
    tone_half_width_hz: float = 10
    min_tone_fraction: float = 0.9  # of the total power
    max_tone_spread_db: float = 1.0  # between blocks
    max_noise_spread_db: float = 4.0
    audible_range_hz: tuple[float, float] = (20, 20_000)


PARAMETERS = CalibrationParameters()


def compute_full_scale_from_tone(frames: np.ndarray, sample_rate: int, tone_db_spl: float) -> float:
    """Return the dB SPL of a full-scale sine, from [frames, channels] of a calibrator's tone."""
    hz, power = _compute_block_spectra(frames, sample_rate)
    peak_hz = hz[power.sum(axis=0).argmax()]
    tone_power = power[:, np.abs(hz - peak_hz) <= PARAMETERS.tone_half_width_hz].sum(axis=1)
    is_in_range = np.clip(peak_hz, *PARAMETERS.tone_range_hz) == peak_hz
    if tone_power.sum() < PARAMETERS.min_tone_fraction * power.sum() or not is_in_range:
        raise InputError("no calibrator's tone was found: check that it is on and firmly seated")
    return tone_db_spl - _compute_steady_level_db(tone_power, PARAMETERS.max_tone_spread_db)


def compute_full_scale_from_meter(
    frames: np.ndarray, sample_rate: int, reading_db: float, weighting: str = "A"
) -> float:
    """Return the dB SPL of a full-scale sine, from a steady sound that measured `reading_db`."""
    hz, power = _compute_block_spectra(frames, sample_rate)
    weighted_power = power @ compute_weighting(hz, weighting)
    return reading_db - _compute_steady_level_db(weighted_power, PARAMETERS.max_noise_spread_db)


def _compute_block_spectra(frames: np.ndarray, sample_rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies and the loudest channel's power, [blocks, frequencies].

    A full-scale sine sums to 1.
    """
    length = round(PARAMETERS.block_s * sample_rate)
    frames = frames[round(PARAMETERS.settling_s * sample_rate) :]
    if len(frames) < 2 * length:
        min_duration_s = PARAMETERS.settling_s + 2 * PARAMETERS.block_s
        raise InputError(f"calibration needs {min_duration_s:g} s of sound or more")
    if not np.isfinite(frames).all():
        raise InputError("the recording has NaN or infinite samples")
    samples = frames[: len(frames) // length * length, frames.var(axis=0).argmax()]
    if samples.std() < 10 ** (PARAMETERS.silence_dbfs / 20):
        raise InputError("the input is silent: check the mute switch and microphone permission")
    if np.abs(samples).max() >= PARAMETERS.clipping_amplitude:
        raise InputError("the input clips: turn its gain down, or use a quieter sound")
    window = np.hanning(length)
    spectra = np.fft.rfft(samples.reshape(-1, length) * window)
    hz = np.fft.rfftfreq(length, 1 / sample_rate)
    is_audible = hz.clip(*PARAMETERS.audible_range_hz) == hz
    return hz[is_audible], 4 * np.abs(spectra[:, is_audible]) ** 2 / (length * np.sum(window**2))


def _compute_steady_level_db(block_powers: np.ndarray, max_spread_db: float) -> float:
    if block_powers.max() >= block_powers.min() * 10 ** (max_spread_db / 10):
        raise InputError(
            f"the level moved by over {max_spread_db:g} dB: use a steady sound, and switch off "
            "automatic gain and noise suppression"
        )
    return float(10 * np.log10(block_powers.mean()))
