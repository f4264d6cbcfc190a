"""How the levels of a factor relate under the whole weighted model."""

from typing import NamedTuple

import numpy as np

from catsearch.ensemble.average import Ensemble
from catsearch.gp.clustering import Grouping, as_grouping
from catsearch.levels.grouping import supported_groups, together
from catsearch.levels.ordering import supported_order
from catsearch.levels.responses import Responses


class Relations(NamedTuple):
    """In level codes."""

    groups: Grouping  # one group when no grouping is supported
    order: tuple[int, ...] | None
    together: np.ndarray  # (C, C): the probability that two levels fall in one group
    distance: np.ndarray  # (C, C): root mean square gap between the levels' responses, in the units of y


def level_correlation(ensemble: Ensemble, factor: int) -> np.ndarray:
    """The prior correlation between levels at equal other inputs, averaged over the members that have one."""
    matrices = [member.level_correlation(factor) for member in ensemble.members]
    if not (known := [k for k, matrix in enumerate(matrices) if matrix is not None]):
        return np.eye(ensemble.runs.n_levels[factor])
    return np.average(np.array([matrices[k] for k in known]), axis=0, weights=ensemble.weights[known])


def level_groups(ensemble: Ensemble, factor: int) -> Grouping:
    """The groups alone, for the outer folds: the same tests, on draws that are cheaper to make."""
    responses = Responses(ensemble, factor, joint=False)
    return _as_groups(supported_groups(responses), responses.count)


def relations(ensemble: Ensemble, factor: int) -> Relations:
    """Groups and order, from the levels' predicted responses and their uncertainty. See docs/levels.md."""
    responses = Responses(ensemble, factor)
    membership = supported_groups(responses)
    order = supported_order(responses, membership)
    return Relations(
        _as_groups(membership, responses.count),
        None if order is None else tuple(order.tolist()),
        together(responses, membership),
        responses.distance,
    )


def _as_groups(membership: np.ndarray | None, count: int) -> Grouping:
    return as_grouping(np.zeros(count) if membership is None else membership)
