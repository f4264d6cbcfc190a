"""A fitted model of curves: a basis, a model for each of its scores, and one calibration."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from catsearch.curves.basis import Basis
from catsearch.curves.table import Axis
from catsearch.data import columns
from catsearch.data.dataset import Dataset
from catsearch.data.descriptors import with_new_levels
from catsearch.data.schema import Points, Schema, as_frame, has_names
from catsearch.data.text import counted, listed
from catsearch.ensemble.calibration import Calibration
from catsearch.errors import InputError, warn_user
from catsearch.model.fitted import Model
from catsearch.model.predictor import ends_of
from catsearch.model.support import flags
from catsearch.model.verdict import strict
from catsearch.model.wording import Finding, format_number, format_q2
from catsearch.options import check_count, check_probability, generator_from

_CELLS_PER_CHUNK = 2**20


def peaks(curves: np.ndarray) -> np.ndarray:
    """Each curve's value that lies furthest from zero."""
    return curves[np.arange(len(curves)), np.abs(curves).argmax(axis=1)]


class HeldOutCurves(NamedTuple):
    """The scores of the outer folds, and a few of their curves, from the best predicted to the worst."""

    scores: Mapping[str, Any]
    examples: np.ndarray  # (curves, 4, points): observed, mean, lower and upper


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """The methods are those of `Model`, with one more axis for the points after that of the rows.

    Rows that have the column `axis.along` are predicted at their own positions alone.
    """

    axis: Axis
    curves: np.ndarray  # of the runs
    basis: Basis
    parts: tuple[Model, ...]
    calibration: Calibration
    limits: tuple[float, float]
    asked: Mapping[str, Any]  # the estimator's preset, space, time limit and bounds, as plain data
    held_out: HeldOutCurves | None = None

    def __repr__(self) -> str:
        return f"<model of {self.axis.target!r} from {len(self.curves)} curves>"

    @property
    def first(self) -> Model:
        """It has the inputs and the record of the whole."""
        return self.parts[0]

    @property
    def schema(self) -> Schema:
        return self.first.schema

    def feature(self, point: str | float) -> Dataset:
        """The runs, with one number from each curve for their result."""
        axis, dataset = self.axis, self.first.dataset
        if point == "peak":
            name, y = f"peak of {axis.target}", peaks(self.curves)
        elif point in axis.labels:
            name, y = str(point), self.curves[:, axis.labels.index(str(point))]
        elif axis.positions[0] <= (place := pd.to_numeric(point, errors="coerce")) <= axis.positions[-1]:
            name = f"{axis.target} at {place:g}"
            y = np.array([np.interp(place, axis.positions, own) for own in self.curves])
        else:
            raise InputError(
                f"The curves have no point {point!r}. Give 'peak', a name such as {axis.labels[0]!r}, or "
                f"a position from {axis.positions[0]:g} to {axis.positions[-1]:g}."
            )
        low, high = self.asked["bounds"] or (None, None)
        runs = replace(dataset.runs, y=y.copy(), bounds=(low, high), saved_limits=None)
        return replace(dataset, schema=replace(dataset.schema, target=name), runs=runs, positions=None)

    def moments(self, points: Points, noise: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """(rows, points): the mean, and the deviation before calibration."""
        return self._decoded([part.ensemble for part in self.parts], points, noise)

    def _decoded(self, ensembles: list[Any], points: Points, noise: bool) -> tuple[np.ndarray, np.ndarray]:
        scores = np.stack(
            [one.map(lambda found: np.c_[found.moments()], points, noise) for one in ensembles], axis=2
        )
        mean, deviation = np.empty((2, points.n_rows, len(self.axis.labels)))
        size = max(_CELLS_PER_CHUNK // len(self.axis.labels), 1)
        for rows in (slice(start, start + size) for start in range(0, points.n_rows, size)):
            mean[rows], deviation[rows] = self.basis.moments(scores[rows, 0], scores[rows, 1])
        return np.clip(mean, *self.limits), deviation

    def _read(self, X: Any, noise: bool, noise_std: Any) -> tuple[np.ndarray, np.ndarray, list[Any]]:
        if noise_std is not None:
            raise InputError("A model of curves takes no noise_std. Leave it out.")
        table = self.schema.frame(X)
        points, grown = with_new_levels(
            self.schema, self.first.runs.descriptors, table, self.schema.encode(table)
        )
        ensembles = [part.ensemble.describing(grown, self.schema) for part in self.parts]
        found = list(flags(self.schema, ensembles[0], points, table))
        if self.axis.along not in table:
            return *self._decoded(ensembles, points, noise), found
        _, first, run = np.unique(np.hstack(points), axis=0, return_index=True, return_inverse=True)
        mean, deviation = self._decoded(ensembles, points.take(first), noise)
        return self._along(mean, run.ravel(), table), self._along(deviation, run.ravel(), table), found

    def _along(self, curves: np.ndarray, run: np.ndarray, table: pd.DataFrame) -> np.ndarray:
        """For each row, the value of its run's curve at its own position."""
        times, grid = columns.numbers(table[self.axis.along]), self.axis.positions
        if (outside := (times < grid[0]) | (times > grid[-1])).any():
            raise InputError(
                f"Column {self.axis.along!r}, row {table.index[outside.argmax()]} lies outside the "
                f"curves, which run from {grid[0]:g} to {grid[-1]:g}. Leave the row out."
            )
        places = np.interp(times, grid, np.arange(len(grid)))
        below = np.minimum(places.astype(int), len(grid) - 2)
        share = (places - below).reshape(-1, *[1] * (curves.ndim - 2))
        return curves[run, below] * (1 - share) + curves[run, below + 1] * share

    def _warned(self, X: Any, noise: bool, noise_std: Any) -> tuple[np.ndarray, np.ndarray]:
        mean, deviation, found = self._read(X, noise, noise_std)
        for flag in found:
            warn_user(flag.warning)
        return mean, deviation

    def quantiles(self, mean: np.ndarray, deviation: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        reach = deviation[..., None] * self.calibration.stretch(ndtri(probabilities))
        return np.clip(mean[..., None] + reach, *self.limits)

    @property
    def spread(self) -> float:
        """The standard deviation of a calibrated normal score."""
        scale, tail, _ = self.calibration
        return scale * (math.sqrt(math.expm1(2 * tail**2) / 2) / tail if tail else 1.0)

    def predict(self, X: Any, return_std: bool = False, noise: bool = True, noise_std: Any = None) -> Any:
        mean, deviation = self._warned(X, noise, noise_std)
        return (mean, self.spread * deviation) if return_std else mean

    def predict_quantiles(
        self, X: Any, probabilities: ArrayLike, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        wanted = np.array([check_probability("probabilities", p) for p in np.ravel(probabilities).tolist()])
        return self.quantiles(*self._warned(X, noise, noise_std), wanted)

    def predict_interval(
        self, X: Any, level: float = 0.95, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        return self.predict_quantiles(X, ends_of(level), noise, noise_std)

    def predict_table(
        self, X: Any, level: float = 0.95, noise: bool = True, noise_std: Any = None
    ) -> pd.DataFrame:
        """In wide form, each point has the columns LABEL_mean, LABEL_std, LABEL_lower and LABEL_upper."""
        mean, deviation, found = self._read(X, noise, noise_std)
        ends = self.quantiles(mean, deviation, ends_of(level))
        values = np.stack([mean, self.spread * deviation, ends[..., 0], ends[..., 1]], axis=-1)
        names = ["mean", "std", "lower", "upper"]
        names = (
            names if mean.ndim == 1 else [f"{label}_{name}" for label in self.axis.labels for name in names]
        )
        note = pd.Series(
            ["; ".join(flag.note for flag in found if flag.rows[k]) for k in range(len(mean))], dtype=object
        )
        table = pd.concat(
            [pd.DataFrame(values.reshape(len(mean), len(names)), columns=names), note.rename("note")], axis=1
        )
        table = table.set_axis(as_frame(X).index if has_names(X) else table.index)
        table.attrs["notes"] = [flag.warning for flag in found]
        return table

    def sample_y(
        self, X: Any, n_samples: int = 100, random_state: Any = 0, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        """What the basis leaves out is drawn from what it left out of the runs."""
        count, rng, table = (
            check_count("n_samples", n_samples),
            generator_from(random_state),
            self.schema.frame(X),
        )
        inputs = table.drop(columns=self.axis.along or [], errors="ignore")
        _, first, run = np.unique(
            np.hstack(self.schema.encode(inputs)), axis=0, return_index=True, return_inverse=True
        )
        inputs = inputs.iloc[first] if self.axis.along in table else inputs
        mean, deviation = (part[:, :, None] for part in self._warned(inputs, noise, noise_std))
        scores = np.stack([part.sample_y(inputs, count, rng, noise) for part in self.parts], axis=2)
        left = self.basis.leftovers(self.curves)
        drawn = np.stack(
            [
                self.basis.decode(scores[:, k], left[rng.integers(len(left), size=len(inputs))])
                for k in range(count)
            ],
            axis=2,
        )
        normal = np.clip((drawn - mean) / np.maximum(deviation, 1e-300), -4, 4)
        drawn = np.clip(mean + deviation * self.calibration.stretch(normal), *self.limits)
        return self._along(drawn, run.ravel(), table) if self.axis.along in table else drawn

    @property
    def validation(self) -> dict[str, Any] | None:
        return None if self.held_out is None else dict(self.held_out.scores)

    @property
    def leaderboard(self) -> pd.DataFrame:
        return pd.concat({part.schema.target: part.leaderboard for part in self.parts}, names=["score"])

    @property
    def suspects(self) -> pd.DataFrame:
        return self.first.suspects

    @property
    def notes(self) -> list[str]:
        stopped = [part for part in self.parts if part.origin.search and not part.origin.search.complete]
        return [
            *self.first.dataset.notes,
            *["The search was stopped before its budget was spent."] * bool(stopped),
        ]

    def findings(self) -> list[Finding]:
        recipe, count = self.basis.recipe, len(self.basis.components)
        steps = {
            "divided by its size": recipe.sized,
            "shifted in time": recipe.aligned,
            "put under a square root": recipe.rooted,
        }
        told = f"told as a mix of {counted(count, 'shape')}"
        told = f"told by its values at {counted(count, 'point')}" if recipe.pointwise else told
        first = listed(step for step, taken in steps.items() if taken)
        text = f"Each curve is {f'{first}, and then ' * bool(first)}{told}."
        basis = Finding("Structure", f"{text} The intervals include what those leave out.")
        if (scores := self.validation) is None:
            text = "This model is not validated: its accuracy and intervals on unseen runs are unknown."
            return [Finding("Accuracy", f"{text} The balanced preset measures that.", "caution"), basis]
        accuracy = (
            f"On {counted(scores['rows'], 'curve')} unseen by the search, Q² is {format_q2(scores['q2'])} "
            f"and the root-mean-square error of {self.axis.target} is {format_number(scores['rmse'])}. For "
            f"the peak, Q² is {format_q2(scores['q2_peak'])}."
        )
        holds = scores["coverage"] >= 0.9
        intervals = (
            f"The 95% intervals contain {scores['coverage']:.0%} of the unseen points. A whole "
            "curve leaves them more often."
        )
        return [
            Finding("Accuracy", accuracy, "good" if scores["q2"] >= 0.5 else "bad"),
            Finding("Intervals", intervals, "good" if holds else "bad"),
            basis,
        ]

    def verdict(self) -> list[str]:
        return [finding.text for finding in self.findings()]

    def summary(self) -> dict[str, Any]:
        return strict(
            {
                "target": self.axis.target,
                "rows": len(self.curves),
                "points": len(self.axis.labels),
                "verdict": self.verdict(),
                "validation": self.validation,
                "scores": {part.schema.target: part.leaderboard["description"][0] for part in self.parts},
                "notes": self.notes,
            }
        )
