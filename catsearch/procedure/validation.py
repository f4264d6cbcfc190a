"""What the outer folds' predictions come to, once they meet the held-out results."""

from dataclasses import replace

import numpy as np
import pandas as pd

from catsearch.data.runs import Runs
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.scores import coverage, held_out_table
from catsearch.gp import criteria
from catsearch.gp.criteria import DECISIVE
from catsearch.procedure.calibrate import OwnResiduals, calibration_from, log_likelihoods, log_scores
from catsearch.procedure.folds import FoldResult, Refit
from catsearch.procedure.weights import SEARCHED, member_weights, stacked_weights


class ScoredFold:
    """A fold's predictions, met with their results. Suspect and coarse runs are no test of a model."""

    def __init__(self, fold: FoldResult, runs: Runs, suspects: list[int]) -> None:
        self.fold, self.kept = fold, np.flatnonzero(~np.isin(fold.rows, suspects) & runs.scored[fold.rows])
        self.rows = fold.rows[self.kept]
        self.y, self.predictive = runs.y[self.rows], fold.predictive.take(self.kept)
        self.member_means = self.predictive.member_means()
        self.row_weights = runs.weights[self.rows]
        self.squared_errors = (self.predictive.weights @ self.member_means - self.y) ** 2
        self.log_likelihoods = log_likelihoods(self.predictive, self.y)
        self.gain_from_trading = 0.0
        if fold.traded is not None:
            scale, tail, _ = calibration_from(fold.own)
            traded, optimum = (
                log_scores(one, self.y, np.array([scale]), tail)
                for one in (fold.traded.take(self.kept), self.predictive)
            )
            self.gain_from_trading = float(np.sum(traded - optimum))

    def errors(self, part: str) -> np.ndarray:
        weights = self.fold.parts.get(part, self.fold.parts[SEARCHED])
        return (weights @ self.member_means - self.y) * np.sqrt(self.row_weights)


class Lessons:
    """What some folds say of the weights, the calibration and NSGA-II. With no folds, nothing changes."""

    def __init__(self, folds: list[ScoredFold]) -> None:
        self.folds = folds
        self.trading_helps = sum(fold.gain_from_trading for fold in folds) > DECISIVE

    def weights(self, prior: dict[str, float]) -> dict[str, float]:
        if not self.folds:
            return prior
        return stacked_weights(
            prior, np.array([np.concatenate([fold.errors(part) for fold in self.folds]) for part in prior])
        )

    @property
    def squared_error(self) -> float:
        return (
            float(np.concatenate([fold.squared_errors for fold in self.folds]).mean())
            if self.folds
            else np.inf
        )

    def calibration(self, own: OwnResiduals | None) -> Calibration:
        return calibration_from(own, sum(fold.log_likelihoods for fold in self.folds), self.squared_error)


def held_out_rows(folds: list[ScoredFold]) -> pd.DataFrame:
    """Each fold's rows, predicted with the lessons of the other folds alone."""
    tables = []
    for k, scored in enumerate(folds):
        fold, lessons = scored.fold, Lessons(folds[:k] + folds[k + 1 :])
        predictive = replace(
            fold.traded.take(scored.kept) if fold.traded and lessons.trading_helps else scored.predictive,
            weights=member_weights(fold.parts, lessons.weights(fold.prior)),
        ).calibrated(lessons.calibration(fold.own))
        plain = replace(scored.predictive, weights=np.eye(len(predictive.weights))[fold.plain]).mean()
        table = held_out_table(predictive, scored.y)
        tables.append(
            table.assign(plain_gp=plain, random_forest=fold.forest[scored.kept], fold=k, run=scored.rows)
        )
    return pd.concat(tables).sort_values("run", ignore_index=True, kind="stable")


def refit_criteria(
    repeats: list[list[tuple[np.ndarray, Refit]]], y: np.ndarray, correlations: list[np.ndarray]
) -> dict[str, float]:
    """Rohmer's criteria for one candidate: each pooled over the folds of a repeat, then the median repeat."""
    scores = []
    for folds in repeats:
        observed = np.concatenate([y[rows] for rows, _ in folds])
        means = np.concatenate([refit.predictive.mean() for _, refit in folds])
        lower, upper = np.concatenate([refit.predictive.interval for _, refit in folds]).T
        changes = [
            np.mean((whole - part)[np.triu_indices(len(whole), 1)] ** 2)
            for _, refit in folds
            for whole, part in zip(correlations, refit.correlations, strict=True)
            if len(whole) > 1
        ]
        inside = coverage(pd.DataFrame({"observed": observed, "lower": lower, "upper": upper}))
        scores.append((criteria.q2(observed, means), inside, np.mean(changes) if changes else 0.0))
    q2, covered, instability = np.median(scores, axis=0)
    return {
        "refit_q2": q2,
        "refit_coverage": covered,
        "refit_coverage_error": abs(covered - 0.95),
        "refit_instability": instability,
    }
