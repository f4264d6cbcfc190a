"""How the levels of a factor relate under the whole weighted model."""

from typing import NamedTuple

import numpy as np

from catsearch.kernels.factorised import correlation_of
from catsearch.model.clustering import Grouping, as_grouping, cuts, distances
from catsearch.model.ensemble import Ensemble


class Relations(NamedTuple):
    """In level codes."""

    groups: Grouping  # one group when no grouping is supported
    order: tuple[int, ...] | None
    together: np.ndarray  # (C, C): the probability that two levels fall in one group
    distance: np.ndarray  # (C, C): root mean square gap between the levels' responses, in the units of y


def level_correlation(ensemble: Ensemble, factor: int) -> np.ndarray:
    """The prior correlation between levels at equal other inputs, averaged over the members."""
    matrices = [correlation_of(member.level_covariance(factor)) for member in ensemble.members]
    return np.tensordot(ensemble.weights, matrices, 1)


def relations(ensemble: Ensemble, factor: int) -> Relations:
    runs = ensemble.leader.runs
    count = runs.n_levels[factor]
    points = runs.points.take(slice(40)).at_each_level(factor, count)
    distance = distances(ensemble.law(points, noise=False).moments()[0].reshape(count, -1))
    clear = [membership for width, membership in cuts(distance) if width > 0.65]
    membership = clear[0] if clear else np.zeros(count)
    return Relations(as_grouping(membership), None, 1.0 * (membership[:, None] == membership), distance)
