"""Fit each of several outputs with a copy of one estimator, and gather a model's runs to fit it again."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from catsearch.curves.model import Curves
from catsearch.curves.table import read_curves
from catsearch.data.descriptors import as_tables, with_joined
from catsearch.data.outputs import part_for, read_outputs
from catsearch.data.schema import as_frame, has_names
from catsearch.errors import InputError
from catsearch.model.fitted import Model
from catsearch.model.several import Outputs
from catsearch.procedure.fitting import Progress


def fit_outputs(
    estimator: Any,
    X: Any,
    y: Any,
    by_row: dict[str, Any],
    about: dict[str, Any],
    validation: Any,
    progress: Progress | None,
    checkpoint: str | PathLike[str] | None,
) -> Outputs:
    """Each output is fitted to the rows that have it. `by_row` and `about` are further arguments of `fit`."""
    table = as_frame(X)
    results, models = read_outputs(y, table), {}
    names = list(results)
    if validation is not None:
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise InputError("Give validation as a pair: validation=(X, y).")
        checked = read_outputs(validation[1], as_frame(validation[0]))
    for k, name in enumerate(names):
        rows, own = results[name].notna().to_numpy(), None
        if rows.sum() < 2:
            raise InputError(
                f"The output {name!r} has {rows.sum()} results, and needs at least 2. Leave it out."
            )
        if validation is not None:
            if (scored := part_for(checked, name, names)) is None:
                raise InputError(f"The validation results have no column {name!r}.")
            own = _rows(validation[0], scored.notna().to_numpy()), scored.dropna()
        models[name] = (
            _for_output(estimator, name, names)
            .fit(
                _rows(X, rows),
                results[name][rows],
                **{option: part_for(value, name, names, rows) for option, value in by_row.items()},
                **about,
                validation=own,
                progress=progress and partial(_part_of, progress, k, len(names)),
                checkpoint=checkpoint and Path(checkpoint, f"output-{k}"),
                others=(X, results.drop(columns=name)),
            )
            .model_
        )
    return Outputs.of(models)


def extend_outputs(
    estimator: Any,
    whole: Outputs,
    X: Any,
    y: Any,
    by_row: dict[str, Any],
    about: dict[str, Any],
    progress: Progress | None,
) -> Outputs:
    """Each output takes the new rows that have it, and may borrow from all runs of the others."""
    names, models = list(whole.models), {}
    results, (inputs, known) = _results(whole, as_frame(X), y), all_runs(whole, X, y)
    for k, (name, model) in enumerate(whole.models.items()):
        rows = results[name].notna().to_numpy()
        models[name] = (
            _for_output(estimator, name, names)
            ._hold(model)
            .add_runs(
                _rows(X, rows),
                results[name][rows],
                **{option: part_for(value, name, names, rows) for option, value in by_row.items()},
                **about,
                progress=progress and partial(_part_of, progress, k, len(names)),
                others=(inputs, known.drop(columns=name)),
            )
            .model_
        )
    return Outputs.of(models)


def _for_output(estimator: Any, name: str, names: list[str]) -> Any:
    seconds = estimator.time_limit and estimator.time_limit / len(names)
    return clone(estimator).set_params(bounds=part_for(estimator.bounds, name, names), time_limit=seconds)


def _results(whole: Outputs, table: pd.DataFrame, y: Any) -> pd.DataFrame:
    given, names = read_outputs(y, table), list(whole.models)
    return pd.DataFrame({name: part_for(given, name, names) for name in names}, table.index, dtype=float)


def _part_of(progress: Progress, done: int, total: int, stage: str, share: float) -> None:
    progress(stage, (done + share) / total)


def _rows(X: Any, rows: np.ndarray) -> Any:
    """An array stays one, since its columns have no names to keep."""
    return as_frame(X)[rows] if has_names(X) else np.asarray(X, dtype=getattr(X, "dtype", object))[rows]


def _inputs(model: Model) -> pd.DataFrame:
    schema = model.schema
    table = with_joined(schema, as_tables(schema, model.runs.descriptors), schema.decode(model.runs.points))
    return table[list(schema.table_columns)]


def all_runs(whole: Outputs | Curves, X: Any, y: Any) -> tuple[pd.DataFrame, Any]:
    """The model's runs and these, as X and y. Rows that repeat earlier ones exactly are counted once."""
    schema = whole.first.schema
    if isinstance(whole, Outputs):
        new = schema.frame(X)[list(schema.table_columns)]
        results, names = _results(whole, new, y), list(whole.models)
        tables = [
            _inputs(model).assign(**{f"\0{name}": model.runs.y}) for name, model in whole.models.items()
        ]
        keyed = [part.set_index([*new, part.groupby(list(new), dropna=False).cumcount()]) for part in tables]
        earlier = pd.concat(keyed, axis=1).droplevel(-1).reset_index()
        old, old_results = earlier[list(new)], earlier.iloc[:, -len(names) :].set_axis(names, axis=1)
    else:
        axis, old = whole.axis, _inputs(whole.first)
        found = read_curves(X, y, axis.along or True, list(schema.factors), fewest=1)
        if found.curves.shape[1] != len(axis.labels) or (
            axis.along and not np.allclose(found.axis.positions, axis.positions)
        ):
            raise InputError(
                "The new curves have other points than the earlier ones. Fit the whole table again."
            )
        new = schema.frame(found.X)[list(schema.table_columns)]
        old_results, results = (
            pd.DataFrame(curves, columns=axis.labels) for curves in (whole.curves, found.curves)
        )
    inputs, results = (pd.concat(pair, ignore_index=True) for pair in ((old, new), (old_results, results)))
    fresh = ~pd.concat([inputs.astype(str), results], axis=1).duplicated() | (inputs.index < len(old))
    inputs, results = inputs[fresh], results[fresh]
    if isinstance(whole, Outputs) or not whole.axis.along:
        return inputs, results
    long = inputs.loc[inputs.index.repeat(len(whole.axis.labels))].reset_index(drop=True)
    long[whole.axis.along] = np.tile(whole.axis.positions, len(inputs))
    return long, pd.Series(results.to_numpy().ravel(), name=whole.axis.target)
