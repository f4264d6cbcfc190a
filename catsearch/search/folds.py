"""The work done in one outer fold, which sees nothing of the rows that it is scored on."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.gp.compiled import one_thread
from catsearch.kernels.factorised import correlation_of
from catsearch.model.clustering import Grouping
from catsearch.model.ensemble import Ensemble
from catsearch.model.law import Law
from catsearch.model.relations import level_groups
from catsearch.search.blend import blend
from catsearch.search.calibrate import Spread
from catsearch.search.candidates import Recipe
from catsearch.search.fallback import USUAL_SHARE, Shares
from catsearch.search.journal import Journal
from catsearch.search.presets import Budget
from catsearch.search.selection import Search
from catsearch.space.scope import Scope

_TREES = 32


class FoldResult(NamedTuple):
    rows: np.ndarray
    law: Law  # of the held-out rows, under the searched weights
    shares: Shares
    plain: int  # the member that is the plain GP
    spread: Spread  # as the search calibrated itself
    forest: np.ndarray  # a random forest's predictions of them
    groups: list[Grouping]  # for each factor


class Refit(NamedTuple):
    """One candidate, rebuilt from its recipe without the held-out rows."""

    law: Law
    correlations: list[np.ndarray]  # for each factor


@dataclass(frozen=True)
class FoldTask:
    """Plain data, so that it can be sent to any joblib backend."""

    scope: Scope  # of the whole table
    rows: np.ndarray  # held out
    budget: Budget
    seed: int
    journal: Journal
    deadline: float = np.inf
    seconds: float = np.inf  # this fold's share of the time

    def _search(self) -> Search:
        deadline = min(self.deadline, time.time() + self.seconds)
        return Search(
            self.scope.on(self.scope.runs.without(self.rows)), self.budget, self.seed, deadline, self.journal
        )

    def _held_out_law(self, ensemble: Ensemble) -> Law:
        return ensemble.law_of_runs(self.scope.runs.take(self.rows))

    def search(self) -> FoldResult | None:
        """The whole search again. None if time ran out before it began, or if nothing could be fitted."""
        if time.time() > self.deadline:
            return None
        with one_thread():
            search = self._search()
            search.run([])
            if not search.ranked():
                return None
            _, members, shares, plain, spread, _ = blend(search, whole_front=False, share=USUAL_SHARE)
            ensemble, runs = Ensemble(members, shares.searched), search.scope.runs
            leaders = ensemble.without_idle()
            groups = [level_groups(leaders, f) for f in range(len(runs.n_levels))]
            forest = forest_predictions(runs, self.scope.runs.points.take(self.rows), self.seed)
            return FoldResult(self.rows, self._held_out_law(ensemble), shares, plain, spread, forest, groups)

    def refit(self, recipes: list[Recipe]) -> list[Refit] | None:
        with one_thread():
            search, refits = self._search(), []
            for recipe in recipes:
                candidate = search.pool.replay(recipe)
                if search.pool.out_of_time or not candidate.fit:
                    return None
                posterior = search.posterior(candidate)
                factors = range(len(self.scope.runs.n_levels))
                correlations = [correlation_of(posterior.level_covariance(f)) for f in factors]
                refits.append(Refit(self._held_out_law(Ensemble([posterior], np.ones(1))), correlations))
            return refits


def forest_predictions(runs: Runs, new: Points, seed: int) -> np.ndarray:
    from sklearn.ensemble import RandomForestRegressor

    def table(points: Points) -> np.ndarray:
        unit = (points.x - runs.low) / np.where(runs.high > runs.low, runs.high - runs.low, 1)
        hot = [
            codes[:, None] == np.arange(count) for codes, count in zip(points.z.T, runs.n_levels, strict=True)
        ]
        return np.column_stack([unit, *hot])

    centre, unit = runs.y.mean(), runs.y.std() or 1.0
    forest = RandomForestRegressor(_TREES, random_state=seed, n_jobs=1).fit(
        table(runs.points), (runs.y - centre) / unit
    )
    return centre + unit * forest.predict(table(new))
