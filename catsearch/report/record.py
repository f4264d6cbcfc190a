"""The sections that record the search: its candidates, and how to repeat it."""

import json
from collections.abc import Callable
from typing import Any

import pandas as pd

from catsearch.data.text import counted, listed
from catsearch.kernels.base import flagged
from catsearch.model.fitted import Model
from catsearch.model.front import ROHMER
from catsearch.report.fronts import NAMES, front_charts
from catsearch.report.parts import Section, Table
from catsearch.space.definition import SearchSpace

_LEADERS, _MOST_ROWS, _LONGEST = 8, 400, 450
_CLOSED_FORM = ("weight", "evidence", "bic", "n_parameters", "loo_q2", "loo_iae")
_FORMATS: dict[str, Callable[[Any], str]] = {
    "weight": "{:.1%}".format,
    "evidence": "{:z.1f}".format,
    "bic": "{:.1f}".format,
    "n_parameters": "{:.0f}".format,
    "loo_q2": "{:z.4f}".format,
    "loo_iae": "{:.3f}".format,
    "refit_q2": "{:z.4f}".format,
    "refit_coverage_error": "{:.3f}".format,
    "refit_instability": "{:.2g}".format,
}


def search_section(model: Model) -> Section:
    board = model.leaderboard.sort_values(["weight", "rows", "log_evidence"], ascending=False, kind="stable")
    failed, fitted = board[board["failure"] != ""], board[board["failure"] == ""]
    whole = fitted["log_evidence"].where(fitted["rows"] == fitted["rows"].max())
    fitted = fitted.assign(evidence=whole - whole.max(), weight=fitted["weight"].where(fitted["weight"] > 0))
    leading = (fitted["hypothesis"] != "") & ~fitted["hypothesis"].duplicated()
    leading |= fitted.index.isin(fitted.index[:_LEADERS])
    caption = (
        "Evidence is the gap in log evidence to the best candidate: a gap under 3 is a tie. "
        "LOO is leave-one-out, with the hyperparameters of all runs."
    )
    tables = [_candidates("Leaderboard", fitted[leading], _CLOSED_FORM, model)._replace(caption=caption)]
    if len(rest := fitted[~leading].head(_MOST_ROWS)):
        title = counted(len(rest), "further candidate")
        tables.append(_candidates(title, rest, _CLOSED_FORM, model)._replace(folded=True))
    if len(shortlist := fitted.dropna(subset="refit_q2")):
        caption = (
            "Each was fitted again in five folds. Coverage error is the miss of the 95% intervals before "
            "calibration, and instability is the mean squared change in the level correlations."
        )
        table = _candidates("The shortlist on Rohmer's four criteria", shortlist, ROHMER, model)
        tables.append(table._replace(caption=caption))
    if len(failed):
        rows = [[row, _cut(text), why] for row, text, why in failed[["structure", "failure"]].itertuples()]
        header, title = ["No.", "Structure", "Failure"], counted(len(failed), "failed candidate")
        tables.append(Table(title, header, rows[:_MOST_ROWS], header, folded=True))
    text = (
        f"{counted(len(board), 'candidate')} tried, of which {len(failed) or 'none'} failed. Every score in "
        "this section served to fit or to choose, so none is the performance to expect on new rows."
    )
    return Section("search", "Structures", [text], front_charts(model), tables)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def _candidates(title: str, board: pd.DataFrame, scores: tuple[str, ...], model: Model) -> Table:
    rows = []
    for number, row in zip(board.index, board.to_dict("records"), strict=True):
        remarks = flagged(
            {
                f"hypothesis: {row['hypothesis']}": bool(row["hypothesis"]),
                "on the front": row["pareto"] and len(model.candidates.board) > 1,
                f"fitted on {row['rows']:.0f} runs": row["rows"] < len(model.ensemble.runs),
                row["status"]: row["status"] not in ("converged", "unknown"),
            }
        )
        cells = ["" if pd.isna(row[name]) else _FORMATS[name](row[name]) for name in scores]
        rows.append([number, (_cut(row["structure"]), " · ".join(remarks)), *cells])
    names = [NAMES.get(name, name.title()).replace("Leave-one-out", "LOO") for name in scores]
    return Table(title, ["No.", "Structure", *names], rows, ["No.", "Structure"])


def provenance_section(model: Model) -> Section:
    record, schema = model.provenance, model.schema
    factors = [f"{name} ({counted(len(levels), 'level')})" for name, levels in schema.factors.items()]
    facts = {
        "File": record.get("data_file", ""),
        "SHA-256 of the file": record.get("file_sha256", ""),
        "Runs": f"{len(model.runs):,}",
        "Numeric inputs": listed((name for name in schema.columns if name in schema.numeric), 60) or "none",
        "Factors": listed(factors, 60) or "none",
        "Units": listed((f"{name} in {unit}" for name, unit in record.get("units", {}).items()), 60),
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
    return "Given for each run. A new row's own is used, or else their average."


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
    return ", ".join(parts + flagged({"stopped early": record.get("complete") is False}))


def _space(space: dict[str, Any]) -> str:
    default = SearchSpace().model_dump(mode="json")
    changed = {key: value for key, value in space.items() if value != default.get(key)}
    return (
        "; ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in changed.items())
        or "default"
    )
