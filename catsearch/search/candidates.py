"""The candidates fitted on one set of rows. No structure is fitted twice."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from catsearch.estimation.fit import Effort, Fit, fit
from catsearch.estimation.penalised import Penalised
from catsearch.estimation.starts import cold_starts, inherited_starts
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.kernels import LevelKernel, Structure
from catsearch.search.journal import Journal
from catsearch.search.merit import ranked
from catsearch.space.moves import Move, Parent
from catsearch.space.scope import Scope

HOPELESS = 35.0  # log evidence below the parent's
_PARENTS_KEPT = 8
_DENSEST_PILE = 1.5  # log density, in units of the standard deviation of y
Recipe = tuple[Move, ...]  # a "baseline" move, then the steps from it


@dataclass(frozen=True, eq=False)
class Candidate:
    structure: Structure
    recipe: Recipe
    fit: Fit | None = None
    score: float = -np.inf  # log evidence, less the costs that `attempt` charges
    failure: str = ""

    @property
    def fitted(self) -> Fit:
        assert self.fit, self.failure
        return self.fit


def attempt(
    structure: Structure,
    recipe: Recipe,
    scope: Scope,
    starts: Callable[[Likelihood], list[np.ndarray]],
    effort: Effort,
    journal: Journal,
    stated: Collection[LevelKernel] = (),
) -> Candidate:
    """Fit one structure. A failure is a result, and never ends the search."""
    try:
        with np.errstate(all="ignore"):
            objective = Penalised(Likelihood(structure, scope.runs))
            result = journal.recall(objective) or journal.record(
                fit(objective, starts(objective.likelihood), effort)
            )
    except (ArithmeticError, ValueError, MemoryError) as error:
        return Candidate(structure, recipe, failure=f"{type(error).__name__}: {error}")
    cost = sum(kernel.naming_cost() for _, kernel in structure.core.levels if kernel not in stated)
    # A transform can look likely on its own scale and still predict y far worse than its mean does.
    cost += result.n_rows * np.log(max((1 - result.loo_q2) / 1.5, 1.0))
    # A result that many runs share has a probability, not a density that can grow without bound.
    cost += np.maximum(result.loo_log_density[scope.runs.pile] - _DENSEST_PILE, 0).sum()
    return Candidate(structure, recipe, result, result.log_evidence - cost)


class Pool:
    def __init__(
        self, scope: Scope, effort: Effort, seed: int, journal: Journal, stated: Collection[LevelKernel] = ()
    ) -> None:
        self.scope, self.effort, self.seed, self.journal, self.stated = scope, effort, seed, journal, stated
        self.candidates: dict[Structure, Candidate] = {}
        self.stopped = False
        self._parents: dict[Structure, Parent] = {}

    @property
    def out_of_time(self) -> bool:
        self.stopped |= time.time() > self.effort.deadline
        return self.stopped

    def ranked(self) -> list[Candidate]:
        return ranked(self.candidates.values())

    def parent(self, candidate: Candidate) -> Parent:
        structure = candidate.structure
        if (parent := self._parents.pop(structure, None)) is None:
            parent = Parent(
                Posterior(Likelihood(structure, self.scope.runs), candidate.fitted.theta), self.scope
            )
        self._parents = dict(list(self._parents.items())[-_PARENTS_KEPT:]) | {structure: parent}
        return parent

    def baseline(self, index: int) -> Candidate:
        def starts(likelihood: Likelihood) -> list[np.ndarray]:
            return cold_starts(likelihood.layout, 2, np.random.default_rng([self.seed, index]))

        baselines = self.scope.baselines
        return self._fitted(
            baselines[min(index, len(baselines) - 1)], (Move("baseline", index),), starts, self.effort
        )

    def child(
        self, candidate: Candidate, move: Move, structure: Structure, patient: bool = False
    ) -> Candidate:
        """Fit what the move made of the candidate, starting from the candidate's own fit."""
        parent, parent_fit = self.parent(candidate), candidate.fitted

        def starts(likelihood: Likelihood) -> list[np.ndarray]:
            layouts = likelihood.layout, parent.posterior.layout
            return inherited_starts(layouts[0], parent_fit, layouts[1], lambda f: parent.hints[f].views)

        effort = self.effort._replace(hopeless=-np.inf if patient else candidate.score - HOPELESS)
        return self._fitted(structure, (*candidate.recipe, move), starts, effort)

    def step(self, candidate: Candidate, move: Move) -> Candidate:
        """The child, or the candidate itself where the move does not apply or fails."""
        structure = self.parent(candidate).apply(move) if candidate.fit else None
        child = candidate if structure is None else self.child(candidate, move, structure, patient=True)
        return child if child.fit else candidate

    def polish(self, count: int) -> None:
        """Let the leaders that ran out of iterations go on, since a slow climb is often the highest."""
        effort = self.effort._replace(iterations=3 * self.effort.iterations)
        for candidate in self.ranked()[:count]:
            if candidate.fitted.steps > self.effort.iterations and not self.out_of_time:
                before, journal = candidate.fitted, self.journal.within("polish")
                arguments = self.scope, lambda _, start=before.theta: [start], effort, journal, self.stated
                after = attempt(candidate.structure, candidate.recipe, *arguments)
                if after.fit and after.score > candidate.score:
                    steps, seconds = before.steps + after.fit.steps, before.seconds + after.fit.seconds
                    total = replace(after.fit, steps=steps, seconds=seconds)
                    self.candidates[candidate.structure] = replace(after, fit=total)
                    self._parents.pop(candidate.structure, None)

    def replay(self, recipe: Recipe) -> Candidate:
        candidate = self.baseline(recipe[0].option)
        for move in recipe[1:]:
            candidate = self.step(candidate, move)
        return candidate

    def _fitted(
        self,
        structure: Structure,
        recipe: Recipe,
        starts: Callable[[Likelihood], list[np.ndarray]],
        effort: Effort,
    ) -> Candidate:
        if structure not in self.candidates:
            arguments = self.scope, starts, effort, self.journal, self.stated
            self.candidates[structure] = attempt(structure, recipe, *arguments)
        return self.candidates[structure]
