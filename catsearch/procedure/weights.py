"""Model-averaging weights."""

import numpy as np

from catsearch.search.candidate import Candidate
from catsearch.search.ranking import distinct, scorer_for

# Laplace evidence at an optimum is overconfident, and the true model is never among the candidates.
TEMPERATURE = 10.0
_SMALLEST_WEIGHT = 0.01


def average_weights(ranked: list[Candidate], rule: str, most: int) -> dict[Candidate, float]:
    """Positive weights that sum to 1, for at most `most` candidates."""
    score = scorer_for(ranked)
    if rule == "bic":
        ranked = sorted(ranked, key=lambda candidate: candidate.fitted.bic)
    members = distinct(ranked, most)
    if rule == "stacking":
        weights = _stacked(np.array([member.fitted.loo_log_density for member in members]))
    else:
        scores = np.array([-member.fitted.bic / 2 if rule == "bic" else score(member) for member in members])
        weights = np.exp(-(((scores - scores.max()) / TEMPERATURE) ** 2))
    weights[weights < _SMALLEST_WEIGHT * weights.sum()] = 0
    return {member: weight for member, weight in zip(members, weights / weights.sum(), strict=True) if weight}


def _stacked(log_density: np.ndarray) -> np.ndarray:
    """The mixture weights with the best leave-one-out log score (Yao et al. 2018), by EM."""
    density = np.exp(log_density - log_density.max(axis=0))
    weights = np.full(len(density), 1 / len(density))
    for _ in range(300):
        weights *= np.mean(density / (weights @ density), axis=1)
    return weights
