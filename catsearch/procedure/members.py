"""The one procedure that turns runs into members. The final fit calls it, and so does every fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from catsearch.clock import EXPIRED, Clock, Interrupted, plain_interrupts
from catsearch.data.runs import Runs
from catsearch.ensemble.average import Ensemble
from catsearch.errors import InputError
from catsearch.estimation.fit import rescored
from catsearch.estimation.nsga2 import Tradeoff, nsga2
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.gp.estimate import Estimate
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.threads import one_thread
from catsearch.members import GaussianProcess, Member
from catsearch.procedure.calibrate import Dispersion, own_dispersion
from catsearch.procedure.fallback import Shares, fallback_weights, left_out_errors
from catsearch.procedure.weights import average_weights
from catsearch.search.budget import Budget
from catsearch.search.candidate import Candidate, Recipe
from catsearch.search.hypotheses import Hypotheses
from catsearch.search.journal import Journal
from catsearch.search.ranking import distinct
from catsearch.search.run import Search
from catsearch.space.bound import BoundSpace

_BYTES_FOR_MEMBERS = 8e8


class NothingFitted(InputError):
    """Every candidate failed."""


class Plan(NamedTuple):
    """What the procedure is told beside the runs."""

    budget: Budget
    seed: int
    fallback: float  # the committee's share of the weight, until held-out rows have set it
    known: tuple[Recipe, ...] = ()  # an earlier search's leaders, to start from
    whole_front: bool = True  # if not, NSGA-II runs only where it can change the answers
    n_jobs: int = 1


@dataclass(frozen=True, eq=False)
class Selection:
    """The members that some runs give, and the record of how they were found."""

    members: list[Member]  # the leader first, and those that are no candidates last
    sources: list[Candidate]  # of the members that are candidates
    shares: Shares
    plain: int  # the member that is the plain GP
    dispersion: Dispersion  # from the runs' own residuals
    tradeoff: Tradeoff | None  # of the leader
    candidates: list[Candidate]  # all that were tried, best first
    leaders: list[Candidate]  # the best that are no near copies of each other
    explored: Runs  # the sample on which they were first fitted
    hypotheses: Hypotheses
    complete: bool

    def ensemble(self, fallback: float) -> Ensemble:
        """The average in which the committee has this share."""
        return Ensemble(self.members, self.shares.weights(fallback))


def fit_members(
    space: BoundSpace,
    plan: Plan,
    clock: Clock,
    journal: Journal,
    progress: Callable[[float], None] = lambda share: None,
) -> Selection:
    """Search the structures on the space's runs, and weigh and calibrate the best.

    Raises
    ------
    NothingFitted
        If no structure suits the runs.
    Interrupted
        On Ctrl-C, with the `Selection` from the candidates that were finished.
    """
    search = Search(space, plan.budget, plan.seed, clock, journal, plan.n_jobs)
    with one_thread():
        try:
            with plain_interrupts():
                search.run(list(plan.known), progress)
                if not search.ranked():
                    failure = next(iter(search.pool.candidates.values())).failure
                    raise NothingFitted(
                        f"No model could be fitted ({failure}). Check the table for extreme values."
                    )
                return _select(search, plan, clock)
        except KeyboardInterrupt:
            if not search.ranked():
                raise
            raise Interrupted(replace(_select(search, plan, EXPIRED), complete=False)) from None


def _select(search: Search, plan: Plan, clock: Clock) -> Selection:
    space, runs, candidates = search.space, search.space.runs, search.candidates()
    most = min(plan.budget.members, max(int(_BYTES_FOR_MEMBERS / (8 * len(runs) ** 2)), 1))
    searched = average_weights(search.ranked(), space.definition.weights, most)
    latest = {candidate.structure: candidate for candidate in candidates if candidate.fit}
    committee = list(dict.fromkeys(latest[c.structure] for c in search.committee if c.structure in latest))
    kinds = () if runs.constant else space.definition.members
    others = [space.member_kinds[kind].fit(runs, plan.seed) for kind in kinds]
    errors: dict[Candidate | Member, float] = {
        c: search.pool.candidates[c.structure].fitted.corrected_error for c in committee
    }
    errors |= {member: float(np.mean(runs.weights * left_out_errors(member) ** 2)) for member in others}
    fallback = fallback_weights({key: search.discount(error) for key, error in errors.items()})

    leader = max(searched, key=searched.__getitem__)
    sources = list(
        dict.fromkeys([leader, *searched, *(c for c in committee if c in fallback), search.plain()])
    )
    weighted: list[dict] = [searched, fallback]
    shares = Shares(
        *(np.array([weights.get(key, 0.0) for key in [*sources, *others]]) for weights in weighted)
    )
    plain = sources.index(search.plain())
    moved, tradeoff = _trade_off(leader, space, plan, clock)
    sources[0] = moved
    members = [GaussianProcess(Estimate(c.structure, c.fitted.theta), runs) for c in sources] + others
    refits = plan.budget.refits if len(search.sizes) == 1 and not clock.expired() else 0
    with np.errstate(all="ignore"):
        usual = Ensemble(members, shares.weights(plan.fallback)).without_idle()
        dispersion = own_dispersion(usual, refits, plan.seed)
    return Selection(
        members=members,
        sources=sources,
        shares=shares,
        plain=plain,
        dispersion=dispersion,
        tradeoff=tradeoff,
        candidates=[moved if c is leader else c for c in candidates],
        leaders=[moved if c is leader else c for c in distinct(search.ranked(), plan.budget.members)],
        explored=search.pool.space.runs,
        hypotheses=search.hypotheses,
        complete=search.complete,
    )


def _trade_off(
    leader: Candidate, space: BoundSpace, plan: Plan, clock: Clock
) -> tuple[Candidate, Tradeoff | None]:
    """The leader at the hyperparameters that NSGA-II picks, with the scores that it has there."""
    budget, runs = plan.budget, space.runs
    # On many rows the front shrinks to the optimum, and each of its points would cost as much as a fit.
    if not budget.population or len(runs) > 2 * budget.rows or runs.constant or clock.expired():
        return leader, None
    objective, optimum = PenalisedLikelihood(Likelihood(leader.structure, runs)), leader.fitted
    try:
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
