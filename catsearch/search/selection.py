"""One whole search on one set of rows: explore, promote to more rows, and weight."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from joblib import Parallel, delayed

from catsearch.data.runs import Runs
from catsearch.estimation.fit import Effort
from catsearch.gp.compiled import one_thread
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.search.candidates import Candidate, Pool, Recipe, attempt
from catsearch.search.explore import explore
from catsearch.search.hypotheses import Hypotheses
from catsearch.search.journal import Journal
from catsearch.search.merit import ranked
from catsearch.search.presets import Budget
from catsearch.search.weights import average_weights, distinct
from catsearch.space.offers import committee
from catsearch.space.scope import Scope

_GROWTH = 3  # of the rows from one rung to the next
_POLISHED = 3
_SMALLEST_STANDING = 0.1
_BYTES_FOR_MEMBERS = 8e8


@dataclass
class Search:
    """Holds what is finished at every moment, so that an interrupted search still has a result."""

    scope: Scope
    budget: Budget
    seed: int
    deadline: float = np.inf
    journal: Journal = field(default_factory=Journal)
    n_jobs: int | None = 1

    def __post_init__(self) -> None:
        runs = self.scope.runs
        first = max(self.budget.rows, 3 * max(runs.n_levels, default=0), 4 * len(runs.low))
        self.sizes = [len(runs)]
        while self.sizes[0] > 1.25 * first:
            self.sizes.insert(0, max(first, self.sizes[0] // _GROWTH))
        self.hypotheses = Hypotheses(self.scope)
        # Promotion takes longer than exploring a subset does.
        now, share = time.time(), 1 if len(self.sizes) == 1 else 0.3
        effort = Effort(
            self.budget.iterations, self.budget.tolerance, deadline=now + share * (self.deadline - now)
        )
        scope = self.scope.on(self._subset(self.sizes[0]))
        self.pool = Pool(scope, effort, self.seed, self.journal.within(scope.runs), self.hypotheses.kernels)
        self.committee: list[Candidate] = []
        self.promoted: list[list[Candidate]] = []

    def _subset(self, size: int) -> Runs:
        runs = self.scope.runs
        if size == len(runs):
            return runs
        return runs.take(np.sort(np.random.default_rng(self.seed).permutation(len(runs))[:size]))

    def run(self, known: list[Recipe], progress: Callable[[float], None] = lambda share: None) -> None:
        """`known` are the recipes of an earlier search's leaders, which spare half the trials."""
        rungs = len(self.sizes)
        explore(
            self.pool, self.budget.trials // (2 if known else 1), known, lambda share: progress(share / rungs)
        )
        self.pool.polish(_POLISHED)
        self.hypotheses.test(self.pool)
        if self.ranked():
            self.committee = self._committee()
        for rung in range(1, rungs):
            self._promote(rung)
            progress((rung + 1) / rungs)

    def _committee(self) -> list[Candidate]:
        """The plain GP, and its fellows if they can matter."""
        pool, y = self.pool, self.scope.runs.y
        low, high = np.quantile(y, [0.1, 0.9])
        # On results that span decades, an untransformed model would drown the small ones.
        output = pool.ranked()[0].structure.output if 0 < low < high / 100 else pool.scope.plain.output
        first, *others = committee(pool.scope, output)
        if pool.out_of_time or not (plain := pool.replay(first)).fit:
            return []
        if len(self.sizes) > 1 or self._standing(plain) < _SMALLEST_STANDING:
            return [plain]
        return [plain, *(pool.replay(recipe) for recipe in others if not pool.out_of_time)]

    def _promote(self, rung: int) -> None:
        """Successive halving: the better half goes on to more rows, from where it stood."""
        scope = self.scope.on(self._subset(self.sizes[rung]))
        count = self.budget.finalists * 2 ** (len(self.sizes) - 1 - rung)
        effort = Effort(
            self.budget.iterations // 2, self.budget.tolerance * len(scope.runs) / 150, deadline=self.deadline
        )
        if time.time() > self.deadline:
            return
        # Threads share the rows and start at once, and large factorisations release the interpreter's lock.
        tasks = (
            delayed(_refitted)(candidate, scope, effort, self.journal.within(scope.runs), self.hypotheses)
            for candidate in distinct(self.ranked(), count)
        )
        promoted = Parallel(self.n_jobs, prefer="threads")(tasks)
        if any(candidate.fit for candidate in promoted):
            self.promoted.append(promoted)

    def ranked(self) -> list[Candidate]:
        """The fitted candidates on the most rows reached, best first."""
        return ranked(self.promoted[-1]) if self.promoted else self.pool.ranked()

    def candidates(self) -> list[Candidate]:
        """Each structure's last fit, those on more rows first, then best first."""
        last = self.pool.candidates | {c.structure: c for rung in self.promoted for c in rung}
        best_first = ranked(c for c in last.values() if c in self.pool.candidates.values())
        for rung in self.promoted:
            best_first = ranked(c for c in rung if c in last.values()) + best_first
        return best_first + [candidate for candidate in last.values() if not candidate.fit]

    def weights(self) -> dict[Candidate, float]:
        most = min(self.budget.members, max(int(_BYTES_FOR_MEMBERS / (8 * len(self.scope.runs) ** 2)), 1))
        return average_weights(self.ranked(), self.scope.space.weights, most)

    def fallback(self) -> dict[Candidate, float]:
        """Equal weights on the plain models, each cut down as far as its error passes the leaders'.

        On noisy runs their errors are as small as the leaders' and partly cancel them, whatever the
        evidence says. On exact runs they would swamp the leaders' accuracy.
        """
        latest = {candidate.structure: candidate for candidate in self.candidates() if candidate.fit}
        plain = list(dict.fromkeys(latest[c.structure] for c in self.committee if c.structure in latest))
        standings = {candidate: self._standing(candidate) for candidate in plain}
        return {
            c: standing / len(plain) for c, standing in standings.items() if standing > _SMALLEST_STANDING
        }

    def _standing(self, candidate: Candidate) -> float:
        leaders = np.mean([c.fitted.corrected_error for c in distinct(self.pool.ranked(), 3)])
        own = self.pool.candidates[candidate.structure].fitted.corrected_error
        # The noisier the runs, the more the leaders' errors are flattered by their having been chosen.
        return float(min((2.2 + 40 * leaders) * leaders / own, 1.0) ** 3)

    def plain(self) -> Candidate:
        """The GP that one would have fitted with no search."""
        structure = self.pool.scope.plain
        return next((c for c in self.candidates() if c.structure == structure and c.fit), self.ranked()[0])

    def posterior(self, candidate: Candidate) -> Posterior:
        """The candidate given all rows, even if its hyperparameters come from fewer."""
        runs, structure = self.scope.runs, candidate.structure
        return Posterior(Likelihood(structure, runs), candidate.fitted.theta, drifts=True)


def _refitted(
    candidate: Candidate, scope: Scope, effort: Effort, journal: Journal, hypotheses: Hypotheses
) -> Candidate:
    start = candidate.fitted.theta
    with one_thread():
        return attempt(
            candidate.structure,
            candidate.recipe,
            scope,
            lambda _: [start],
            effort,
            journal,
            hypotheses.kernels,
        )
