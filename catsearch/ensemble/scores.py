"""Predictions beside the results that they were made without, and their scores."""

from typing import Any

import numpy as np
import pandas as pd

from catsearch.ensemble.predictive import Predictive
from catsearch.gp import criteria


def held_out_table(predictive: Predictive, y: np.ndarray) -> pd.DataFrame:
    """`level` is that of the narrowest central interval that holds the result."""
    mean, std = predictive.moments()
    lower, upper = predictive.interval.T
    level = np.abs(2 * predictive.probabilities(y, np.random.default_rng(0).random(len(y))) - 1)
    return pd.DataFrame(
        {"observed": y, "mean": mean, "std": std, "lower": lower, "upper": upper, "level": level}
    )


def scores_of(held_out: pd.DataFrame, source: str) -> dict[str, Any]:
    y, mean = held_out["observed"].to_numpy(), held_out["mean"].to_numpy()
    scores = {
        "q2": criteria.q2(y, mean),
        "iae": criteria.iae(held_out["level"].to_numpy()),
        "pva": criteria.pva((y - mean) / np.maximum(held_out["std"].to_numpy(), 1e-12 * y.std() + 1e-300)),
        "coverage": coverage(held_out),
        "rmse": float(np.sqrt(np.mean((y - mean) ** 2))),
        "rows": len(y),
        "source": source,
    }
    rivals = [name for name in ("plain_gp", "random_forest") if name in held_out]
    return scores | {f"q2_{name}": criteria.q2(y, held_out[name].to_numpy()) for name in rivals}


def coverage(held_out: pd.DataFrame) -> float:
    return float(held_out["observed"].between(held_out["lower"], held_out["upper"]).mean())
