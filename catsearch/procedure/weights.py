"""The one way to weigh: prior weights from the runs themselves, which held-out rows then correct.

Weights are shared out among *parts* that every fold has too: the search's leaders as one, and each plain
model of the committee.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from catsearch import heuristics
from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.members import GaussianProcess
from catsearch.search.candidate import Candidate
from catsearch.search.ranking import distinct, scorer_for

SEARCHED = "searched"
_PLACES = 200  # enough for a mean variance to within a tenth or so
_ROUNDED_CORNER = 0.1  # of the absolute value, over the typical error, so that the loss has a gradient


def average_weights(
    ranked: list[Candidate], rule: str, most: int, runs: Runs | None = None
) -> dict[Candidate, float]:
    """Within the searched part: positive weights that sum to 1, for at most `most` candidates.

    The evidence would hardly take notice of a few fine `runs` among many coarse ones. So there, a candidate
    counts inversely to its squared error on the fine runs, and to the variance that it leaves between them.
    """
    score = scorer_for(ranked)
    if rule == "bic":
        ranked = sorted(ranked, key=lambda candidate: candidate.fitted.bic)
    members = distinct(ranked, most)
    if rule == "stacking":
        weights = _stacked(np.array([member.fitted.loo_log_density for member in members]))
    else:
        scores = np.array([-member.fitted.bic / 2 if rule == "bic" else score(member) for member in members])
        weights = np.exp(-(((scores - scores.max()) / heuristics.TEMPERATURE) ** 2))
    if runs is not None and runs.finest is not None:
        doubts = np.array([one.fitted.corrected_error * _variance_between(one, runs) for one in members])
        weights *= np.round(doubts.min() / doubts, 6)
    weights[weights < heuristics.SMALLEST_WEIGHT * weights.sum()] = 0
    return {member: weight for member, weight in zip(members, weights / weights.sum(), strict=True) if weight}


def _variance_between(candidate: Candidate, runs: Runs) -> float:
    """The mean variance of a new fine run, over that of y, at places between random pairs of runs."""
    assert runs.finest is not None
    rng, (factor, level), (x, z) = np.random.default_rng(0), runs.finest, runs.points
    starts, ends = rng.integers(len(runs), size=(2, _PLACES))
    places = Points(x[starts] + rng.random((_PLACES, 1)) * (x[ends] - x[starts]), z[starts])
    places.z[:, factor] = level
    alone = Ensemble([GaussianProcess(candidate.fitted.estimate, runs)], np.ones(1))
    return float(np.mean((alone.predictive(places).std() / runs.deviation) ** 2)) + 1e-18


def prior_weights(discounts: dict[str, float], ratios: dict[str, float]) -> dict[str, float]:
    """Equal shares for the plain models, each times its discount, and the rest for the searched part.

    On noisy runs their errors are as small as the leaders' and partly cancel them, whatever the evidence
    says. On exact runs they would swamp the leaders' accuracy. Challengers then take
    their shares from all of those, by the `ratios` of their squared errors to the leaders'.
    """
    shares = {name: heuristics.COMMITTEE_SHARE * kept / len(discounts) for name, kept in discounts.items()}
    shares = {name: share for name, share in shares.items() if share > heuristics.SMALLEST_WEIGHT}
    odds = {
        name: round(heuristics.CHALLENGER_ODDS / max(ratio, 1e-3) ** heuristics.CHALLENGER_POWER, 3)
        for name, ratio in ratios.items()
    }
    shares = {SEARCHED: 1 - sum(shares.values())} | shares
    shares |= {name: odd for name, odd in odds.items() if odd > heuristics.SMALLEST_WEIGHT}
    return {name: share / sum(shares.values()) for name, share in shares.items()}


def member_weights(parts: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    """Over the members. The weight of a part that these runs did not give goes to the searched one.

    Where the leaders together get little, the lesser among them leave their shares to the others.
    """
    others = {name: weight for name, weight in weights.items() if name != SEARCHED and name in parts}
    share = sum(weight for name, weight in weights.items() if name not in others)
    leaders = parts[SEARCHED]
    kept = leaders * ((share * leaders >= heuristics.LEAST_LEADER) | (leaders == leaders.max()))
    return sum((weight * parts[name] for name, weight in others.items()), share * kept / kept.sum())


def stacked_weights(prior: dict[str, float], errors: np.ndarray) -> dict[str, float]:
    """Correct the prior by the held-out errors of each part, of shape (parts, rows).

    This is stacking (Breiman 1996) under a Dirichlet prior: the weights w on the simplex that minimise
    rows × log mean|wᵀ errors| - PRIOR_ROWS × Σ prior log w. With squares, a few wild rows would decide.
    """
    start = np.array(list(prior.values()))
    if len(prior) == 1 or not (typical := np.abs(start @ errors).mean()):
        return prior
    errors, rows = errors / typical, errors.shape[1]

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(logits)
        sizes = np.hypot(blend := weights @ errors, _ROUNDED_CORNER)
        slopes = rows * weights * (errors @ (blend / sizes)) / sizes.sum()
        value = rows * np.log(sizes.mean()) - heuristics.PRIOR_ROWS * start @ log_softmax(logits)
        return value, slopes - weights * slopes.sum() + heuristics.PRIOR_ROWS * (weights - start)

    found = softmax(minimize(loss, np.log(start), jac=True, method="L-BFGS-B", tol=1e-12).x)
    # Rounded, so that a change of units changes no weight.
    found = np.round(found, 3) * (found > heuristics.SMALLEST_WEIGHT)
    return dict(zip(prior, (found / found.sum()).tolist(), strict=True))


def _stacked(log_density: np.ndarray) -> np.ndarray:
    """The mixture weights with the best leave-one-out log score (Yao et al. 2018), by EM."""
    density = np.exp(log_density - log_density.max(axis=0))
    weights = np.full(len(density), 1 / len(density))
    for _ in range(300):
        weights *= np.mean(density / (weights @ density), axis=1)
    return weights
