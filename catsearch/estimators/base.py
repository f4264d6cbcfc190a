"""What both estimators do once they hold a model."""

from collections.abc import Callable
from functools import wraps
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from catsearch.curves.model import Curves
from catsearch.data.schema import Schema
from catsearch.ensemble.average import Ensemble
from catsearch.errors import InputError, warn_user
from catsearch.levels.differences import Profile
from catsearch.levels.relations import Relations
from catsearch.model.fitted import Model
from catsearch.model.predictor import Predictor
from catsearch.store import write_model
from catsearch.store.translation import AnyModel


def warn_of_column_vector(y: Any) -> None:
    """scikit-learn expects this warning."""
    if np.asarray(y).shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. It is read as one output."
        warn_user(message, DataConversionWarning)


class NeedsOneResult(InputError, AttributeError):
    """It is an AttributeError too, so that `hasattr` and notebooks can look at any fitted estimator."""


def _asked_of_the_model(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def ask(self: Regressor, *arguments: Any, **options: Any) -> Any:
        return getattr(self._whole, method.__name__)(*arguments, **options)

    return ask


class Regressor(Predictor, RegressorMixin, BaseEstimator):
    """A scikit-learn face on a `Model`."""

    model_: Any  # a Model; or Outputs or Curves, which are made of several

    def _hold(self, whole: AnyModel) -> Self:
        model = whole if isinstance(whole, Model) else whole.first
        names = model.schema.table_columns
        if isinstance(whole, Curves) and whole.axis.along:
            names = (*names, whole.axis.along)
        self.model_, self.n_features_in_ = whole, len(names)
        if model.dataset.named_columns or model.schema.named:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @property
    def _whole(self) -> AnyModel:
        check_is_fitted(self, "model_")
        return self.model_

    @property
    def _fitted(self) -> Model:
        """The model, for questions that only one of a single result can answer."""
        if isinstance(whole := self._whole, Model):
            return whole
        if isinstance(whole, Curves):
            raise NeedsOneResult("This is a model of curves. Ask that of one point, as in model.at('peak').")
        raise NeedsOneResult(
            "This model has several outputs. Ask that of one, as in "
            f"model.outputs_[{next(iter(whole.models))!r}]."
        )

    predict = _asked_of_the_model(Predictor.predict)
    predict_quantiles = _asked_of_the_model(Predictor.predict_quantiles)
    predict_interval = _asked_of_the_model(Predictor.predict_interval)
    predict_table = _asked_of_the_model(Predictor.predict_table)
    sample_y = _asked_of_the_model(Predictor.sample_y)

    @property
    def _parts(self) -> tuple[Schema, Ensemble]:
        return self._fitted.schema, self._fitted.ensemble

    def relations(self, factor: str | int) -> Relations:
        return self._fitted.relations(factor)

    def profile(self, factor: str | int) -> Profile:
        return self._fitted.profile(factor)

    @property
    def leaderboard_(self) -> pd.DataFrame:
        """Each candidate with its criteria, weight and time, or its failure. The scores served to choose."""
        return self._whole.leaderboard

    @property
    def validation_(self) -> dict[str, Any] | None:
        """Scores on rows that took no part in fitting or choosing, or None if there were none."""
        return self._whole.validation

    @property
    def suspects_(self) -> pd.DataFrame:
        """The runs that the model doubts and was fitted without, indexed like `X`."""
        return self._whole.suspects

    @property
    def notes_(self) -> list[str]:
        """What a reader should know of the table and the fit."""
        return self._whole.notes

    @property
    def nsga2_front_(self) -> pd.DataFrame | None:
        """The leader's trade-off between likelihood and interval calibration, if NSGA-II ran."""
        return self._fitted.tables.get("nsga2_front")

    def parameters(self, row: int = 0) -> pd.DataFrame:
        """Give a candidate's sizes, length-scales, correlations and noise, in the user's units.

        Parameters
        ----------
        row : int
            From the index of `leaderboard_`.
        """
        return self._fitted.parameters(row)

    def verdict(self) -> list[str]:
        """What the model is worth and what it found, in sentences, the most important first."""
        return self._whole.verdict()

    def summary(self) -> dict[str, Any]:
        """The verdict and the figures behind it, as strict JSON."""
        return self._whole.summary()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which holds the training runs. `catsearch.load` opens it.

        Parameters
        ----------
        path : str or path
            Any file there is replaced.
        """
        write_model(self._whole, path)

    def report(
        self,
        path: str | PathLike[str],
        *,
        sensitivity: pd.DataFrame | None = None,
        effects: pd.DataFrame | None = None,
        propagation: Any = None,
        suggestions: pd.DataFrame | None = None,
    ) -> None:
        """Write one HTML page that needs no network.

        Parameters
        ----------
        path : str or path
            Any file there is replaced.
        sensitivity, effects, propagation, suggestions : optional
            What `sensitivity`, `main_effects`, `propagate` and `suggest` gave for this model. Each is drawn
            in a section of the page.
        """
        from catsearch.report import Analyses, write_report

        write_report(self._whole, path, Analyses(sensitivity, effects, propagation, suggestions))

    def figures(self, **analyses: Any) -> dict[str, Any]:
        """Give the report's figures by name. A notebook shows each one as a picture.

        Parameters
        ----------
        **analyses
            As in `report`.

        Returns
        -------
        dict
            Each figure has a `title`, a `caption`, its `numbers` as a DataFrame, and `svg()`.
        """
        from catsearch.report import Analyses, figures

        return figures(self._whole, Analyses(**analyses))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**options)
        from catsearch.report import notebook_summary

        return {"text/plain": repr(self), "text/html": notebook_summary(self.model_)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")
