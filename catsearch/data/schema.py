"""The frozen description of a table: columns by name, levels by label."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from catsearch.data import columns, limits
from catsearch.data.columns import Label, label_key
from catsearch.data.conditions import Condition, condition_of
from catsearch.errors import InputError, did_you_mean, warn_user


class Points(NamedTuple):
    """Rows of inputs. A code past a factor's last level stands for an unseen label."""

    x: np.ndarray  # (rows, numeric inputs), in the user's units
    z: np.ndarray  # (rows, factors), level codes

    @property
    def n_rows(self) -> int:
        return len(self.x)

    def take(self, rows: np.ndarray | slice) -> Points:
        return Points(self.x[rows], self.z[rows])

    def spread_evenly(self, count: int, ignored_factor: int) -> Points:
        """Rows from all over the table: sorted by the other inputs, one from each of `count` stretches."""
        others = np.c_[self.x, np.delete(self.z, ignored_factor, axis=1)]
        ranked = np.lexsort([np.zeros(len(others)), *others.T[::-1]])
        count = min(count, len(ranked))
        places = (np.arange(count) + np.random.default_rng(0).random(count)) * len(ranked) / count
        return self.take(ranked[places.astype(int)])

    def at_each_level(self, factor: int, n_levels: int) -> Points:
        """All rows with the factor at its first level, then all at its second, and so on."""
        z = np.tile(self.z, (n_levels, 1))
        z[:, factor] = np.repeat(np.arange(n_levels), self.n_rows)
        return Points(np.tile(self.x, (n_levels, 1)), z)


def has_names(X: Any) -> bool:
    """A data frame, a mapping of columns, a list of mappings or a structured array."""
    rows_named = isinstance(X, list) and len(X) > 0 and isinstance(X[0], Mapping)
    fields = isinstance(X, np.ndarray) and X.dtype.names is not None
    return hasattr(X, "columns") or isinstance(X, Mapping) or rows_named or fields


def as_frame(X: Any) -> pd.DataFrame:
    """A data frame with text column names. An array's columns are called x0, x1 and so on."""
    if hasattr(type(X), "toarray"):
        raise InputError("The inputs are a sparse matrix. Convert it with toarray().")
    if not has_names(X):
        return _from_array(X)
    if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):
        X = _from_other_library(X)
    if isinstance(X, Mapping) and not any(map(pd.api.types.is_list_like, X.values())):  # one row
        X = [X]
    X = pd.DataFrame(X)
    if any(type(name) is not str for name in X.columns.tolist()):  # renaming costs more than predicting a row
        X = X.set_axis([str(name) for name in X.columns], axis=1)
    if X.columns.has_duplicates:
        raise InputError(f"Two columns are called {X.columns[X.columns.duplicated()][0]!r}. Rename one.")
    return X


def _from_other_library(X: Any) -> dict[str, Any]:
    """The columns of a polars or Arrow table. One by one, since converting a whole frame needs pyarrow."""
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return {name: list(X[name]) for name in X.columns}
    converted: dict[str, Any] = {}
    for column in frame.iter_columns():
        values: Any = column.to_numpy() if column.dtype.is_numeric() else column.to_list()
        if column.dtype in (nw.Categorical, nw.Enum):
            # Plain polars categories are shared among columns, so only those in use are this column's.
            shared = frame.implementation.is_polars() and column.dtype == nw.Categorical
            declared = None if shared else column.cat.get_categories().to_list()
            values = pd.Categorical(values, declared, nw.is_ordered_categorical(column))
        converted[column.name] = values
    return converted


def _from_array(X: Any) -> pd.DataFrame:
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else columns.unmasked(X)
    if array.ndim != 2:
        raise InputError(
            f"The inputs have {array.ndim} dimensions, and a table has 2. "
            "Reshape your data: reshape(-1, 1) for one input, reshape(1, -1) for one row."
        )
    table = pd.DataFrame(array).rename(columns="x{}".format)
    if array.dtype.kind == "U":  # NumPy turns the numbers of a mixed table into text
        return table.assign(**table.apply(pd.to_numeric, errors="coerce").dropna(axis=1))
    return table


@dataclass(frozen=True)
class Schema:
    """What each column meant at fit time.

    `numeric` and `factors` are in the order of the arrays in `Points`. That order follows the
    columns' contents, so that reordering or renaming columns changes no result.
    """

    columns: tuple[str, ...]  # in the user's order
    numeric: tuple[str, ...]
    factors: dict[str, tuple[Label, ...]]
    target: str = "y"
    untried: dict[str, tuple[Label, ...]] = field(default_factory=dict)  # declared, but in no run
    ordered: dict[str, tuple[Label, ...]] = field(default_factory=dict)  # ordered pandas categories
    noise_column: str | None = None  # from which a new row's known noise is read
    joined: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # columns that describe a factor's levels
    given_order: tuple[str, ...] = ()  # of the columns and those, if there are any
    conditions: dict[str, Condition] = field(default_factory=dict)  # of inputs that do not always apply

    @classmethod
    def infer(cls, X: pd.DataFrame, categorical: Iterable[str | int] | None, target: str = "y") -> Self:
        limits.check_size(*X.shape)
        names = list(X.columns)
        declared = declared_names(categorical, names)
        ranks, codes, factors, untried, ordered = {}, {}, {}, {}, {}
        labelled = {name: X[name] for name in names if name in declared or columns.holds_labels(X[name])}
        conditions = {}
        for name in names:
            column = X[name]
            if name not in labelled:
                if condition := condition_of(column, labelled):
                    conditions[name], column = condition, column.mask(column.isna(), condition.rest)
                values = columns.numbers(column, f"Correct the cell, or pass categorical=[{name!r}].")
                ranks[name] = np.unique(values, return_inverse=True)[1].tolist()
                continue
            level_codes, levels = columns.labels(column)
            _check_levels(name, len(levels), len(column), name in declared)
            codes[name], factors[name] = level_codes.tolist(), tuple(levels)
            if isinstance(column.dtype, pd.CategoricalDtype):
                known = {label_key(label): label for label in levels}
                categories = map(columns.as_label, column.cat.categories.array)
                listed = dict.fromkeys(known.setdefault(label_key(label), label) for label in categories)
                if missing := tuple(label for label in listed if label not in levels):
                    untried[name] = missing
                if column.cat.ordered:
                    ordered[name] = tuple(label for label in listed if label in levels)
        numeric = tuple(sorted(ranks, key=ranks.__getitem__))
        factors = {name: factors[name] for name in sorted(codes, key=codes.__getitem__)}
        return cls(tuple(names), numeric, factors, target, untried, ordered, conditions=conditions)

    @property
    def table_columns(self) -> tuple[str, ...]:
        """Those of the table that was fitted."""
        return self.given_order or self.columns

    @property
    def named(self) -> bool:
        """False if the table was an array."""
        return self.table_columns != tuple(f"x{j}" for j in range(len(self.table_columns)))

    @property
    def all_levels(self) -> dict[str, tuple[Label, ...]]:
        """Each factor's labels in the order of their codes, the untried ones last."""
        return {name: levels + self.untried.get(name, ()) for name, levels in self.factors.items()}

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            name: {label_key(label): code for code, label in enumerate(levels)}
            for name, levels in self.all_levels.items()
        }

    @property
    def n_levels(self) -> tuple[int, ...]:
        return tuple(len(levels) for levels in self.factors.values())

    def column_name(self, key: str | int) -> str:
        """The name that a key stands for: itself as text, or else the column at that position."""
        return _column_name(key, self.table_columns)

    def factor_index(self, name: str) -> int:
        return self._position(name, list(self.factors), "factor")

    def numeric_index(self, name: str) -> int:
        return self._position(name, list(self.numeric), "numeric input")

    @staticmethod
    def _position(name: str, known: list[str], role: str) -> int:
        if name not in known:
            raise InputError(f"{name!r} is not a {role} of this table: {known}.{did_you_mean(name, known)}")
        return known.index(name)

    def frame(self, X: Any) -> pd.DataFrame:
        """The table with this schema's columns: a data frame's by name, an array's by position."""
        table = as_frame(X)
        if not has_names(X):
            names = self.table_columns
            if table.shape[1] != len(names):
                raise InputError(
                    f"X has {table.shape[1]} features, but catsearch is expecting {len(names)} "
                    f"features as input: {list(names)}."
                )
            if self.named and len(names) > 1:
                warn_user(f"X has no column names, so its columns are read as {list(names)}.")
            return table.set_axis(names, axis=1)
        for name in self.columns:
            if name not in table:
                hint = did_you_mean(name, table.columns.difference(self.columns))
                raise InputError(f"Column {name!r} is missing; the model needs {list(self.columns)}.{hint}")
        return table

    def encode(self, X: Any) -> Points:
        return self.points_of(self.frame(X))

    def points_of(self, table: pd.DataFrame) -> Points:
        """Of a table that `frame` gave."""
        x = np.empty((len(table), len(self.numeric)))
        z = np.empty((len(table), len(self.factors)), dtype=np.intp)
        for j, name in enumerate(self.numeric):
            column = table[name]
            if condition := self.conditions.get(name):
                column = column.astype(object).where(
                    condition.applies(table[condition.factor]), condition.rest
                )
            x[:, j] = columns.numbers(column)
        for j, (name, known) in enumerate(self._codes.items()):
            known, (codes, found) = known.copy(), columns.labels(table[name])
            recoded = [known.setdefault(label_key(label), len(known)) for label in found]
            z[:, j] = np.array(recoded, dtype=np.intp)[codes]
        return Points(x, z)

    def complete_rows(self, X: Any) -> pd.DataFrame:
        """The inputs of those rows that have every value that applies."""
        table = self.frame(X)[list(self.columns)].dropna(
            subset=[n for n in self.columns if n not in self.conditions]
        )
        for name, condition in self.conditions.items():
            table = table[table[name].notna() | ~condition.applies(table[condition.factor])]
        return table

    def idle(self, points: Points) -> np.ndarray:
        """(rows, numeric inputs): where an input does not apply."""
        idle = np.zeros(points.x.shape, bool)
        for name, (factor, labels, _) in self.conditions.items():
            codes = [self.factors[factor].index(label) for label in labels]
            idle[:, self.numeric_index(name)] = np.isin(points.z[:, self.factor_index(factor)], codes)
        return idle

    def at_rest(self, points: Points) -> Points:
        """The points as `encode` would give them: each input that does not apply is at its resting value."""
        if not self.conditions:
            return points
        rests = [self.conditions[name].rest if name in self.conditions else 0.0 for name in self.numeric]
        return Points(np.where(self.idle(points), rests, points.x), points.z)

    def blanked(self, points: Points) -> np.ndarray:
        """The numeric inputs, with NaN where they do not apply."""
        return np.where(self.idle(points), np.nan, points.x)

    def decode(self, points: Points) -> pd.DataFrame:
        """The table that `encode` would turn into these points. Untried levels follow the seen ones."""
        table = dict(zip(self.numeric, self.blanked(points).T, strict=True))
        for (name, levels), codes in zip(self.factors.items(), points.z.T, strict=True):
            table[name] = np.array(levels + self.untried.get(name, ()), dtype=object)[codes]
        return pd.DataFrame(table)[list(self.columns)]

    def with_declared_levels(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its factors as categories that keep these labels, orders and untried levels."""
        table = table.copy()
        for name, levels in self.factors.items():
            codes, found = columns.labels(table[name])
            declared = (*self.ordered.get(name, levels), *self.untried.get(name, ()))
            known = {label_key(label): label for label in declared}
            spelt = [known.setdefault(label_key(label), label) for label in found]
            cells = np.array(spelt, dtype=object)[codes]
            # A level that was untried has no place in the order that was kept.
            ordered = name in self.ordered and len(found) == len(levels)
            table[name] = pd.Categorical(cells, pd.Index(list(known.values()), dtype=object), ordered)
        return table


def as_keys(given: Iterable[str | int] | str | int | None) -> list[str | int]:
    """A list of column names or positions, from none, one or several."""
    if given is None:
        return []
    return [given] if isinstance(given, str | int) else list(given)


def declared_names(given: Iterable[str | int] | None, names: list[str]) -> set[str]:
    listed = as_keys(given)
    if any(isinstance(name, bool | np.bool_) for name in listed):
        raise InputError("categorical holds True or False. Give a list of column names or positions.")
    declared = [_column_name(key, names) for key in listed]
    for name in declared:
        if name not in names:
            raise InputError(
                f"The categorical column {name!r} is not in the table.{did_you_mean(name, names)}"
            )
    return set(declared)


def _column_name(key: str | int, names: Sequence[str]) -> str:
    position = str(key) not in names and isinstance(key, int | np.integer) and -len(names) <= key < len(names)
    return names[int(key)] if position else str(key)


def _check_levels(name: str, n_levels: int, n_rows: int, declared: bool) -> None:
    if n_levels == n_rows >= 20 and not declared:
        raise InputError(
            f"Column {name!r} has a different label in every row, like an identifier. "
            "Leave it out, or convert it to numbers if it is a quantity."
        )
    if n_levels > limits.MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {n_levels:,} levels, and the limit is {limits.MAX_LEVELS}. "
            "Merge the rare levels, or leave the column out."
        )
