"""How much weight to move from the search's leaders to the plain models."""

from typing import NamedTuple

import numpy as np

from catsearch.model.law import Law

USUAL_SHARE = 0.7
# With no outer folds to tell a noisy simulator, where the plain models do harm, from an experiment.
UNCHECKED_SHARE = 0.35
_SHARES = np.linspace(0, 1, 11)


class Shares(NamedTuple):
    """Two sets of weights over the members. `fallback` sums to less than 1 where the plain models lag."""

    searched: np.ndarray
    fallback: np.ndarray

    def weights(self, share: float) -> np.ndarray:
        return (1 - share * self.fallback.sum()) * self.searched + share * self.fallback


def squared_errors(law: Law, shares: Shares, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each share of the grid, the weighted sum of squared errors on held-out rows."""
    predictions = np.array([shares.weights(share) for share in _SHARES]) @ law.member_moments()[0]
    return (y - predictions) ** 2 @ weights


def best_share(squares: list[np.ndarray], n_rows: int) -> float:
    """The posterior mean given these folds, to one decimal. Errors have heavy tails, so a row counts half."""
    total = np.sum([np.zeros(len(_SHARES)), *squares], axis=0) + 1e-300
    log_posterior = -n_rows / 4 * np.log(total / total.max()) - 0.5 * ((_SHARES - USUAL_SHARE) / 0.35) ** 2
    posterior = np.exp(log_posterior - log_posterior.max())
    return float(np.round(posterior @ _SHARES / posterior.sum(), 1))
