"""One whole search on one set of rows: explore, fit the committee, and promote to more rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from catsearch import heuristics
from catsearch.clock import Clock
from catsearch.estimation.fit import OptimiserOptions
from catsearch.gp.threads import one_thread
from catsearch.search.budget import Budget
from catsearch.search.candidate import Candidate, Recipe
from catsearch.search.explore import explore
from catsearch.search.hypotheses import Hypotheses
from catsearch.search.journal import Journal
from catsearch.search.pool import CandidatePool, attempt
from catsearch.search.ranking import distinct, ranked
from catsearch.space.bound import BoundSpace
from catsearch.space.proposals import committee


class Search:
    """Holds what is finished at every moment, so that an interrupted search still has a result."""

    def __init__(
        self, space: BoundSpace, budget: Budget, seed: int, clock: Clock, journal: Journal, n_jobs: int = 1
    ) -> None:
        self.space, self.budget, self.seed, self.clock = space, budget, seed, clock
        self.journal, self.n_jobs = journal, n_jobs
        runs = space.runs
        first = budget.first_rows(len(runs.low), max(runs.n_levels, default=0))
        self.budget = budget = budget.on_rows(min(first, len(runs)))
        self.sizes = [len(runs)]
        while self.sizes[0] > 1.25 * first:
            self.sizes.insert(0, max(first, self.sizes[0] // heuristics.ROWS_GROWTH))
        self.hypotheses = Hypotheses(space)
        exploring = clock if len(self.sizes) == 1 else clock.from_now().first(heuristics.EXPLORING_SHARE)
        options = OptimiserOptions(budget.iterations, budget.tolerance, clock=exploring)
        stated = {kernel for structure in space.stated for _, kernel in structure.core.levels}
        sample = replace(self._sample(self.sizes[0]), largest_jacobian=budget.largest_jacobian)
        stated |= self.hypotheses.kernels
        self.pool = CandidatePool(
            sample, options, seed, journal.within(sample.runs), stated, budget.hopeless_gap
        )
        self.committee: dict[str, Candidate] = {}
        self.promoted: list[list[Candidate]] = []
        self.complete = False

    def _sample(self, size: int) -> BoundSpace:
        count = len(self.space.runs)
        if size == count:
            return self.space
        return self.space.on_sample(np.sort(np.random.default_rng(self.seed).permutation(count)[:size]))

    def run(self, known: list[Recipe], progress: Callable[[float], None]) -> None:
        """`known` are the recipes of an earlier search's leaders, to start from."""
        rungs = len(self.sizes)
        explore(self.pool, self.budget, known, lambda share: progress(share / rungs))
        self.pool.polish(heuristics.POLISHED)
        self.hypotheses.fit(self.pool)
        if self.ranked():
            self.committee = self._committee()
        explored = not self.pool.out_of_time()
        for rung in range(1, rungs):
            self._promote(rung)
            progress((rung + 1) / rungs)
        self.complete = explored and not self.clock.expired()

    def _committee(self) -> dict[str, Candidate]:
        """The plain GP, and its fellows if they can matter and the table is small enough to hold them all."""
        found: dict[str, Candidate] = {}
        for name, recipe in committee(self.pool.space).items():
            if self.pool.out_of_time() or not (candidate := self.pool.replay(recipe)).fit:
                break
            if candidate not in found.values():
                found[name] = candidate
            if (
                len(self.space.runs) > 1.25 * self.budget.rows
                or self.discount(found["plain"].fitted.corrected_error) < heuristics.SMALLEST_WEIGHT
            ):
                break
        return found

    def discount(self, squared_error: float, log_score: float = np.inf) -> float:
        """The share of its weight that a plain model keeps, given its mean leave-one-out scores.

        The log score shows a model that drowns the small results, which the squared error does not. But
        leaders can also win it on the small results alone, so a smaller error always keeps a share.
        """
        leaders = [candidate.fitted for candidate in distinct(self.pool.ranked(), 3)]
        errors = [fit.corrected_error for fit in leaders]
        by_error = squared_error / (np.mean(errors) if self.space.runs.finest is None else np.min(errors))
        by_score = np.exp(min(2 * (np.mean([fit.loo_log_density for fit in leaders]) - log_score), 50))
        kept = min(heuristics.TOLERATED_LOSS / max(by_error, by_score), 1.0) ** heuristics.DISCOUNT_POWER
        return float(max(kept, 1 - by_error**heuristics.SAVING_POWER))

    def _promote(self, rung: int) -> None:
        """Successive halving: the better half goes on to more rows, from where it stood."""
        if self.clock.expired():
            return
        space = self._sample(self.sizes[rung])
        count = self.budget.finalists * 2 ** (len(self.sizes) - 1 - rung)
        tolerance = self.budget.tolerance * len(space.runs) / 150
        options = OptimiserOptions(self.budget.iterations // 2, tolerance, clock=self.clock)
        journal, stated = self.journal.within(space.runs), self.pool.stated

        def refitted(earlier: Candidate) -> Candidate:
            starts = [earlier.fitted.theta]
            with one_thread():
                return attempt(
                    earlier.structure,
                    earlier.recipe,
                    space,
                    lambda _: starts,
                    options,
                    journal,
                    stated,
                    self.pool.plain_error,
                )

        # Threads share the rows and start at once, and large factorisations release the interpreter's lock.
        promoted = Parallel(self.n_jobs, prefer="threads")(
            map(delayed(refitted), distinct(self.ranked(), count))
        )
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

    def plain(self) -> Candidate:
        """The GP that one would have fitted with no search."""
        structure = self.pool.space.plain
        return next((c for c in self.candidates() if c.structure == structure and c.fit), self.ranked()[0])
