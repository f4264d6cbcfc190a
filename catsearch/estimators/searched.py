"""The estimator that searches."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from catsearch.data import columns
from catsearch.data.runs import Bounds, Runs, aligned, check_unseen, read_noise
from catsearch.data.schema import Points, Schema
from catsearch.errors import InputError
from catsearch.estimators.base import Regressor, read_table, seed_from
from catsearch.estimators.stated import GPRegressor
from catsearch.gp.compiled import one_thread
from catsearch.model.fitted import Model
from catsearch.model.front import on_front
from catsearch.search.candidates import Recipe
from catsearch.search.study import Progress, Study
from catsearch.search.validation import held_out_table, scores_of
from catsearch.space.definition import SearchSpace
from catsearch.space.moves import Move
from catsearch.space.scope import Scope


class CatSearchRegressor(Regressor):
    """Search Gaussian-process structures, and predict with their calibrated average.

    Parameters
    ----------
    preset : "fast", "balanced" or "thorough"
        Budgets counted in work, so that a run repeats. "fast" skips the outer validation.
    space : SearchSpace or path of a TOML file, optional
        Narrows the search, and states hypotheses.
    categorical : list of column names or positions, optional
        Further columns to read as factors. Text, category and bool columns already are.
    time_limit : float, optional
        Seconds; a cap on top of the preset. A search that it cuts short does not repeat exactly.
    n_jobs : int, optional
        Workers, as in joblib. It never changes the result.
    random_state : int
    bounds : (low, high), optional
        Limits that the output cannot pass, such as (0, 100) for a yield. Either may be None.
    """

    def __init__(
        self,
        preset: str = "balanced",
        space: SearchSpace | str | PathLike[str] | None = None,
        categorical: Iterable[str | int] | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        bounds: Bounds | None = None,
    ) -> None:
        self.preset = preset
        self.space = space
        self.categorical = categorical
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.bounds = bounds

    @classmethod
    def from_model(cls, model: Model) -> Self:
        record, bounds = model.provenance, model.runs.bounds
        estimator = cls(record["preset"], SearchSpace(**record["space"]), list(model.schema.factors) or None)
        estimator.set_params(time_limit=record["time_limit"], random_state=record["seed"])
        return estimator.set_params(bounds=None if bounds == (None, None) else bounds)._hold(model)

    def fit(
        self,
        X: Any,
        y: Any,
        noise_std: Any = None,
        groups: Any = None,
        validation: tuple[Any, Any] | None = None,
        progress: Progress | None = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Search, validate and average.

        Parameters
        ----------
        noise_std : float or array, optional
            The known standard deviation of each run's noise, in the units of y.
        groups : array, optional
            Rows with one value here stay in one fold, as replicates always do.
        validation : (X, y), optional
            Further runs that only score the finished model. `validation_` then comes from them.
        progress : callable, optional
            Called with the name of the stage and the share of the work that is done.
        checkpoint : path, optional
            A folder that keeps finished work, so that the same call made again resumes.

        On Ctrl-C the estimator keeps the best model so far, and the interrupt goes on its way.
        """
        return self._fit(X, y, self.categorical, noise_std, groups, validation, progress, checkpoint, [])

    def add_runs(self, X: Any, y: Any, noise_std: Any = None, groups: Any = None) -> Self:
        """Fit the earlier runs and these together, starting from the structures that led so far.

        The outer folds start from nothing, since those structures have seen their rows.
        """
        model = self._fitted
        schema, runs, new = model.schema, model.runs, model.schema.frame(X)
        schema.encode(new)
        results = np.r_[runs.y, columns.numbers(aligned(y, new, schema.target))]
        if (noise_std is None) != (runs.noise_std is None):
            raise InputError("Give noise_std for the new runs if, and only if, the earlier runs had it.")
        if runs.noise_std is not None:
            noise_std = np.r_[runs.noise_std, read_noise(noise_std, new)]
        blocks, group_blocks = _further_blocks(runs, new, groups)
        table = schema.with_declared_levels(
            pd.concat([schema.decode(runs.points), new[list(schema.columns)]])
        )
        known = [tuple(Move(*move) for move in recipe) for recipe in model.provenance["recipes"]]
        target, joined = pd.Series(results, table.index, name=schema.target), np.r_[runs.blocks, blocks]
        try:
            return self._fit(table, target, list(schema.factors), noise_std, joined, None, None, None, known)
        finally:
            if self.model_ is not model:  # also after Ctrl-C
                _carry_over(model, self.model_, group_blocks)
                self._hold(self.model_)

    def _fit(
        self,
        X: Any,
        y: Any,
        categorical: Any,
        noise_std: Any,
        groups: Any,
        validation: tuple[Any, Any] | None,
        progress: Progress | None,
        checkpoint: str | PathLike[str] | None,
        known: list[Recipe],
    ) -> Self:
        self._check_options(progress, checkpoint)
        schema, runs, notes = read_table(X, y, categorical, noise_std, groups, self.bounds)
        scope = Scope(SearchSpace.read(self.space), schema, runs)
        scope.check()
        if validation is not None:
            points, results = _read_validation(validation, schema, runs)
            notes += [
                f"{count} rows of the validation table have a level of {name!r} that no training run had."
                for name, count in zip(
                    schema.factors, np.sum(points.z >= schema.n_levels, axis=0), strict=True
                )
                if count
            ]
        study = Study(
            scope,
            self.preset,
            seed_from(self.random_state),
            None if self.time_limit is None else float(self.time_limit),
            self.n_jobs,
            None if checkpoint is None else Path(checkpoint),
            progress or (lambda stage, share: None),
            known,
        )
        try:
            study.run()
        finally:
            if study.search.ranked():
                self._hold(study.model(), hasattr(X, "columns"))
                self.model_.notes[:0] = notes
        if validation is not None:
            with one_thread():
                held_out = held_out_table(self.model_.ensemble.law(points), results)
                held_out = held_out.assign(**study.rivals(points))
            self.model_.tables["held_out"] = held_out
            self.model_.validation = scores_of(held_out, "validation table")
        return self

    def _check_options(self, progress: Any, checkpoint: str | PathLike[str] | None) -> None:
        if progress and not callable(progress):
            raise InputError(f"progress is {progress!r}; give a function of (stage, share), such as print.")
        if checkpoint is not None and Path(checkpoint).is_file():
            raise InputError(f"The checkpoint {checkpoint} is a file. Give a folder.")
        seconds: Any = self.time_limit
        if seconds is not None and not (isinstance(seconds, Real) and float(seconds) > 0):
            raise InputError(f"time_limit is {seconds!r}; give a positive number of seconds, or None.")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise InputError(f"n_jobs is {self.n_jobs!r}; give a number of workers, or -1 for all cores.")

    @property
    def weights_(self) -> pd.Series:
        """Over the candidates of `leaderboard_`, summing to 1."""
        return self.leaderboard_["weight"]

    @property
    def pareto_front_(self) -> pd.DataFrame:
        """The rows of `leaderboard_` that no other beats on every criterion."""
        return self.leaderboard_[self.leaderboard_["pareto"]]

    @property
    def hypotheses_(self) -> pd.DataFrame | None:
        """The verdict on each stated hypothesis, with the gaps in log evidence behind it."""
        return self._fitted.tables.get("hypotheses")

    def front(self, criteria: Sequence[str]) -> pd.DataFrame:
        """The Pareto front on other columns of `leaderboard_`."""
        names = [criteria] if isinstance(criteria, str) else list(criteria)
        if not names or not (front := on_front(self.leaderboard_, names)).any():
            raise InputError(
                f"No candidate has the criteria {names}. Name columns of leaderboard_ that hold numbers; "
                "the refit ones need the preset 'balanced' or 'thorough'."
            )
        return self.leaderboard_[front]

    def candidate(self, row: int) -> GPRegressor:
        """One row of `leaderboard_` as a fitted model of its own, neither calibrated nor validated."""
        return GPRegressor.from_model(self._fitted.alone(row))


def _read_validation(validation: Any, schema: Schema, runs: Runs) -> tuple[Points, np.ndarray]:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError("Give validation as a pair: validation=(X, y).")
    table = schema.frame(validation[0])
    points, results = schema.encode(table), columns.numbers(aligned(validation[1], table, schema.target))
    check_unseen(runs, points, results, table)
    return points, results


def _further_blocks(runs: Runs, new: pd.DataFrame, groups: Any) -> tuple[np.ndarray, dict[str, int]]:
    """The block of each new row, and of every group. A group that had runs before keeps their block."""
    known, unused = dict(runs.group_blocks), -1 - np.arange(len(new))
    if groups is None:
        return unused, known
    codes, names = columns.labels(aligned(groups, new, "groups"))
    blocks = [known.setdefault(columns.label_key(name), int(unused[k])) for k, name in enumerate(names)]
    return np.array(blocks, dtype=int)[codes], known


def _carry_over(earlier: Model, model: Model, group_blocks: dict[str, int]) -> None:
    """Keep what the earlier model knew beyond its runs: group names, runs without a result, the layout."""
    renumbered = dict(model.runs.group_blocks)
    model.runs.group_blocks.clear()
    model.runs.group_blocks.update({name: renumbered[str(block)] for name, block in group_blocks.items()})
    model.provenance |= {
        key: earlier.provenance[key] for key in ("sheet", "units") if key in earlier.provenance
    }
    done = set(map(tuple, np.hstack(model.runs.points).tolist()))
    for state in ("pending", "failed"):
        if (rows := earlier.tables.get(state)) is not None:
            still = [tuple(row) not in done for row in np.hstack(model.schema.encode(rows)).tolist()]
            model.tables[state] = rows.loc[still].reset_index(drop=True)
