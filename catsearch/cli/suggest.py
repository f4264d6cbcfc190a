"""``catsearch suggest``: write the bench sheet of the next runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from catsearch.cli.answers import Answer, answer_options, say_frame, say_remarks
from catsearch.cli.console import say
from catsearch.cli.options import EXISTING_FILE, Number, decimal_mark, file_options, model_argument
from catsearch.data.text import PREDICTION_COLUMNS, fold
from catsearch.errors import InputError, did_you_mean

if TYPE_CHECKING:
    import pandas as pd

    from catsearch.model.fitted import Model


def _goal_option(name: str, text: str) -> Any:
    return click.option(name, is_flag=False, flag_value="", metavar="[TARGET]", help=text)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.MissingParameter:
            # In `--maximize study`, the model was taken for the optional TARGET.
            return super().parse_args(
                ctx, [f"{a}=" if a in ("--maximize", "--minimize") else a for a in args]
            )


@click.command(cls=_Command)
@model_argument
@click.option("--n", "count", type=int, metavar="N", default=8, show_default=True, help="Runs in the batch.")
@_goal_option("--maximize", "Seek the highest result.")
@_goal_option("--minimize", "Seek the lowest result.")
@click.option("--learn", is_flag=True, help="Make the model more accurate everywhere.")
@click.option("--candidates", type=EXISTING_FILE, help="A table of the only runs to choose from.")
@click.option(
    "--fix", multiple=True, metavar="INPUT=VALUE", help="Hold an input. Repeat it to allow several values."
)
@click.option(
    "--range", "ranges", multiple=True, metavar="INPUT=LOW:HIGH", help="The range of a numeric input."
)
@click.option(
    "--forbid",
    multiple=True,
    metavar="INPUT=VALUE,...",
    help="A combination to avoid. A numeric input also takes LOW:HIGH, LOW: or :HIGH. Repeatable.",
)
@click.option(
    "--untried", multiple=True, metavar="FACTOR=LEVEL", help="A level that no run has had. Repeatable."
)
@click.option(
    "--pending", type=EXISTING_FILE, multiple=True, help="A table of runs under way, such as the last sheet."
)
@click.option(
    "--margin", type=Number(0), help="The smallest gain worth having.  [default: 5% of the results' range]"
)
@answer_options("suggestions")
@file_options
def suggest(
    model: Path,
    count: int,
    maximize: str | None,
    minimize: str | None,
    learn: bool,
    candidates: Path | None,
    fix: tuple[str, ...],
    ranges: tuple[str, ...],
    forbid: tuple[str, ...],
    untried: tuple[str, ...],
    pending: tuple[Path, ...],
    margin: float | None,
    out: Path | None,
    overwrite: bool,
    seed: int,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Choose the next batch of runs, and write its bench sheet.

    MODEL is a saved model or its study's folder. Fill in the sheet's empty result column, add its rows to
    your table, and fit again.
    """
    goals = {"maximize": maximize, "minimize": minimize, "learn": "" if learn else None}
    if len(chosen := [goal for goal, target in goals.items() if target is not None]) != 1:
        raise InputError("Give one goal: --maximize, --minimize or --learn.")
    answer = Answer(model, "suggestions", out, overwrite, [candidates, *pending])

    import pandas as pd

    from catsearch.analysis import campaign, suggestion
    from catsearch.analysis.inputs import read_rows
    from catsearch.cli.conditions import Conditions
    from catsearch.store import read_model

    fitted, goal = read_model(model), chosen[0]
    schema, mark = fitted.schema, decimal_mark(decimal)
    if (target := goals[goal]) and fold(target) != fold(schema.target):
        raise InputError(
            f"This model predicts {schema.target!r}, not {target!r}.{did_you_mean(target, [schema.target])}"
        )
    typed = Conditions(schema)
    added = typed.levels(untried)
    limits: dict[str, Any] = {
        "fixed": typed.values(fix),
        "ranges": typed.ranges(ranges),
        "forbidden": [typed.combination(text) for text in forbid],
    }
    tables = {"candidates": read_rows(candidates, schema, sheet, mark)} if candidates else {}
    if pending:
        tables["pending"] = pd.concat([read_rows(path, schema, sheet, mark) for path in pending])
    batch = suggestion.suggest(
        fitted, count, goal, untried=added, margin=margin, random_state=seed, **limits, **tables
    )
    if batch.empty:
        say("There is no run left to propose, so no sheet is written.")
        return

    say_frame(campaign.shown_columns(fitted, _rounded(fitted, batch)), 8)
    say_remarks(batch.attrs["notes"])
    answer.write(fitted, [_bench_sheet(fitted, batch)], suggestions=batch)


def _rounded(model: Model, batch: pd.DataFrame) -> pd.DataFrame:
    """The batch, with four digits of its predictions over the range of the results."""
    import numpy as np

    from catsearch.analysis.campaign import added_names

    y = model.ensemble.runs.y
    decimals = 3 - int(np.floor(np.log10(np.ptp(y) or abs(y[0]) or 1.0)))
    return batch.round({added_names(model)[name]: decimals for name in PREDICTION_COLUMNS})


def _bench_sheet(model: Model, batch: pd.DataFrame) -> pd.DataFrame:
    """The columns of the user's own table, so that the rows paste under it, and then the predictions."""
    from catsearch.analysis.campaign import added_names

    schema, source = model.schema, model.dataset.source
    own = source.columns if source else (*schema.columns, schema.target)
    if schema.target in schema.columns:  # only a model fitted in Python can have this clash
        own = (*schema.columns, f"{schema.target} (result)")
    return _rounded(model, batch).reindex(columns=list(dict.fromkeys([*own, *added_names(model).values()])))
