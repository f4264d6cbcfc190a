"""What the outer folds' predictions come to, once they meet the held-out results."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from catsearch.data.runs import Runs
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.predictive import Predictive
from catsearch.ensemble.scores import coverage, held_out_table
from catsearch.gp import criteria
from catsearch.procedure.calibrate import Dispersion, corrected, fitted_dispersion
from catsearch.procedure.fallback import USUAL_SHARE, best_share, squared_errors
from catsearch.procedure.folds import FoldResult, Refit


class Outcome(NamedTuple):
    fallback: float
    calibration: Calibration
    held_out: pd.DataFrame


def learn_from_folds(folds: list[FoldResult], runs: Runs, own: Dispersion) -> Outcome:
    """The fallback and calibration from all folds, and each fold's rows scored with those from the others."""

    def predictive(fold: FoldResult, share: float, dispersion: Dispersion) -> Predictive:
        return replace(
            fold.predictive, weights=fold.shares.weights(share), calibration=dispersion.calibration
        )

    squares, shortfalls = [], []
    for fold in folds:
        usual, y = predictive(fold, USUAL_SHARE, fold.dispersion), runs.y[fold.rows]
        squares.append(squared_errors(usual, fold.shares, y, runs.weights[fold.rows]))
        shortfalls.append(np.subtract(fitted_dispersion([usual], [y]), fold.dispersion))
    n_rows, tables = sum(len(fold.rows) for fold in folds), []
    for k, fold in enumerate(folds):
        share = best_share(squares[:k] + squares[k + 1 :], n_rows - len(fold.rows))
        dispersion = corrected(fold.dispersion, shortfalls[:k] + shortfalls[k + 1 :])
        table = held_out_table(predictive(fold, share, dispersion), runs.y[fold.rows])
        plain = fold.predictive.member_moments()[0][fold.plain]
        tables.append(table.assign(plain_gp=plain, random_forest=fold.forest, fold=k, run=fold.rows))
    held_out = pd.concat(tables).sort_values("run", ignore_index=True)
    return Outcome(best_share(squares, n_rows), corrected(own, shortfalls).calibration, held_out)


def refit_criteria(
    repeats: list[list[tuple[np.ndarray, Refit]]], y: np.ndarray, correlations: list[np.ndarray]
) -> dict[str, float]:
    """Rohmer's criteria for one candidate: each pooled over the folds of a repeat, then the median repeat."""
    scores = []
    for folds in repeats:
        pooled = pd.concat([held_out_table(refit.predictive, y[rows]) for rows, refit in folds])
        changes = [
            np.mean((whole - part)[np.triu_indices(len(whole), 1)] ** 2)
            for _, refit in folds
            for whole, part in zip(correlations, refit.correlations, strict=True)
            if len(whole) > 1
        ]
        q2 = criteria.q2(pooled["observed"].to_numpy(), pooled["mean"].to_numpy())
        scores.append((q2, coverage(pooled), np.mean(changes) if changes else 0.0))
    q2, covered, instability = np.median(scores, axis=0)
    return {
        "refit_q2": q2,
        "refit_coverage": covered,
        "refit_coverage_error": abs(covered - 0.95),
        "refit_instability": instability,
    }
