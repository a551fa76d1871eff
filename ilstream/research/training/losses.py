"""The training loss: each output's error, and the disagreement between a scene's two views."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, binary_cross_entropy_with_logits, huber_loss

from ilstream.models.outputs import COLUMNS, ERRORS, MARGINS, OUTPUTS
from ilstream.pipeline.causes import CAUSES, DISTORTION

# The weight of each output's cross-entropy. For a margin, that is the cross-entropy of `il`.
_CROSS_ENTROPY_WEIGHTS = {
    "margin_db": 1.5,
    "margin_without_db": 0.14,
    "talker": 0.7,
    "speaking": 0.25,
    "suppressed": 0.1,
    "dropouts": 0.12,
    "clipped": 0.03,
    "narrow_band": 0.02,
    "overlapping": 0.25,
}
# The weight of each output's Huber loss, and the error up to which that is quadratic.
_HUBER_WEIGHTS = {
    "margin_db": 0.03,
    "margin_without_db": 0.003,
    "sti": 4.0,
    "log_rt60_s": 1.0,
    "snr_db": 0.028,
    "band_snr_db": 0.0012,
    "band_level_db": 0.0008,
}
_HUBER_DELTAS = {"sti": 0.01, "log_rt60_s": 0.05}
_HUBER_DELTA_DB = 2.0
_UNCERTAINTY_WEIGHT = 0.02  # of the Laplace likelihood that trains the expected errors
_DELTA_LOSS_WEIGHT = 0.004  # of the error in the margin's change from block to block
_NO_TALKER_WEIGHT = 0.25  # of the lowest margin, as the target for sound without a talker
# Of the difference between two views: in `il` over 2 s, in the margin and in "talker".
_CONSISTENCY_WEIGHTS = (440.0, 0.06, 1.0)
_CONSISTENCY_DELTA_IL = 0.015
# A fault's evidence differs between the views, so at full weight the network learns to ignore it.
_FAULT_CONSISTENCY_SHARE = 0.1

_MARGIN, _TALKER = COLUMNS["margin_db"], COLUMNS["talker"]
_DISTORTION = int(np.r_[COLUMNS["margin_without_db"]][CAUSES.index(DISTORTION)])
_FAULT_FLAGS = [COLUMNS["suppressed"], COLUMNS["dropouts"]]


def _expand_to_columns(values: dict[str, float], default: float = 0.0) -> Tensor:
    return torch.tensor(
        [values.get(n, default) for n, size in OUTPUTS.items() for _ in range(size)]
    )


def _subtract_views(values: Tensor) -> Tensor:
    return values[::2] - values[1::2]


class Loss(nn.Module):
    """Takes [rows, blocks, columns]. If `is_paired`, rows 2n and 2n + 1 are one scene's views."""

    def __init__(self, slope_per_db: float) -> None:
        super().__init__()
        self._slope_per_db = slope_per_db
        self.slopes = nn.Buffer(_expand_to_columns(dict.fromkeys(MARGINS, slope_per_db), 1.0))
        self.cross_entropy_weights = nn.Buffer(_expand_to_columns(_CROSS_ENTROPY_WEIGHTS))
        self.huber_weights = nn.Buffer(_expand_to_columns(_HUBER_WEIGHTS))
        self.deltas = nn.Buffer(_expand_to_columns(_HUBER_DELTAS, _HUBER_DELTA_DB))
        self.error_columns = nn.Buffer(torch.tensor([COLUMNS[name] for name in ERRORS]))
        self.estimate_columns = nn.Buffer(torch.tensor([COLUMNS[n] for n in ERRORS.values()]))

    def forward(
        self, outputs: Tensor, targets: Tensor, block_weights: Tensor, is_paired: bool
    ) -> Tensor:
        """Return the mean loss. Targets that are NaN do not count."""
        weights, targets = block_weights * targets.isfinite(), targets.float().nan_to_num()
        has_no_talker = (targets[..., _TALKER] == 0).all(1, keepdim=True)
        weights[..., _MARGIN] *= torch.where(has_no_talker, _NO_TALKER_WEIGHT, 1.0)
        inputs = outputs, targets, weights
        loss = self._compute_error_loss(*inputs)
        return loss + self._compute_consistency_loss(*inputs) if is_paired else loss

    def _compute_error_loss(self, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        slopes, deltas = self.slopes, self.deltas
        shares = torch.where(slopes == 1, targets.clamp(0, 1), torch.sigmoid(slopes * targets))
        entropies = binary_cross_entropy_with_logits(slopes * outputs, shares, reduction="none")
        errors = deltas * huber_loss(outputs / deltas, targets / deltas, reduction="none")
        losses = self.cross_entropy_weights * entropies + self.huber_weights * errors

        change_db, target_change_db = (
            values[..., _MARGIN].diff(dim=1) for values in (outputs, targets)
        )
        delta_loss = huber_loss(
            change_db, target_change_db, reduction="none", delta=_HUBER_DELTA_DB
        )
        delta_weights = weights[:, 1:, _MARGIN] * weights[:, :-1, _MARGIN]

        columns, log_scales = self.estimate_columns, outputs.index_select(-1, self.error_columns)
        residuals = (outputs - targets)[..., columns].detach().abs() + deltas[columns] / 2
        laplace_loss = log_scales + residuals * (-log_scales).exp()
        return (
            (weights * losses).sum(-1).mean()
            + _DELTA_LOSS_WEIGHT * (delta_weights * delta_loss).mean()
            + _UNCERTAINTY_WEIGHT * (weights[..., columns] * laplace_loss).sum(-1).mean()
        )

    def _compute_consistency_loss(
        self, outputs: Tensor, targets: Tensor, weights: Tensor
    ) -> Tensor:
        """Without this, trimming 30 ms from a noisy recording moves its score by 0.1."""
        margin_db, target_db = outputs[..., _MARGIN], targets[..., _MARGIN]
        weights = torch.minimum(weights[::2], weights[1::2])
        has_distortion = targets[..., _DISTORTION] > target_db + 1
        has_fault = (targets[..., _FAULT_FLAGS] == 1).any(-1) | has_distortion
        is_faulty = (has_fault[::2] & (weights[..., _DISTORTION] > 0)).any(1, keepdim=True)
        shares = torch.where(is_faulty, _FAULT_CONSISTENCY_SHARE, 1.0)
        il, target_il = (torch.sigmoid(self._slope_per_db * db) for db in (margin_db, target_db))
        il_difference = weights[..., _MARGIN] * _subtract_views(il - target_il)
        mean_difference = avg_pool1d(il_difference, kernel_size=20, stride=5)
        differences_db = _subtract_views(margin_db), _subtract_views(target_db)
        margin_loss = huber_loss(*differences_db, reduction="none", delta=_HUBER_DELTA_DB)
        has_same_target = weights[..., _TALKER] * _subtract_views(targets[..., _TALKER]).eq(0)
        terms = (
            shares
            * huber_loss(
                mean_difference,
                0 * mean_difference.detach(),
                reduction="none",
                delta=_CONSISTENCY_DELTA_IL,
            ),
            shares * weights[..., _MARGIN] * margin_loss,
            has_same_target * _subtract_views(outputs[..., _TALKER].sigmoid()) ** 2,
        )
        weighted = [w * term.mean() for w, term in zip(_CONSISTENCY_WEIGHTS, terms, strict=True)]
        return torch.stack(weighted).sum()
