"""The work done in one outer fold, which is given the held-out inputs and never their results."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catsearch.clock import Clock
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.predictive import Predictive
from catsearch.gp.threads import one_thread
from catsearch.members import GaussianProcess
from catsearch.procedure.calibrate import OwnResiduals, own_residuals
from catsearch.procedure.members import NothingFitted, Plan, fit_members
from catsearch.procedure.rivals import forest_predictions
from catsearch.procedure.splits import Split
from catsearch.search.candidate import Candidate, Recipe
from catsearch.search.journal import Journal, fingerprint
from catsearch.search.run import Search
from catsearch.space.bound import BoundSpace


class Searched(NamedTuple):
    """The candidates of a fold's search, which its refits need not fit again."""

    runs: str  # the fingerprint of those that they were fitted to
    candidates: list[Candidate]


class FoldResult(NamedTuple):
    rows: np.ndarray
    predictive: Predictive  # of the held-out rows, under every member
    traded: Predictive | None  # the same, with the leader at the point that NSGA-II picked
    parts: dict[str, np.ndarray]
    prior: dict[str, float]
    plain: int  # the member that is the plain GP
    own: OwnResiduals | None
    forest: np.ndarray  # a random forest's predictions of them
    searched: Searched


class Refit(NamedTuple):
    """One candidate, rebuilt from its recipe without the held-out rows."""

    predictive: Predictive
    correlations: list[np.ndarray]  # for each factor


@dataclass(frozen=True)
class Fold:
    """Plain data, so that it can be sent to any joblib backend."""

    space: BoundSpace  # on the training rows alone
    rows: np.ndarray  # the positions of the held-out rows
    points: Points  # their inputs
    noise_std: np.ndarray | None  # and their known noise

    @classmethod
    def of(cls, split: Split, space: BoundSpace) -> Fold:
        held_out = space.runs.take(split.held_out)
        return cls(
            space.on(space.runs.only(split.training)), split.held_out, held_out.points, held_out.noise_std
        )

    def validate(self, plan: Plan, clock: Clock, seconds: float, journal: Journal) -> FoldResult | None:
        """The whole procedure, within so many seconds. None if time had run out, or if nothing fitted."""
        if clock.expired():
            return None
        try:
            selection = fit_members(self.space, plan, clock.from_now(seconds), journal)
        except NothingFitted:
            return None
        with one_thread():
            ensemble = selection.ensemble()
            runs, used = ensemble.runs, ensemble.without_idle()
            traded = selection.traded and selection.with_traded_leader().ensemble()
            return FoldResult(
                rows=self.rows,
                predictive=ensemble.predictive(self.points, noise_std=self.noise_std),
                traded=traded.predictive(self.points, noise_std=self.noise_std) if traded else None,
                parts=selection.parts,
                prior=selection.prior,
                plain=selection.plain,
                own=own_residuals(used),
                forest=forest_predictions(runs, self.points, plan.seed),
                searched=Searched(fingerprint(selection.explored), selection.first_fits),
            )

    def refit(
        self, searched: Searched | None, recipes: list[Recipe], plan: Plan, clock: Clock, journal: Journal
    ) -> list[Refit] | None:
        """Each recipe played again on the training rows. None if one fails, or if time runs out."""
        runs, refits = self.space.runs, []
        with one_thread():
            pool = Search(self.space, plan.budget, plan.seed, clock, journal).pool
            if searched and searched.runs == fingerprint(pool.space.runs):
                pool.candidates |= {candidate.structure: candidate for candidate in searched.candidates}
            for recipe in recipes:
                candidate = pool.replay(recipe)
                if pool.out_of_time() or not candidate.fit:
                    return None
                member = GaussianProcess(candidate.fit.estimate, runs)
                predictive = Ensemble.guarded([member], np.ones(1)).predictive(
                    self.points, noise_std=self.noise_std
                )
                refits.append(
                    Refit(predictive, [member.level_correlation(f) for f in range(len(runs.n_levels))])
                )
        return refits
