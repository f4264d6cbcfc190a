"""Read curves in wide form, with a column for each point, or in long form, with a row for each."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catsearch.data import columns, limits
from catsearch.data.dataset import Dataset
from catsearch.data.outputs import is_several
from catsearch.data.runs import aligned
from catsearch.data.schema import Schema, as_frame, has_names
from catsearch.data.series import series_in
from catsearch.errors import InputError, did_you_mean

_SHORTFALL = 0.05  # of the whole span, by which a run may start late or end early


class Axis(NamedTuple):
    """What the points of the curves are."""

    target: str
    labels: tuple[str, ...]
    positions: np.ndarray  # rising
    along: str | None = None  # the column that held them, in long form


class CurveTable(NamedTuple):
    X: pd.DataFrame  # a row for each curve
    curves: np.ndarray
    axis: Axis
    rows: np.ndarray  # the first row of each curve in the table that was given


def read_curves(X: Any, y: Any, curve: bool | str, categorical: Any, fewest: int = 6) -> CurveTable:
    """`curve` may name the column of times or positions. Otherwise a single y is searched for one."""
    table = as_frame(X)
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    found = _wide(table, y) if is_several(y) else _long(table, y, curve, categorical)
    if len(found.curves) < fewest or found.curves.shape[1] < 2:
        raise InputError(
            "The table has {} curves of {} points. ".format(*found.curves.shape)
            + f"It needs {fewest} of 2 or more."
        )
    return found


def curve_dataset(table: CurveTable, read: Callable[[Any, Any], Dataset], named: bool) -> Dataset:
    """The inputs, as `read` gives them with each curve's mean for a result. Bounds hold for all points."""
    for summary in (np.min, np.max, np.mean):
        dataset = read(
            table.X, pd.Series(summary(table.curves, axis=1), table.X.index, name=table.axis.target)
        )
    return replace(dataset, named_columns=named)


def _wide(table: pd.DataFrame, y: Any) -> CurveTable:
    limits.check_curves(
        len(table), len(y) if isinstance(y, dict) else len(y[0]) if isinstance(y, list) else y.shape[1]
    )
    results = as_frame(y)
    aligned(results.iloc[:, 0], table, "y")
    curves = results.to_numpy()
    if curves.dtype.kind not in "iuf" or not np.isfinite(curves).all():
        remedy = "Give every point of the curve, or leave the run out."
        curves = np.column_stack(
            [columns.numbers(own.set_axis(table.index), remedy) for _, own in results.items()]
        )
    labels = tuple(results.columns if has_names(y) else map(str, range(results.shape[1])))
    # Names such as z_0.5 hold the positions, if they rise.
    parts = pd.Series(labels).str.extract(r"^(.*?)[ _]*(-?\d+(?:\.\d+)?)$")
    positions = parts[1].astype(float).to_numpy()
    if parts[0].nunique() != 1 or not np.all(np.diff(positions) > 0):
        positions = np.arange(len(labels), dtype=float)
    target = parts[0][0] if parts[0].nunique(dropna=False) == 1 and isinstance(parts[0][0], str) else ""
    return CurveTable(
        table, curves.astype(float), Axis(target or "y", labels, positions), np.arange(len(table))
    )


def _long(table: pd.DataFrame, y: Any, curve: bool | str, categorical: Any) -> CurveTable:
    if not isinstance(along := curve, str):
        schema = Schema.infer(table.head(limits.MAX_ROWS), categorical)
        if (series := series_in(schema.encode(table))) is None:
            raise InputError(
                "curve=True needs a column of y for each point. For a row for each point, name the column of "
                "times or positions, as in curve='time'."
            )
        along = schema.numeric[series.along]
    if along not in table:
        raise InputError(
            f"The table has no column {along!r} to run along.{did_you_mean(along, table.columns)}"
        )
    target = str(getattr(y, "name", None) or "y")
    times, results = columns.numbers(table[along]), columns.numbers(aligned(y, table, target))
    inputs = table.drop(columns=along)
    run = inputs.groupby(list(inputs), sort=False, dropna=False, observed=True).ngroup().to_numpy()
    members = np.split(np.lexsort([times, run]), np.cumsum(np.bincount(run))[:-1])
    grid, longest = np.unique(times), max(map(len, members))
    grid = grid if len(grid) <= 2 * longest else np.quantile(times, np.linspace(0, 1, longest))
    limits.check_curves(len(members), len(grid))
    for rows in members:
        if (twice := np.flatnonzero(np.diff(times[rows]) == 0)).size:
            raise InputError(
                f"Rows {table.index[rows[twice[0]]]} and {table.index[rows[twice[0] + 1]]} have the same "
                f"inputs and the same {along!r}. Average repeated runs, or give the curves in wide form."
            )
        if max(times[rows[0]] - grid[0], grid[-1] - times[rows[-1]]) > _SHORTFALL * np.ptp(grid):
            raise InputError(
                f"The run in row {table.index[rows[0]]} covers {along!r} only from {times[rows[0]]:g} to "
                f"{times[rows[-1]]:g}, of {grid[0]:g} to {grid[-1]:g}. Cut all runs to one span, or leave "
                "it out."
            )
    curves, first = (
        np.array([np.interp(grid, times[rows], results[rows]) for rows in members]),
        [rows[0] for rows in members],
    )
    axis = Axis(target, tuple(f"{target}_{time:g}" for time in grid), grid, along)
    return CurveTable(inputs.iloc[first], curves, axis, np.array(first))
