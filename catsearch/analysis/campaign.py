"""Tables that show where a campaign stands, for the report."""

import numpy as np
import pandas as pd

from catsearch.analysis.inputs import stacked
from catsearch.analysis.region import Region
from catsearch.analysis.surface import LEADERS, central
from catsearch.data.schema import Points
from catsearch.data.text import PREDICTION_COLUMNS, clash_prefix
from catsearch.model.fitted import Model

_MOST_CELLS, _MOST_ROWS = 1600, 30_000


def added_names(model: Model) -> dict[str, str]:
    """What a batch calls each of the columns that follow its inputs."""
    names = (*PREDICTION_COLUMNS, "reason")
    prefix = clash_prefix(names, [*model.schema.columns, model.schema.target])
    return {name: prefix + name for name in names}


def shown_columns(model: Model, batch: pd.DataFrame) -> pd.DataFrame:
    """A batch as it is read: its inputs, then the mean, the interval and the reason."""
    added = added_names(model)
    names = [*model.schema.columns, *(added[name] for name in ("mean", "lower", "upper", "reason"))]
    return batch[names].reset_index(drop=True)


def best_so_far(model: Model, sign: int) -> pd.DataFrame:
    """Each result in the table's order, and the best up to it."""
    y = model.ensemble.runs.y
    return pd.DataFrame(
        {"run": np.arange(1, len(y) + 1), "result": y, "best": sign * np.maximum.accumulate(sign * y)}
    )


def level_map(model: Model, region: Region, proposed: Points, sign: int) -> pd.DataFrame | None:
    """For each pair of levels of the two largest factors: the best allowed prediction, and the runs there."""
    schema, levels = region.schema, region.schema.all_levels
    names = sorted((name for name in schema.columns if name in levels), key=lambda name: -len(levels[name]))[
        :2
    ]
    shape = tuple(len(levels[name]) for name in names)
    if len(names) < 2 or np.prod(shape) > _MOST_CELLS:
        return None
    pair, cells = [schema.factor_index(name) for name in names], int(np.prod(shape))
    if region.size <= _MOST_ROWS:
        points = region.listed()
    else:
        others = region.sampled(min(128, _MOST_ROWS // (2 * cells)), np.random.default_rng(0))
        points = others.at_each_level(pair[0], shape[0]).at_each_level(pair[1], shape[1])
    points = points.take(region.allows(points))

    def cell(rows: Points) -> np.ndarray:
        return np.ravel_multi_index(tuple(rows.z[:, pair].T), shape)

    # The central surface is cheap, and picks the one row of each cell that gets a full prediction.
    best_first = np.argsort(-sign * central(model.ensemble, points, LEADERS), kind="stable")
    points = stacked(
        [points.take(best_first[np.unique(cell(points)[best_first], return_index=True)[1]]), proposed]
    )
    best = np.full(cells, np.nan)
    np.fmax.at(
        best,
        cell(points),
        sign * model.ensemble.map(lambda predictive: predictive.moments()[0], points, noise=True),
    )
    table = pd.MultiIndex.from_product(
        [list(map(str, levels[name])) for name in names], names=["row", "column"]
    )
    return table.to_frame(index=False).assign(
        row_factor=names[0],
        column_factor=names[1],
        best=sign * best,
        tried=np.bincount(cell(model.ensemble.runs.points), minlength=cells),
        proposed=np.bincount(cell(proposed), minlength=cells),
    )
