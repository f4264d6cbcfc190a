"""What both estimators do once they hold a model."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from catsearch.data.runs import Bounds, Runs, merge_copies, read_runs
from catsearch.data.schema import Schema, as_frame
from catsearch.errors import CatSearchWarning, InputError
from catsearch.model.fitted import Model
from catsearch.search.record import table_notes
from catsearch.store import write_model


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    try:
        return int(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise InputError(f"random_state is {random_state!r}; give a whole number from 0 up.") from None


def read_table(
    X: Any, y: Any, categorical: Any, noise_std: Any = None, groups: Any = None, bounds: Bounds | None = None
) -> tuple[Schema, Runs, list[str]]:
    """The schema, the runs and the notes on them."""
    table = as_frame(X)
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    if not table.shape[1]:
        raise InputError(
            f"The table has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
        )
    if len(table) < 2:
        raise InputError(f"The table has {len(table)} sample(s), and a model needs at least 2 rows.")
    if np.asarray(y).shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. It is read as one output."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y
    name = y.name if isinstance(y, pd.Series) and y.name is not None else "y"
    schema = Schema.infer(table, categorical, str(name))
    every = read_runs(schema, table, y, noise_std, groups, bounds)
    runs = merge_copies(every)
    notes = table_notes(schema, runs, len(every) - len(runs))
    for doubt in _doubts(schema, runs):
        notes.append(doubt)
        warnings.warn(doubt, CatSearchWarning, stacklevel=3)
    return schema, runs, notes


def _doubts(schema: Schema, runs: Runs) -> Iterator[str]:
    """What is more likely a slip than meant."""
    if np.ptp(runs.y) == 0:
        yield f"{schema.target!r} is {runs.y[0]:g} in every row, so the model predicts just that."
        return
    for name, x in zip(schema.numeric, runs.points.x.T, strict=True):
        if np.array_equal(x, runs.y):
            yield f"Column {name!r} is a copy of the target, so every score is too good. Leave it out."
    for name, levels in schema.factors.items():
        if any(not str(label).strip() for label in levels):
            yield f"Column {name!r} has empty cells, which are taken as one level."
        spellings: dict[str, Any] = {}
        for label in levels:
            if (first := spellings.setdefault(str(label).strip().casefold(), label)) != label:
                yield f"Column {name!r} has both {first!r} and {label!r}, which are taken as two levels."


class Regressor(RegressorMixin, BaseEstimator):
    """In every prediction method, `noise=False` asks for the noise-free function instead of a new run."""

    model_: Model

    def _hold(self, model: Model, named_columns: bool = False) -> Self:
        self.model_, self.n_features_in_ = model, len(model.schema.columns)
        if named_columns or model.schema.named:
            self.feature_names_in_ = np.array(model.schema.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @property
    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def predict(self, X: Any, return_std: bool = False, noise: bool = True) -> Any:
        """The mean of a new run, in the units of y, and with `return_std` its standard deviation."""
        return self._fitted.predict(X, return_std, noise)

    def predict_quantiles(self, X: Any, probabilities: ArrayLike, noise: bool = True) -> np.ndarray:
        """Shape (rows, probabilities). The median, at 0.5, differs from the mean under a log."""
        return self._fitted.predict_quantiles(X, probabilities, noise)

    def predict_interval(self, X: Any, level: float = 0.95, noise: bool = True) -> np.ndarray:
        """The central interval of each row: shape (rows, 2)."""
        return self._fitted.predict_interval(X, level, noise)

    def sample_y(self, X: Any, n_samples: int = 100, random_state: Any = 0, noise: bool = True) -> np.ndarray:
        """Joint draws: shape (rows, n_samples)."""
        return self._fitted.sample_y(X, n_samples, seed_from(random_state), noise)

    def level_correlation(self, factor: str | int) -> pd.DataFrame:
        """The prior correlation between levels at equal other inputs: do they vary in the same way?"""
        return self._fitted.level_correlation(self._fitted.schema.column_name(factor))

    def groups(self, factor: str | int) -> list[list[Any]]:
        """Levels that give like results. One list when no grouping is supported."""
        return self._fitted.groups(self._fitted.schema.column_name(factor))

    def order(self, factor: str | int) -> list[Any] | None:
        """The levels along the one axis on which they differ, or None when no order is supported."""
        return self._fitted.order(self._fitted.schema.column_name(factor))

    def together(self, factor: str | int) -> pd.DataFrame:
        """How often each pair of levels falls in one group, over the model's uncertainty."""
        return self._fitted.together(self._fitted.schema.column_name(factor))

    @property
    def leaderboard_(self) -> pd.DataFrame:
        """Each candidate with its criteria, weight and time, or its failure. The scores served to choose."""
        return self._fitted.leaderboard

    @property
    def validation_(self) -> dict[str, Any] | None:
        """Scores on rows that took no part in fitting or choosing, or None if there were none."""
        return self._fitted.validation

    @property
    def notes_(self) -> list[str]:
        return self._fitted.notes

    @property
    def nsga2_front_(self) -> pd.DataFrame | None:
        """The leader's trade-off between likelihood and interval calibration, if NSGA-II ran."""
        return self._fitted.tables.get("nsga2_front")

    def save(self, path: str | PathLike[str]) -> None:
        write_model(self._fitted, path)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one HTML page that needs no network."""
        from catsearch.report import write_report

        write_report(self._fitted, path)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**options)
        from catsearch.report import notebook_summary

        return {"text/plain": repr(self), "text/html": notebook_summary(self.model_)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")
