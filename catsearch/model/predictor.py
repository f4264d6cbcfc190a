"""The questions that a fitted model answers, written once for `Model` and for both estimators."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catsearch.data.descriptors import with_new_levels
from catsearch.data.runs import noise_of_rows
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.predictive import Predictive
from catsearch.errors import InputError, warn_user
from catsearch.model.function import Function
from catsearch.model.levels import LevelQuestions
from catsearch.model.support import Flag, flags
from catsearch.options import check_count, check_probability, generator_from


class Predictor(LevelQuestions):
    """All results are in the units of y. `noise=False` asks for the noise-free function, not a new run."""

    def predict(self, X: Any, return_std: bool = False, noise: bool = True, noise_std: Any = None) -> Any:
        """Predict the mean result of each row, over the noise of a run.

        Parameters
        ----------
        X : data frame, mapping of columns or array
            Named columns are matched by name, and others by position.
        return_std : bool
            Also give the standard deviation.
        noise : bool
            Describe a new run, with its noise. If False, describe the noise-free function.
        noise_std : float or array, optional
            The known standard deviation of each new run's noise. By default it is read from the column
            that `fit` was given as `noise_std`, if `X` has it.

        Returns
        -------
        mean : ndarray of shape (rows,)
            Several outputs, or the points of a curve, add a second axis, here and in every prediction.
        std : ndarray of shape (rows,)
            Only with `return_std`.
        """
        ensemble, points, known = self._encode(X, noise_std)
        mean = ensemble.mean(points, noise, known)
        return (mean, ensemble.map(Predictive.std, points, noise, noise_std=known)) if return_std else mean

    def predict_quantiles(
        self, X: Any, probabilities: ArrayLike, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        """Predict quantiles of each row's result.

        Parameters
        ----------
        X, noise, noise_std
            As in `predict`.
        probabilities : float or sequence of floats
            Each strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (rows, probabilities)
        """
        listed = np.ravel(probabilities).tolist() or [probabilities]
        wanted = np.array([check_probability("probabilities", p) for p in listed])
        ensemble, points, known = self._encode(X, noise_std)
        return ensemble.map(lambda found: found.quantiles(wanted), points, noise, len(wanted), known)

    def predict_interval(
        self, X: Any, level: float = 0.95, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        """Predict the central interval of each row's result.

        Parameters
        ----------
        X, noise, noise_std
            As in `predict`.
        level : float
            The probability that the interval holds the result.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and the upper end.
        """
        return self.predict_quantiles(X, ends_of(level), noise, noise_std)

    def predict_table(
        self, X: Any, level: float = 0.95, noise: bool = True, noise_std: Any = None
    ) -> pd.DataFrame:
        """Predict each row as `catsearch predict` does, with notes in place of warnings.

        Parameters
        ----------
        X, level, noise, noise_std
            As in `predict_interval`.

        Returns
        -------
        DataFrame
            Indexed like `X`: `mean`, `std`, `lower`, `upper`, and a `note` on rows that the runs do not
            support. `attrs["notes"]` holds the warnings that `predict` would give.
        """
        ends, (ensemble, table, points, found) = ends_of(level), self._read(X)

        def read(predictive: Predictive) -> np.ndarray:
            return np.column_stack(
                [predictive.std(), predictive.interval if level == 0.95 else predictive.quantiles(ends)]
            )

        known = noise_of_rows(self._parts[0], table, noise_std)
        values = np.c_[
            ensemble.mean(points, noise, known), ensemble.map(read, points, noise, noise_std=known)
        ]
        note = np.full(len(table), "", dtype=object)
        for _, rows, text, _ in found:
            note[rows] = np.where(note[rows] == "", text, note[rows] + f"; {text}")
        predicted = pd.DataFrame(values, table.index, ["mean", "std", "lower", "upper"]).assign(note=note)
        predicted.attrs["notes"] = [flag.warning for flag in found]
        return predicted

    def sample_y(
        self, X: Any, n_samples: int = 100, random_state: Any = 0, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        """Draw results for all rows jointly.

        Parameters
        ----------
        X, noise, noise_std
            As in `predict`.
        n_samples : int
            The number of draws.
        random_state : int, Generator or RandomState

        Returns
        -------
        ndarray of shape (rows, n_samples)
        """
        count = check_count("n_samples", n_samples)
        ensemble, points, known = self._encode(X, noise_std)
        return ensemble.draws(points, count, generator_from(random_state), noise, noise_std=known)

    def function(self) -> Function:
        """Give the mean as a fast function, for optimisers, samplers and loops.

        Returns
        -------
        callable
            It takes each input by name, as one value or as arrays that broadcast, and raises no warnings.
            Its `gradient` takes the same, and `of_array` gives a function of one vector.
        """
        return Function(*self._parts)

    def _read(self, X: Any) -> tuple[Ensemble, pd.DataFrame, Points, list[Flag]]:
        schema, ensemble = self._parts
        table = schema.frame(X)
        points, grown = with_new_levels(schema, ensemble.runs.descriptors, table, schema.points_of(table))
        ensemble = ensemble.describing(grown, schema)
        return ensemble, table, points, list(flags(schema, ensemble, points, table))

    def _encode(self, X: Any, noise_std: Any) -> tuple[Ensemble, Points, np.ndarray | None]:
        ensemble, table, points, found = self._read(X)
        for flag in found:
            warn_user(flag.warning)
        return ensemble, points, noise_of_rows(self._parts[0], table, noise_std)


def ends_of(level: float) -> np.ndarray:
    if np.ndim(level):
        raise InputError(f"level is {level!r}; give one number. For several, use predict_quantiles.")
    return 0.5 + check_probability("level", level) * np.array([-0.5, 0.5])
