"""The network's targets for each 5 ms frame of a scene. NaN marks an unlabelled target."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ilstream.acoustics import sti
from ilstream.hearing.cochlea import FRAME_SAMPLES
from ilstream.models.outputs import MARGINS, OUTPUTS, SNR_RANGE_DB
from ilstream.pipeline.causes import BANDWIDTH, CAUSES, NOISE
from ilstream.research.augmentation.activity import dilate_activity
from ilstream.research.training import room_acoustics
from ilstream.research.training.scene import SCENE_FRAMES, SCENE_SAMPLES, Scene
from ilstream.research.training.teacher import (
    MARGIN_RANGE_DB,
    Gaps,
    Teacher,
    compute_recent_powers,
    compute_trailing_mean,
    describe_gaps,
    describe_masker,
    describe_talker,
)

_DRY_RT60_S = 0.1
_SPEAKING_FRAMES = 40  # "speaking" stays 1 for this long after the last active frame
_TALKER_FRAMES = 160  # and "talker" for this long
_PAUSE_FRAMES = 500  # and the other targets stay labelled for this long
_ONSET_FRAMES = 12  # of speech, before a talker can be detected
_FAULT_LATENCY_FRAMES = 140  # of speech, before a fault or its end can be detected
_AUDIBLE_DB, _INAUDIBLE_DB = -8.0, -11.5  # margins in noise alone; between them, unlabelled
_BABBLE_PENALTY_DB = 2.5  # on audibility: one talker is harder to detect in a crowd
_EMPTY_BAND_SHARE = 10 ** (-58 / 10)  # of the talker's power: no microphone passes a weaker band
# Margins, and the cost at each. In heavy noise, listeners do slightly worse behind a suppressor.
_SUPPRESSOR_COST_DB = ((4, 10), (1.6, 0))
# The same for a low-pass: at an equal SII, the teacher puts it above steady noise by about this.
_LOW_PASS_COST_DB = ((4, 9), (1.2, 0))
# SNRs, and the cost at each: listeners confuse voices of similar level (Brungart, 2001).
_OVERLAP_COST_DB = ((3, 9), (4, 0))
_MAX_SUPPRESSED_SNR_DB = 18  # at a higher SNR a suppressor has too little effect to be detected
_HARMFUL_FAULT_SNR_DB = 9
_OVERLAP_SNR_DB, _NO_OVERLAP_SNR_DB = 6.0, 12.0

Labels = dict[str, np.ndarray]


class _Turn(NamedTuple):
    """One talker's interval of a scene."""

    samples: slice
    is_active: np.ndarray  # for each of those samples
    transfer: np.ndarray | None  # the room's modulation transfer
    rt60_s: float  # NaN with discrete echoes
    spans: list[slice]  # of frames, each with unchanged noises and faults

    def compute_powers(self, speech: np.ndarray) -> np.ndarray:
        """Return the talker's recent band powers, for each frame of the scene."""
        powers = compute_recent_powers(speech[self.samples], self.is_active)
        indices = np.arange(SCENE_FRAMES) - self.samples.start // FRAME_SAMPLES
        return powers.take(indices, 0, mode="clip")


def create_labels() -> Labels:
    """Return unlabelled targets: [frames, size] for each output."""
    return {name: np.full((SCENE_FRAMES, size), np.nan, "f4") for name, size in OUTPUTS.items()}


def count_frames_since(is_event: np.ndarray) -> np.ndarray:
    """Return for each frame the number of frames since the last event; 1e9 before the first."""
    frames = np.arange(len(is_event))
    return frames - np.maximum.accumulate(np.where(is_event, frames, -1e9))


def _to_samples(frames: slice) -> slice:
    return slice(frames.start * FRAME_SAMPLES, frames.stop * FRAME_SAMPLES)


def label_scene(scene: Scene, teacher: Teacher) -> Labels:
    """Return the targets of `scene`."""
    labels, audibility_db = create_labels(), np.full(SCENE_FRAMES, np.inf)
    if scene.source.turn_starts:
        gaps = describe_gaps(scene.gaps, SCENE_FRAMES)
        for turn in _split_turns(scene):
            _label_margins(labels, audibility_db, scene, teacher, turn, gaps)
            _label_acoustics(labels, scene, turn)
        _label_flags(labels, scene)
        _subtract_costs(labels)
    _label_talker(labels, audibility_db - _BABBLE_PENALTY_DB * scene.has_babble, scene)
    return labels


def _split_turns(scene: Scene) -> list[_Turn]:
    """Split at each change of talker, noise or fault, so that the labels change as sharply."""
    is_active = dilate_activity(scene.source.is_active, 0.1)
    dry: tuple[np.ndarray | None, float] = None, _DRY_RT60_S
    room = dry
    if scene.room is not None:
        has_echoes = scene.echo_snr_db is not None
        rt60_s = (
            np.nan if has_echoes else max(room_acoustics.compute_rt60_s(scene.room), _DRY_RT60_S)
        )
        room = room_acoustics.compute_modulation_transfer(scene.room), rt60_s
    changes = scene.noise_changes + ([scene.fault.start, scene.fault.end] if scene.fault else [])
    turns = []
    for start, end in pairwise([*scene.source.turn_starts, SCENE_SAMPLES]):
        cuts = {cut // FRAME_SAMPLES for cut in (start, end, *changes) if start <= cut <= end}
        spans = [slice(*pair) for pair in pairwise(sorted(cuts))]
        turn_room = dry if start == scene.dry_turn_start else room
        if spans:
            turns.append(_Turn(slice(start, end), is_active[start:end], *turn_room, spans))
    return turns


def _get_fault_shares(scene: Scene, span: slice) -> tuple[float, float]:
    """Return the masking by dropouts and by distortion in `span`, as shares of the speech."""
    fault = scene.fault
    if not fault or not fault.start // FRAME_SAMPLES <= span.start < fault.end // FRAME_SAMPLES:
        return 0.0, 0.0
    share = 10 ** (-fault.snr_db / 10)
    return (share, 0.0) if fault.is_dropout else (0.0, share)


def _label_margins(
    labels: Labels,
    audibility_db: np.ndarray,
    scene: Scene,
    teacher: Teacher,
    turn: _Turn,
    all_gaps: Gaps,
) -> None:
    """Label the margin as it is, without each cause, and with the noise alone."""
    transfer, compute_margins_db = turn.transfer, teacher.compute_margins_db
    if transfer is not None and scene.echo_snr_db is not None:  # the STI underrates a long echo
        transfer = np.minimum(transfer, 1 / (1 + 10 ** (-scene.echo_snr_db / 10)))
    powers = turn.compute_powers(scene.speech)
    wide_powers = turn.compute_powers(scene.wideband[0]) if scene.wideband else powers
    for span in turn.spans:
        power, samples = powers[span], _to_samples(span)
        loss, distortion = _get_fault_shares(scene, span)
        distortion = distortion + scene.distortion
        is_voice = scene.has_babble or scene.interferer is not None
        talker = wide_talker = describe_talker(power, transfer, loss + distortion)
        masker = wide_masker = describe_masker(scene.noise[samples], talker, is_voice=is_voice)
        if scene.wideband:
            wide_talker = describe_talker(wide_powers[span], transfer, loss + distortion)
            wide_masker = describe_masker(
                scene.wideband[1][samples], wide_talker, is_voice=is_voice
            )
        gaps = Gaps(*(values[span] for values in all_gaps))
        margin_db = compute_margins_db(talker, masker, gaps)
        labels["margin_db"][span] = labels["margin_without_db"][span] = margin_db[:, None]
        without = {0: (talker, masker._replace(power=0 * masker.power), gaps)}
        if transfer is not None:
            without[1] = describe_talker(power, None, loss + distortion), masker, gaps
        if scene.wideband:
            without[2] = wide_talker, wide_masker, gaps
        if scene.gaps or loss:
            no_gaps = Gaps(*np.ones((2, len(power))))
            without[3] = describe_talker(power, transfer, distortion), masker, no_gaps
        if np.any(distortion):
            without[4] = describe_talker(power, transfer, loss), masker, gaps
        for column, inputs in without.items():
            labels["margin_without_db"][span, column] = compute_margins_db(*inputs).clip(margin_db)
        audibility_db[span] = compute_margins_db(describe_talker(wide_powers[span]), wide_masker)


def _label_acoustics(labels: Labels, scene: Scene, turn: _Turn) -> None:
    speech = room_acoustics.compute_octave_powers(scene.speech[turn.samples]) / (
        turn.is_active.mean() + 1e-3
    )
    speech += 1e-12
    transfer = (
        room_acoustics.compute_modulation_transfer(None) if turn.transfer is None else turn.transfer
    )
    for span in turn.spans:
        noise = scene.noise[_to_samples(span)]
        noise_powers = (
            room_acoustics.compute_octave_powers(noise) + _EMPTY_BAND_SHARE * speech.sum()
        )
        band_snr_db = 10 * np.log10(speech / noise_powers)
        snr_db = 10 * np.log10(speech.sum() / (np.mean(noise**2) + 1e-20))
        labels["band_level_db"][span] = (10 * np.log10(speech / speech.sum())).clip(-60)
        labels["band_snr_db"][span] = band_snr_db.clip(*SNR_RANGE_DB)
        labels["snr_db"][span] = np.clip(snr_db, *SNR_RANGE_DB)
        if not (scene.is_suppressed or any(_get_fault_shares(scene, span))):
            labels["sti"][span] = sti.compute_sti(transfer, band_snr_db)
            labels["log_rt60_s"][span] = np.log(turn.rt60_s)


def _label_flags(labels: Labels, scene: Scene) -> None:
    if scene.is_suppressed:
        labels["suppressed"][labels["snr_db"] < _MAX_SUPPRESSED_SNR_DB] = 1
    elif not scene.is_gated:
        labels["suppressed"][:] = 0
    gap_starts = np.zeros(SCENE_FRAMES, bool)
    gap_starts[[min(start // FRAME_SAMPLES, SCENE_FRAMES - 1) for start, _ in scene.gaps[1:]]] = (
        True
    )
    labels["dropouts"][:, 0] = count_frames_since(gap_starts) < 400
    if (fault := scene.fault) and fault.is_dropout:
        frames = slice(fault.start // FRAME_SAMPLES, fault.end // FRAME_SAMPLES)
        labels["dropouts"][frames] = 1 if fault.snr_db < _HARMFUL_FAULT_SNR_DB else np.nan
    labels["clipped"][:] = 0
    if scene.is_clipped is not None:
        is_clipped = scene.is_clipped.reshape(SCENE_FRAMES, -1).mean(axis=1) > 0.1
        labels["clipped"][:, 0] = count_frames_since(is_clipped) < 100
    top_db = labels["band_level_db"][:, -1:]
    labels["narrow_band"][top_db < -55], labels["narrow_band"][top_db > -45] = 1, 0
    labels["overlapping"][:, 0] = _label_overlap(scene)


def _label_overlap(scene: Scene) -> np.ndarray:
    """Return 1 where two talkers of similar level have both been active for much of a second."""
    overlap = np.zeros(SCENE_FRAMES)
    if (interferer := scene.interferer) is not None:
        is_other_active = interferer.is_active[::FRAME_SAMPLES]
        is_both = is_other_active & scene.source.is_active[::FRAME_SAMPLES]
        level_db = 10 * np.log10(
            np.mean(interferer.samples**2) / (is_other_active.mean() + 1e-3) + 1e-9
        )
        if -level_db < _NO_OVERLAP_SNR_DB:
            overlap[count_frames_since(is_both) < 300] = np.nan
        if -level_db < _OVERLAP_SNR_DB:
            overlap[(compute_trailing_mean(is_both, 200) > 0.2) & (np.cumsum(is_both) > 60)] = 1
    return overlap


def _subtract_costs(labels: Labels) -> None:
    """Subtract what audibility does not explain, from each margin that still has its cause."""
    margins_db = np.hstack([labels[name] for name in MARGINS])  # as it is, then without each cause
    without_bandwidth_db = margins_db[:, 1 + CAUSES.index(BANDWIDTH), None]
    is_low_passed = (labels["narrow_band"] == 1) & (without_bandwidth_db > margins_db[:, :1] + 6)
    for cost_db, is_present, cause in (
        (np.interp(margins_db, *_SUPPRESSOR_COST_DB), labels["suppressed"] == 1, None),
        (np.interp(labels["snr_db"], *_OVERLAP_COST_DB), labels["overlapping"] != 0, NOISE),
        (np.interp(margins_db, *_LOW_PASS_COST_DB), is_low_passed, BANDWIDTH),
    ):
        has_cause = np.array([True, *(each != cause for each in CAUSES)])
        margins_db -= np.where(is_present & has_cause, np.nan_to_num(cost_db), 0)
    labels["margin_db"], labels["margin_without_db"] = np.hsplit(margins_db, [1])


def _label_talker(labels: Labels, audibility_db: np.ndarray, scene: Scene) -> None:
    """Label "talker" and "speaking", and unlabel other targets where they cannot be known."""
    is_active = scene.source.is_active[::FRAME_SAMPLES]
    pause_frames, active_frames = count_frames_since(is_active), np.cumsum(is_active)
    is_unknown = (pause_frames > _PAUSE_FRAMES) | (active_frames == 0)
    for edge in (scene.fault.start, scene.fault.end) if scene.fault else ():
        frame = edge // FRAME_SAMPLES
        is_unknown[frame:] |= np.cumsum(is_active[frame:]) < _FAULT_LATENCY_FRAMES
    for name, values in labels.items():
        values[is_unknown] = np.nan
        if name != "margin_db":
            values[audibility_db < _INAUDIBLE_DB] = np.nan
    if not scene.source.turn_starts:
        labels["margin_db"][:] = MARGIN_RANGE_DB[0]
    # A talker who fades in and out of the noise is still present between the glimpses.
    hold_frames = np.where(audibility_db < -14.5, 1, 200)
    is_audible = count_frames_since(audibility_db > _AUDIBLE_DB) < hold_frames
    is_ambiguous = (~is_audible & (audibility_db > _INAUDIBLE_DB)) | (active_frames < _ONSET_FRAMES)
    for name, frame_count in ("talker", _TALKER_FRAMES), ("speaking", _SPEAKING_FRAMES):
        is_recent = pause_frames < frame_count
        labels[name][:, 0] = np.where(is_recent & is_ambiguous, np.nan, is_recent & is_audible)
        if scene.interferer is not None:  # in the talker's pauses, the other is a talker too
            is_other = count_frames_since(scene.interferer.is_active[::FRAME_SAMPLES]) < frame_count
            labels[name][is_other & ~is_recent] = np.nan
