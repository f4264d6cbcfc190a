"""Which rows each outer fold trains on, and which it holds out."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from catsearch.data.dataset import Dataset
from catsearch.data.runs import Runs
from catsearch.errors import InputError
from catsearch.options import check_count

_ENOUGH_HELD_OUT = 800  # rows; further folds would cost much and tell little more


class Split(NamedTuple):
    training: np.ndarray
    held_out: np.ndarray


def own_splits(runs: Runs, count: int, rng: np.random.Generator) -> list[Split]:
    """Folds in which blocks stay whole, and no more of them than it takes to hold out enough rows."""
    folds = runs.folds(count, rng)
    needed = 1 + int(np.searchsorted(np.cumsum([len(rows) for rows in folds]), _ENOUGH_HELD_OUT))
    return [Split(np.delete(np.arange(len(runs)), rows), rows) for rows in folds[:needed]]


def level_splits(runs: Runs, factor: int, count: int, rng: np.random.Generator) -> list[Split]:
    """Folds that hold out whole levels of a factor, if at least three are left each time."""
    codes = runs.points.z[:, factor]
    if runs.n_levels[factor] < 4:
        return []
    return own_splits(replace(runs, blocks=codes), count, rng)


def users_splits(cv: Any, X: Any, y: Any, groups: Any, dataset: Dataset, seed: int) -> list[Split]:
    """The folds that `cv` makes of the user's table, as positions among the dataset's runs."""
    from sklearn.model_selection import check_cv

    if isinstance(cv, Integral):
        return own_splits(dataset.runs, check_count("cv", cv, 2), np.random.default_rng(seed))
    try:
        splitter = check_cv(cv)
        # Splitters that have no use for groups warn when they are given any.
        wanted = groups if "groups" in splitter.get_metadata_routing().split.requests else None
    except AttributeError:
        wanted = groups
    except ValueError as error:
        raise InputError(f"cv is {cv!r}; give a number of folds or a scikit-learn splitter.") from error
    try:
        pairs = list(splitter.split(X, y, wanted))
    except ValueError as error:
        raise InputError(f"cv cannot split this table: {error}") from error
    positions = np.arange(len(dataset.runs)) if dataset.positions is None else dataset.positions
    rows = np.arange(len(y))
    splits = [Split(*(np.flatnonzero(np.isin(positions, rows[part])) for part in pair)) for pair in pairs]
    if any(np.intersect1d(*split).size for split in splits):
        raise InputError("cv trains on rows that it holds out, so its scores would flatter the model.")
    return [split for split in splits if len(split.training) >= 2 and len(split.held_out)]
