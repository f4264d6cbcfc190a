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
from catsearch.data.text import listed
from catsearch.gp.crossvalidation import LeftOut, without_blocks
from catsearch.kernels.inputs import Continuation, unit_coordinates
from catsearch.kernels.outputs import OUTPUTS, Transform
from catsearch.members.base import Member, register_member
from catsearch.members.perceptron import INPUT_SCALE, PLANE, Shape, mean_output, misses, trained

N_NETWORKS, STEPS = 3, 45
LEVERAGE = 0.15  # allowed for, since linearised leave-one-out keeps the features that the run helped to shape
_STEEPEST_SHARE = 0.2  # of the runs
_FRONT = 0.7  # of all squared slope, which marks a front if the steepest runs hold it
_ROWS_PER_CHUNK = 512  # so that a chunk's Jacobian stays in the cache


def _varying(runs: Runs) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the factors that the networks see, so that a constant column changes nothing."""
    return np.flatnonzero(runs.high > runs.low), np.flatnonzero(np.array(runs.n_levels) > 1)


def shape_for(runs: Runs, *layers: Any) -> Shape:
    inputs, factors = _varying(runs)
    return Shape(len(inputs), tuple(runs.n_levels[f] for f in factors), *layers)


@register_member("networks")
class Networks(Member):
    def __init__(
        self,
        runs: Runs,
        shape: Shape,
        weights: np.ndarray,
        noise: float,
        transform: Transform,
        logged: tuple[int, ...],
    ) -> None:
        super().__init__(runs)
        self.shape, self.weights, self.noise = shape, weights, noise
        self.transform, self.logged = transform, logged
        self._inputs, self._factors = _varying(runs)
        t = transform.forward(runs.y)[0]
        self.centre, self.unit = float(t.mean()), float(t.std())
        self._t = (t - self.centre) / self.unit

    @classmethod
    def fit(
        cls, runs: Runs, seed: int, transform: Transform | None = None, logged: tuple[int, ...] = ()
    ) -> Self:
        """On the scale of y and of the inputs, or on these."""
        shape, rng = shape_for(runs), np.random.default_rng(seed)
        transform = transform or OUTPUTS["none"](runs.y).at(np.empty(0))
        starts = 0.3 * rng.standard_normal((N_NETWORKS, shape.size))
        starts[:, : PLANE * sum(shape.n_levels)] /= 5
        untrained = cls(runs, shape, starts, 0.0, transform, logged)
        # Rounded, so that a change of units leaves the same bits to train on.
        (x, z), t = untrained._fed(runs.points), untrained._t.round(7)
        found = [trained(shape, start, x.round(7), z, t, runs.sides, STEPS) for start in starts]
        weights, noises = map(np.array, zip(*found, strict=True))
        return cls(runs, shape, weights, float(noises.mean()), transform, logged)

    def _fed(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.runs.low, self.runs.high
        units = unit_coordinates(points.x, low, high, self.logged, Continuation(low, steepest=1.0))
        return INPUT_SCALE * units[self._inputs].T, points.z[:, self._factors]

    def mean(self, points: Points) -> np.ndarray:
        x, z = points.x.take(self._inputs, axis=1), points.z.take(self._factors, axis=1)
        return self.centre + self.unit * mean_output(x, z, *self._flat)

    @cached_property
    def _flat(self) -> tuple[Any, ...]:
        runs, shape = self.runs, self.shape
        knees = np.where(np.isin(np.arange(len(runs.low)), self.logged), runs.low, 0.0)
        scales = np.c_[runs.low, runs.high, knees, np.ones(len(knees))]
        counts, widths = np.array(shape.n_levels, np.intp), np.array([*shape.widths, 1])
        return scales[self._inputs], counts, widths, shape.gain, self.weights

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
        unseen = np.sqrt(np.sum(z >= self.shape.n_levels, axis=1, keepdims=True))
        # J times the triangular root, in place: half the work of a full product.
        laplace = dtrmm(1.0, self._root.T, J.T, lower=1, overwrite_b=1).T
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

    def describe(self, schema: Schema) -> str:
        name = self.transform.output.name
        return "networks" + f"; {name} output" * (name != "none") + "; log inputs" * bool(self.logged)

    def in_words(self, schema: Schema) -> str:
        text = (
            f"{schema.target} is the mean of {len(self.weights)} small neural networks, which can "
            "follow kinks."
        )
        return f"{text} {self.regime(schema)}".strip()

    def regime(self, schema: Schema) -> str:
        """Where the result is far steeper than elsewhere, if there is such a place."""
        runs, (x, z) = self.runs, self.runs.points

        def result(moved: np.ndarray) -> np.ndarray:
            return np.clip(self.transform.inverse(self.mean(Points(moved, z))), *runs.limits)

        slopes = np.array(
            [result(x + step) - result(x - step) for step in np.diag(runs.high - runs.low) / 50]
        ).T
        squares = np.sum(slopes**2, axis=1)
        steep = np.argsort(-squares)[: max(int(_STEEPEST_SHARE * len(runs)), 1)]
        if not squares[steep].sum() > _FRONT * squares.sum():
            return ""
        direction, middle = slopes[steep].mean(axis=0), np.median(x[steep], axis=0)
        main = [
            j for j in np.argsort(-np.abs(direction))[:4] if abs(direction[j]) > np.abs(direction).max() / 4
        ]
        moves = listed(f"{schema.numeric[j]} {'rises' if direction[j] > 0 else 'falls'}" for j in main)
        place = listed(f"{schema.numeric[j]} = {middle[j]:.3g}" for j in main)
        return (
            f"The regime changes where {schema.target} is about {np.median(result(x)[steep]):.3g}: there "
            f"it climbs steeply as {moves}. The runs on that front centre on {place}."
        )

    def to_state(self, schema: Schema) -> dict[str, Any]:
        output, theta, knees = self.transform
        scales = {
            "output": output.name,
            "theta": theta.tolist(),
            "knees": knees.tolist(),
            "logged": self.logged,
        }
        layers = {"widths": self.shape.widths, "gain": self.shape.gain}
        return scales | layers | {"weights": self.weights, "noise": self.noise}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, runs: Runs) -> Self:
        shape = shape_for(runs, tuple(state["widths"]), state["gain"])
        if state["weights"].shape[1:] != (shape.size,):  # the compiled loops do not check their indices
            raise ValueError("its networks do not match its columns")
        transform = OUTPUTS[state["output"]](runs.y).at(np.array(state["theta"]), np.array(state["knees"]))
        return cls(runs, shape, state["weights"], state["noise"], transform, tuple(state["logged"]))
