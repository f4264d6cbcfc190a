"""The frozen outcome of a fit: all that is saved, reported and predicted from."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from catsearch.data.dataset import Dataset
from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.ensemble.average import Ensemble
from catsearch.errors import InputError
from catsearch.gp.estimate import Estimate
from catsearch.gp.threads import one_thread
from catsearch.levels.differences import Profile
from catsearch.levels.relations import FactorStudy, Relations
from catsearch.members import GaussianProcess
from catsearch.model.description import parameters_of
from catsearch.model.predictor import Predictor
from catsearch.model.records import Candidates, Origin, Suspect, Validation

_ROWS_FOR_SIZES = 600
_REASONS = {
    "code": "looks like a code for a failed run",
    "input": "lies far from this input's other values",
    "result": "lies far from what the other runs predict",
}


@dataclass(frozen=True, eq=False, repr=False)
class Result(Predictor):
    """Nobody edits a result. Its properties hand out copies, which docs/saved-models.md describes."""

    dataset: Dataset
    ensemble: Ensemble
    candidates: Candidates
    origin: Origin
    held_out: Validation | None = None
    left_out: tuple[Suspect, ...] = ()  # the runs that the members were fitted without
    remarks: tuple[str, ...] = ()  # on the fit; those on the table are the dataset's
    known_relations: dict[str, Relations] = field(default_factory=dict)  # saved, or found on first use
    _profiles: dict[str, Profile] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for array in (*self.runs.points, self.runs.y):
            array.flags.writeable = False

    def __repr__(self) -> str:
        return f"<model of {self.schema.target!r} from {len(self.runs)} runs>"

    @property
    def _parts(self) -> tuple[Schema, Ensemble]:
        return self.schema, self.ensemble

    def relations(self, factor: str | int) -> Relations:
        if (name := self.schema.column_name(factor)) not in self.known_relations:
            with one_thread():
                study = FactorStudy(self.ensemble, self.schema.factor_index(name))
                self.known_relations[name], self._profiles[name] = study.relations(), study.profile
        return self.known_relations[name]

    def profile(self, factor: str | int) -> Profile:
        self.relations(name := self.schema.column_name(factor))
        if name not in self._profiles:
            with one_thread():
                self._profiles[name] = FactorStudy(self.ensemble, self.schema.factor_index(name)).profile
        return self._profiles[name]

    def _estimate(self, row: int) -> Estimate:
        if row not in self.candidates.estimates:
            raise InputError(
                f"The leaderboard has no fitted candidate {row!r} that is a Gaussian process. "
                "Give a number from its index."
            )
        return self.candidates.estimates[row]

    def parameters(self, row: int) -> pd.DataFrame:
        """One candidate's sizes, length-scales, correlations and noise, in the user's units."""
        estimate, runs = self._estimate(row), self.ensemble.runs
        members = dict(zip(self.candidates.member_rows, self.ensemble.members, strict=True))
        if isinstance(member := members.get(row), GaussianProcess):
            return parameters_of(member.posterior, self.schema)
        sample = runs.take(np.arange(len(runs))[:: -(-len(runs) // _ROWS_FOR_SIZES)])
        with one_thread():
            return parameters_of(replace(estimate, delta_method=False).posterior(sample), self.schema)

    @property
    def schema(self) -> Schema:
        return self.dataset.schema

    @property
    def runs(self) -> Runs:
        return self.dataset.runs

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.candidates.board.copy()

    @property
    def member_rows(self) -> list[int]:
        return list(self.candidates.member_rows)

    @property
    def estimates(self) -> dict[int, Estimate]:
        return dict(self.candidates.estimates)

    @property
    def validation(self) -> dict[str, Any] | None:
        return None if self.held_out is None else dict(self.held_out.scores)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys((*self.dataset.notes, *self.remarks)))

    @property
    def suspects(self) -> pd.DataFrame:
        schema, rows = self.schema, np.array([suspect.row for suspect in self.left_out], dtype=int)
        runs, doubted = self.runs.take(rows), [suspect.column for suspect in self.left_out]
        expected = self.ensemble.map(lambda found: found.quantiles(np.array([0.5])), runs.points, noise=True)[
            :, 0
        ]
        table = {
            "column": [schema.target if j is None else schema.numeric[j] for j in doubted],
            "value": [
                y if j is None else x[j] for j, x, y in zip(doubted, runs.points.x, runs.y, strict=True)
            ],
            "expected": np.where([j is None for j in doubted], expected, np.nan),
            "reason": [_REASONS[suspect.cause] for suspect in self.left_out],
        }
        return pd.DataFrame(table, index=self.dataset.index[rows])

    @property
    def fold_groups(self) -> dict[str, list[list[list[int]]]]:
        return deepcopy(dict(self.origin.search.fold_groups)) if self.origin.search else {}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "held_out": self.held_out.rows if self.held_out else None,
            "by_part": self.held_out.parts if self.held_out else None,
            "nsga2_front": self.candidates.nsga2_front,
            "hypotheses": self.candidates.hypotheses,
        } | self.dataset.unfinished
        return {name: table.copy() for name, table in tables.items() if table is not None}

    @property
    def provenance(self) -> dict[str, Any]:
        origin, source = asdict(self.origin), self.dataset.source
        record = {name: value for name, value in origin.items() if value is not None and name != "search"}
        record |= {"rows": len(self.runs), "front_criteria": list(self.candidates.front_criteria)}
        if search := origin["search"]:
            del search["fold_groups"]
            record |= search | {"candidates": len(self.candidates.board)}
        if self.origin.parameters is not None:
            record["named_columns"] = self.dataset.named_columns
        if source is not None:
            record["sheet"] = {"columns": list(source.columns), "dialect": asdict(source.dialect)}
            cited = {"data_file": source.name, "file_sha256": source.sha256, "units": dict(source.units)}
            record |= {name: value for name, value in cited.items() if value}
        return record
