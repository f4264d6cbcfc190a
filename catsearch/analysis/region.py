"""The runs that may be proposed: what each input can take, less what the rules bar."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.spatial import KDTree

from catsearch.analysis.axes import Axis, Choice, Span, axis_of_law, axis_over
from catsearch.analysis.distributions import Marginal, tidied
from catsearch.analysis.habits import Habits, habits_of
from catsearch.analysis.linear import Polytope, obeyed, tied_by
from catsearch.analysis.rows import as_points, names_of, sobol_sample
from catsearch.analysis.rules import Choices, Rules, among, matches
from catsearch.data.schema import Points
from catsearch.data.text import listed
from catsearch.errors import InputError

MOST_LISTED = 20_000
_SAME = 1e-6  # of an input's range: listed values this close are one value
_NEAR = 0.004  # of an input's range: a free value this close to an earlier run repeats it


class Region:
    """Axes that fill every column between them, and rules. `scales` measure the numeric inputs."""

    def __init__(self, axes: list[Axis], rules: Rules, scales: list[Span]) -> None:
        self.axes, self.rules, self.scales, self.schema = axes, rules, scales, rules.schema
        self._axis_of = {column: axis for axis in axes for column in axis.columns}

    @property
    def size(self) -> float:
        """The number of combinations, counted without listing them. Infinite with a free range."""
        return math.prod(math.inf if axis.values is None else float(len(axis.values)) for axis in self.axes)

    def listed(self) -> Points:
        parts, left = [], np.arange(int(self.size))
        for values in (axis.values for axis in reversed(self.axes) if axis.values is not None):
            left, own = np.divmod(left, len(values))
            parts.append(values[own])
        return self._points(self._matrix(parts[::-1]))

    def sampled(self, count: int, rng: np.random.Generator, overshoot: float = 0.0) -> Points:
        """Spread evenly, but for the `overshoot` of each range, which piles up on its ends."""
        unit = sobol_sample(len(self.axes), count, rng)
        rows = self._matrix([
            axis.at(u + overshoot * (2 * u - 1) * isinstance(axis, Span))
            for axis, u in zip(self.axes, unit.T, strict=True)
        ])  # fmt: skip
        if self._polytope:
            strays = np.flatnonzero(~obeyed(self.rules.constraints, rows[:, : len(self.scales)]))
            inside = strays[int(2 * overshoot * len(strays)) :]
            rows[np.ix_(inside, self._polytope.columns)] = self._polytope.sample(len(inside), rng)
        return self._points(self._mended(rows))

    def around(self, points: Points, step: float, rng: np.random.Generator) -> Points:
        """Each row moved a little: by about `step` of each range, and now and then to another level.

        With no step, rows move only as far as it takes to enter the region.
        """
        rows, moved = np.hstack(points), []
        for axis in self.axes:
            own, shaken = rows[:, axis.columns], rng.random(len(rows)) < bool(step) / (1 + len(self.axes))
            other = axis.at(rng.random(len(rows)))
            if isinstance(axis, Span):
                near = axis.at(axis.unit(own[:, 0]) + step * rng.standard_normal(len(rows)))
                moved.append(near if axis.values is None else np.where(shaken[:, None], other, near))
            else:
                kept = ~shaken & (own[:, None] == axis.values).all(axis=2).any(axis=1)
                moved.append(np.where(kept[:, None], own, other))
        return self._points(self._mended(self._matrix(moved)))

    def widened(self, points: Points, held: Collection[str]) -> Region:
        """With the ranges of all inputs but the `held` ones stretched to take in these rows."""
        axes = list(self.axes)
        for k, axis in enumerate(axes):
            if isinstance(axis, Span) and self.schema.numeric[j := axis.columns[0]] not in held:
                x = points.x[:, j] if axis.step else axis.rounded(points.x[:, j])
                low, high = (
                    x[x > 0].min(initial=axis.low) if axis.log else min(x.min(), axis.low),
                    max(x.max(), axis.high),
                )
                axes[k] = replace(axis, low=low, high=high)
        return Region(axes, self.rules, self.scales)

    def unit(self, points: Points) -> np.ndarray:
        """The numeric inputs from 0 to 1, each on its own scale."""
        columns = [scale.unit(x) for scale, x in zip(self.scales, points.x.T, strict=True)]
        return np.reshape(columns, points.x.shape[::-1]).T

    def coordinates(self, points: Points, free: bool) -> np.ndarray:
        """Rows that differ by less than 1 in every coordinate are the same run.

        `free` says that the values of a range are ours to choose, and so should not be near copies.
        """
        widths = [
            _NEAR if free and self._axis_of[j].values is None else _SAME for j in range(len(self.scales))
        ]
        return np.c_[self.unit(points) / widths, points.z / _SAME]

    def repeats(self, points: Points, earlier: Points, free: bool) -> np.ndarray:
        tree = KDTree(self.coordinates(earlier, free))
        return np.isfinite(tree.query(self.coordinates(points, free), p=np.inf, distance_upper_bound=1)[0])

    def _matrix(self, parts: list[np.ndarray]) -> np.ndarray:
        return np.hstack(parts)[:, np.argsort([column for axis in self.axes for column in axis.columns])]

    def _points(self, rows: np.ndarray) -> Points:
        return self.schema.at_rest(as_points(self.schema, rows))

    @cached_property
    def _ends(self) -> np.ndarray:
        """(2, numeric inputs)"""
        ends = [self._axis_of[j] for j in range(len(self.scales))]
        return np.array(
            [(a.low, a.high) if isinstance(a, Span) else (a.values.min(), a.values.max()) for a in ends]
        ).T

    @cached_property
    def _polytope(self) -> Polytope | None:
        return Polytope.within(self.rules.constraints, *self._ends) if self.rules.constraints else None

    def _mended(self, rows: np.ndarray) -> np.ndarray:
        """The rows moved onto the constraints, in values that can be set. A few may still miss them."""
        if not self._polytope:
            return rows
        tied, (low, high) = self._polytope.columns, self._ends
        rows[:, tied] = self._polytope.nearby(rows[:, tied])
        for j in tied:
            rows[:, j] = self._axis_of[j].snapped(rows[:, j])
        if not (equalities := [one for one in self.rules.constraints if one.equal]):
            return rows
        # For each equality, the input with the most freedom makes up for the rounding of the others.
        weights, totals = np.array([one.weights for one in equalities]), [one.bound for one in equalities]
        smooth = np.array([isinstance(a := self._axis_of[j], Span) and not a.step for j in range(len(low))])
        freedom = weights * (high - low) * np.where(smooth, 1, 1e-3)
        rest = qr(freedom, pivoting=True)[2][: np.linalg.matrix_rank(freedom)]
        missing = totals - rows[:, : len(low)] @ weights.T
        rows[:, rest] += missing @ np.linalg.pinv(weights[:, rest]).T
        for j in rest:
            exact = np.clip(tidied(rows[:, j], (high[j] - low[j]) / 100), low[j], high[j])
            rows[:, j] = exact if smooth[j] else self._axis_of[j].snapped(exact)
        return rows


def described_region(marginals: Mapping[str, Marginal], rules: Rules) -> Region:
    """The region of a study that describes every input."""
    axes = [axis_of_law(j, law) for j, law in enumerate(marginals.values())]
    return Region(axes, rules, [_scale(j, axes[j], np.empty(0)) for j in range(len(rules.schema.numeric))])


def region_around(
    runs: Points, marginals: Mapping[str, Marginal], choices: Choices, rules: Rules, like_runs: bool
) -> tuple[Region, Habits]:
    """The user's `choices` come first, then the study's laws, and for the rest the runs show what can be."""
    schema, names = rules.schema, names_of(rules.schema)
    ranged = [names.index(name) for name, law in marginals.items() if law.values is None]
    habits = habits_of(schema, runs, ranged, tied_by(rules.constraints)) if like_runs else Habits()
    seen = [x[~np.isnan(x)] for x in schema.blanked(runs).T]
    axes: list[Axis] = []
    for j, name in enumerate(names):
        if name in marginals:
            axis = axis_of_law(j, marginals[name])
        elif name in schema.factors:
            axis = axis_over(j, np.arange(len(schema.all_levels[name])))
        else:
            axis = _as_in_runs(j, seen[j], choices.get(name), j in habits.logs)
        if name in choices:
            scale = (axis.log, axis.step) if isinstance(axis, Span) else ()
            axis = axis_over(j, choices[name], *scale)
        axes.append(axis)
    scales = [_scale(j, axes[j], values) for j, values in enumerate(seen)]
    held = stated_choices(marginals) | choices
    for tie in habits.ties:
        kept = np.ones(len(tie.values), bool)
        for j, values in zip(tie.columns, tie.values.T, strict=True):
            kept &= among(values, held[names[j]]) if names[j] in held else True
        if not kept.any():
            raise InputError(
                f"In the runs, {listed(names[j] for j in tie.columns)} go together, and none has the values "
                "that you ask for. Give candidates, or pass like_runs=False (--no-like-runs)."
            )
        axes = [axis for axis in axes if axis.columns[0] not in tie.columns]
        axes.append(Choice(tie.columns, tie.values[kept]))
    return Region(axes, replace(rules, constraints=(*rules.constraints, *habits.constraints)), scales), habits


def stated_choices(marginals: Mapping[str, Marginal]) -> Choices:
    """What the study's laws hold the inputs to."""
    return {
        name: law.ends if law.values is None else law.values for name, law in marginals.items() if law.bounded
    }


def allowed_by(choices: Choices, rules: Rules, points: Points) -> np.ndarray:
    """Which rows of a user's table agree with the choices and the rules."""
    return matches(rules.schema, choices, points, where_idle=True) & rules.allows(points, typed=True)


def _as_in_runs(column: int, seen: np.ndarray, chosen: object, log: bool) -> Axis:
    low, high = chosen if isinstance(chosen, tuple) else (seen.min(), seen.max())
    # Counts stay whole. Ends that are not whole say that the input is no count.
    whole = not (np.r_[seen, low, high] % 1).any()
    axis = axis_over(column, (low, high), log, float(whole))
    if isinstance(axis, Span) and whole and not log and (axis.rounded(np.arange(1.0, 10)) % 10 == 0).all():
        return replace(axis, step=0.0)  # so wide that round numbers are whole
    if isinstance(axis, Span) and not whole and chosen is None:
        # The ends that the runs happen to have give way to round numbers just inside them.
        near = axis.rounded((np.geomspace if log else np.linspace)(low, high, 4000))
        near = near[(near >= low) & (near <= high)]
        return replace(axis, low=near[0], high=near[-1])
    return axis


def _scale(column: int, axis: Axis, seen: np.ndarray) -> Span:
    if isinstance(axis, Span):
        return axis
    values = np.r_[seen, axis.values[:, 0]]
    low, high = values.min(), values.max()
    return Span((column,), low, high if high > low else low + (abs(low) or 1.0), bool(high > 1e3 * low > 0))
