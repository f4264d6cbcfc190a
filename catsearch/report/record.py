"""The sections that record the search: its candidates, and how to repeat it."""

import json
from collections.abc import Callable
from typing import Any

import pandas as pd

from catsearch.data.text import counted, listed
from catsearch.model.fitted import Model
from catsearch.model.verdict import format_q2
from catsearch.report.fronts import NAMES, front_charts
from catsearch.report.parts import Section, Table
from catsearch.space.definition import SearchSpace

_LEADERS, _MOST_ROWS, _LONGEST = 10, 400, 300
_FORMATS: dict[str, Callable[[Any], str]] = {
    "bic": "{:.1f}".format,
    "n_parameters": "{:.0f}".format,
    "loo_q2": format_q2,
    "loo_iae": "{:.3f}".format,
    "refit_q2": format_q2,
    "refit_coverage_error": "{:.3f}".format,
    "refit_instability": "{:.2g}".format,
}


def search_section(model: Model) -> Section:
    board = model.leaderboard.sort_values(["weight", "rows", "log_evidence"], ascending=False, kind="stable")
    board = board.assign(gap=board["log_evidence"] - board.groupby("rows")["log_evidence"].transform("max"))
    failed, fitted = board[board["failure"] != ""], board[board["failure"] == ""]
    first_of_hypothesis = (fitted["hypothesis"] != "") & ~fitted["hypothesis"].duplicated()
    leading = first_of_hypothesis | fitted.index.isin(fitted.index[:_LEADERS])
    caption = "Evidence is the gap in log evidence to the best candidate: within 3, the data cannot tell them apart."
    tables = [_leaderboard("Leaderboard", fitted[leading], len(model.runs))._replace(caption=caption)]
    if len(rest := fitted[~leading].head(_MOST_ROWS)):
        tables.append(
            _leaderboard(counted(len(rest), "further candidate"), rest, len(model.runs))._replace(folded=True)
        )
    if len(failed):
        rows = [[row, _cut(text), why] for row, text, why in failed[["structure", "failure"]].itertuples()]
        header = ["No.", "Structure", "Failure"]
        tables.append(
            Table(counted(len(failed), "failed candidate"), header, rows[:_MOST_ROWS], header, folded=True)
        )
    text = (
        f"{counted(len(board), 'candidate')} tried, of which {len(failed) or 'none'} failed. Every score in this "
        "section served to fit or to choose, so none is the performance to expect on new rows."
    )
    return Section("search", "Structures", [text], front_charts(model), tables)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def _leaderboard(title: str, board: pd.DataFrame, n_runs: int) -> Table:
    scores = [name for name in _FORMATS if board[name].notna().any()]
    rows = []
    for number, row in zip(board.index, board.to_dict("records"), strict=True):
        remarks = [f"hypothesis: {row['hypothesis']}"] * bool(row["hypothesis"]) + ["on the front"] * row[
            "pareto"
        ]
        remarks += [f"fitted on {row['rows']:.0f} runs"] * (row["rows"] < n_runs)
        weight = f"{row['weight']:.1%}" if row["weight"] else ""
        evidence = f"{row['gap']:z.1f}" if row["rows"] == n_runs and pd.notna(row["gap"]) else ""
        cells = ["" if pd.isna(row[name]) else _FORMATS[name](row[name]) for name in scores]
        rows.append([number, (_cut(row["structure"]), " · ".join(remarks)), weight, evidence, *cells])
    header = [
        "No.",
        "Structure",
        "Weight",
        "Evidence",
        *(NAMES[name].replace("Leave-one-out", "LOO") for name in scores),
    ]
    return Table(title, header, rows, ["No.", "Structure"])


def provenance_section(model: Model) -> Section:
    record, schema = model.provenance, model.schema
    factors = [f"{name} ({counted(len(levels), 'level')})" for name, levels in schema.factors.items()]
    facts = {
        "Runs": f"{len(model.runs):,}",
        "Numeric inputs": listed((name for name in schema.columns if name in schema.numeric), 60) or "none",
        "Factors": listed(factors, 60) or "none",
        "Noise": _noise(model),
        "Declared bounds": _bounds(*model.runs.bounds),
        "SHA-256 of the runs": record["data_sha256"],
        "Seed": record["seed"],
        "Preset": record.get("preset", "none: one stated structure"),
        "Budget used": _budget(record),
        "Search space": _space(record["space"]) if "space" in record else "",
        "Versions": ", ".join(f"{name} {version}" for name, version in record["versions"].items()),
    }
    rows = [[name, value] for name, value in facts.items() if value != ""]
    return Section("provenance", "Provenance", tables=[Table("", [], rows)])


def _noise(model: Model) -> str:
    if model.runs.noise_std is None:
        return "Intervals are those of a new run, so they include any fitted noise."
    return f"Given for each run, as a standard deviation in the units of {model.schema.target}. Intervals include its average."


def _bounds(low: float | None, high: float | None) -> str:
    return listed(
        f"{side} {limit:g}" for side, limit in (("at least", low), ("at most", high)) if limit is not None
    )


def _budget(record: dict[str, Any]) -> str:
    parts = [
        counted(record[key], noun)
        for key, noun in (("candidates", "candidate"), ("folds", "outer fold"))
        if key in record
    ]
    parts += [f"{record['seconds']:.1f} s"] if "seconds" in record else []
    parts += [f"under a limit of {record['time_limit']:.3g} s"] if record.get("time_limit") else []
    return ", ".join(parts + ["stopped early"] * (record.get("complete") is False))


def _space(space: dict[str, Any]) -> str:
    default = SearchSpace().model_dump(mode="json")
    changed = {key: value for key, value in space.items() if value != default.get(key)}
    return (
        "; ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in changed.items())
        or "default"
    )
