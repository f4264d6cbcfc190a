"""Numbers that describe each level of a factor, such as a ligand's mass: from a table, or from the runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catsearch.data import columns, limits
from catsearch.data.columns import Label, label_key
from catsearch.data.schema import Points, Schema, as_frame
from catsearch.data.text import counted, listed, quote
from catsearch.errors import InputError, did_you_mean

_FEWEST_LEVELS = 3  # with two, any column that differs between them would describe them perfectly
_RUNS_PER_LEVEL = 2  # on average; with fewer, a column can be fixed by the label by chance
_ROUNDING = 0.02  # of a descriptor's deviation, within which a row's value is its level's


class Guess(NamedTuple):
    """One way in which the descriptors may explain the levels. `levels.bridge` finds them."""

    weight: float
    columns: tuple[int, ...]  # none for all of them alike
    length: float
    own_share: float  # of the variance, which no descriptor explains
    variance: float  # over that between the tried levels


@dataclass(frozen=True, eq=False)
class Descriptors:
    """Of one factor: a row for each code, the tried levels first. A level with no description has NaN."""

    names: tuple[str, ...]
    values: np.ndarray
    n_tried: int
    bridge: tuple[Guess, ...] = ()

    @cached_property
    def deviations(self) -> np.ndarray:
        """Over the tried levels. Infinite for a constant, which then counts for nothing."""
        tried = self.values[: self.n_tried]
        return np.where(np.ptp(tried, axis=0) > 1e-12 * np.abs(tried).max(axis=0), tried.std(axis=0), np.inf)

    @cached_property
    def standard(self) -> np.ndarray:
        """Rounded, so that a change of units leaves the same bits."""
        return np.round((self.values - self.values[: self.n_tried].mean(axis=0)) / self.deviations, 9)

    @cached_property
    def varying(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.deviations))

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values[:, 0])

    @cached_property
    def _overall(self) -> np.ndarray:
        rows = np.nan_to_num(self.standard)
        squares = np.einsum("ak,ak->a", rows, rows)
        gaps = np.maximum(squares + squares[:, None] - 2 * rows @ rows.T, 0) / max(len(self.varying), 1)
        return gaps * (1 - np.eye(len(gaps)))

    def squared_gaps(self, column: int | None, count: int) -> np.ndarray:
        """Between the first so many levels: in one descriptor, or on average over all. Typically 2."""
        if column is None:
            return self._overall[:count, :count]
        values = np.nan_to_num(self.standard[:count, column])
        return (values - values[:, None]) ** 2


def fixed_columns(table: pd.DataFrame, factors: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For each factor, the numeric columns that have one value at each of its levels."""
    numeric = (
        table.drop(columns=list(factors)).select_dtypes(["integer", "floating"], "timedelta").dropna(axis=1)
    )
    values, found = numeric.to_numpy(float), {}
    free = np.ptp(values, axis=0) > 0
    coded = {name: columns.labels(table[name])[0] for name in factors}
    for name, codes in sorted(coded.items(), key=lambda item: (item[1].max(), item[1].tolist())):
        first = np.unique(codes, return_index=True)[1]
        fixed = free & (values == values[first][codes]).all(axis=0)
        if _FEWEST_LEVELS <= len(first) <= len(table) / _RUNS_PER_LEVEL and fixed.any():
            found[name], free = tuple(numeric.columns[fixed]), free & ~fixed
    return found


def _numbers(given: Any, factor: str, notes: list[str]) -> pd.DataFrame:
    """The user's table as numbers, indexed by label."""
    if isinstance(given, str) or not (isinstance(given, Mapping | pd.Series) or hasattr(given, "columns")):
        raise InputError(f"The descriptors of {factor!r} must be a data frame that is indexed by label.")
    table = as_frame(given.to_frame() if isinstance(given, pd.Series) else given)
    table = table.set_index(factor) if factor in table else table
    limits.check_descriptors(factor, *table.shape)
    as_numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
    if text := [name for name in table if as_numbers[name].isna().all()]:
        notes.append(f"Left out of the descriptors of {factor!r}, for holding no number: {listed(text)}.")
    table, as_numbers = table.drop(columns=text), as_numbers.drop(columns=text)
    for row, j in np.argwhere((table.notna() & ~np.isfinite(as_numbers)).to_numpy())[:1]:
        raise InputError(
            f"In the descriptors of {factor!r}, column {table.columns[j]!r}, row {table.index[row]} holds "
            f"{quote(str(table.iat[row, j]))}. Give a number, or leave the cell empty."
        )
    if table.empty:
        raise InputError(f"The descriptors of {factor!r} hold no numbers. Give a row for each level.")
    if empty := int(table.isna().to_numpy().sum()):
        notes.append(f"The descriptors of {factor!r} have {counted(empty, 'empty cell')}, read as average.")
    return as_numbers.fillna(as_numbers.mean())


def _by_level(table: pd.DataFrame, factor: str, schema: Schema) -> tuple[np.ndarray, tuple[Label, ...]]:
    """The table's rows in the order of the codes, and the untried labels that this order now has."""
    labels = list(map(columns.as_label, table.index))
    keys = pd.Index(list(map(label_key, labels)))
    if keys.has_duplicates:
        raise InputError(f"The descriptors of {factor!r} list {labels[keys.duplicated().argmax()]!r} twice.")
    known = {label_key(label): label for label in schema.all_levels[factor]}
    for label in schema.factors[factor]:
        if label_key(label) not in keys:
            raise InputError(
                f"The descriptors of {factor!r} have no row for {label!r}. Add one, and index the table by "
                f"label.{did_you_mean(label, [one for one in labels if label_key(one) not in known])}"
            )
    for key, label in zip(keys, labels, strict=True):
        known.setdefault(key, label)
    values = table.set_axis(keys).reindex(list(known)).to_numpy(float)
    return values, tuple(known.values())[len(schema.factors[factor]) :]


def described(
    schema: Schema, table: pd.DataFrame, given: Mapping[Any, Any]
) -> tuple[Schema, dict[int, Descriptors], list[str]]:
    """The schema with the untried levels that the tables list, each factor's descriptors, and notes."""
    notes: list[str] = []
    tables = {schema.column_name(key): rows for key, rows in given.items()}
    tables = {name: _numbers(rows, name, notes) for name, rows in tables.items()}
    for name, joined in schema.joined.items():
        own = table[list(joined)].astype(float).set_axis(table[name].map(label_key)).groupby(level=0).first()
        own = own.loc[list(map(label_key, schema.factors[name]))].set_axis(list(schema.factors[name]))
        if name in tables:
            own = own.set_axis(own.index.map(label_key)).reindex(tables[name].index.map(label_key))
            own = own.set_axis(tables[name].index).combine_first(tables[name])[
                list(dict.fromkeys([*tables[name], *joined]))
            ]
        tables[name] = own.fillna(own.mean())
        notes.append(
            f"Each level of {name!r} has one value of {listed(map(repr, joined))}, so "
            f"{'they describe' if len(joined) > 1 else 'it describes'} the levels. Rows with other values "
            "are predicted as untried levels."
        )
    found = {}
    for name, rows in tables.items():
        values, untried = _by_level(rows, name, schema)
        schema = replace(schema, untried=schema.untried | ({name: untried} if untried else {}))
        found[schema.factor_index(name)] = Descriptors(tuple(rows.columns), values, len(schema.factors[name]))
    return schema, found, notes


def as_tables(schema: Schema, descriptors: Mapping[int, Descriptors]) -> dict[str, pd.DataFrame]:
    """What `described` would read back."""
    levels = list(schema.all_levels.items())
    return {
        levels[f][0]: pd.DataFrame(
            one.values, list(levels[f][1][: len(one.values)]), list(one.names)
        ).dropna()
        for f, one in descriptors.items()
    }


def as_parameter(schema: Schema, descriptors: Mapping[int, Descriptors]) -> dict[str, Any] | None:
    """An estimator's `descriptors`: the names of columns where those are all, and else the table."""
    return {
        name: list(rows.columns) if tuple(rows.columns) == schema.joined.get(name) else rows
        for name, rows in as_tables(schema, descriptors).items()
    } or None


def with_joined(schema: Schema, tables: Mapping[str, pd.DataFrame], rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, with any descriptor column of the fitted table that they lack filled in by label."""
    added = []
    for name, joined in schema.joined.items():
        known = tables[name][[column for column in joined if column not in rows]]
        found = known.set_axis(known.index.map(label_key)).reindex(rows[name].astype(object).map(label_key))
        added.append(found.set_axis(rows.index))
    return pd.concat([rows, *added], axis=1)


def with_new_levels(
    schema: Schema, descriptors: Mapping[int, Descriptors], table: pd.DataFrame, points: Points
) -> tuple[Points, dict[int, Descriptors]]:
    """Rows whose own columns describe a level that is not on record get new codes, with those descriptors."""
    z, grown = points.z.copy(), {}
    for name, joined in schema.joined.items():
        f = schema.factor_index(name)
        old, present = descriptors[f], [column for column in joined if column in table]
        if not present:
            continue
        places, on_record = [old.names.index(column) for column in present], z[:, f] < len(old.values)
        values = np.where(on_record[:, None], old.values[z[:, f] * on_record], np.nan)
        stated = np.column_stack([columns.numbers(table[column]) for column in present])
        if (
            new := ~(np.abs(stated - values[:, places]) <= _ROUNDING * old.deviations[places]).all(axis=1)
        ).any():
            values = np.where(np.isnan(values), old.values[: old.n_tried].mean(axis=0), values)
            values[:, places] = stated
            distinct, which = np.unique(np.c_[z[new, f], values[new]], axis=0, return_inverse=True)
            limits.check_descriptors(name, len(old.values) + len(distinct), len(old.names))
            z[new, f] = len(old.values) + which.ravel()
            grown[f] = replace(old, values=np.r_[old.values, distinct[:, 1:]])
    return Points(points.x, z), grown
