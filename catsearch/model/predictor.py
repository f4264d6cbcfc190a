"""The questions that a fitted model answers, written once for `Model` and for both estimators."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catsearch.data.runs import noise_of_rows
from catsearch.data.schema import Points, Schema
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.predictive import Predictive
from catsearch.errors import InputError, warn_user
from catsearch.gp.threads import one_thread
from catsearch.levels.relations import Relations, level_correlation
from catsearch.model.support import Flag, flags
from catsearch.options import check_count, check_probability, generator_from


class Predictor(ABC):
    """All results are in the units of y. `noise=False` asks for the noise-free function, not a new run."""

    @property
    @abstractmethod
    def _parts(self) -> tuple[Schema, Ensemble]: ...

    @abstractmethod
    def relations(self, factor: str | int) -> Relations:
        """How a factor's levels relate, in level codes."""

    def predict(self, X: Any, return_std: bool = False, noise: bool = True, noise_std: Any = None) -> Any:
        """Predict the mean result of each row.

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
        std : ndarray of shape (rows,)
            Only with `return_std`.
        """
        points, known = self._encode(X, noise_std)
        moments = self._parts[1].map(
            lambda found: np.column_stack(found.moments()), points, noise, noise_std=known
        )
        mean, std = moments.T.copy()
        return (mean, std) if return_std else mean

    def predict_quantiles(
        self, X: Any, probabilities: ArrayLike, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        """Predict quantiles of each row's result. Under a log, the median lies below the mean.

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
        points, known = self._encode(X, noise_std)
        return self._parts[1].map(lambda found: found.quantiles(wanted), points, noise, len(wanted), known)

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
        return self.predict_quantiles(X, _ends(level), noise, noise_std)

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
        ends, (table, points, found) = _ends(level), self._read(X)

        def read(predictive: Predictive) -> np.ndarray:
            return np.column_stack(
                [*predictive.moments(), predictive.interval if level == 0.95 else predictive.quantiles(ends)]
            )

        values = self._parts[1].map(
            read, points, noise, noise_std=noise_of_rows(self._parts[0], table, noise_std)
        )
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
        points, known = self._encode(X, noise_std)
        return self._parts[1].draws(points, count, generator_from(random_state), noise, noise_std=known)

    def groups(self, factor: str | int) -> list[list[Any]]:
        """Find the levels that give like results.

        Parameters
        ----------
        factor : column name or position

        Returns
        -------
        list of lists of labels
            One list when no grouping is supported.
        """
        labels = self._labels(factor)
        return [[labels[code] for code in group] for group in self.relations(factor).groups]

    def order(self, factor: str | int) -> list[Any] | None:
        """Find the one axis along which the levels differ.

        Parameters
        ----------
        factor : column name or position

        Returns
        -------
        list of labels, or None
            None when no order is supported.
        """
        labels, order = self._labels(factor), self.relations(factor).order
        return None if order is None else [labels[code] for code in order]

    def together(self, factor: str | int) -> pd.DataFrame:
        """Give the probability that each pair of levels falls in one group.

        Parameters
        ----------
        factor : column name or position

        Returns
        -------
        DataFrame
            Square, and indexed by label.
        """
        return self._labelled(factor, self.relations(factor).together)

    def level_correlation(self, factor: str | int) -> pd.DataFrame:
        """Give the prior correlation between levels at equal other inputs: do they vary in the same way?

        Parameters
        ----------
        factor : column name or position

        Returns
        -------
        DataFrame
            Square, and indexed by label.
        """
        schema, ensemble = self._parts
        with one_thread():
            matrix = level_correlation(ensemble, schema.factor_index(schema.column_name(factor)))
        return self._labelled(factor, matrix)

    def _labels(self, factor: str | int) -> tuple[Any, ...]:
        schema = self._parts[0]
        return list(schema.factors.values())[schema.factor_index(schema.column_name(factor))]

    def _labelled(self, factor: str | int, matrix: np.ndarray) -> pd.DataFrame:
        labels = pd.Index(self._labels(factor), name=self._parts[0].column_name(factor))
        order = np.argsort(labels if labels.dtype.kind in "iuf" else labels.astype(str), kind="stable")
        return pd.DataFrame(matrix[np.ix_(order, order)], index=labels[order], columns=labels[order])

    def _read(self, X: Any) -> tuple[pd.DataFrame, Points, list[Flag]]:
        schema, ensemble = self._parts
        table = schema.frame(X)
        points = schema.encode(table)
        return table, points, list(flags(schema, ensemble, points, table))

    def _encode(self, X: Any, noise_std: Any) -> tuple[Points, np.ndarray | None]:
        table, points, found = self._read(X)
        for flag in found:
            warn_user(flag.warning)
        return points, noise_of_rows(self._parts[0], table, noise_std)


def _ends(level: float) -> np.ndarray:
    if np.ndim(level):
        raise InputError(f"level is {level!r}; give one number. For several, use predict_quantiles.")
    return 0.5 + check_probability("level", level) * np.array([-0.5, 0.5])
