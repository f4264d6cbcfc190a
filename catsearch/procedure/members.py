"""The one procedure that turns runs into members. The final fit calls it, and so does every fold."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from catsearch.clock import EXPIRED, Clock, Interrupted, plain_interrupts
from catsearch.data.runs import Runs
from catsearch.ensemble.average import Ensemble
from catsearch.errors import InputError
from catsearch.estimation.fit import rescored
from catsearch.estimation.floors import DEFAULT_FLOORS
from catsearch.estimation.nsga2 import Tradeoff, nsga2
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.sites import settle
from catsearch.gp.threads import one_thread
from catsearch.kernels import Structure
from catsearch.levels.bridge import with_bridges
from catsearch.members import GaussianProcess, Member
from catsearch.model.records import Suspect
from catsearch.procedure.challengers import challengers, error_ratio, left_out_error
from catsearch.procedure.leaderboard import trade_off
from catsearch.procedure.suspects import beyond_skew, by_result, by_value
from catsearch.procedure.weights import SEARCHED, average_weights, member_weights, prior_weights
from catsearch.search.budget import Budget
from catsearch.search.candidate import Candidate, Recipe
from catsearch.search.hypotheses import Hypotheses
from catsearch.search.journal import Journal
from catsearch.search.ranking import distinct
from catsearch.search.run import Search
from catsearch.space.bound import BoundSpace
from catsearch.space.moves import Move

_BYTES_FOR_MEMBERS = 8e8


class NothingFitted(InputError):
    """Every candidate failed."""


class Plan(NamedTuple):
    """What the procedure is told beside the runs."""

    budget: Budget
    seed: int
    known: tuple[Recipe, ...] = ()  # an earlier search's leaders, to start from
    whole_front: bool = True  # if not, NSGA-II runs only where it can change the answers
    n_jobs: int = 1


@dataclass(frozen=True, eq=False)
class Selection:
    """The members that some runs give, and the record of how they were found."""

    members: list[Member]  # the leader first, and those that are no candidates last
    sources: list[Candidate]  # of the members that are candidates
    parts: dict[str, np.ndarray]  # each part's weights over the members
    prior: dict[str, float]  # over the parts
    committee: tuple[str, ...]  # the parts that are plain models
    plain: int  # the member that is the plain GP
    tradeoff: Tradeoff | None  # of the leader
    traded: tuple[Candidate, Member] | None  # the leader at the point that NSGA-II picked, if that differs
    candidates: list[Candidate]  # all that were tried, best first
    leaders: list[Candidate]  # the best that are no near copies of each other
    explored: Runs  # the sample on which they were first fitted
    first_fits: list[Candidate]  # as they were fitted there
    trade_offs: dict[Structure, dict[str, float]]  # of each fitted candidate, on that sample
    hypotheses: Hypotheses
    suspects: list[Suspect]  # the runs that the members were fitted without
    complete: bool

    def ensemble(self, weights: dict[str, float] | None = None) -> Ensemble:
        """The uncalibrated average under these weights of the parts, or else under the prior ones."""
        return Ensemble.guarded(self.members, member_weights(self.parts, weights or self.prior))

    def with_traded_leader(self) -> Selection:
        """The same, with the leader at the point that NSGA-II picked."""
        if self.traded is None:
            return self
        (candidate, member), leader = self.traded, self.sources[0]

        def swapped(candidates: list[Candidate]) -> list[Candidate]:
            return [candidate if one is leader else one for one in candidates]

        return replace(
            self,
            members=[member, *self.members[1:]],
            sources=swapped(self.sources),
            candidates=swapped(self.candidates),
            leaders=swapped(self.leaders),
            traded=None,
        )


def fit_members(
    space: BoundSpace,
    plan: Plan,
    clock: Clock,
    journal: Journal,
    progress: Callable[[float], None] = lambda share: None,
) -> Selection:
    """Search the structures on the space's runs, and weigh the best.

    Raises
    ------
    NothingFitted
        If no structure suits the runs.
    Interrupted
        On Ctrl-C, with the `Selection` from the candidates that were finished.
    """
    with one_thread():
        with plain_interrupts():
            search, suspects = _without_suspects(space, plan, clock, journal)
        try:
            with plain_interrupts():
                search.run(list(plan.known), progress)
                if not search.ranked():
                    failure = next(iter(search.pool.candidates.values())).failure
                    raise NothingFitted(
                        f"No model could be fitted ({failure}). Check the table for extreme values."
                    )
                return _select(search, suspects, plan, clock)
        except KeyboardInterrupt:
            if not search.ranked():
                raise
            raise Interrupted(replace(_select(search, suspects, plan, EXPIRED), complete=False)) from None


def _without_suspects(
    space: BoundSpace, plan: Plan, clock: Clock, journal: Journal
) -> tuple[Search, list[Suspect]]:
    """A search on the runs that can be believed. The pilots are its baselines, which it needs anyway."""

    def search_on(runs: Runs) -> Search:
        return Search(space.on(runs), plan.budget, plan.seed, clock, journal, plan.n_jobs)

    if not space.definition.outliers:
        return search_on(space.runs), []
    suspects = by_value(space.runs)
    rows = np.delete(np.arange(len(space.runs)), [suspect.row for suspect in suspects])
    search = search_on(runs := space.runs.only(rows))
    with np.errstate(all="ignore"):
        first = _pilots(search)
        gross = by_result(runs, first, lambda rest: _pilots(search_on(rest))) if first else []
        if gross and (pilot := _skewed_pilot(search_on(runs.without(np.array(gross))))):
            gross = beyond_skew(runs, gross, pilot)
    suspects += [Suspect(int(rows[k]), "result") for k in gross]
    return search_on(runs.without(np.array(gross))) if gross else search, sorted(suspects)


def _pilots(search: Search) -> list[Member]:
    """The search's baselines given all its runs, the likeliest first."""
    pool, pilots = search.pool, list[Member]()
    baselines = [] if pool.out_of_time() else map(pool.baseline, range(len(pool.space.baselines)))
    for candidate in sorted((c for c in baselines if c.fit), key=lambda c: -c.score):
        with suppress(FloatingPointError):
            pilots.append(GaussianProcess(candidate.fitted.estimate, search.space.runs))
    return pilots


def _skewed_pilot(search: Search) -> Member | None:
    """The plain GP on the asinh scale, if the runs make that the likelier one."""
    pool = search.pool
    if pool.out_of_time() or "asinh" not in pool.space.outputs or not (plain := pool.baseline(0)).fit:
        return None
    skewed = pool.step(plain, Move("output", "asinh"))
    with suppress(FloatingPointError):
        if skewed.score > plain.score:
            return GaussianProcess(skewed.fitted.estimate, search.space.runs)
    return None


def _select(search: Search, suspects: list[Suspect], plan: Plan, clock: Clock) -> Selection:
    space, runs, candidates = search.space, search.space.runs, search.candidates()
    most = min(plan.budget.members, max(int(_BYTES_FOR_MEMBERS / (8 * len(runs) ** 2)), 1))
    searched = average_weights(search.ranked(), space.definition.weights, most, runs)
    latest = {candidate.structure: candidate for candidate in candidates if candidate.fit}
    committee = {name: latest[c.structure] for name, c in search.committee.items() if c.structure in latest}
    explored = {name: search.pool.candidates[c.structure].fitted for name, c in committee.items()}
    discounts = {
        name: search.discount(fit.corrected_error, fit.loo_log_density.mean())
        for name, fit in explored.items()
    }
    leader = max(searched, key=searched.__getitem__)
    first = GaussianProcess(leader.fitted.estimate, runs)
    if runs.descriptors:
        first = GaussianProcess(first.estimate, runs := with_bridges(runs, first))
    others = {
        kind: space.member_kinds[kind].fit(runs, plan.seed)
        for kind in (() if runs.constant else space.definition.members)
    }
    discounts |= {kind: search.discount(left_out_error(member)) for kind, member in others.items()}
    rivals = {} if runs.constant else challengers(first, space.definition, plan.seed, clock)
    ratios = {name: error_ratio(member, first) for name, member in rivals.items()}
    prior, others = prior_weights(discounts, ratios), others | rivals

    sources = list(
        dict.fromkeys(
            [leader, *searched, *(c for name, c in committee.items() if name in prior), search.plain()]
        )
    )
    members = [first, *(GaussianProcess(c.fitted.estimate, runs) for c in sources[1:]), *others.values()]
    every: list[Candidate | Member] = [*sources, *others.values()]
    parts = {SEARCHED: np.array([searched.get(c, 0.0) for c in sources] + [0.0] * len(others))}
    parts |= {
        name: np.array([one is own for one in every], float)
        for name, own in (committee | others).items()
        if name in prior
    }
    traded, tradeoff = _traded_by_nsga2(leader, space, plan, clock)
    selection = Selection(
        members=members,
        sources=sources,
        parts=parts,
        prior=prior,
        committee=tuple(discounts),
        plain=sources.index(search.plain()),
        tradeoff=tradeoff,
        traded=None if traded is leader else (traded, GaussianProcess(traded.fitted.estimate, runs)),
        candidates=candidates,
        leaders=distinct(search.ranked(), plan.budget.members),
        explored=search.pool.space.runs,
        first_fits=search.pool.ranked(),
        trade_offs={c.structure: trade_off(c.fitted, search.pool.space.runs) for c in search.pool.ranked()},
        hypotheses=search.hypotheses,
        suspects=suspects,
        complete=search.complete,
    )
    # Floors or a rule of the user's own are obeyed. Otherwise held-out rows decide.
    return selection if space.definition.estimation == DEFAULT_FLOORS else selection.with_traded_leader()


def _traded_by_nsga2(
    leader: Candidate, space: BoundSpace, plan: Plan, clock: Clock
) -> tuple[Candidate, Tradeoff | None]:
    """The leader at the hyperparameters that NSGA-II picks, with the scores that it has there."""
    budget, runs = plan.budget, space.runs
    # On many rows the front shrinks to the optimum, and each of its points would cost as much as a fit.
    if not budget.population or len(runs) > 2 * budget.rows or runs.constant or clock.expired():
        return leader, None
    objective, optimum = PenalisedLikelihood(Likelihood(leader.structure, runs)), leader.fitted
    objective.likelihood.use(optimum.sites if optimum.n_rows == len(runs) else None)
    try:
        settle(objective.likelihood, optimum.theta, update=False)
        tradeoff = nsga2(
            objective,
            optimum.theta,
            budget.population,
            budget.generations,
            plan.seed,
            clock,
            floors=space.definition.estimation,
            stop_at_floor=not plan.whole_front,
        )
        if not np.array_equal(tradeoff.theta, optimum.theta):
            with np.errstate(all="ignore"):
                leader = replace(leader, fit=rescored(objective, optimum, tradeoff.theta))
    except FloatingPointError:  # hyperparameters from fewer rows may need extra jitter on all
        return leader, None
    return leader, tradeoff
