"""What a fitted parent and the raw results suggest about the levels of one factor."""

from functools import cached_property

import numpy as np

from catsearch.gp.clustering import Grouping, as_grouping, cuts, distances, level_curves, promising, seriate
from catsearch.gp.posterior import Posterior
from catsearch.kernels import Resemblance
from catsearch.kernels.factorised import correlation_of
from catsearch.kernels.nested import canonical_groups

_REFERENCE_ROWS = 40


class LevelHints:
    """Everything is computed on first use, from the parent's own rows: a fold learns nothing from others."""

    def __init__(self, parent: Posterior, factor: int) -> None:
        self.parent, self.factor = parent, factor
        self.slot = next(
            (slot for slot in parent.layout.slots if (slot.term, slot.factor) == (0, factor)), None
        )

    @cached_property
    def _curves(self) -> np.ndarray:
        """Each level's predicted response on common rows."""
        runs = self.parent.runs
        reference = runs.points.take(slice(_REFERENCE_ROWS))
        return level_curves(self.parent.mean, reference, self.factor, runs.n_levels[self.factor])

    @cached_property
    def _distance(self) -> np.ndarray:
        return distances(self._curves)

    @cached_property
    def _kernel_distance(self) -> np.ndarray:
        if self.slot is None:
            return 0.3 * (1 - np.eye(len(self._curves)))
        correlation = correlation_of(self.slot.kernel.matrix(self.parent.theta[self.slot.parameters]))
        return np.sqrt(-np.log(np.clip(correlation, 0.05, 1)))

    @cached_property
    def _coordinates(self) -> np.ndarray | None:
        return (
            None
            if self.slot is None
            else self.slot.kernel.coordinates(self.parent.theta[self.slot.parameters])
        )

    @cached_property
    def views(self) -> list[Resemblance]:
        """The predicted curves as they are, then unrolled along their shortest path."""
        centred = self._curves - self._curves.mean()
        covariance = centred @ centred.T + 1e-30 * np.eye(len(centred))
        covariance /= np.diag(covariance).mean()
        size = np.linalg.norm(self._kernel_distance)
        seen = [self._distance]
        if self._coordinates is not None and self._coordinates.shape[1] > 1:
            seen.append(distances(self._coordinates))
        return [Resemblance(covariance, d * size / (np.linalg.norm(d) or 1.0)) for d in seen]

    @cached_property
    def groupings(self) -> list[Grouping]:
        """Clusters of the curves, of the target encoding and of the residuals; steps from present groups."""
        runs = self.parent.runs
        quantiles = runs.level_quantiles(self.factor)
        sources = [
            self._distance,
            distances(np.c_[quantiles.mean(axis=1), quantiles.std(axis=1)]),
            distances(self._curves - self._curves.mean(axis=1, keepdims=True)),
        ]
        if self._coordinates is not None:
            sources.append(distances(self._coordinates))
        ranked = [cuts(distance, 6)[:3] for distance in sources]
        found = [as_grouping(source[rank]) for rank in range(3) for source in ranked if rank < len(source)]
        present = self.slot.kernel.claims().get("groups") if self.slot else None
        return list(dict.fromkeys(found[:1] + (_steps(present, self._distance) if present else []) + found))

    @cached_property
    def descriptors(self) -> list[int]:
        runs = self.parent.runs
        if (described := runs.descriptors.get(self.factor)) is None:
            return []
        return promising(described, self._curves, np.flatnonzero(runs.level_counts(self.factor)))

    @cached_property
    def orders(self) -> list[tuple[int, ...]]:
        sources = (
            [self._distance] if self._coordinates is None else [self._distance, distances(self._coordinates)]
        )
        paths = [tuple(seriate(distance).tolist()) for distance in sources]
        return list(dict.fromkeys(min(path, path[::-1]) for path in paths))


def _steps(groups: Grouping, distance: np.ndarray) -> list[Grouping]:
    """Move the worst placed level, split the widest group, and merge the two nearest."""
    sizes = np.array([len(group) for group in groups])
    membership = np.repeat(np.arange(len(groups)), sizes)[np.argsort(np.concatenate(groups))]
    members = membership[:, None] == np.arange(len(groups))
    to_group = distance @ members / np.maximum(sizes - members, 1)
    elsewhere = np.where(members, np.inf, to_group)
    stray = np.argmax(to_group[members] - elsewhere.min(axis=1))
    moved = membership.copy()
    moved[stray] = np.argmin(elsewhere[stray])

    inside = distance * (membership[:, None] == membership)
    a, b = np.unravel_index(np.argmax(inside), inside.shape)
    split = np.where((membership == membership[a]) & (distance[b] < distance[a]), len(groups), membership)

    between = members.T @ to_group / sizes[:, None] + np.diag(np.full(len(groups), np.inf))
    g, h = np.unravel_index(np.argmin(between), between.shape)
    steps = map(as_grouping, (moved, split, np.where(membership == g, h, membership)))
    return [step for step in steps if 1 < len(step) < len(distance) and step != canonical_groups(groups)]
