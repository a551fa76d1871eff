"""The exponential sine sweep, and the impulse response in a recording of it."""

import numpy as np

from ilstream.acoustics.bands import BAND_EDGES_HZ
from ilstream.errors import InputError

SAMPLE_RATE_HZ = 48_000  # of the generated file, and of all analysis of impulse responses

# Recordings are deconvolved with these values, so a change breaks recordings of older files.
_RANGE_HZ = (50.0, 16_000.0)
_SWEEP_S = 10.0
_AMPLITUDE = 0.25
_LEAD_S, _TAIL_S = 1.0, 6.0  # of silence in the file

_PRE_PEAK_S = 0.25  # kept before the strongest arrival; harmonic distortion lies 1.2 s before it
_MIN_RESPONSE_S = 0.5
_CELL_S = 0.02
_MIN_CREST_DB = 17.0  # of the strongest cell of a response over the median cell


def generate_sweep() -> np.ndarray:
    """Return the sweep between its two silences, as float32 at `SAMPLE_RATE_HZ`."""
    from phonometry.room import sweep_signal

    sweep = sweep_signal(SAMPLE_RATE_HZ, *_RANGE_HZ, _SWEEP_S, amplitude=_AMPLITUDE)
    silences = round(_LEAD_S * SAMPLE_RATE_HZ), round(_TAIL_S * SAMPLE_RATE_HZ)
    return np.pad(sweep, silences).astype(np.float32)


def _compute_cell_energies(samples: np.ndarray) -> np.ndarray:
    return np.add.reduceat(samples**2, np.arange(0, len(samples), round(_CELL_S * SAMPLE_RATE_HZ)))


def deconvolve_sweep(recording: np.ndarray) -> np.ndarray | None:
    """Return the impulse response in a mono `recording` at `SAMPLE_RATE_HZ`; None with no sweep.

    Deconvolution concentrates the energy of a sweep, and spreads that of any other sound.
    Raises InputError if the recording holds only part of the sweep.
    """
    from phonometry.room import inverse_filter
    from scipy.signal import fftconvolve

    inverse = inverse_filter(SAMPLE_RATE_HZ, *_RANGE_HZ, _SWEEP_S, amplitude=_AMPLITUDE)
    response = fftconvolve(recording, inverse)
    # Where the sweep crosses the edges of the analysed bands, in samples from its start.
    positions = np.log(BAND_EDGES_HZ[[0, -1]] / _RANGE_HZ[0]) / np.log(_RANGE_HZ[1] / _RANGE_HZ[0])
    first, last = np.round(positions * len(inverse)).astype(int)
    before, after = _compute_cell_energies(recording), _compute_cell_energies(response)
    is_concentrated = after.max() / after.sum() > 3 * before.max() / before.sum()
    if not is_concentrated or after.max() < 10 ** (_MIN_CREST_DB / 10) * np.median(after):
        return None
    # Index `len(inverse) - 1 + n` holds a sweep that starts at sample n. Past `end`, the
    # recording has stopped before the top octave's decay.
    start, end = len(inverse) - 1 - first, len(inverse) - 1 + len(recording) - last
    complete = np.abs(response[start : max(start, end - round(_MIN_RESPONSE_S * SAMPLE_RATE_HZ))])
    if complete.max(initial=0) < 0.5 * np.abs(response).max():
        raise InputError(
            "the recording holds only part of the sweep: start before it plays, and stop "
            f"{_TAIL_S:g} s after it ends"
        )
    peak = start + int(complete.argmax())
    end = min(end, peak + round(_TAIL_S * SAMPLE_RATE_HZ))
    return response[peak - round(_PRE_PEAK_S * SAMPLE_RATE_HZ) : end]
