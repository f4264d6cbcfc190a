"""A fitted model: the result, with what it comes to in words."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from catsearch.ensemble.calibration import Calibration
from catsearch.gp.threads import one_thread
from catsearch.members import GaussianProcess
from catsearch.model import verdict
from catsearch.model.records import Candidates
from catsearch.model.result import Result


class Model(Result):
    """What `estimator.model_` and `read_model` give. It is frozen; see docs/saved-models.md."""

    def verdict(self) -> list[str]:
        """Say what the model is worth and what it found.

        Returns
        -------
        list of str
            Sentences, the most important first.
        """
        return verdict.verdict(self)

    def summary(self) -> dict[str, Any]:
        """Give the verdict with the figures behind it.

        Returns
        -------
        dict
            Strict JSON, in which what is undefined is None.
        """
        return verdict.summary(self)

    def with_notes(self, *notes: str) -> Self:
        """A copy with further notes for the report."""
        return replace(self, remarks=(*self.remarks, *notes))

    def alone(self, row: int) -> Self:
        """The model of one leaderboard row, neither calibrated nor validated."""
        record = self.candidates
        with one_thread():
            member = GaussianProcess(self._estimate(row), self.ensemble.runs)
        board = record.board.loc[[row]].assign(weight=1.0, pareto=True, simplest=True).reset_index(drop=True)
        return type(self)(
            dataset=self.dataset,
            ensemble=replace(self.ensemble, members=[member], weights=np.ones(1), calibration=Calibration()),
            candidates=Candidates(
                board.rename_axis("candidate"), (0,), {0: member.estimate}, record.front_criteria
            ),
            left_out=self.left_out,
            origin=replace(self.origin, seconds=None, search=None, parameters=None),
        )
