"""Splits a mix into dialogue and background, given its dialogue stem.

The stem may start at another time, and have another sample rate, channel count, gain and EQ.
"""

from math import gcd
from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft, signal

from ilstream.audio.dsp.repair import copy_without_bad_samples
from ilstream.audio.random_access import read_span
from ilstream.audio.reader import Audio
from ilstream.errors import InputError


class StemParameters(NamedTuple):
    """How a stem is located in a mix and subtracted from it."""

    alignment_rate_hz: int = 2000
    segment_s: int = 4  # the stem is matched, and the filter fitted, in segments of this length
    active_range_db: float = 30.0  # a segment this far under the loudest is a pause
    min_segment_count: int = 5  # a short stem gets shorter segments, as one can match by chance
    min_matched_share: float = 0.5  # of the active segments, whose own best lag must agree
    max_fitted_segment_count: int = 12
    filter_s: float = 0.032
    gain_tolerance: float = 1.4  # a span's own gain is used if it differs by more than this factor
    gain_step_s: float = 0.5
    # A step is too short to estimate a gain in loud background, so its fit must be this good.
    max_step_residual_ratio: float = 0.5


PARAMETERS = StemParameters()


class MixParts(NamedTuple):
    """One span, as [frames, channels] at the mix's sample rate."""

    mix: np.ndarray
    stem: np.ndarray  # aligned, but otherwise unchanged
    dialogue: np.ndarray  # the stem as it appears in the mix
    background: np.ndarray  # the mix minus `dialogue`

    def remix(self, reduction_db: float) -> np.ndarray:
        """Return the mix with its background `reduction_db` lower."""
        return self.dialogue + self.background * np.float32(10 ** (-reduction_db / 20))


class SeparatedMix:
    """Two seekable recordings, aligned. Raises InputError if `stem` is not in `mix`."""

    def __init__(self, mix: Audio, stem: Audio) -> None:
        self.mix, self._stem = mix, stem
        mix_copy, stem_copy = _read_low_rate_copy(mix), _read_low_rate_copy(stem)
        self.frame_count = mix.frame_count or 0
        # Taken after exactly one pass, since later reads would count a gap again.
        self.mix_metadata = mix.get_result_metadata() | {"source_notes": tuple(mix.notes)}
        lag, segment_starts = _align(mix_copy, stem_copy, stem.name or "the dialogue stem")
        self.offset_s = lag / PARAMETERS.alignment_rate_hz  # where the stem starts in the mix
        self._taps = self._fit_filter(segment_starts / PARAMETERS.alignment_rate_hz)

    def read_parts(self, start_frame: int, frame_count: int) -> MixParts:
        """Return the parts of the mix's frames from `start_frame`."""
        mix = read_span(self.mix, start_frame, frame_count)
        tap_count = len(self._taps)
        stem = self._read_stem(start_frame - tap_count // 2 + 1, frame_count + tap_count - 1)
        dialogue = signal.oaconvolve(stem[:, :, None], self._taps, "valid", axes=0).sum(axis=1)
        # The filter is constant, so a fader move after the stem was printed needs its own gain.
        _adjust_gain(dialogue, mix, max_residual_ratio=1)
        step = round(PARAMETERS.gain_step_s * self.mix.sample_rate)
        for start in range(0, frame_count, step):
            part = slice(start, start + step)
            _adjust_gain(dialogue[part], mix[part], PARAMETERS.max_step_residual_ratio)
        return MixParts(mix, stem[tap_count // 2 - 1 :][:frame_count], dialogue, mix - dialogue)

    def _read_stem(self, start_frame: int, frame_count: int) -> np.ndarray:
        """Return the stem over these frames of the mix, at the mix's sample rate."""
        mix_rate, stem_rate = self.mix.sample_rate, self._stem.sample_rate
        start_frame -= round(self.offset_s * mix_rate)
        if mix_rate == stem_rate:
            return read_span(self._stem, start_frame, frame_count)
        # Start on an instant that both rates sample, with a margin for the resampler's transient.
        period, margin = mix_rate // gcd(mix_rate, stem_rate), mix_rate // 20
        first_frame = (start_frame - margin) // period * period
        padded_count = start_frame - first_frame + frame_count + margin
        samples = read_span(
            self._stem, first_frame * stem_rate // mix_rate, padded_count * stem_rate // mix_rate
        )
        resampled = soxr.resample(samples, stem_rate, mix_rate)
        return resampled[start_frame - first_frame :][:frame_count]

    def _fit_filter(self, segment_starts_s: np.ndarray) -> np.ndarray:
        """Return the least-squares FIR from stem to mix: [taps, stem channels, mix channels]."""
        sample_rate = self.mix.sample_rate
        tap_count = 2 * fft.next_fast_len(round(PARAMETERS.filter_s * sample_rate / 2))
        window = signal.get_window("hann", tap_count).astype(np.float32)

        def compute_spectra(samples: np.ndarray) -> np.ndarray:
            """Return [bins, channels, windows]."""
            windows = np.lib.stride_tricks.sliding_window_view(samples, tap_count, axis=0)
            return fft.rfft(windows[::tap_count] * window).transpose(2, 1, 0)

        step = -(-len(segment_starts_s) // PARAMETERS.max_fitted_segment_count)
        frame_count = PARAMETERS.segment_s * sample_rate
        starts = [round(start_s * sample_rate) for start_s in segment_starts_s[::step]]
        stem = np.dstack([compute_spectra(self._read_stem(at, frame_count)) for at in starts])
        mix = np.dstack([compute_spectra(read_span(self.mix, at, frame_count)) for at in starts])
        stem, mix = np.ascontiguousarray(stem), np.ascontiguousarray(mix)

        def fit_response(weights: np.ndarray) -> np.ndarray:
            weighted = stem.conj() * weights
            covariance = (weighted @ stem.mT).astype(complex)
            bin_power = np.trace(covariance, axis1=1, axis2=2).real
            loading = 1e-4 * bin_power + 1e-7 * bin_power.mean() + 1e-30
            covariance += loading[:, None, None] * np.eye(stem.shape[1])
            return np.linalg.solve(covariance, weighted @ mix.mT).astype(np.complex64)

        # Reweight by the residual, so that windows with little background decide the filter.
        response = fit_response(np.ones(1, np.float32))
        for _ in range(3):
            residual = mix.copy()
            for channel in range(stem.shape[1]):
                residual -= response[:, channel, :, None] * stem[:, None, channel]
            parts = residual.view(np.float32)
            power = np.einsum("bcw,bcw->w", parts, parts).reshape(-1, 2).sum(axis=1)
            weights = 1 / (power + 1e-3 * power.mean() + 1e-20)
            response = fit_response(weights / weights.max())
        taps = np.roll(fft.irfft(response, axis=0), tap_count // 2, axis=0)
        return taps * window[:, None, None]


def _adjust_gain(dialogue: np.ndarray, mix: np.ndarray, max_residual_ratio: float) -> None:
    """Scale `dialogue` in place to fit `mix`, if that cuts the residual to `max_residual_ratio`."""
    # Differencing keeps loud bass from dominating the estimate.
    dialogue_slope, mix_slope = np.diff(dialogue, axis=0), np.diff(mix, axis=0)
    power = float(np.vdot(dialogue_slope, dialogue_slope))
    gain = max(float(np.vdot(dialogue_slope, mix_slope)) / power, 0) if power else 1.0
    if not 1 / PARAMETERS.gain_tolerance < gain < PARAMETERS.gain_tolerance:
        old, new = (np.sum((mix_slope - each * dialogue_slope) ** 2) for each in (1, gain))
        if new <= max_residual_ratio * old:
            dialogue *= gain


def _read_low_rate_copy(audio: Audio) -> np.ndarray:
    """Return all of `audio` as mono at the alignment rate."""
    resampler = soxr.ResampleStream(audio.sample_rate, PARAMETERS.alignment_rate_hz, 1)
    blocks = [
        resampler.resample_chunk(copy_without_bad_samples(block).reshape(len(block), -1).mean(1))
        for block in audio.iter_blocks()
    ]
    return np.concatenate([*blocks, resampler.resample_chunk(np.zeros(0, np.float32), last=True)])


def _correlate_phases(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """Return the magnitude of the GCC-PHAT (whitened correlation) along the last axis."""
    cross_spectrum = fft.rfft(first, size)
    cross_spectrum *= fft.rfft(second, size).conj()
    cross_spectrum /= abs(cross_spectrum) + np.float32(1e-20)
    return abs(fft.irfft(cross_spectrum, size))


def _align(mix: np.ndarray, stem: np.ndarray, stem_name: str) -> tuple[int, np.ndarray]:
    """Return the stem's lag in the mix, and the start of each segment in which the two match."""
    if not stem.any():
        raise InputError(f"{stem_name} is silent, so it cannot be aligned with the mix")
    size = fft.next_fast_len(len(mix) + len(stem), real=True)
    lag = int(_correlate_phases(mix, stem, size).argmax())
    lag -= size if lag > len(mix) else 0

    overlap = stem[max(-lag, 0) : len(mix) - lag]
    segment_size = min(
        PARAMETERS.segment_s * PARAMETERS.alignment_rate_hz,
        len(np.trim_zeros(overlap)) // PARAMETERS.min_segment_count + 2,
    )
    segments = np.zeros((2, (len(mix) // segment_size + 1) * segment_size), np.float32)
    segments[0, : len(mix)], segments[1, max(lag, 0) :][: len(overlap)] = mix, overlap
    mix_segments, stem_segments = segments.reshape(2, -1, segment_size)
    power = stem_segments.var(axis=1)
    active = np.flatnonzero(power >= power.max() * 10 ** (-PARAMETERS.active_range_db / 10))
    # Without a taper, the segments' common edges would correlate at lag 0.
    taper = signal.get_window(("tukey", 0.1), segment_size).astype(np.float32)
    correlations = _correlate_phases(
        mix_segments[active] * taper, stem_segments[active] * taper, segment_size
    )
    is_matched = np.isin(correlations.argmax(axis=1), (segment_size - 1, 0, 1))
    is_matched &= correlations.any(axis=1)
    if is_matched.mean() < PARAMETERS.min_matched_share:
        raise InputError(
            f"{stem_name} is not in the mix: at the best alignment, {is_matched.mean():.0%} of it "
            "matches. Export both from the same edit, at the same speed"
        )
    return lag, active[is_matched] * segment_size
