"""One fitted Gaussian process, on the scale of its transformed output."""

from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from catsearch.data.schema import Points
from catsearch.gp import pairs
from catsearch.gp.delta_method import DeltaMethod
from catsearch.gp.likelihood import Likelihood, Placed, State
from catsearch.gp.linalg import solve, solved_columns
from catsearch.gp.sites import settle, size_ranks
from catsearch.gp.untried import extended, n_described

_CELLS_PER_CHUNK = 2**16


class Posterior:
    """Universal kriging (Cressie 1993, section 3.4). Variances hold the uncertainty of the trend.

    With `prior_precision`, they hold that of theta too. `knees` are those of the output transform.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        theta: np.ndarray,
        prior_precision: np.ndarray | None = None,
        knees: np.ndarray | None = None,
    ) -> None:
        self.likelihood, self.theta = likelihood, theta
        self.prior_precision = prior_precision if len(theta) else None
        self.structure, self.runs, self.layout = likelihood.structure, likelihood.runs, likelihood.layout
        self.transform = likelihood.transform(theta, knees)
        if likelihood.sites is None:
            settle(likelihood, theta)
        # Another machine's round-off may need more jitter than the one on which theta was found.
        self.extra_jitter = 1.0
        while (state := likelihood.evaluate(theta, self.extra_jitter)) is None:
            self.extra_jitter *= 10
            if self.extra_jitter > 1e8:
                raise FloatingPointError("the covariance matrix cannot be factorised")
        self.state: State = state
        self.coefficients = likelihood.coefficients(state)
        alpha = state.whitened[-1:].copy()
        solve(state.factor, alpha, True)
        self.alpha = alpha[0]

    @property
    def jitters(self) -> np.ndarray:
        """What was added to each run's variance so that the covariance can be factorised, over the core's."""
        prior = self._prior_variance(self.runs.points.z, self.state.matrices)
        return self.extra_jitter * self.likelihood.jitter * prior

    def noise_variance(self, points: Points) -> np.ndarray:
        """Of a new run at each point."""
        likelihood, sizes = self.likelihood, np.zeros(points.n_rows)
        if "size" in self.structure.noise:
            sizes = size_ranks(likelihood, self.theta, self.mean(points))
        unit = likelihood.unit_coordinates(points) if "inputs" in self.structure.noise else np.empty(0)
        features = likelihood.noise.features(unit, points.z, sizes)
        return self.state.variance * likelihood.noise.of_new_runs(self.theta, features)

    def mean(self, points: Points) -> np.ndarray:
        return self._predict(points, with_variance=False)[0]

    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Mean and variance of the noise-free function."""
        return self._predict(points, with_variance=True)

    def _predict(self, points: Points, with_variance: bool) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = np.empty(points.n_rows), np.empty(points.n_rows)
        matrices = self._matrices_with_unseen
        # Taken one at a time, all unseen levels are alike.
        points = Points(points.x, np.minimum(points.z, self._n_described))
        size = max(_CELLS_PER_CHUNK // len(self.runs), 256)
        for start in range(0, points.n_rows, size):
            rows = slice(start, start + size)
            placed, cross = self._placed(points.take(rows), matrices, with_variance)
            mean[rows] = self.alpha @ cross + self.coefficients @ placed.basis
            if with_variance:
                cross, trend_error = self._whitened(cross, placed.basis)
                prior = self._prior_variance(points.z[rows], matrices)
                left = prior - _squared_lengths(cross) + _squared_lengths(trend_error)
                variance[rows] = self.state.variance * np.maximum(left, self.likelihood.jitter * prior)
                if self.prior_precision is not None:
                    variance[rows] += _squared_lengths(
                        self._delta_method.loadings(placed, cross, trend_error)
                    )
        return mean, variance

    def covariance(self, points: Points, others: Points | None = None) -> np.ndarray:
        """Covariance of the noise-free function between two sets of points, or within one."""
        sets = [points] if others is None else [points, others]
        highest = np.max([part.z.max(axis=0, initial=0) for part in sets], axis=0)
        known = np.all(highest <= self._n_described)
        matrices = (
            self._matrices_with_unseen
            if known
            else self.level_matrices(np.maximum(highest, self._n_described) + 1)
        )
        sides = []
        for part in sets:
            placed, cross = self._placed(part, matrices)
            sides.append((placed, *self._whitened(cross, placed.basis)))
        (placed, cross, error), (other, other_cross, other_error) = sides[0], sides[-1]
        covariance = self._between(placed.axes, placed.z, other.axes, other.z, matrices)
        covariance -= cross.T @ other_cross
        covariance += error.T @ other_error
        covariance *= self.state.variance
        if self.prior_precision is not None:
            loadings = [self._delta_method.loadings(*side) for side in sides]
            covariance += loadings[0].T @ loadings[-1]
        return covariance

    def prior_covariance(self, points: Points, others: Points) -> np.ndarray:
        """Of the kernels alone between rows of known levels, over the core's variance."""
        left, right = (self._axes(self.likelihood.unit_coordinates(part))[0] for part in (points, others))
        return self._between(left, points.z, right, others.z, self.state.matrices)

    def core_covariance(self) -> np.ndarray:
        """The core term between the training runs, over its variance."""
        K, inputs = np.empty((len(self.runs),) * 2), self.state.inputs
        pairs.fill(
            K, self.layout.terms[:1], self.state.variances, inputs.axes, *inputs, False, pairs.NOTHING_CACHED
        )
        return K

    def level_covariance(self, factor: int) -> np.ndarray:
        """The prior covariance between a factor's levels at equal other inputs, summed over terms."""
        terms = [np.full((self.runs.n_levels[factor],) * 2, variance) for variance in self.state.variances]
        for slot, whole in zip(self.layout.slots, self._matrices_with_unseen, strict=True):
            T = whole[: slot.kernel.n_levels, : slot.kernel.n_levels]
            terms[slot.term] *= T if slot.factor == factor else T.diagonal().mean()
        return self.state.variance * np.sum(terms, axis=0)

    @cached_property
    def _n_described(self) -> np.ndarray:
        return n_described(self.runs)

    def level_matrices(self, sizes: np.ndarray) -> list[np.ndarray]:
        """Of each slot, on at least so many codes of each factor."""
        sizes = np.maximum(sizes, self._n_described)
        return [
            extended(slot, T, self.runs, int(sizes[slot.factor]))
            for slot, T in zip(self.layout.slots, self.state.matrices, strict=True)
        ]

    @cached_property
    def _delta_method(self) -> DeltaMethod:
        assert self.prior_precision is not None
        return DeltaMethod(self.likelihood, self.state, self.alpha, self.prior_precision)

    @cached_property
    def _matrices_with_unseen(self) -> list[np.ndarray]:
        return self.level_matrices(self._n_described + 1)

    def _axes(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.layout.axes(self.theta, unit, self.likelihood.continuation)

    def _placed(
        self, points: Points, matrices: list[np.ndarray], cache: bool = False
    ) -> tuple[Placed, np.ndarray]:
        """With their prior covariances, of shape (runs, points), since loops along many points are quick."""
        layout, state, unit = self.layout, self.state, self.likelihood.unit_coordinates(points)
        axes, warp_slopes = self._axes(unit)
        of_runs = [T[: slot.kernel.n_levels] for slot, T in zip(layout.slots, matrices, strict=True)]
        entries = layout.level_entries(points.z, of_runs)
        cross, cached = pairs.room(len(self.runs), points.n_rows, len(layout.terms) * cache)
        runs = state.inputs
        pairs.fill(
            cross, layout.terms, state.variances, runs.axes, axes, runs.level_index, entries, False, cached
        )
        return Placed(axes, warp_slopes, points.z, entries, self.likelihood.trend.basis(unit), cached), cross

    def _between(
        self, left: np.ndarray, left_z: np.ndarray, right: np.ndarray, right_z: np.ndarray,
        matrices: list[np.ndarray],
    ) -> np.ndarray:  # fmt: skip
        """The prior covariances between two sets of axes and level codes."""
        K, layout = np.empty((len(left_z), len(right_z))), self.layout
        levels = (
            layout.level_index(left_z, [len(T) for T in matrices]),
            layout.level_entries(right_z, matrices),
        )
        pairs.fill(K, layout.terms, self.state.variances, left, right, *levels, False, pairs.NOTHING_CACHED)
        return K

    def _whitened(self, cross: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """L⁻¹ times `cross`, which is overwritten, and the whitened error of the trend."""
        cross = solved_columns(self.state.factor, cross)
        return cross, self._trend_whitener @ basis - self.state.whitened[:-1] @ cross

    @cached_property
    def _trend_whitener(self) -> np.ndarray:
        triangle = self.state.triangle[:-1, :-1]
        return solve_triangular(triangle, np.eye(len(triangle)), trans="T", check_finite=False)

    def _prior_variance(self, z: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
        terms = np.repeat(self.state.variances[:, None], len(z), axis=1)
        for slot, T in zip(self.layout.slots, matrices, strict=True):
            terms[slot.term] *= T.diagonal()[z[:, slot.factor]]
        return terms.sum(axis=0)


def _squared_lengths(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ki,ki->i", columns, columns)
