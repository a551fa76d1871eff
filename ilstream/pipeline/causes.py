"""The five causes of a loss, and the rule that selects the main one."""

import numpy as np

from ilstream.compiled import kernel

CAUSES = ("noise", "reverberation", "bandwidth", "dropouts", "distortion")
NOISE, REVERBERATION, BANDWIDTH, DROPOUTS, DISTORTION = CAUSES
CAUSE_BY_CODE = (None, *CAUSES)  # kernels store a cause as its index here
NOISE_CODE, BANDWIDTH_CODE, _DISTORTION_CODE = map(
    CAUSE_BY_CODE.index, (NOISE, BANDWIDTH, DISTORTION)
)

NO_LOSS_IL = 0.98  # from here up, no cause is named
_MIN_ODDS_RATIO = 1.3  # by which removing a cause must raise the odds of understanding a word


@kernel
def find_cause_code(il: float, il_without: np.ndarray, is_suppressed: bool) -> int:
    """Return the code of the cause whose removal gains most; 0 if none is worth removing.

    Noise behind a suppressor is not audible as noise, so it is reported as distortion.
    """
    best_il, code = 0.0, 0
    for index, candidate_il in enumerate(il_without):
        if candidate_il > best_il:
            best_il, code = candidate_il, index + 1
    if not il < NO_LOSS_IL or best_il * (1 - il) <= _MIN_ODDS_RATIO * il * (1 - best_il):
        return 0
    return _DISTORTION_CODE if is_suppressed and code == NOISE_CODE else code


def find_main_cause(il: float, il_without: list[float], is_suppressed: bool) -> str | None:
    """Return the name of the cause that `find_cause_code` selects."""
    return CAUSE_BY_CODE[find_cause_code(il, np.array(il_without), is_suppressed)]
