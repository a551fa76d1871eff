"""Selects, for each block, the channel whose talker is best understood."""

from collections import defaultdict
from dataclasses import dataclass
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from ilstream.pipeline.rows import MASKED, SPEECH, ChannelResults


class ChannelSelectionParameters(NamedTuple):
    """When a candidate channel replaces the selected one."""

    ceiling_margin_db: float = 20.0  # above this every word is understood, so channels are equal
    level_weight: float = 0.1  # dB of advantage per dB of level: a microphone beats its crosstalk
    max_level_advantage_db: float = 3.0
    advantage_decay: float = 0.98  # per block
    switch_advantage_db: float = 40.0  # summed over blocks: 10 dB wins in 0.5 s, 0.8 dB eventually
    turn_block_count: int = 3  # of speaking during a pause of the selected channel
    same_talker_turn_block_count: int = 25  # a noisier microphone detects the same pause late
    same_talker_share: float = 0.4  # of simultaneous speaking, above which it is one talker
    share_smoothing: float = 0.05  # per block
    new_talker_power_ratio: float = 1.6  # the same talker's pause would lower the power instead


PARAMETERS = ChannelSelectionParameters()

_FIELDS = "state", "is_speaking", "il", "normal_margin_db", "level_dbfs"
_ChannelValues = dict[str, list[Any]]  # those fields of one channel's rows


@dataclass(slots=True)
class _CandidateChannel:
    """Running statistics of one channel against the selected one."""

    advantage_db: float = 0.0
    # Over the blocks in which the selected channel is speaking:
    speaking_share: float = 0.0
    masked_share: float = 0.0
    mean_power: float = 0.0
    compared_count: int = 0
    # Over the latest run of blocks in which only this channel is speaking:
    solo_count: int = 0
    solo_power_sum: float = 0.0

    def add_block(self, own: _ChannelValues, selected: _ChannelValues, block: int) -> bool:
        """Update the statistics, and return whether this channel should now be selected."""
        is_speaking, is_masked = own["is_speaking"][block], own["state"][block] == MASKED
        power = 10 ** (own["level_dbfs"][block] / 10)
        switch_db = PARAMETERS.switch_advantage_db
        if selected["is_speaking"][block]:
            self.speaking_share += PARAMETERS.share_smoothing * (is_speaking - self.speaking_share)
            self.compared_count += 1
            weight = max(PARAMETERS.share_smoothing, 1 / self.compared_count)
            self.masked_share += weight * (is_masked - self.masked_share)
            self.mean_power += weight * (power - self.mean_power)
            self.solo_count, self.solo_power_sum = 0, 0.0
            if is_speaking:
                decayed_db = PARAMETERS.advantage_decay * self.advantage_db
                advantage_db = decayed_db + _compute_advantage_db(own, selected, block)
                self.advantage_db = max(advantage_db, -switch_db)
            return self.advantage_db > switch_db
        self.solo_count = self.solo_count + 1 if is_speaking else 0
        self.solo_power_sum = self.solo_power_sum + power if is_speaking else 0.0
        if is_masked and isnan(selected["il"][block]):  # a masked party, unless always masked
            return self.compared_count > 0 and self.masked_share < PARAMETERS.same_talker_share
        if not is_speaking or selected["state"][block] != SPEECH:
            return is_speaking
        # The selected channel's pause may be masked speech, so a better margin still counts.
        advantage_db = _compute_advantage_db(own, selected, block)
        self.advantage_db += max(0.0, advantage_db - PARAMETERS.max_level_advantage_db)
        new_talker_power = PARAMETERS.new_talker_power_ratio * self.mean_power
        has_risen = self.solo_power_sum > new_talker_power * self.solo_count > 0
        turn_count = PARAMETERS.turn_block_count
        if self.speaking_share > PARAMETERS.same_talker_share and not has_risen:
            turn_count = PARAMETERS.same_talker_turn_block_count
        return self.solo_count >= turn_count or self.advantage_db > switch_db


class ChannelSelector:
    """Keeps the selected channel until another qualifies. Channels count from 0 here.

    A channel with a talker qualifies if the selected one has none, if it speaks during a pause of
    the selected one, or if it has had the better margin for a while. With no talker on any
    channel, a new masking sound qualifies too.
    """

    def __init__(self) -> None:
        self.channel = 0
        self._has_had_talker = False
        self._candidates: dict[int, _CandidateChannel] = defaultdict(_CandidateChannel)

    def process(self, channels: dict[int, ChannelResults]) -> ChannelResults:
        """Return the selected channel's results for each block, with "channel" set."""
        if self.channel not in channels:
            self.channel = min(channels)
        results = channels[self.channel]
        if len(channels) == 1:
            results.rows["channel"] = self.channel + 1
            return results
        initial_channel = self.channel
        # Duplicate channels share one object, here and in `values`.
        distinct_rows = {id(each): each.rows for each in channels.values()}
        values_by_id = {
            key: {name: rows[name].tolist() for name in _FIELDS}
            for key, rows in distinct_rows.items()
        }
        values = {channel: values_by_id[id(each)] for channel, each in channels.items()}
        selection = [self._select_channel(values, block) for block in range(len(results.rows))]
        if selection.count(initial_channel) < len(selection):
            results = ChannelResults(results.rows.copy(), results.spectrogram.copy())
            for block, channel in enumerate(selection):
                for target, source in zip(results, channels[channel], strict=True):
                    target[block] = source[block]
        results.rows["channel"] = np.add(selection, 1)
        return results

    def _select_channel(self, channels: dict[int, _ChannelValues], block: int) -> int:
        selected = channels[self.channel]
        self._has_had_talker |= selected["state"][block] == SPEECH
        qualified = [
            channel
            for channel, own in channels.items()
            if own is not selected and self._candidates[channel].add_block(own, selected, block)
        ]
        if qualified:
            best = min(qualified)
            for channel in qualified:
                if _compute_advantage_db(channels[channel], channels[best], block) > 0:
                    best = channel
            previous = _CandidateChannel(speaking_share=self._candidates[best].speaking_share)
            self._candidates = defaultdict(_CandidateChannel, {self.channel: previous})
            self.channel = best
        elif not self._has_had_talker and isnan(selected["il"][block]):
            # Prefer a channel with masking sound to one with no reading.
            masked = (index for index, own in channels.items() if not isnan(own["il"][block]))
            self.channel = min(masked, default=self.channel)
        return self.channel


def _compute_advantage_db(own: _ChannelValues, other: _ChannelValues, block: int) -> float:
    """Return how much better the talker of `own` is understood than that of `other`."""
    ceiling_db, limit_db = PARAMETERS.ceiling_margin_db, PARAMETERS.max_level_advantage_db
    own_db, other_db = own["normal_margin_db"][block], other["normal_margin_db"][block]
    level_db = PARAMETERS.level_weight * (own["level_dbfs"][block] - other["level_dbfs"][block])
    level_db = min(max(level_db, -limit_db), limit_db)
    return min(own_db, ceiling_db) - min(other_db, ceiling_db) + level_db
