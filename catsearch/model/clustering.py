"""Groups and orders of levels from the distances between them."""

import numpy as np

from catsearch.kernels.base import scaling_map
from catsearch.kernels.nested import canonical_groups

Grouping = tuple[tuple[int, ...], ...]


def distances(rows: np.ndarray) -> np.ndarray:
    """Root mean square distances between the rows of a matrix."""
    centred = rows - rows.mean(axis=0)
    gram = centred @ centred.T / max(rows.shape[1], 1)
    return np.sqrt(np.maximum(np.diag(gram) + np.diag(gram)[:, None] - 2 * gram, 0))


def as_grouping(membership: np.ndarray) -> Grouping:
    return canonical_groups([np.flatnonzero(membership == group).tolist() for group in np.unique(membership)])


def silhouette(distance: np.ndarray, membership: np.ndarray) -> float:
    """The mean silhouette width. A level alone in its group counts 0."""
    members = membership[:, None] == np.unique(membership)
    sizes, totals = members.sum(axis=0), distance @ members
    own_size = members @ sizes
    within = totals[members] / np.maximum(own_size - 1, 1)
    nearest = np.where(members, np.inf, totals / sizes).min(axis=1)
    return float(
        np.mean((own_size > 1) * (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-300))
    )


def cuts(distance: np.ndarray, most: int = 8) -> list[tuple[float, np.ndarray]]:
    """Average-linkage clusterings into 2 to `most` groups, with their silhouettes, best first."""
    from scipy.cluster.hierarchy import linkage

    count = len(distance)
    if count < 3:
        return []
    membership, found = np.arange(count), []
    for step, (a, b, *_) in enumerate(linkage(distance[np.triu_indices(count, 1)], "average")[:-1]):
        membership = np.where((membership == a) | (membership == b), count + step, membership)
        if count - step - 1 <= most:
            found.append((silhouette(distance, membership), membership))
    return sorted(found, key=lambda cut: -cut[0])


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
