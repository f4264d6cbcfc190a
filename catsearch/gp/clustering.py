"""Groups and orders of levels from the distances between them."""

from collections.abc import Callable

import numpy as np

from catsearch.data.schema import Points
from catsearch.gp.jit import compiled
from catsearch.kernels.base import scaling_map
from catsearch.kernels.nested import canonical_groups

Grouping = tuple[tuple[int, ...], ...]


def level_curves(
    mean: Callable[[Points], np.ndarray], reference: Points, factor: int, n_levels: int
) -> np.ndarray:
    """A model's mean at each reference row with the factor set to each level: shape (levels, rows)."""
    return mean(reference.at_each_level(factor, n_levels)).reshape(n_levels, -1)


def distances(rows: np.ndarray) -> np.ndarray:
    """Root mean square distances between the rows of a matrix, or of each in a stack of matrices."""
    centred = rows - rows.mean(axis=-2, keepdims=True)
    gram = centred @ centred.swapaxes(-1, -2) / max(rows.shape[-1], 1)
    squares = np.einsum("...aa->...a", gram)
    return np.sqrt(np.maximum(squares[..., None] + squares[..., None, :] - 2 * gram, 0))


def as_grouping(membership: np.ndarray) -> Grouping:
    return canonical_groups([np.flatnonzero(membership == group).tolist() for group in np.unique(membership)])


def silhouettes(distance: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """Each level's silhouette width, for one distance matrix or a stack. A level alone in its group has 0."""
    members = membership[:, None] == np.unique(membership)
    sizes, totals = members.sum(axis=0), distance @ members.astype(float)
    own_size = members @ sizes
    within = totals[..., members] / np.maximum(own_size - 1, 1)
    nearest = np.where(members, np.inf, totals / sizes).min(axis=-1)
    return (own_size > 1) * (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-300)


def silhouette(distance: np.ndarray, membership: np.ndarray) -> float:
    return float(silhouettes(distance, membership).mean())


@compiled
def _agglomerate(distance: np.ndarray, widths: np.ndarray, memberships: np.ndarray) -> None:
    """Average linkage. Row k of the outputs receives the cut into k + 2 groups, and its silhouette.

    Compiled because a test for groups clusters hundreds of small clouds. A group goes by its first level.
    """
    count = len(distance)
    linked, totals = distance.copy(), distance.copy()  # between groups; from a group to each level, summed
    sizes, owner, nearest = np.ones(count), np.arange(count), np.arange(count)
    for left in range(count - 1, 1, -1):
        a, b, gap = 0, 0, np.inf
        for g in range(count):
            if not sizes[g]:
                continue
            # A merger never comes nearer than its parts were, so other neighbours stay what they are.
            if nearest[g] == g:
                for h in range(count):
                    if sizes[h] and h != g and (nearest[g] == g or linked[g, h] < linked[g, nearest[g]]):
                        nearest[g] = h
            if linked[g, nearest[g]] < gap:
                a, b, gap = min(g, nearest[g]), max(g, nearest[g]), linked[g, nearest[g]]
        for g in range(count):
            merged = (sizes[a] * linked[a, g] + sizes[b] * linked[b, g]) / (sizes[a] + sizes[b])
            linked[a, g] = linked[g, a] = merged
            totals[a, g] += totals[b, g]
            if owner[g] == b:
                owner[g] = a
            if g == a or nearest[g] == a or nearest[g] == b:
                nearest[g] = g
        sizes[a], sizes[b] = sizes[a] + sizes[b], 0
        if left - 2 >= len(widths):
            continue
        for level in range(count):
            own = memberships[left - 2, level] = owner[level]
            within, other = totals[own, level] / max(sizes[own] - 1, 1.0), np.inf
            for g in range(count):
                if sizes[g] and g != own:
                    other = min(other, totals[g, level] / sizes[g])
            if sizes[own] > 1 and max(other, within) > 0:
                widths[left - 2] += (other - within) / max(other, within) / count


@compiled
def _agglomerate_each(stack: np.ndarray, widths: np.ndarray, memberships: np.ndarray) -> None:
    for k in range(len(stack)):
        _agglomerate(stack[k], widths[k], memberships[k])


def all_cuts(distance: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean silhouettes and memberships of the average-linkage cuts into 2 to `most` groups.

    `distance` is one matrix or a stack, whose first axis the results then share.
    """
    stack = np.ascontiguousarray(distance[None] if distance.ndim == 2 else distance, dtype=float)
    widths = np.zeros((len(stack), max(min(most, stack.shape[1] - 1) - 1, 0)))
    memberships = np.zeros((*widths.shape, stack.shape[1]), dtype=np.intp)
    _agglomerate_each(stack, widths, memberships)
    return (widths[0], memberships[0]) if distance.ndim == 2 else (widths, memberships)


def cuts(distance: np.ndarray, most: int = 8) -> list[tuple[float, np.ndarray]]:
    """Those cuts with their silhouettes, best first."""
    widths, memberships = all_cuts(distance, most)
    return [(float(widths[k]), memberships[k]) for k in np.argsort(-widths, kind="stable")]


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
