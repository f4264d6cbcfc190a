"""The Pareto front of a leaderboard."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from catsearch.options import check_choice

# Each criterion, and whether more of it is better.
CRITERIA = {
    "log_evidence": True,
    "bic": False,
    "n_parameters": False,
    "loo_rmse": False,
    "miscalibration": False,
    "loo_q2": True,
    "loo_iae": False,
    "loo_pva": False,
    "refit_q2": True,
    "refit_coverage_error": False,
    "refit_instability": False,
    "seconds": False,
}
ROHMER = ("bic", "refit_q2", "refit_coverage_error", "refit_instability")
TRADE_OFF = ("loo_rmse", "n_parameters", "miscalibration")  # measured on the same rows for all candidates


def on_front(leaderboard: pd.DataFrame, criteria: Sequence[str], ties: bool = True) -> pd.Series:
    """Which rows no other beats on every criterion, among those that have them all on the most rows.

    Without `ties`, of rows that are equal on all of them only the first counts.
    """
    for name in criteria:
        check_choice("a criterion", name, list(CRITERIA))
    costs = np.column_stack(
        [leaderboard[name].to_numpy(float) * (-1 if CRITERIA[name] else 1) for name in criteria]
    )
    rows = 0.0 if set(criteria) <= set(TRADE_OFF) else leaderboard["rows"].to_numpy(float)
    sizes = np.where(np.isnan(costs).any(axis=1), -1, rows)
    front = (sizes >= 0) & (sizes == sizes.max())
    rivals = costs[front]
    for row in np.flatnonzero(front):
        front[row] = not np.any(np.all(rivals <= costs[row], axis=1) & np.any(rivals < costs[row], axis=1))
    if not ties:
        front[front] = ~pd.DataFrame(costs[front]).duplicated()
    return pd.Series(front, leaderboard.index)
