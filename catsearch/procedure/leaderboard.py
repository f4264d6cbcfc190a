"""Candidates as a table. Every score in it took part in choosing, so none is expected performance."""

from typing import Any

import numpy as np
import pandas as pd

from catsearch.data.schema import Schema
from catsearch.gp import criteria
from catsearch.members import Member
from catsearch.model.front import CLOSED_FORM, ROHMER, on_front
from catsearch.search.candidate import Candidate

_SCORES = [
    "weight", "log_evidence", "bic", "nll", "n_parameters", "loo_q2", "loo_iae", "loo_pva", "refit_q2",
    "refit_coverage", "refit_coverage_error", "refit_instability", "rows", "steps", "seconds",
]  # fmt: skip


def leaderboard(
    rows: list[dict[str, Any]], front: tuple[str, ...] | None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table, and the criteria of its front: those asked for if they were measured."""
    rows = [{"weight": 0.0, "hypothesis": "", "failure": "", "status": ""} | row for row in rows]
    columns: dict[str, Any] = {"structure": [row["structure"] for row in rows]}
    columns |= {name: np.array([row.get(name, np.nan) for row in rows], dtype=float) for name in _SCORES}
    columns["pareto"] = False
    columns |= {name: [row[name] for row in rows] for name in ("hypothesis", "failure", "status")}
    table = pd.DataFrame(columns).rename_axis("candidate")
    measured = [
        names
        for names in (front, ROHMER)
        if names and np.isfinite(sum(columns[name] for name in names)).any()
    ]
    front = measured[0] if measured else CLOSED_FORM
    return table.assign(pareto=on_front(table, front)), front


def member_row(member: Member, schema: Schema) -> dict[str, Any]:
    """Of a member that is no candidate of the search, and so has no evidence."""
    left_out, y = member.left_out, member.runs.y
    standardised = (member.transform.forward(y)[0] - left_out.mean) / np.sqrt(left_out.variance)
    return {
        "structure": member.describe(schema),
        "loo_q2": criteria.q2(y, member.transform.inverse(left_out.mean)),
        "loo_iae": criteria.iae(criteria.central_levels(standardised)),
        "loo_pva": criteria.pva(standardised),
        "rows": len(y),
        "status": "converged",
    }


def candidate_row(candidate: Candidate, schema: Schema) -> dict[str, Any]:
    row = {"structure": candidate.structure.describe(schema)}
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
