"""A few small neural networks as one member, for fronts that lie across the axes, and for kinks.

A stationary kernel has one length-scale for each input everywhere. A network learns its own directions, and
can be steep in one place and flat in the next. Its variance is that of the Laplace approximation (MacKay
1992), plus the disagreement between the networks.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg.blas import dtrmm

from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.gp.crossvalidation import LeftOut, without_blocks
from catsearch.kernels.outputs import Transform
from catsearch.members.base import register_member
from catsearch.members.directed import Directed, varying
from catsearch.members.perceptron import INPUT_SCALE, PLANE, Shape, mean_output, misses, trained

N_NETWORKS, STEPS = 3, 45
LEVERAGE = 0.15  # allowed for, since linearised leave-one-out keeps the features that the run helped to shape
_ROWS_PER_CHUNK = 200  # so that a chunk's Jacobian stays in the cache


def shape_for(runs: Runs, *layers: Any) -> Shape:
    inputs, factors = varying(runs)
    return Shape(len(inputs), tuple(runs.n_levels[f] for f in factors), *layers)


@register_member("networks")
class Networks(Directed):
    def __init__(
        self,
        runs: Runs,
        shape: Shape,
        weights: np.ndarray,
        noise: float,
        transform: Transform | None,
        logged: tuple[int, ...],
    ) -> None:
        super().__init__(runs, transform, logged)
        self.shape, self.weights, self.noise = shape, weights, noise

    @classmethod
    def fit(
        cls, runs: Runs, seed: int, transform: Transform | None = None, logged: tuple[int, ...] = ()
    ) -> Self:
        shape, rng = shape_for(runs), np.random.default_rng(seed)
        starts = 0.3 * rng.standard_normal((N_NETWORKS, shape.size))
        starts[:, : PLANE * sum(shape.n_levels)] /= 5
        untrained = cls(runs, shape, starts, 0.0, transform, logged)
        # Rounded, so that a change of units leaves the same bits to train on.
        (x, z), t = untrained._fed(runs.points), untrained._t.round(7)
        found = [trained(shape, start, x.round(7), z, t, runs.sides, STEPS) for start in starts]
        weights, noises = map(np.array, zip(*found, strict=True))
        return cls(runs, shape, weights, float(noises.mean()), transform, logged)

    def _fed(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        x, z = self._in_units(points)
        return INPUT_SCALE * x, z

    def mean(self, points: Points) -> np.ndarray:
        return self.centre + self.unit * mean_output(*self._seen(points), *self._flat)

    @cached_property
    def _flat(self) -> tuple[Any, ...]:
        return self._scales, self.weights, *self.shape.arrays

    def _linearised(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The outputs at the runs, then the Jacobian and the residuals of those that count."""
        outputs, J = self.shape.evaluate(w, *self._fed(self.runs.points))
        residual, active = misses(self._t, outputs, self.runs.sides)
        return outputs, J * active[:, None], residual

    @cached_property
    def _root(self) -> np.ndarray:
        """Of the first network's posterior covariance. The others' would say the same, at a cost."""
        J = self._linearised(self.weights[0])[1]
        return np.linalg.inv(np.linalg.cholesky(np.eye(self.shape.size) + J.T @ J / self.noise)).T

    def _loadings(self, points: Points) -> tuple[np.ndarray, list[np.ndarray]]:
        """The mean, and matrices whose rows' inner products add up to the covariance over `unit` squared."""
        x, z = self._fed(points)
        first, J = self.shape.evaluate(self.weights[0], x, z)
        outputs = np.array([first, *(self.shape.evaluate(w, x, z, False)[0] for w in self.weights[1:])])
        mean = outputs.mean(axis=0)
        unseen = self._unseen(points)
        # J times the triangular root, in place: half the work of a full product.
        laplace = dtrmm(1.0, self._root, J, side=1, overwrite_b=1)
        return self.centre + self.unit * mean, [laplace, (outputs - mean).T / np.sqrt(len(outputs)), unseen]

    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = np.empty((2, points.n_rows))
        for start in range(0, points.n_rows, _ROWS_PER_CHUNK):
            rows = slice(start, start + _ROWS_PER_CHUNK)
            mean[rows], loadings = self._loadings(points.take(rows))
            variance[rows] = self.unit**2 * sum(np.einsum("ij,ij->i", part, part) for part in loadings)
        return mean, variance

    def covariance(self, points: Points, others: Points | None = None) -> np.ndarray:
        left = np.hstack(self._loadings(points)[1])
        return self.unit**2 * left @ (left if others is None else np.hstack(self._loadings(others)[1])).T

    def noise_variance(self, points: Points) -> np.ndarray:
        return np.full(points.n_rows, self.noise * self.unit**2)

    @cached_property
    def left_out(self) -> LeftOut:
        """Each network is linearised, which makes it a Gaussian process with closed-form leave-one-out."""
        means, variances = [], []
        for w in self.weights:
            output, J, residual = self._linearised(w)
            precision = np.linalg.inv(J @ J.T + self.noise * np.eye(len(J)))
            solved, variance = without_blocks(self.runs, precision, residual[None] / self.noise)
            means.append(output + residual - solved[0] / (1 - LEVERAGE))
            variances.append(variance)
        variance = (np.mean(variances, axis=0) + np.var(means, axis=0)) / (1 - LEVERAGE)
        mean = self.centre + self.unit * np.mean(means, axis=0)
        return LeftOut(mean, self.unit**2 * variance, np.full(len(mean), LEVERAGE))

    def in_words(self, schema: Schema) -> str:
        text = (
            f"{schema.target} is the mean of {len(self.weights)} small neural networks, which can "
            "follow kinks."
        )
        return f"{text} {self.regime(schema)}".strip()

    def to_state(self, schema: Schema) -> dict[str, Any]:
        layers = {"widths": self.shape.widths, "gain": self.shape.gain}
        return self._scales_to_state() | layers | {"weights": self.weights, "noise": self.noise}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, runs: Runs) -> Self:
        shape = shape_for(runs, tuple(state["widths"]), state["gain"])
        if state["weights"].shape[1:] != (shape.size,):  # the compiled loops do not check their indices
            raise ValueError("its networks do not match its columns")
        return cls(runs, shape, state["weights"], state["noise"], *cls._scales_from_state(state, runs))
