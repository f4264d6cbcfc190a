"""The one way in for a table in memory: read, checked, and frozen with all that is known about it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catsearch.data import checks, columns, limits
from catsearch.data.descriptors import Descriptors, described, fixed_columns, with_new_levels
from catsearch.data.kinds import holds_numbers
from catsearch.data.numerals import is_number
from catsearch.data.runs import Bounds, Runs, aligned, distinct_runs, noise_of_rows, read_runs, repeats_runs
from catsearch.data.schema import Points, Schema, as_frame, as_keys, declared_names
from catsearch.data.series import series_in
from catsearch.data.source import Source
from catsearch.data.text import listed, name_rows, quote
from catsearch.data.unfinished import unfinished_notes
from catsearch.errors import InputError, warn_user


@dataclass(frozen=True, eq=False)
class Dataset:
    """The runs to fit, and what came with them."""

    schema: Schema
    runs: Runs
    index: pd.Index  # the user's label for each run
    notes: tuple[str, ...] = ()
    unfinished: dict[str, pd.DataFrame] = field(default_factory=dict)  # "pending" and "failed" inputs
    source: Source | None = None
    named_columns: bool = False
    positions: np.ndarray | None = None  # of the runs in the table that was given, which may have had copies
    study: Mapping[str, Any] = field(default_factory=dict)  # the user's description of inputs and goals


class ValidationRows(NamedTuple):
    """Runs that only score the finished model."""

    points: Points
    y: np.ndarray
    noise_std: np.ndarray | None
    notes: tuple[str, ...]
    descriptors: dict[int, Descriptors]  # of factors for which the rows describe further levels


def read_dataset(
    X: Any,
    y: Any,
    categorical: Any = None,
    *,
    noise_std: Any = None,
    groups: Any = None,
    bounds: Bounds | None = None,
    pending: Any = None,
    failed: Any = None,
    source: Source | None = None,
    check: bool = True,
    descriptors: Any = None,
    recognise: bool = False,
) -> Dataset:
    """Type, encode and check a table. The arguments are those of `CatSearchRegressor` and its `fit`.

    With `recognise`, numeric columns that a label fixes become its descriptors.
    """
    table = as_frame(X)
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    if not table.shape[1]:
        raise InputError(
            f"The table has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
        )
    if len(table) < 2:
        raise InputError(f"The table has {len(table)} sample(s), and a model needs at least 2 rows.")
    y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else y
    name = getattr(y, "name", None)
    descriptors = {} if descriptors is None else descriptors
    if not isinstance(descriptors, Mapping):
        raise InputError("Give descriptors as a mapping from factors to tables, such as {'ligand': table}.")
    schema = _schema(table, categorical, descriptors, recognise)
    schema = replace(schema, target="y" if name is None or name == "" else str(name))
    every = read_runs(schema, table, y, noise_std, groups, bounds)
    runs = every.take(positions := distinct_runs(every))
    if isinstance(noise_column := getattr(noise_std, "name", None), str) and noise_column != schema.target:
        schema = replace(schema, noise_column=noise_column)
    given = {"pending": pending, "failed": failed}
    unfinished = {state: _read_unfinished(schema, rows) for state, rows in given.items() if rows is not None}
    schema = _with_untried(schema, list(unfinished.values()))

    tables = {name: rows for name, rows in descriptors.items() if not isinstance(rows, list | tuple)}
    schema, by_factor, notes = described(schema, table, tables)
    runs = replace(runs, descriptors=by_factor)
    notes += _remarks(schema, runs, len(every) - len(runs))
    doubts = []
    if runs.constant and check:
        doubts.append(f"{schema.target!r} is {runs.y[0]:g} in every row, so the model predicts just that.")
    if source is not None:  # its reader has made the checks, and the user has answered them
        notes += source.notes
    elif check:
        typed = schema.decode(every.points).set_axis(table.index)
        doubts += _doubts(schema, typed, pd.Series(every.y, table.index, name=schema.target))
        notes += _lesser_doubts(schema, typed, unfinished)
    for doubt in doubts:
        warn_user(doubt)
    unfinished = {state: rows.astype(object).reset_index(drop=True) for state, rows in unfinished.items()}
    return Dataset(
        schema,
        runs,
        table.index[positions],
        (*notes, *doubts),
        unfinished,
        source,
        hasattr(X, "columns"),
        positions,
    )


def _schema(table: pd.DataFrame, categorical: Any, descriptors: Mapping[Any, Any], recognise: bool) -> Schema:
    """A column that has descriptors is a factor, whatever its type. A list names them among the columns."""
    limits.check_size(len(table), 0)
    names = list(table.columns)
    declared = declared_names([*as_keys(categorical), *descriptors], names)
    factors = [name for name in names if name in declared or columns.holds_labels(table[name])]
    joined = fixed_columns(table, factors) if recognise else {}
    for key, given in descriptors.items():
        if isinstance(given, list | tuple):
            (factor,) = declared_names([key], names)
            own = [name for name in names if name in declared_names(given, names)]
            if loose := set(own) - set(fixed_columns(table[[factor, *own]], [factor]).get(factor, ())):
                raise InputError(
                    f"Column {min(loose)!r} does not hold one number for each level of {factor!r}, over "
                    "several runs of at least three levels. Take it out of the descriptors."
                )
            joined[factor] = tuple(own)
    inputs = table.drop(columns=[name for own in joined.values() for name in own])
    schema = Schema.infer(inputs, [name for name in inputs if name in declared])
    return replace(schema, joined=joined, given_order=tuple(names)) if joined else schema


def plain_study(study: Mapping[str, Any] | None) -> dict[str, Any]:
    """A copy that a model file can hold."""
    try:
        return json.loads(json.dumps(dict(study or {})))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"study must hold only what a study file can: text, numbers, lists, tables ({error})."
        ) from None


def _read_unfinished(schema: Schema, rows: Any) -> pd.DataFrame:
    """The inputs of runs without a result. Those with an empty input tell nothing, and are dropped."""
    if len(rows) == 0:
        return pd.DataFrame(columns=list(schema.columns))
    table = schema.complete_rows(rows)
    return table.assign(**dict(zip(schema.numeric, schema.blanked(schema.encode(table)).T, strict=True)))


def _with_untried(schema: Schema, tables: list[pd.DataFrame]) -> Schema:
    untried = {}
    for name, levels in schema.all_levels.items():
        known = {columns.label_key(label): label for label in levels}
        for label in (label for table in tables for label in columns.labels(table[name])[1]):
            known.setdefault(columns.label_key(label), label)
        if further := tuple(known.values())[len(schema.factors[name]) :]:
            untried[name] = further
    return replace(schema, untried=untried)


def _remarks(schema: Schema, runs: Runs, n_merged: int) -> Iterator[str]:
    """What the runs cannot tell."""
    if n_merged:
        yield f"{n_merged} rows repeated another row exactly, and were counted once."
    for name, condition in schema.conditions.items():
        idle = listed(map(repr, condition.idle))
        yield f"Column {name!r} is taken not to apply where {condition.factor!r} is {idle}."
    if series := series_in(runs.points):
        yield (
            f"The table holds {series.runs.max() + 1} series along {schema.numeric[series.along]!r}. "
            "Each is taken as one run, and is left out whole when the model is checked."
        )
    constant = [name for j, name in enumerate(schema.numeric) if j not in runs.varying_inputs]
    constant += [name for name, levels in schema.factors.items() if len(levels) == 1]
    yield from (f"Column {name!r} never varies, so its effect is unknown." for name in constant)
    for f, (name, levels) in enumerate(schema.factors.items()):
        if single := [repr(levels[code]) for code in np.flatnonzero(runs.level_counts(f) == 1)]:
            yield f"Column {name!r} has little-known levels, with one run each: {listed(single)}."


def _doubts(schema: Schema, table: pd.DataFrame, y: pd.Series) -> Iterator[str]:
    """What is more likely a slip than meant. The command line stops at these, or leaves the column out."""
    for name in schema.numeric:
        if (likeness := checks.likeness(table[name], y)) == "copy":
            yield f"{checks.likeness_doubt(name, schema.target, likeness)} Leave it out."
        elif likeness == "linear":
            yield f"{checks.likeness_doubt(name, schema.target, likeness)} If it is a copy, leave it out."
    if checks.is_total(y):
        yield f"Row {y.index[-1]} holds the sum of {schema.target!r}. If it is no run, drop it."
    for name, levels in schema.factors.items():
        if any(not str(label).strip() for label in levels):
            yield f"Column {name!r} has empty cells, which are taken as one level."
        for alike in checks.near_identical(map(str, levels)):
            yield f"{checks.spelling_doubt(name, map(quote, alike))} They are kept as different levels."


def _lesser_doubts(schema: Schema, table: pd.DataFrame, unfinished: dict[str, pd.DataFrame]) -> list[str]:
    notes = checks.confounded_factors(table[name] for name in schema.columns if name in schema.factors)
    for name, levels in schema.factors.items():
        cells = list(map(str, levels))
        notes += checks.typo_notes(table[name].astype(str))
        if holds_numbers(cells) and not any(map(is_number, cells)):
            notes.append(f"Column {name!r} is read as a factor. If it holds amounts, give plain numbers.")
    pending, failed = (unfinished.get(state, table[:0]) for state in ("pending", "failed"))
    return notes + unfinished_notes(schema.target, table, pending, failed)


def read_validation(validation: Any, dataset: Dataset) -> ValidationRows:
    """The rows of a validation table that are no training runs."""
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError("Give validation as a pair: validation=(X, y).")
    schema = dataset.schema
    table = schema.frame(validation[0])
    points, y = schema.encode(table), columns.numbers(aligned(validation[1], table, schema.target))
    points, grown = with_new_levels(schema, dataset.runs.descriptors, table, points)
    trained, notes = repeats_runs(dataset.runs, points, y), []
    if trained.any():
        rows = name_rows(table.index[trained].tolist())
        notes.append(f"Left out {rows} of the validation table, which are also training runs.")
    if (count := int(np.sum(~trained))) < 2:
        raise InputError(" ".join([*notes, f"The validation table has {count} new rows; give at least 2."]))
    points = points.take(~trained)
    for name, unseen in zip(schema.factors, np.sum(points.z >= schema.n_levels, axis=0), strict=True):
        if unseen:
            notes.append(
                f"{unseen} rows of the validation table have a level of {name!r} that no training run had."
            )
    noise_std = noise_of_rows(schema, table)
    return ValidationRows(
        points, y[~trained], None if noise_std is None else noise_std[~trained], tuple(notes), grown
    )
