"""Main effects: the mean output with one input held, and the others drawn from their laws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from catsearch.analysis.inputs import laws_for_effects
from catsearch.analysis.question import model_of
from catsearch.analysis.rows import as_points, check_names, sobol_sample
from catsearch.analysis.surface import LEADERS, anchor_count, central, interval
from catsearch.options import check_probability, generator_from

_GRID = 17
_ROWS, _ROWS_WITH_DRAWS, _DRAWS = 256, 32, 200


def main_effects(
    model: Any,
    inputs: Any = None,
    *,
    columns: Sequence[str] | None = None,
    output: str | None = None,
    level: float = 0.9,
    random_state: Any = 0,
) -> pd.DataFrame:
    """The mean output along each input, averaged over the others.

    Parameters
    ----------
    model, inputs, output, level, random_state
        As for `sensitivity`.
    columns : list of str, optional
        The inputs to follow; by default all.

    Returns
    -------
    DataFrame
        `input`, its `value` (NaN for a factor) or `level` ("" for a number), and the `mean` output there,
        with the `lower` and `upper` ends of the model's interval.
    """
    model, level, rng = (
        model_of(model, output),
        check_probability("level", level),
        generator_from(random_state),
    )
    laws = laws_for_effects(model, inputs)[0]
    schema, ensemble, levels = laws.schema, model.ensemble, laws.schema.all_levels
    names = list(schema.columns if columns is None else columns)
    check_names(names, schema, "columns")
    others = laws.independent(sobol_sample(len(laws.marginals), _ROWS, rng))
    grids = {
        name: _grid(laws.marginals[name].quantile((np.arange(1000) + 0.5) / 1000), name in levels)
        for name in names
    }
    width = sum(map(len, grids.values()))

    # For each row of `others` in turn, every grid.
    rows = np.repeat(np.c_[others.x, others.z][:, None], width, axis=1)
    start = 0
    for name, grid in grids.items():
        rows[:, start : start + len(grid), list(laws.marginals).index(name)] = grid
        start += len(grid)
    points = schema.at_rest(as_points(schema, rows.reshape(_ROWS * width, -1)))
    values = central(ensemble, points, LEADERS).reshape(_ROWS, width)
    few = points.take(slice(_ROWS_WITH_DRAWS * width))
    drawn = ensemble.draws(few, _DRAWS, rng, False, anchor_count(ensemble)).reshape(-1, width, _DRAWS)
    shifted = drawn.mean(axis=0) + (values.mean(axis=0) - values[:_ROWS_WITH_DRAWS].mean(axis=0))[:, None]
    mean = shifted.mean(axis=1)
    ends = np.clip([mean, *interval(mean, shifted, 0, 0, level)], *ensemble.limits)
    places = [
        (name, np.nan, str(levels[name][value])) if name in levels else (name, float(value), "")
        for name, grid in grids.items()
        for value in grid
    ]
    table = pd.DataFrame(places, columns=["input", "value", "level"]).assign(
        mean=ends[0], lower=ends[1], upper=ends[2]
    )
    table.attrs["output"] = schema.target
    return table


def _grid(quantiles: np.ndarray, is_factor: bool) -> np.ndarray:
    values = np.unique(quantiles)
    return values if is_factor or len(values) <= _GRID else np.linspace(quantiles[4], quantiles[-5], _GRID)
