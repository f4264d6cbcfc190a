"""Held-out scores for parts of the table, since a pooled score can hide a level or a region that fails."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr, fdtrc

from catsearch.data.schema import Points, Schema
from catsearch.gp import criteria

_FEWEST_ROWS = 5
_FALSE_ALARMS = 0.05  # over all parts
_WORSE = 2.0  # times the error of the other rows
_COLUMNS = ["column", "part", "rows", "rmse", "q2", "coverage", "fault"]


def _parts(schema: Schema, points: Points) -> Iterator[tuple[str, str, np.ndarray]]:
    for name in schema.columns:
        if name in schema.factors:
            codes = points.z[:, schema.factor_index(name)]
            yield from (
                (name, f"= {label}", codes == code) for code, label in enumerate(schema.factors[name])
            )
        else:
            x = points.x[:, schema.numeric_index(name)]
            low, high = np.quantile(x, [1 / 3, 2 / 3], method="nearest")
            yield from ((name, f"≤ {low:.4g}", x <= low), (name, f"≥ {high:.4g}", x >= high))


def scores_by_part(schema: Schema, points: Points, held_out: pd.DataFrame) -> pd.DataFrame:
    """A row for each level and for each outer third of each input. `points` belong to the held-out rows.

    `fault` is "coverage" where too few results lie in their intervals, and "error" where the error is
    clearly larger than on the other rows, in the units of y or against the part's own variation.
    """
    y, mean, lower, upper = held_out[["observed", "mean", "lower", "upper"]].to_numpy().T
    inside, squares = (y >= lower) & (y <= upper), (y - mean) ** 2
    parts = [
        part for part in _parts(schema, points) if _FEWEST_ROWS <= part[2].sum() <= len(y) - _FEWEST_ROWS
    ]
    found = []
    for name, part, rows in parts:
        count, q2 = int(rows.sum()), criteria.q2(y[rows], mean[rows])
        with np.errstate(all="ignore"):
            shares = (1 - q2) / np.float64(1 - criteria.q2(y[~rows], mean[~rows]))
            ratio = np.fmax(squares[rows].mean() / squares[~rows].mean(), shares / _WORSE**2)
        fault = ""
        if bdtr(inside[rows].sum(), count, 0.95) * len(parts) < _FALSE_ALARMS:
            fault = "coverage"
        # Errors have heavy tails, so a row counts half. An error of a tenth of the variation is no fault.
        elif (
            ratio > _WORSE**2
            and q2 < 0.99
            and fdtrc(count / 2, (len(y) - count) / 2, ratio) * len(parts) < _FALSE_ALARMS
        ):
            fault = "error"
        found.append((name, part, count, np.sqrt(squares[rows].mean()), q2, inside[rows].mean(), fault))
    return pd.DataFrame(found, columns=_COLUMNS)
