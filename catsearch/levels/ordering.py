"""Whether the levels of a factor lie along one path, as they do when their labels hide a number."""

import numpy as np

from catsearch.gp.clustering import distances, seriate
from catsearch.levels.responses import Responses, axis_deviations

SIGNIFICANCE = 0.025
_LEAST_TAU = 0.85  # Kendall's, between the order and those of the draws
_LEAST_INNER_TAU = 0.7  # the same within groups
_LANDMARKS = 12
_MOST_TURNING = 0.4
_N_CLOUDS = 200
_LARGEST_CLOUD = 40
# Unrelated curves differ in more than one way, so a cloud is never taken to be flatter than this.
_LEAST_DEVIATIONS = np.array([1, 0.45, 0.2])


def supported_order(responses: Responses, membership: np.ndarray | None) -> np.ndarray | None:
    """The levels from the end with the lower response to the other, or None.

    `membership` gives the supported groups, if any. The cheap tests come first.
    """
    if responses.count < 3 or not responses.differ:
        return None
    curves, distance = responses.curves, responses.distance
    path = landmark_path(distance)
    turning = path_turning(distance, path)
    if turning > _MOST_TURNING or is_loop(distance, path) or not responses.resolved:
        return None
    if curves[path[0]].mean() > curves[path[-1]].mean():
        path = path[::-1]
    places = _places(curves, curves[path])
    concordance = sum(_signs(_places(draw, curves[path])) for draw in responses.draws) * _signs(places)
    concordance, pairs = concordance / len(responses.draws), ~np.eye(responses.count, dtype=bool)
    if concordance[pairs].mean() < _LEAST_TAU:
        return None
    # Groups in a row would pass on the pairs between them, with their own levels in any order.
    if (
        membership is not None
        and concordance[pairs & (membership[:, None] == membership)].mean() < _LEAST_INNER_TAU
    ):
        return None
    return None if _chance_turns_as_little(curves, turning) else np.argsort(places, kind="stable")


def landmark_path(distance: np.ndarray) -> np.ndarray:
    """A short path through a few levels that lie far apart. Between near neighbours, error hides the way."""
    chosen = [int(np.argmax(distance.sum(axis=1)))]
    apart = distance[chosen[0]]
    while len(chosen) < _LANDMARKS and apart.max() > 0:
        chosen.append(int(np.argmax(apart)))
        apart = np.minimum(apart, distance[chosen[-1]])
    return np.array(chosen)[seriate(distance[np.ix_(chosen, chosen)])]


def path_turning(distance: np.ndarray, path: np.ndarray) -> float:
    """The detours through the inner levels, over their shorter legs: 0 on a line, near 0.7 in a cloud."""
    if len(path) < 3:
        return np.inf
    legs, chords = distance[path[:-1], path[1:]], distance[path[:-2], path[2:]]
    return float(np.sum(legs[:-1] + legs[1:] - chords) / np.minimum(legs[:-1], legs[1:]).sum())


def is_loop(distance: np.ndarray, path: np.ndarray) -> bool:
    """Whether the ends come so close that the path could as well be cut elsewhere."""
    legs = distance[path[:-1], path[1:]]
    return bool(distance[path[0], path[-1]] < min(2 * legs.max(), 0.75 * legs.sum()))


def _places(curves: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """How far along a broken line each level is nearest to it. Its first and last legs go on for ever."""
    curves, corners = curves - corners[0], corners - corners[0]
    starts, legs = corners[:-1], np.diff(corners, axis=0)
    squares = np.einsum("kr,kr->k", legs, legs)
    along = (curves @ legs.T - np.einsum("kr,kr->k", starts, legs)) / squares
    inner = np.zeros(len(legs) - 1)
    share = np.clip(along, np.r_[-np.inf, inner], np.r_[inner + 1, np.inf])
    # The squared distance to each leg, less what is the same for all legs.
    away = (
        np.einsum("kr,kr->k", starts, starts) - 2 * curves @ starts.T + squares * share * (share - 2 * along)
    )
    nearest = away.argmin(axis=1)
    return nearest + share[np.arange(len(curves)), nearest]


def _signs(places: np.ndarray) -> np.ndarray:
    return np.sign(places[:, None] - places)


def _chance_turns_as_little(curves: np.ndarray, turning: float) -> bool:
    """Whether Gaussian clouds of levels, with the spread of these along each axis, give such a path."""
    deviations = np.r_[axis_deviations(curves), 0, 0]
    deviations[:3] = np.maximum(deviations[:3], _LEAST_DEVIATIONS)
    deviations = deviations[deviations > 0.01]
    normal = np.random.default_rng(0).standard_normal(
        (len(deviations), _N_CLOUDS, min(len(curves), _LARGEST_CLOUD))
    )
    clouds = distances(np.moveaxis(normal, 0, 2) * deviations)
    return bool(
        np.mean([path_turning(cloud, landmark_path(cloud)) <= turning for cloud in clouds]) > SIGNIFICANCE
    )
