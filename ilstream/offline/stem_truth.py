"""Relabels a mix's readings with the ground truth from its dialogue stem."""

from typing import NamedTuple

import numpy as np

from ilstream.pipeline.causes import CAUSE_BY_CODE, DROPOUTS, NOISE_CODE
from ilstream.pipeline.rows import MASKED, NO_SPEECH, SPEECH, create_rows


class StemTruthParameters(NamedTuple):
    """How the stem's readings and the mix's are combined. Counts are of blocks."""

    max_detection_delay_count: int = 5  # the mix's meter may detect a word this much later
    lost_margin_db: float = -15.0  # of a word that it does not detect
    max_pause_count: int = 20  # a longer gap between words is no part of the dialogue
    competing_voice_srt_db: float = -6.0  # the SNR at which another voice masks half the words


PARAMETERS = StemTruthParameters()
# The fields that describe the mix itself, and so are never relabelled or held.
_INPUT_FIELDS = "time_s", "level_dbfs", "flags", "channel", "laeq_db", "band_level_dbfs"


class StemTruth(NamedTuple):
    """The ground truth for each block, from the stem."""

    stem_rows: np.ndarray
    is_dialogue: np.ndarray
    is_muted: np.ndarray  # the stem's sound is absent from the mix
    # The SNR under a louder voice, which the mix's meter may follow; elsewhere infinite.
    voice_snr_db: np.ndarray


def find_dialogue(stem_rows: np.ndarray) -> np.ndarray:
    """Return which blocks are words or short pauses, without the hold after a line's last word."""
    words = np.r_[-np.inf, np.flatnonzero(stem_rows["is_speaking"]), np.inf]
    indices = np.arange(len(stem_rows))
    gap_counts = (
        words[words.searchsorted(indices)] - words[words.searchsorted(indices, "right") - 1]
    )
    return (stem_rows["state"] == SPEECH) & (gap_counts <= PARAMETERS.max_pause_count)


def relabel_rows(mix_rows: np.ndarray, truth: StemTruth, slope_per_db: float) -> np.ndarray:
    """Return rows that are speech exactly where the stem is, and have no reading elsewhere."""
    indices, is_word = np.arange(len(mix_rows)), truth.stem_rows["is_speaking"] > 0
    # A pause holds the last word's reading, since the music may swell between lines.
    word_indices = np.maximum.accumulate(np.where(is_word, indices, 0))
    detected = np.r_[np.flatnonzero(mix_rows["state"] == SPEECH), np.iinfo(int).max]
    next_detected = detected[detected.searchsorted(word_indices)]
    is_detected = next_detected - word_indices <= PARAMETERS.max_detection_delay_count
    is_muted = truth.is_muted[word_indices]
    is_detected &= ~is_muted
    rows = mix_rows[np.where(is_detected, next_detected, word_indices)]

    limit_db = truth.voice_snr_db[word_indices] - PARAMETERS.competing_voice_srt_db
    limit_db[truth.voice_snr_db[word_indices] >= 0] = np.inf  # the meter follows the louder voice
    limit_db[~is_detected] = PARAMETERS.lost_margin_db
    is_limited = ~(rows["margin_db"] <= limit_db)
    limited = rows[is_limited]
    limited["margin_db"] = limit_db[is_limited].clip(PARAMETERS.lost_margin_db)
    limited["il"] = 1 / (1 + np.exp(-slope_per_db * limited["margin_db"]))
    limited["il_by_listener"] = np.fmin(limited["il_by_listener"], limited["il"][:, None])
    rows[is_limited] = limited

    stem_il = truth.stem_rows["il"][word_indices]
    has_causes = np.isfinite(truth.stem_rows["il_without"][word_indices, 0])
    lost = np.flatnonzero((is_limited | ~is_detected) & has_causes)
    codes = np.where(is_muted[lost], CAUSE_BY_CODE.index(DROPOUTS), NOISE_CODE)
    rows["cause"][lost], rows["il_without"][lost] = codes, rows["il"][lost, None]
    rows["il_without"][lost, codes - 1] = np.fmax(stem_il, rows["il"])[lost]

    is_dialogue = truth.is_dialogue
    rows[~is_dialogue] = create_rows(1)
    for name in _INPUT_FIELDS:
        rows[name] = mix_rows[name]
    has_sound = np.isin(mix_rows["state"], (SPEECH, MASKED))
    rows["state"] = np.select([is_dialogue, has_sound], [SPEECH, NO_SPEECH], mix_rows["state"])
    rows["is_speaking"], rows["cuts_off"] = is_word, False
    rows["unheld_margin_db"] = rows["margin_db"]
    rows["onset_s"] = rows["recovery_s"] = rows["onset_depth"] = np.nan
    return rows
