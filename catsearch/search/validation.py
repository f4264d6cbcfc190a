"""Scores from rows that the search had not seen."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catsearch.data.runs import Runs
from catsearch.gp import criteria
from catsearch.model.calibration import Calibration
from catsearch.model.law import Law
from catsearch.search.calibrate import Spread, corrected, fitted_spread
from catsearch.search.fallback import USUAL_SHARE, best_share, squared_errors
from catsearch.search.folds import FoldResult, Refit

_ENDS = np.array([0.025, 0.975])


class Outcome(NamedTuple):
    fallback: float
    calibration: Calibration
    held_out: pd.DataFrame


def held_out_table(law: Law, y: np.ndarray) -> pd.DataFrame:
    """`level` is that of the narrowest central interval that holds the result."""
    mean, std = law.moments()
    lower, upper = law.quantiles(_ENDS).T
    level = np.abs(2 * law.probabilities(y, np.random.default_rng(0).random(len(y))) - 1)
    return pd.DataFrame(
        {"observed": y, "mean": mean, "std": std, "lower": lower, "upper": upper, "level": level}
    )


def learn_from_folds(folds: list[FoldResult], runs: Runs, own: Spread) -> Outcome:
    """The fallback and calibration from all folds, and each fold's rows scored with those from the others."""

    def law(fold: FoldResult, share: float, spread: Spread) -> Law:
        return replace(fold.law, weights=fold.shares.weights(share), calibration=spread.calibration)

    squares, shortfalls = [], []
    for fold in folds:
        usual, y = law(fold, USUAL_SHARE, fold.spread), runs.y[fold.rows]
        squares.append(squared_errors(usual, fold.shares, y, runs.weights[fold.rows]))
        shortfalls.append(np.subtract(fitted_spread([usual], [y]), fold.spread))
    n_rows, tables = sum(len(fold.rows) for fold in folds), []
    for k, fold in enumerate(folds):
        share = best_share(squares[:k] + squares[k + 1 :], n_rows - len(fold.rows))
        spread = corrected(fold.spread, shortfalls[:k] + shortfalls[k + 1 :])
        table = held_out_table(law(fold, share, spread), runs.y[fold.rows])
        plain = fold.law.member_moments()[0][fold.plain]
        tables.append(table.assign(plain_gp=plain, random_forest=fold.forest, fold=k, run=fold.rows))
    held_out = pd.concat(tables).sort_values("run", ignore_index=True)
    return Outcome(best_share(squares, n_rows), corrected(own, shortfalls).calibration, held_out)


def scores_of(held_out: pd.DataFrame, source: str) -> dict[str, Any]:
    y, mean = held_out["observed"].to_numpy(), held_out["mean"].to_numpy()
    scores = {
        "q2": criteria.q2(y, mean),
        "iae": criteria.iae(held_out["level"].to_numpy()),
        "pva": criteria.pva((y - mean) / np.maximum(held_out["std"].to_numpy(), 1e-12 * y.std() + 1e-300)),
        "coverage": _coverage(held_out),
        "rmse": float(np.sqrt(np.mean((y - mean) ** 2))),
        "rows": len(y),
        "source": source,
    }
    rivals = [name for name in ("plain_gp", "random_forest") if name in held_out]
    return scores | {f"q2_{name}": criteria.q2(y, held_out[name].to_numpy()) for name in rivals}


def _coverage(held_out: pd.DataFrame) -> float:
    return float(held_out["observed"].between(held_out["lower"], held_out["upper"]).mean())


def refit_criteria(
    repeats: list[list[tuple[np.ndarray, Refit]]], y: np.ndarray, correlations: list[np.ndarray]
) -> dict[str, float]:
    """Rohmer's criteria for one candidate: each pooled over the folds of a repeat, then the median repeat."""
    scores = []
    for folds in repeats:
        pooled = pd.concat([held_out_table(refit.law, y[rows]) for rows, refit in folds])
        drifts = [
            np.mean((whole - part)[np.triu_indices(len(whole), 1)] ** 2)
            for _, refit in folds
            for whole, part in zip(correlations, refit.correlations, strict=True)
            if len(whole) > 1
        ]
        q2 = criteria.q2(pooled["observed"].to_numpy(), pooled["mean"].to_numpy())
        scores.append((q2, _coverage(pooled), np.mean(drifts) if drifts else 0.0))
    q2, coverage, instability = np.median(scores, axis=0)
    return {
        "refit_q2": q2,
        "refit_coverage": coverage,
        "refit_coverage_error": abs(coverage - 0.95),
        "refit_instability": instability,
    }
