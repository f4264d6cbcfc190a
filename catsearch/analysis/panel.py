"""The models of all outputs, asked about one set of rows. Their own level codes may differ."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from catsearch.analysis.question import models_of
from catsearch.analysis.rows import encode_known, first_copies, stacked, with_levels
from catsearch.analysis.study import with_study_levels
from catsearch.data.columns import label_key
from catsearch.data.descriptors import as_tables, with_joined
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.errors import InputError
from catsearch.model.fitted import Model


class Panel:
    """Rows are coded by `schema`: the `lead` model's, with every level that any model or table knows."""

    def __init__(self, given: Any) -> None:
        self.models = models_of(given)
        self.lead = max(self.models.values(), key=lambda model: len(model.schema.table_columns))
        # Between the errors of the outputs.
        self.correlation = getattr(getattr(given, "model_", given), "correlation", np.eye(len(self.models)))
        self.schema, self.study = self.lead.schema, self.lead.dataset.study
        self._described = as_tables(self.lead.schema, self.lead.runs.descriptors)
        self._ensembles: dict[str, Ensemble] = {name: model.ensemble for name, model in self.models.items()}
        for name, model in self.models.items():
            for column in set(model.schema.columns) - set(self.schema.table_columns):
                raise InputError(
                    f"The model of {name!r} has the input {column!r}, which another lacks. Fit all outputs "
                    "on the same columns."
                )
            self.add_levels(model.schema.all_levels)
        self.schema = with_study_levels(self.schema, self.study)

    def add_levels(self, labels: Mapping[str, Iterable[Any]]) -> None:
        self.schema = with_levels(self.schema, labels)

    def describe_levels(self, table: pd.DataFrame) -> None:
        """Take the descriptors of levels that have none from this table's own columns."""
        for factor, joined in self.schema.joined.items():
            known = self._described[factor]
            own = table.reindex(columns=list(joined)).apply(pd.to_numeric, errors="coerce")
            own = own.set_axis(table[factor].map(label_key).to_numpy()).dropna().groupby(level=0).first()
            own = own[~own.index.isin(known.index.map(label_key))].reindex(columns=known.columns)
            if own.empty:
                continue
            self._described[factor] = known = pd.concat([known, own.fillna(known.mean())])
            for name, model in self.models.items():
                if factor in model.schema.joined:
                    schema = with_levels(model.schema, self.schema.all_levels)
                    old = model.runs.descriptors[f := schema.factor_index(factor)]
                    values = known.set_axis(known.index.map(label_key)).reindex(
                        list(map(label_key, schema.all_levels[factor])), columns=list(old.names)
                    )
                    grown = {f: replace(old, values=values.to_numpy(float))}
                    self._ensembles[name] = self._ensembles[name].describing(grown, schema)

    def table(self, points: Points) -> pd.DataFrame:
        """The rows as the user's table has them, with each level's own values."""
        rows = with_joined(self.schema, self._described, self.schema.decode(points).infer_objects())
        return rows[list(self.schema.table_columns)]

    def ask(self, name: str, points: Points) -> tuple[Ensemble, Points]:
        """One output's ensemble, and the rows in its codes."""
        own = self.models[name].schema
        if own is not self.lead.schema:
            points = encode_known(with_levels(own, self.schema.all_levels), self.table(points))
        return self._ensembles[name], points

    def moments(self, name: str, points: Points, noise: bool = True) -> np.ndarray:
        """The means and the deviations, of shape (2, rows)."""
        ensemble, own = self.ask(name, points)
        return ensemble.map(lambda found: np.column_stack(found.moments()), own, noise).T

    def recoded(self, model: Model, points: Points) -> Points:
        """One model's own rows in the codes of `schema`."""
        if model is self.lead:
            return points
        own, lead = model.schema, self.lead.schema
        table = with_joined(own, as_tables(own, model.runs.descriptors), own.decode(points))
        if absent := [name for name in lead.columns if name not in table]:
            raise InputError(
                f"The model of {own.target!r} lacks the input {absent[0]!r}. Fit all on the same columns."
            )
        return encode_known(self.schema, table)

    def finished(self) -> tuple[Points, dict[str, np.ndarray]]:
        """The runs that the models trust, with each output. One that was not measured is predicted."""
        parts = {name: self.recoded(model, model.ensemble.runs.points) for name, model in self.models.items()}
        every = stacked(parts.values())
        # Replicates pair off in their order.
        keys = pd.DataFrame(np.hstack(every))
        owner = np.repeat(np.arange(len(parts)), [part.n_rows for part in parts.values()])
        keys["turn"] = keys.groupby([*keys, owner]).cumcount()
        run = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        points, results = every.take(np.unique(run, return_index=True)[1]), {}
        for k, (name, model) in enumerate(self.models.items()):
            results[name] = y = np.full(points.n_rows, np.nan)
            y[run[owner == k]] = model.ensemble.runs.y
            if (unknown := np.isnan(y)).any():
                y[unknown] = self.moments(name, points.take(unknown))[0]
        return points, results

    def made(self) -> Points:
        """Every run with a result, the doubted ones too."""
        return stacked(self.recoded(model, model.runs.points) for model in self.models.values())

    def unfinished(self, state: str, outputs: Iterable[str]) -> Points:
        """The runs at which one of these outputs is "pending" or "failed", which a code like 9999 is."""
        parts = [encode_known(self.schema)]
        for model in map(self.models.__getitem__, outputs):
            own = encode_known(model.schema, model.dataset.unfinished.get(state))
            coded = [one.row for one in model.left_out if one.cause == "code" and state == "failed"]
            parts.append(self.recoded(model, stacked([own, model.runs.points.take(np.array(coded, int))])))
        every = stacked(parts)
        return every if len(parts) == 2 else every.take(first_copies(every))
