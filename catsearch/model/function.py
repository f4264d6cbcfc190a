"""The model's mean as a plain, fast function, for optimisers, samplers and other libraries' loops.

What follows each member's mean, namely its link, its output transform, the calibration and the limits, is
tabulated at the member's usual variances. `predict` uses each row's own, and differs only by that.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from catsearch.data.columns import label_key
from catsearch.data.schema import Points, Schema
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.means import Means
from catsearch.errors import InputError, did_you_mean
from catsearch.gp.jit import compiled
from catsearch.gp.threads import one_thread
from catsearch.members import GaussianProcess, Member

_KNOTS = 8193
_STEP = 1e-4  # of an input's range, in central differences


def _response(ensemble: Ensemble, member: Member) -> tuple[tuple[float, float], np.ndarray]:
    """The mean result at evenly spaced means of the member: the first mean and the step, then the results."""
    alone, points = replace(ensemble, members=[member], weights=np.ones(1)), ensemble.runs.points
    fitted = member.posterior.mean(points) if isinstance(member, GaussianProcess) else member.mean(points)
    reach = np.ptp(fitted) or 1.0
    means = grid = np.linspace(fitted.min() - reach, fitted.max() + reach, _KNOTS)
    variances = np.full(_KNOTS, np.median(member.left_out.variance))
    if isinstance(member, GaussianProcess) and member.has_soft_link:
        usual = np.median(member.posterior.predict(points)[1] + member.posterior.noise_variance(points))
        means, variances = member.linked(grid, np.full(_KNOTS, usual))
    # Known noise is in the units of y, and so moves no mean.
    fitted_noise = np.median(member.noise_variance(points)) if ensemble.usual_noise is None else 0.0
    noise = np.minimum(fitted_noise, variances)
    return (grid[0], grid[1] - grid[0]), alone.mixture(means[None], variances[None], noise[None]).mean()


@compiled
def _tabulated(means: np.ndarray, grids: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """The sum over the members of their tables at their means. Past its ends, a table goes on straight."""
    total = np.zeros(means.shape[1])
    for m in range(len(means)):
        for i in range(len(total)):
            place = (means[m, i] - grids[m, 0]) / grids[m, 1]
            below = int(min(max(place, 0.0), tables.shape[1] - 2.0))
            total[i] += tables[m, below] + (place - below) * (tables[m, below + 1] - tables[m, below])
    return total


class Function:
    """Call it with each input by name, as numbers and labels or as arrays that broadcast."""

    def __init__(self, schema: Schema, ensemble: Ensemble) -> None:
        self.schema, self._limits, runs = schema, ensemble.limits, ensemble.runs
        self._codes = [
            {key: code for code, label in enumerate(labels) for key in (label_key(label), label)}
            for labels in schema.all_levels.values()
        ]
        self._names, self._steps = (
            {*schema.columns},
            _STEP * np.where(runs.high > runs.low, runs.high - runs.low, 1),
        )
        with one_thread():
            self._member_means = Means(ensemble.members, before_links=True)
            grids, tables = zip(*(_response(ensemble, member) for member in ensemble.members), strict=True)
        self._grids, self._tables = np.array(grids), ensemble.weights[:, None] * np.array(tables)

    def __repr__(self) -> str:
        return f"<{self.schema.target}({', '.join(self.schema.columns)})>"

    def __call__(self, **inputs: Any) -> Any:
        points, shape = self._points(inputs)
        means = self._means(points)
        return means.reshape(shape) if shape else float(means[0])

    def gradient(self, **inputs: Any) -> dict[str, Any]:
        """The derivative by each numeric input, in the order of the table's columns."""
        (x, z), shape = self._points(inputs)
        moves = np.concatenate([np.diag(self._steps), -np.diag(self._steps)])
        moved = Points(
            (x + moves[:, None]).reshape(len(moves) * len(x), x.shape[1]), np.tile(z, (len(moves), 1))
        )
        up, down = self._means(self.schema.at_rest(moved)).reshape(2, len(self._steps), len(x))
        slopes = dict(zip(self.schema.numeric, (up - down) / (2 * self._steps[:, None]), strict=True))
        return {
            name: slopes[name].reshape(shape) if shape else float(slopes[name][0])
            for name in self.schema.columns
            if name in slopes
        }

    def of_array(self, **fixed: Any) -> Callable[[Any], Any]:
        """A function of one vector, or of rows of them: the unfixed numeric inputs, in column order."""
        free = [name for name in self.schema.columns if name in self.schema.numeric and name not in fixed]
        return lambda x: self(**dict(zip(free, np.asarray(x, dtype=float).T, strict=True)), **fixed)

    def _means(self, points: Points) -> np.ndarray:
        means = _tabulated(self._member_means(points), self._grids, self._tables)
        return np.minimum(np.maximum(means, self._limits[0]), self._limits[1])

    def _points(self, inputs: dict[str, Any]) -> tuple[Points, tuple[int, ...]]:
        schema = self.schema
        if inputs.keys() != self._names:
            inputs = dict.fromkeys(schema.conditions, np.nan) | inputs
            for name in sorted(inputs.keys() ^ self._names)[:1]:
                fault = (
                    f"is no input.{did_you_mean(name, schema.columns)}" if name in inputs else "is missing."
                )
                raise InputError(f"{name!r} {fault} The inputs are {list(schema.columns)}.")
        values = [inputs[name] for name in (*schema.numeric, *schema.factors)]
        shape, count = (), len(schema.numeric)
        if not all(isinstance(value, float | str | int) for value in values):
            try:
                arrays = np.broadcast_arrays(
                    *(np.asarray(value, float if k < count else object) for k, value in enumerate(values))
                )
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"Give numbers for {list(schema.numeric)}, in arrays that broadcast ({error})."
                ) from None
            shape, values = arrays[0].shape, [array.ravel() for array in arrays]
            rows = int(np.prod(shape))
            x, labels = np.array(values[:count], float).reshape(count, rows).T.copy(), values[count:]
        elif any(isinstance(value, str) for value in values[:count]):
            raise InputError(f"Give numbers for {list(schema.numeric)}.")
        else:
            x, labels, rows = np.array([values[:count]], float), [[label] for label in values[count:]], 1
        z = np.array([[self._code(f, label) for label in own] for f, own in enumerate(labels)], np.intp)
        points = schema.at_rest(Points(x, z.reshape(len(labels), rows).T.copy()))
        if not np.isfinite(points.x).all():
            name = schema.numeric[np.argwhere(~np.isfinite(points.x))[0, 1]]
            raise InputError(f"{name!r} needs a finite number here.")
        return points, shape

    def _code(self, factor: int, label: Any) -> int:
        codes = self._codes[factor]
        if (code := codes.get(label)) is None and (code := codes.get(label_key(label))) is None:
            name, known = list(self.schema.all_levels.items())[factor]
            raise InputError(f"{name!r} has no level {label!r}.{did_you_mean(label, known)}")
        return code
