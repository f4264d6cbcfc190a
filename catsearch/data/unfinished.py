"""The runs without a result, and whether they gather in one region, so that the model is biased there."""

import math

import numpy as np
import pandas as pd

from catsearch.data.text import counted, listed, name_rows

_FALSE_ALARMS = 0.05


def unfinished_notes(
    target: str, done: pd.DataFrame, pending: pd.DataFrame, failed: pd.DataFrame
) -> list[str]:
    """What a reader should know of the pending and failed runs. Each table holds the runs' inputs."""
    notes = [
        f"Left out {counted(len(rows), 'run')} whose {target!r} is {state}: "
        f"{name_rows(rows.index.tolist(), 40)}."
        for rows, state in ((failed, "failed or missing"), (pending, "empty, so taken as pending"))
        if len(rows)
    ]
    # Crashed simulations often leave an empty cell, but pending runs would blur marked failures.
    missing = failed if len(failed) else pending
    if not len(missing):
        return notes
    inputs = pd.concat([done, missing], ignore_index=True)
    if places := where_failures_cluster(inputs, pd.Series(inputs.index >= len(done))):
        notes.append(
            f"The runs without a result cluster {listed(places)}. "
            f"{'The' if len(failed) else 'If they failed, the'} model has seen only the survivors "
            "there, and its predictions and tail estimates may be biased."
        )
    return notes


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
