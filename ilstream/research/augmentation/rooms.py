"""Room impulse responses: measured ones with random changes, and three synthetic kinds."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation.filters import (
    design_band_pass,
    draw_equalizer,
)
from ilstream.research.augmentation.maskers import HasSamples, generate_white_noise
from ilstream.research.augmentation.signals import (
    Rng,
    apply_filter,
    change_speed,
    compute_stft,
    db_to_gain,
    draw_choice,
    draw_log_uniform,
    invert_stft,
    normalize_rms,
)

DIRECT_SAMPLES = 48  # the start of a response that counts as the direct sound
_MAX_SAMPLES = 4 * SAMPLE_RATE_HZ
_SPEED_OF_SOUND_M_PER_S = 343
_IMAGE_INDICES = np.stack(np.meshgrid(*[np.arange(-7, 8)] * 3), axis=-1).reshape(-1, 3)


def _compute_decay(rt60_s: float) -> np.ndarray:
    length = min(int(rt60_s * SAMPLE_RATE_HZ), _MAX_SAMPLES)
    return 10 ** (-3 * np.arange(length) / (rt60_s * SAMPLE_RATE_HZ))


def generate_diffuse_room(
    rng: Rng, rt60_s: float, direct_db: float, damping: float = 0.0
) -> np.ndarray:
    """Generate a direct sound `direct_db` over decaying noise; `damping` shortens the treble."""
    decay = _compute_decay(rt60_s)
    noise = generate_white_noise(rng, len(decay))
    bass = signal.lfilter([0.4], [1, -0.6], noise)
    tail = bass * decay + (noise - bass) * decay ** (1 + damping)
    room = normalize_rms(tail) / np.sqrt(len(decay))
    room[0] += 10 ** (direct_db / 20)
    return room.astype(np.float32)


def generate_box_room(rng: Rng, rt60_s: float) -> np.ndarray:
    """Generate the image sources of a rectangular room, cross-faded into a diffuse tail."""
    size_m = rng.uniform(0.6, 1.5, 3) * (6, 5, 3) * max(1, rt60_s * rng.uniform(0.8, 2.5)) ** 0.8
    talker_m, microphone_m = rng.uniform(0.1, 0.9, (2, 3)) * size_m
    microphone_m += (talker_m - microphone_m) * draw_choice(rng, [0, rng.uniform(0, 0.9)])
    images_m = _IMAGE_INDICES * size_m + np.where(_IMAGE_INDICES % 2, size_m - talker_m, talker_m)
    paths_m = np.linalg.norm(images_m - microphone_m, axis=1)
    samples_per_m = SAMPLE_RATE_HZ / _SPEED_OF_SOUND_M_PER_S
    delays = np.rint((paths_m - paths_m.min()) * samples_per_m).astype(int)
    decay = _compute_decay(rt60_s)
    length = len(decay)
    signs = np.where(delays == 0, 1, rng.choice([1, draw_choice(rng, [1, -1])], len(delays)))
    images = np.bincount(delays, signs / paths_m, length)[:length].astype(float)
    images[DIRECT_SAMPLES:] -= np.convolve(images, np.ones(81) / 81, "same")[DIRECT_SAMPLES:]
    density = 4 * np.pi / samples_per_m / size_m.prod()
    mixing_samples = rng.uniform(1, 6) * size_m.min() * samples_per_m
    diffuse_share = np.minimum(np.arange(length) / mixing_samples, 1) ** 2
    tail = generate_white_noise(rng, length) * np.sqrt(density * diffuse_share)
    return ((images * np.sqrt(1 - diffuse_share) + tail) * decay).astype(np.float32)


def generate_multiband_room(rng: Rng, rt60_s: float) -> np.ndarray:
    """Generate a response with sparse early reflections, and a decay and level for each band."""
    length = min(int(1.3 * rt60_s * SAMPLE_RATE_HZ), _MAX_SAMPLES)
    time_s = np.arange(length) / SAMPLE_RATE_HZ
    density = np.minimum(0.005 + (time_s / draw_log_uniform(rng, 0.005, 0.1)) ** 2, 1)
    reflections = generate_white_noise(rng, length) * (rng.random(length) < density) / density**0.5
    spectra = compute_stft(reflections, 256)
    bins_hz = np.linspace(0, SAMPLE_RATE_HZ / 2, spectra.shape[1])
    # Wall absorption varies most in the bass; air absorption adds to it in the treble.
    walls = rng.normal(0, (0.22, 0.2, 0.13, 0.08, 0.08, 0.1)).cumsum()
    rates = np.exp(np.interp(bins_hz, 125 * 2 ** np.arange(6), walls - walls[3])) / rt60_s
    rates += rng.uniform(0.2, 0.7) * (bins_hz / 7000) ** 1.7
    decay = 10 ** (-3 * np.outer(np.arange(len(spectra)) * 128 / SAMPLE_RATE_HZ, rates))
    if rng.random() < 0.3:  # a double slope
        decay = np.hypot(decay, decay ** rng.uniform(2, 5) * db_to_gain(rng.uniform(-3, 10)))
    levels = np.interp(bins_hz, *draw_equalizer(rng, 4)) / (1 + rng.random() * bins_hz / 4000)
    room = normalize_rms(invert_stft(spectra * decay * levels, length)) / np.sqrt(length)
    room[0] += db_to_gain(rng.triangular(-22, -1, 17))
    return room.astype(np.float32)


def _add_absorption(rng: Rng, room: np.ndarray, rt60_s: float) -> np.ndarray:
    """Shorten the decay of random bands, mostly the treble."""
    spectra = compute_stft(room, 128)
    bins_hz = np.linspace(0, SAMPLE_RATE_HZ / 2, spectra.shape[1])
    rates = np.log(np.interp(bins_hz, *draw_equalizer(rng, 2)))
    rates += rng.random() * (bins_hz / 5000) ** 1.5
    time_s = np.arange(len(spectra))[:, None] * 64 / SAMPLE_RATE_HZ
    return invert_stft(spectra * 10 ** (-3 * time_s * (rates - rates.min()) / rt60_s), len(room))


def add_echoes(rng: Rng, room: np.ndarray | None) -> np.ndarray:
    """Add one to three discrete echoes, or a feedback delay, to `room` or to a unit impulse."""
    taps = np.zeros(_MAX_SAMPLES, np.float32)
    delays = [int(draw_log_uniform(rng, 0.04, 0.6) * SAMPLE_RATE_HZ) for _ in range(3)]
    if rng.random() < 0.3:
        repeats = taps[delays[0] :: delays[0]]
        repeats[:] = rng.uniform(0.3, 0.92) ** np.arange(1, len(repeats) + 1)
        repeats[repeats < 0.003] = 0
    else:
        for delay in delays[: draw_choice(rng, [1, 1, 1, 2, 3])]:
            taps[delay] = db_to_gain(rng.triangular(-20, 0, 1))
    if rng.random() < 0.3:  # from a loudspeaker or a telephone line
        band = design_band_pass(rng.uniform(50, 400), draw_log_uniform(rng, 2500, 8000), 2)
        taps = apply_filter(taps, *band)
    taps[0] = 1
    taps = taps[: np.flatnonzero(abs(taps) > 1e-4)[-1] + 1]
    return taps if room is None else signal.fftconvolve(taps, room)


def draw_room(rng: Rng, measured: Sequence[HasSamples]) -> np.ndarray:
    """Draw a synthetic response, or a measured one with a new size and direct level."""
    choice, rt60_s = rng.random(), draw_log_uniform(rng, 0.2, 5)
    if choice < 0.24:
        return generate_multiband_room(rng, draw_log_uniform(rng, 0.2, 4))
    if choice < 0.37:
        direct_db = draw_choice(rng, [rng.uniform(-40, -8), rng.uniform(-14, 10)])
        return generate_diffuse_room(
            rng, rt60_s, direct_db, draw_choice(rng, [0, rng.uniform(0, 1.5)])
        )
    if choice < 0.47:
        room = generate_box_room(rng, rt60_s)
        return _add_absorption(rng, room, rt60_s) if rng.random() < 0.8 else room
    speed = np.exp(rng.triangular(*np.log([0.55, 1, 1.5])))
    room = change_speed(draw_choice(rng, measured).samples, speed)[:_MAX_SAMPLES]
    room[:DIRECT_SAMPLES] *= db_to_gain(rng.triangular(-12, 0, 6))
    return _add_absorption(rng, room, 3 * rt60_s) if rng.random() < 0.3 else room


def apply_room(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Convolve with `room` scaled to unit energy, and keep the length of `samples`."""
    return signal.fftconvolve(samples, room / np.linalg.norm(room))[: len(samples)]
