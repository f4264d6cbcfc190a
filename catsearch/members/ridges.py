"""A few Gaussian processes with fitted directions as one member, for results that follow an index.

Many simulators depend mostly on one ratio or sum of their inputs. Kernels along the axes need many runs to
follow that, and a kernel along the right direction needs few.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.estimation.optimiser import minimise
from catsearch.gp.crossvalidation import LeftOut, with_leverage
from catsearch.gp.flat import unit_coordinate
from catsearch.gp.jit import compiled
from catsearch.gp.linalg import dot, solved_columns
from catsearch.kernels.outputs import Transform
from catsearch.members.base import register_member
from catsearch.members.directed import Directed, varying
from catsearch.members.projections import NO_SLOPES, ProjectedLikelihood, Projections, State, matern

SHARPNESS = (0.3, 1.0, 2.0)  # of the ridge at each start
STEPS, TOLERANCE = 100, 0.1
_ROWS_PER_CHUNK = 512


def layout_for(runs: Runs) -> Projections:
    inputs, factors = varying(runs)
    return Projections(len(inputs), tuple(runs.n_levels[f] for f in factors))


@compiled
def _means(
    x: np.ndarray, z: np.ndarray, scales: np.ndarray, n_levels: np.ndarray, matrices: np.ndarray,
    features: np.ndarray, variances: np.ndarray, alphas: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """(processes, rows), from inputs in the user's units, with no cost per call."""
    means, u = np.empty((len(alphas), len(x))), np.empty(matrices.shape[2])
    left, nothing = np.empty((matrices.shape[1], 1)), np.empty((0, 0))
    whole, ridge = np.empty((1, alphas.shape[1])), np.empty((1, alphas.shape[1]))
    for i in range(len(x)):
        start = x.shape[1]
        for j in range(start):
            u[j] = unit_coordinate(x[i, j], scales[j])
        for f in range(len(n_levels)):
            for code in range(n_levels[f]):
                u[start + code] = code == z[i, f]
            start += n_levels[f]
        for k in range(len(alphas)):
            for a in range(len(left)):
                left[a, 0] = dot(matrices[k, a], u)
            matern(left[:-1], features[k][:-1], variances[k, 0], whole, nothing)
            matern(left[-1:], features[k][-1:], variances[k, 1], ridge, nothing)
            means[k, i] = dot(whole[0], alphas[k]) + dot(ridge[0], alphas[k])
    return means


@register_member("ridges")
class Ridges(Directed):
    """`thetas` has a row for each process, the heaviest first. An unusable one is a FloatingPointError."""

    def __init__(
        self,
        runs: Runs,
        thetas: np.ndarray,
        weights: np.ndarray,
        transform: Transform | None,
        logged: tuple[int, ...],
    ) -> None:
        super().__init__(runs, transform, logged)
        self.thetas, self.weights, self.layout = thetas, weights, layout_for(runs)
        rows = self.layout.rows(*self._in_units(runs.points))
        # Rounded, so that a change of units leaves the same bits to train on.
        self.likelihood = ProjectedLikelihood(self.layout, rows.round(9), self._t.round(9))
        self._states: list[State] = []
        for theta in thetas:
            if (state := self.likelihood.value(theta)[1]) is None:
                raise FloatingPointError("the covariance matrix cannot be factorised")
            self._states.append(state)

    @classmethod
    def fit(
        cls, runs: Runs, seed: int, transform: Transform | None = None, logged: tuple[int, ...] = ()
    ) -> Self:
        """Directions have many local optima, so each of a few counts inversely to its squared error."""
        rng, nothing = np.random.default_rng(seed), np.empty(0)
        likelihood = cls(runs, nothing, nothing, transform, logged).likelihood
        found = [minimise(likelihood, likelihood.start(rng, one), STEPS, TOLERANCE)[0] for one in SHARPNESS]
        if not len(thetas := np.array([point.theta for point in found if point])):
            raise FloatingPointError("the covariance matrix cannot be factorised at any start")
        each = cls(runs, thetas, nothing, transform, logged)
        medians = np.clip([each.transform.inverse(one.mean) for one in each._left_out], *runs.limits)
        weights = 1 / np.mean((medians - runs.y) ** 2, axis=1)
        order = np.argsort(-(weights := (weights / weights.sum()).round(3)), kind="stable")
        return cls(runs, thetas[order], weights[order] / weights.sum(), transform, logged)

    @cached_property
    def _flat(self) -> tuple[np.ndarray, ...]:
        return (
            self._scales,
            np.array(self.layout.n_levels, np.intp),
            np.array([self.layout.matrix(theta) for theta in self.thetas]),
            np.array([state.features for state in self._states]),
            np.exp(self.thetas[:, -3:-1]),
            np.array([state.alpha for state in self._states]),
        )

    def mean(self, points: Points) -> np.ndarray:
        return self.centre + self.unit * (self.weights @ _means(*self._seen(points), *self._flat))

    def _prior(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The first process's covariance between two sets of its features."""
        values = np.empty((2, left.shape[1], right.shape[1]))
        for k, own in enumerate(self.layout.terms):
            matern(left[own], right[own], np.exp(self.thetas[0, k - 3]), values[k], NO_SLOPES)
        return np.add(values[0], values[1], out=values[0])

    def _placed(self, points: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the first process's features and whitened covariances, and the loadings of other doubts.

        The other processes' variances would say the same, at a cost.
        """
        first, (scales, n_levels, *each) = self._states[0], self._flat
        features = self.layout.matrix(first.theta) @ self.layout.rows(*self._in_units(points)).T
        cross = self._prior(first.features, features)
        others = _means(*self._seen(points), scales, n_levels, *(part[1:] for part in each))
        mean = self.weights @ (means := np.vstack([first.alpha @ cross, others]))
        doubts = np.hstack([(means - mean).T * np.sqrt(self.weights), self._unseen(points)])
        return self.centre + self.unit * mean, features, solved_columns(first.factor, cross).T, doubts

    @cached_property
    def _inflation(self) -> float:
        """Kriging takes the directions as known. This is what refitting them adds to left-out variances."""
        return float(np.mean(1 / (1 - self._left_out[0].leverage)))

    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        (mean, variance), prior = np.empty((2, points.n_rows)), 2 * np.exp(self.thetas[0, -3:-1]).sum()
        for start in range(0, points.n_rows, _ROWS_PER_CHUNK):
            rows = slice(start, start + _ROWS_PER_CHUNK)
            mean[rows], _, cross, doubts = self._placed(points.take(rows))
            left = np.maximum(prior - np.einsum("ij,ij->i", cross, cross), 1e-14 * prior)
            variance[rows] = self._inflation * left + np.einsum("ij,ij->i", doubts, doubts)
        return mean, self.unit**2 * variance

    def covariance(self, points: Points, others: Points | None = None) -> np.ndarray:
        _, features, cross, doubts = left = self._placed(points)
        _, other, other_cross, other_doubts = left if others is None else self._placed(others)
        kriging = self._prior(features, other) - cross @ other_cross.T
        return self.unit**2 * (self._inflation * kriging + doubts @ other_doubts.T)

    def noise_variance(self, points: Points) -> np.ndarray:
        return np.full(points.n_rows, self.unit**2 * np.exp(self.thetas[0, -1]))

    @cached_property
    def _left_out(self) -> list[LeftOut]:
        found = []
        for state in self._states:
            Q, _, variates = self.likelihood.derivatives(state)
            residual, variance, leverage = with_leverage(
                self.runs, Q, state.alpha, variates, self.likelihood.precision
            )
            mean = self.centre + self.unit * (self._t - residual / (1 - leverage))
            found.append(LeftOut(mean, self.unit**2 * variance / (1 - leverage), leverage))
        return found

    @cached_property
    def left_out(self) -> LeftOut:
        means, variances, leverages = np.array(self._left_out).swapaxes(0, 1)
        mean = self.weights @ means
        return LeftOut(mean, variances[0] + self.weights @ (means - mean) ** 2, self.weights @ leverages)

    def in_words(self, schema: Schema) -> str:
        text = f"{schema.target} is a smooth function of the inputs and of two fitted directions across them."
        return f"{text} {self.regime(schema)}".strip()

    def to_state(self, schema: Schema) -> dict[str, Any]:
        return self._scales_to_state() | {"thetas": self.thetas, "weights": self.weights}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, runs: Runs) -> Self:
        thetas, weights = state["thetas"], state["weights"]
        if thetas.shape != (len(weights), layout_for(runs).size):  # compiled loops do not check indices
            raise ValueError("its ridges do not match its columns")
        return cls(runs, thetas, weights, *cls._scales_from_state(state, runs))
