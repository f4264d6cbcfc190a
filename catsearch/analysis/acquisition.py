"""Choose a batch among a shortlist of rows, one row at a time, each in the light of those before it."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from catsearch.analysis.inputs import stacked
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.predictive import Predictive
from catsearch.gp.threads import one_thread

_DRAWS = 1024
_INCUMBENTS = 32
_EXHAUSTED = 1e-6  # of the variance at the start of a batch
_WELL_APART = 20  # times the distance at which two rows count as one
_SOFTNESS = 1e-3  # of the results' deviation
# Scores of a normal predictive in equal steps, which reach further into its tail than equal shares would.
_SCORES = np.linspace(ndtri(0.01), ndtri(0.9999), 16)
_SHARES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


class Batch(NamedTuple):
    rows: list[int]
    # Of each chosen row: its chance to beat the best run, or the share of variance that it removes.
    gains: np.ndarray
    chance: float = np.nan  # that any shortlisted row beats the best run by the margin


def _distances(places: np.ndarray, row: int) -> np.ndarray:
    return np.abs(places - places[row]).max(axis=1)


def _soft_gain(gap: np.ndarray, softness: float) -> np.ndarray:
    """max(gap, 0) with a thin tail, so that rows are still ranked when no draw improves."""
    return (gap + np.sqrt(gap * gap + softness**2)) / 2


def _softness(ensemble: Ensemble) -> float:
    return _SOFTNESS * (ensemble.runs.y.std() or 1.0)


def expected_improvement(ensemble: Ensemble, points: Points, sign: int) -> np.ndarray:
    """The expected improvement of each row taken alone. `sign` is 1 to maximise and -1 to minimise."""
    best, softness = np.max(sign * ensemble.runs.y), _softness(ensemble)

    def read(predictive: Predictive) -> np.ndarray:
        values = (
            np.clip(predictive.member_quantiles(k, sign * _SCORES), *predictive.limits)
            for k in range(len(predictive.weights))
        )
        return predictive.weights @ np.array(
            [_soft_gain(sign * own - best, softness) @ _SHARES for own in values]
        )

    return ensemble.map(read, points, noise=True)


def improving_batch(
    ensemble: Ensemble,
    points: Points,
    pending: Points,
    count: int,
    places: np.ndarray,
    sign: int,
    margin: float,
    rng: np.random.Generator,
) -> Batch:
    """Greedily raise the expected best result of the batch, the pending runs and the finished ones.

    `places` locates the points, then the pending runs. Rows that differ by less than 1 count as one.
    """
    best, softness = np.max(sign * ensemble.runs.y), _softness(ensemble)
    drawn = sign * ensemble.draws(stacked([points, pending]), _DRAWS, rng, noise=True)
    drawn, awaited = drawn[: points.n_rows], drawn[points.n_rows :]
    reached = awaited.max(axis=0, initial=best)
    rows, distance = list[int](), np.full(points.n_rows, np.inf)
    for row in range(points.n_rows, len(places)):
        distance = np.minimum(distance, _distances(places, row)[: points.n_rows])
    while len(rows) < count and (free := distance >= 1).any():
        gains = _soft_gain(drawn - reached, softness).mean(axis=1)
        # With nothing left to gain, the next best row would be the neighbour of one already chosen.
        if gains[free].max() < softness and distance.max() >= _WELL_APART:
            free = distance >= _WELL_APART
        rows.append(row := int(np.argmax(np.where(free, gains, -np.inf))))
        reached = np.maximum(reached, drawn[row])
        distance = np.minimum(distance, _distances(places, row)[: points.n_rows])
    # A lucky measurement is no better run, so the chance of a true gain leaves the noise out.
    runs = ensemble.runs
    leaders = runs.points.take(np.argsort(-sign * runs.y)[:_INCUMBENTS])
    true = sign * ensemble.draws(stacked([points, leaders]), _DRAWS // 2, rng, noise=False)
    lead = true[: points.n_rows].max(axis=0) - true[points.n_rows :].max(axis=0)
    return Batch(rows, np.mean(drawn[rows] > best, axis=1), float(np.mean(lead > margin)))


def informative_batch(
    ensemble: Ensemble, points: Points, pending: Points, count: int, places: np.ndarray, reference: Points
) -> Batch:
    """Greedily cut the variance of the predictions, in the units of y, summed over the reference rows."""
    choices = stacked([points, pending])
    cross, among, noise = _covariances(ensemble, reference, choices)
    variances = ensemble.map(lambda predictive: predictive.moments()[1], reference, noise=False) ** 2
    remaining, total = np.maximum(among.diagonal(), 0), variances.sum() or 1.0
    # A smooth model's covariances are differences of nearly equal numbers, so they can pass their bounds.
    noise = noise + 1e-8 * remaining.max() + 1e-300
    updates, distance = np.empty((0, choices.n_rows)), np.full(choices.n_rows, np.inf)

    def observe(row: int) -> float:
        nonlocal updates
        scale = np.sqrt(remaining[row] + noise[row])
        update = _within((among[row] - updates[:, row] @ updates) / scale, remaining)
        learned = _within(cross[:, row] / scale, variances)
        cross[:] -= np.outer(learned, update)
        remaining[:], variances[:] = (
            np.maximum(remaining - update**2, 0),
            np.maximum(variances - learned**2, 0),
        )
        updates, distance[:] = np.vstack([updates, update]), np.minimum(distance, _distances(places, row))
        return learned @ learned / total

    for row in range(points.n_rows, choices.n_rows):
        observe(row)
    rows, removed = list[int](), []
    while len(rows) < count and (free := distance >= 1).any():
        gains = np.einsum("ij,ij->j", cross, cross) / (remaining + noise)
        # Once the model expects to learn no more, runs far from the others test it best.
        if variances.sum() < _EXHAUSTED * total:
            gains = distance
        rows.append(row := int(np.argmax(np.where(free, gains, -np.inf))))
        removed.append(observe(row))
    return Batch(rows, np.array(removed))


def _within(covariances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Covariances with a variable of unit variance, kept inside the Cauchy-Schwarz bound."""
    return np.clip(covariances, -np.sqrt(variances), np.sqrt(variances))


def _covariances(ensemble: Ensemble, reference: Points, choices: Points) -> tuple[np.ndarray, ...]:
    """Of the mixture, with each member linearised: reference by choices, among choices, and their noise."""
    both, split = stacked([reference, choices]), reference.n_rows
    with one_thread():
        predictive = ensemble.predictive(both, noise=False)
        means, deviations = predictive.member_moments()
        slopes, gaps = deviations / predictive.deviations, means - predictive.weights @ means
        covariance = (gaps.T * predictive.weights) @ gaps[:, split:]
        between_settings = ensemble.gap_loadings(both) @ ensemble.gap_loadings(choices).T
        weighted = slopes * np.sqrt(predictive.weights)[:, None]
        for member, slope, scale in zip(ensemble.members, weighted, ensemble.gap_scales, strict=True):
            own = member.covariance(both, choices)
            if ensemble.gaps:
                own += scale**2 * between_settings
            own *= slope[:, None]
            own *= slope[split:]
            covariance += own
    noise = predictive.weights @ (
        [member.noise_variance(choices) for member in ensemble.members] * slopes[:, split:] ** 2
    )
    return covariance[:split], covariance[split:], noise
