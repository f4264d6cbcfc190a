"""The runs that may be proposed: what each input can take, less what is forbidden or already made."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from catsearch.analysis.distributions import level_codes, number
from catsearch.analysis.inputs import check_names, sobol_sample
from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.errors import InputError

MOST_LISTED = 20_000
_SAME = 1e-6  # of an input's range: listed values this close are one value
_NEAR = 0.004  # of an input's range: a free value this close to an earlier run repeats it
_MOST_WHOLE_VALUES = 200

Rule = Mapping[str, Any]
Forbidden: TypeAlias = Sequence[Rule] | Rule | pd.DataFrame | Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Span:
    """A numeric range, in steps that can be set at a bench."""

    low: float
    high: float
    decimals: int

    def at(self, u: np.ndarray) -> np.ndarray:
        inside = np.round(self.low + (self.high - self.low) * u, self.decimals)
        return np.clip(inside, self.low, self.high) + 0.0


class Region:
    """The arguments are those of `suggest`. Each axis is a `Span`, or an array of values or level codes."""

    def __init__(
        self,
        schema: Schema,
        runs: Runs,
        fixed: Mapping[str, Any],
        ranges: Mapping[str, tuple[float, float]],
        forbidden: Forbidden | None,
    ) -> None:
        self.schema, self.runs, self._levels = schema, runs, schema.all_levels
        self.names = [*schema.numeric, *schema.factors]
        check_names(fixed, schema, "fixed")
        check_names(ranges, schema, "ranges")
        for name in ranges:
            if name in fixed or name in schema.factors:
                raise InputError(
                    f"{name!r} is {'fixed' if name in fixed else 'a factor'}, so it takes no range."
                )
        self._stated = {name: self._range(name, ends) for name, ends in ranges.items()}
        self._stated |= {name: self._values(name, values) for name, values in fixed.items()}
        self.axes = [self._axis(name) for name in self.names]
        self._ban = forbidden if callable(forbidden) else None
        self._rules = [] if callable(forbidden) else [self._rule(rule) for rule in _as_rules(forbidden)]

    @property
    def size(self) -> float:
        """The number of combinations, counted without listing them. Infinite with a free range."""
        return math.prod(math.inf if isinstance(axis, Span) else float(len(axis)) for axis in self.axes)

    def listed(self) -> Points:
        grids = np.meshgrid(*[axis for axis in self.axes if len(axis) > 1], indexing="ij")
        varying, count = iter(grids), int(self.size)
        return self._points(
            [next(varying).ravel() if len(axis) > 1 else axis.repeat(count) for axis in self.axes]
        )

    def sampled(self, count: int, rng: np.random.Generator, overshoot: float = 0.0) -> Points:
        """Dispersion evenly, but for the `overshoot` of each range, which piles up on its ends."""
        unit = sobol_sample(len(self.axes), count, rng)
        return self._points([
            axis.at(u + overshoot * (2 * u - 1)) if isinstance(axis, Span)
            else axis[(u * len(axis)).astype(int)]
            for axis, u in zip(self.axes, unit.T, strict=True)
        ])  # fmt: skip

    def around(self, points: Points, step: float, rng: np.random.Generator) -> Points:
        """Each row moved a little: by about `step` of each range, and now and then to another level."""
        moved = []
        for axis, values in zip(self.axes, (*points.x.T, *points.z.T), strict=True):
            if isinstance(axis, Span):
                shift = step * rng.standard_normal(len(values))
                moved.append(axis.at((values - axis.low) / (axis.high - axis.low) + shift))
            else:
                kept = np.isin(values, axis) & (rng.random(len(values)) > 1 / (1 + len(self.axes)))
                moved.append(np.where(kept, values, rng.choice(axis, len(values))))
        return self._points(moved)

    def allows(self, points: Points) -> np.ndarray:
        """Which rows agree with the fixed values and ranges, and are not forbidden."""
        allowed = self._matches(self._stated, points)
        for rule in self._rules:
            allowed &= ~self._matches(rule, points)
        if self._ban is not None and points.n_rows:
            banned = np.asarray(self._ban(self.schema.decode(points)))
            if banned.shape != allowed.shape or banned.dtype != bool:
                raise InputError(
                    "The function `forbidden` must return True or False for each row of its table."
                )
            allowed &= ~banned
        return allowed

    def coordinates(self, points: Points, free: bool) -> np.ndarray:
        """Rows that differ by less than 1 in every coordinate are the same run.

        `free` says that the values of a range are ours to choose, and so should not be near copies.
        """
        widths = [
            _NEAR * (axis.high - axis.low) if free and isinstance(axis, Span) else self._tolerance(j)
            for j, axis in enumerate(self.axes[: points.x.shape[1]])
        ]
        return np.c_[(points.x - self.runs.low) / widths, 1 / _SAME * points.z]

    def repeats(self, points: Points, earlier: Points, free: bool) -> np.ndarray:
        tree = KDTree(self.coordinates(earlier, free))
        return np.isfinite(tree.query(self.coordinates(points, free), p=np.inf, distance_upper_bound=1)[0])

    def _tolerance(self, j: int) -> float:
        return _SAME * ((self.runs.high[j] - self.runs.low[j]) or abs(self.runs.high[j]) or 1.0)

    def _points(self, columns: list[np.ndarray]) -> Points:
        x, z = np.hsplit(np.column_stack(columns), [len(self.schema.numeric)])
        return Points(x.astype(float), z.astype(np.intp))

    def _axis(self, name: str) -> Any:
        if name in self._levels:
            return self._stated.get(name, np.arange(len(self._levels[name])))
        seen = self.runs.points.x[:, self.names.index(name)]
        stated = self._stated.get(name, (seen.min(), seen.max()))
        if not isinstance(stated, tuple):
            return stated
        low, high = stated
        if low == high:
            return np.array([low])
        # Counts stay whole. Ends that are not whole say that the input is no count.
        whole = not (np.r_[seen, low, high] % 1).any()
        if whole and high - low <= _MOST_WHOLE_VALUES:
            return np.arange(low, high + 1)
        decimals = 3 - math.floor(math.log10(3 * (high - low)))
        decimals = min(decimals, 0) if whole else decimals
        if name not in self._stated:
            step = 10.0**-decimals
            low, high = np.round(
                [step * np.ceil(low / step - 1e-6), step * np.floor(high / step + 1e-6)], decimals
            )
        return Span(low, high, decimals)

    def _range(self, name: str, ends: Any) -> Any:
        if np.shape(ends) != (2,) or number(ends[0], f"The low end of {name!r}") > number(
            ends[1], f"The high end of {name!r}"
        ):
            raise InputError(f"The range of {name!r} is {ends!r}; give its low end, then its high end.")
        return float(ends[0]), float(ends[1])

    def _values(self, name: str, given: Any) -> np.ndarray:
        values = list(given) if pd.api.types.is_list_like(given) else [given]
        if not values:
            raise InputError(f"The list of values for {name!r} is empty. Give at least one.")
        if name in self._levels:
            return np.unique(level_codes(name, values, self._levels[name]))
        return np.unique([number(value, f"A value of {name!r}") for value in values])

    def _rule(self, rule: Any) -> dict[str, Any]:
        if not isinstance(rule, Mapping) or not rule:
            raise InputError(
                f"{rule!r} is no forbidden combination. Write one as {{'base': 'KOH', 'solvent': 'THF'}}."
            )
        check_names(rule, self.schema, "forbidden")
        read = {}
        for name, given in rule.items():
            if isinstance(given, tuple) and name not in self._levels:
                if len(given) == 2:  # an end may be left open
                    given = tuple(
                        far if end is None else end for end, far in zip(given, (-1e300, 1e300), strict=True)
                    )
                read[name] = self._range(name, given)
            else:
                read[name] = self._values(name, given)
        return read

    def _matches(self, rule: dict[str, Any], points: Points) -> np.ndarray:
        match, columns = np.ones(points.n_rows, bool), (*points.x.T, *points.z.T)
        for name, wanted in rule.items():
            values = columns[j := self.names.index(name)]
            if name in self._levels:
                match &= np.isin(values, wanted)
            elif isinstance(wanted, tuple):
                match &= (values >= wanted[0]) & (values <= wanted[1])
            else:
                match &= (np.abs(values[:, None] - wanted) <= self._tolerance(j)).any(axis=1)
        return match


def _as_rules(forbidden: Any) -> list[Any]:
    if isinstance(forbidden, pd.DataFrame):
        return [
            {name: cell for name, cell in row.items() if not pd.isna(cell)}
            for row in forbidden.to_dict("records")
        ]
    return (
        [] if forbidden is None else [forbidden] if isinstance(forbidden, Mapping | str) else list(forbidden)
    )
