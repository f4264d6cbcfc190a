"""Which rows are allowed: values and ranges that inputs are held to, constraints, and forbidden rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from catsearch.analysis.distributions import level_codes, number
from catsearch.analysis.linear import Constraint, obeyed, read_constraints
from catsearch.analysis.rows import check_names, names_of
from catsearch.data.schema import Points, Schema
from catsearch.errors import InputError

Rule = Mapping[str, Any]
type Forbidden = Sequence[Rule] | Rule | pd.DataFrame | Callable[[pd.DataFrame], Any]
# For some inputs: an array of values or level codes, or a (low, high) tuple.
type Choices = dict[str, Any]

_SAME = 1e-7  # of a value: single precision is as good as equal
ROUNDING = 2.5e-3  # of a sum, by which parts that a person has rounded may miss it


@dataclass(frozen=True)
class Rules:
    schema: Schema
    constraints: tuple[Constraint, ...] = ()
    forbidden: tuple[Choices | Callable[[pd.DataFrame], Any], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.constraints or self.forbidden)

    def plus(self, constraints: Any, forbidden: Any) -> Rules:
        """With further ones, as the user wrote them."""
        bans = (
            [forbidden] if callable(forbidden) else [_rule(self.schema, one) for one in _as_rules(forbidden)]
        )
        read = read_constraints(constraints, self.schema)
        return Rules(self.schema, (*self.constraints, *read), (*self.forbidden, *bans))

    def allows(self, points: Points, typed: bool = False) -> np.ndarray:
        """`typed` rows come from a table, so their totals may be off by rounding."""
        x = self.schema.blanked(points)
        allowed = obeyed(self.constraints, x)
        if typed:
            allowed = obeyed([one for one in self.constraints if not one.equal], x)
            allowed &= obeyed([one for one in self.constraints if one.equal], x, 4 * ROUNDING)
        for rule in self.forbidden if points.n_rows else ():
            banned = (
                rule(self.schema.decode(points)) if callable(rule) else matches(self.schema, rule, points)
            )
            if np.shape(banned) != allowed.shape or np.asarray(banned).dtype != bool:
                raise InputError(
                    "The function `forbidden` must return True or False for each row of its table."
                )
            allowed &= ~np.asarray(banned)
        return allowed


def matches(schema: Schema, choices: Choices, points: Points, where_idle: bool = False) -> np.ndarray:
    """Which rows agree with all the choices. `where_idle` is the answer of an input that does not apply."""
    match = np.ones(points.n_rows, bool)
    columns = dict(zip(names_of(schema), (*schema.blanked(points).T, *points.z.T), strict=True))
    for name, wanted in choices.items():
        values = columns[name]
        agrees = among(values, wanted)
        match &= agrees | np.isnan(values) if where_idle else agrees
    return match


def among(values: np.ndarray, wanted: Any) -> np.ndarray:
    if isinstance(wanted, tuple):
        return (values >= wanted[0]) & (values <= wanted[1])
    return (np.abs(values[:, None] - wanted) <= _SAME * np.abs(wanted)).any(axis=1)


def read_choices(schema: Schema, fixed: Mapping[str, Any], ranges: Mapping[str, Any]) -> Choices:
    """The options of `suggest` that bear these names."""
    check_names(fixed, schema, "fixed")
    check_names(ranges, schema, "ranges")
    for name in ranges:
        if name in fixed or name in schema.factors:
            raise InputError(f"{name!r} is {'fixed' if name in fixed else 'a factor'}, so it takes no range.")
    choices: Choices = {name: read_range(name, ends) for name, ends in ranges.items()}
    return choices | {name: _values(schema, name, values) for name, values in fixed.items()}


def read_range(name: str, ends: Any, open_ends: bool = False) -> tuple[float, float]:
    """From a pair, or a table of `low` and `high`. An open end is None or left out, and becomes infinite."""
    pair = ends
    if isinstance(ends, Mapping) and ends and set(ends) <= {"low", "high"}:
        pair = ends.get("low"), ends.get("high")
    if isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2:
        low, high = (
            far if open_ends and (end is None or end == far) else number(end, f"The {side} end of {name!r}")
            for end, far, side in zip(pair, (-np.inf, np.inf), ("low", "high"), strict=True)
        )
        if low <= high:
            return low, high
    raise InputError(f"The range of {name!r} is {ends!r}; give its low end, then its high end.")


def _values(schema: Schema, name: str, given: Any) -> np.ndarray:
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    if not values:
        raise InputError(f"The list of values for {name!r} is empty. Give at least one.")
    if name in schema.factors:
        return np.unique(level_codes(name, values, schema.all_levels[name]))
    return np.unique([number(value, f"A value of {name!r}") for value in values])


def _rule(schema: Schema, rule: Any) -> Choices:
    if not isinstance(rule, Mapping) or not rule:
        raise InputError(
            f"{rule!r} is no forbidden combination. Write one as {{'base': 'KOH', 'solvent': 'THF'}}."
        )
    check_names(rule, schema, "forbidden")
    return {
        name: read_range(name, given, open_ends=True)
        if isinstance(given, tuple | Mapping) and name not in schema.factors
        else _values(schema, name, given)
        for name, given in rule.items()
    }


def _as_rules(forbidden: Any) -> list[Any]:
    if isinstance(forbidden, pd.DataFrame):
        return [
            {name: cell for name, cell in row.items() if not pd.isna(cell)}
            for row in forbidden.to_dict("records")
        ]
    if forbidden is None:
        return []
    return (
        list(forbidden)
        if pd.api.types.is_list_like(forbidden) and not isinstance(forbidden, Mapping)
        else [forbidden]
    )
