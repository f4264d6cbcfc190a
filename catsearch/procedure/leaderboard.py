"""Candidates as a table. Every score in it took part in choosing, so none is expected performance."""

from typing import Any

import numpy as np
import pandas as pd

from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.estimation.fit import Fit
from catsearch.gp import criteria
from catsearch.members import Member
from catsearch.model.description import in_words
from catsearch.model.front import TRADE_OFF, on_front
from catsearch.search.candidate import Candidate

_SCORES = [
    "weight", "log_evidence", "bic", "nll", "n_parameters", "loo_rmse", "miscalibration", "loo_q2", "loo_iae",
    "loo_pva", "refit_q2", "refit_coverage", "refit_coverage_error", "refit_instability", "rows", "steps",
    "seconds",
]  # fmt: skip


def leaderboard(
    rows: list[dict[str, Any]], front: tuple[str, ...] | None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table, and the criteria of its front: those asked for if they were measured."""
    rows = [{"weight": 0.0, "hypothesis": "", "failure": "", "status": ""} | row for row in rows]
    columns: dict[str, Any] = {name: [row[name] for row in rows] for name in ("structure", "description")}
    columns |= {name: np.array([row.get(name, np.nan) for row in rows], dtype=float) for name in _SCORES}
    columns["pareto"] = columns["simplest"] = False
    columns |= {name: [row[name] for row in rows] for name in ("hypothesis", "failure", "status")}
    table = pd.DataFrame(columns).rename_axis("candidate")
    if not (front and np.isfinite(sum(columns[name] for name in front)).any()):
        front = TRADE_OFF
    table["pareto"] = on_front(table, front, ties=False)
    if len(errors := pd.Series([row.get("error") for row in rows], dtype=float).dropna()):
        # The one-standard-error rule of Breiman et al. (1984).
        near = errors.index[errors <= errors.min() * rows[errors.idxmin()]["noise_margin"]]
        # Errors that are tied on the front are tied here, or the simplest could be off it.
        good = table[table["loo_rmse"] <= table.loc[near, "loo_rmse"].max()]
        good = good.sort_values(["n_parameters", "pareto", "loo_rmse"], ascending=[True, False, True])
        table.loc[good.index[0], "simplest"] = True
    return table, front


def trade_off(fit: Fit, runs: Runs) -> dict[str, float]:
    """The criteria of the default front. The error has two digits, since closer ones are ties."""
    squares, error = fit.loo_errors**2, float(np.sqrt(fit.corrected_error) * runs.y.std())
    return {
        "loo_rmse": float(f"{error:.2g}"),
        "error": error,
        "n_parameters": fit.n_parameters,
        "miscalibration": criteria.miscalibration(fit.loo_iae, fit.n_rows),
        "noise_margin": float(np.sqrt(1 + squares.std() / (squares.mean() or 1.0) / np.sqrt(len(squares)))),
    }


def member_row(member: Member, schema: Schema) -> dict[str, Any]:
    """Of a member that is no candidate of the search, and so has no evidence."""
    left_out, y = member.left_out, member.runs.y
    standardised = (member.transform.forward(y)[0] - left_out.mean) / np.sqrt(left_out.variance)
    return {
        "structure": member.describe(schema),
        "description": member.in_words(schema),
        "loo_q2": criteria.q2(y, member.transform.inverse(left_out.mean)),
        "loo_iae": criteria.iae(criteria.central_levels(standardised)),
        "loo_pva": criteria.pva(standardised),
        "rows": len(y),
        "status": "converged",
    }


def candidate_row(candidate: Candidate, schema: Schema) -> dict[str, Any]:
    row = {
        "structure": candidate.structure.describe(schema),
        "description": in_words(candidate.structure, schema),
    }
    if (fit := candidate.fit) is None:
        return row | {"failure": candidate.failure, "status": "failed"}
    return row | {
        "log_evidence": candidate.score,
        "bic": fit.bic,
        "nll": fit.nll,
        "n_parameters": fit.n_parameters,
        "loo_q2": fit.loo_q2,
        "loo_iae": fit.loo_iae,
        "loo_pva": criteria.pva(fit.loo_scores),
        "rows": len(fit.loo_errors),
        "steps": fit.steps,
        "seconds": fit.seconds,
        "status": fit.status,
    }
