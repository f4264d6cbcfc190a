"""Small tools for rows of inputs, which every analysis shares."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from catsearch.analysis.distributions import level_codes
from catsearch.data import columns
from catsearch.data.schema import Points, Schema
from catsearch.data.source import Source
from catsearch.data.text import listed
from catsearch.errors import InputError, did_you_mean

REPLICATES = 8  # independent scramblings of a Sobol sequence; their spread gives the Monte Carlo error


def sobol_sample(width: int, count: int, rng: np.random.Generator, replicates: int = 1) -> np.ndarray:
    """At least `count` rows strictly inside the unit cube: equal replicates, one after another."""
    power = int(np.ceil(np.log2(max(count / replicates, 1))))
    parts = [stats.qmc.Sobol(width, rng=rng).random_base2(power) for _ in range(replicates)]
    return np.concatenate(parts) + 2.0**-31


def names_of(schema: Schema) -> list[str]:
    """The inputs in the order of `Points`, which is that of a matrix of rows too."""
    return [*schema.numeric, *schema.factors]


def as_points(schema: Schema, matrix: np.ndarray) -> Points:
    x, z = np.hsplit(matrix, [len(schema.numeric)])
    return Points(x.astype(float), z.astype(np.intp))


def stacked(parts: Iterable[Points]) -> Points:
    return Points(*map(np.concatenate, zip(*parts, strict=True)))


def first_copies(points: Points) -> np.ndarray:
    """Which rows repeat no earlier one."""
    return ~pd.DataFrame(np.hstack(points)).duplicated().to_numpy()


def check_names(names: Iterable[Any], schema: Schema, place: str) -> None:
    for name in names:
        if name not in schema.columns:
            advice = did_you_mean(name, schema.columns) or f" The inputs are {listed(schema.columns, 20)}."
            for factor in (factor for factor, joined in schema.joined.items() if name in joined):
                advice = f" It follows from {factor!r}, so name levels of that."
            raise InputError(f"{name!r} in {place} is not an input of the model.{advice}")


def with_levels(schema: Schema, labels: Mapping[str, Iterable[Any]]) -> Schema:
    """The schema in which those of these labels that it lacks are untried levels."""
    untried = {}
    for name, levels in schema.all_levels.items():
        known = {columns.label_key(label): label for label in levels}
        for label in labels.get(name, ()):
            # TOML and command lines spell a truth value in lower case.
            if (key := columns.label_key(label)) not in ("true", "false") or key.title() not in known:
                known.setdefault(key, columns.as_label(label))
        if further := tuple(known.values())[len(schema.factors[name]) :]:
            untried[name] = further
    return replace(schema, untried=untried)


def encode_known(schema: Schema, *tables: Any) -> Points:
    """As `Schema.encode`, but unknown levels are refused. Tables may be None or empty."""
    parts = [as_points(schema, np.empty((0, len(schema.columns))))]
    for table in (schema.frame(table) for table in tables if table is not None and len(table)):
        parts.append(points := schema.encode(table))
        for j, (name, levels) in enumerate(schema.all_levels.items()):
            codes, labels = columns.labels(table[name])
            points.z[:, j] = level_codes(name, labels, levels)[codes]
    return stacked(parts)


def read_rows(
    path: Path,
    schema: Schema,
    sheet: str | None = None,
    decimal: str | None = None,
    source: Source | None = None,
    whole: bool = False,
) -> pd.DataFrame:
    """The model's inputs from a user's CSV file or workbook, and if `whole`, its other columns too.

    `source` is that of the model's own table, whose units the cells may carry.
    """
    from catsearch.data import coltypes
    from catsearch.data.kinds import is_padded
    from catsearch.data.sheet import read_sheet

    cells = read_sheet(path, schema.columns, sheet, decimal)
    rows = coltypes.read_inputs(
        cells, schema.numeric, schema.all_levels, None, schema.conditions, source.units if source else None
    )
    for name in cells.names if whole else ():
        if name not in map(cells.find, schema.columns):
            values = cells.numbers(texts := cells.text(name)).values
            # Codes such as 007, and those too long for a float, stay text.
            plain = (np.abs(values) < 1e15).all() and not is_padded(texts)
            rows[name] = values if plain else texts
    return rows
