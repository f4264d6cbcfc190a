"""The questions that a fitted model answers about a factor's levels, in the user's labels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from catsearch.data.columns import label_key
from catsearch.data.schema import Schema
from catsearch.ensemble.average import Ensemble
from catsearch.errors import InputError, did_you_mean
from catsearch.gp.clustering import Grouping, as_grouping
from catsearch.gp.threads import one_thread
from catsearch.levels.differences import Profile
from catsearch.levels.relations import FactorStudy, Relations, level_correlation
from catsearch.options import check_probability


class LevelQuestions(ABC):
    @property
    @abstractmethod
    def _parts(self) -> tuple[Schema, Ensemble]: ...

    @abstractmethod
    def relations(self, factor: str | int) -> Relations:
        """How a factor's levels relate, in level codes."""

    @abstractmethod
    def profile(self, factor: str | int) -> Profile:
        """Each level's response over the runs, in level codes."""

    def groups(self, factor: str | int, given: Mapping[str, Any] | None = None) -> list[list[Any]]:
        """Find the best partition of the levels into groups that give like results.

        Parameters
        ----------
        factor : column name or position
        given : mapping from one other factor to one of its labels, optional
            Compare the levels at that level of the other factor alone.

        Returns
        -------
        list of lists of labels
            One list if the factor seems to have no effect, and one for each level if all differ.
            `grouping` says how sure that is.
        """
        if not given:
            return self._named(factor, self.relations(factor).groups)
        schema = self._parts[0]
        (key, label), *more = given.items()
        if more or (other := schema.column_name(key)) == schema.column_name(factor):
            raise InputError(f"given is {given!r}; name one other factor, with one of its labels.")
        keys = list(map(label_key, labels := self._labels(other)))
        if label_key(label) not in keys:
            raise InputError(f"Column {other!r} has no level {label!r}.{did_you_mean(label, labels)}")
        study = FactorStudy(self._parts[1], schema.factor_index(schema.column_name(factor)))
        with one_thread():
            found = study.within(schema.factor_index(other), keys.index(label_key(label)))
        return self._named(factor, as_grouping(found.best[0])) if found else [list(self._labels(factor))]

    def grouping(self, factor: str | int) -> dict[str, Any]:
        """Give the groups with their support.

        Parameters
        ----------
        factor : column name or position

        Returns
        -------
        dict
            `finding` is "no effect", "groups", "all different" or "too few runs to say". `groups` is the
            best partition, `probability` is that of exactly this one, and `agreement` is its expected
            adjusted Rand index with the true one. `finer` and `coarser` are partitions that nest with it,
            or None. `depends_on` lists the groups at each level of another factor that changes them.
        """
        found, factors = self.relations(factor), list(self._parts[0].factors.items())
        return {
            "finding": found.finding,
            "groups": self._named(factor, found.groups),
            "probability": found.probability,
            "agreement": found.agreement,
            "finer": found.finer and self._named(factor, found.finer),
            "coarser": found.coarser and self._named(factor, found.coarser),
            "depends_on": [
                {
                    "factor": factors[f][0],
                    "level": factors[f][1][level],
                    "groups": self._named(factor, groups),
                }
                for f, level, groups in found.contexts
            ],
        }

    def differences(self, factor: str | int, level: float = 0.95) -> pd.DataFrame:
        """Say which levels differ, and by how much.

        Parameters
        ----------
        factor : column name or position
        level : float
            The probability that all the intervals hold at once.

        Returns
        -------
        DataFrame
            A row for each pair, indexed by `level` and `other`. `gap` is the response of the first less that
            of the second, averaged over the runs, in the units of y. `lower` and `upper` bound it, and
            `differ` says that they leave out zero. Responses that cross can have no gap and still be
            unlike, which `rms_gap` and `together` show.
        """
        check_probability("level", level)
        profile, relations = self.profile(factor), self.relations(factor)
        labels, order = self._sorted_labels(factor)
        pairs = tuple(order[side] for side in np.triu_indices(len(order), 1))
        gap, margin = (
            profile.means[pairs[0]] - profile.means[pairs[1]],
            profile.reach(level) * profile.errors[pairs],
        )
        table = {"gap": gap, "lower": gap - margin, "upper": gap + margin, "differ": np.abs(gap) > margin}
        table |= {"rms_gap": relations.distance[pairs], "together": relations.together[pairs]}
        return pd.DataFrame(
            table, pd.MultiIndex.from_arrays([labels[k] for k in pairs], names=["level", "other"])
        )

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

    def descriptor_relevance(self, factor: str | int) -> pd.DataFrame:
        """Say which descriptors explain how a factor's levels differ.

        Parameters
        ----------
        factor : column name or position

        Returns
        -------
        DataFrame
            Indexed by descriptor, the likeliest first. `probability` is that of being among the few that
            matter, so descriptors that copy each other share it. `correlation` is with the levels' mean
            responses.
        """
        schema, ensemble = self._parts
        name = schema.column_name(factor)
        if (described := ensemble.runs.descriptors.get(f := schema.factor_index(name))) is None:
            raise InputError(f"Column {name!r} has no descriptors. Fit with descriptors={{{name!r}: table}}.")
        probability = np.zeros(len(described.names))
        for guess in described.bridge:
            probability[list(guess.columns)] += guess.weight
        means = self.profile(name).means
        centred = (means - means.mean()) / (means.std() or 1.0)
        correlation = centred @ described.standard[: ensemble.runs.n_levels[f]] / len(means)
        table = pd.DataFrame({"probability": probability, "correlation": correlation}, list(described.names))
        return table.rename_axis("descriptor").sort_values("probability", ascending=False, kind="stable")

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

    def _named(self, factor: str | int, groups: Grouping) -> list[list[Any]]:
        labels = self._labels(factor)
        return [[labels[code] for code in group] for group in groups]

    def _sorted_labels(self, factor: str | int) -> tuple[pd.Index, np.ndarray]:
        labels = pd.Index(self._labels(factor), name=self._parts[0].column_name(factor))
        return labels, np.argsort(labels if labels.dtype.kind in "iuf" else labels.astype(str), kind="stable")

    def _labelled(self, factor: str | int, matrix: np.ndarray) -> pd.DataFrame:
        labels, order = self._sorted_labels(factor)
        return pd.DataFrame(matrix[np.ix_(order, order)], index=labels[order], columns=labels[order])
