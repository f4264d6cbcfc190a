"""The section on the study as its user described it."""

from collections.abc import Mapping
from typing import Any

from catsearch.model.fitted import Model
from catsearch.report.parts import Section, Table

_TITLES = {
    "constraints": "Constraint",
    "forbidden": "Forbidden",
    "copula": "Copula",
    "goal": "Goal",
    "limits": "Limits",
    "quantiles": "Quantiles",
}


def study_sections(model: Model) -> list[Section]:
    """In the study's own words, so that a reviewer can hold it against the file."""
    study = model.dataset.study
    inputs = study.get("inputs")
    rows = [[name, _text(given)] for name, given in inputs.items()] if isinstance(inputs, Mapping) else []
    tables = (
        [Table("", ["Input", "Range, law or levels"], rows, ["Input", "Range, law or levels"])]
        if rows
        else []
    )
    rules = [
        [title, _text(entry)]
        for key, title in _TITLES.items()
        if key in study
        for entry in (study[key] if isinstance(study[key], list) and key != "quantiles" else [study[key]])
    ]
    if rules:
        tables.append(Table("", ["Rule or aim", "As stated"], rules, ["Rule or aim", "As stated"]))
    text = "The model keeps this description. Suggestions, sensitivity and propagation all start from it."
    return [Section("study", "The study", [text], tables=tables)] if tables else []


def _text(given: Any, inner: bool = False) -> str:
    if isinstance(given, Mapping):
        text = ", ".join(f"{key} {_text(value, inner=True)}" for key, value in given.items())
    elif isinstance(given, list):
        text = ", ".join(_text(value, inner=True) for value in given)
    else:
        return "open" if given is None else str(given)
    return f"({text})" if inner else text
