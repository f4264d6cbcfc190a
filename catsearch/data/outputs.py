"""Read several results of one table, and find the one from which each could borrow."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from catsearch.data import columns
from catsearch.data.dataset import Dataset
from catsearch.data.runs import Donor, aligned
from catsearch.data.schema import as_frame, has_names
from catsearch.errors import InputError

_FURTHER_SHARE = 0.2  # of an output's own runs: a donor must be known at so many more settings
_FEWEST_SHARED = 3


def is_several(y: Any) -> bool:
    """Whether y has more than one column."""
    shape: tuple[int, ...] = getattr(y, "shape", None) or (
        np.asarray(y, dtype=object).shape if isinstance(y, list | tuple) else ()
    )
    return (isinstance(y, dict) and len(y) > 1) or (len(shape) == 2 and shape[1] > 1)


def read_outputs(y: Any, table: pd.DataFrame) -> pd.DataFrame:
    """The results as numbers, under the table's row labels, with NaN where one is missing."""
    results = as_frame(y)
    if not has_names(y):
        results = results.set_axis([f"y{k}" for k in range(results.shape[1])], axis=1)
    found = {}
    for name, column in results.items():
        column = aligned(column, table, str(name))
        found[name] = np.full(len(table), np.nan)
        found[name][column.notna()] = columns.numbers(column.dropna())
    return pd.DataFrame(found, table.index)


def with_donor(dataset: Dataset, X: Any, others: Any) -> Dataset:
    """The dataset, knowing the output among `others` that follows its own most closely and has more runs."""
    schema, runs = dataset.schema, dataset.runs
    table = schema.frame(X)
    results = read_outputs(others, table).reset_index(drop=True)
    results = results.loc[(table := schema.complete_rows(table.reset_index(drop=True))).index]
    points = schema.encode(table)
    settings = np.unique(np.r_[np.hstack(runs.points), np.hstack(points)], axis=0, return_inverse=True)[
        1
    ].ravel()
    own, theirs = settings[: len(runs)], settings[len(runs) :]
    further = ~np.isin(theirs, own) & (points.z < runs.n_levels).all(axis=1)
    best, donor = 0.0, None
    for name, values in results.items():
        at_runs, rows = (
            values.groupby(theirs).mean().reindex(own).to_numpy(),
            further & values.notna().to_numpy(),
        )
        both = ~np.isnan(at_runs)
        if rows.sum() < _FURTHER_SHARE * len(runs) or both.sum() < _FEWEST_SHARED:
            continue
        if np.ptp(at_runs[both]) and np.ptp(runs.y[both]):
            likeness = abs(np.corrcoef(at_runs[both], runs.y[both])[0, 1])
            if likeness > best:
                best, donor = likeness, Donor(str(name), at_runs, points.take(rows), values.to_numpy()[rows])
    return replace(dataset, runs=replace(runs, donor=donor))


def part_for(value: Any, name: str, names: list[str], rows: np.ndarray | None = None) -> Any:
    """One output's part of an option that is given for all alike, by name, or as a column for each."""
    if isinstance(value, dict):
        if unknown := [key for key in value if key not in names]:
            raise InputError(f"{unknown[0]!r} is none of the outputs {names}.")
        value = value.get(name)
    elif isinstance(value, pd.DataFrame):
        by_place = name not in value and value.shape[1] == len(names)
        value = value.iloc[:, names.index(name)] if by_place else value.get(name)
    elif rows is not None and np.ndim(value) == 2:
        value = np.asarray(value)[:, names.index(name)]
    if rows is None or np.ndim(value) == 0 or len(value) != len(rows):
        return value
    return value[rows] if isinstance(value, pd.Series) else np.asarray(value)[rows]
