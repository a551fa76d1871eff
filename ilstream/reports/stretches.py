"""The worst stretches of a recording."""

from ilstream.results.result import Result
from ilstream.results.stretches import Stretch


def worst_stretches(result: Result, count: int = 10) -> list[Stretch]:
    """List the stretches in which most words are lost.

    Args:
        result: from `ilstream.analyze`.
        count: the maximum number of stretches.

    Returns:
        Stretches ranked by depth times length, worst first. Each has `start_s`, `end_s`,
        `mean_il`, `lowest_il`, `cause`, `masked`, `noise_reduction_db` and `action`.

    Example:
        >>> noise = np.random.default_rng(0).normal(0, 0.1, len(speech))
        >>> worst_stretches(ilstream.analyze(speech + noise, 16_000), count=1)[0].cause
        'noise'
    """
    return result.ranked_stretches[:count]
