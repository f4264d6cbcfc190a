"""The model's central surface, and the intervals that draws put around a figure taken from it."""

import numpy as np
from scipy.special import stdtrit

from catsearch.analysis.rows import REPLICATES
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.draws import distinct_rows
from catsearch.gp.threads import one_thread

LEADERS = 3  # members that are evaluated on a large sample; a small one then adds what the others change


def central(ensemble: Ensemble, points: Points, most: int | None = None) -> np.ndarray:
    """The weighted average of the medians of all members, or of the `most` heaviest."""
    kept, total = np.argsort(-ensemble.weights, kind="stable")[:most], np.zeros(points.n_rows)
    with one_thread():
        for k in kept:
            member, weight = ensemble.members[k], ensemble.weights[k] / ensemble.weights[kept].sum()
            first, sets = distinct_rows(member, points)
            median = member.transform.inverse(member.mean(points.take(first)))
            total += weight * np.clip(median, *ensemble.limits)[sets]
    return total


def anchor_count(ensemble: Ensemble) -> int:
    """The error of kriging varies over the gaps between runs, so more runs need more anchors."""
    return int(np.clip(2 * len(ensemble.runs), 64, 512))


def replicate_error(by_replicate: np.ndarray) -> np.ndarray:
    """The standard error of an average over replicates, which run along the first axis."""
    return by_replicate.std(axis=0, ddof=1) / np.sqrt(len(by_replicate))


def sampling_reach(error: np.ndarray, level: float) -> np.ndarray:
    """Half the width of the interval for a standard error from the replicates."""
    return error * stdtrit(REPLICATES - 1, 0.5 + level / 2)


def interval(
    estimate: np.ndarray, drawn: np.ndarray, down: np.ndarray | float, up: np.ndarray | float, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The central range of the draws (last axis) and the Monte Carlo reaches, added in quadrature."""
    low, high = np.quantile(drawn, [0.5 - level / 2, 0.5 + level / 2], axis=-1, method="weibull")
    return (
        estimate - np.hypot(np.maximum(estimate - low, 0), down),
        estimate + np.hypot(np.maximum(high - estimate, 0), up),
    )
