"""Which new rows the runs do not support."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.errors import did_you_mean

_RANGE_MARGIN = 0.05  # a new row may pass the training range by this share of it before it is flagged
_LABELS_NAMED = 5


class Flag(NamedTuple):
    rows: np.ndarray  # a mask
    note: str  # a few words beside each row
    warning: str | None  # a sentence on all of them


def flags(schema: Schema, runs: Runs, table: pd.DataFrame, points: Points) -> Iterator[Flag]:
    """One for each way in which some rows of the table, encoded as `points`, are unlike the runs."""
    for (name, levels), codes in zip(schema.factors.items(), points.z.T, strict=True):
        if (rows := codes >= len(levels)).any():
            found = table[name][rows].unique().tolist()
            yield Flag(
                rows,
                f"unseen level of {name}",
                f"Column {name!r} holds {', '.join(map(repr, found[:_LABELS_NAMED]))}, which no training run "
                f"had. Such rows are predicted from the prior, with a wide interval."
                f"{did_you_mean(found[0], levels)}",
            )
    for name, x, low, high in zip(schema.numeric, points.x.T, runs.low, runs.high, strict=True):
        margin = _RANGE_MARGIN * (high - low)
        if (rows := (x < low - margin) | (x > high + margin)).any():
            fixed = f"Column {name!r} was always {low:g} in training, so other values change nothing."
            yield Flag(rows, f"{name} outside the training range", fixed if low == high else None)
