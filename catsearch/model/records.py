"""The typed parts of a fitted model's record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from catsearch.gp.estimate import Estimate


class Suspect(NamedTuple):
    """One run that took no part in the fit."""

    row: int
    cause: str  # "code", "input" or "result"
    column: int | None = None  # the numeric input, if that is what is doubted


@dataclass(frozen=True, eq=False)
class Candidates:
    """Everything that was tried. Its scores served to choose."""

    board: pd.DataFrame
    member_rows: tuple[int, ...]  # the row of each member of the ensemble
    estimates: Mapping[int, Estimate]  # by row, for each Gaussian process that did not fail
    front_criteria: tuple[str, ...]
    nsga2_front: pd.DataFrame | None = None
    hypotheses: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Validation:
    """Rows that took no part in fitting or choosing, beside their predictions, and the scores of those."""

    scores: Mapping[str, Any]
    rows: pd.DataFrame
    parts: pd.DataFrame | None = None  # the scores of each level, and of each input's low and high end


@dataclass(frozen=True)
class SearchRecord:
    """What a search was asked for, and how far it got."""

    preset: str
    space: Mapping[str, Any]  # plain data, so that it outlives any key of `SearchSpace`
    time_limit: float | None
    folds: int  # that were finished
    fallback: float  # the weight of the plain models
    complete: bool
    recipes: list[list[list[Any]]]  # the moves that led to its leaders, from which `add_runs` starts
    fold_groups: Mapping[str, list[list[list[int]]]] = field(
        default_factory=dict
    )  # only older files have any


@dataclass(frozen=True)
class Origin:
    """How a model was made: by a `search`, from an estimator's `parameters`, or as one candidate."""

    data_sha256: str
    versions: Mapping[str, str]
    seed: int
    seconds: float | None = None
    search: SearchRecord | None = None
    parameters: Mapping[str, Any] | None = None
