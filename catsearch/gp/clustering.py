"""Groups and orders of levels from the distances between them."""

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import linkage

from catsearch.data.descriptors import Descriptors
from catsearch.data.schema import Points
from catsearch.kernels.base import scaling_map
from catsearch.kernels.nested import canonical_groups

Grouping = tuple[tuple[int, ...], ...]


def level_curves(
    mean: Callable[[Points], np.ndarray], reference: Points, factor: int, n_levels: int
) -> np.ndarray:
    """A model's mean at each reference row with the factor set to each level: shape (levels, rows)."""
    return mean(reference.at_each_level(factor, n_levels)).reshape(n_levels, -1)


def promising(descriptors: Descriptors, curves: np.ndarray, levels: np.ndarray) -> list[int]:
    """The varying descriptors, by the share of these levels' curves that a straight line explains."""
    values = descriptors.standard[levels][:, descriptors.varying]
    values, centred = values - values.mean(axis=0), curves[levels] - curves[levels].mean(axis=0)
    shares = np.sum((values.T @ centred) ** 2, axis=1) / (np.sum(values**2, axis=0) + 1e-300)
    ranking = np.argsort(-np.round(shares / (shares.max(initial=0) or 1), 6), kind="stable")
    return descriptors.varying[ranking].tolist()


def distances(rows: np.ndarray) -> np.ndarray:
    """Root mean square distances between the rows of a matrix, or of each in a stack of matrices."""
    centred = rows - rows.mean(axis=-2, keepdims=True)
    gram = centred @ centred.swapaxes(-1, -2) / max(rows.shape[-1], 1)
    squares = np.einsum("...aa->...a", gram)
    return np.sqrt(np.maximum(squares[..., None] + squares[..., None, :] - 2 * gram, 0))


def as_grouping(membership: np.ndarray) -> Grouping:
    return canonical_groups([np.flatnonzero(membership == group).tolist() for group in np.unique(membership)])


def silhouette(distance: np.ndarray, membership: np.ndarray) -> float:
    """The mean silhouette width of the levels. A level alone in its group has 0."""
    members = membership[:, None] == np.unique(membership)
    sizes, totals = members.sum(axis=0), distance @ members
    own_size = members @ sizes
    within = totals[members] / np.maximum(own_size - 1, 1)
    nearest = np.where(members, np.inf, totals / sizes).min(axis=-1)
    return float(
        np.mean((own_size > 1) * (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-300))
    )


def tree_of(distance: np.ndarray) -> np.ndarray:
    """The average-linkage tree, as SciPy's linkage matrix."""
    return linkage(distance[np.triu_indices(len(distance), 1)], "average")


def cuts(distance: np.ndarray, most: int) -> list[np.ndarray]:
    """The memberships of that tree's cuts into 2 to `most` groups, the best silhouette first."""
    count, found = len(distance), list[np.ndarray]()
    membership = np.arange(count)
    for step, (a, b) in enumerate(tree_of(distance)[:-1, :2] if count > 2 else ()):
        membership = np.where((membership == a) | (membership == b), count + step, membership)
        if count - step - 1 <= most:
            found.insert(0, membership)
    return sorted(found, key=lambda cut: -round(silhouette(distance, cut), 9))


def seriate(distance: np.ndarray) -> np.ndarray:
    """A short path through the levels: their main axis, untangled by reversing stretches of it."""
    count = len(distance)
    # A dummy level at no distance from any other turns the open path into a tour.
    padded = np.pad(distance, (0, 1))
    tour = np.r_[count, np.argsort(scaling_map(distance, 1)[:, 0], kind="stable"), count]
    while True:
        before, after = tour[:-1], tour[1:]
        edges = padded[before, after]
        saving = np.triu(
            edges + edges[:, None] - padded[np.ix_(before, before)] - padded[np.ix_(after, after)], 2
        )
        first, last = np.unravel_index(np.argmax(saving), saving.shape)
        if saving[first, last] <= 1e-12 * distance.max():
            return tour[1:-1]
        tour[first + 1 : last + 1] = tour[first + 1 : last + 1][::-1].copy()
