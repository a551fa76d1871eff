"""Sums two ears into one signal that has the SNR of a listener who uses both.

The ears are analysed by a short-time Fourier transform (STFT), in bands of 125 Hz. Frames in
which the neighbouring bands are weaker than their mean give a band's noise covariance. The other
frames give the talker's direction. `binaural_weights` turns the two into the band's weights.
"""

from typing import NamedTuple

import numpy as np

from ilstream.compiled import Record, create_record, inner_kernel, kernel
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.pipeline.binaural.weights import (
    MIN_POWER,
    compute_weights,
    compute_whitened_power,
    estimate_steering,
    load_covariance,
)

_HOP_SAMPLES = 256
_WINDOW_SAMPLES = 2 * _HOP_SAMPLES
DELAY_SAMPLES = _WINDOW_SAMPLES - 1  # of the output: 32 ms

_MAX_FRAME_COUNT = 32  # transformed together; small enough for the CPU cache
_HOP_S = _HOP_SAMPLES / SAMPLE_RATE_HZ
_WINDOW = np.sin(np.pi * np.arange(_WINDOW_SAMPLES) / _WINDOW_SAMPLES).astype(np.float32)
_BINS_PER_BAND = 4
_BAND_COUNT = _HOP_SAMPLES // _BINS_PER_BAND  # they start at bin 1; bin 0 takes band 0's weights
_BIN_HZ = np.fft.rfftfreq(_WINDOW_SAMPLES, 1 / SAMPLE_RATE_HZ)
_BAND_HZ = _BIN_HZ[1:].reshape(_BAND_COUNT, _BINS_PER_BAND).mean(axis=1)


class BeamformerParameters(NamedTuple):
    """The tunable constants of `BinauralBeamformer`. Times are exponential time constants."""

    level_error: float = 0.25  # Durlach's (1972) relative error in equalizing the ears' levels
    delay_error_s: float = 105e-6  # and in equalizing their delays
    # Multiplies the masking level difference in dB, to offset what blind estimation loses.
    unmasking_exponent: float = 1.35
    mixture_time_s: float = 1.0  # of the covariance against which activity is measured
    noise_time_s: float = 0.7
    talker_time_s: float = 2.0
    activity_time_s: float = 0.03
    neighbour_band_count: int = 3  # on each side; a band's activity is measured in these
    max_talker_weight: float = 1.5  # limits the influence of one frame, such as a noise's onset
    frontal_prior: float = 2.0  # the SNR, as a power ratio, of an assumed talker straight ahead
    diagonal_loading: float = 1e-3  # relative to a covariance's mean power
    update_interval_frames: int = 4  # of the weights


@inner_kernel
def _measure_covariances(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> float:
    """Write each band's covariance in one frame to `out`, and return the total power."""
    total_power = 0.0
    for band in range(_BAND_COUNT):
        left_power = right_power = np.float32(0)
        cross = np.complex64(0)
        for offset in range(_BINS_PER_BAND):
            index = np.uintp(1 + band * _BINS_PER_BAND + offset)
            left_power += left[index].real * left[index].real + left[index].imag * left[index].imag
            right_power += (
                right[index].real * right[index].real + right[index].imag * right[index].imag
            )
            cross += left[index] * right[index].conjugate()
        out[0, band], out[1, band] = left_power, right_power
        out[2, band], out[3, band] = cross.real, cross.imag
        total_power += out[0, band] + out[1, band]
    return total_power


@inner_kernel
def _update_means(means: np.ndarray, frame: np.ndarray, weights: np.ndarray, time_s: float) -> None:
    """Add `frame` to weighted exponential means. `means[4]` is the total weight of each band.

    `weights` is overwritten.
    """
    for band in range(_BAND_COUNT):
        means[4, band] = means[4, band] * (1 - _HOP_S / time_s) + weights[band] + MIN_POWER
        weights[band] /= means[4, band]
    for row in range(4):
        for band in range(_BAND_COUNT):
            means[row, band] += weights[band] * (frame[row, band] - means[row, band])


@inner_kernel
def _update_activity(state: Record, parameters: Record) -> None:
    """Set `state.excess`: how far the power near each band is above its mean, as a fraction.

    The power is whitened by the mixture's covariance, which suppresses a steady point source.
    """
    state.rates[:] = 1.0
    _update_means(state.mixture, state.frame, state.rates, parameters.mixture_time_s)
    power, sums = state.whitened_power, state.cumulative_power
    for band in range(_BAND_COUNT):
        mixture = load_covariance(state.mixture, band, parameters.diagonal_loading)
        power[band] = compute_whitened_power(mixture, load_covariance(state.frame, band, 0.0))
    for band in range(_BAND_COUNT):
        sums[band + 1] = sums[band] + power[band]
    reach, mean_rate = parameters.neighbour_band_count, state.rates[0]
    activity_rate = max(_HOP_S / parameters.activity_time_s, mean_rate)
    for band in range(_BAND_COUNT):
        # Excluding the band itself keeps its own noise from biasing the selection of its frames.
        nearby = sums[min(band + reach + 1, _BAND_COUNT)] - sums[max(band - reach, 0)] - power[band]
        state.activity[band] += activity_rate * (abs(nearby) + MIN_POWER - state.activity[band])
    for band in range(_BAND_COUNT):
        state.mean_activity[band] += mean_rate * (state.activity[band] - state.mean_activity[band])
        state.excess[band] = state.activity[band] / state.mean_activity[band] - 1


@inner_kernel
def _update_covariances(state: Record, parameters: Record) -> None:
    """Add `state.frame` to the noise's mean in inactive bands, and to the talker's in the rest."""
    for band in range(_BAND_COUNT):
        state.rates[band] = 1.0 if state.excess[band] < 1e-9 else 0.0
    _update_means(state.noise, state.frame, state.rates, parameters.noise_time_s)
    for band in range(_BAND_COUNT):
        state.rates[band] = min(max(state.excess[band], 0.0), parameters.max_talker_weight)
    _update_means(state.talker, state.frame, state.rates, parameters.talker_time_s)


@inner_kernel
def _update_weights(state: Record, parameters: Record) -> None:
    """Set `state.weights`, so that the talker keeps the phase that it has at the nearer ear."""
    left_excess = 0.0
    for band in range(_BAND_COUNT):
        noise = load_covariance(state.noise, band, parameters.diagonal_loading)
        talker = load_covariance(state.talker, band, 0.0)
        steering = estimate_steering(noise, talker, parameters.frontal_prior)
        left, right = compute_weights(
            noise, steering, state.error_factors[band], parameters.unmasking_exponent
        )
        reference = steering[state.reference_ear]
        magnitude = np.sqrt(reference.real**2 + reference.imag**2)
        phase = reference * (1 / magnitude) if magnitude > 0 else 1 + 0j
        for index in range(
            1 + band * _BINS_PER_BAND if band else 0, 1 + (band + 1) * _BINS_PER_BAND
        ):
            state.weights[0, index] = phase * left.conjugate()
            state.weights[1, index] = phase * right.conjugate()
        left_excess += (steering[0].real ** 2 + steering[0].imag ** 2 - 1) / _BAND_COUNT
    if abs(left_excess) > 1 / 3:  # one ear has twice the other's share: hysteresis of 3 dB
        state.reference_ear = 0 if left_excess > 0 else 1


@kernel
def _combine_spectra(spectra: np.ndarray, states: np.ndarray, settings: np.ndarray) -> None:
    """Overwrite the left ear's spectra in [2 ears, frames, bins] with the weighted sums."""
    state, parameters = states[0], settings[0]
    for frame in range(spectra.shape[1]):
        left, right = spectra[0, frame], spectra[1, frame]
        # Digital silence, as in a gap, says nothing about the scene.
        if _measure_covariances(left, right, state.frame) > MIN_POWER:
            _update_activity(state, parameters)
            _update_covariances(state, parameters)
            if state.frame_count % parameters.update_interval_frames == 0:
                _update_weights(state, parameters)
            state.frame_count += 1
        for index in range(len(left)):
            left[index] = (
                state.weights[0, index] * left[index] + state.weights[1, index] * right[index]
            )


@kernel
def _overlap_add(frames: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Window `frames` and return one hop for each. `overlap` carries the last half-frame."""
    out = np.empty((len(frames), _HOP_SAMPLES), np.float32)
    for frame in range(len(frames)):
        for index in range(_HOP_SAMPLES):
            out[frame, index] = overlap[index] + _WINDOW[index] * frames[frame, index]
        for index in range(_HOP_SAMPLES):
            overlap[index] = _WINDOW[_HOP_SAMPLES + index] * frames[frame, _HOP_SAMPLES + index]
    return out.reshape(-1)


class BinauralBeamformer:
    """A causal filter from two ears to one signal. Its output does not depend on the chunk size."""

    def __init__(self, parameters: BeamformerParameters | None = None) -> None:
        parameters = parameters or BeamformerParameters()
        self._parameters = create_record(**parameters._asdict())
        delay_errors = 2 * np.pi * _BAND_HZ * parameters.delay_error_s
        self._state = create_record(
            error_factors=(1 + parameters.level_error**2) * np.exp(delay_errors**2),
            frame=np.zeros((4, _BAND_COUNT)),
            mixture=np.zeros((5, _BAND_COUNT)),
            noise=np.zeros((5, _BAND_COUNT)),
            talker=np.zeros((5, _BAND_COUNT)),
            rates=np.zeros(_BAND_COUNT),
            whitened_power=np.zeros(_BAND_COUNT),
            cumulative_power=np.zeros(_BAND_COUNT + 1),
            activity=np.zeros(_BAND_COUNT),
            mean_activity=np.zeros(_BAND_COUNT),
            excess=np.zeros(_BAND_COUNT),
            weights=np.zeros((2, len(_BIN_HZ)), np.complex64),  # conjugated, for each ear and bin
            reference_ear=0,
            frame_count=0,
        )
        self._pending_input = np.zeros((2, _HOP_SAMPLES), np.float32)
        self._pending_output = np.zeros(DELAY_SAMPLES - _HOP_SAMPLES, np.float32)
        self._overlap = np.zeros(_HOP_SAMPLES, np.float32)

    def process(self, ears: np.ndarray) -> np.ndarray:
        """Filter float32 [2, samples] at 16 kHz to as many samples, `DELAY_SAMPLES` late."""
        samples = np.concatenate((self._pending_input, ears), axis=1)
        frame_count = samples.shape[1] // _HOP_SAMPLES - 1
        self._pending_input = samples[:, frame_count * _HOP_SAMPLES :].copy()
        parts = [self._pending_output]
        for first in range(0, frame_count, _MAX_FRAME_COUNT):
            parts.append(
                self._filter_frames(samples, first, min(frame_count - first, _MAX_FRAME_COUNT))
            )
        output = np.concatenate(parts)
        self._pending_output = output[ears.shape[1] :].copy()
        return output[: ears.shape[1]]

    def _filter_frames(self, samples: np.ndarray, first: int, frame_count: int) -> np.ndarray:
        """Return `frame_count` hops of output from frame `first` on, by weighted overlap-add."""
        ear_stride, sample_stride = samples.strides
        strides = ear_stride, _HOP_SAMPLES * sample_stride, sample_stride
        shape = 2, frame_count, _WINDOW_SAMPLES
        frames: np.ndarray = np.ndarray(shape, np.float32, samples, first * strides[1], strides)
        spectra = np.fft.rfft(frames * _WINDOW, norm="ortho")  # other norms compute in float64
        _combine_spectra(spectra, self._state, self._parameters)
        return _overlap_add(np.fft.irfft(spectra[0], norm="ortho"), self._overlap)
