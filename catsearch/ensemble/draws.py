"""Joint draws of one member at many rows, at a cost linear in their number.

The error of the kriging mean is drawn exactly at some anchor rows. Every other row gets its regression
on the anchors, plus a remainder that restores its own variance.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from catsearch.data.schema import Points
from catsearch.members import Member

_ROWS_PER_CHUNK = 2048


def distinct_rows(member: Member, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of rows that the member cannot tell apart, and the set of each row."""
    inputs, factors = member.columns
    x, z = points.x[:, list(inputs)], points.z[:, list(factors)]
    if x.shape[1] and pd.Index(x[:, 0]).is_unique:
        return np.arange(len(x)), np.arange(len(x))
    keys = np.zeros(len(x), np.uint64)
    for column in (*x.T, *z.T):
        keys = pd.util.hash_array(keys) ^ pd.util.hash_array(column + 0.0)
    sets = pd.factorize(keys)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(sets), prepend=-1)), sets


def normal_scores(
    member: Member,
    points: Points,
    count: int,
    rng: np.random.Generator,
    noise_variance: np.ndarray,
    anchors: int,
    block: int,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Chunk by chunk: rows, their means and deviations, and standard normal scores (count, rows)."""
    first, sets = distinct_rows(member, points)
    distinct = points.take(first)
    mean, variance = member.predict(distinct)
    round_off = member.round_off
    chosen = _anchors(mean, variance, anchors, rng)
    root, pivots = _root(member.covariance(distinct.take(chosen)), round_off)
    normal = rng.standard_normal((count, len(pivots)))
    # The variance drawn can differ from `variance` by round-off, which matters at the training runs.
    errors, drawn_variance = np.empty((count, len(first))), np.empty(len(first))
    if len(chosen) == len(first):
        errors, drawn_variance = normal @ root.T, np.einsum("ij,ij->i", root, root)
    else:
        held = distinct.take(chosen[pivots])
        whiten = np.tril(lapack.dtrtri(root[pivots], lower=1)[0]) if len(pivots) else np.empty((0, 0))
        size = block * max(_ROWS_PER_CHUNK // block, 1)
        for rows in _runs_of(first // size):
            part = distinct.take(rows)
            loadings = whiten @ member.covariance(held, part) if len(pivots) else np.empty((0, part.n_rows))
            errors[:, rows], drawn_variance[rows] = (
                normal @ loadings,
                np.einsum("ij,ij->j", loadings, loadings),
            )
            for own in _runs_of(first[rows] // block) if block > 1 else []:
                left = member.covariance(part.take(own)) - loadings[:, own].T @ loadings[:, own]
                rest = _root(left, max(round_off, 1e-8 * variance[rows][own].max()))[0]
                errors[:, rows][:, own] += rng.standard_normal((count, rest.shape[1])) @ rest.T
                drawn_variance[rows][own] += np.einsum("ij,ij->i", rest, rest)
    remainder = np.maximum(variance - drawn_variance, 0)
    drawn_variance += remainder
    if len(first) < len(sets):
        # Copies of a row share the function's value, and differ only by their noise.
        errors += np.sqrt(remainder) * rng.standard_normal(errors.shape)
        remainder[:] = 0
    for start in range(0, len(sets), _ROWS_PER_CHUNK):
        at, noise = sets[start : start + _ROWS_PER_CHUNK], noise_variance[start : start + _ROWS_PER_CHUNK]
        scores = errors[:, at]
        if (apart := remainder[at] + noise).any():
            scores += np.sqrt(apart) * rng.standard_normal(scores.shape)
        scores /= np.sqrt(drawn_variance[at] + noise)
        yield np.arange(start, start + len(at)), mean[at], np.sqrt(variance[at] + noise), scores


def _anchors(mean: np.ndarray, variance: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A sample of rows that favours the uncertain ones, and the tails, on which risk figures rest."""
    if len(mean) <= count:
        return np.arange(len(mean))
    rank = (np.argsort(np.argsort(mean)) + 0.5) / len(mean)
    weights = np.sqrt(variance / (rank * (1 - rank)))
    return np.argpartition(rng.exponential(size=len(mean)) / weights, count)[:count]


def _root(covariance: np.ndarray, round_off: float) -> tuple[np.ndarray, np.ndarray]:
    """R with R Rᵀ = covariance to within round-off, and the rows in whose order R is triangular."""
    largest = covariance.diagonal().max()
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=1, tol=max(round_off, 1e-10 * largest))
    rank = rank if largest > round_off else 0
    return np.tril(factor[:, :rank])[np.argsort(pivots)], pivots[:rank] - 1


def _runs_of(labels: np.ndarray) -> list[slice]:
    """The stretches of equal labels."""
    edges = [0, *(np.flatnonzero(np.diff(labels)) + 1), len(labels)]
    return list(map(slice, edges[:-1], edges[1:], strict=True))
