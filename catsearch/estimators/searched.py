"""The estimator that searches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from catsearch.clock import Interrupted
from catsearch.curves.model import Curves
from catsearch.curves.table import curve_dataset, read_curves
from catsearch.data.dataset import Dataset, plain_study, read_dataset, read_validation
from catsearch.data.descriptors import as_parameter
from catsearch.data.extension import extended
from catsearch.data.fidelity import with_fidelity
from catsearch.data.outputs import is_several, with_donor
from catsearch.data.runs import Bounds, aligned
from catsearch.data.schema import as_frame, as_keys, has_names
from catsearch.data.source import Source
from catsearch.errors import InputError
from catsearch.estimators.base import Regressor
from catsearch.estimators.several import all_runs, extend_outputs, fit_outputs
from catsearch.estimators.stated import GPRegressor
from catsearch.model.fitted import Model
from catsearch.model.front import on_front
from catsearch.model.several import Outputs
from catsearch.options import seed_from
from catsearch.procedure.curves import curve_model
from catsearch.procedure.fitting import Progress, searched_model
from catsearch.procedure.result import Request
from catsearch.procedure.splits import users_splits
from catsearch.search.candidate import Recipe
from catsearch.space.definition import SearchSpace
from catsearch.space.moves import Move
from catsearch.store.translation import AnyModel


def _silent(stage: str, share: float) -> None:
    """In place of a user's function of progress."""


def _declared_bounds(model: Model) -> Bounds | None:
    return None if model.runs.bounds == (None, None) else model.runs.bounds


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
        Limits that the output cannot pass, such as (0, 100) for a yield. Either may be None. For several
        outputs, a mapping from their names to such pairs.
    cv : int or scikit-learn splitter, optional
        The outer folds, under any preset. By default there are five, in which blocks of rows stay whole.
    descriptors : mapping from factors to data frames, optional
        Each is indexed by label, has numeric columns, and may list untried levels, which it then predicts.
    curve : bool or column name
        True takes the columns of y as the points of one curve or field. For a table with a row for each
        point, name the column of times or positions.
    fidelity : mapping from one factor to one of its labels, optional
        The factor that tells coarse runs from fine ones, and its finest level. The model is scored and
        calibrated on that level.

    Examples
    --------
    >>> import pandas as pd
    >>> runs = pd.read_csv("examples/waves.csv")
    >>> model = CatSearchRegressor("fast").fit(runs.drop(columns="height"), runs["height"])
    >>> model.predict_interval(runs.head(3)).shape
    (3, 2)
    """

    def __init__(
        self,
        preset: str = "balanced",
        space: SearchSpace | str | PathLike[str] | None = None,
        categorical: Iterable[str | int] | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        bounds: Any = None,
        cv: Any = None,
        descriptors: Mapping[str, Any] | None = None,
        curve: bool | str = False,
        fidelity: Mapping[str, Any] | None = None,
    ) -> None:
        self.preset = preset
        self.space = space
        self.categorical = categorical
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.bounds = bounds
        self.cv = cv
        self.descriptors = descriptors
        self.curve = curve
        self.fidelity = fidelity

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @classmethod
    def from_model(cls, whole: AnyModel) -> Self:
        """The fitted estimator around a searched model, with the parameters that would search again."""
        model = whole if isinstance(whole, Model) else whole.first
        search, finest = model.origin.search, model.runs.finest
        assert search is not None
        factors = list(model.schema.factors.items())
        options: dict[str, Any] = {
            "preset": search.preset,
            "space": SearchSpace.from_saved(search.space),
            "categorical": list(model.schema.factors) or None,
            "time_limit": search.time_limit,
            "random_state": model.origin.seed,
            "bounds": _declared_bounds(model),
            "descriptors": as_parameter(model.schema, model.runs.descriptors),
            "fidelity": finest and {factors[finest[0]][0]: factors[finest[0]][1][finest[1]]},
        }
        if isinstance(whole, Outputs):
            bounds = {name: _declared_bounds(part) for name, part in whole.models.items()}
            options["bounds"] = bounds if any(bounds.values()) else None
        elif isinstance(whole, Curves):
            options |= dict(whole.asked) | {
                "space": SearchSpace.from_saved(whole.asked["space"]),
                "curve": whole.axis.along or True,
            }
        return cls(**options)._hold(whole)

    def fit(
        self,
        X: Any,
        y: Any,
        noise_std: Any = None,
        groups: Any = None,
        validation: tuple[Any, Any] | None = None,
        progress: Progress | None = None,
        checkpoint: str | PathLike[str] | None = None,
        pending: Any = None,
        failed: Any = None,
        source: Source | None = None,
        study: Mapping[str, Any] | None = None,
        others: tuple[Any, Any] | None = None,
    ) -> Self:
        """Search, validate and average.

        Parameters
        ----------
        X : data frame, mapping of columns or array
            One row for each run. Text, category and bool columns are factors.
        y : array
            The result of each run. Several columns are several outputs, which may have empty cells, or a
            curve.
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
        pending, failed : data frame, optional
            The inputs of runs that are under way, and of runs that gave no result. `suggest` avoids both.
        source : Source, optional
            The file behind the table, as `catsearch.inspect` describes it.
        study : mapping, optional
            The tables of a study file that describe the inputs and the goals. The model keeps them for the
            analyses.
        others : (X, Y), optional
            Runs with other outputs, from which a single y may borrow. Several columns of y do that anyway.

        Returns
        -------
        self

        Notes
        -----
        On Ctrl-C the estimator keeps the best model so far, and the interrupt goes on its way.
        """
        self._check_options(progress, checkpoint)
        rows = {"noise_std": noise_std, "groups": groups}
        about = {"pending": pending, "failed": failed, "source": source, "study": study}
        if self.curve:
            return self._fit_curves(X, y, rows, about, validation, progress)
        if is_several(y):
            return self._hold(fit_outputs(self, X, y, rows, about, validation, progress, checkpoint))
        dataset = self._dataset(X, y, self.bounds, **rows, **about)
        if others is not None:
            dataset = with_donor(dataset, *others)
        return self._search(dataset, (X, y, groups), (), validation, progress, checkpoint)

    def _dataset(self, X: Any, y: Any, bounds: Any, study: Any = None, **options: Any) -> Dataset:
        fidelity = self.fidelity if isinstance(self.fidelity, Mapping) else {}
        categorical = [*as_keys(self.categorical), *fidelity]
        dataset = read_dataset(
            X, y, categorical, bounds=bounds, descriptors=self.descriptors, recognise=True, **options
        )
        return with_fidelity(replace(dataset, study=plain_study(study)), self.fidelity)

    def _fit_curves(
        self,
        X: Any,
        y: Any,
        rows: dict[str, Any],
        about: dict[str, Any],
        validation: Any,
        progress: Progress | None,
    ) -> Self:
        if rows["noise_std"] is not None or validation is not None or self.fidelity:
            raise InputError("A model of curves takes no noise_std, validation or fidelity. Leave them out.")
        table = read_curves(X, y, self.curve, self.categorical)
        groups = (
            None
            if rows["groups"] is None
            else aligned(rows["groups"], as_frame(X), "groups").iloc[table.rows]
        )
        dataset = curve_dataset(
            table,
            lambda X, y: self._dataset(X, y, self.bounds, groups=groups, check=False, **about),
            has_names(X),
        )
        curves = table.curves[dataset.positions]
        request = self._request(dataset, (table.X, table.curves, groups), ())
        return self._hold(curve_model(dataset, curves, table.axis, request, self.n_jobs, progress or _silent))

    def add_runs(
        self,
        X: Any,
        y: Any,
        noise_std: Any = None,
        groups: Any = None,
        *,
        progress: Progress | None = None,
        pending: Any = None,
        failed: Any = None,
        source: Source | None = None,
        others: tuple[Any, Any] | None = None,
    ) -> Self:
        """Fit the earlier runs and these together, starting from the structures that led so far.

        The outer folds start from nothing, since those structures have seen their rows. So does a model
        of curves, whose shapes change with the runs.

        Parameters
        ----------
        X, y, noise_std, groups, progress, pending, failed, source
            As in `fit`, for the new runs. If they include every earlier run, those are not counted twice.
        others : (X, Y), optional
            As in `fit`, with the earlier runs too.

        Returns
        -------
        self
        """
        self._check_options(progress, None)
        about: dict[str, Any] = {"pending": pending, "failed": failed, "source": source}
        if isinstance(whole := self._whole, Outputs):
            rows = {"noise_std": noise_std, "groups": groups}
            return self._hold(extend_outputs(self, whole, X, y, rows, about, progress))
        if isinstance(whole, Curves):
            if noise_std is not None or groups is not None or whole.first.runs.group_blocks:
                raise InputError("To keep curves in groups, call fit again on the whole table.")
            return self.fit(
                *all_runs(whole, X, y), progress=progress, study=whole.first.dataset.study, **about
            )
        dataset = extended(
            whole.dataset,
            X,
            y,
            noise_std=noise_std,
            groups=groups,
            bounds=self.bounds,
            descriptors=self.descriptors,
            **about,
        )
        recipes = whole.origin.search.recipes if whole.origin.search else []
        known = tuple(tuple(Move(*move) for move in recipe) for recipe in recipes)
        dataset = with_fidelity(dataset, self.fidelity)
        if others is not None:
            dataset = with_donor(dataset, *others)
        runs = dataset.runs
        joined = dataset.schema.decode(runs.points), runs.y, runs.blocks
        return self._search(replace(dataset, positions=None), joined, known, None, progress, None)

    def _request(self, dataset: Dataset, table: tuple[Any, Any, Any], known: tuple[Recipe, ...]) -> Request:
        """`table` is X, y and the groups, as a splitter takes them."""
        seed = seed_from(self.random_state)
        return Request(
            preset=self.preset,
            space=SearchSpace.read(self.space),
            seed=seed,
            time_limit=None if self.time_limit is None else float(self.time_limit),
            known=known,
            splits=() if self.cv is None else tuple(users_splits(self.cv, *table, dataset, seed)),
        )

    def _search(
        self,
        dataset: Dataset,
        table: tuple[Any, Any, Any],
        known: tuple[Recipe, ...],
        validation: tuple[Any, Any] | None,
        progress: Progress | None,
        checkpoint: str | PathLike[str] | None,
    ) -> Self:
        request = self._request(dataset, table, known)
        try:
            model = searched_model(
                dataset,
                request,
                validation=None if validation is None else read_validation(validation, dataset),
                n_jobs=self.n_jobs,
                checkpoint=None if checkpoint is None else Path(checkpoint),
                progress=progress or _silent,
            )
        except Interrupted as stop:
            self._hold(stop.partial)
            raise KeyboardInterrupt from None
        return self._hold(model)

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
    def outputs_(self) -> dict[str, Self]:
        """The fitted estimator of each output, by name."""
        if isinstance(whole := self._whole, Outputs):
            return {name: self.from_model(model) for name, model in whole.models.items()}
        return {self._fitted.schema.target: self}

    def at(self, point: str | float = "peak") -> Self:
        """Fit a model of one number from each curve, on which every analysis works.

        Parameters
        ----------
        point : "peak", a point's column name, or a position
            The peak is the value that is furthest from zero.

        Returns
        -------
        CatSearchRegressor
        """
        if not isinstance(whole := self._whole, Curves):
            raise InputError("at needs a model of curves, which curve=True fits.")
        dataset = whole.feature(point)
        request = self._request(dataset, (dataset.runs.points.x, dataset.runs.y, dataset.runs.blocks), ())
        return self.from_model(searched_model(dataset, request, n_jobs=self.n_jobs))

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
        """Find the Pareto front on criteria of your choice.

        Parameters
        ----------
        criteria : list of str
            Columns of `leaderboard_`.

        Returns
        -------
        DataFrame
            The rows of `leaderboard_` that no other beats on all of them.
        """
        names = [criteria] if isinstance(criteria, str) else list(criteria)
        if not names or not (front := on_front(self.leaderboard_, names)).any():
            raise InputError(
                f"No candidate has the criteria {names}. Name columns of leaderboard_ that hold numbers; "
                "the refit ones need the preset 'balanced' or 'thorough'."
            )
        return self.leaderboard_[front]

    def candidate(self, row: int) -> GPRegressor:
        """Take one candidate out as a fitted model of its own, neither calibrated nor validated.

        Parameters
        ----------
        row : int
            From the index of `leaderboard_`.

        Returns
        -------
        GPRegressor
            Its parameters state the whole structure, so a clone fits the same structure again.
        """
        return GPRegressor.from_model(self._fitted.alone(row))
