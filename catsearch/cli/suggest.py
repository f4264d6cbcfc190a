"""``catsearch suggest``: write the bench sheet of the next runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from catsearch.cli.answers import (
    Answer,
    answer_options,
    at_option,
    given_inputs,
    open_model,
    say_frame,
    say_remarks,
)
from catsearch.cli.console import say
from catsearch.cli.options import EXISTING_FILE, Number, decimal_mark, file_options, model_argument
from catsearch.data.text import fold
from catsearch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from catsearch.model.fitted import Model


def _goal_option(name: str, text: str) -> Any:
    return click.option(name, is_flag=False, flag_value="", multiple=True, metavar="[TARGET]", help=text)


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
@_goal_option("--maximize", "Seek the highest result. Repeatable.")
@_goal_option("--minimize", "Seek the lowest result. Repeatable.")
@click.option("--hit", multiple=True, metavar="[TARGET=]VALUE", help="Seek a result near this. Repeatable.")
@click.option(
    "--limit",
    multiple=True,
    metavar="[TARGET=]LOW:HIGH",
    help="Keep a result within these ends, as in cost=:4.",
)
@click.option("--learn", is_flag=True, help="Make the model more accurate everywhere.")
@click.option("--refine", is_flag=True, help="Make the probability of passing the limits more accurate.")
@click.option("--inputs", type=EXISTING_FILE, help="Ranges or laws in TOML.  [default: the study's]")
@click.option("--candidates", type=EXISTING_FILE, help="A table of the only runs to choose from.")
@click.option(
    "--fix", multiple=True, metavar="INPUT=VALUE", help="Hold an input. Repeat it to allow several values."
)
@click.option(
    "--range", "ranges", multiple=True, metavar="INPUT=LOW:HIGH", help="The range of a numeric input."
)
@click.option(
    "--constraint", multiple=True, metavar="TEXT", help="A linear one, as in 'a + b <= 1'. Repeatable."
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
@click.option(
    "--like-runs/--no-like-runs",
    default=True,
    help="Keep to what every run obeys, such as a total (the default).",
)
@at_option
@answer_options("suggestions")
@file_options
def suggest(
    model: Path,
    at: str | None,
    count: int,
    maximize: tuple[str, ...],
    minimize: tuple[str, ...],
    hit: tuple[str, ...],
    limit: tuple[str, ...],
    learn: bool,
    refine: bool,
    inputs: Path | None,
    candidates: Path | None,
    fix: tuple[str, ...],
    ranges: tuple[str, ...],
    constraint: tuple[str, ...],
    forbid: tuple[str, ...],
    untried: tuple[str, ...],
    pending: tuple[Path, ...],
    margin: float | None,
    like_runs: bool,
    out: Path | None,
    overwrite: bool,
    seed: int,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Choose the next batch of runs, and write its bench sheet.

    MODEL is a saved model or its study's folder. Goals and limits that are not given come from its study
    file. Fill in the sheet's empty result columns, and pass it to `catsearch add`.
    """
    if learn + refine + bool(maximize or minimize or hit) > 1:
        raise InputError("Give one goal: --learn, --refine, or any of --maximize, --minimize and --hit.")
    answer = Answer(model, "suggestions", out, overwrite, [candidates, inputs, *pending])

    import pandas as pd

    from catsearch.analysis import campaign, suggestion
    from catsearch.analysis.panel import Panel
    from catsearch.analysis.rows import read_rows
    from catsearch.analysis.study import read_study
    from catsearch.cli.conditions import Conditions, output_limits

    panel, mark = Panel(fitted := open_model(model, at)), decimal_mark(decimal)
    schema, described = panel.schema, given_inputs(inputs, panel.lead, sheet, decimal)
    goal = "learn" if learn else "refine" if refine else _goals(panel.models, maximize, minimize, hit)
    study = read_study(described, panel.study, schema.columns) if isinstance(described, Path) else panel.study
    if not goal and "goal" not in study:
        raise InputError("Give one goal: --maximize, --minimize, --hit, --learn or --refine.")
    typed, source = Conditions(schema), panel.lead.dataset.source
    tables = (
        {"candidates": read_rows(candidates, schema, sheet, mark, source, whole=True)} if candidates else {}
    )
    if pending:
        tables["pending"] = pd.concat(
            [read_rows(path, schema, sheet, mark, source, whole=True) for path in pending]
        )
    batch = suggestion.suggest(
        fitted,
        count,
        goal or None,
        limits=output_limits(limit, panel.models) or None,
        inputs=described,
        candidates=tables.get("candidates"),
        fixed=typed.values(fix),
        ranges=typed.ranges(ranges),
        constraints=constraint,
        forbidden=[typed.combination(text) for text in forbid],
        untried=typed.levels(untried),
        pending=tables.get("pending"),
        margin=margin,
        like_runs=like_runs,
        random_state=seed,
    )
    if batch.empty:
        say("There is no run left to propose, so no sheet is written.")
        return

    rounded = _rounded(panel.models, batch)
    say_frame(campaign.shown_columns(rounded), 8)
    say_remarks(batch.attrs["notes"])
    shown = panel.models[next(iter(batch.attrs["goals"] or batch.attrs["limits"] or panel.models))]
    answer.write(shown, [_bench_sheet(panel.lead, rounded)], suggestions=batch)


def _goals(
    models: dict[str, Model], maximize: tuple[str, ...], minimize: tuple[str, ...], hit: tuple[str, ...]
) -> dict[str, Any]:
    from catsearch.analysis.question import output_name

    given: list[tuple[str, Any]] = [(name, "maximize") for name in maximize] + [
        (name, "minimize") for name in minimize
    ]
    given += [(name, Number()(value)) for name, _, value in (text.rpartition("=") for text in hit)]
    if len(models) > 1 and not all(name for name, _ in given):
        raise InputError(
            f"This model has several outputs. Name one in each goal, as in --maximize {next(iter(models))}."
        )
    goals = {output_name(models, name or None): goal for name, goal in given}
    if len(goals) < len(given):
        raise InputError("Give one goal for each output.")
    return goals


def _rounded(models: dict[str, Model], batch: pd.DataFrame) -> pd.DataFrame:
    """The batch, with four digits of its predictions over the range of the results."""
    import numpy as np

    for name, added in batch.attrs["outputs"].items():
        y = models[name].ensemble.runs.y
        decimals = 3 - int(np.floor(np.log10(np.ptp(y) or abs(y[0]) or 1.0)))
        batch = batch.round(dict.fromkeys(added.values(), decimals))
    return batch


def _bench_sheet(model: Model, batch: pd.DataFrame) -> pd.DataFrame:
    """The columns of the user's own table, so that the rows paste under it, and then all others."""
    inputs, source = batch.attrs["inputs"], model.dataset.source
    # Only a model fitted in Python can have an input and an output of one name.
    results = [f"{name} (result)" if name in inputs else name for name in batch.attrs["outputs"]]
    own = source.columns if source else (*inputs, *results)
    spelt = {fold(name): name for name in own}
    batch = batch.rename(columns=lambda name: name if name in own else spelt.get(fold(name), name))
    return batch.reindex(columns=list(dict.fromkeys([*own, *batch.columns])))
