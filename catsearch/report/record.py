"""The sections that record the search: its candidates, and how to repeat it."""

import json
from collections.abc import Callable
from typing import Any

import pandas as pd

from catsearch.curves.model import Curves
from catsearch.data.text import counted, listed
from catsearch.kernels.base import flagged
from catsearch.model.fitted import Model
from catsearch.model.front import ROHMER
from catsearch.model.wording import format_number
from catsearch.report.fronts import NAMES, anchor, choices, front_charts
from catsearch.report.parts import Section, Table
from catsearch.space.definition import SearchSpace
from catsearch.store.translation import AnyModel

_MOST_ROWS = 400
_CHOICE = ("n_parameters", "loo_rmse", "miscalibration", "refit_q2", "refit_coverage_error", "weight")
_CLOSED_FORM = ("n_parameters", "loo_rmse", "loo_q2", "loo_iae", "evidence", "weight")
_FORMATS: dict[str, Callable[[Any], str]] = {
    "weight": "{:.1%}".format,
    "evidence": "{:z.1f}".format,
    "bic": "{:.1f}".format,
    "n_parameters": "{:.0f}".format,
    "loo_rmse": format_number,
    "miscalibration": "{:.0f}".format,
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
    chosen = choices(fitted).index
    caption = (
        "Miscalibration is 0 if sampling noise could explain the miss of the "
        "intervals. The refit scores come from building the model again in each of five folds."
    )
    tables = [
        _candidates("Models to choose from", fitted.loc[chosen], _CHOICE, model, True)._replace(
            caption=caption
        )
    ]
    rest = fitted.drop(chosen)
    leading = rest["weight"].notna() | ((rest["hypothesis"] != "") & ~rest["hypothesis"].duplicated())
    if leading.any():
        title = "Others that have weight or stand for a hypothesis"
        tables.append(_candidates(title, rest[leading], _CLOSED_FORM, model, True)._replace(folded=True))
    if len(rest := rest[~leading].head(_MOST_ROWS)):
        caption = (
            "Evidence is the gap in log evidence to the best candidate. It ranks them, and gives no odds."
        )
        table = _candidates(counted(len(rest), "further candidate"), rest, _CLOSED_FORM, model)
        tables.append(table._replace(folded=True, caption=caption))
    if len(shortlist := fitted.dropna(subset="refit_q2")):
        caption = (
            "Coverage error is the miss of the 95% intervals before calibration, and instability is the mean "
            "squared change in the level correlations from fold to fold."
        )
        rows = [[number, *_scores(row, ROHMER)] for number, row in shortlist.iterrows()]
        header = ["No.", *(NAMES[name] for name in ROHMER)]
        tables.append(Table("Rohmer's four criteria", header, rows, ["No."], caption, folded=True))
    if len(failed):
        rows = [list(row) for row in failed[["description", "failure"]].itertuples()]
        header, title = ["No.", "Structure", "Failure"], counted(len(failed), "failed candidate")
        tables.append(Table(title, header, rows[:_MOST_ROWS], header, folded=True))
    text = (
        f"{counted(len(board), 'candidate')} tried, of which {len(failed) or 'none'} failed. Every score in "
        "this section served to fit or to choose, so none is the performance to expect on new rows."
    )
    row = fitted.index[fitted["simplest"].argmax()]
    use = (
        f"To use one of them alone, such as number {row}, call model.candidate({row}) in Python, or run "
        f"“catsearch predict MODEL new.csv --candidate {row}”. Its intervals are then not validated."
    )
    return Section("search", "Structures", [text, use][: len(board)], front_charts(model), tables)


def _scores(row: Any, names: tuple[str, ...]) -> list[str]:
    return ["" if pd.isna(row[name]) else _FORMATS[name](row[name]) for name in names]


def _parameter_lines(model: Model, number: int) -> list[str]:
    if number not in model.candidates.estimates:
        return []
    units, lines = model.provenance.get("units", {}), []
    for part, rows in model.parameters(number).groupby("part", sort=False):
        facts = []
        for row in rows.itertuples():
            unit = units.get(row.unit.removeprefix("units of "), "")
            column = f" of {'ln ' * row.unit.startswith('units of ln ')}{row.column}" if row.column else ""
            facts.append(f"{row.parameter}{column} {format_number(row.value)} {unit}".strip())
        lines.append(f"{part[0].upper()}{part[1:]}: {', '.join(facts)}.")
    return lines


def _candidates(
    title: str, board: pd.DataFrame, scores: tuple[str, ...], model: Model, full: bool = False
) -> Table:
    """With `full`, each row has its parameters. Scores that no row has are left out."""
    rows, leader, several = [], model.candidates.board["weight"].idxmax(), len(model.candidates.board) > 1
    scores = tuple(name for name in scores if board[name].notna().any())
    for number, row in zip(board.index, board.to_dict("records"), strict=True):
        remarks = flagged(
            {
                "the leader": several and number == leader,
                "the simplest that is as good as the best": several and row["simplest"],
                f"hypothesis: {row['hypothesis']}": bool(row["hypothesis"]),
                f"fitted on {row['rows']:.0f} runs": row["rows"] < len(model.ensemble.runs),
                row["status"]: row["status"] not in ("converged", "unknown"),
            }
        )
        details = _parameter_lines(model, number) if full else []
        rows.append([number, (row["description"], " · ".join(remarks), *details), *_scores(row, scores)])
    names = [NAMES.get(name, name.title()).replace("Leave-one-out", "LOO") for name in scores]
    return Table(
        title, ["No.", "Model", *names], rows, ["No.", "Model"], anchors=list(map(anchor, board.index))
    )


def provenance_section(whole: AnyModel) -> Section:
    model = whole if isinstance(whole, Model) else whole.first
    record, schema, bounds = model.provenance, model.schema, model.runs.bounds
    if isinstance(whole, Curves):  # each score's own search has settings that the user did not choose
        candidates = sum(len(part.candidates.board) for part in whole.parts)
        record |= {**whole.asked, "candidates": candidates}
        record["complete"] = all(part.provenance["complete"] for part in whole.parts)
        record.pop("seconds", None)
        bounds = whole.asked["bounds"] or (None, None)
    factors = [f"{name} ({counted(len(levels), 'level')})" for name, levels in schema.factors.items()]
    facts = {
        "File": record.get("data_file", ""),
        "SHA-256 of the file": record.get("file_sha256", ""),
        "Runs": f"{len(model.runs):,}",
        "Numeric inputs": listed((name for name in schema.columns if name in schema.numeric), 60) or "none",
        "Factors": listed(factors, 60) or "none",
        "Units": listed((f"{name} in {unit}" for name, unit in record.get("units", {}).items()), 60),
        "Noise": _noise(model),
        "Declared bounds": _bounds(*bounds),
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
        if record.get(key)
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
