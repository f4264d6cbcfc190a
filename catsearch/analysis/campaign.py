"""Tables that show where a campaign stands, for the report."""

import numpy as np
import pandas as pd

from catsearch.analysis.inputs import all_levels, encode_known
from catsearch.analysis.region import Region
from catsearch.data.schema import Points
from catsearch.model.fitted import Model

_MOST_CELLS, _MOST_ROWS = 1600, 30_000


def best_so_far(model: Model, sign: int) -> pd.DataFrame:
    """Each result in the table's order, and the best up to it."""
    y = model.runs.y
    return pd.DataFrame(
        {"run": np.arange(1, len(y) + 1), "result": y, "best": sign * np.maximum.accumulate(sign * y)}
    )


def level_map(model: Model, region: Region, proposed: pd.DataFrame, sign: int) -> pd.DataFrame | None:
    """For each pair of levels of the two largest factors: the best allowed prediction, and the runs there."""
    schema, levels = region.schema, all_levels(region.schema)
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

    best = np.full(cells, np.nan)
    np.fmax.at(
        best, cell(points), sign * model.ensemble.map(lambda law: law.moments()[0], points, noise=True)
    )
    table = pd.MultiIndex.from_product(
        [list(map(str, levels[name])) for name in names], names=["row", "column"]
    )
    return table.to_frame(index=False).assign(
        row_factor=names[0],
        column_factor=names[1],
        best=sign * best,
        tried=np.bincount(cell(model.runs.points), minlength=cells),
        proposed=np.bincount(cell(encode_known(schema, proposed)), minlength=cells),
    )
