"""Whether the levels of a factor fall into groups."""

import numpy as np

from catsearch.gp.clustering import all_cuts, distances, silhouette, silhouettes
from catsearch.kernels.base import scaling_map
from catsearch.levels.ordering import is_loop, landmark_path, path_turning
from catsearch.levels.responses import Responses, axis_deviations

MOST_GROUPS = 12
SIGNIFICANCE = 0.03
_LEAST_WIDTH = 0.5
_WIDTH_OF_A_LINE = 0.65  # an even line or arc, cut in two, comes close to this silhouette
_LEAST_AGREEMENT = 0.95  # of levels, over the draws, that are nearest to their own group
_SMOOTH_TURNING = 0.35
_N_CLOUDS = 300
_LARGEST_CLOUD = 40  # larger clouds have lower silhouettes, so the cap errs towards no claim


def supported_groups(responses: Responses) -> np.ndarray | None:
    """The group of each level, or None. The cheap tests come first."""
    if responses.count < 3 or not responses.differ:
        return None
    width, membership = _best_cut(responses.distance)
    if width < _LEAST_WIDTH or (width < _WIDTH_OF_A_LINE and not _has_gaps(responses.distance, membership)):
        return None
    null = _one_cloud(responses.curves, membership)
    if null.p_value(width, membership) > SIGNIFICANCE:
        return None
    if (strewn := _one_path(responses)) and strewn.p_value(width, membership) > SIGNIFICANCE:
        return None
    # A skewed output stretches the upper levels apart. True groups remain once the model has undone that.
    straightened = silhouette(distances(responses.transformed), membership)
    if (
        straightened < width - 0.05
        and _one_cloud(responses.transformed, membership).p_value(straightened, membership) > 0.1
    ):
        return None
    if not responses.resolved:
        return None
    batches = np.array_split(responses.draws, 1 + responses.count // 50)  # which keep memory flat
    drawn = np.concatenate([silhouettes(distances(batch), membership) for batch in batches])
    # The fit pulls the levels of a group together and a draw scatters them, so the truth lies between.
    between = (width + np.median(drawn.mean(axis=1))) / 2
    agreed = np.mean(drawn >= 0) >= _LEAST_AGREEMENT and null.p_value(between, membership) <= SIGNIFICANCE
    return membership if agreed else None


def together(responses: Responses, membership: np.ndarray | None) -> np.ndarray:
    """(C, C): the share of draws in which two levels fall in one group.

    Where no grouping is supported, a draw is split only if its own groups are clear of chance.
    """
    shares = np.ones((responses.count, responses.count))
    if responses.count < 3 or not responses.differ or not responses.resolved:
        return shares
    nulls: dict[bool, _NullDistribution] = {}
    for draw in responses.draws:
        width, cut = _best_cut(distances(draw))
        if membership is None:
            kind = _is_lopsided(cut)
            null = nulls[kind] = nulls.get(kind) or _one_cloud(responses.curves, cut)
            if width < _WIDTH_OF_A_LINE or null.p_value(width, cut) > SIGNIFICANCE:
                continue
        shares -= (cut[:, None] != cut) / len(responses.draws)
    return shares.round(12).clip(0)


class _NullDistribution:
    """The silhouettes that chance gives, from many sets of levels with no groups: (sets, levels, axes)."""

    def __init__(self, clouds: np.ndarray) -> None:
        widths = all_cuts(distances(clouds), MOST_GROUPS)[0]
        # Chance gives wider silhouettes with two groups than with five, so each count has its own scale.
        self.centre, self.scale = widths.mean(axis=0), widths.std(axis=0)
        best = widths.argmax(axis=1)
        self.scores = (widths.max(axis=1) - self.centre[best]) / self.scale[best]

    def p_value(self, width: float, membership: np.ndarray) -> float:
        k = len(np.unique(membership)) - 2
        return float(np.mean(self.scores >= (width - self.centre[k]) / self.scale[k]))


def _one_cloud(curves: np.ndarray, membership: np.ndarray) -> _NullDistribution:
    """Levels from one cloud with the same spread along each main axis, as in the SigClust test.

    The cloud is Gaussian, or Student with 3 degrees where the claim is only that a few levels stand apart
    from the rest, as a heavy tail would make them.
    """
    rng, deviations = np.random.default_rng(0), axis_deviations(curves)
    deviations, size = deviations[deviations > 0.01], (_N_CLOUDS, min(len(curves), _LARGEST_CLOUD))
    # Axis by axis, so that one more faint axis leaves the others' numbers as they were.
    clouds = np.moveaxis(rng.standard_normal((len(deviations), *size)), 0, 2) * deviations
    if _is_lopsided(membership):
        clouds /= np.sqrt(np.random.default_rng(1).chisquare(3, (*size, 1)))
    return _NullDistribution(clouds)


def _one_path(responses: Responses) -> _NullDistribution | None:
    """Levels strewn along the smooth path on which these lie, if they do. They clump more than in a cloud."""
    distance = responses.distance
    path = landmark_path(distance)
    if path_turning(distance, path) > _SMOOTH_TURNING:
        return None
    path = np.r_[path, path[0]] if is_loop(distance, path) else path
    corners = scaling_map(distance[np.ix_(path, path)], 3)
    reached = np.r_[0, np.cumsum(distance[path[:-1], path[1:]])]
    places = np.random.default_rng(0).uniform(0, reached[-1], (_N_CLOUDS, min(len(distance), _LARGEST_CLOUD)))
    return _NullDistribution(np.stack([np.interp(places, reached, axis) for axis in corners.T], axis=2))


def _best_cut(distance: np.ndarray) -> tuple[float, np.ndarray]:
    widths, memberships = all_cuts(distance, MOST_GROUPS)
    return float(widths.max()), memberships[widths.argmax()]


def _is_lopsided(membership: np.ndarray) -> bool:
    return bool(np.bincount(membership).max() > 0.75 * len(membership))


def _has_gaps(distance: np.ndarray, membership: np.ndarray) -> bool:
    """Whether the nearest levels of two groups are further apart than the levels of one, on average."""
    same = membership[:, None] == membership
    return bool(distance[~same].min() > distance[same].sum() / (same.sum() - len(same)))
