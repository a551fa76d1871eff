"""What happens to a scene between the microphone and the meter, stage by stage."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ilstream.hearing.cochlea import FRAME_SAMPLES, SAMPLE_RATE_HZ
from ilstream.research.augmentation import devices, filters
from ilstream.research.augmentation.activity import dilate_activity
from ilstream.research.augmentation.codecs import CODECS, apply_codec
from ilstream.research.augmentation.faults import draw_fault_chain, loop_frame
from ilstream.research.augmentation.signals import (
    Rng,
    apply_filter,
    compute_rms,
    db_to_gain,
    draw_choice,
    draw_log_uniform,
    draw_sample_index,
    draw_weighted,
    normalize_rms,
)
from ilstream.research.augmentation.suppressors import Suppressor, apply_flawed_oracle
from ilstream.research.augmentation.synthetic_sounds import generate_coloured_noise, generate_rumble
from ilstream.research.augmentation.talkers import SpeechTrack
from ilstream.research.training.estoi import compute_equivalent_snr_db
from ilstream.research.training.formant_similarity import label_fault
from ilstream.research.training.scene import SCENE_SAMPLES, Fault, Scene
from ilstream.research.training.teacher import compute_incoherent_share

SUPPRESSOR_WEIGHTS = {
    "dtln": 15,
    "gtcrn": 17,
    "ulunas": 19,
    "rnnoise": 3,  # ten times as slow as the others
    "arnndn": 16,
    "noisereduce": 7,
    "webrtc": 6,
    "spectral": 7,
}
_REUSED_SUPPRESSORS = ("gtcrn", "ulunas", "rnnoise")  # slow, so each result gives two scenes
_ORACLE_PROBABILITY = 0.13
_CODEC_LABEL_SAMPLES = 3 * SAMPLE_RATE_HZ


def apply_signal_path(
    rng: Rng, theme: str, scene: Scene, suppressors: Mapping[str, Suppressor]
) -> list[Scene]:
    """Fill in `scene.mixture`. Return `scene`, and any variant of it."""
    _apply_microphone(rng, theme, scene)
    scenes = [scene]
    if theme == "overload" or rng.random() < 0.015:
        _apply_overload(rng, scene)
    if theme in ("signal fault", "buffer fault"):
        _apply_fault_chain(rng, scene, is_buffer_fault=theme == "buffer fault")
    elif theme.startswith("suppress") or (theme == "interlude" and rng.random() < 0.15):
        unprocessed = scene.mixture
        if _apply_suppressor(rng, scene, suppressors) in _REUSED_SUPPRESSORS:
            scenes.append(_create_suppressed_variant(rng, scene, unprocessed))
    for each in scenes:
        if rng.random() < 0.08:
            each.mixture = devices.apply_gain_control(rng, each.mixture)
        if rng.random() < 0.06:
            _apply_codec(rng, each)
        _interrupt(rng, theme, each)
        each.mixture = normalize_rms(each.mixture)
        if rng.random() < 0.25:  # stored in 16 bits
            steps = 2**15 * db_to_gain(rng.uniform(-50, -15))
            each.mixture = np.rint(each.mixture * steps) / steps
    return scenes


def normalize_speech_level(speech: np.ndarray, source: SpeechTrack) -> np.ndarray:
    """Scale `speech` to an RMS of 1 while `source` is active."""
    if not source.turn_starts:
        return speech
    return speech / np.float32(compute_rms(speech[dilate_activity(source.is_active, 0.1)]))


def _filter_parts(scene: Scene, response: filters.Response, *, includes_noise: bool = True) -> None:
    scene.speech = apply_filter(scene.speech, *response)
    if includes_noise or not scene.source.turn_starts:
        scene.noise = apply_filter(scene.noise, *response)
    else:
        scene.speech = normalize_speech_level(scene.speech, scene.source)


def _apply_microphone(rng: Rng, theme: str, scene: Scene) -> None:
    """Apply the microphone and any band limit, and add the hiss and hum that follow them."""
    is_noise_filtered = scene.interferer is not None or rng.random() < 0.75
    if rng.random() < 0.5:
        _filter_parts(scene, filters.draw_microphone(rng), includes_noise=is_noise_filtered)
    if theme == "band limit" or rng.random() < 0.08:
        scene.wideband = scene.speech, scene.noise
        response = filters.draw_band_limit(rng, is_mild=theme != "band limit")
        _filter_parts(scene, response, includes_noise=is_noise_filtered)
    has_talker = scene.source.turn_starts
    level = compute_rms(scene.speech[scene.source.is_active] if has_talker else scene.noise)
    for probability, generate, range_db in (
        (0.4, generate_coloured_noise, (-65, -25)),
        (0.07, generate_rumble, (-30, 5)),
    ):
        if rng.random() < probability:
            gain = level * db_to_gain(rng.uniform(*range_db))
            scene.noise = scene.noise + gain * generate(rng, SCENE_SAMPLES)
    scene.mixture = scene.speech + scene.noise


def _apply_overload(rng: Rng, scene: Scene) -> None:
    before = scene.mixture
    scene.mixture, is_hard_clipped = devices.apply_overload(rng, before)
    scene.distortion = scene.distortion + compute_incoherent_share(before, scene.mixture)
    scene.is_clipped = abs(scene.mixture) == 1 if is_hard_clipped else None


def _apply_fault_chain(rng: Rng, scene: Scene, *, is_buffer_fault: bool) -> None:
    """Apply a chain to the whole scene or to part of it, and label it on the speech alone."""
    chain = draw_fault_chain(rng, is_buffer_fault=is_buffer_fault)
    is_loop = loop_frame in chain.operations
    active_starts = np.flatnonzero(scene.source.is_active[::FRAME_SAMPLES]) * FRAME_SAMPLES
    start, end = 0, SCENE_SAMPLES
    if is_loop or rng.random() < 0.2:
        start = int(rng.choice(active_starts[: len(active_starts) // 2 + 1]))
        start = min(start, SCENE_SAMPLES * 3 // 4)
        end = min(start + draw_sample_index(rng, 3, 16), SCENE_SAMPLES)
    clean, before = scene.speech[start:end], scene.mixture[start:end]
    snr_db = label_fault(clean, chain.apply(clean))
    scene.mixture = scene.mixture.copy()
    scene.mixture[start:end] = chain.apply(before) * compute_rms(before)
    scene.fault = Fault(snr_db, is_buffer_fault, start, end)
    if is_loop:
        is_active = scene.source.is_active.copy()
        is_active[start:end] = True
        scene.source = scene.source._replace(is_active=is_active)


def _apply_suppressor(rng: Rng, scene: Scene, suppressors: Mapping[str, Suppressor]) -> str:
    """Return the name of the suppressor that was drawn."""
    scene.is_suppressed = True
    if scene.source.turn_starts and rng.random() < _ORACLE_PROBABILITY:
        scene.mixture = apply_flawed_oracle(rng, scene.speech, scene.noise)
        return "oracle"
    name = draw_weighted(rng, {name: SUPPRESSOR_WEIGHTS[name] for name in suppressors})
    if scene.mixture.any():
        level = np.float32(compute_rms(scene.mixture))
        scene.mixture = level * suppressors[name](rng, scene.mixture / level)
    return name


def _create_suppressed_variant(rng: Rng, scene: Scene, unprocessed: np.ndarray) -> Scene:
    """Return `scene` through another microphone, with a stronger or a weaker suppression."""
    variant, choice = replace(scene, wideband=None), rng.random()
    if choice < 0.25:  # a limit on the attenuation
        variant.mixture = scene.mixture + db_to_gain(rng.uniform(-36, -14)) * unprocessed
    elif choice < 0.65:
        variant.mixture = devices.apply_post_filter(rng, scene.mixture, unprocessed)
    response = filters.draw_microphone(rng)
    _filter_parts(variant, response)
    variant.mixture = apply_filter(variant.mixture, *response)
    return variant


def _apply_codec(rng: Rng, scene: Scene) -> None:
    codec = draw_choice(rng, CODECS)
    if codec.rate_hz < SAMPLE_RATE_HZ:
        scene.wideband = scene.wideband or (scene.speech, scene.noise)
        _filter_parts(scene, filters.design_band_pass(10, 0.48 * codec.rate_hz, 40))
    scene.mixture = apply_codec(scene.mixture, codec)
    if scene.source.turn_starts:
        start = min(int(scene.source.is_active.argmax()), SCENE_SAMPLES - _CODEC_LABEL_SAMPLES)
        clean = scene.speech[start : start + _CODEC_LABEL_SAMPLES]
        snr_db = compute_equivalent_snr_db(clean, apply_codec(clean, codec))
        scene.distortion = scene.distortion + 10 ** (-snr_db / 10)


def _interrupt(rng: Rng, theme: str, scene: Scene) -> None:
    """Apply dropouts, which remove words; or a gate or a mute, which makes pauses silent."""
    choice = rng.random()
    if theme == "gaps" or choice < 0.015:
        gaps, is_concealed = devices.draw_gaps(rng, SCENE_SAMPLES), rng.random() < 0.25
        scene.mixture, scene.gaps = devices.apply_gaps(
            rng, scene.mixture, gaps, is_concealed=is_concealed
        )
    elif scene.source.turn_starts and choice < 0.055:
        is_open = dilate_activity(scene.source.is_active, draw_log_uniform(rng, 0.03, 0.4))
        gains = ndimage.uniform_filter1d(is_open.astype(np.float32), draw_choice(rng, [1, 160]))
        scene.mixture, scene.is_gated = scene.mixture * gains, True
    elif theme != "survey" and choice < 0.15:
        _mute(rng, scene)
    else:
        return
    if rng.random() < 0.25:  # comfort noise, or the room in which a call is played
        level = compute_rms(scene.mixture) * db_to_gain(rng.uniform(-55, -28))
        scene.mixture = scene.mixture + level * generate_coloured_noise(rng, SCENE_SAMPLES)


def _mute(rng: Rng, scene: Scene) -> None:
    """Silence one interval, as an edit does. The noise stays in the labels, so margins hold."""
    start = draw_sample_index(rng, 1, 10) if rng.random() < 0.8 else 0
    is_audible = np.ones(SCENE_SAMPLES, bool)
    is_audible[start : start + draw_sample_index(rng, 0.3, draw_choice(rng, [2, 7]))] = False
    is_active = scene.source.is_active & is_audible
    if is_active.any() or not scene.source.turn_starts:
        scene.source = scene.source._replace(is_active=is_active)
        scene.speech, scene.mixture = scene.speech * is_audible, scene.mixture * is_audible
        if scene.wideband:
            scene.wideband = scene.wideband[0] * is_audible, scene.wideband[1]
