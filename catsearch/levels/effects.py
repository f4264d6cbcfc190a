"""What the runs say of each level's own effect, under a model that knows of no groups.

A searched level kernel has already pulled some levels together, so it cannot judge whether they belong
together. This module fits the leading structure again with exchangeable levels. On its transformed scale,

    t = shared(other inputs) + g[level](other inputs) + noise,   cov(t) = S + E ∘ [same level] + N.

Each level's effect g is summed up by R coordinates β: its mean over the runs, then its parts along the main
axes of E. Notation: n runs, C levels, D the prior covariance of one level's β.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.estimation.fit import OptimiserOptions, fit
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.estimation.starts import cold_starts, inherited_theta
from catsearch.gp.estimate import Estimate
from catsearch.gp.layout import Layout
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.kernels import CompoundSymmetry, Independent, Structure, Term

NEGLIGIBLE = 1e-4  # of the deviation of the results: levels that are closer count as equal
_FAINTEST_AXIS = 0.004  # its share of the variance of E
_MOST_AXES, _MOST_COORDINATES = 8, 800  # of one level, and of all
_ROWS_FOR_HYPERPARAMETERS, _MOST_ROWS, _ROWS_FOR_AXES = 400, 1500, 200
_OPTIONS = OptimiserOptions(iterations=20, tolerance=0.1)


class Measurements(NamedTuple):
    """The likelihood exp(hᵀβ - βᵀPβ/2) of each level's β, taken from the mean of all levels."""

    precisions: np.ndarray  # P, (C, R, R)
    scores: np.ndarray  # h, (C, R)
    spread: np.ndarray  # D
    smallest: float  # the variance of an effect that is just worth the name

    def merged(self, groups: Sequence[Sequence[int]]) -> Measurements:
        """Of these groups of levels, each taken as one level, from the mean of them all."""
        P, h = (np.array([part[list(group)].sum(axis=0) for group in groups]) for part in self[:2])
        centre = np.linalg.solve(P + np.linalg.inv(self.spread), h[..., None]).mean(axis=0)
        return self._replace(precisions=P, scores=h - (P @ centre)[..., 0])


def exchangeable(structure: Structure, factor: int, count: int) -> Structure:
    """The structure with an offset for each level, and with compound symmetry wherever the factor acts."""
    alike, offsets = CompoundSymmetry(n_levels=count), Independent(n_levels=count)
    core, *others = structure.terms
    terms = [
        term.with_levels({factor: alike}) if factor in term.factors else term
        for term in others
        if term.inputs or term.factors != (factor,)
    ]
    return replace(
        structure,
        terms=(core.with_levels({factor: alike}), *terms, Term("gaussian", (), ((factor, offsets),))),
        nugget=True,
    )


def _sample(runs: Runs, factor: int, size: int) -> Runs:
    """At most so many runs, with rare levels kept whole."""
    if len(runs) <= size:
        return runs
    order = np.random.default_rng(0).permutation(len(runs))
    codes = runs.points.z[order, factor]
    turn = np.empty(len(runs))
    turn[np.argsort(codes, kind="stable")] = np.concatenate([np.arange(n) for n in np.bincount(codes)])
    return runs.take(np.sort(order[np.argsort(turn, kind="stable")[:size]]))


def _refitted(leader: Estimate, runs: Runs, factor: int) -> Posterior:
    structure = exchangeable(leader.structure, factor, runs.n_levels[factor])
    likelihood = Likelihood(structure, _sample(runs, factor, _ROWS_FOR_HYPERPARAMETERS))
    layout = likelihood.layout
    cold = cold_starts(layout, 1, np.random.default_rng(0))[0]
    warm = inherited_theta(layout, leader.theta, Layout(leader.structure, runs))[0]
    if (
        layout.nugget is not None
    ):  # a rich level kernel may have soaked up noise, which must be free to return
        warm[layout.nugget] = max(warm[layout.nugget], layout.prior.centre[layout.nugget] - 4)
    with np.errstate(all="ignore"):
        found = fit(PenalisedLikelihood(likelihood), [warm, cold], _OPTIONS)
    return replace(found.estimate, delta_method=False).posterior(_sample(runs, factor, _MOST_ROWS))


class Effects:
    """The effects of one factor's levels. Variances are over that of the transformed results."""

    def __init__(self, leader: Estimate, runs: Runs, factor: int) -> None:
        self.posterior = posterior = _refitted(leader, runs, factor)
        self.runs, self.factor, self.count = posterior.runs, factor, runs.n_levels[factor]
        self.codes, state = self.runs.points.z[:, factor], posterior.state
        self.seen = self.runs.level_counts(factor) > 0
        self.unit = float(posterior.transform.forward(self.runs.y)[0].std())
        self.scale = scale = state.variance / self.unit**2
        Q, alpha = posterior.likelihood.precision(state)
        self._Q, self._alpha = Q / scale, alpha / scale / self.unit
        # A difference is worth the name if it is as large as one run's predictive deviation.
        self.smallest = max(float(np.median(1 / self._Q.diagonal())), (10 * NEGLIGIBLE) ** 2)
        first, second = self._at_level(0), self._at_level(1)
        self.shared = scale * posterior.prior_covariance(first, second)
        self.own = scale * posterior.prior_covariance(first, first) - self.shared

    def _at_level(self, code: int) -> Points:
        z = self.runs.points.z.copy()
        z[:, self.factor] = code
        return Points(self.runs.points.x, z)

    def axes(self, rows: np.ndarray) -> np.ndarray:
        """(n, R): the weights on these rows that give β from an effect's values there."""
        rows = rows[:: -(-len(rows) // _ROWS_FOR_AXES)]
        E = self.own[np.ix_(rows, rows)]
        values, vectors = np.linalg.eigh(E - E.mean(axis=0) - E.mean(axis=1)[:, None] + E.mean())
        most = min(_MOST_AXES, _MOST_COORDINATES // self.count)
        kept = np.flatnonzero(values > _FAINTEST_AXIS * E.trace())[::-1][: most - 1]
        weights = np.zeros((len(self.runs), 1 + len(kept)))
        weights[rows] = np.c_[np.full(len(rows), 1 / len(rows)), vectors[:, kept] / np.sqrt(len(rows))]
        return weights

    def measured(self, rows: np.ndarray | None = None) -> Measurements:
        """Of the effects over all runs, or over these rows' settings alone.

        The posterior of a level's β is divided by its prior, which leaves what the runs alone say.
        """
        weights = self.axes(np.arange(len(self.runs)) if rows is None else rows)
        D = weights.T @ self.own @ weights
        D += 1e-12 * D.trace() * np.eye(len(D))
        basis, count = np.linalg.solve(D, weights.T @ self.own).T, self.seen.sum()
        size = len(D)
        information, scores = np.zeros((self.count, size, size)), np.zeros((self.count, size))
        along = self._Q @ basis
        whole = basis.T @ along
        for level in np.flatnonzero(self.seen):
            own = np.flatnonzero(self.codes == level)
            cross = basis[own].T @ along[own]
            inner = basis[own].T @ self._Q[np.ix_(own, own)] @ basis[own]
            information[level] = (inner - (cross + cross.T) / count + whole / count**2) * count / (count - 1)
            scores[level] = self._alpha[own] @ basis[own] - self._alpha @ basis / count
        # In the axes where D is the identity, the information of an exact level comes to 1.
        root = np.linalg.cholesky(D)
        shares, vectors = np.linalg.eigh(root.T @ information @ root)
        shares, back = np.clip(shares, 0, 1 - 1e-12), np.linalg.inv(root).T @ vectors
        precisions = back * (shares / (1 - shares))[:, None] @ back.swapaxes(1, 2)
        scores = np.einsum("cij,cj->ci", back, np.einsum("cji,cj->ci", vectors, scores @ root) / (1 - shares))
        return Measurements(*blurred(precisions, scores, NEGLIGIBLE**2), D, self.smallest)


def blurred(
    precisions: np.ndarray, scores: np.ndarray, variances: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """P and h once these variances, one for each axis, are added to each measurement's error."""
    damping = np.linalg.inv(np.eye(scores.shape[-1]) + precisions * variances)
    return damping @ precisions, np.einsum("cij,cj->ci", damping, scores)
