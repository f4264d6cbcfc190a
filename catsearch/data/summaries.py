"""Rows at the foot of a table that have no label, but whose numbers sum up the runs above them."""

import numpy as np
import pandas as pd

from catsearch.data.text import name_rows

_MOST_ROWS = 8  # as many as pandas' `describe` gives
_FEWEST_RUNS = 6  # above fewer, a run may match a statistic by chance
_MOST_SETTINGS = 5  # as in a central composite design
# In standard deviations of each column. The first allows for rounding. The second holds below an empty
# row, which is a sign in itself, and allows for figures that are older than the last few runs.
_NEAR, _NEAR_WHEN_SET_APART = 0.02, 0.5


def summary_doubt(
    numbers: pd.DataFrame, labels: pd.DataFrame, measured: np.ndarray, last_gap: int | None
) -> str | None:
    """A question on the first of the last rows that holds one statistic of every numeric column.

    Parameters
    ----------
    numbers, labels
        The numeric columns, targets included, and the factors, indexed by row.
    measured
        A mask of the rows that have a result. The others are not fitted, whatever they are.
    last_gap
        The position of the first row below the last empty one.
    """
    # Scaled, so that no square overflows.
    numbers = (numbers / numbers.abs().max()).loc[:, numbers.nunique() > 1]
    for start in range(max(len(numbers) - _MOST_ROWS, _FEWEST_RUNS), len(numbers)):
        above, set_apart = numbers.iloc[:start], start == last_gap
        for position in range(start, len(numbers) if set_apart else start + 1):
            row = numbers.iloc[position].dropna()
            if len(row) < 2 or not measured[position] or _has_known_level(labels, start, position):
                continue
            statistic = _statistic_in(row, above[row.index], _NEAR_WHEN_SET_APART if set_apart else _NEAR)
            if statistic and (set_apart or not _is_centre_point(above, row)):
                remedy = "delete the empty row above" if set_apart else "move it further up the table"
                return (
                    f"Row {row.name} holds the {statistic} of the rows above it, or nearly. Delete any "
                    f"summary in {name_rows(numbers.index[start:].tolist())}, or start its lines with #. "
                    f"If row {row.name} is a run, {remedy}."
                )
    return None


def _statistic_in(row: pd.Series, above: pd.DataFrame, near: float) -> str | None:
    spread = above.std()
    statistics = {"sums": above.sum(), "means": above.mean(), "standard deviations": spread}
    return next((name for name, of in statistics.items() if ((row - of).abs() <= near * spread).all()), None)


def _has_known_level(labels: pd.DataFrame, start: int, position: int) -> bool:
    return any((column.iloc[:start] == column.iloc[position]).any() for _, column in labels.items())


def _is_centre_point(above: pd.DataFrame, row: pd.Series) -> bool:
    """A design often ends at the middle of its few settings, where a linear result is average."""
    settings = above.loc[:, above.nunique() <= _MOST_SETTINGS]
    middle = (settings.min() + settings.max()) / 2
    return settings.shape[1] > 1 and bool(
        ((row.reindex(middle.index) - middle).abs() <= _NEAR * settings.std()).all()
    )
