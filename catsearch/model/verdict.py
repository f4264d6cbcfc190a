"""What a fitted model's record comes to, in plain sentences and as plain data."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtrit

from catsearch.data.text import counted
from catsearch.gp.criteria import WEAK_Q2
from catsearch.levels.relations import UNDECIDED
from catsearch.model import cautions
from catsearch.model.level_findings import (
    descriptor_findings,
    factor_names,
    hypothesis_findings,
    level_findings,
)
from catsearch.model.result import Result
from catsearch.model.wording import Finding, format_number, format_q2

_CURVE_TAIL = 0.0015  # at each level, so that a true curve stays whole in its band 95 times in 100 or more
_SLIGHT = 1.2  # a ratio of squared errors, which is under a tenth in the errors
_NO_SKILL, _CLEAR_SKILL = 0.05, 0.2  # Q²
_HEARD = 0.2  # the weight from which a member's account of the result is worth telling
_RIVALS = {"plain_gp": "a plain Gaussian process", "random_forest": "a random forest"}


def verdict(model: Result) -> list[str]:
    """The findings in words, the most important first."""
    return [finding.text for finding in findings(model)]


def findings(model: Result) -> list[Finding]:
    """The verdict, with the topic and tone of each statement."""
    if model.ensemble.runs.constant:
        constant = f"{model.schema.target} is {model.ensemble.runs.y[0]:g} in every run, so Q² is undefined."
        return [Finding("Accuracy", f"No predictive model found: {constant}", "bad")]
    found = [
        _accuracy(model),
        *cautions.expected_error(model),
        *_intervals(model),
        *cautions.failing_parts(model),
        *cautions.untried_levels(model),
        *cautions.suspects(model),
        *cautions.gaps(model),
    ]
    if not predictive(model):
        return [*found, *hypothesis_findings(model)]
    return [
        *found,
        *level_findings(model),
        *descriptor_findings(model),
        *hypothesis_findings(model),
        *_structure(model),
    ]


def summary(model: Result) -> dict[str, Any]:
    """The verdict and the figures behind it, as strict JSON: what is undefined is None."""
    members = model.leaderboard.loc[model.member_rows, ["structure", "description", "weight"]].reset_index()
    members["parameters"] = [
        model.parameters(row).to_dict("records") if row in model.candidates.estimates else []
        for row in model.member_rows
    ]
    return strict(
        {
            "target": model.schema.target,
            "rows": len(model.runs),
            "numeric_inputs": [name for name in model.schema.columns if name in model.schema.numeric],
            "verdict": verdict(model),
            "predictive": predictive(model),
            "validation": model.validation,
            "factors": {name: _factor_summary(model, name) for name in factor_names(model)},
            "hypotheses": model.tables.get("hypotheses", pd.DataFrame()).to_dict("records"),
            "members": members.sort_values("weight", ascending=False).to_dict("records"),
            "suspects": model.suspects.rename_axis("row").reset_index().to_dict("records"),
            "notes": model.notes,
            "provenance": {key: value for key, value in model.provenance.items() if key != "recipes"},
        }
    )


def predictive(model: Result) -> bool:
    """Whether the model does better than the mean of the results.

    Without validation only the scores that served to choose can tell, and they flatter.
    """
    if model.ensemble.runs.constant:
        return False
    if model.held_out is None:
        return not model.leaderboard.loc[model.member_rows, "loo_q2"].max() < _NO_SKILL
    q2, held_out = model.held_out.scores["q2"], model.held_out.rows
    if not q2 < _CLEAR_SKILL:
        return True
    return bool(q2 >= _NO_SKILL and _advantage(held_out, held_out["observed"].mean(), 0.9) > 0)


def coverage_band(n_rows: int, level: float, tail: float = 0.025) -> tuple[float, float]:
    """The shares of independent rows between which true intervals of that level fall 95 times in 100."""
    reach = 2 * math.isqrt(n_rows) + 2
    counts = np.arange(max(int(level * n_rows) - reach, 0), min(int(level * n_rows) + reach, n_rows) + 1)
    low, high = counts[np.searchsorted(bdtr(counts, n_rows, level), [tail, 1 - tail])]
    return low / n_rows, high / n_rows


def coverage_curve(levels: np.ndarray) -> pd.DataFrame:
    """The share of results inside the intervals of each level, and how far it lies `outside` its band.

    The verdict judges this curve and the report draws it, so that the two cannot disagree.
    """
    nominal = np.arange(1, 50) / 50
    inside = np.searchsorted(np.sort(levels), nominal, side="right") / len(levels)
    low, high = np.transpose([coverage_band(len(levels), level, _CURVE_TAIL) for level in nominal])
    curve = pd.DataFrame({"level": nominal, "share_inside": inside, "band_low": low, "band_high": high})
    return curve.assign(outside=inside - np.clip(inside, low, high))


def _advantage(held_out: pd.DataFrame, rival: pd.Series | float, confidence: float = 0.975) -> int:
    """1 if the model's squared errors are clearly below a rival's, -1 if clearly above, else 0."""
    y = held_out["observed"]
    unit = y.std() or 1.0
    saved = ((y - rival) / unit) ** 2 - ((y - held_out["mean"]) / unit) ** 2
    margin = stdtrit(len(y) - 1, confidence) * saved.sem()
    return int(saved.mean() > margin) - int(saved.mean() < -margin)


def _comparison(held_out: pd.DataFrame, rival: str, own_error: float, rival_error: float) -> str:
    side = "better" if rival_error < own_error else "worse"
    if _advantage(held_out, held_out[rival]):
        is_slight = max(own_error, rival_error) < _SLIGHT * min(own_error, rival_error)
        return f"{'slightly' if is_slight else 'clearly'} {side}"
    if max(own_error, rival_error) > 1.5 * min(own_error, rival_error):
        return f"{side}, though the gap rests on few rows"
    return "within sampling noise of it"


def _accuracy(model: Result) -> Finding:
    held_out, search, skilled = model.held_out, model.origin.search, predictive(model)
    nothing = f"No predictive model found: it does not clearly beat the mean of {model.schema.target}."
    if held_out is None:
        remedy = {
            None: "CatSearchRegressor measures that.",
            "fast": "The balanced preset measures that.",
        }.get(search.preset if search else None, "")
        text = f"This model is not validated: its accuracy and intervals on unseen rows are unknown. {remedy}"
        text = text.strip() if skilled else f"{nothing} {text.strip()}"
        return Finding("Accuracy", text, "caution" if skilled else "bad")
    scores = held_out.scores
    where = "of the validation table" if scores["source"] == "validation table" else "unseen by the search"
    if finest := model.runs.finest:
        name, labels = list(model.schema.factors.items())[finest[0]]
        where += f" where {name} is {labels[finest[1]]}" * (scores["source"] == "outer folds")
    text = (
        f"On {counted(scores['rows'], 'row')} {where}, Q² is {format_q2(scores['q2'])} and the "
        f"root-mean-square error of {model.schema.target} is {format_number(scores['rmse'])}."
    )
    tone = "good" if math.isfinite(scores["q2"]) else "caution"
    for name, rival in _RIVALS.items():
        if math.isfinite(q2 := scores.get(f"q2_{name}", math.nan)):
            comparison = _comparison(held_out.rows, name, 1 - scores["q2"], 1 - q2)
            text += f" {rival[0].upper()}{rival[1:]} reaches {format_q2(q2)}, which is {comparison}."
            tone = "caution" if comparison.startswith(("better", "clearly better")) else tone
    if not skilled:
        if any(scores.get(f"q2_{name}", 0) >= _CLEAR_SKILL for name in _RIVALS):
            nothing = (
                f"Do not rely on this model: it does not clearly beat the mean of {model.schema.target}."
            )
        return Finding("Accuracy", f"{nothing} {text}", "bad")
    if scores["q2"] < WEAK_Q2:
        weak = "This is a weak model: it explains less than half of the variation."
        return Finding("Accuracy", f"{weak} {text}", "caution")
    return Finding("Accuracy", text, tone)


def _intervals(model: Result) -> list[Finding]:
    if model.held_out is None:
        return []
    scores = model.held_out.scores
    rows, coverage, levels = scores["rows"], scores["coverage"], model.held_out.rows["level"]
    low, high = coverage_band(rows, 0.95)
    facts = (
        f"the 95% intervals contain {coverage:.0%} of the unseen results, and sampling noise alone "
        f"would give {low:.0%} to {high:.0%}."
    )
    if coverage < low:
        return [Finding("Intervals", f"The intervals are too narrow: {facts}", "bad")]
    # Results that lie on a bound swell the coverage of a true interval, but not `levels`.
    if min(coverage, (levels <= 0.95).mean()) > high:
        return [Finding("Intervals", f"The intervals are wider than they need be: {facts}", "caution")]
    if (curve := coverage_curve(levels.to_numpy()))["outside"].any():
        worst = curve.loc[curve["outside"].abs().idxmax()]
        others = (
            f"The {worst['level']:.0%} ones are too {'wide' if worst['outside'] > 0 else 'narrow'}: "
            f"they contain {worst['share_inside']:.0%}."
        )
        return [Finding("Intervals", f"The intervals hold in part: {facts} {others}", "caution")]
    if (parts := model.held_out.parts) is not None and (parts["fault"] == "coverage").any():
        return [Finding("Intervals", f"The intervals hold only on average: {facts}", "caution")]
    if rows < 30:
        return [Finding("Intervals", f"The rows are too few to check the intervals well: {facts}", "caution")]
    claim = (
        "The intervals are right at the settings that were run"
        if cautions.gaps(model)
        else "The intervals hold"
    )
    return [Finding("Intervals", f"{claim}: {facts}", "good")]


def _structure(model: Result) -> list[Finding]:
    """It speaks of the weights alone, since odds from the evidence would tell another story."""
    board = model.leaderboard
    if len(board) == 1:
        return [Finding("Structure", board["description"].iloc[0])]
    leader, averaged = board["weight"].idxmax(), len(model.member_rows)
    text = f"Of {len(board)} structures tried, predictions use number {leader} alone."
    if averaged > 1:
        text = (
            f"Predictions average {averaged} of the {len(board)} structures tried. "
            f"Number {leader} has the most weight, {board.loc[leader, 'weight']:.0%}."
        )
    text += f" {board.loc[leader, 'description']}"
    if model.origin.search and (fallback := model.origin.search.fallback) >= 0.01:
        text += f" Plain models, fixed before the search, hold {fallback:.0%} of the weight."
    members = sorted(
        zip(model.ensemble.weights, model.ensemble.members, strict=True), key=lambda pair: -pair[0]
    )
    regimes = (member.regime(model.schema) for weight, member in members if weight >= _HEARD)
    regime = next(filter(None, regimes), "")
    return [*[Finding("Regimes", regime)] * (regime not in text), Finding("Structure", text)]


def _factor_summary(model: Result, name: str) -> dict[str, Any]:
    levels = sorted(model.schema.factors[name], key=str)
    if not predictive(model):
        return {"levels": levels, "finding": UNDECIDED, "groups": [levels], "order": None}
    return {"levels": levels} | model.grouping(name) | {"order": model.order(name)}


def strict(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
