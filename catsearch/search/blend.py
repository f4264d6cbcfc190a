"""The members of a search's average: its leaders, and the plain models that it can fall back on."""

import time
from typing import NamedTuple

import numpy as np

from catsearch.estimation.nsga2 import Tradeoff, nsga2
from catsearch.estimation.penalised import Penalised
from catsearch.gp.posterior import Posterior
from catsearch.model.ensemble import Ensemble
from catsearch.search.calibrate import Spread, own_spread
from catsearch.search.candidates import Candidate
from catsearch.search.fallback import Shares
from catsearch.search.selection import Search


class Blend(NamedTuple):
    candidates: list[Candidate]
    members: list[Posterior]
    shares: Shares
    plain: int  # the position of the plain GP
    spread: Spread  # from its own rows
    tradeoff: Tradeoff | None  # of the leader, which comes first


def blend(search: Search, whole_front: bool, share: float) -> Blend:
    """Calibrated at that share of fallback. Without `whole_front`, NSGA-II runs only if it can matter."""
    searched, fallback = search.weights(), search.fallback()
    leader = max(searched, key=searched.__getitem__)
    candidates = list(dict.fromkeys([leader, *searched, *fallback, search.plain()]))
    members = [search.posterior(candidate) for candidate in candidates]
    tradeoff = _tradeoff(search, members[0], whole_front)
    if tradeoff is not None and not np.array_equal(tradeoff.theta, members[0].theta):
        members[0] = Posterior(members[0].likelihood, tradeoff.theta, drifts=True)
    shares = Shares(
        *(np.array([weights.get(c, 0.0) for c in candidates]) for weights in (searched, fallback))
    )
    usual = Ensemble(members, shares.weights(share)).without_idle()
    affordable = len(search.sizes) == 1 and time.time() < search.deadline
    with np.errstate(all="ignore"):
        spread = own_spread(usual, search.budget.refits * affordable, search.seed)
    return Blend(candidates, members, shares, candidates.index(search.plain()), spread, tradeoff)


def _tradeoff(search: Search, leader: Posterior, whole_front: bool) -> Tradeoff | None:
    budget, runs = search.budget, search.scope.runs
    # On many rows the front shrinks to the optimum, and each of its points would cost as much as a fit.
    if (
        not budget.population
        or len(runs) > 2 * budget.rows
        or np.ptp(runs.y) == 0
        or time.time() > search.deadline
    ):
        return None
    try:
        return nsga2(
            Penalised(leader.likelihood),
            leader.theta,
            budget.population,
            budget.generations,
            search.seed,
            search.deadline,
            **search.scope.space.estimation.model_dump(),
            stop_at_floor=not whole_front,
        )
    except FloatingPointError:  # hyperparameters from fewer rows may need extra jitter on all
        return None
