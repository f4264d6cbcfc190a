"""Which new rows the runs do not support. Predictions and analyses all ask here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from catsearch.data.schema import Points, Schema
from catsearch.data.text import counted, listed
from catsearch.ensemble.average import Ensemble
from catsearch.errors import did_you_mean

# Shares of an input's range by which a new row may pass the runs.
_MARGIN = 0.05
_WIDEST_MARGIN = 0.3  # also that on a member's own scale, where a log stretches the low end
_GAPS = 7  # n random runs leave an end of over 7 / n uncovered once in a thousand times
_LABELS_NAMED = 5


class Flag(NamedTuple):
    column: str
    rows: np.ndarray  # a mask
    note: str  # a few words beside each row
    warning: str  # a sentence on all of them


def flags(
    schema: Schema, ensemble: Ensemble, points: Points, table: pd.DataFrame | None = None
) -> Iterator[Flag]:
    """One for each way in which some rows are unlike the runs. `table` has the labels of unseen levels."""
    runs, factors = ensemble.runs, list(schema.factors)
    for f, ((name, levels), codes) in enumerate(zip(schema.factors.items(), points.z.T, strict=True)):
        if not (untried := codes >= len(levels)).any():
            continue
        described = np.isin(codes, np.flatnonzero(runs.descriptors[f].known) if f in runs.descriptors else [])
        if (rows := untried & described).any():
            cause = (
                f"a level, or values of {listed(schema.joined[name], 3)},"
                if name in schema.joined
                else "a level"
            )
            warning = (
                f"In {counted(rows.sum(), 'row')}, {name!r} has {cause} that no training run had. "
                "Such rows are predicted from the descriptors, and the scores for tried levels do not hold."
            )
            yield Flag(name, rows, f"untried level of {name}, predicted from descriptors", warning)
        if (rows := untried & ~described).any():
            found = ["a level"] if table is None else table[name][rows].unique().tolist()
            warning = (
                f"Column {name!r} holds {', '.join(map(repr, found[:_LABELS_NAMED]))}, which no training run "
                "had. Such rows are predicted from the prior, with a wide interval."
            )
            yield Flag(name, rows, f"unseen level of {name}", warning + did_you_mean(found[0], levels))
    for name, rows, low, high in zip(
        schema.numeric, _outside(ensemble, points), runs.low, runs.high, strict=True
    ):
        if rows.any():
            warning = (
                f"Column {name!r} lies well outside the runs' range, {low:g} to {high:g}, in "
                f"{counted(rows.sum(), 'row')}. The model extrapolates there, which was not validated."
            )
            if low == high:
                warning = f"Column {name!r} was always {low:g} in training, so other values change nothing."
            yield Flag(name, rows, f"{name} outside the training range", warning)
    for gap in ensemble.gaps:
        if gap.factor is not None and (rows := gap.strays(points, _MARGIN)).any():
            name, factor = schema.numeric[gap.input], factors[gap.factor]
            warning = (
                f"In the runs, each level of {factor!r} had its own {name!r}, so their effects cannot be "
                f"told apart. In {counted(rows.sum(), 'row')} the pairing is another, and not validated."
            )
            yield Flag(name, rows, f"{name} not tried with this {factor}", warning)


def _outside(ensemble: Ensemble, points: Points) -> np.ndarray:
    """(inputs, rows): whether each value lies well outside the runs, as it is or on the members' scales."""
    runs = ensemble.runs
    beyond = np.maximum(runs.low - points.x, points.x - runs.high)
    if not (rows := np.flatnonzero((beyond > 0).any(axis=1))).size:
        return beyond.T > 0
    # Runs that were set on an end show where the range ends. Scattered ones only come near it.
    scattered = np.sum((runs.points.x == runs.low) | (runs.points.x == runs.high), axis=0) == 2
    margin = np.where(scattered, np.clip(_GAPS / len(runs), _MARGIN, _WIDEST_MARGIN), _MARGIN)
    outside = (beyond > margin * (runs.high - runs.low)).T
    part = points.take(rows)
    own = sum(
        weight * np.abs(member.unit_coordinates(part))
        for member, weight in zip(ensemble.members, ensemble.weights, strict=True)
    )
    outside[:, rows] |= own > 0.5 + _WIDEST_MARGIN
    return outside
