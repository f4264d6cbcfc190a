"""The statements of a verdict that qualify its pooled scores."""

from catsearch.data.text import counted, listed, name_rows
from catsearch.model.result import Result
from catsearch.model.wording import Finding, format_number, format_q2

_MUCH = 2.0  # a ratio of errors
_FEW_SETTINGS = 6  # with more, little can hide between them
_NAMED = 4


def expected_error(model: Result) -> list[Finding]:
    """The delivered model's own forecast, where it differs much from the held-out error."""
    scores = model.validation or {}
    expected, held_out = scores.get("expected_rmse"), scores.get("rmse", 0.0)
    if expected is None or not (expected > _MUCH * held_out or held_out > _MUCH * expected):
        return []
    if scores["source"] == "validation table":
        reason = "The validation table measures this very model, so trust it if its rows are like the runs."
    elif expected < held_out:
        reason = (
            "Each fold had fewer runs and a shorter search, and so gave a weaker model than this one. "
            "The held-out error is the safe figure, and the forecast the likelier one."
        )
    else:
        reason = "It allows for larger misses than the few held-out rows happened to show."
    text = (
        f"The delivered model forecasts an error of {format_number(expected)} on new runs, against "
        f"{format_number(held_out)} on the held-out rows. {reason}"
    )
    return [Finding("Expected error", text)]


def failing_parts(model: Result) -> list[Finding]:
    """The levels and regions in which the held-out scores fail."""
    if model.held_out is None or (parts := model.held_out.parts) is None:
        return []
    found = []
    if len(narrow := parts[parts["fault"] == "coverage"].sort_values("coverage")):
        places = (
            f"{row.coverage:.0%} of {row.rows} rows where {row.column} {row.part}"
            for row in narrow.itertuples()
        )
        found.append(
            Finding("Where it fails", f"The 95% intervals hold only {listed(places, _NAMED)}.", "caution")
        )
    if len(poor := parts[parts["fault"] == "error"].sort_values("q2")):
        places = (
            f"{row.column} {row.part} (Q² {format_q2(row.q2)}, error {format_number(row.rmse)})"
            for row in poor.itertuples()
        )
        found.append(
            Finding(
                "Where it fails", f"The model is clearly worse where {listed(places, _NAMED)}.", "caution"
            )
        )
    return found


def untried_levels(model: Result) -> list[Finding]:
    """What to expect of levels that are predicted from their descriptors."""
    measured, found = (model.validation or {}).get("untried_levels", {}), []
    for name in (list(model.schema.factors)[f] for f in model.runs.descriptors):
        text = (
            f"The error on untried levels of {name} was not measured, and will be larger than on tried ones."
        )
        if scores := measured.get(name):
            text = (
                f"With whole levels of {name} left out, Q² is {format_q2(scores['q2'])}, the error is "
                f"{format_number(scores['rmse'])}, and the 95% intervals contain {scores['coverage']:.0%}. "
                "Expect that of untried levels."
            )
        found.append(Finding("Untried levels", text))
    return found


def suspects(model: Result) -> list[Finding]:
    """The runs that the model was fitted without."""
    if not model.left_out:
        return []
    causes = []
    for (column, reason), rows in model.suspects.groupby(["column", "reason"], sort=False):
        values = listed(dict.fromkeys(f"{value:g}" for value in rows["value"]), _NAMED)
        causes.append(f"in {name_rows(rows.index.tolist(), 20)}, {column} ({values}) {reason}")
    text = (
        f"The fit and its scores leave out {counted(len(model.left_out), 'suspect run')}: "
        f"{'; '.join(causes)}. Check them. If they are right, set outliers = false in the search space."
    )
    return [Finding("Suspect runs", text, "caution")]


def gaps(model: Result) -> list[Finding]:
    """What the design left untried, and so unvalidated."""
    schema, found = model.schema, []
    few = [gap for gap in model.ensemble.gaps if gap.factor is None and len(gap.settings[0]) <= _FEW_SETTINGS]
    if few:
        inputs = listed(f"{schema.numeric[gap.input]} at {len(gap.settings[0])}" for gap in few)
        text = (
            f"Some inputs were run at few settings: {inputs}. Predictions between those settings are not "
            "validated, and their intervals are widened."
        )
        found.append(Finding("Design", text))
    factors = list(schema.factors)
    tied = [
        f"{factors[gap.factor]} fixes {schema.numeric[gap.input]}"
        for gap in model.ensemble.gaps
        if gap.factor is not None
    ]
    if tied:
        text = (
            f"In the runs, {listed(tied)}, so their effects cannot be told apart. Other pairings are not "
            "validated: they are flagged, and their intervals are widened."
        )
        found.append(Finding("Design", text, "caution"))
    return found
