"""Tables that show where a campaign stands, as plain data for the report."""

from typing import Any

import numpy as np
import pandas as pd

from catsearch.analysis.acquisition import outputs_of
from catsearch.analysis.aims import on_front
from catsearch.analysis.batches import Batch, Chooser
from catsearch.analysis.rows import stacked
from catsearch.analysis.surface import LEADERS, central
from catsearch.data.schema import Points

_MOST_CELLS, _MOST_ROWS = 1600, 30_000
_FRONT_ROWS = 4096


def shown_columns(batch: pd.DataFrame) -> pd.DataFrame:
    """A batch as it is read: its inputs, then each output's mean and interval, and the reason."""
    results = [own[name] for own in batch.attrs["outputs"].values() for name in ("mean", "lower", "upper")]
    return batch[[*batch.attrs["inputs"], *results, batch.attrs["reason"]]].reset_index(drop=True)


def figures(chooser: Chooser, batch: Batch) -> dict[str, Any]:
    aims, tables = chooser.aims, dict[str, pd.DataFrame | None]()
    if len(aims.goals) == 1:
        tables = {"progress": _progress(chooser), "level_map": _level_map(chooser, batch)}
    if aims.goals and len(outputs_of(aims)) > 1:
        tables["front"] = _front(chooser, batch)
    return {
        "goals": {name: list(goal) for name, goal in aims.goals.items()},
        "limits": {name: list(ends) for name, ends in aims.limits.items()},
        **{
            name: table.astype(object).where(table.notna(), None).to_dict("list")
            for name, table in tables.items()
            if table is not None
        },
    }


def _progress(chooser: Chooser) -> pd.DataFrame:
    """Each result in the table's order, and the best allowed one up to it."""
    ((name, goal),) = chooser.aims.goals.items()
    y, kept = chooser.results[name], chooser.allowed & chooser.aims.within(chooser.results)
    utility = np.where(kept, goal.utility(y), -np.inf)
    best = pd.Series(np.where(kept & (utility == np.maximum.accumulate(utility)), y, np.nan)).ffill()
    return pd.DataFrame({"run": np.arange(1, len(y) + 1), "result": y, "best": best})


def _front(chooser: Chooser, batch: Batch) -> pd.DataFrame:
    """The predicted front and the finished runs. A limited output counts as better away from its limit."""
    aims, found = chooser.aims, batch.openings
    rows = np.flatnonzero(found.allowed)
    points = found.points.take(rows[:: len(rows) // _FRONT_ROWS + 1])
    points = stacked(
        [points.take(chooser.failing(points) < 0.5), batch.points, chooser.runs.take(chooser.allowed)]
    )
    means = {name: chooser.panel.moments(name, points)[0] for name in outputs_of(aims)}
    utilities, kept = aims.utilities(means), aims.within(means)
    if len(aims.goals) == 1:
        name = outputs_of(aims)[1]
        utilities = np.r_[utilities, [means[name] * (1 if aims.limits[name][1] == np.inf else -1)]]
        kept[:] = True
    front = np.flatnonzero(kept)[on_front(utilities[:, kept])]
    counts = np.where(chooser.allowed & aims.within(chooser.results), "finished", "not allowed")
    # Numbered, since an output may bear any name.
    columns = {
        f"output {k}": np.r_[y[front], chooser.results[name]] for k, (name, y) in enumerate(means.items())
    }
    return pd.DataFrame({"kind": ["front"] * len(front) + counts.tolist(), **columns})


def _level_map(chooser: Chooser, batch: Batch) -> pd.DataFrame | None:
    """For each pair of levels of the two largest factors: the best allowed prediction, and the runs there.

    Where runs are proposed it is the best of theirs, so that the map and the sheet give one number.
    """
    panel, aims, schema, levels = (
        chooser.panel,
        chooser.aims,
        chooser.panel.schema,
        chooser.panel.schema.all_levels,
    )
    names = sorted((name for name in schema.columns if name in levels), key=lambda name: -len(levels[name]))[
        :2
    ]
    shape = tuple(len(levels[name]) for name in names)
    if len(names) < 2 or np.prod(shape) > _MOST_CELLS:
        return None
    pair, cells = [schema.factor_index(name) for name in names], int(np.prod(shape))
    points = batch.openings.points.take(np.flatnonzero(batch.openings.allowed)[:_MOST_ROWS])
    points = stacked([points, chooser.runs.take(chooser.allowed)])
    ((output, goal),) = aims.goals.items()

    def cell(rows: Points) -> np.ndarray:
        return np.ravel_multi_index(tuple(rows.z[:, pair].T), shape)

    # The central surface is cheap, and picks the one row of each cell that gets a full prediction.
    rough = {name: central(*panel.ask(name, points), LEADERS) for name in outputs_of(aims)}
    order = np.argsort(-goal.utility(rough[output]), kind="stable")
    order = order[aims.within(rough)[order]]
    best = np.full(cells, np.nan)
    for rows in (points.take(order[np.unique(cell(points)[order], return_index=True)[1]]), batch.points):
        means = panel.moments(output, rows)[0]
        for k in np.argsort(goal.utility(means)):
            best[cell(rows.take(np.array([k])))] = means[k]
    table = pd.MultiIndex.from_product(
        [list(map(str, levels[name])) for name in names], names=["row", "column"]
    )
    return table.to_frame(index=False).assign(
        row_factor=names[0],
        column_factor=names[1],
        best=best,
        tried=np.bincount(cell(chooser.runs), minlength=cells),
        proposed=np.bincount(cell(batch.points), minlength=cells),
    )
