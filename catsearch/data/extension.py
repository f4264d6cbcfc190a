"""Join new runs to a dataset."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from catsearch.data import columns
from catsearch.data.dataset import Dataset, read_dataset
from catsearch.data.descriptors import as_parameter, as_tables, with_joined
from catsearch.data.runs import Runs, aligned, read_noise, repeats_runs
from catsearch.data.source import Source
from catsearch.errors import InputError


def extended(
    earlier: Dataset,
    X: Any,
    y: Any,
    *,
    noise_std: Any = None,
    groups: Any = None,
    bounds: Any = None,
    pending: Any = None,
    failed: Any = None,
    source: Source | None = None,
    descriptors: Any = None,
) -> Dataset:
    """The earlier runs and these. The arguments are those of `CatSearchRegressor.add_runs`."""
    schema, runs, new = earlier.schema, earlier.runs, earlier.schema.frame(X)
    points, results = schema.encode(new), columns.numbers(aligned(y, new, schema.target))
    if (noise_std is None) != (runs.noise_std is None):
        raise InputError("Give noise_std for the new runs if, and only if, the earlier runs had it.")
    # A table that has grown brings the earlier runs again, and they are no replicates of themselves.
    if repeats_runs(replace(runs, points=points, y=results), runs.points, runs.y).all():
        runs = runs.take(np.arange(0))
    if runs.noise_std is not None:
        noise_std = np.r_[runs.noise_std, read_noise(noise_std, new)]
    blocks, group_blocks = _further_blocks(runs, new, groups)
    if groups is None and not len(runs):
        blocks = _blocks_again(earlier.runs, np.hstack(points), blocks)
    known = as_tables(schema, runs.descriptors)
    parts = [schema.decode(runs.points).set_axis(earlier.index[: len(runs)]), new]
    parts = [with_joined(schema, known, part)[list(schema.table_columns)] for part in parts]
    tables = (as_parameter(schema, runs.descriptors) or {}) | dict(descriptors or {})
    table = schema.with_declared_levels(pd.concat([part for part in parts if len(part)]))
    if earlier.source is not None:
        source = _joined_source(earlier.source, source)
    dataset = read_dataset(
        table,
        pd.Series(np.r_[runs.y, results], table.index, name=schema.target),
        list(schema.factors),
        noise_std=noise_std,
        groups=np.r_[runs.blocks, blocks],
        bounds=bounds,
        **_still_unfinished(earlier, table, {"pending": pending, "failed": failed}),
        source=source,
        descriptors={name: rows for name, rows in tables.items() if not isinstance(rows, list | tuple)},
        recognise=True,
    )
    renumbered = dataset.runs.group_blocks
    named = {name: renumbered[str(block)] for name, block in group_blocks.items() if str(block) in renumbered}
    return replace(
        dataset,
        schema=replace(dataset.schema, noise_column=schema.noise_column),
        runs=replace(dataset.runs, group_blocks=named),
        named_columns=earlier.named_columns,
        study=earlier.study,
    )


def _further_blocks(runs: Runs, new: pd.DataFrame, groups: Any) -> tuple[np.ndarray, dict[str, int]]:
    """The block of each new row, and of every group. A group that had runs before keeps their block."""
    known, unused = dict(runs.group_blocks), -1 - np.arange(len(new))
    if groups is None:
        return unused, known
    codes, names = columns.labels(aligned(groups, new, "groups"))
    blocks = [known.setdefault(columns.label_key(name), int(unused[k])) for k, name in enumerate(names)]
    return np.array(blocks, dtype=int)[codes], known


def _blocks_again(runs: Runs, rows: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The blocks, but rows at the inputs of an earlier run keep its block."""
    known = dict(zip(map(tuple, np.hstack(runs.points).tolist()), runs.blocks.tolist(), strict=True))
    return np.array([known.get(tuple(row), block) for row, block in zip(rows.tolist(), blocks, strict=True)])


def _joined_source(earlier: Source, new: Source | None) -> Source:
    """The first file's layout and units. No one file holds the joined runs, so none is cited by its hash."""
    if new is None:
        return replace(earlier, name="", sha256="", notes=())
    name = " + ".join(filter(None, [earlier.name, new.name]))
    return replace(earlier, name=name, sha256="", notes=new.notes)


def _still_unfinished(earlier: Dataset, done: pd.DataFrame, given: dict[str, Any]) -> dict[str, Any]:
    """Earlier and new runs without a result. A result, and then a failure, takes a run off the lists."""
    schema = earlier.schema
    tables = {"done": done[list(schema.columns)].astype(object)}
    for state in ("failed", "pending"):
        parts = [rows for rows in (earlier.unfinished.get(state), given[state]) if rows is not None]
        if parts := [schema.complete_rows(rows).astype(object) for rows in parts]:
            tables[state] = pd.concat(parts, ignore_index=True)
    every = pd.concat(tables)
    is_new = ~pd.DataFrame(np.hstack(schema.encode(every))).duplicated().to_numpy()
    states = every.index.get_level_values(0)
    return {state: every[is_new & (states == state)].droplevel(0) for state in tables if state != "done"}
