"""The candidates fitted on one set of rows. No structure is fitted twice."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from catsearch import heuristics
from catsearch.estimation.fit import OptimiserOptions, fit
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.estimation.starts import cold_starts, inherited_starts
from catsearch.estimation.stated import EstimationSettings, stated_starts, suited_to
from catsearch.gp.likelihood import Likelihood
from catsearch.kernels import LevelKernel, Structure
from catsearch.search.candidate import Candidate, Recipe
from catsearch.search.journal import Journal
from catsearch.search.ranking import ranked
from catsearch.space.bound import BoundSpace
from catsearch.space.moves import Move, Parent

_PARENTS_KEPT = 8
# Any other error is a bug, and must not pass for a structure that does not suit the runs.
NUMERICAL_FAILURES = (FloatingPointError, OverflowError, np.linalg.LinAlgError, MemoryError)


def attempt(
    structure: Structure,
    recipe: Recipe,
    space: BoundSpace,
    starts: Callable[[Likelihood], list[np.ndarray]],
    options: OptimiserOptions,
    journal: Journal,
    stated: Collection[LevelKernel] = (),
    plain_error: float = 1.0,
) -> Candidate:
    """Fit one structure. A numerical failure is a result, and never ends the search.

    `plain_error` is the plain GP's mean squared leave-one-out error, over the variance of y.
    """
    try:
        with np.errstate(all="ignore"):
            objective = PenalisedLikelihood(Likelihood(structure, space.runs))
            result = journal.recall(objective) or journal.record(
                fit(objective, starts(objective.likelihood), options)
            )
    except NUMERICAL_FAILURES as error:
        return Candidate(structure, recipe, failure=f"{type(error).__name__}: {error}")
    slots = objective.likelihood.layout.slots
    cost = sum(slot.kernel.naming_cost() for slot in slots if not slot.term and slot.kernel not in stated)
    # A transform or varying noise can look likely by writing off the large results, and then predicts y
    # badly.
    if structure.output != "none" or structure.noise:
        cost += result.n_rows * max((1 - result.loo_q2) / (heuristics.WRITTEN_OFF * plain_error) - 1, 0.0)
    return Candidate(structure, recipe, result, result.log_evidence - cost)


class CandidatePool:
    def __init__(
        self,
        space: BoundSpace,
        options: OptimiserOptions,
        seed: int,
        journal: Journal,
        stated: Collection[LevelKernel] = (),
        hopeless_gap: float = heuristics.HOPELESS_GAP,
    ) -> None:
        self.hopeless_gap = hopeless_gap
        self.space, self.options, self.seed, self.journal, self.stated = space, options, seed, journal, stated
        self.candidates: dict[Structure, Candidate] = {}
        self._parents: dict[Structure, Parent] = {}
        self._reached: dict[tuple[Candidate, Move], Structure | None] = {}

    def out_of_time(self) -> bool:
        return self.options.clock.expired()

    @property
    def plain_error(self) -> float:
        """No more than that of the mean, and never so small that a near tie among exact fits would count."""
        plain = self.candidates.get(self.space.plain)
        return (
            float(np.clip(1 - plain.fit.loo_q2, heuristics.NEARLY_EXACT**2, 1))
            if plain and plain.fit
            else 1.0
        )

    def ranked(self) -> list[Candidate]:
        return ranked(self.candidates.values())

    def parent(self, candidate: Candidate) -> Parent:
        structure = candidate.structure
        if (parent := self._parents.pop(structure, None)) is None:
            parent = Parent(
                replace(candidate.fitted.estimate, delta_method=False).posterior(self.space.runs),
                self.space,
                np.sqrt(1 - candidate.fitted.loo_q2),
            )
        self._parents = dict(list(self._parents.items())[-_PARENTS_KEPT:]) | {structure: parent}
        return parent

    def baseline(self, index: int) -> Candidate:
        def starts(likelihood: Likelihood) -> list[np.ndarray]:
            return cold_starts(likelihood.layout, 2, np.random.default_rng([self.seed, index]))

        baselines = self.space.baselines
        return self._fitted(
            baselines[min(index, len(baselines) - 1)], (Move("baseline", index),), starts, self.options
        )

    def given(self, index: int) -> Candidate:
        """One of the structures that the search space states."""
        runs = self.space.runs
        if index >= len(self.space.stated):
            return self.baseline(0)
        settings = suited_to(self.space.stated[index], EstimationSettings(seed=self.seed))
        return self._fitted(
            self.space.stated[index].given_outputs(runs.level_quantiles),
            (Move("given", index),),
            lambda likelihood: stated_starts(likelihood, settings),
            settings.options._replace(clock=self.options.clock),
        )

    def child(
        self, candidate: Candidate, move: Move, structure: Structure, patient: bool = False
    ) -> Candidate:
        """Fit what the move made of the candidate, starting from the candidate's own fit."""

        def starts(likelihood: Likelihood) -> list[np.ndarray]:
            parent, parent_fit = self.parent(candidate), candidate.fitted
            if likelihood.has_sites and (structure.link, structure.output) == (
                parent.structure.link,
                parent.structure.output,
            ):
                likelihood.use(parent_fit.sites)
            layouts = likelihood.layout, parent.posterior.layout
            return inherited_starts(layouts[0], parent_fit, layouts[1], lambda f: parent.hints[f].views)

        options = self.options._replace(hopeless=-np.inf if patient else candidate.score - self.hopeless_gap)
        if (
            patient
            and (earlier := self.candidates.get(structure))
            and earlier.fit
            and earlier.fit.status == "abandoned"
        ):
            self._continue(earlier, options, "patient")
        return self._fitted(structure, (*candidate.recipe, move), starts, options)

    def step(self, candidate: Candidate, move: Move) -> Candidate:
        """The child, or the candidate itself where the move does not apply or fails."""
        if (candidate, move) not in self._reached:  # recipes share their first moves
            self._reached[candidate, move] = self.parent(candidate).apply(move) if candidate.fit else None
        structure = self._reached[candidate, move]
        child = candidate if structure is None else self.child(candidate, move, structure, patient=True)
        return child if child.fit else candidate

    def polish(self, count: int) -> None:
        """Let the leaders that ran out of iterations go on, since a slow climb is often the highest."""
        options = self.options._replace(iterations=3 * self.options.iterations)
        for candidate in self.ranked()[:count]:
            if candidate.fitted.steps > self.options.iterations and not self.out_of_time():
                self._continue(candidate, options, "polish")

    def _continue(self, candidate: Candidate, options: OptimiserOptions, stage: str) -> None:
        """Go on from where a fit stopped, and keep the better of the two."""
        before = candidate.fitted

        def starts(likelihood: Likelihood) -> list[np.ndarray]:
            likelihood.use(before.sites)
            return [before.theta]

        terms = self.space, starts, options, self.journal.within(stage), self.stated, self.plain_error
        after = attempt(candidate.structure, candidate.recipe, *terms)
        if after.fit and (after.score > candidate.score or before.status == "abandoned"):
            steps, seconds = before.steps + after.fit.steps, before.seconds + after.fit.seconds
            self.candidates[candidate.structure] = replace(
                after, fit=replace(after.fit, steps=steps, seconds=seconds)
            )
            self._parents.pop(candidate.structure, None)

    def replay(self, recipe: Recipe) -> Candidate:
        """Make the recipe's moves on these rows."""
        first = recipe[0]
        candidate = self.given(first.option) if first.kind == "given" else self.baseline(first.option)
        for move in recipe[1:]:
            candidate = self.step(candidate, move)
        return candidate

    def _fitted(
        self,
        structure: Structure,
        recipe: Recipe,
        starts: Callable[[Likelihood], list[np.ndarray]],
        options: OptimiserOptions,
    ) -> Candidate:
        if structure not in self.candidates:
            arguments = self.space, starts, options, self.journal, self.stated, self.plain_error
            self.candidates[structure] = attempt(structure, recipe, *arguments)
        return self.candidates[structure]
