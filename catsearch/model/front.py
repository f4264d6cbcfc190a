"""The Pareto front of a leaderboard."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from catsearch.kernels.base import check_choice

# Each criterion, and whether more of it is better.
CRITERIA = {
    "log_evidence": True,
    "bic": False,
    "n_parameters": False,
    "loo_q2": True,
    "loo_iae": False,
    "loo_pva": False,
    "refit_q2": True,
    "refit_coverage_error": False,
    "refit_instability": False,
    "seconds": False,
}
ROHMER = ("bic", "refit_q2", "refit_coverage_error", "refit_instability")
CLOSED_FORM = ("bic", "loo_q2", "loo_iae", "n_parameters")


def on_front(leaderboard: pd.DataFrame, criteria: Sequence[str]) -> pd.Series:
    """Which rows no other beats on every criterion, among those that have them all on the most rows."""
    for name in criteria:
        check_choice("a criterion", name, list(CRITERIA))
    scored = leaderboard[leaderboard[list(criteria)].notna().all(axis=1)]
    scored = scored[scored["rows"] == scored["rows"].max()]
    costs = scored[list(criteria)].to_numpy(float) * [-1 if CRITERIA[name] else 1 for name in criteria]
    beaten = [np.any(np.all(costs <= cost, axis=1) & np.any(costs < cost, axis=1)) for cost in costs]
    return pd.Series(leaderboard.index.isin(scored.index[~np.array(beaten, dtype=bool)]), leaderboard.index)
