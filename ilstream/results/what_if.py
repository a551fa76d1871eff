"""Predicts the score and the STI after a change of the noise or of the reverberation time.

Noise: a block's margin is treated as the sum of two masking powers, that of the noise and that of
everything else. The model's margin without noise gives the split, and the noise's part is scaled.
Where a dialogue stem was really remixed, the measured margins replace this estimate.

Reverberation: an ideal room, a direct sound plus an exponential tail, is fitted to the estimated
STI, reverberation time and band SNRs. Its tail is changed as absorption would change it, and each
margin moves with the STI.
"""

from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ilstream.acoustics.sti import MODULATIONS_HZ, compute_sti
from ilstream.pipeline.causes import CAUSES, NOISE, REVERBERATION
from ilstream.pipeline.readings import BlockColumns
from ilstream.results.room import RoomSummary
from ilstream.results.smoothing import compute_moving_mean
from ilstream.text.ratings import GOOD_IL


class WhatIfParameters(NamedTuple):
    """The first three are fitted to remixed training scenes, by scripts/fit_what_if.py."""

    margin_db_per_decade: float = 9.08  # of masking power
    margin_db_per_noise_db: float = 0.792  # in steady noise
    fluctuation_weight: float = 0.181  # lowers that slope, per dB by which the margin fluctuates
    fluctuation_block_count: int = 30
    margin_db_per_sti: float = 30.0  # the STI spans 30 dB of SNR
    max_margin_db: float = 30.0
    dry_rt60_s: float = 0.2  # under this, the estimate says nothing about the direct sound
    max_advised_reduction_db: int = 40
    min_advised_rt60_s: float = 0.3


PARAMETERS = WhatIfParameters()

# An optional column, [blocks, reductions]: each margin measured with this much less background.
REMIX_COLUMN = "remix_margin_db"
REMIX_REDUCTIONS_DB = (3, 6, 10, 14, 19, 25, 32, 40)


class Prediction(NamedTuple):
    """What `Result.what_if` returns. A figure is None if the result lacks its inputs."""

    score: float | None
    sti: float | None


class Remedy(NamedTuple):
    """The changes that together reach a good score; None for a change that is not needed."""

    noise_reduction_db: float | None = None
    rt60_s: float | None = None


class Predictor:
    """Predictions for the readings of `selection`, most of which must have `il_without`."""

    def __init__(
        self,
        columns: BlockColumns,
        selection: np.ndarray,
        room: RoomSummary,
        parameters: WhatIfParameters = PARAMETERS,
    ) -> None:
        self._room, self._parameters = room, parameters
        self._margin_db = margin_db = columns["margin_db"][selection]
        self._remix_db = columns[REMIX_COLUMN][selection] if REMIX_COLUMN in columns else None
        # il = logistic(slope * margin), with a slope that depends on the model and the listener.
        logits = _compute_logit(columns["il"][selection])
        self._slope_per_db = (logits @ margin_db + 5e-7) / (margin_db @ margin_db + 1e-6)
        il_without = columns["il_without"][selection].astype(float)
        self._noiseless_db, self._dry_db = (
            np.fmin(  # a masked block has no `il_without`, and is assumed to be otherwise clear
                _compute_logit(il_without[:, CAUSES.index(cause)]) / self._slope_per_db,
                parameters.max_margin_db,
            ).clip(margin_db)
            for cause in (NOISE, REVERBERATION)
        )

    def predict_score(self, noise_db: float = 0.0, rt60_s: float | None = None) -> float | None:
        """Return the score with the noise changed by `noise_db`, in a room of `rt60_s`."""
        margin_db = self._predict_margins_db(noise_db)
        if rt60_s is not None:
            if self._room.sti is None:
                return None
            sti_change = self._compute_sti(noise_db, rt60_s) - self._compute_sti(noise_db, None)
            change_db = self._parameters.margin_db_per_sti * sti_change
            # With other noise, the model's margin without reverberation is no longer the limit.
            limit_db = np.inf if noise_db else self._dry_db
            margin_db = np.minimum(margin_db + change_db, limit_db)
        return float(np.mean(1 + np.tanh(self._slope_per_db * margin_db / 2)) / 2)

    def predict_sti(self, noise_db: float = 0.0, rt60_s: float | None = None) -> float | None:
        """Return the STI after the same changes."""
        if self._room.sti is None:
            return None
        change = self._compute_sti(noise_db, rt60_s) - self._compute_sti(0, None)
        return min(max(self._room.sti + change, 0.0), 1.0)

    def find_noise_reduction_db(self, rt60_s: float | None = None) -> float | None:
        """Return the fewest whole dB that reach a good score; None if no reduction does."""
        reductions_db = range(self._parameters.max_advised_reduction_db + 1)
        index = bisect_left(reductions_db, True, key=lambda db: self._is_good(-db, rt60_s))
        return float(index) if index in reductions_db else None

    def find_room_remedy(self) -> Remedy | None:
        """Return the longest reverberation time that is enough, with less noise if necessary."""
        if self._room.rt60_s is None:
            return None
        shortest, current = round(10 * self._parameters.min_advised_rt60_s), self._room.rt60_s
        candidates_s = [tenths / 10 for tenths in range(round(10 * current) - 1, shortest - 1, -1)]
        index = bisect_left(candidates_s, True, key=lambda rt60_s: self._is_good(0, rt60_s))
        if index < len(candidates_s):
            return Remedy(None, candidates_s[index])
        for rt60_s in candidates_s[len(candidates_s) // 2 :][:1] + candidates_s[-1:]:
            if reduction_db := self.find_noise_reduction_db(rt60_s):
                return Remedy(reduction_db, rt60_s)
        return None

    def _is_good(self, noise_db: float, rt60_s: float | None) -> bool:
        score = self.predict_score(noise_db, rt60_s)
        return score is not None and score >= GOOD_IL

    @cached_property
    def _noise_slopes(self) -> np.ndarray:
        """The dB of margin per dB of noise. Music and speech have gaps, which flatten it."""
        margin_db, count = self._margin_db, self._parameters.fluctuation_block_count
        deviation_db = abs(margin_db - compute_moving_mean(margin_db, count))
        fluctuation_db = compute_moving_mean(deviation_db, 2 * count)
        flattening = np.exp(-self._parameters.fluctuation_weight * fluctuation_db)
        return self._parameters.margin_db_per_noise_db * flattening

    def _predict_margins_db(self, noise_db: float) -> np.ndarray:
        scale_db = self._parameters.margin_db_per_decade / np.log(10)
        total, rest = np.exp(-self._margin_db / scale_db), np.exp(-self._noiseless_db / scale_db)
        noise = (total - rest) * np.exp(self._noise_slopes * noise_db / scale_db)
        estimate_db = -scale_db * np.log(rest + noise)
        if self._remix_db is None or noise_db >= 0:
            return estimate_db
        steps_db = (0, *REMIX_REDUCTIONS_DB)
        weights = [np.interp(-noise_db, steps_db, row) for row in np.eye(len(steps_db))]
        measured_db = np.column_stack([self._margin_db, self._remix_db]) @ weights
        return np.where(np.isnan(measured_db), estimate_db, measured_db)

    @cached_property
    def _ideal_room(self) -> tuple[float, float]:
        """The reverberation time and direct-to-reverberant ratio that give the estimated STI."""
        sti, rt60_s = self._room.sti, self._room.rt60_s
        rooms: list[tuple[float, float]]  # by rising STI
        if rt60_s is not None and rt60_s >= self._parameters.dry_rt60_s:
            rooms = [(rt60_s, ratio) for ratio in np.geomspace(0.01, 100, 128).tolist()]
        else:  # assume a listener in the diffuse field
            longest_s = 10 if rt60_s is None else self._parameters.dry_rt60_s
            rooms = [(time_s, 0.0) for time_s in np.geomspace(longest_s, 0.02, 128).tolist()]
        index = bisect_left(rooms, sti or 0, key=lambda room: self._compute_room_sti(*room))
        return rooms[min(index, len(rooms) - 1)]

    def _compute_sti(self, noise_db: float, rt60_s: float | None) -> float:
        """Return the ideal room's STI. The reverberant energy is proportional to `rt60_s`."""
        old_rt60_s, direct_ratio = self._ideal_room
        rt60_s = old_rt60_s if rt60_s is None else max(rt60_s, 1e-3)
        return self._compute_room_sti(rt60_s, direct_ratio * old_rt60_s / rt60_s, noise_db)

    def _compute_room_sti(self, rt60_s: float, direct_ratio: float, noise_db: float = 0) -> float:
        tail = 1 / (1 + 2j * np.pi * MODULATIONS_HZ * rt60_s / np.log(1e6))  # Schroeder's MTF
        transfer = abs(direct_ratio + tail) / (direct_ratio + 1)
        return compute_sti(transfer, np.array(self._room.band_snr_db) - noise_db)


def _compute_logit(il: np.ndarray) -> np.ndarray:
    il = il.clip(1e-12, 1 - 1e-12)
    return np.log(il / (1 - il))
