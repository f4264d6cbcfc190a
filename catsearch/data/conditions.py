"""Numeric inputs that apply at some levels of a factor only, and are empty at the others."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from catsearch.data import columns
from catsearch.data.columns import Label, label_key


class Condition(NamedTuple):
    """Where the input does not apply, the models see it at `rest`, the middle of its range."""

    factor: str
    idle: tuple[Label, ...]  # the levels at which it does not apply
    rest: float

    def applies(self, labels: pd.Series) -> np.ndarray:
        codes, found = columns.labels(labels)
        idle = set(map(label_key, self.idle))
        return np.array([label_key(label) not in idle for label in found], dtype=bool)[codes]


def condition_of(values: pd.Series, factors: Mapping[str, pd.Series]) -> Condition | None:
    """The condition, if the cells are empty in every row of some levels of one factor, and in no other.

    One empty cell is more likely an oversight, even if its level has that run alone.
    """
    empty = values.isna().to_numpy()
    numbers = pd.to_numeric(values[~empty], errors="coerce")
    if empty.sum() < 2 or empty.all() or numbers.dtype.kind not in "iuf":
        return None
    for name, labels in sorted(factors.items(), key=lambda item: item[1].nunique()):
        if labels.notna().all():
            codes, levels = columns.labels(labels)
            idle = np.unique(codes[empty])
            if np.array_equal(np.isin(codes, idle), empty) and len(idle) < empty.sum():
                return Condition(
                    name, tuple(levels[code] for code in idle), float(numbers.min() + numbers.max()) / 2
                )
    return None
