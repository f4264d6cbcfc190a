"""How much weight to move from the search's leaders to the plain models."""

from typing import NamedTuple, TypeVar

import numpy as np

from catsearch.ensemble.predictive import Predictive
from catsearch.members import Member
from catsearch.search.run import SMALLEST_DISCOUNT

USUAL_SHARE = 0.7
# With no outer folds to tell a noisy simulator, where the plain models do harm, from an experiment.
UNCHECKED_SHARE = 0.35
_Key = TypeVar("_Key")
_SHARES = np.linspace(0, 1, 11)


class Shares(NamedTuple):
    """Two sets of weights over the members. `fallback` sums to less than 1 where the plain models lag."""

    searched: np.ndarray
    fallback: np.ndarray

    def weights(self, share: float) -> np.ndarray:
        return (1 - share * self.fallback.sum()) * self.searched + share * self.fallback


def fallback_weights(discounts: dict[_Key, float]) -> dict[_Key, float]:
    """Equal weights on the plain models, each times its discount.

    On noisy runs their errors are as small as the leaders' and partly cancel them, whatever the
    evidence says. On exact runs they would swamp the leaders' accuracy.
    """
    return {key: kept / len(discounts) for key, kept in discounts.items() if kept > SMALLEST_DISCOUNT}


def left_out_errors(member: Member) -> np.ndarray:
    """Each result less its cross-validated median, over the standard deviation of y."""
    y = member.runs.y
    return (y - member.transform.inverse(member.left_out.mean)) / (y.std() or 1.0)


def squared_errors(predictive: Predictive, shares: Shares, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each share of the grid, the weighted sum of squared errors on held-out rows."""
    predictions = np.array([shares.weights(share) for share in _SHARES]) @ predictive.member_moments()[0]
    return (y - predictions) ** 2 @ weights


def best_share(squares: list[np.ndarray], n_rows: int) -> float:
    """The posterior mean given these folds, to one decimal. Errors have heavy tails, so a row counts half."""
    total = np.sum([np.zeros(len(_SHARES)), *squares], axis=0) + 1e-300
    log_posterior = -n_rows / 4 * np.log(total / total.max()) - 0.5 * ((_SHARES - USUAL_SHARE) / 0.35) ** 2
    posterior = np.exp(log_posterior - log_posterior.max())
    return float(np.round(posterior @ _SHARES / posterior.sum(), 1))
