"""A fitted model with its record: all that is saved, reported and predicted from."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.errors import CatSearchWarning, InputError, did_you_mean
from catsearch.gp.compiled import one_thread
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.kernels import Structure
from catsearch.model.ensemble import Ensemble
from catsearch.model.law import Law
from catsearch.model.relations import Relations, level_correlation, relations

_RANGE_MARGIN = 0.05  # a new row may pass the training range by this share of it before it is flagged


class Estimate(NamedTuple):
    structure: Structure
    theta: np.ndarray


@dataclass
class Model:
    """The attributes after `ensemble` are described in docs/saved-models.md."""

    schema: Schema
    runs: Runs
    ensemble: Ensemble
    member_rows: list[int]  # the leaderboard row of each member of the ensemble
    leaderboard: pd.DataFrame
    estimates: dict[int, Estimate]  # by leaderboard row, for each candidate that did not fail
    validation: dict[str, Any] | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    fold_groups: dict[str, list[list[list[int]]]] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _relations: dict[str, Relations] = field(default_factory=dict, repr=False)

    def predict(self, X: Any, return_std: bool = False, noise: bool = True) -> Any:
        mean, std = self.ensemble.map(lambda law: np.column_stack(law.moments()), self._encode(X), noise).T
        return (mean.copy(), std.copy()) if return_std else mean.copy()

    def predict_quantiles(self, X: Any, probabilities: ArrayLike, noise: bool = True) -> np.ndarray:
        wanted = _probabilities(probabilities, "probabilities")
        return self.ensemble.map(lambda law: law.quantiles(wanted), self._encode(X), noise, len(wanted))

    def predict_interval(self, X: Any, level: float = 0.95, noise: bool = True) -> np.ndarray:
        return self.predict_quantiles(X, _ends(level), noise)

    def sample_y(self, X: Any, n_samples: int = 100, random_state: Any = 0, noise: bool = True) -> np.ndarray:
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise InputError(f"n_samples is {n_samples!r}; give a whole number of at least 1.")
        return self.ensemble.draws(self._encode(X), n_samples, np.random.default_rng(random_state), noise)

    def predict_table(self, X: Any, level: float = 0.95, noise: bool = True) -> pd.DataFrame:
        """Columns mean, std, lower, upper, and a note on unseen levels and values out of range."""
        ends, table = _ends(level), self.schema.frame(X)
        points = self.schema.encode(table)

        def read(law: Law) -> np.ndarray:
            return np.column_stack([*law.moments(), law.quantiles(ends)])

        values = self.ensemble.map(read, points, noise)
        note = np.full(len(table), "", dtype=object)
        flags = [(rows, f"unseen level of {name}") for name, rows in self._unseen(points)]
        flags += [(rows, f"{name} outside the training range") for name, rows in self._outside(points)]
        for rows, text in flags:
            note[rows] = np.where(note[rows] == "", text, note[rows] + f"; {text}")
        return pd.DataFrame(values, index=table.index, columns=["mean", "std", "lower", "upper"]).assign(
            note=note
        )

    def level_correlation(self, factor: str) -> pd.DataFrame:
        return self._labelled(factor, level_correlation(self.ensemble, self.schema.factor_index(factor)))

    def relations(self, factor: str) -> Relations:
        if factor not in self._relations:
            with one_thread():
                self._relations[factor] = relations(self.ensemble, self.schema.factor_index(factor))
        return self._relations[factor]

    def groups(self, factor: str) -> list[list[Any]]:
        groups = self.relations(factor).groups
        return [[self.schema.factors[factor][code] for code in group] for group in groups]

    def order(self, factor: str) -> list[Any] | None:
        order = self.relations(factor).order
        return None if order is None else [self.schema.factors[factor][code] for code in order]

    def together(self, factor: str) -> pd.DataFrame:
        return self._labelled(factor, self.relations(factor).together)

    def _labelled(self, factor: str, matrix: np.ndarray) -> pd.DataFrame:
        labels = pd.Index(self.schema.factors[factor], name=factor)
        order = np.argsort(labels if labels.dtype.kind in "iuf" else labels.astype(str), kind="stable")
        return pd.DataFrame(matrix, index=labels, columns=labels).iloc[order, order]

    def alone(self, row: int) -> "Model":
        """The model of one leaderboard row."""
        if row not in self.estimates:
            raise InputError(
                f"The leaderboard has no fitted candidate {row!r}. Give a number from its index."
            )
        structure, theta = estimate = self.estimates[row]
        with one_thread():
            ensemble = Ensemble(
                [Posterior(Likelihood(structure, self.runs), theta, self.ensemble.leader.drifts)], np.ones(1)
            )
        board = self.leaderboard.loc[[row]].assign(weight=1.0, pareto=True).reset_index(drop=True)
        record = {
            key: self.provenance[key] for key in ("data_sha256", "versions", "rows", "seed", "front_criteria")
        }
        return Model(
            self.schema,
            self.runs,
            ensemble,
            [0],
            board.rename_axis("candidate"),
            {0: estimate},
            provenance=record,
        )

    def summary(self) -> dict[str, Any]:
        from catsearch.model.verdict import summary

        return summary(self)

    def verdict(self) -> list[str]:
        from catsearch.model.verdict import verdict

        return verdict(self)

    def _unseen(self, points: Points) -> Iterator[tuple[str, np.ndarray]]:
        for (name, levels), codes in zip(self.schema.factors.items(), points.z.T, strict=True):
            if (rows := codes >= len(levels)).any():
                yield name, rows

    def _outside(self, points: Points) -> Iterator[tuple[str, np.ndarray]]:
        for name, x, low, high in zip(
            self.schema.numeric, points.x.T, self.runs.low, self.runs.high, strict=True
        ):
            margin = _RANGE_MARGIN * (high - low)
            if (rows := (x < low - margin) | (x > high + margin)).any():
                yield name, rows

    def _encode(self, X: Any) -> Points:
        table = self.schema.frame(X)
        points = self.schema.encode(table)
        for name, rows in self._unseen(points):
            found = table[name][rows].unique().tolist()
            hint = did_you_mean(found[0], self.schema.factors[name])
            _warn(
                f"Column {name!r} holds {', '.join(map(repr, found[:5]))}, which no training run had. "
                f"Such rows are predicted from the prior, with a wide interval.{hint}"
            )
        for name, _ in self._outside(points):
            j = self.schema.numeric_index(name)
            if (value := self.runs.low[j]) == self.runs.high[j]:
                _warn(f"Column {name!r} was always {value:g} in training, so other values change nothing.")
        return points


def _warn(message: str) -> None:
    warnings.warn(message, CatSearchWarning, stacklevel=5)


def _probabilities(values: ArrayLike, name: str) -> np.ndarray:
    array = pd.to_numeric(np.ravel(values), errors="coerce").astype(float)
    if not (len(array) and np.all((array > 0) & (array < 1))):
        raise InputError(f"{name} must lie strictly between 0 and 1, such as 0.95; got {values!r}.")
    return array


def _ends(level: float) -> np.ndarray:
    if np.ndim(level):
        raise InputError(f"level is {level!r}; give one number. For several, use predict_quantiles.")
    return 0.5 + _probabilities(level, "level") * [-0.5, 0.5]
