"""A few small neural networks as one member, for fronts that lie across the axes, and for kinks.

A stationary kernel has one length-scale for each input everywhere. A network learns its own directions, and
can be steep in one place and flat in the next. Its variance is that of the Laplace approximation (MacKay
1992), plus the disagreement between the networks.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np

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
_STEEPEST_SHARE, _FRONT = (
    0.2,
    0.7,
)  # of the runs; and of all squared slope, which marks a front if they hold it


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
        self.shape, self.weights, self.noise, self.transform, self.logged = (
            shape,
            weights,
            noise,
            transform,
            logged,
        )
        t = transform.forward(runs.y)[0]
        self.centre, self.unit = float(t.mean()), float(t.std())
        self._t = (t - self.centre) / self.unit

    @classmethod
    def fit(
        cls, runs: Runs, seed: int, transform: Transform | None = None, logged: tuple[int, ...] = ()
    ) -> Self:
        """On the scale of y and of the inputs, or on these."""
        shape, rng = Shape(len(runs.low), runs.n_levels), np.random.default_rng(seed)
        transform = transform or OUTPUTS["none"](runs.y).at(np.empty(0))
        starts = 0.3 * rng.standard_normal((N_NETWORKS, shape.size))
        starts[:, : PLANE * sum(runs.n_levels)] /= 5
        untrained = cls(runs, shape, starts, 0.0, transform, logged)
        # Rounded, so that a change of units leaves the same bits to train on.
        x, t = untrained.inputs(runs.points).round(7), untrained._t.round(7)
        found = [trained(shape, start, x, runs.points.z, t, runs.sides, STEPS) for start in starts]
        weights, noises = map(np.array, zip(*found, strict=True))
        return cls(runs, shape, weights, float(noises.mean()), transform, logged)

    def inputs(self, points: Points) -> np.ndarray:
        runs = self.runs
        return (
            INPUT_SCALE
            * unit_coordinates(
                points.x, runs.low, runs.high, self.logged, Continuation(runs.low, steepest=1.0)
            ).T
        )

    def _outputs(self, points: Points) -> np.ndarray:
        x = self.inputs(points)
        return np.array([self.shape.evaluate(w, x, points.z, False)[0] for w in self.weights])

    def mean(self, points: Points) -> np.ndarray:
        x, z = np.ascontiguousarray(points.x), np.ascontiguousarray(points.z)
        return self.centre + self.unit * mean_output(x, z, *self._flat)

    @cached_property
    def _flat(self) -> tuple[Any, ...]:
        runs, shape = self.runs, self.shape
        knees = np.where(np.isin(np.arange(len(runs.low)), self.logged), runs.low, 0.0)
        scales = np.c_[runs.low, runs.high, knees, np.ones(len(knees))]
        return (
            scales,
            np.array(runs.n_levels, np.intp),
            np.array([*shape.widths, 1]),
            shape.gain,
            self.weights,
        )

    def _linearised(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Jacobian at the runs that count, and their residuals."""
        outputs, J = self.shape.evaluate(w, self.inputs(self.runs.points), self.runs.points.z)
        residual, active = misses(self._t, outputs, self.runs.sides)
        return J * active[:, None], residual

    @cached_property
    def _root(self) -> np.ndarray:
        """Of the first network's posterior covariance. The others' would cost as much again, and say the
        same.
        """
        J = self._linearised(self.weights[0])[0]
        return np.linalg.inv(np.linalg.cholesky(np.eye(self.shape.size) + J.T @ J / self.noise)).T

    def _loadings(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and a matrix whose rows' inner products are the covariance."""
        outputs, J = (
            self._outputs(points),
            self.shape.evaluate(self.weights[0], self.inputs(points), points.z)[1],
        )
        mean = outputs.mean(axis=0)
        unseen = np.sqrt(np.sum(points.z >= self.runs.n_levels, axis=1))
        loadings = np.c_[J @ self._root, (outputs - mean).T / np.sqrt(len(outputs)), unseen]
        return self.centre + self.unit * mean, self.unit * loadings

    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        mean, loadings = self._loadings(points)
        return mean, np.einsum("ij,ij->i", loadings, loadings)

    def covariance(self, points: Points, others: Points | None = None) -> np.ndarray:
        left = self._loadings(points)[1]
        return left @ (left if others is None else self._loadings(others)[1]).T

    def noise_variance(self, points: Points) -> np.ndarray:
        return np.full(points.n_rows, self.noise * self.unit**2)

    @cached_property
    def left_out(self) -> LeftOut:
        """Each network is linearised, which makes it a Gaussian process with closed-form leave-one-out."""
        means, variances = [], []
        for w, output in zip(self.weights, self._outputs(self.runs.points), strict=True):
            J, residual = self._linearised(w)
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
        shape = Shape(len(runs.low), runs.n_levels, tuple(state["widths"]), state["gain"])
        if state["weights"].shape[1:] != (shape.size,):  # the compiled loops do not check their indices
            raise ValueError("its networks do not match its columns")
        transform = OUTPUTS[state["output"]](runs.y).at(np.array(state["theta"]), np.array(state["knees"]))
        return cls(runs, shape, state["weights"], state["noise"], transform, tuple(state["logged"]))
