"""The teacher: an intrusive model of listeners, computed from separate speech and noise.

It follows the Speech Intelligibility Index, frame by frame as in Rhebergen and Versfeld's
extension: the talker's long-term spectrum against the masker's momentary one. So it credits gaps
in the noise, and continues through the talker's pauses. A masker whose spectrum is modulated as
speech is masks more than its power alone. Reverberation and noise combine at each modulation
frequency, as in the STI. Distortion adds a masker, and a long dropout removes its words.
"""

from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage, optimize, signal, special

from ilstream.acoustics import sti
from ilstream.hearing.cochlea import FRAME_S, FRAME_SAMPLES, SAMPLE_RATE_HZ
from ilstream.research.augmentation.signals import compute_rms, compute_stft
from ilstream.research.training import room_acoustics
from ilstream.research.training.listeners import BABBLE, Condition, StandIns, get_fitting_weights

MARGIN_RANGE_DB = (-15.0, 30.0)
HALF_WORDS_SNR_DB = -3.0  # in steady noise with the talker's own spectrum

# Critical bands, weighted as in ANSI S3.5 for average speech. The lowest band only masks.
_EDGES_HZ = np.r_[
    [60, 100, 200, 300, 400, 510, 630, 770, 920, 1080, 1270],
    [1480, 1720, 2000, 2320, 2700, 3150, 3700, 4400, 5300, 6400, 7700],
]
_IMPORTANCE = np.array([0, 0.0103, 0.0261, 0.0419, *[0.0577] * 14, 0.046, 0.0343, 0.0226], "f4")
_IMPORTANCE /= _IMPORTANCE.sum()
_CENTRES_HZ = (_EDGES_HZ[1:] + _EDGES_HZ[:-1]) / 2
_TYPICAL_SPEECH = (np.diff(_EDGES_HZ) / (1 + (_CENTRES_HZ / 600) ** 2.5)).astype(np.float32)
_OCTAVES_TO_BANDS = np.array(
    [np.interp(np.log(_CENTRES_HZ), np.log(sti.OCTAVES_HZ), row) for row in np.eye(7)]
)

_WINDOW = signal.get_window("hann", 256).astype(np.float32)
_BIN_EDGES_HZ = (np.arange(130) - 0.5)[:, None] * SAMPLE_RATE_HZ / len(_WINDOW)
_OVERLAP_HZ = np.diff(_BIN_EDGES_HZ.clip(_EDGES_HZ[:-1], _EDGES_HZ[1:]), axis=0).astype(np.float32)

# Masking spreads upwards at 5 dB a band, and downwards at 25.
_BAND_OFFSETS = np.arange(len(_IMPORTANCE)) - np.arange(len(_IMPORTANCE))[:, None]
_SPREAD = (10 ** (-np.where(_BAND_OFFSETS > 0, 5, -25) * _BAND_OFFSETS / 10)).astype(np.float32)
_FORWARD_MASKING = ((0.99, 0.004), (0.01, 0.06))  # weights, and time constants in s
_AUDIBILITY_WIDTH_DB = 7.0  # a logistic of this width replaces the index's ramp over ±15 dB
_HEARING_RANGE = 10 ** (-42 / 10)  # a band this far under typical speech is half lost

# Modulation depths in dB, and the share of `modulation_masking_db` at each. Of voices, eight
# (2.5 dB) or fewer mask most, and dense babble (under 1.6 dB) masks as steady noise does. Other
# sounds with very deep modulation, such as impacts and single notes, are easy to tell from speech.
_VOICE_MODULATION_SHARES = (1.6, 2.4), (0, 1)
_OTHER_MODULATION_SHARES = (1.05, 2.25, 3.0, 4.0), (0, 1, 1, 0.4)
_COMMON_MODULATION_WEIGHT = 0.8  # of slow modulation in all bands together
_COMMON_MODULATION_FRAMES = 20  # a Gaussian that passes modulation under about 2 Hz
_WORD_FRAMES, _PHRASE_FRAMES = 60, 100
_RECENT_SPECTRUM_S = 2.0
_TURN_SPECTRUM_WEIGHT = 0.2  # of the whole turn's spectrum, which dominates after a long pause

# The STI saturates at an apparent SNR of 15 dB, and the margin must continue. Below that,
# 0.7 dB makes a room equal to the steady noise that has the same STI.
_APPARENT_SNR_MAP_DB = ((-15, 9, 11, 13, 14.5, 15), (-14.3, 9.7, 12.3, 17.5, 26, 45))
_MODULATION_QUANTILES = np.arange(1, 8, 2) / 8  # four stand for the 14 modulation frequencies
_INCOHERENT_WEIGHT = 0.35  # clipping's products follow the speech, so they mask less than noise
_GAP_RANGE_S = (0.06, 0.25)  # listeners bridge gaps under the first, and none over the second
_GAP_FRAMES = 400
_GAP_EXPONENT = 1.55  # a gap also spoils the words at its edges


class Talker(NamedTuple):
    """Band powers, for all frames or for each."""

    useful: np.ndarray
    # What masks without noise, for each modulation frequency: the room, distortion and threshold.
    floors: np.ndarray


class Masker(NamedTuple):
    """One entry for each 5 ms frame."""

    power: np.ndarray  # [frames, bands]
    modulation_share: np.ndarray  # of `Teacher.modulation_masking_db`


class Gaps(NamedTuple):
    """Dropouts, with one entry for each 5 ms frame."""

    is_present: np.ndarray  # 0 in a short gap, which only removes cues from its word
    retained_share: np.ndarray  # of recent words, after the long gaps


def _compute_band_powers(samples: np.ndarray, hop: int) -> np.ndarray:
    frames = sliding_window_view(np.pad(samples, (len(_WINDOW) - hop, 0)), len(_WINDOW))[::hop]
    spectra = fft.rfft(frames * _WINDOW)
    return (spectra.real**2 + spectra.imag**2) @ _OVERLAP_HZ


def compute_long_term_powers(speech: np.ndarray) -> np.ndarray:
    """Return mean band powers, without the first frame, whose step leaks into empty bands."""
    return _compute_band_powers(speech, len(_WINDOW) // 2)[1:].mean(axis=0) + 1e-9


def compute_recent_powers(speech: np.ndarray, is_active: np.ndarray) -> np.ndarray:
    """Return [frames, bands]: the mean band powers over the last few seconds of activity.

    That is about the length of the sentences that the teacher is fitted on. With a whole turn's
    spectrum as its target, a network keeps adapting, and reads differently after a minute.
    """
    powers = _compute_band_powers(speech, FRAME_SAMPLES)
    powers[: len(_WINDOW) // FRAME_SAMPLES] = 0
    weights = is_active[::FRAME_SAMPLES, None][: len(powers)]
    turn_powers = (powers.sum(axis=0) / (weights.sum() + 1) + 1e-9).astype(np.float32)
    recent = _smooth_causally(powers, _RECENT_SPECTRUM_S) + _TURN_SPECTRUM_WEIGHT * turn_powers
    return recent / (_smooth_causally(weights, _RECENT_SPECTRUM_S) + _TURN_SPECTRUM_WEIGHT)


def compute_incoherent_share(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return each band's distortion from its coherence, as Kates and Arehart (2005) do."""
    x, y = (compute_stft(samples, len(_WINDOW)) for samples in (before, after))
    power = (abs(y) ** 2).mean(axis=0) + 1e-12
    coherent = abs((y * x.conj()).mean(axis=0)) ** 2 / ((abs(x) ** 2).mean(axis=0) + 1e-12)
    ratio = (power @ _OVERLAP_HZ) / (coherent @ _OVERLAP_HZ + 1e-12)
    return _INCOHERENT_WEIGHT * (ratio - 1).clip(0)


def describe_talker(
    power: np.ndarray, transfer: np.ndarray | None = None, distortion: np.ndarray | float = 0.0
) -> Talker:
    """From band powers, a room's modulation transfer, and distortion as a share of the power."""
    power = np.atleast_2d(power).astype(np.float32, copy=False)
    threshold = _HEARING_RANGE * _TYPICAL_SPEECH * np.sort(power / _TYPICAL_SPEECH)[:, -2, None]
    useful_share, masking_shares = np.ones(1), np.zeros((1, 1))
    if transfer is not None:
        transfer = transfer.clip(1 / (1 + 10**1.5), 1)
        loss_db = 10 * np.log10(np.maximum(1 - transfer, 1 / (1 + 10**1.5)))
        quantiles_db = np.quantile(loss_db, _MODULATION_QUANTILES, axis=1)
        useful_db = 10 * np.log10(transfer).mean(axis=1)
        quiet_snr_db = np.interp(sti.compute_apparent_snr_db(transfer), *_APPARENT_SNR_MAP_DB)
        quantiles_db += useful_db - quiet_snr_db - quantiles_db.mean(axis=0)
        useful_share, masking_shares = (
            10 ** (db @ _OCTAVES_TO_BANDS / 10) for db in (useful_db, quantiles_db)
        )
    masking = power * (masking_shares + distortion).astype(np.float32)[:, None]
    return Talker(power * useful_share.astype(np.float32), threshold + masking @ _SPREAD)


def describe_gaps(gaps: list[tuple[int, int]], frame_count: int) -> Gaps:
    """From starts and ends in samples. One gap is an edit, so they count from the second."""
    word_loss, is_lost = np.zeros((2, frame_count))
    for start, end in gaps:
        frames = slice(start // FRAME_SAMPLES, end // FRAME_SAMPLES)
        duration_s = (end - start + 1) / SAMPLE_RATE_HZ
        is_lost[frames] = 1
        word_loss[frames] = np.interp(np.log(duration_s), np.log(_GAP_RANGE_S), (0, 1))
    retained = np.ones(frame_count)
    if len(gaps) > 1:
        first, second = (start // FRAME_SAMPLES for start, _ in gaps[:2])
        retained[second:] -= compute_trailing_mean(word_loss[first:], _GAP_FRAMES)[second - first :]
    return Gaps(1 - is_lost + word_loss, retained.clip(1e-3) ** _GAP_EXPONENT)


def describe_masker(noise: np.ndarray, talker: Talker, *, is_voice: bool = False) -> Masker:
    """Return the excitation by `noise`, and its modulation in the bands that `talker` uses."""
    power = _compute_band_powers(noise, FRAME_SAMPLES) @ _SPREAD
    # Modulation does not count in bands that are far weaker than the rest.
    shape = 0.03 * talker.useful / talker.useful.sum(axis=-1, keepdims=True)
    floor = shape * _smooth(power.sum(axis=1, keepdims=True), 80) + 1e-12
    level_db = 10 * np.log10(np.abs(_smooth(power, 8) + floor) + 1e-20)
    modulation_db = level_db - _smooth(level_db, 80)
    common_db = modulation_db @ _IMPORTANCE
    depth_db = np.abs(modulation_db - common_db[:, None]) @ _IMPORTANCE
    slow_db = ndimage.gaussian_filter1d(common_db, _COMMON_MODULATION_FRAMES)
    depth_db = _smooth(depth_db + _COMMON_MODULATION_WEIGHT * np.abs(slow_db), _WORD_FRAMES)
    shares = _VOICE_MODULATION_SHARES if is_voice else _OTHER_MODULATION_SHARES
    return Masker(
        np.sum([weight * _smooth_causally(power, s) for weight, s in _FORWARD_MASKING], axis=0),
        np.interp(depth_db, *shares).astype(np.float32),
    )


def _smooth_causally(values: np.ndarray, time_constant_s: float) -> np.ndarray:
    pole = np.exp(-FRAME_S / time_constant_s)
    return signal.lfilter([1 - pole], [1, -pole], values, axis=0).astype(np.float32)


def _smooth(values: np.ndarray, frame_count: int) -> np.ndarray:
    return ndimage.uniform_filter1d(values, frame_count, axis=0)


def compute_trailing_mean(values: np.ndarray, frame_count: int) -> np.ndarray:
    """Return the mean of the last `frame_count` values up to each, or of all if there are fewer."""
    sums = np.cumsum(values, dtype=float)
    sums[frame_count:] -= sums[:-frame_count].copy()
    return sums / np.minimum(np.arange(1, len(sums) + 1), frame_count)


@dataclass(frozen=True)
class Teacher:
    """The three parameters that are fitted to listeners. The defaults are the shipped fit."""

    slope_per_db: float = 0.46
    midpoint_db: float = -5.45  # the band SNR at which half the words are understood
    modulation_masking_db: float = 7.7  # the most that a masker's modulation adds to its level

    def compute_margins_db(
        self, talker: Talker, masker: Masker, gaps: Gaps | None = None
    ) -> np.ndarray:
        """Return each frame's margin, over the 0.8 s up to it."""
        is_present, retained_share = gaps or (1.0, 1.0)
        gains = 10 ** (self.modulation_masking_db / 10 * masker.modulation_share[:, None])
        ratios = ((masker.power * gains + talker.floors) / talker.useful).clip(1e-8, 1e8)
        exponent = 10 / (np.log(10) * _AUDIBILITY_WIDTH_DB * len(ratios))
        audibility = 1 / (1 + np.exp(np.float32(exponent) * np.log(ratios.prod(axis=0))))
        index = compute_trailing_mean(audibility @ _IMPORTANCE * is_present, _WORD_FRAMES)
        snr_db = _AUDIBILITY_WIDTH_DB * special.logit(index.clip(1e-3, 1 - 1e-3))
        word_db = (snr_db - self.midpoint_db).clip(*MARGIN_RANGE_DB)
        il = compute_trailing_mean(special.expit(self.slope_per_db * word_db), _PHRASE_FRAMES)
        return (special.logit(il * retained_share) / self.slope_per_db).clip(*MARGIN_RANGE_DB)

    def compute_mean_il(self, talker: Talker, masker: Masker) -> float:
        """Return the mean `il` over the whole stimulus."""
        margins_db = self.compute_margins_db(talker, masker)
        return float(special.expit(self.slope_per_db * margins_db).mean())

    def score(
        self,
        speech: np.ndarray,
        noise: np.ndarray,
        room: np.ndarray | None = None,
        *,
        is_voice: bool = False,
    ) -> float:
        """Return the mean `il` of continuous `speech`, as it leaves `room`, in `noise`.

        `is_voice` says that `noise` is babble or a competing talker.
        """
        transfer = None if room is None else room_acoustics.compute_modulation_transfer(room)
        rms = compute_rms(speech)
        talker = describe_talker(compute_long_term_powers(speech / rms), transfer)
        return self.compute_mean_il(talker, describe_masker(noise / rms, talker, is_voice=is_voice))


Trials = list[tuple[Talker, Masker]]


def describe_trials(stand_ins: StandIns, condition: Condition, count: int) -> Trials:
    """Return `count` stand-in stimuli of `condition`, as the teacher's inputs."""
    trials = []
    for speech, noise in stand_ins.generate_trials(condition, count):
        talker = describe_talker(compute_long_term_powers(speech))
        trials.append((talker, describe_masker(noise, talker, is_voice=condition.masker == BABBLE)))
    return trials


def predict_scores(teacher: Teacher, trials: list[Trials]) -> np.ndarray:
    """Return the mean score in each condition."""
    return np.array([np.mean([teacher.compute_mean_il(*pair) for pair in row]) for row in trials])


def fit_teacher(conditions: list[Condition], trials: list[Trials]) -> Teacher:
    """Fit the parameters to the listeners' scores by weighted least squares."""
    scores, weights = np.array([row.score for row in conditions]), get_fitting_weights(conditions)
    fit = optimize.least_squares(
        lambda values: weights * (predict_scores(Teacher(*map(float, values)), trials) - scores),
        astuple(Teacher()),
        bounds=((0.1, -20, 0), (0.8, 10, 12)),
        diff_step=1e-2,
        ftol=1e-3,
    )
    return Teacher(*map(float, fit.x))
