"""Whether the runs without a result gather in one region, so that leaving them out biases the model."""

import math

import numpy as np
import pandas as pd

_FALSE_ALARMS = 0.05


def where_failures_cluster(inputs: pd.DataFrame, failed: pd.Series) -> list[str]:
    """Phrases such as ``at high values of 'power'``, one for each input along which the failures gather.

    A numeric input gets a rank-sum test and each level a hypergeometric one. The inputs share a 5% chance
    of a false alarm.
    """
    places = []
    for name, column in inputs.items():
        known = column.notna()
        values, hit = column[known], failed[known]
        if values.nunique() < 2 or not 2 <= hit.sum() < len(hit):
            continue
        if pd.api.types.is_numeric_dtype(values):
            shift = _rank_shift(values, hit)
            chance = math.erfc(abs(shift) / math.sqrt(2))
            place = f"at {'high' if shift > 0 else 'low'} values of {name!r}"
        else:
            tally = hit.groupby(values, observed=True).agg(["sum", "size"])
            least, label = min(
                (_chance_of_so_many(int(count), int(size), int(hit.sum()), len(hit)), label)
                for label, count, size in tally.itertuples()
            )
            chance, place = least * len(tally), f"where {name!r} is {label!r}"
        if chance * inputs.shape[1] < _FALSE_ALARMS:
            places.append(place)
    return places


def _rank_shift(values: pd.Series, hit: pd.Series) -> float:
    """The failures' mean rank less that of all runs, in standard errors."""
    ranks, k, n = values.rank(), hit.sum(), len(hit)
    return float((ranks[hit].mean() - ranks.mean()) / np.sqrt(ranks.var() / k * (1 - k / n)))


def _chance_of_so_many(count: int, size: int, failures: int, runs: int) -> float:
    """The chance that `count` or more of a level's `size` runs fail, if failures fall at random."""
    tail = range(max(count, failures - (runs - size)), min(size, failures) + 1)
    whole = _log_choose(runs, failures)
    return sum(math.exp(_log_choose(size, k) + _log_choose(runs - size, failures - k) - whole) for k in tail)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
