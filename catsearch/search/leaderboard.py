"""Candidates as a table. Every score in it took part in choosing, so none is expected performance."""

from typing import Any

import numpy as np
import pandas as pd

from catsearch.data.schema import Schema
from catsearch.gp import criteria
from catsearch.model.front import CLOSED_FORM, ROHMER, on_front
from catsearch.search.candidates import Candidate

_SCORES = [
    "weight", "log_evidence", "bic", "nll", "n_parameters", "loo_q2", "loo_iae", "loo_pva", "refit_q2",
    "refit_coverage", "refit_coverage_error", "refit_instability", "rows", "steps", "seconds",
]  # fmt: skip


def leaderboard(
    candidates: list[Candidate],
    schema: Schema,
    extras: dict[Candidate, dict[str, Any]],
    front: tuple[str, ...] | None,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table, and the criteria of its front: those asked for if they were measured."""
    rows = [_row(candidate, schema) | extras.get(candidate, {}) for candidate in candidates]
    table = pd.DataFrame(rows, columns=["structure", *_SCORES, "pareto", "hypothesis", "failure"])
    table = table.astype(dict.fromkeys(_SCORES, float)).rename_axis("candidate")
    measured = [names for names in (front, ROHMER) if names and table[list(names)].notna().all(axis=1).any()]
    front = measured[0] if measured else CLOSED_FORM
    return table.assign(pareto=on_front(table, front)), front


def _row(candidate: Candidate, schema: Schema) -> dict[str, Any]:
    row = {"structure": candidate.structure.describe(schema), "weight": 0.0, "hypothesis": ""}
    if (fit := candidate.fit) is None:
        return row | {"failure": candidate.failure, "log_evidence": np.nan}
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
        "failure": "",
    }
