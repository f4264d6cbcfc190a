"""What the members share that learn their own directions across the inputs: their scales, and their words."""

from functools import cached_property
from typing import Any

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.data.text import listed
from catsearch.gp.flat import input_scales
from catsearch.kernels.inputs import Continuation, offset_ends, unit_coordinates
from catsearch.kernels.outputs import OUTPUTS, Transform
from catsearch.members.base import Member

_STEEPEST_SHARE = 0.2  # of the runs
_FRONT = 0.7  # of all squared slope, which marks a front if the steepest runs hold it


def varying(runs: Runs) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the factors that such a member sees, so that a constant column changes nothing."""
    return np.flatnonzero(runs.high > runs.low), np.flatnonzero(np.array(runs.n_levels) > 1)


class Directed(Member):
    """It works on the scale of y and of the inputs, or on the `transform` and the logs that it is given."""

    def __init__(self, runs: Runs, transform: Transform | None, logged: tuple[int, ...]) -> None:
        super().__init__(runs)
        self.transform, self.logged = transform or OUTPUTS["none"](runs.y).at(np.empty(0)), logged
        self._inputs, self._factors = varying(runs)
        t = self.transform.forward(runs.y)[0]
        self.centre, self.unit = float(t.mean()), float(t.std())
        self._t = (t - self.centre) / self.unit

    def _seen(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The columns that vary."""
        return points.x.take(self._inputs, axis=1), points.z.take(self._factors, axis=1)

    def _in_units(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Those, with each input running from -1/2 to 1/2."""
        units = unit_coordinates(points.x, self.runs, self.logged, self._continuation)
        return units[self._inputs].T, points.z[:, self._factors]

    @cached_property
    def _continuation(self) -> Continuation:
        return Continuation(offset_ends(self.runs)[0], steepest=1.0)

    @cached_property
    def _scales(self) -> np.ndarray:
        """The same map, as `gp.flat.unit_coordinate` reads it."""
        return input_scales(self.runs, self.logged, self._continuation)[self._inputs]

    def _unseen(self, points: Points) -> np.ndarray:
        """(rows, 1): a deviation of one `unit` for each level that no run had."""
        return np.sqrt(np.sum((points.z >= self.runs.n_levels)[:, self._factors], axis=1, keepdims=True))

    def describe(self, schema: Schema) -> str:
        name = self.transform.output.name
        return self.kind + f"; {name} output" * (name != "none") + "; log inputs" * bool(self.logged)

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

    def _scales_to_state(self) -> dict[str, Any]:
        return {
            "output": self.transform.output.name,
            "theta": self.transform.theta.tolist(),
            "knees": self.transform.knees.tolist(),
            "logged": self.logged,
        }

    @staticmethod
    def _scales_from_state(state: dict[str, Any], runs: Runs) -> tuple[Transform, tuple[int, ...]]:
        transform = OUTPUTS[state["output"]](runs.y).at(np.array(state["theta"]), np.array(state["knees"]))
        return transform, tuple(state["logged"])
