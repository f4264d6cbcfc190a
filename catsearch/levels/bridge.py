"""Learn how a factor's descriptors explain its levels' fitted responses, so as to predict untried levels.

The responses are taken as draws of a Gaussian process over the descriptors. Few levels cannot single out
the descriptors that matter among hundreds, so many guesses are kept, each weighed by its evidence.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import gammaln, softmax

from catsearch.data.descriptors import Descriptors, Guess
from catsearch.data.runs import Runs
from catsearch.gp.clustering import level_curves, promising
from catsearch.kernels.described import matern
from catsearch.members import Member

_LENGTHS, _OWN_SHARES = (0.5, 1.0, 2.5), (0.003, 0.03, 0.2, 0.6)
_MOST_COLUMNS, _BEAM = 4, 3  # in one guess; and the best sets of one size, which get one more
_WORK = 3e6  # columns times levels cubed, past which only the most promising columns are tried
_MOST_GUESSES, _MOST_LEVELS, _REFERENCE_ROWS = 24, 120, 48
_FEWEST_LEVELS = 4


def _scored(gaps: np.ndarray, root: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray]:
    """The restricted log-likelihood and the variance under each set's squared gaps, length and own share."""
    count, shares = len(root), np.array(_OWN_SHARES)[:, None]
    values, vectors = np.linalg.eigh(matern(gaps[:, None] / np.array(_LENGTHS)[:, None, None] ** 2))
    inverse = 1 / ((1 - shares) * values[:, :, None] + shares)
    ones, rotated = vectors.sum(axis=2), vectors.swapaxes(2, 3) @ root
    weight = np.einsum("slok,slk->slo", inverse, ones**2)
    along = inverse @ (ones[..., None] * rotated)
    squares = (
        np.einsum("slok,slk->slo", inverse, np.sum(rotated**2, axis=3)) - np.sum(along**2, axis=3) / weight
    )
    determinant = np.log(weight) - np.log(inverse).sum(axis=3)
    return -freedom * (determinant + (count - 1) * np.log(squares)) / 2, squares / (count - 1)


def _guesses(descriptors: Descriptors, curves: np.ndarray, levels: np.ndarray) -> tuple[Guess, ...]:
    centred, count = curves[levels] - curves[levels].mean(axis=0), len(levels)
    vectors, lengths, _ = np.linalg.svd(centred, full_matrices=False)
    if count < _FEWEST_LEVELS or not lengths[0] or not len(descriptors.varying):
        return ()
    root = (vectors * lengths)[:, :6] * np.sqrt((count - 1) / np.sum(lengths**2))
    freedom = np.sum(lengths**2) ** 2 / np.sum(lengths**4)  # the responses count as so many independent draws
    tried = promising(descriptors, curves, levels)[: max(int(_WORK / count**3), 12)]
    gaps = {
        j: descriptors.squared_gaps(j, descriptors.n_tried)[np.ix_(levels, levels)] for j in (None, *tried)
    }
    found: list[Guess] = []
    sets: list[tuple[int, ...]] = [()]
    for size in range(min(_MOST_COLUMNS, len(tried)) + 1):
        stack = np.array([np.mean([gaps[j] for j in columns or [None]], axis=0) for columns in sets])
        scores, variances = _scored(stack, root, freedom)
        # Each size is as likely as any other, and shares its prior among all its sets.
        total = len(descriptors.varying)
        scores -= gammaln(total + 1) - gammaln(size + 1) - gammaln(total - size + 1)
        inflation = (count - 1) / max(count - 3, 1)  # the variance is itself uncertain
        settings = product(sets, _LENGTHS, _OWN_SHARES)
        found += [
            Guess(score, *setting, inflation * variance)
            for score, setting, variance in zip(scores.ravel(), settings, variances.ravel(), strict=True)
        ]
        best = [sets[k] for k in np.argsort(-scores.max(axis=(1, 2)).round(6), kind="stable")[:_BEAM]]
        sets = sorted({tuple(sorted((*columns, j))) for columns in best for j in tried if j not in columns})
    # A systematic sample keeps the spread of the guesses, where the few best would all be alike.
    reached = np.cumsum(softmax([guess.weight for guess in found]))
    picked = np.searchsorted(reached, (np.arange(_MOST_GUESSES) + 0.5) / _MOST_GUESSES)
    return tuple(
        found[k]._replace(weight=float(times / _MOST_GUESSES), variance=float(found[k].variance))
        for k, times in zip(*np.unique(picked, return_counts=True), strict=True)
    )


def with_bridges(runs: Runs, leader: Member) -> Runs:
    """The runs, with a bridge for each described factor from the leader's responses."""
    bridged = {}
    for f, descriptors in runs.descriptors.items():
        counts = runs.level_counts(f)
        levels = np.sort(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LEVELS)])
        curves = level_curves(leader.mean, runs.points.spread_evenly(_REFERENCE_ROWS, f), f, len(counts))
        bridged[f] = replace(descriptors, bridge=_guesses(descriptors, curves, levels))
    return replace(runs, descriptors=bridged)
